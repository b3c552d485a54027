"""Windows without triggers: bounds, lateness, aggregates and reducers."""
import random
import re

import pytest

from harness import T0, pipeline
from window_model import (brief, closing, conf, events, flink, iso, options_for, run, run_with_stops, send, stream,
                          tapped, unordered)

WINDOWS = [
    dict(size=10_000),
    dict(size=10_000, offset=3000, allowed_lateness=15_000),
    dict(size=10_000, allowed_lateness=15_000, accumulate=True),
    dict(size=15_000, slide=5000),
    dict(size=17_000, slide=5000, offset=1000, accumulate=True),
    dict(size=12_000, slide=5000, allowed_lateness=7000),
    dict(size=3000, slide=5000),
    dict(gap=6000),
    dict(gap=6000, allowed_lateness=20_000),
    dict(gap=4000, allowed_lateness=20_000, accumulate=True),
]


@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_agrees_with_a_model_of_flink(weir, window):
    records = stream(str(window))
    results, late = flink(records, 2000, **window)
    assert late
    weir.write("in.jsonl", records)
    weir.run(tapped(conf(options_for(**window), 'out_of_order = "2s";')), "--threads", 1)
    assert (unordered(weir.records()), weir.records("late.jsonl")) == (unordered(results), late)
    alone = weir.text()
    weir.run(None, "--threads", 4)
    assert weir.text() == alone


@pytest.mark.parametrize("window", WINDOWS[2:5] + WINDOWS[-2:], ids=str)
def test_stopping_and_resuming_changes_nothing(weir, window):
    records = closing(stream(str(window), 600))
    results, late = flink(records, 2000, **window)
    got = run_with_stops(weir, options_for(**window), records, 'out_of_order = "2s";')
    assert unordered(got) == unordered(result for result in results if result["why"] != "end")
    assert weir.records("late.jsonl") == late


@pytest.mark.parametrize("window", [dict(size=3000), dict(size=7000, slide=2000), dict(gap=2500)], ids=str)
def test_an_unsorted_file_has_no_late_records(weir, window):
    records = stream(str(window))
    random.Random(1).shuffle(records)
    records = [{**record, "id": number} for number, record in enumerate(records)]
    results, _ = flink(records, float("inf"), **window)
    assert unordered(run(weir, options_for(**window), records)) == unordered(results)


@pytest.mark.parametrize("bounds, length", [('size = "10s";', 10), ('gap = "3s";', 9)])
def test_one_key_has_thousands_of_windows_open_in_any_order(weir, bounds, length):
    starts = range(0, 50_000, 10)
    records = events(*(start + second for start in starts for second in (0, 2, 4, 6)))
    random.Random(1).shuffle(records)
    results = run(weir, bounds + 'aggregate = { n = "count()"; };', records)
    assert brief(results, "n") == [(start, start + length, 4) for start in starts]


@pytest.mark.parametrize("window", [dict(size=15_000, slide=5000), dict(size=61_300, slide=2000, offset=700)], ids=str)
def test_sliding_windows_that_keep_no_lists_agree_too(weir, window):
    lists = {"kinds": "distinct(v)", "ids": "collect(id)", "median": "percentile(v, 50)"}
    options = options_for(**window)
    for name, call in lists.items():
        options = options.replace(f'{name} = "{call}";', "")
    records = closing(stream(str(window), 900))
    results, _ = flink(records, 2000, **window)
    assert unordered(run_with_stops(weir, options, records, 'out_of_order = "2s";')) == unordered(
        {name: result[name] for name in result if name not in lists} for result in results if result["why"] != "end")


def test_results_come_by_time_and_fields_in_order(weir):
    records = [{"line": 5, "gps": {"zone": "b"}, "ts": T0 + 61_000},
               {"line": "5", "gps": {"zone": "b"}, "ts": T0 + 62_000},
               {"gps": {"zone": "a"}, "ts": T0}]
    run(weir, 'size = "1m"; aggregate = { n = "count()"; };', records, key='key = ["line", "gps.zone"];')
    assert weir.text() == (
        f'{{"line":null,"gps.zone":"a","window_start":"{iso(T0)}","window_end":"{iso(T0 + 60_000)}","n":1}}\n'
        f'{{"line":5,"gps.zone":"b","window_start":"{iso(T0 + 60_000)}","window_end":"{iso(T0 + 120_000)}","n":2}}\n')


def test_a_window_without_bounds_or_key_totals_everything(weir):
    options = 'aggregate = { n = "count()"; why = "fired_by()"; };'
    assert run(weir, options, events(900, 0, 5), 'out_of_order = "0s";', key="") == [{"n": 3, "why": "end"}]


def test_windows_before_1970_have_the_same_grid(weir):
    results = run(weir, 'size = "10s"; slide = "5s";', [{"ts": "1969-12-31T23:59:59.999Z"}], key="")
    assert [result["window_start"] for result in results] == [iso(-10_000), iso(-5000)]


def test_a_late_record_that_nothing_reads_is_set_aside(weir):
    records = events(0, 70, 1)
    results = run(weir, 'size = "1m"; aggregate = { n = "count()"; };', records, 'out_of_order = "0s";', exit=3)
    assert brief(results, "n") == [(0, 60, 1), (60, 120, 1)]
    assert [(entry["stage"], entry["record"]) for entry in weir.rejected()] == [("w", records[2])]


@pytest.mark.parametrize("source", ["", 'out_of_order = "2s";'])
@pytest.mark.parametrize("first", ['size = "10s";', 'size = "10s"; triggers = ( { use = "count"; n = 3; } );'])
def test_results_fall_into_the_next_window_that_holds_theirs(weir, source, first):
    weir.write("in.jsonl", events(*range(130)))
    weir.run(pipeline(f'a = {{ use = "window"; key = "bus"; {first} aggregate = {{ n = "count()"; }}; }};'
                      'b = { use = "window"; size = "1m"; aggregate = { n = "sum(n)"; }; };', f'time = "ts"; {source}'))
    assert brief(weir.records(), "n") == [(0, 60, 60), (60, 120, 60), (120, 180, 10)]


@pytest.mark.parametrize("first", [
    'size = "10s"; allowed_lateness = "1h";', 'gap = "5s"; triggers = ( { use = "hybrid"; } );', "",
])
def test_a_result_is_never_late_for_the_next_window(weir, first):
    weir.write("in.jsonl", events(0, 100, 200, 1, 300))
    weir.run(pipeline(f'a = {{ use = "window"; key = "bus"; {first} aggregate = {{ n = "count()"; }}; }};'
                      'b = { use = "window"; size = "1s"; aggregate = { n = "sum(n)"; }; };',
                      'time = "ts"; out_of_order = "0s";'))
    assert sum(result["n"] for result in weir.records()) == 5


def aggregate(weir, call, values, exit=0):
    """The JSON text of one aggregate over values that are given as JSON text."""
    weir.write("in.jsonl", "".join(f'{{"ts":{T0 + at},"v":{value}}}\n' for at, value in enumerate(values)))
    weir.run(conf(f'aggregate = {{ r = "{call}"; }};', key=""), exit=exit)
    return weir.text().removeprefix('{"r":').removesuffix("}\n")


BIG = 2**63 - 1


@pytest.mark.parametrize("call, values, expected", [
    ("sum(v)", [9007199254740993, 2], "9007199254740995"),
    ("sum(v)", [BIG, BIG, -BIG, -5], str(BIG - 5)),
    ("sum(v)", ['"12"', "null", 1], "13"),
    ("sum(v)", ["null"], "0"),
    ("sum(v)", [1e100, 0.5, -1e100], "0.5"),
    ("avg(v)", [1, "null", 2], "1.5"),
    ("avg(v)", ["null"], "null"),
    ("min(v)", ["52.520000", 53], "52.520000"),
    ("max(v)", ["1.0000000000000000000000000", "0.5"], "1.0000000000000000000000000"),
    ("max(v)", ["9007199254740992.0", 9007199254740993], "9007199254740993"),
    ("max(v)", [9, '"10"', '"n/a"'], '"10"'),
    ("min(v)", ['"2024-05-02"', '"2024-05-01T08:00:00.000Z"', '"2024-06"'], '"2024-05-01T08:00:00.000Z"'),
    ("first(v)", ["null", '{"a":[1.0]}', 2], '{"a":[1.0]}'),
    ("last(v)", [1, "2.50", "null"], "2.50"),
    ("count(v)", [0, "null", "false"], "2"),
    ("distinct(v)", [100, '"100"', "null", '""', "[1]", "[1]", *range(50)], "53"),
    ("collect(v)", ["1.0", "null", "[]", "{}"], "[1.0,[],{}]"),
    ("collect(v)", ["null"], "[]"),
    (" percentile( v , 95 ) ", [10, 0, 5], "9.5"),
    ("percentile(v, 100)", [2.5, 1], "2.5"),
    ("percentile(v, 0)", [2, 1.5], "1.5"),
    ("duration()", [1, 1], "0.001"),
])
def test_aggregates(weir, call, values, expected):
    assert aggregate(weir, call, values) == expected


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sum_beyond_64_bits_is_a_double(weir, sign):
    assert float(aggregate(weir, "sum(v)", [sign * BIG] * 3)) == float(3 * sign * BIG)


@pytest.mark.parametrize("triggers", ["", 'triggers = ( { use = "count"; n = 9; } );'])
def test_a_value_that_cannot_be_aggregated_sets_its_whole_record_aside(weir, triggers):
    records = events((0, {"v": 1}), (1, {"v": "ü" * 50}), (2, {"v": 2, "w": [1]}), (3, {"v": 4, "w": 1}), note="kept")
    options = f'size = "1m"; {triggers} aggregate = {{ n = "count()"; v = "sum(v)"; w = "max(w)"; }};'
    assert brief(run(weir, options, records, exit=3), "n", "v") == [(0, 60, 2, 5)]
    assert [entry["record"] for entry in weir.rejected()] == records[1:3]
    assert [entry["error"].split()[0] for entry in weir.rejected()] == ["sum(v)", "max(w)"]


@pytest.mark.parametrize("options, words", [
    ('size = "1m"; gap = "1m";', "not both"),
    ('slide = "1m";', "needs a `size`"),
    ('size = "0s";', "size"),
    ('size = "1d"; slide = "1s";', "86400 windows"),
    ('aggregate = { n = "summ(v)"; };', '"sum"'),
    ('aggregate = { n = "v"; };', "no aggregate"),
    ('aggregate = { n = "sum()"; };', "takes a field"),
    ('aggregate = { n = "start(v)"; };', "takes no field"),
    ('aggregate = { n = "percentile(v)"; };', "0 to 100"),
    ('aggregate = { n = "percentile(v, 101)"; };', "0 to 100"),
    ('aggregate = { n = "place()"; };', "geo_change"),
    ('aggregate = { bus = "count()"; };', "two fields"),
])
def test_mistakes(weir, options, words):
    weir.write("in.jsonl", "")
    stderr = weir.run(conf(options), exit=2).stderr
    assert "pipeline.conf:2" in stderr and words in stderr


def test_a_changed_size_is_refused_on_resuming(weir):
    weir.write("in.jsonl", "")
    process = weir.start(tapped(conf('size = "1m";', "follow = true;")))
    send(weir, events(0))
    weir.stop(process)
    stderr = weir.run(None, "--set", "w.size=2m", exit=2).stderr
    assert re.search(r"\bw\b", stderr) and "reset" in stderr


TOTAL = r"""
#include <weir.h>
struct total { weir_field *id; const weir_shape *shape; };
static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    weir_text name = weir_str("total");
    *(struct total *)self = (struct total){weir_field_named(host, "id", WEIR_NEEDED), weir_shape_of(host, &name, 1)};
    return WEIR_OK;
}
static bool add(void *self, weir_host *host, void *state, const weir_row *row) {
    *(int64_t *)state += weir_number(host, weir_get(host, ((struct total *)self)->id, row->record)).integer;
    return true;
}
weir_status merge(void *self, weir_host *host, void *into, void *from) {
    *(int64_t *)into += *(int64_t *)from;
    return WEIR_OK;
}
static const weir_record *result(void *self, weir_host *host, void *state) {
    weir_record *record = weir_record_new(host, ((struct total *)self)->shape);
    record->values[0] = weir_int(*(int64_t *)state);
    return record;
}
static const weir_plugin plugin = {
    WEIR_DESCRIPTOR, .kind = WEIR_REDUCER, .name = "total", .summary = "Adds ids", .self_size = sizeof(struct total),
    .configure = configure, .window_state = {sizeof(int64_t)}, .add = add, .merge = MERGE, .result = result,
};
WEIR_EXPORT(&plugin)
"""


@pytest.mark.parametrize("merge", ["merge", "NULL"])
@pytest.mark.parametrize("name, window", [('size = "15s"; slide = "5s";', dict(size=15_000, slide=5000)),
                                          ('gap = "6s";', dict(gap=6000))])
def test_a_reducer_works_with_and_without_merge(weir, name, window, merge):
    weir.compile("total", TOTAL, f"-DMERGE={merge}")
    records = closing(stream(name, 600))
    results, late = flink(records, 8000, **window)
    got = run_with_stops(weir, f'{name} reduce = "total";', records, 'out_of_order = "8s";')
    assert unordered(got) == unordered(
        {**{field: result[field] for field in ("bus", "window_start", "window_end")}, "total": sum(result["ids"])}
        for result in results if result["why"] != "end")
    assert weir.records("late.jsonl") == late
