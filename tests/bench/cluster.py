"""Three workers and a three-node JetStream cluster, all on this machine's loopback interface."""
import contextlib
import os
import shutil
import statistics
import sys
import time
from pathlib import Path

import inputs
from bench import FIGURE_COLUMNS, figure
from harness import ROOT, eventually, pipeline
from network import free_port
from service import Service
from width import MINUTES, TIMED, TOTALS

sys.path += (str(ROOT / "tests/interop" / name) for name in ("cluster", "nats"))
from nats_server import NatsServer  # noqa: E402
from workers import Workers, holder  # noqa: E402

COLUMNS = FIGURE_COLUMNS
HERE, PINNED = 'machine = "here";', ("--machine", "here")
TUMBLE = f'totals = {{ use = "window"; {MINUTES} {TOTALS} }};'


@contextlib.contextmanager
def jetstream(bench):
    ports = [free_port() for _ in range(3)]
    routes = ", ".join(f"nats://127.0.0.1:{port}" for port in ports)
    nodes = [NatsServer(bench.folder / "jetstream" / str(port), f'server_name: n{port}\ncluster {{ name: bench, '
                        f'listen: "127.0.0.1:{port}", routes: [{routes}] }}') for port in ports]
    try:
        for node in nodes:
            node.start()
        eventually(lambda: any("new metadata leader" in node.log() for node in nodes), "a leader")
        yield nodes
    finally:
        for node in nodes:
            node.close()
        shutil.rmtree(bench.folder / "jetstream")


def workers_on(bench, nodes, conf):
    shutil.rmtree(bench.folder / "pipeline.state", ignore_errors=True)
    return Workers(bench, ",".join(node.url for node in nodes), conf)


def cpu_of(processes):
    """In seconds, so far."""
    ticks = sum(int(field) for process in processes
                for field in Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13])
    return ticks / os.sysconf("SC_CLK_TCK")


def tumble(bench):
    count = bench.scaled(5_000_000)
    conf = pipeline(TUMBLE, TIMED + HERE, HERE, inputs.make(bench.folder, "fleet.jsonl", count)[0], "out/out.jsonl")
    alone = bench.time(conf, runs=1)
    expected = bench.digest()
    with jetstream(bench) as nodes:
        workers, began, own = workers_on(bench, nodes, conf), time.perf_counter(), 0
        for process in [workers.start(*PINNED) for _ in range(3)]:
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0, workers.logs()
            own += usage.ru_utime + usage.ru_stime
        wall, brokers = time.perf_counter() - began, cpu_of(node.process for node in nodes)
    if bench.digest() != expected:
        bench.faults.append("tumble: the cluster's results are not one machine's")
    yield figure("tumble: CPU for each record, on one machine", alone.cpu / count * 1e6, "us")
    yield figure("tumble: the same in three workers", own / count * 1e6, "us")
    yield figure("tumble: the same in three brokers", brokers / count * 1e6, "us")
    yield figure("tumble: the same in all six", (own + brokers) / count * 1e6, "us")
    yield figure("tumble: from the workers' start to their end", wall, "s")


def bytes_in_buffers(bench):
    count = bench.scaled(1_000_000)
    conf = pipeline(TUMBLE, TIMED + HERE, HERE, inputs.make(bench.folder, "fleet.jsonl", count)[0])
    with jetstream(bench) as nodes:
        workers = workers_on(bench, nodes, conf)
        reader = workers.start(*PINNED, "--parts", "input")
        workers.when(lambda status: status["buffers"][0]["pending"] == count and not status["parts"][0]["held"],
                     "the input to be sent")
        workers.stop(reader)
        size = sum(stream["state"]["bytes"] for stream in nodes[0].ask("STREAM.LIST")["streams"]
                   if "_buffer_" in stream["config"]["name"])
    yield figure("a record of 150 bytes in a buffer", size / count, "B")


def trickle(bench):
    """So few records that only the rounds cost anything: 12 + 144 + 12 channels, once a second."""
    bench.write("in.jsonl", "")
    stages = "".join(f'{key} = {{ use = "dedupe"; key = "{key}"; within = "1s"; }};' for key in "ab")
    with jetstream(bench) as nodes:
        workers = workers_on(bench, nodes, pipeline(stages, "follow = true;" + HERE, HERE))
        processes = [workers.start(*PINNED) for _ in range(3)]
        workers.settled(3)
        everyone = [*processes, *(node.process for node in nodes)]
        before, began = cpu_of(everyone), time.perf_counter()
        for n in range(0, 10_000, 100):
            bench.append("in.jsonl", [{"a": key, "b": key + 1} for key in range(n, n + 100)])
            time.sleep(0.1)
        share = (cpu_of(everyone) - before) / (time.perf_counter() - began)
        workers.stop(*processes)
    (bench.folder / "out.jsonl").unlink()
    yield figure("a trickle through 26 tasks and 168 channels: all six processes", share * 100, "%core")


def slow_service(bench):
    """The workers have settled before the records come, and the time is that from the first call to the last."""
    def rate(worker_count):
        service = Service(lambda call: time.sleep(0.2) or {"ok": True})
        bench.write("in.jsonl", "")
        call = f'call = {{ use = "http"; url = "{service.url}?n={{n}}"; concurrency = 48; buffer = "durable"; }};'
        with jetstream(bench) as nodes:
            workers = workers_on(bench, nodes, pipeline(call, "follow = true;" + HERE, HERE))
            processes = [workers.start(*PINNED) for _ in range(worker_count)]
            workers.settled(worker_count)
            bench.append("in.jsonl", [{"n": n} for n in range(count)])
            eventually(lambda: len(service.calls) >= count)
            eventually(lambda: len(bench.records()) == count)
            workers.stop(*processes)
        assert sorted(record["n"] for record in bench.records()) == list(range(count))
        (bench.folder / "out.jsonl").unlink()
        service.close()
        return count / (service.calls[-1].time + 0.2 - service.calls[0].time)

    count = 4800
    one, three = rate(1), rate(3)
    yield figure("calls of 200 ms, 48 at once on each worker: one worker", one, "/s")
    yield figure("the same: three workers", three, "/s")
    yield figure("the same: gain", three / one, "times", fewest=2.7)


def resuming(bench):
    """A record of each key is sent just after the kill, so some need the dead worker's shards."""
    def seconds_until_through(kills):
        began = time.perf_counter()
        if kills:
            processes.pop(holder(status, "count")).kill()
        total = len(bench.records()) + 200
        bench.append("in.jsonl", [{"bus": n} for n in range(200)])
        eventually(lambda: len(bench.records()) == total)
        return time.perf_counter() - began

    bench.write("in.jsonl", "")
    bench.write("count.lua", "return function(r, ctx) ctx.state.n = (ctx.state.n or 0) + 1 r.n = ctx.state.n "
                             "return r end")
    conf = pipeline('count = { use = "./count.lua"; key = "bus"; };', "follow = true;" + HERE, HERE)
    with jetstream(bench) as nodes:
        workers, processes, usual, after_kill = workers_on(bench, nodes, conf), {}, [], []
        ends = workers.start(*PINNED, "--parts", "input,out")
        for n in range(7):
            processes[f"m{n}"] = workers.start("--machine", f"m{n}", "--parts", "count")
            if len(processes) < 3:
                continue
            status = workers.when(lambda status: sorted(len(worker["tasks"]) for worker in status["workers"]) ==
                                  [2, 4, 4, 4], "the workers to settle")
            usual.append(seconds_until_through(False))
            after_kill.append(seconds_until_through(True))
        before = cpu_of(processes.values()), cpu_of(node.process for node in nodes)
        time.sleep(10)
        idle = cpu_of(processes.values()) - before[0], cpu_of(node.process for node in nodes) - before[1]
        workers.stop(ends, *processes.values())
    assert [record["n"] for record in bench.records() if record["bus"] == 7] == list(range(1, 11))
    (bench.folder / "out.jsonl").unlink()
    yield figure("from a source through two buffers to a sink: median", statistics.median(usual), "s")
    yield figure("the same just after kill -9 of a worker: worst of 5", max(after_kill), "s", most=10)
    yield figure("idle: a worker with 6 tasks", idle[0] / 2 / 10 * 100, "%core")
    yield figure("idle: a broker", idle[1] / 3 / 10 * 100, "%core")


def measure(bench):
    return bench.each_of(tumble, bytes_in_buffers, trickle, slow_service, resuming)
