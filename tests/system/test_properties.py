"""Seeded random cases, each checked against a library or a naive model. PROPERTY_SEEDS=500 digs deeper."""
import csv
import io
import json
import os
import random
import struct
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from codec import random_text, reading
from harness import jsonl, pipeline
from window_model import conf, flink, iso, options_for, stream, tapped, triggered, unordered

SEEDS = range(int(os.environ.get("PROPERTY_SEEDS", 6)))


def run_somehow(weir, rng, text):
    """Runs with any number of threads, on input that arrives in batches of one record up to all."""
    most = rng.choice([40, 300, 5000, 200_000])
    reading(weir, "json", most=most)  # builds the source
    weir.run(text.replace('use = "file";', f'use = "drip"; most = {most};', 1), "--threads", rng.randint(1, 5))


def random_bounds(rng):
    size = rng.randrange(1000, 30_000, 500)
    return rng.choice([dict(size=size), dict(size=size, slide=rng.randrange(2000, 20_000, 500)), dict(gap=size // 2)])


@pytest.mark.parametrize("seed", SEEDS)
def test_any_window_agrees_with_the_model(weir, seed):
    rng = random.Random(seed)
    window = dict(random_bounds(rng), allowed_lateness=rng.choice([0, rng.randrange(20_000)]),
                  accumulate=rng.random() < 0.3)
    if "size" in window:
        window["offset"] = rng.randrange(0, window.get("slide", window["size"]), 500)
    records, out_of_order = stream(seed, 500, rng.randrange(500, 60_000)), rng.randrange(0, 10_000, 500)
    weir.write("in.jsonl", records)
    run_somehow(weir, rng, tapped(conf(options_for(**window), f'format = "json"; out_of_order = "{out_of_order}ms";')))
    results, late = flink(records, out_of_order, **window)
    assert (unordered(weir.records()), weir.records("late.jsonl")) == (unordered(results), late)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_triggers_agree_with_the_model(weir, seed):
    rng = random.Random(f"triggers {seed}")
    window = dict(rng.choice([{}, random_bounds(rng), random_bounds(rng)]), confirm=rng.randint(0, 3),
                  n=rng.choice([0, rng.randint(1, 9)]))
    window["when"] = rng.random() < 0.5 or not (window["confirm"] or window["n"])
    disorder = rng.randrange(500, 30_000)
    records = stream(seed, 500, disorder)
    weir.write("in.jsonl", records)
    source = 'format = "json";' + rng.choice(["", f'out_of_order = "{disorder}ms";'])
    run_somehow(weir, rng, conf(options_for(**window), source))
    got = ({**result, "why": result["why"].replace("watermark", "end")} for result in weir.records())
    assert unordered(got) == unordered(triggered(records, **window))


def random_double(rng):
    """Of any size, but finite."""
    return struct.unpack("d", struct.pack("Q", rng.randrange(0x7FF << 52)))[0] * rng.choice([1, -1])


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_records_come_back_from_csv_as_python_reads_them(weir, seed):
    rng = random.Random(seed)
    names = [f"n{column}{random_text(rng, 5)}." for column in range(rng.randint(1, 9))]
    makers = [lambda: None, lambda: rng.randint(-2**63, 2**63), lambda: random_double(rng),
              lambda: "t" + random_text(rng, 70)]
    records = [{"id": n, **{name: rng.choice(makers)() for name in names}} for n in range(500)]
    separator = rng.choice(",;\t|")
    option = f"separator = {json.dumps(separator)};"
    weir.write("in.jsonl", records)
    run_somehow(weir, rng, pipeline(source='format = "json";', sink=option, output="out.csv"))
    assert list(csv.DictReader(io.StringIO(weir.text("out.csv"), newline=""), delimiter=separator)) == [
        {name: "" if value is None else str(value) for name, value in record.items()} for record in records]
    run_somehow(weir, rng, pipeline(input="out.csv", source='format = "csv";' + option))
    assert weir.text() == jsonl(records)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_computed_doubles_are_written_in_pythons_digits(weir, seed):
    rng = random.Random(seed)
    doubles = [rng.choice([random_double(rng), round(rng.uniform(-999, 999), 3)]) for _ in range(3000)]
    weir.write("in.jsonl", "".join(f'{{"x":{x:.25e}}}\n' for x in doubles))
    weir.run(pipeline('s = { use = "set"; fields = { x = "-x"; }; };'))
    written = [line[len('{"x":'):-1] for line in weir.text().splitlines()]
    assert [float(text) for text in written] == [-x for x in doubles]

    def digits(text):
        return text.partition("e")[0].replace(".", "").strip("-0")
    assert list(map(digits, written)) == [digits(repr(x)) for x in doubles]


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_times_are_read_as_by_python(weir, seed):
    rng, epoch = random.Random(seed), datetime(1970, 1, 1, tzinfo=timezone.utc)
    zone = ZoneInfo(rng.choice(["Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kolkata"]))
    texts, times = [], []
    for _ in range(3000):
        local = datetime(1940, 1, 1) + timedelta(milliseconds=rng.randrange(80 * 365 * 86_400_000))
        own = rng.choice([None, timezone.utc, timezone(timedelta(minutes=rng.randrange(-720, 840, 15)))])
        texts.append(local.replace(tzinfo=own).isoformat(rng.choice("T "), rng.choice(["milliseconds", "auto"])))
        times.append((local.replace(tzinfo=own or zone) - epoch) // timedelta(milliseconds=1))
    weir.write("in.jsonl", [{"at": text} for text in texts])
    weir.run(pipeline(source=f'time = "at"; time_zone = "{zone.key}"; types = {{ at = "time"; }};'))
    assert [record["at"] for record in weir.records()] == list(map(iso, times))
