"""What a stage in another process costs weir itself, and how replicas follow a slow program."""
import os
import shutil
import sys
import time
from pathlib import Path

from bench import figure
from harness import eventually, pipeline

from .peers import events

LOOP = f'"{sys.executable}", "-c", "import sys\\nfor line in sys.stdin: print(line, end=\'\', flush=True)"'
STAGES = {
    "exec cat": 'use = "exec"; command = ["cat"];',
    "exec cat, answering each": 'use = "exec"; command = ["cat"]; answers = "each";',
    "exec python": f'use = "exec"; command = [{LOOP}];',
    "exec python, answering each": f'use = "exec"; command = [{LOOP}]; answers = "each";',
    "isolated set": 'use = "set"; fields = { one = "1"; }; isolate = true;',
    "isolated dedupe": 'use = "dedupe"; key = "bus"; within = "1s"; isolate = true;',
}


def seconds_of(bench, conf):
    """Wall time, and the CPU time of weir without its children."""
    began = time.perf_counter()
    process = bench.start(conf, "--quiet", "--fresh")
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    wall = time.perf_counter() - began
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2].split()[11:13]
    assert process.wait() == 0, bench.text("stderr")[-2000:]
    return wall, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def exec_costs(bench):
    for name, stage in STAGES.items():
        count = bench.scaled(100_000 if "dedupe" in name else 300_000)
        conf = pipeline(f"t = {{ {stage} }};", 'time = "ts";', input=events(bench, count))
        wall, cpu = map(min, zip(*(seconds_of(bench, conf) for _ in range(bench.runs))))
        yield figure(f"{name}: rate", count / wall / 1000, "k/s")
        yield figure(f"{name}: all weir's CPU time for each record", cpu * 1e6 / count, "us",
                     most=None if "dedupe" in name else 5)


def exec_replicas(bench):
    shutil.rmtree(bench.folder / "pipeline.state", ignore_errors=True)
    for name in "slow.jsonl", "out.jsonl", "stderr":
        bench.write(name, "")
    process = bench.start(pipeline("""t = {
        use = "exec"; command = ["sh", "-c", "while read -r line; do sleep 0.05; echo $line; done"];
        replicas = { min = 0; max = 8; };
    };""", "follow = true;", input="slow.jsonl"))
    began, count = time.perf_counter(), 800
    bench.append("slow.jsonl", [{"n": n} for n in range(count)])
    for what, reached in [("from 0 to 8 replicas", lambda: "8 replicas, up" in bench.text("stderr")),
                          (f"{count} records are through", lambda: bench.text().count("\n") == count),
                          ("back to 0 replicas", lambda: "0 replicas, down" in bench.text("stderr"))]:
        eventually(reached, what)
        yield figure(f"exec, 50 ms a record: {what} after", time.perf_counter() - began, "s")
    bench.stop(process)


def measure(bench):
    return bench.each_of(exec_costs, exec_replicas)
