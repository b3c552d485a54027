#!/usr/bin/env python3
"""enrich.py WEIR [lookup|nearest|delay|calls|hanging]...: measures what docs/enrichment.md reports."""
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Weir, eventually, pipeline  # noqa: E402
from service import Service  # noqa: E402

MILLION = 1_000_000
REPEATS = 5
dice = random.Random(1)


def write_lines(weir, name, lines):
    with open(weir.folder / name, "w") as file:
        file.writelines(line + "\n" for line in lines)


def cpu_seconds(weir, conf):
    """The least of several runs."""
    def once():
        process = weir.start(conf, "--threads", 1, "--quiet", stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, weir.text("stderr")
        return usage.ru_utime + usage.ru_stime
    return min(once() for _ in range(REPEATS))


def added_cost(weir, options, passes):
    """Nanoseconds for each record of in.jsonl: with the stage, less the same run without it."""
    for n in range(passes):
        os.link(weir.folder / "in.jsonl", weir.folder / f"in-{n}.jsonl")
    table = 'tables = { rows = { use = "file"; path = "rows.csv"; key = "id"; }; };'
    stage = f'step = {{ use = "lookup"; table = "rows"; missing = "error"; {options} }};'
    weir.write("one.jsonl", weir.text("in.jsonl").partition("\n")[0])
    loading = cpu_seconds(weir, table + pipeline(stage, input="one.jsonl", output="-"))
    with_stage, without = (cpu_seconds(weir, pipeline(step, input="in-*.jsonl", output="-") + tables)
                           for step, tables in ((stage, table), ("", "")))
    return f"{(with_stage - loading - without) * 1e3 / passes:.0f} ns a record; loading takes {loading:.2f} s"


def lookup(weir):
    write_lines(weir, "rows.csv", ["id,name,zone", *(f"card-{n},Holder {n},{n % 9}" for n in range(MILLION))])
    write_lines(weir, "in.jsonl", (f'{{"id":"card-{dice.randrange(MILLION)}","fare":2.5}}' for _ in range(MILLION)))
    return "random keys in a million rows: adds " + added_cost(weir, "", 4)


def nearest(weir):
    def place():
        return f"{dice.uniform(52.3, 52.7):.6f}", f"{dice.uniform(13, 13.8):.6f}"

    write_lines(weir, "rows.csv", ["id,lat,lon", *(",".join((str(n), *place())) for n in range(100_000))])
    write_lines(weir, "in.jsonl", ('{"lat":%s,"lon":%s}' % place() for _ in range(MILLION)))
    return "random points among 100,000 places: adds " + added_cost(weir, "nearest = 1000;", 1)


def percentiles(seconds):
    cuts = statistics.quantiles(seconds, n=100)
    return f"median {cuts[49] * 1e3:.2f} ms, 99% {cuts[98] * 1e3:.2f} ms"


def start_piped(weir, stage, source=""):
    conf = pipeline(stage, "follow = true;" + source, "exactly_once = false;", "-", "-")
    return weir.start(conf, "--fresh", "--quiet", stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def round_trip(process, line):
    began = time.perf_counter()
    process.stdin.write(line)
    process.stdin.flush()
    assert process.stdout.readline() == line
    return time.perf_counter() - began


def delay(weir):
    def position(n, ts):
        return (f'{{"bus":"bus-{n % 1000:04}","ts":{ts},"lat":52.513831,"lon":13.520906,"speed":12.5,'
                f'"boarded":3,"alighted":3,"door":3,"line":"M41","driver":"A. Müller"}}\n').encode()

    def latency():
        return percentiles([time.sleep(0.002) or round_trip(process, overdue) for _ in range(1500)])

    now = int(time.time() * 1000)
    overdue = position(0, now - 2_000_000)
    process = start_piped(weir, 'later = { use = "delay"; after_event = "30m"; };', 'time = "ts";')
    before = latency()
    process.stdin.writelines(position(n, now - MILLION + n) for n in range(MILLION))
    round_trip(process, overdue)
    after = latency()
    peak = int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    weir.stop(process)
    return (f"a million records of {len(overdue)} bytes held: peak {peak / 1e6:.0f} MB; "
            f"others' latency {after} (with none held: {before})")


def slow_service(hangs):
    def answer(call):
        if hangs(call.n):
            return service.hang()
        time.sleep(0.2)
        return {"ok": True}

    service = Service(answer)
    return service


def calls(weir):
    service = slow_service(lambda n: False)
    weir.write("in.jsonl", [{"n": n} for n in range(5000)])
    weir.write("call.lua", f'return function(r) r.ok = weir.http.get("{service.url}?n=" .. r.n).status == 200 '
                           'return r end')
    results = []
    for name, use in (("http", f'"http"; url = "{service.url}?n={{n}}"'), ("Lua", '"./call.lua"')):
        began = time.perf_counter()
        weir.run(pipeline(f"call = {{ use = {use}; concurrency = 500; }};"))
        results.append(f"{time.perf_counter() - began:.2f} s from {name}")
        assert weir.records() == [{"n": n, "ok": True} for n in range(5000)]
    service.close()
    return "5,000 of 200 ms, 500 at once, in order: " + ", ".join(results)


def hanging(weir):
    def latency(hangs):
        def listen():
            for record in map(json.loads, process.stdout):
                if record["ok"]:
                    taken.append(time.perf_counter() - sent[record["n"]])

        service, sent, taken = slow_service(hangs), [], []
        process = start_piped(weir, f'call = {{ use = "http"; url = "{service.url}?n={{n}}"; concurrency = 500; '
                                    'order = "any"; timeout = "3s"; fallback = { ok = false; }; };')
        listener = threading.Thread(target=listen)
        listener.start()
        for n in range(1500):
            sent.append(time.perf_counter())
            process.stdin.write(b'{"n":%d}\n' % n)
            process.stdin.flush()
            time.sleep(0.004)
        eventually(lambda: len(taken) == sum(not hangs(n) for n in range(1500)))
        weir.stop(process)
        listener.join()
        service.close()
        return percentiles(taken)

    return f"calls of 200 ms in any order: {latency(lambda n: n % 10 == 0)} with one in ten hanging, " \
           f"{latency(lambda n: False)} with none"


def main(program, *names):
    for measure in (lookup, nearest, delay, calls, hanging):
        if not names or measure.__name__ in names:
            with tempfile.TemporaryDirectory() as folder:
                weir = Weir(os.path.abspath(program), Path(folder))
                try:
                    print(f"{measure.__name__}: {measure(weir)}", flush=True)
                finally:
                    for process in weir.started:
                        process.kill()


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    main(*sys.argv[1:])
