"""What it costs to watch a pipeline, and how long a reload holds records up."""
import json
import re
import signal
import statistics
import threading
import time
import urllib.request

import inputs
import width
from bench import FIGURE_COLUMNS, figure, piped, round_trip
from footprint import RECORD, RESHAPE
from harness import eventually
from network import free_port

COLUMNS = FIGURE_COLUMNS
PAIRS = 9


def poll_like_the_page(port, stage, done, answers):
    """Asks all that a page with a window's key open does, but four times as often."""
    paths = ["pipelines", "pipeline", "logs", "places"]
    paths += [f"{path}?stage={stage}" for path in ("stage", "sample", "keys")]
    while not done.wait(0.25):
        try:
            answers += [json.load(urllib.request.urlopen(f"http://127.0.0.1:{port}/api/{path}")) for path in paths]
        except OSError:
            continue  # between two runs


def open_page(bench):
    """Runs take turns, so that a machine whose speed drifts treats both alike."""
    case, port, answers = width.TUNED["stops"], free_port(), []
    conf = width.conf_of(case, inputs.make(bench.folder, case.input, bench.scaled(2 * width.MANY_RECORDS))[0])
    stage, pairs = re.search(r'(\w+) = \{\s*use = "window"', conf)[1], []
    for _ in range(PAIRS):
        unwatched, done = bench.time(conf, runs=1), threading.Event()
        poller = threading.Thread(target=poll_like_the_page, args=(port, stage, done, answers))
        poller.start()
        pairs.append((unwatched, bench.time(conf, "--ui", port, runs=1)))
        done.set()
        poller.join()
    assert any(answer.get("keys") for answer in answers), "the page's requests were never answered"
    for name in "wall", "cpu":
        ratio = statistics.median(getattr(watched, name) / getattr(unwatched, name) for unwatched, watched in pairs)
        yield figure(f"an open page adds to stops: {name} time, median of {PAIRS}", 100 * (ratio - 1), "%", most=3)


def longest_pause(bench, process):
    """Sends records one after another while it reloads."""
    reloads = bench.text("stderr").count("reloading")
    process.send_signal(signal.SIGHUP)
    longest, until = 0, float("inf")
    while time.monotonic() < until:
        longest = max(longest, round_trip(process, RECORD))
        if until == float("inf") and bench.text("stderr").count("reloading") > reloads:
            until = time.monotonic() + 0.2
    return longest * 1e3


def reload(bench):
    bench.write("count.lua", "return function(r, ctx) ctx.state.n = (ctx.state.n or 0) + 1; return r end")
    for keys in 1000, 100_000:
        counter = 'count = { use = "./count.lua"; key = "bus"; };'
        process = bench.start_piped(piped(counter + RESHAPE), "--fresh", "--log-level", "info")
        for key in range(keys):
            round_trip(process, json.dumps(json.loads(RECORD) | {"bus": key}).encode() + b"\n")
        eventually(lambda: list(bench.folder.glob("pipeline.state/checkpoint-0*")))
        pauses = [longest_pause(bench, process) for _ in range(11)]
        bench.stop(process)
        yield figure(f"a reload with {keys:,} keys pauses records: median", statistics.median(pauses), "ms", most=100)
        yield figure(f"a reload with {keys:,} keys pauses records: worst of 11", max(pauses), "ms", most=100)


def measure(bench):
    return bench.each_of(open_page, reload)
