"""Large tables, many delayed records, and calls to a slow service on the loopback interface."""
import json
import os
import random
import statistics
import threading
import time

import inputs
from bench import FIGURE_COLUMNS, figure, peak_of, piped, round_trip
from harness import eventually, pipeline
from service import Service

COLUMNS = FIGURE_COLUMNS
MILLION = 1_000_000
dice = random.Random(1)


def write_lines(bench, name, lines):
    with open(bench.folder / name, "w") as file:
        file.writelines(line + "\n" for line in lines)


def added_cost(bench, name, options, records, passes):
    """What a lookup in rows.csv adds for each record: a run with the stage, less the same run without it."""
    def cpu_seconds(step, input):
        table = 'tables = { rows = { use = "file"; path = "rows.csv"; key = "id"; }; };' if step else ""
        return bench.time(table + pipeline(step, input=input, output="-"), "--threads", 1).cpu

    write_lines(bench, "in.jsonl", records)
    write_lines(bench, "one.jsonl", records[:1])
    links = [bench.folder / f"in-{n}.jsonl" for n in range(passes)]
    for link in links:
        os.link(bench.folder / "in.jsonl", link)
    stage = f'step = {{ use = "lookup"; table = "rows"; missing = "error"; {options} }};'
    loading = cpu_seconds(stage, "one.jsonl")
    added = cpu_seconds(stage, "in-*.jsonl") - loading - cpu_seconds("", "in-*.jsonl")
    for link in links:
        link.unlink()
    yield figure(f"{name}: added for each record", added * 1e9 / passes / len(records), "ns")
    yield figure(f"{name}: loading", loading, "s")


def lookup(bench):
    count = bench.scaled(MILLION)
    write_lines(bench, "rows.csv", ["id,name,zone", *(f"card-{n},Holder {n},{n % 9}" for n in range(count))])
    records = [f'{{"id":"card-{dice.randrange(count)}","fare":2.5}}' for _ in range(count)]
    return added_cost(bench, f"random keys in {count:,} rows", "", records, 16)


def nearest(bench):
    def place():
        return f"{dice.uniform(52.3, 52.7):.6f}", f"{dice.uniform(13, 13.8):.6f}"

    write_lines(bench, "rows.csv", ["id,lat,lon", *(",".join((str(n), *place())) for n in range(100_000))])
    records = ['{"lat":%s,"lon":%s}' % place() for _ in range(bench.scaled(MILLION))]
    return added_cost(bench, "random points among 100,000 places", "nearest = 1000;", records, 1)


def percentiles(name, seconds):
    cuts = statistics.quantiles(seconds, n=100)
    return figure(f"{name}: median", cuts[49] * 1e3, "ms"), figure(f"{name}: 99%", cuts[98] * 1e3, "ms")


def delay(bench):
    def latency(name):
        return percentiles(name, [time.sleep(0.002) or round_trip(process, overdue) for _ in range(1500)])

    count, now = bench.scaled(MILLION), int(time.time() * 1000)
    report = inputs.compact(inputs.reports()[0]).replace(str(inputs.GAP), "%d").encode() + b"\n"
    overdue = report % (now - 2_000_000)
    process = bench.start_piped(piped('later = { use = "delay"; after_event = "30m"; };', 'time = "ts";'), "--fresh")
    yield from latency("latency with no records delayed")
    process.stdin.writelines(report % (now - MILLION + n * MILLION // count) for n in range(count))
    round_trip(process, overdue)
    yield from latency(f"latency of others with {count:,} delayed")
    yield figure(f"{count:,} records of {len(overdue)} bytes delayed: peak memory", peak_of(process), "MB")
    bench.stop(process)


def slow_service(hangs):
    def answer(call):
        if hangs(call.n):
            return service.hang()
        time.sleep(0.2)
        return {"ok": True}

    service = Service(answer)
    return service


def calls(bench):
    service = slow_service(lambda n: False)
    bench.write("in.jsonl", [{"n": n} for n in range(5000)])
    bench.write("call.lua", f'return function(r) r.ok = weir.http.get("{service.url}?n=" .. r.n).status == 200 '
                            'return r end')
    for name, use in (("http", f'"http"; url = "{service.url}?n={{n}}"'), ("Lua", '"./call.lua"')):
        cost = bench.time(pipeline(f"call = {{ use = {use}; concurrency = 500; }};"), runs=1)
        assert bench.records() == [{"n": n, "ok": True} for n in range(5000)]
        yield figure(f"5,000 calls of 200 ms from {name}, 500 at once, in order", cost.wall, "s")
    service.close()


def hanging(bench):
    def latency(hangs):
        def listen():
            for record in map(json.loads, process.stdout):
                if record["ok"]:
                    taken.append(time.perf_counter() - sent[record["n"]])

        service, sent, taken = slow_service(hangs), [], []
        process = bench.start_piped(piped(
            f'call = {{ use = "http"; url = "{service.url}?n={{n}}"; concurrency = 500; order = "any"; '
            'timeout = "3s"; fallback = { ok = false; }; };'), "--fresh")
        listener = threading.Thread(target=listen)
        listener.start()
        for n in range(1500):
            sent.append(time.perf_counter())
            process.stdin.write(b'{"n":%d}\n' % n)
            process.stdin.flush()
            time.sleep(0.004)
        eventually(lambda: len(taken) == sum(not hangs(n) for n in range(1500)))
        bench.stop(process)
        listener.join()
        service.close()
        return taken

    yield from percentiles("calls of 200 ms in any order, none hanging", latency(lambda n: False))
    yield from percentiles("calls of 200 ms in any order, a tenth hanging", latency(lambda n: n % 10 == 0))


def measure(bench):
    return bench.each_of(lookup, nearest, delay, calls, hanging)
