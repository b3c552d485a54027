"""What it costs to watch a pipeline, and how long a reload holds records up."""
import json
import re
import signal
import statistics
import subprocess
import threading
import time
import urllib.request

import inputs
import width
from bench import FIGURE_COLUMNS, figure
from footprint import RECORD
from harness import pipeline
from network import free_port

COLUMNS = FIGURE_COLUMNS
PAIRS = 9


def poll_like_the_page(port, stage, done, answers):
    """Asks all that a page with a window's key open does, as often."""
    paths = ["pipelines", "pipeline", "logs", "places"]
    paths += [f"{path}?stage={stage}" for path in ("stage", "sample", "keys")]
    pause = 0.25
    while not done.wait(pause):
        pause = 1
        try:
            answers += [json.load(urllib.request.urlopen(f"http://127.0.0.1:{port}/api/{path}")) for path in paths]
        except OSError:
            continue  # between two runs


def open_page(bench):
    """Runs take turns, so that a machine whose speed drifts treats both alike."""
    case, port, answers = width.TUNED["stops"], free_port(), []
    conf = width.conf_of(case, inputs.make(bench.folder, case.input, bench.scaled(width.MANY_RECORDS))[0])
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
    reloads, longest = bench.text("stderr").count("reloading"), 0
    process.send_signal(signal.SIGHUP)
    until = time.monotonic() + 0.5
    while time.monotonic() < until:
        began = time.perf_counter()
        bench.append("live.jsonl", RECORD)
        assert process.stdout.readline(), "weir has ended"
        longest = max(longest, time.perf_counter() - began)
    assert bench.text("stderr").count("reloading") == reloads + 1, bench.text("stderr")
    return longest * 1e3


def reload(bench):
    bench.write("count.lua", "return function(r, ctx) ctx.state.n = (ctx.state.n or 0) + 1; return r end")
    stages = 'count = { use = "./count.lua"; key = "bus"; };'
    for keys in 1000, 100_000:
        bench.write("live.jsonl", [{"bus": key} for key in range(keys)])
        process = bench.start(pipeline(stages, "follow = true;", "exactly_once = false;", "live.jsonl", "-"), "--fresh",
                              stdout=subprocess.PIPE)
        assert all(process.stdout.readline() for _ in range(keys))
        pauses = [longest_pause(bench, process) for _ in range(11)]
        bench.stop(process)
        yield figure(f"a reload with {keys:,} keys pauses records: median", statistics.median(pauses), "ms", most=100)
        yield figure(f"a reload with {keys:,} keys pauses records: worst of 11", max(pauses), "ms", most=100)


def measure(bench):
    return bench.each_of(open_page, reload)
