"""The triggers count, when, geo_change, every and hybrid."""
import random

import pytest

from harness import T0, eventually, pipeline
from window_model import (brief, closing, conf, events, flink, options_for, run, run_with_stops, send, stream, tapped,
                          triggered, unordered, wait_for)

TOTALS = 'aggregate = { n = "count()"; why = "fired_by()"; };'
HYBRID = '{ use = "hybrid"; quiet = "300ms"; }'
BY_STOP = '{ use = "geo_change"; field = "stop"; }'

WINDOWS = [
    dict(n=4),
    dict(size=30_000, n=3, when=True),
    dict(size=30_000, slide=12_000, confirm=2),
    dict(confirm=3, when=True),
    dict(gap=9000, confirm=1),
    dict(gap=9000, confirm=3),
    dict(gap=12_000, confirm=2, n=5, when=True),
]


def with_triggers(window, *triggers, totals=TOTALS):
    return f"{window} triggers = ( {', '.join(triggers)} ); {totals}"


def at_their_end(results):
    return unordered({**result, "why": result["why"].replace("watermark", "end")} for result in results)


@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_disorder_changes_nothing(weir, window):
    records = stream(str(window), disorder=10_000)
    expected = unordered(triggered(records, **window))
    weir.write("in.jsonl", records)
    for source in ("", 'out_of_order = "10s";'):
        weir.run(conf(options_for(**window), source), "--threads", 1)
        assert at_their_end(weir.records()) == expected
        alone = weir.text()
        weir.run(None, "--threads", 4)
        assert weir.text() == alone


@pytest.mark.parametrize("window", [WINDOWS[2], WINDOWS[-1]], ids=str)
def test_stopping_and_resuming_changes_nothing(weir, window):
    records = stream(str(window), 600, disorder=10_000)
    got = run_with_stops(weir, options_for(**window), closing(records), 'out_of_order = "10s";')
    assert at_their_end(got) == unordered(triggered(records, **window))


@pytest.mark.parametrize("window", [
    dict(size=12_000, slide=5000), dict(gap=6000), dict(gap=6000, allowed_lateness=9000),
], ids=str)
def test_holding_records_for_order_leaves_lateness_as_it_is(weir, window):
    records = stream(str(window))
    results, late = flink(records, 2000, **window)
    weir.write("in.jsonl", records)
    weir.run(tapped(conf(options_for(n=10**6, **window), 'out_of_order = "2s";')))
    assert (unordered(weir.records()), weir.records("late.jsonl")) == (unordered(results), late)


@pytest.mark.parametrize("order", ["", 'order = "arrival";'])
@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("window, copies", [
    (dict(gap=8000), 1), (dict(gap=8000, allowed_lateness=15_000), 1), (dict(size=9000, allowed_lateness=5000), 1),
    (dict(size=12_000, slide=4000), 3),
], ids=str)
def test_each_record_counts_once_in_each_window_or_is_late(weir, window, copies, hybrid, order):
    records = stream(str(window))
    options = options_for(confirm=2, n=5, when=True, **window)
    if hybrid:
        options = options.replace("triggers = (", 'triggers = ( { use = "hybrid"; },')
    weir.write("in.jsonl", records)
    weir.run(tapped(conf(options + order, 'out_of_order = "2s";')))
    counted = sorted(number for result in weir.records() for number in result["ids"])
    late = [record["id"] for record in weir.records("late.jsonl")]
    assert sorted([*set(counted), *late]) == list(range(len(records)))
    assert bool(late) != hybrid
    if hybrid or copies == 1:
        assert counted == sorted(list(set(counted)) * copies)


def test_arrival_order_can_be_asked_for(weir):
    records = events((0, {"stop": 1}), (12, {"stop": 2}), (6, {"stop": 1}), (15, {"stop": 2}))
    options = with_triggers('gap = "1m";', BY_STOP)
    assert brief(run(weir, options, records), "n") == [(0, 12, 2), (12, 75, 2)]
    assert [result["n"] for result in run(weir, options + 'order = "arrival";', records)] == [1, 1, 1, 1]


def test_accumulate_gives_running_totals_until_a_cut(weir):
    options = with_triggers('gap = "1m"; accumulate = true;', '{ use = "count"; n = 2; }', BY_STOP)
    records = events(0, 1, 2, 3, 4, stop=1) + events(5, 6, stop=2)
    assert brief(run(weir, options, records), "n", "why") == [
        (0, 61, 2, "count"), (0, 63, 4, "count"), (0, 5, 5, "geo_change"), (5, 66, 2, "count")]


def test_an_error_in_when_sets_the_record_aside_uncounted(weir):
    options = with_triggers("", '{ use = "count"; n = 2; }', '{ use = "when"; where = "v > 5"; }')
    records = events((0, {"v": 1}), (1, {"v": {}}), (2, {"v": 1}), (3, {"v": 9}))
    results = run(weir, options, records, exit=3)
    assert [(result["n"], result["why"]) for result in results] == [(2, "count"), (1, "when")]
    assert [entry["record"] for entry in weir.rejected()] == [records[1]]


STRAGGLER = events((0, {"stop": 1}), (10, {"stop": 2}), (20, {"stop": 2}), (5, {"stop": 1}))


@pytest.mark.parametrize("window, triggers, results, late", [
    ("", [], [(0, 10, 1), (10, 80, 2)], STRAGGLER[3:]),
    ('allowed_lateness = "1m"; accumulate = true;', [], [(0, 10, 1), (0, 10, 2), (10, 80, 2)], []),
    ("", ['{ use = "hybrid"; }'], [(0, 10, 1), (5, 65, 1), (10, 80, 2)], []),
])
def test_a_straggler_from_before_a_cut_stays_out_of_the_next_session(weir, window, triggers, results, late):
    weir.write("in.jsonl", STRAGGLER)
    weir.run(tapped(conf(with_triggers(f'gap = "1m"; {window}', BY_STOP, *triggers), 'out_of_order = "1s";')))
    assert (sorted(brief(weir.records(), "n")), weir.records("late.jsonl")) == (results, late)


def places(weir, trigger, positions, names=("lat", "lon")):
    records = events(*((at, dict(zip(names, position))) for at, position in enumerate(positions)))
    options = with_triggers("", f'{{ use = "geo_change"; {trigger} }}',
                            totals='aggregate = { n = "count()"; at = "place()"; };')
    return [(result["n"], result["at"]) for result in run(weir, options, records)]


def test_a_parked_bus_jitters_across_a_geohash_border(weir):
    rng = random.Random(1)
    positions = [(51.4779 + rng.uniform(-3e-5, 3e-5), (-1)**at * rng.uniform(1e-6, 5e-5)) for at in range(20)]
    assert len(places(weir, "geohash = 7;", positions)) == 20
    assert places(weir, "", positions) == [(20, {"lat": positions[0][0], "lon": positions[0][1]})]


DEGREE = 111_195.08  # metres, on a great circle


@pytest.mark.parametrize("positions, counts", [
    ([(52 + meters / DEGREE, 13) for meters in (0, 30, 49.99, 50.01, 99)], [3, 2]),
    ([(60, 13 + 2 * meters / DEGREE) for meters in (0, 49.99, -49.99, 50.01)], [3, 1]),
    ([(0, 179.9999), (0, -179.9999), (0, -179.999)], [2, 1]),
    ([(89.9999, 0), (89.9999, 180)], [2]),
    ([(None, None), ("52", "13"), (52, None), (), (999, 13), ("north", 13), (53, 13)], [6, 1]),
])
def test_distance_counts_from_the_first_position(weir, positions, counts):
    assert [count for count, _ in places(weir, "", positions)] == counts


@pytest.mark.parametrize("trigger, names, expected", [
    ("geohash = 11;", ("latitude", "lng"), [(1, "u4pruydqqvj"), (1, "ezs42e44yx9")]),
    ("tile = 1;", ("lat", "long"), [(1, "1/1/0"), (1, "1/0/0")]),
    ('tile = 0; lat = "y"; lon = "x";', ("y", "x"), [(2, "0/0/0")]),
    ('field = "y";', ("y", "x"), [(1, 57.64911), (1, 42.6)]),
])
def test_ways_to_tell_a_place(weir, trigger, names, expected):
    assert places(weir, trigger, [(57.64911, 10.40744), (42.6, -5.6)], names) == expected


def test_a_position_that_no_record_has_fails_the_run(weir):
    weir.write("in.jsonl", events(0, lattitude=52, lon=13))
    assert "lattitude" in weir.run(conf(with_triggers("", '{ use = "geo_change"; }')), exit=1).stderr


@pytest.mark.parametrize("trigger, words", [
    ('use = "geo_change"; meters = 5; tile = 3;', "not both"),
    ('use = "geo_change"; meters = -1;', "meters"),
    ('use = "geo_change"; geohash = 13;', "geohash"),
    ('use = "geo_change"; confirm = 1001;', "confirm"),
    ('use = "count"; n = 0;', "n"),
    ('use = "every";', "interval"),
    ('use = "hybrid";', "needs `quiet`"),
])
def test_mistakes(weir, trigger, words):
    weir.write("in.jsonl", "")
    stderr = weir.run(conf(with_triggers("", f"{{ {trigger} }}")), exit=2).stderr
    assert "pipeline.conf:2" in stderr and words in stderr


@pytest.mark.parametrize("trigger, name", [(HYBRID, "hybrid"), ('{ use = "every"; interval = "1s"; }', "every")])
def test_check_names_the_trigger_that_uses_wall_time(weir, trigger, name):
    weir.write("in.jsonl", "")
    weir.write("pipeline.conf", conf(with_triggers('gap = "1m";', trigger)))
    done = weir.command("check", "pipeline.conf")
    assert f"`{name}`" in done.stdout + done.stderr


def follow(weir, options, records=()):
    weir.write("in.jsonl", list(records))
    return weir.start(tapped(conf(options, 'follow = true; out_of_order = "10s";')))


def restart_before_any_result(weir, process):
    weir.stop(process)
    if weir.records():
        pytest.skip("the machine was too slow to stop weir with its timer pending")
    weir.start()


def test_every_fires_again_and_again(weir):
    follow(weir, with_triggers('size = "1h";', '{ use = "every"; interval = "50ms"; }'), events(0, 1))
    wait_for(weir, 1)
    send(weir, events(2))
    assert brief(wait_for(weir, 2), "n", "why") == [(0, 3600, 2, "every"), (0, 3600, 1, "every")]


@pytest.mark.parametrize("window, bounds", [
    ('gap = "1m";', [(0, 62)]), ('size = "1m";', [(0, 60)]), ('size = "2m"; slide = "1m";', [(-60, 60), (0, 120)]),
])
@pytest.mark.parametrize("others", [[], [BY_STOP]], ids=["alone", "ordered"])
def test_the_input_goes_quiet_with_a_window_open(weir, window, bounds, others):
    follow(weir, with_triggers(window, HYBRID, *others), events(2, 0, 1, stop=1))
    assert brief(wait_for(weir, len(bounds)), "n", "why") == [(*pair, 3, "hybrid") for pair in bounds]


def test_held_records_pass_the_other_triggers_first_and_the_watermark_stays(weir):
    records = events((3, {"stop": 2}), (0, {"stop": 1}), (4, {"stop": 2}), (1, {"stop": 1}))
    follow(weir, with_triggers('gap = "1m";', BY_STOP, HYBRID), records)
    assert brief(wait_for(weir, 2), "n", "why") == [(0, 3, 2, "geo_change"), (3, 64, 2, "hybrid")]
    send(weir, events(-5, bus="b", stop=1) + events(5, stop=2))
    assert sorted(brief(wait_for(weir, 4)[2:], "n", "why")) == [(-5, 55, 1, "hybrid"), (3, 65, 1, "hybrid")]


@pytest.mark.parametrize("others", [[], [BY_STOP]], ids=["alone", "ordered"])
def test_a_quiet_window_fires_though_its_key_is_busy(weir, others):
    follow(weir, with_triggers('size = "2s";', HYBRID, *others), events(0, 1, stop=1))
    eventually(lambda: weir.append("in.jsonl", events(3, stop=1)) and weir.records(), "a result")
    assert brief(weir.records()[:1], "n", "why") == [(0, 2, 2, "hybrid")]


UPLOAD = events((-7200, {"stop": 1}), (-7180, {"stop": 2}), (-7190, {"stop": 1}), (-7170, {"stop": 2}),
                (-3000, {"stop": 2}))
UPLOADED = [(-7200, -7180, 2), (-7180, -7110, 2), (-3000, -2940, 1), (0, 80, 2)]


def test_an_upload_that_is_hours_late_is_put_in_order(weir):
    options = with_triggers('gap = "1m";', BY_STOP, '{ use = "hybrid"; }')
    results = run(weir, options, events(0, 20, stop=3) + UPLOAD, 'out_of_order = "10s";')
    assert sorted(brief(results, "n")) == UPLOADED
    assert sorted(result["why"] for result in results) == ["end", "end", "end", "geo_change"]


@pytest.mark.parametrize("trigger, why", [
    ('{ use = "hybrid"; quiet = "QUIET"; }', "hybrid"), ('{ use = "every"; interval = "QUIET"; }', "every"),
])
def test_a_restart_with_a_window_open_and_a_wall_clock_timer_pending(weir, trigger, why):
    process = follow(weir, with_triggers('gap = "1m";', trigger.replace("QUIET", "1500ms")))
    send(weir, events(0, 5))
    restart_before_any_result(weir, process)
    assert brief(wait_for(weir, 1), "n", "why") == [(0, 65, 2, why)]


def test_a_backlog_survives_a_restart_and_fires_when_it_falls_quiet(weir):
    process = follow(weir, with_triggers('gap = "1m";', BY_STOP, '{ use = "hybrid"; quiet = "1500ms"; }'))
    send(weir, events(0, 20, stop=3) + UPLOAD)
    restart_before_any_result(weir, process)
    assert sorted(brief(wait_for(weir, 4), "n")) == UPLOADED


def test_a_resumed_run_may_change_a_triggers_threshold(weir):
    options = with_triggers("", '{ use = "count"; n = 9; }') + 'order = "arrival";'
    process = follow(weir, options)
    send(weir, events(0, 1))
    weir.stop(process)
    weir.start(tapped(conf(options.replace("n = 9", "n = 3"), 'follow = true; out_of_order = "10s";')))
    send(weir, events(2))
    assert [result["n"] for result in wait_for(weir, 1)] == [3]


def test_a_reducer_gets_records_that_were_in_doubt_and_may_reject_them(weir):
    weir.write("ids.lua", """return {
        add = function(state, record) state.ids = (state.ids or "") .. record.id end,
        result = function(state) return { ids = state.ids } end,
    }""")
    stops = [1, 2, 1, 2, 2, 2]
    records = events(*((at, {"stop": stop, "id": "abcdef"[at]}) for at, stop in enumerate(stops)))
    del records[3]["id"]
    options = with_triggers('gap = "1m";', '{ use = "geo_change"; field = "stop"; confirm = 2; }',
                            totals='reduce = "./ids.lua";')
    assert brief(run(weir, options, records, exit=3), "ids") == [(0, 3, "abc"), (3, 65, "ef")]
    assert [entry["record"] for entry in weir.rejected()] == [records[3]]


def test_triggers_work_without_event_time(weir):
    weir.write("in.jsonl", [{"ts": T0}] * 5)
    weir.run(pipeline('w = { use = "window"; %s };' % with_triggers("", '{ use = "count"; n = 2; }')))
    assert [result["n"] for result in weir.records()] == [2, 2, 1]
