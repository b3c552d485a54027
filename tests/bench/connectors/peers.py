"""What the benchmarks of the http and socket connectors share."""
import contextlib
import shutil
import subprocess

import inputs
from bench import figure
from endpoints import receiving, start_listening
from harness import eventually

LAST = b'{"last":true}\n'


def events(bench, count):
    return bench.folder / inputs.make(bench.folder, "fleet.jsonl", count)[0]


@contextlib.contextmanager
def running(bench, *command):
    bench.started.append(process := subprocess.Popen(list(map(str, command)), cwd=bench.folder))
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def listener(bench, use):
    """Gives the port of a pipeline that reads every record, and writes only LAST."""
    shutil.rmtree(bench.folder / "pipeline.state", ignore_errors=True)
    for name in "out.jsonl", "stderr":
        bench.write(name, "")
    step = 'transforms = { step = { use = "filter"; where = "last"; }; };'
    sink = 'use = "file"; path = "out.jsonl"; exactly_once = false;'
    process, port = start_listening(bench, use, checkpoint="1s", sink=sink, rest=step)
    yield port
    bench.stop(process)


def wait_for_last(bench):
    eventually(bench.text)


def sender_seconds(bench, path, sink):
    return bench.time(receiving("file", f'path = "{path}";', "1s", sink)).wall


def compare(name, tool, ours, theirs):
    """The rates are records a second."""
    yield figure(f"{name}: weir", ours / 1000, "k/s")
    yield figure(f"{name}: {tool}", theirs / 1000, "k/s")
    yield figure(f"{name}: share of that", 100 * ours / theirs, "%", fewest=70)
