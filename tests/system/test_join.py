"""The join transform."""
import random

import pytest

from harness import T0, eventually


def conf(options, source="", after="", last="pairs"):
    sources = "".join(f'{side} = {{ use = "file"; path = "{side}.jsonl"; {source} }}; ' for side in ("left", "right"))
    return (f'checkpoint = "20ms"; sources = {{ {sources} }};\n'
            f'transforms = {{ pairs = {{ use = "join"; from = ["left", "right"]; {options} }}; {after} }};\n'
            f'sinks = {{ out = {{ use = "file"; from = "{last}"; path = "out.jsonl"; }}; }};\n')


def join(weir, options, left, right, source='time = "ts";', exit=0, arguments=(), **more):
    weir.write("left.jsonl", left)
    weir.write("right.jsonl", right)
    weir.run(conf(options, source, **more), *arguments, exit=exit)
    return weir.records()


def at(seconds, **fields):
    return {"ts": T0 + round(1000 * seconds), "k": 1, **fields}


def pairs_in(records):
    return sorted((record.get("l", -1), record.get("r", -1)) for record in records)


def test_the_right_fields_are_copied_into_the_left(weir):
    records = join(weir, 'key = "k"; within = "1m"; ignore = "depot"; map = { planned = "ts"; n = "n"; };',
                   [at(0, n=1, line="own")], [at(5, k="1", n=2, line="M41", depot=3, to="Zoo")])
    assert list(records[0].items()) == list(at(0, n=2, line="own", planned=T0 + 5000, to="Zoo").items())


def test_within_reaches_both_ways_and_includes_its_ends(weir):
    right = [at(seconds, r=n) for n, seconds in enumerate([-60.001, -60, 60, 60.001])]
    records = join(weir, 'key = "k"; within = "1m";', [at(0, l=0)], right, 'time = "ts"; out_of_order = "0s";')
    assert pairs_in(records) == [(0, 1), (0, 2)]


@pytest.mark.parametrize("outer", ["", "outer = true;", "outer = true; outer_right = true;"])
@pytest.mark.parametrize("disorder, threads", [(None, 1), (None, 4), (30, 4)])
def test_any_arrival_order_gives_every_pair_once(weir, outer, disorder, threads):
    dice = random.Random(2)

    def side(name):
        records = [at(dice.randrange(3000), k=dice.choice([None, *range(8)]), **{name: n}) for n in range(600)]
        return sorted(records, key=lambda r: r["ts"] + dice.randrange(1000 * disorder)) if disorder else records

    left, right = side("l"), side("r")
    pairs = [(a["l"], b["r"]) for a in left for b in right
             if a["k"] == b["k"] and a["k"] is not None and abs(a["ts"] - b["ts"]) <= 20_000]
    lone_left = [(n, -1) for n in set(range(600)) - {pair[0] for pair in pairs} if outer]
    lone_right = [(-1, n) for n in set(range(600)) - {pair[1] for pair in pairs} if "right" in outer]
    source = 'time = "ts";' + (f'out_of_order = "{disorder}s";' if disorder else "")
    records = join(weir, f'key = "k"; within = "20s"; {outer}', left, right, source, arguments=("--threads", threads))
    assert pairs_in(records) == sorted(pairs + lone_left + lone_right)


def test_a_hot_key_in_reverse_order(weir):
    left, right = ([at(-n, **{name: n}) for n in range(50_000)] for name in "lr")
    assert pairs_in(join(weir, 'key = "k"; within = "1ms";', left, right)) == [(n, n) for n in range(50_000)]


def test_files_with_no_times_join_without_a_limit(weir):
    assert join(weir, 'key = "k";', [{"k": 1, "l": 1}, {"k": 2}], [{"k": 1, "r": 1}], "") == [{"k": 1, "l": 1, "r": 1}]


def test_results_keep_the_left_time_and_are_not_late(weir):
    window = 'count = { use = "window"; from = "pairs"; size = "10s"; aggregate = { l = "collect(l)"; }; };'
    left = [at(seconds, k=seconds, l=seconds) for seconds in (1, 2, 25, 200)]
    records = join(weir, 'key = "k"; within = "1m"; outer = true;', left, [at(30, k=0), at(55, k=1), at(200, k=0)],
                   'time = "ts"; out_of_order = "0s";', after=window, last="count")
    assert [record["l"] for record in records] == [[1, 2], [25], [200]]


def test_the_earliest_of_many_waiting_keys_holds_the_watermark(weir):
    dice = random.Random(1)
    left = [at(n / 10 - dice.uniform(0, 20), k=dice.randrange(300)) for n in range(3000)]
    window = 'count = { use = "window"; from = "pairs"; size = "1ms"; aggregate = { n = "count()"; }; };'
    records = join(weir, 'key = "k"; within = "15s"; outer = true;', left, [at(n, k=-1) for n in range(300)],
                   'time = "ts"; out_of_order = "20s";', after=window, last="count")
    assert sum(record["n"] for record in records) == len(left)


def test_a_late_record_whose_partner_may_have_gone_is_set_aside(weir):
    left = [at(100, k=2, l=0), at(0, l=1), at(99, k=2, l=2)]
    records = join(weir, 'key = "k"; within = "5s";', left, [at(0, r=0), at(99, k=2, r=1)],
                   'time = "ts"; out_of_order = "0s";', exit=3)
    assert pairs_in(records) == [(0, 1), (2, 1)]
    assert [entry["record"] for entry in weir.rejected()] == [left[1]]


def test_waiting_records_survive_a_kill_and_go_as_the_watermark_passes(weir):
    weir.write("left.jsonl", [at(0, l=0), at(1, k=2, l=1), at(2, k=3, l=2)])
    weir.write("right.jsonl", [at(2, k=3, r=0)])
    process = weir.start(conf('key = "k"; within = "1m"; outer = true;', 'time = "ts"; follow = true;'))
    eventually(weir.records)
    process.kill()
    process.wait()
    process = weir.start()
    weir.append("right.jsonl", [at(30, r=1), at(300, k=8, r=2)])
    weir.append("left.jsonl", [at(300, k=9, l=3)])
    eventually(lambda: len(weir.records()) >= 3)
    weir.stop(process)
    assert pairs_in(weir.records()) == [(0, 1), (1, -1), (2, 0)]


@pytest.mark.parametrize("text, words", [
    (conf('within = "1m";'), '"key"'),
    (conf('key = "k";', "follow = true;"), '"within"'),
    (conf('key = "k"; ttl = "1m";'), '"ttl"'),
    (conf('key = "k";').replace('["left", "right"]', '"left"'), "two inputs"),
], ids=["key", "within", "ttl", "from"])
def test_mistakes(weir, text, words):
    assert words in weir.run(text, exit=2).stderr
