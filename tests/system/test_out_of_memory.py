"""Makes one allocation fail, in weir or in a library. The run must end well or name the cause, and the next must give
the output of one that was never disturbed.

ALLOCATIONS says how many to try for each pipeline, evenly spread; ALLOCATIONS=all tries each in turn.
"""
import gzip
import os
import re
import subprocess
from pathlib import Path

import pytest

from crash.disk import preload_shim, read_tree, write_tree
from crash.job import Job, results
from harness import jsonl

TRIES = os.environ.get("ALLOCATIONS", "25")

ENRICHING = """
state = "var/pipeline.state";
sources = {
  doors = { use = "file"; path = "../doors.jsonl"; time = "ts"; };
  plans = { use = "file"; path = "plans*.csv.gz"; encoding = "windows-1252";
            time = "at"; time_zone = "Europe/Berlin"; };
};
tables = { buses = { use = "file"; path = "buses.json"; key = "bus"; }; };
transforms = {
  once = { use = "dedupe"; from = "doors"; key = ["bus", "boarded"]; within = "10s"; };
  named = { use = "lookup"; from = "once"; table = "buses"; };
  planned = { use = "join"; from = ["named", "plans"]; key = "bus"; within = "1h"; outer = true; };
  label = { use = "set"; from = "planned"; fields = { label = "string.upper(name or '') .. boarded"; }; };
  echoed = { use = "exec"; from = "label"; command = ["cat"]; };
  sliding = { use = "window"; from = "label"; size = "1m"; slide = "30s"; aggregate = { all = "collect(label)"; }; };
};
sinks = {
  rows = { use = "file"; from = "echoed"; path = "rows.csv.gz"; };
  windows = { use = "file"; from = "sliding"; path = "windows.jsonl.zst"; };
};
"""


def ending(home):
    job = Job(home, follow=False, count=70)
    return job, job.files


def resuming(home):
    """Starts from the checkpoint of a followed run that has read half."""
    job = Job(home, follow=True, count=70)
    whole = job.input.read_text().splitlines(keepends=True)
    job.input.write_text("".join(whole[:35]))
    write_tree(job.folder, job.files)
    assert job.finish()[0] == 0
    with open(job.input, "a") as file:
        file.writelines(whole[35:])
    return job, read_tree(job.folder)


def enriching(home):
    job = Job(home, follow=False, count=30)
    plans = "bus;at;stop\n0;2024-05-01 10:00;Köln\n1;2024-05-01 10:01;Zoo\n".encode("cp1252")
    return job, {"pipeline.conf": ENRICHING.encode(), "plans.csv.gz": gzip.compress(plans),
                 "buses.json": jsonl({"bus": bus, "name": f"M{bus}"} for bus in range(3)).encode()}


def output(job):
    """Compressed files may be cut into other frames."""
    def unpacked(path, content):
        program = {".gz": "gzip", ".zst": "zstd"}.get(Path(path).suffix)
        return subprocess.run([program, "-d"], input=content, capture_output=True).stdout if program else content
    return {path: unpacked(path, content) for path, content in results(read_tree(job.folder)).items()}


@pytest.mark.parametrize("prepare", [ending, resuming, enriching])
def test_an_allocation_fails(weir, prepare):
    if re.search(b"__[at]san_init", Path(weir.program).read_bytes()):
        pytest.skip("a sanitizer has its own allocator")
    job, start = prepare(weir.folder)
    log = weir.folder / "log"
    env = {**preload_shim(weir.folder, "starve"), "STARVE_LOG": str(log)}

    def run_starved(at):
        write_tree(job.folder, start)
        return job.finish(**env, STARVE_AT=str(at))

    assert run_starved(0)[0] == job.success
    count, expected = int(log.read_text()), output(job)
    faults, failures = [], 0
    for at in range(1, count + 1, 1 if TRIES == "all" else max(1, count // int(TRIES))):
        status, messages = run_starved(at)
        if status == 1 and "weir: out of memory" in messages:
            failures += 1
            status, messages = job.finish()
        if status != job.success or output(job) != expected:
            faults.append(f"allocation {at}: status {status}: {messages}\n{log.read_text()}")
    assert failures and not faults, "\n".join(faults)
