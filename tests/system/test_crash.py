"""Crashes a pipeline at every change to the disk in turn, and expects the output of one that was never disturbed.

One run is recorded. For each step of it, the model in crash/disk.py gives what a kill or a power cut would have left,
and the real program resumes from that. CRASH_SEED chooses other power cuts.
"""
import os
import random

import pytest

from crash.disk import Disk, preload_shim, read_tree, write_tree
from crash.job import Job, results
from harness import eventually

SEED = os.environ.get("CRASH_SEED", "1")
OLD_REPORT = b"bus,window_start,window_end,boarded,records,lat,load,line\n"


class Simulation:
    def __init__(self, home, follow):
        self.env = preload_shim(home)
        self.job, self.trace, self.verdicts = Job(home, follow, count=120), home / "trace", {}
        self.blank = Disk({**self.job.files, **({} if follow else {"stops.csv": OLD_REPORT})})

        write_tree(self.job.folder, self.blank.tree())
        status, messages = self.job.finish()
        assert status == self.job.success, messages
        self.expected = results(read_tree(self.job.folder))
        self.disk = eventually(self.run_with_checkpoints, "a run with several checkpoints")

    def run_with_checkpoints(self):
        disk = self.resume(self.blank)
        return sum(map(publishes, disk.steps)) >= 4 and disk

    def resume(self, disk):
        resumed, status, messages = self.record(disk)
        assert status == self.job.success, messages
        return resumed

    def record(self, disk, **faults):
        """Runs slowly from what a kill leaves of the disk. Gives the disk after that, the status and the messages."""
        disk = disk.until(len(disk.steps))
        env = {**self.env, "CRASH_TRACE": str(self.trace), "CRASH_SLOW": str(self.job.input.stat().st_ino), **faults}
        return disk, *disk.record(self.job.folder, self.trace, lambda: self.job.finish(**env))

    def difference(self, tree):
        found = results(tree)
        paths = sorted(path for path in {*found, *self.expected} if found.get(path) != self.expected.get(path))
        return paths and f"{paths} differ; the first is {found.get(paths[0])}, not {self.expected.get(paths[0])}"

    def shows_too_much(self, tree):
        """Even before recovery, a reader must see only what will stand. A power cut may leave holes in it."""
        for path, content in results(tree).items():
            final = self.expected.get(path, b"")
            if path.startswith((".weir", "lines/.weir", "var/")) or content in (final, OLD_REPORT):
                continue
            if not self.job.follow or len(content) > len(final) or any(a and a != b for a, b in zip(content, final)):
                return f"{path} shows {content}"

    def fault_after(self, tree):
        """What is wrong with a run that resumes from this tree, if anything."""
        key = repr(tree)
        if key not in self.verdicts:
            write_tree(self.job.folder, tree)
            status, messages = self.job.finish(**self.env)
            self.verdicts[key] = (self.shows_too_much(tree) or (status != self.job.success and f"{status}: {messages}")
                                  or self.difference(read_tree(self.job.folder)))
        return self.verdicts[key]

    def fault_after_exit(self, tree):
        """Once weir has exited, its output must last with no further run. Staged files may come back."""
        return self.difference(without_staged(tree))


def publishes(step):
    return step.kind == "rename" and step.names[0][1].startswith("checkpoint")


def without_staged(tree):
    return {name: without_staged(content) if isinstance(content, dict) else content
            for name, content in tree.items() if not name.startswith((".weir", "staged"))}


@pytest.fixture(scope="module")
def simulations(tmp_path_factory):
    return {"ends": Simulation(tmp_path_factory.mktemp("crash"), follow=False),
            "followed": Simulation(tmp_path_factory.mktemp("crash"), follow=True)}


@pytest.fixture(params=["ends", "followed"])
def simulation(simulations, request):
    return simulations[request.param]


def describe(disk):
    last = disk.steps[-1:]
    return f"seed {SEED}, after step {len(disk.steps)}: {[(step.kind, step.names, step.site) for step in last]}"


def test_the_run_is_worth_crashing(simulation):
    expected = simulation.expected
    assert expected["stops.csv"].count(b"\n") > 30 and "lines/1/stops-000002.jsonl" in expected
    assert all(stage in expected["var/pipeline.state/rejected.jsonl"] for stage in (b'"doors"', b'"stops"', b'"load"'))


def test_a_crash_at_any_step_changes_nothing(simulation):
    rng = random.Random(SEED)
    for disk in simulation.disk.moments():
        for how, tree in ("kill", disk.tree()), ("power cut", disk.power_cut()), ("partial cut", disk.power_cut(rng)):
            fault = simulation.fault_after(tree)
            assert not fault, f"{how}, {describe(disk)}"
    assert not simulation.fault_after_exit(simulation.disk.power_cut())


def test_a_power_cut_during_recovery_changes_nothing(simulation):
    """What the killed run had not synced, the next must not count on."""
    rng, all_moments = random.Random(SEED), simulation.disk.moments()[1:]
    just_named = [disk for disk in all_moments if disk.steps[-1].kind == "mkdir" or publishes(disk.steps[-1])]
    for killed in just_named + rng.sample(all_moments, 6):
        resumed = simulation.resume(killed)
        for disk in rng.choices(resumed.moments()[len(killed.steps):][:20], k=3) + [resumed]:
            fault = simulation.fault_after(disk.power_cut(rng))
            assert not fault, f"killed at step {len(killed.steps)}, {describe(disk)}"
        assert not simulation.fault_after_exit(resumed.power_cut()), describe(killed)


def test_every_fsync_is_needed(simulations):
    """With any one call site made a no-op, some power cut does harm. This also shows that the simulation can fail."""
    sites, needed = set(), set()
    for simulation in simulations.values():
        killed = next(disk for disk in simulation.disk.moments()[1:] if publishes(disk.steps[-1]))
        for run in simulation.disk, simulation.resume(killed):
            sites |= set(run.sites())
            needed |= {site for site in set(run.sites()) - needed
                       if simulation.fault_after_exit(run.power_cut_without(site))
                       or any(simulation.fault_after(disk.power_cut_without(site)) for disk in run.moments())}
    print(*sorted(sites), sep="\n")
    assert len(sites) >= 10 and sorted(sites - needed) == []


@pytest.mark.parametrize("fault, kinds, cause", [
    ("CRASH_FULL", ("write", "create", "mkdir"), "No space left on device"),
    ("CRASH_SYNC", ("fsync",), "Input/output error"),
], ids=["full disk", "failed fsync"])
def test_a_failing_disk_gives_a_clear_error_and_loses_nothing(simulation, fault, kinds, cause):
    rng, failures = random.Random(SEED), 0
    for call in rng.sample(range(1, sum(step.kind in kinds for step in simulation.disk.steps)), 12):
        failed, status, messages = simulation.record(simulation.blank, **{fault: str(call)})
        if not {"refused", "failed-fsync"} & set(simulation.trace.read_text().split()):
            continue  # this run took fewer checkpoints
        failures += 1
        assert status == 1 and cause in messages, f"call {call}"
        assert not simulation.fault_after(failed.power_cut(rng)), f"call {call}"
        assert not simulation.fault_after_exit(simulation.resume(failed).power_cut()), f"call {call}"
    assert failures >= 3
