"""The dedupe transform."""
import random

import pytest

from harness import T0, eventually, pipeline


def conf(options, source=""):
    return 'checkpoint = "20ms";' + pipeline(f'once = {{ use = "dedupe"; {options} }};', source)


def dedupe(weir, options, records, source="", arguments=()):
    weir.write("in.jsonl", records)
    weir.run(conf(options, source), *arguments)
    return weir.records()


def test_the_whole_record_is_the_default_key(weir):
    distinct = [{"a": 1, "b": [1]}, {"a": 1, "b": [2]}, {"a": 1}, {"b": 1}, {"a": None}, {}]
    assert dedupe(weir, "", distinct + distinct[::-1]) == distinct


def test_keys_compare_as_text_and_records_with_none_all_pass(weir):
    records = [{"a": 100, "b": 1}, {"a": "100", "b": "1"}, {"a": 100}, {"a": 100, "b": None}, {"c": 1}, {"c": 2}]
    assert dedupe(weir, 'key = ["a", "b"];', records) == [records[n] for n in (0, 2, 4, 5)]


@pytest.mark.parametrize("source", ["", 'out_of_order = "0s";'])
def test_within_counts_from_the_kept_record(weir, source):
    records = [{"k": 1, "ts": T0 + offset} for offset in (0, 6000, 10_000, 10_001, 16_000, 21_000)]
    kept = dedupe(weir, 'key = "k"; within = "10s";', records, 'time = "ts";' + source)
    assert kept == [records[n] for n in (0, 3, 5)]


@pytest.mark.parametrize("threads", [1, 4])
def test_unsorted_input_is_compared_with_every_kept_record(weir, threads):
    dice = random.Random(3)
    records = [{"k": dice.randrange(20), "ts": T0 + 1000 * dice.randrange(500)} for _ in range(3000)]
    kept = []
    for record in records:
        if not any(other["k"] == record["k"] and abs(other["ts"] - record["ts"]) <= 10_000 for other in kept):
            kept.append(record)
    assert dedupe(weir, 'key = "k"; within = "10s";', records, 'time = "ts";', ("--threads", threads)) == kept


@pytest.mark.parametrize("options", ["", 'within = "1h";', 'key = "k";', 'key = "k"; within = "1h";'])
def test_what_was_seen_survives_a_kill(weir, options):
    weir.write("in.jsonl", [{"k": 1}, {"k": 2}])
    process = weir.start(conf(options, "follow = true;"))
    eventually(lambda: len(weir.records()) == 2)
    process.kill()
    process.wait()
    weir.append("in.jsonl", [{"k": 2}, {"k": 1}, {"k": 3}])
    process = weir.start()
    eventually(lambda: {"k": 3} in weir.records())
    weir.stop(process)
    assert weir.records() == [{"k": 1}, {"k": 2}, {"k": 3}]
