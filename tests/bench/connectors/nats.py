"""Each end of the nats connector beside `nats bench`, which is built with Go.

The tool publishes zeros of the bus events' mean size, and reads the events themselves.
"""
import filecmp
import os
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import inputs
from bench import figure, least
from nats_server import CACHE, NatsServer

RECORDS = 500_000
TOOL_VERSION = "v0.1.5"


def built_tool():
    folder = CACHE / f"natscli-{TOOL_VERSION}"
    if not (folder / "nats").exists():
        subprocess.run(["go", "install", f"github.com/nats-io/natscli/nats@{TOOL_VERSION}"],
                       env={**os.environ, "GOBIN": str(folder)}, check=True)
    return folder / "nats"


def compare(name, count, ours, theirs):
    yield figure(f"nats {name}: weir", count / ours.wall / 1e3, "k/s")
    yield figure(f"nats {name}: nats bench", count / theirs.wall / 1e3, "k/s")
    yield figure(f"nats {name}: share of its rate", 100 * theirs.wall / ours.wall, "%", fewest=70)
    yield figure(f"nats {name}: weir's CPU time for each", ours.cpu * 1e9 / count, "ns")
    yield figure(f"nats {name}: its CPU time for each", theirs.cpu * 1e9 / count, "ns")


def measure(bench):
    if not bench.wants("nats"):
        return
    count, tool = bench.scaled(RECORDS), built_tool()
    events, size = inputs.make(bench.folder, "fleet.jsonl", count)

    def native(*arguments):
        return bench.cost_of(tool, "--no-context", "--server", server.url, "bench", "events", "--js", "--no-progress",
                             "--stream", "events", "--msgs", count, "--size", size // count - 1, *arguments)

    def into_new_stream(publish):
        server.ask("STREAM.DELETE.events")
        server.add_stream("events")
        cost = publish()
        assert server.count("events") == count
        return cost

    def writes(publish):
        return least(into_new_stream(publish) for _ in range(bench.runs))

    with tempfile.TemporaryDirectory(dir=bench.folder) as folder, closing(NatsServer(Path(folder))) as server:
        end = f'use = "nats"; url = "{server.start().url}"; stream = "events";'
        plain = writes(lambda: native("--pub", 1, "--pubbatch", 4000))
        with_ids = writes(lambda: native("--pub", 1, "--pubbatch", 4000, "--dedup"))
        ours = writes(lambda: bench.time(f'sources = {{ file = {{ use = "file"; path = "{events}"; }}; }};'
                                         f'sinks = {{ stream = {{ {end} }}; }};', runs=1))
        yield from compare("sink, both with ids", count, ours, with_ids)
        yield figure("nats sink: share of its rate with no ids", 100 * plain.wall / ours.wall, "%")

        theirs = least(native("--sub", 1) for _ in range(bench.runs))
        ours = bench.time(f'sources = {{ stream = {{ {end} follow = false; }}; }};'
                          'sinks = { file = { use = "file"; path = "-"; exactly_once = false; }; };')
        assert filecmp.cmp(bench.folder / "out/stdout", bench.folder / events, shallow=False)
        yield from compare("source", count, ours, theirs)
        yield figure("nats source: weir's peak memory", ours.peak, "MB")
