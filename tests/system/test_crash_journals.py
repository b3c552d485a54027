"""Cuts the power at every step of a run through the spool and the outbox. What was acknowledged must arrive once."""
import json
import os
import random
import shlex
import signal
import subprocess

import pytest

from crash.disk import Disk, preload_shim, write_tree
from harness import PATIENCE, ROOT, eventually

SEED = os.environ.get("CRASH_SEED", "1")
PIPELINE = b'checkpoint = "1ms"; sources = { i = { use = "relay"; }; }; sinks = { o = { use = "relay"; }; };'
PEERS = "acknowledged", "ledger"  # they are on other machines, so no power cut touches them
LAST = 99


def numbers(text, field=lambda record: record):
    return [field(json.loads(line))["n"] for line in text.splitlines() if line.startswith(b"{")]


class Relay:
    def __init__(self, home):
        shared, library = ROOT / "shared", home / "relay.so"
        parts = "bytes courier journal journal_read link message outbox spool".split()
        subprocess.run([*shlex.split(os.environ.get("CC", "cc")), "-g", "-shared", "-fPIC", "-D_GNU_SOURCE",
                        "-D_FILE_OFFSET_BITS=64", "-DSEGMENT_SIZE=100", f"-I{ROOT}/sdk", f"-I{ROOT}", "-o",
                        library, ROOT / "tests/system/crash/relay.c", *(shared / f"{part}.c" for part in parts)],
                       check=True)
        self.home, self.folder, self.verdicts = home, home / "disk", {}
        self.env = {**os.environ, **preload_shim(home), "CRASH_PLUGIN": str(library)}
        self.disk = self.record(Disk({"pipeline.conf": PIPELINE, **dict.fromkeys(PEERS, b"")}), 1, 8)

    def run(self, first, last, **env):
        """Adds these numbers, and stops once the last has arrived."""
        command = [os.path.abspath(os.environ.get("WEIR", "build/weir")), "run", "pipeline.conf", "--quiet",
                   "--plugins", self.home, "--set", f"i.first={first}", "--set", f"i.last={last}"]
        with subprocess.Popen(command, cwd=self.folder, env={**self.env, **env}, stderr=subprocess.PIPE) as process:
            try:
                eventually(lambda: last in self.read("ledger") or process.poll() is not None, "the last record")
            finally:
                process.send_signal(signal.SIGTERM)
            return process.communicate(timeout=PATIENCE)[1].decode(), process.returncode

    def record(self, disk, first, last):
        disk, trace = disk.until(len(disk.steps)), self.home / "trace"
        messages, status = disk.record(self.folder, trace, lambda: self.run(first, last, CRASH_TRACE=str(trace)))
        assert status == 0, messages
        return disk

    def read(self, name, *field):
        return numbers((self.folder / name).read_bytes(), *field) if (self.folder / name).exists() else []

    def fault_after(self, disk, tree):
        tree = {**tree, **{name: disk.tree()[name] for name in PEERS}}
        if repr(tree) not in self.verdicts:
            write_tree(self.folder, tree)
            messages, status = self.run(LAST, LAST)
            taken = self.read("ledger")
            refused = self.read("pipeline.state/rejected.jsonl", lambda line: line["record"])
            sound = (status == 0 and taken == sorted(set(taken)) and refused == sorted(set(refused))
                     and set(numbers(tree["acknowledged"])) <= {*taken, *refused} and not set(taken) & set(refused))
            self.verdicts[repr(tree)] = not sound and f"{status}, {taken}, {refused}: {messages}"
        return self.verdicts[repr(tree)]


@pytest.fixture(scope="module")
def relay(tmp_path_factory):
    return Relay(tmp_path_factory.mktemp("relay"))


def test_a_power_cut_at_any_step_loses_and_repeats_nothing(relay):
    rng = random.Random(SEED)
    assert relay.disk.tree()["pipeline.state"]["rejected.jsonl"].count(b"\n") == 1
    for disk in relay.disk.moments():
        for tree in disk.power_cut(), disk.power_cut(rng):
            assert not relay.fault_after(disk, tree), f"seed {SEED}, after {disk.steps[-1:]}"


def test_what_a_killed_run_had_not_synced_the_next_does_not_count_on(relay):
    rng = random.Random(SEED)
    for killed in rng.sample(relay.disk.moments(), 8):
        resumed = relay.record(killed, 11, 11)
        for disk in rng.sample(resumed.moments()[len(killed.steps):], 8):
            assert not relay.fault_after(disk, disk.power_cut(rng)), f"seed {SEED}, after {disk.steps[-1:]}"


@pytest.mark.parametrize("place", ["file in store", "folder in store", "file in outbox_prepare",
                                   "file in store_refusals"])
def test_without_a_sync_the_simulation_finds_harm(relay, place):
    [site] = [site for site in relay.disk.sites() if site.startswith(f"{place} (")]
    assert any(relay.fault_after(disk, disk.power_cut_without(site)) for disk in relay.disk.moments()[::-1])
