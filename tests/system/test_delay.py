"""The delay transform."""
import random
import time

import pytest

from harness import T0, eventually, pipeline

MINUTE = 60_000


def conf(options, source="", after=""):
    return 'checkpoint = "20ms";' + pipeline(f'wait = {{ use = "delay"; {options} }}; {after}', source)


def now():
    return int(time.time() * 1000)


def test_records_come_out_unchanged_in_order_and_not_early(weir):
    text = '{"a":1.0,"b":[],"c":{"d":null},"e":"é\\n\\"","f":9007199254740993}\n{}\n'
    text += "".join(f'{{"n":{n}}}\n' for n in range(20_000))
    weir.write("in.jsonl", text)
    began = now()
    weir.run(conf('by = "400ms";'))
    assert now() - began >= 400
    assert weir.text() == text


def test_records_leave_by_their_own_times(weir):
    dice, start = random.Random(4), now() + 1500
    records = [{"n": n, "ts": start - MINUTE + dice.randrange(200)} for n in range(1000)]
    weir.write("in.jsonl", records)
    weir.run(conf('after_event = "1m";', 'time = "ts";'))
    assert now() >= start + 190
    assert weir.records() == sorted(records, key=lambda record: record["ts"])


def test_a_held_record_holds_up_no_other_nor_a_stop(weir):
    records = [{"ts": now()}, {"ts": now() - 30 * MINUTE + 500}, {"ts": now() - 31 * MINUTE}]
    weir.write("in.jsonl", records)
    process = weir.start(conf('after_event = "30m";', 'time = "ts"; follow = true;'))
    eventually(lambda: len(weir.records()) == 2)
    weir.stop(process)
    assert sorted(record["ts"] for record in weir.records()) == [records[2]["ts"], records[1]["ts"]]


@pytest.mark.parametrize("end", ["kill", "terminate"])
def test_held_records_survive_a_restart(weir, end):
    due = now() + 1500
    held = [{"n": n, "ts": due - MINUTE + n} for n in range(200)]
    weir.write("in.jsonl", [*held, {"n": -1, "ts": now() - 2 * MINUTE}])
    process = weir.start(conf('after_event = "1m";', 'time = "ts"; follow = true;'))
    eventually(weir.records, "a checkpoint behind the held records")
    getattr(process, end)()
    process.wait()
    more = [{"n": n, "ts": due - MINUTE + n} for n in range(200, 300)]
    weir.append("in.jsonl", more)
    process = weir.start()
    eventually(lambda: len(weir.records()) > 300)
    assert now() >= due
    weir.stop(process)
    assert sorted(record["n"] for record in weir.records()) == list(range(-1, 300))


def test_held_records_keep_their_time_and_hold_back_the_watermark(weir):
    weir.write("in.jsonl", [{"ts": T0 + 1000 * n} for n in range(300)])
    window = 'count = { use = "window"; size = "1m"; aggregate = { n = "count()"; }; };'
    weir.run(conf('by = "100ms";', 'time = "ts"; out_of_order = "0s";', window))
    assert [(record["window_start"], record["n"]) for record in weir.records()] == [
        (f"2024-05-01T08:0{minute}:00.000Z", 60) for minute in range(5)]


@pytest.mark.parametrize("options", ["", 'by = "1s"; after_event = "1s";'])
def test_it_needs_exactly_one_duration(weir, options):
    assert 'one of "by" and "after_event"' in weir.run(conf(options), exit=2).stderr
