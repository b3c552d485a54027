"""Naive windows to compare weir's with, and what the tests of windows and triggers share."""
import json
import math
import random
from collections import defaultdict
from datetime import datetime, timedelta
from fractions import Fraction

from harness import T0, eventually, pipeline

EVERYTHING = """aggregate = {
    n = "count()"; some = "count(v)"; sum = "sum(v)"; avg = "avg(v)"; min = "min(v)"; max = "max(v)";
    first = "first(id)"; last = "last(id)"; kinds = "distinct(v)"; ids = "collect(id)"; median = "percentile(v, 50)";
    from = "start()"; to = "end()"; span = "duration()"; why = "fired_by()"; };"""


def iso(time):
    return (datetime(1970, 1, 1) + timedelta(milliseconds=time)).isoformat(timespec="milliseconds") + "Z"


def conf(options, source="", key='key = "bus";'):
    return pipeline(f'w = {{ use = "window"; {key} {options} }};', source=f'time = "ts"; {source}')


def run(weir, options, records, source="", exit=0, **more):
    weir.write("in.jsonl", records)
    weir.run(conf(options, source, **more), exit=exit)
    return weir.records()


def events(*changes, **common):
    """One bus's records from (seconds, fields) pairs, or from seconds alone."""
    pairs = (change if isinstance(change, tuple) else (change, {}) for change in changes)
    return [{"bus": "a", "ts": T0 + round(1000 * seconds), **common, **fields} for seconds, fields in pairs]


def brief(results, *names):
    """Each result's bounds in seconds, then these fields."""
    def seconds(text):
        return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() - T0 / 1000
    return [(seconds(r["window_start"]), seconds(r["window_end"]), *(r[name] for name in names)) for r in results]


def tapped(text):
    """Adds sinks for late records, and for the input, which shows how far a run has got."""
    return 'checkpoint = "10ms";\n' + text.replace("sinks = {", """sinks = {
        late = { use = "file"; from = "w.late"; path = "late.jsonl"; };
        seen = { use = "file"; from = "input"; path = "seen.jsonl"; };""")


def send(weir, records):
    """Appends to a followed file, and waits until a tapped pipeline has committed what follows from it."""
    weir.append("in.jsonl", records)
    total = weir.text("in.jsonl").count("\n")
    eventually(lambda: weir.text("seen.jsonl").count("\n") == total, "the input to be read")


def wait_for(weir, count):
    eventually(lambda: len(weir.records()) >= count, f"{count} results")
    return weir.records()


def unordered(records):
    return sorted(records, key=lambda record: json.dumps(
        [record.get(name) for name in ("bus", "window_start", "window_end", "ids", "id")]))


def stream(seed, count=1500, disorder=40_000):
    """Times lie on a coarse grid, less 0 or 1 ms, so that records often fall right on a bound or the watermark."""
    rng, now, stops, records = random.Random(seed), T0, defaultdict(int), []
    for number in range(count):
        now += rng.choice([0, 0, 500, 500, 1000, 1000, 2000, 9000])
        behind = rng.choice([0, 0, 1, rng.randrange(0, min(disorder, 4000), 500), rng.randrange(0, disorder, 500)])
        bus = rng.choice(["a", "a", "b", "c", 7])
        stops[bus] += rng.random() < 0.2
        records.append({"id": number, "bus": bus, "ts": now - behind, "done": rng.random() < 0.08,
                        "v": rng.choice([None, rng.randint(-9, 9), rng.randint(-9, 9), rng.randint(-9, 9) + 0.25]),
                        "stop": rng.choice([stops[bus]] * 6 + [None, -1])})
    return records


def result(start, end, records, why):
    """What EVERYTHING gives."""
    records = sorted(records, key=lambda record: (record["ts"], record["id"]))
    values = sorted(record["v"] for record in records if record["v"] is not None)
    first, last, middle = records[0], records[-1], (len(values) - 1) / 2
    bounds = {} if math.isinf(start) else {"window_start": iso(start), "window_end": iso(end)}
    return {
        "bus": first["bus"], **bounds, "n": len(records), "some": len(values), "sum": sum(values),
        "avg": float(Fraction(sum(values)) / len(values)) if values else None,
        "min": min(values, default=None), "max": max(values, default=None), "first": first["id"], "last": last["id"],
        "kinds": len(set(values)), "ids": [record["id"] for record in records],
        "median": (values[math.floor(middle)] + values[math.ceil(middle)]) / 2 if values else None,
        "from": iso(first["ts"]), "to": iso(last["ts"]), "span": (last["ts"] - first["ts"]) / 1000, "why": why,
    }


def fixed_bounds(time, size, slide, offset=0):
    return [(start, start + size) for start in range(time - (time - offset) % slide, time - size, -slide)]


def flink(records, out_of_order, size=0, slide=0, offset=0, gap=0, allowed_lateness=0, accumulate=False):
    """Flink's window operator, record by record. Gives the results and the late records."""
    windows, results, late, watermark = {}, [], [], -math.inf

    def fire(window, why):
        contents = windows[window]
        results.append(result(window[1], window[2], contents, why))
        windows[window] = contents if accumulate else []

    def advance(to, why):
        for window in list(windows):
            if watermark < window[2] - 1 <= to:
                fire(window, why)
            if window[2] - 1 + allowed_lateness <= to:
                del windows[window]
        return to

    for record in records:
        bus, time, taken = record["bus"], record["ts"], False
        for start, end in [(time, time + gap)] if gap else fixed_bounds(time, size, slide or size, offset):
            joined = [w for w in windows if w[0] == bus and (
                w[1] <= end and start <= w[2] if gap else w[1] == start)]
            window = (bus, min([start] + [w[1] for w in joined]), max([end] + [w[2] for w in joined]))
            if window[2] - 1 + allowed_lateness > watermark:
                taken = True
                windows[window] = [old for w in joined for old in windows.pop(w)] + [record]
                if window[2] - 1 <= watermark:
                    fire(window, "watermark")
        if not taken and time + allowed_lateness <= watermark:
            late.append(record)
        watermark = advance(max(watermark, time - out_of_order - 1), "watermark")
    advance(math.inf, "end")
    return results, late


def pieces(records, confirm, n, when):
    """Splits one window's sorted records as geo_change on `stop`, count and when do, in that order. Gives each
    piece with the trigger that ended it, or None."""
    while records:
        here, away, length, why = None, [], len(records), None
        for at, record in enumerate(records):
            if confirm and record["stop"] is not None:
                here = record["stop"] if here is None else here
                away = [] if record["stop"] == here else away + [at]
                if len(away) == confirm:
                    length, why = away[0], "geo_change"
                    break
            if at + 1 == n or (when and record["done"]):
                length, why = at + 1, "count" if at + 1 == n else "when"
                break
        yield records[:length], why
        records = records[length:]


def triggered(records, size=0, slide=0, gap=0, confirm=0, n=0, when=False):
    """Results where no record is late. A window that fires at its end gives "end"."""
    windows, sessions, results = defaultdict(list), {}, []
    for record in sorted(records, key=lambda record: record["ts"]):
        bus, time = record["bus"], record["ts"]
        if gap:
            if bus not in sessions or time > windows[sessions[bus]][-1]["ts"] + gap:
                sessions[bus] = (bus, time, None)
            windows[sessions[bus]].append(record)
        else:
            for bounds in fixed_bounds(time, size, slide or size) if size else [(-math.inf, math.inf)]:
                windows[(bus, *bounds)].append(record)
    for (_, start, end), contents in windows.items():
        used = 0
        for piece, why in pieces(contents, confirm, n, when):
            used += len(piece)
            if gap:
                end = contents[used]["ts"] if why == "geo_change" else piece[-1]["ts"] + gap
            results.append(result(start, end, piece, why or "end"))
            if gap and why == "geo_change":
                start = end
    return results


def options_for(confirm=0, n=0, when=False, accumulate=False, **durations):
    """The window that flink() or triggered() models with these arguments."""
    triggers = [text for wanted, text in [(confirm, f'{{ use = "geo_change"; field = "stop"; confirm = {confirm}; }}'),
                                          (n, f'{{ use = "count"; n = {n}; }}'),
                                          (when, '{ use = "when"; where = "done"; }')] if wanted]
    return ("".join(f'{name} = "{value}ms"; ' for name, value in durations.items()) + EVERYTHING +
            f"accumulate = {str(accumulate).lower()}; triggers = ( {', '.join(triggers)} );")


def run_with_stops(weir, options, records, source):
    """Follows the records through three runs. The last record must move the watermark past the others' windows."""
    weir.write("pipeline.conf", tapped(conf(options, f"follow = true; {source}")))
    weir.write("in.jsonl", "")
    third = len(records) // 3
    for threads, part in [(1, records[:third]), (4, records[third:2 * third]), (2, records[2 * third:])]:
        process = weir.start(None, "--threads", threads)
        send(weir, part)
        weir.stop(process)
    return weir.records()


def closing(records):
    """The records, and one more that lies beyond all their windows."""
    return records + [{**records[-1], "id": -1, "bus": "last", "ts": records[-1]["ts"] + 1_800_000}]
