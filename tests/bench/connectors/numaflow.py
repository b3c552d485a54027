"""What Numaflow functions cost weir itself, and how replicas follow a backlog."""
import os
import time
from pathlib import Path

import inputs
from bench import figure
from harness import T0, eventually, pipeline
from numaflow_server import functions_of, go_program, options, python

MOST_REPLICAS = 8


def own_cost(bench, conf):
    """A run's seconds on the wall, and its CPU seconds without those of its children."""
    began = time.perf_counter()
    process = bench.start(conf, "--quiet", "--fresh")
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    wall = time.perf_counter() - began
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    assert process.wait() == 0, bench.text("stderr")[-2000:]
    return wall, (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def batch_map(bench, language, function, count):
    events, _ = inputs.make(bench.folder, "fleet.jsonl", count)
    conf = pipeline(f'step = {{ {function} key = "bus"; }};', 'time = "ts";', input=events)
    wall, cpu = map(min, zip(*(own_cost(bench, conf) for _ in range(bench.runs))))
    assert bench.text().count("\n") == count
    name = f"numaflow: batch map in {language}"
    yield figure(f"{name}, weir's CPU for each record", cpu * 1e6 / count, "us", most=5)
    yield figure(name, count / wall / 1e3, "k/s")


def reduce(bench):
    count = bench.scaled(2000)
    bench.write("in.jsonl", [{"bus": n % count, "n": n, "ts": T0} for n in range(10 * count)])
    stage = f'step = {{ use = "window"; key = "bus"; size = "1m"; reduce = {{ {python("reduce")} }}; }};'
    wall, _ = own_cost(bench, pipeline(stage, 'time = "ts";'))
    yield figure("numaflow: reduce in Python, windows of ten records", count / wall, "/s")


def scaling(bench):
    def seconds_until(condition):
        began = time.perf_counter()
        eventually(condition)
        return time.perf_counter() - began

    count = 6000
    bench.write("in.jsonl", "")
    bench.write("out.jsonl", "")
    stage = f'step = {{ {python("unary")} replicas = {{ min = 0; max = {MOST_REPLICAS}; }}; }};'
    process = bench.start(pipeline(stage, "follow = true;"), "--fresh")
    time.sleep(1)
    yield figure("numaflow: 50 ms function, replicas before a burst", len(functions_of(process)), "", most=0)
    bench.append("in.jsonl", [{"sleep": 0.05}] * count)
    growing = seconds_until(lambda: len(functions_of(process)) == MOST_REPLICAS)
    yield figure(f"numaflow: 50 ms function, from 0 to {MOST_REPLICAS} replicas", growing, "s")
    working = growing + seconds_until(lambda: bench.text().count("\n") == count)
    yield figure(f"numaflow: 50 ms function, a burst of {count:,} records", working, "s")
    yield figure("numaflow: 50 ms function, from then to 0 replicas", seconds_until(lambda: not functions_of(process)),
                 "s")
    bench.stop(process)


def measure(bench):
    if not bench.wants("numaflow"):
        return
    yield from batch_map(bench, "Python", python("batch"), bench.scaled(100_000))
    if go_program():
        yield from batch_map(bench, "Go", options(go_program(), "batch"), bench.scaled(1_000_000))
    yield from reduce(bench)
    yield from scaling(bench)
