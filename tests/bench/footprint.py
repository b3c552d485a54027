"""What weir costs when there is little to do, how it uses a second core, and how soon a record comes out."""
import statistics
import subprocess
import time
from pathlib import Path

import inputs
import width
from bench import FIGURE_COLUMNS, figure, piped, round_trip, status_of
from harness import T0, eventually, pipeline

COLUMNS = FIGURE_COLUMNS
RATE = 100_000
RESHAPE = " ".join(f"s{n} = {{ {stage} }};" for n, stage in enumerate(width.RESHAPE))
RECORD = inputs.compact(inputs.reports()[0] | {"ts": T0}).encode() + b"\n"


def switches(process):
    return sum(status_of(task.name, kind) for task in Path(f"/proc/{process.pid}/task").iterdir()
               for kind in ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"))


def idle(bench):
    bench.write("idle.jsonl", RECORD)
    process = bench.start(pipeline(RESHAPE, "follow = true;", input="idle.jsonl", output="idled.jsonl"), "--fresh")
    eventually(lambda: bench.text("idled.jsonl"))
    time.sleep(1.5)  # for the checkpoint that follows the commit
    seconds, before = max(1, bench.scaled(5)), switches(process)
    time.sleep(seconds)
    wakes, memory = switches(process) - before, status_of(process.pid, "VmRSS") / 1024
    bench.stop(process)
    yield figure("idle, following a file: resident memory", memory, "MB", most=6)
    yield figure("idle, following a file: wake-ups", wakes / seconds, "/s", most=1)


def start_up(bench):
    def once():
        began = time.perf_counter()
        process = bench.start_piped(None, "--fresh")
        round_trip(process, RECORD)
        taken = time.perf_counter() - began
        bench.stop(process)
        return taken * 1e3

    bench.write("pipeline.conf", piped(RESHAPE))
    yield figure("from start to the first record out, median", statistics.median(once() for _ in range(21)), "ms",
                 most=10)


def threads(bench):
    for name, case in width.TUNED.items():
        conf = width.conf_of(case, inputs.make(bench.folder, case.input, bench.scaled(width.MANY_RECORDS))[0])
        one, two = (bench.time(conf, "--threads", count).wall for count in (1, 2))
        yield figure(f"two threads against one, {name}", one / two, "times", fewest=1.7)


def latency(bench):
    driver = [bench.build("latency"), str(RATE), str(max(RATE, bench.scaled(5 * RATE)))]
    bench.write("pipeline.conf", piped(RESHAPE))
    for name, command, most in (("cat", ["cat"], None),
                                ("weir", [bench.program, "run", "pipeline.conf", "--fresh", "--quiet"], 1)):
        median, high, worst = map(float, subprocess.check_output(driver + command, cwd=bench.folder).split())
        about = f"latency through {name} at {RATE:,} records a second"
        yield figure(f"{about}: median", median, "ms")
        yield figure(f"{about}: 99%", high, "ms", most=most)
        yield figure(f"{about}: worst", worst, "ms")


def measure(bench):
    return bench.each_of(idle, start_up, threads, latency)
