"""Graphs, threads, event time and what is set aside."""
import json
import os
import random
import subprocess
import time

import pytest

from harness import T0, eventually, pipeline

COUNT = 'w = { use = "window"; size = "1s"; aggregate = { n = "count()"; }; };'
IN_ORDER = 'time = "ts"; out_of_order = "0s";'
HOUR = 3_600_000

TIMERS = """
return {
  process = function(r, ctx)
    ctx.state.n = (ctx.state.n or 0) + 1
    if r.n % 97 == 0 then error("unlucky") end
    if r.n % 5 == 0 then ctx:timer(ctx.time + (r.n % 7 - 2) * 100) end
    if r.n % 3 == 0 then return { key = r.key, n = r.n, seen = ctx.state.n } end
  end,
  on_timer = function(time, ctx) return { key = ctx.key, timer = time, seen = ctx.state.n } end,
}"""

TANGLE = """
sources = {
  a = { use = "file"; path = "a.jsonl"; time = "ts"; out_of_order = "2s"; };
  b = { use = "file"; path = "b.jsonl"; time = "ts"; out_of_order = "300ms"; };
};
transforms = {
  split = { use = "route"; from = "a"; routes = { odd = "n % 2 == 1"; }; };
  flag = { use = "set"; from = "split.odd"; fields = { odd = "true"; }; };
  timers = { use = "./timers.lua"; from = ["flag", "split.other", "b"]; key = "key"; };
  wide = { use = "window"; from = ["b", "a"]; key = "key"; size = "4s"; slide = "1s"; aggregate = { n = "sum(n)"; }; };
  again = { use = "window"; from = "timers"; size = "10s"; aggregate = { seen = "collect(seen)"; }; };
};
sinks = {
  out = { use = "file"; from = ["timers", "wide", "again", "wide.late", "timers.errors"]; path = "out.jsonl"; };
};
"""


def events(seed, count, keys, pad=""):
    chance = random.Random(seed)
    return [{"n": n, "key": chance.randrange(keys), "ts": T0 + 2 * n - chance.randrange(1500), "pad": pad}
            for n in range(count)]


def counts(weir):
    return [record["n"] for record in weir.records()]


def test_results_do_not_depend_on_threads_batches_or_checkpoints(weir):
    weir.write("timers.lua", TIMERS)
    outputs = set()
    for threads, pad, checkpoint in ((1, "", "1h"), (2, "", "1ms"), (7, "", "1h"), (3, " " * 90, "1ms")):
        for name, seed in (("a", 1), ("b", 2)):  # white space moves the ends of batches, and nothing else
            weir.write(f"{name}.jsonl", "".join(f'{{"n":{e["n"]},"key":{e["key"]},"ts":{e["ts"]}}}{pad}\n'
                                                for e in events(seed, 20_000, 3000)))
        weir.run(TANGLE + f'checkpoint = "{checkpoint}";', "--threads", threads, exit=3)
        outputs.add((weir.text(), weir.text("pipeline.state/rejected.jsonl")))
    assert len(outputs) == 1
    assert len(weir.records()) > 100_000


def test_keys_and_values_of_any_length_reach_another_lane(weir):
    keys = ["k" * size for size in range(300)] + [None, 7, 0.5, True]
    values = ["v" * size for size in range(299, -1, -1)] + [{"deep": [1]}, 12345678, -1.25, False]
    weir.write("in.jsonl", [{"key": key, "value": value, "other": 1, "ts": T0} for key, value in zip(keys, values)])
    outputs = set()
    for threads in (1, 2, 5):
        weir.run(pipeline('w = { use = "window"; key = "key"; size = "1s"; '
                          'aggregate = { again = "first(key)"; value = "last(value)"; }; };', 'time = "ts";'),
                 "--threads", threads)
        outputs.add(weir.text())
    assert len(outputs) == 1
    assert {record["key"]: (record["again"], record["value"]) for record in weir.records()} == {
        key: (key, value) for key, value in zip(keys, values)}


def test_one_watermark_may_fire_many_windows_into_branches_that_meet_again(weir):
    weir.write("in.jsonl", [{"key": key, "ts": T0} for key in range(60_000)])
    weir.run("""sources = { input = { use = "file"; path = "in.jsonl"; time = "ts"; }; };
        transforms = { w = { use = "window"; key = "key"; size = "1s"; aggregate = { n = "count()"; }; };
                       f = { use = "filter"; where = "true"; }; };
        sinks = { out = { use = "file"; from = ["f", "w"]; path = "out.jsonl"; }; };""", "--threads", 2)
    assert [record["key"] for record in weir.records()] == 2 * sorted(range(60_000), key=str)


def test_sources_that_end_merge_lowest_time_first(weir):
    weir.write("a.jsonl", [{"ts": T0 + n, "from": "a"} for n in range(0, 30_000, 2)])
    weir.write("b.jsonl", [{"ts": T0 + n, "from": "b"} for n in range(0, 30_000, 3)])
    weir.run("""sources = { b = { use = "file"; path = "b.jsonl"; time = "ts"; };
                            a = { use = "file"; path = "a.jsonl"; time = "ts"; }; };
                sinks = { out = { use = "file"; from = ["a", "b"]; path = "out.jsonl"; }; };""")
    both = weir.records("b.jsonl") + weir.records("a.jsonl")
    assert weir.records() == sorted(both, key=lambda record: record["ts"])


@pytest.mark.parametrize("seconds, late", [
    ([0, 1, 2, 0], 1),
    ([2, 0], 1),
    ([0, 1, 9000, 1, 2], 0),  # one wrong clock
    ([9000, 0, 1, 2], 0),  # even as the first record
    ([0, 1, 9000, 9001, 1], 1),  # a jump that is confirmed
    ([0, 1, 90000, 9000, 9001, 1], 1),  # a wrong clock, then a true jump
])
def test_a_jump_in_time_must_be_confirmed(weir, seconds, late):
    weir.write("in.jsonl", [{"ts": T0 + 1000 * second} for second in seconds])
    weir.run(pipeline(COUNT, source='time = "ts"; out_of_order = "0s";'), exit=3 if late else 0)
    assert (sum(counts(weir)), len(weir.rejected())) == (len(seconds) - late, late)


def test_a_bad_time_costs_only_its_record(weir):
    ahead = int(time.time() * 1000) + 2 * HOUR
    weir.write("in.jsonl", [{"tss": T0}, {"ts": ahead}, {"ts": 12}, {"ts": None}, {"ts": "soon"}, {"ts": T0}])
    weir.run(pipeline(source='time = "ts";'), exit=3)
    assert weir.records() == [{"ts": T0}]
    reasons = ['did you mean "tss"', "ahead of the clock", "time_unit", '"ts"', "soon"]
    for line, (error, reason) in enumerate(zip(weir.rejected(), reasons, strict=True), 1):
        assert reason in error["error"] and error["where"] == f"in.jsonl:{line}" and "record" in error


def test_parse_runs_before_the_time_is_read_and_types_after(weir):
    weir.write("in.txt", "1714550400;7\nbroken\n1714550401;x\n1714550401;8\n")
    weir.write("parse.lua", 'return function(r) local t, n = assert(r.line:match("(%d+);(.*)"))\n'
                            "return { ts = tonumber(t), n = n } end")
    weir.run(pipeline('w = { use = "window"; size = "1m"; aggregate = { n = "collect(n)"; }; };', input="in.txt",
                      source='parse = "./parse.lua"; time = "ts"; types = { n = "int"; };'), exit=3)
    assert counts(weir) == [[7, 8]]
    assert [error["where"] for error in weir.rejected()] == ["in.txt:2", "in.txt:3"]


def test_errors_that_a_stage_reads_are_not_set_aside(weir):
    weir.write("in.jsonl", b'{"n":1}\n{"n":\xff\n')
    bad = 'bad = { use = "file"; from = "input.errors"; path = "b.jsonl"; };'
    weir.run(pipeline().replace("sinks = {", "sinks = { " + bad))
    [error] = weir.records("b.jsonl")
    assert list(error) == ["stage", "error", "where", "raw"] and error["raw"] == '{"n":\\xFF'
    assert not weir.rejected()


def test_an_earlier_runs_rejects_are_kept(weir):
    for run in range(3):
        weir.write("in.jsonl", f"bad {run}\n")
        stderr = weir.run(pipeline(), *["--fresh"] * (run == 2), exit=3).stderr
        assert "input: first error: in.jsonl:1:" in stderr and "pipeline.state/rejected.jsonl" in stderr
    kept = [weir.records(path)[0]["raw"] for path in (weir.folder / "pipeline.state").glob("rejected*.jsonl")]
    assert sorted(kept) == ["bad 0", "bad 1", "bad 2"]


def test_a_key_that_no_record_has(weir):
    conf = pipeline(COUNT.replace("size", 'key = "buss"; size'), source='time = "ts";')
    weir.write("in.jsonl", "")
    weir.run(conf)
    weir.write("in.jsonl", [{"bus": 1, "ts": T0}])
    weir.write("out.jsonl", "earlier\n")
    assert 'did you mean "bus"?' in weir.run(exit=1).stderr
    assert weir.text() == "earlier\n"
    process = weir.start(None, "--set", "input.follow=true")
    eventually(lambda: 'warning: pipeline.conf:2: w: no record has had the field "buss"' in weir.text("stderr"))
    weir.stop(process)


def test_keys_compare_as_text_and_fields_do_not_run_together(weir):
    pairs = [(100, "x"), ("100", "x"), ("ab", "c"), ("a", "bc"), (None, ""), ("", None), ("null", "")]
    weir.write("in.jsonl", [{"a": a, "b": b} for a, b in pairs])
    weir.run(pipeline('w = { use = "window"; key = ["a", "b"]; aggregate = { n = "count()"; }; };'))
    assert sorted(counts(weir)) == [1, 1, 1, 1, 1, 2]


def test_windows_by_arrival_close_with_no_further_input(weir):
    process = weir.start(pipeline(COUNT.replace("1s", "50ms"), input="-", output="-", source="follow = true;"),
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdin.write(b"{}\n")
    process.stdin.flush()
    assert b'"n":1' in process.stdout.readline()
    weir.stop(process)


def peak_kilobytes(process):
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))


@pytest.mark.parametrize("pace", ["", "rate = 20000;"])
def test_a_sink_that_is_down_stops_the_source_and_loses_nothing(weir, pace):
    fields = """fields = { pad = "('x'):rep(99)"; };"""
    process = weir.start(f'sources = {{ g = {{ use = "generate"; {fields} {pace} }}; }};'
                         'sinks = { out = { use = "file"; path = "-"; }; };', stdout=subprocess.PIPE)
    assert process.stdout.readline().startswith(b'{"n":1,')

    def ticks():
        with open(f"/proc/{process.pid}/stat") as stat:
            return stat.read().split()[13:15]

    def is_still():
        before = ticks(), peak_kilobytes(process)
        time.sleep(0.5)
        return before == (ticks(), peak_kilobytes(process))

    eventually(is_still, "the source to be held back")
    for n in range(2, 20_000):
        assert process.stdout.readline().startswith(b'{"n":%d,' % n)


BLOCKING = r"""
#include <stdatomic.h>
#include <unistd.h>
#include <weir.h>

static atomic_int inside;

/* Lets no record go until four are being worked on at once. */
static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    for (inside++; inside < 4;)
        usleep(1000);
    for (size_t i = 0; i < count; i++)
        weir_emit(host, &rows[i], rows[i].record);
    return WEIR_OK;
}

static const weir_plugin plugin = {WEIR_DESCRIPTOR, .kind = WEIR_TRANSFORM, .name = "blocking",
                                   .traits = WEIR_PARALLEL | WEIR_BLOCKS, .process = process};
WEIR_EXPORT(&plugin)
"""


def test_a_plugin_that_blocks_gets_threads_of_its_own(weir):
    weir.compile("blocking", BLOCKING)
    weir.write("in.jsonl", [{"ts": T0 + 100 * n} for n in range(200)])
    weir.run(pipeline('b = { use = "blocking"; concurrency = 4; };' + COUNT, source=IN_ORDER), "--threads", 1)
    assert counts(weir) == [10] * 20


def test_a_stuck_call_is_reported_by_its_stage(weir):
    weir.compile("blocking", BLOCKING)
    weir.write("in.jsonl", [{}])
    weir.start(pipeline('slow = { use = "blocking"; };'))
    eventually(lambda: "slow: one call has lasted over 10s" in weir.text("stderr"))


def test_records_that_an_idle_source_lets_go_are_committed(weir):
    weir.write("same.lua", "return function(r) return r end")
    weir.write("a.jsonl", [{"ts": T0}])
    weir.write("b.jsonl", "")
    weir.start(f"""sources = {{
          a = {{ use = "file"; path = "a.jsonl"; follow = true; {IN_ORDER} }};
          b = {{ use = "file"; path = "b.jsonl"; follow = true; {IN_ORDER} idle = "500ms"; }}; }};
        transforms = {{ same = {{ use = "./same.lua"; from = ["a", "b"]; key = "ts"; }}; }};
        sinks = {{ out = {{ use = "file"; from = "same"; path = "out.jsonl"; }}; }}; checkpoint = "10ms";""")
    assert eventually(weir.records, "the held record") == [{"ts": T0}]


def test_a_checkpoint_does_not_let_one_source_overtake_another(weir):
    """Readers run ahead, so each reaches its end behind a barrier while its records are still being merged."""
    names = "abcdef"
    for offset, name in enumerate(names):
        weir.write(f"{name}.jsonl", [{"ts": T0 + 6 * n + offset, "pad": " " * 400} for n in range(2500)])
    sources = "".join(f'{name} = {{ use = "file"; path = "{name}.jsonl"; time = "ts"; }};' for name in names)
    for threads in (1, 2, 3, 4, 5, 6):
        weir.run(f"""sources = {{ {sources} }}; checkpoint = "1ms";
            sinks = {{ out = {{ use = "file"; from = {json.dumps(list(names))}; path = "out.jsonl"; }}; }};""",
                 "--threads", threads)
        assert [record["ts"] - T0 for record in weir.records()] == list(range(15_000))


def test_a_repeating_timer_ends_with_its_own_input(weir):
    weir.write("in.jsonl", [{"ts": T0}])
    weir.write("daily.lua", f"""return {{
        process = function(r, ctx) ctx:timer(ctx.time + {24 * HOUR}) end,
        on_timer = function(time, ctx) ctx:timer(time + {24 * HOUR}); return {{ day = time }} end }}""")
    weir.run("""sources = { timed = { use = "file"; path = "in.jsonl"; time = "ts"; };
                            untimed = { use = "file"; path = "in.jsonl"; }; };
        transforms = { daily = { use = "./daily.lua"; from = "timed"; }; };
        sinks = { out = { use = "file"; from = "daily"; path = "out.jsonl"; };
                  rest = { use = "file"; from = "untimed"; path = "rest.jsonl"; }; };""")
    assert weir.records() == [{"day": T0 + 24 * HOUR}, {"day": T0 + 48 * HOUR}]


def test_a_watermark_between_two_records_keeps_its_place_among_branches(weir):
    """The second record of b confirms the first, and so moves the watermark between the two."""
    outputs = set()
    for pad in (0, 200_000):  # white space moves the end of a batch to between b's records
        weir.write("a.jsonl", [{"ts": T0 + 1000 * n} for n in (0, 1, 4)])
        weir.write("b.jsonl", f'{{"ts":{T0 + 3000}}}\n{" " * pad}{{"ts":{T0 + 3500}}}\n')
        weir.run(f"""sources = {{ a = {{ use = "file"; path = "a.jsonl"; {IN_ORDER} }};
                                  b = {{ use = "file"; path = "b.jsonl"; {IN_ORDER} }}; }};
            transforms = {{ {COUNT.replace("size", 'from = ["a", "b"]; size')} }};
            sinks = {{ out = {{ use = "file"; from = ["w", "b"]; path = "out.jsonl"; }}; }};""")
        outputs.add(weir.text())
    assert len(outputs) == 1
    assert len(weir.records()) == 6


def test_a_burst_of_results_that_a_later_stage_absorbs_does_not_pile_up(weir):
    conf = pipeline('w = { use = "window"; key = "key"; size = "1000s"; slide = "1s";'
                    '      aggregate = { n = "count()"; }; };'
                    'all = { use = "window"; key = "n"; aggregate = { n2 = "count()"; }; };', source='time = "ts";')
    peaks = []
    for keys in (100, 600):
        weir.write("in.jsonl", [{"key": key, "ts": T0} for key in range(keys)])
        unquarantined = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
        process = weir.start(conf, "--threads", 2, env={**os.environ, "ASAN_OPTIONS": unquarantined})
        peaks.append(os.wait4(process.pid, 0)[2].ru_maxrss)
        assert weir.records() == [{"n": 1, "n2": keys * 1000}]
    assert peaks[1] - peaks[0] < 20_000, peaks


def test_what_is_late_after_a_stage_that_waits_is_as_without_the_wait(weir):
    weir.write("in.jsonl", events(3, 3000, 5))
    outputs = set()
    for wait in ("", "weir.sleep(r.n % 7)"):
        weir.write("nap.lua", f"return function(r) {wait} return r end")
        weir.run(pipeline('nap = { use = "./nap.lua"; };' + COUNT, source='time = "ts"; out_of_order = "1s";'), exit=3)
        outputs.add((weir.text(), weir.text("pipeline.state/rejected.jsonl")))
    assert len(outputs) == 1
    assert "nap: its calls may time out" in weir.command("check", "pipeline.conf").stdout


def test_a_sink_that_refuses_one_record_of_a_hundred_gets_the_rest_once(weir):
    weir.write("in.jsonl", [{"n": n} for n in range(100)])
    weir.write("picky.lua", 'return { write = function(r) io.open("tried", "a"):write(r.n, "\\n"):close()\n'
                            'if r.n == 42 then error("refused") end end }')
    weir.run('sources = { input = { use = "file"; path = "in.jsonl"; }; };'
             'sinks = { out = { use = "./picky.lua"; trusted = true; }; };', exit=3)
    assert weir.records("tried") == list(range(100))
    assert [(error["stage"], error["record"]) for error in weir.rejected()] == [("out", {"n": 42})]
