"""`weir test` runs users' cases on a driven clock, and reports in TAP."""
import os
import signal
import subprocess

import pytest

from harness import PATIENCE, eventually, pipeline

PASS_ON = 'stage = { use = "filter"; where = "true"; };'
SCRIPT = 'stage = { use = "./it.lua"; };'
KEYED_SCRIPT = 'stage = { use = "./it.lua"; key = "k"; };'
SPINNER = "return { run = function() while true do end end }"


def case(*steps, name="it works", options=""):
    """A case whose steps have a line each, starting with the line after its own."""
    lines = ",\n".join(f"{{ {step} }}" for step in steps)
    return f'{{ name = "{name}"; {options} steps = (\n{lines}\n); }}'


def write_cases(weir, shared, *cases, name="a.test"):
    weir.write(name, f"{shared} cases = ( {', '.join(cases)} );\n")


def play(weir, shared, *steps, exit=0, flags=(), env=None):
    """Runs one case, whose first step is on line 2, and gives its comments."""
    write_cases(weir, shared, case(*steps))
    done = subprocess.run([weir.program, "test", *flags], cwd=weir.folder, capture_output=True, text=True,
                          timeout=PATIENCE, env={**os.environ, **(env or {})})
    assert done.returncode == exit, done.stdout + done.stderr
    assert ("\nok 1 " in done.stdout) == (exit == 0)
    return [line[2:] for line in done.stdout.splitlines() if line.startswith("# ")][:-1] + done.stderr.splitlines()


def just_after(duration_less_1ms, expected):
    return f'wait = "{duration_less_1ms}";', "expect = ();", 'wait = "1ms";', f"expect = {expected};"


def test_prove_reads_the_report(weir):
    good, bad = ("send = { n = 1; };", "expect = { n = 1; };"), ("expect = { n = 1; };",)
    write_cases(weir, PASS_ON, case(*good), case(*bad, name=r"no # TODO excuse\nok 3"), case(*good))
    write_cases(weir, PASS_ON, case(*good), name="b.test")
    assert weir.command("test", "b.test").stdout == "TAP version 13\n1..1\nok 1 - b.test: it works\n"
    report = subprocess.run(["prove", "--exec", f"{weir.program} test", "a.test", "b.test"], cwd=weir.folder,
                            capture_output=True, text=True, timeout=PATIENCE).stdout
    assert "Failed test:  2\n" in report and "b.test .. ok" in report and "Tests=4" in report
    assert "Parse errors" not in report


def test_folders_are_searched_in_order(weir):
    for name in ("z.test", "sub/b.test", ".hidden/c.test", "a.test"):
        write_cases(weir, PASS_ON, case("expect = ();"), name=name)
    weir.write("pipeline.conf", pipeline())
    assert [line.split()[3] for line in weir.command("test").stdout.splitlines()[2:]] == [
        "a.test:", "sub/b.test:", "z.test:"]
    (weir.folder / "empty").mkdir()
    for word, cause in [("empty", "no .test file in empty"), ("pipeline.conf", "is a pipeline"),
                        ("b.test", "cannot read b.test"), ("", "cannot read")]:
        done = weir.command("test", "a.test", word, exit=2)
        assert cause in done.stderr and "Bail out!" in done.stdout and "ok 1" not in done.stdout


def test_a_difference_is_shown_field_by_field(weir):
    assert play(weir, PASS_ON, r'send = "{\"n\":\"1\",\"gps\":{\"at\":[1,2]},\"more\":null,\"same\":1.0}";',
                "expect = (\n{ n = 1; gps = { at = [1, 3]; }; gone = true; same = 1; } );", exit=1) == [
        "a.test:3: output differs",
        '  a.test:4: got {"n":"1","gps":{"at":[1,2]},"more":null,"same":1.0}',
        '    n: expected 1, got "1"',
        "    gps.at[2]: expected 3, got 2",
        "    gone: expected true, got no such field",
        "    more: expected no such field, got null"]


@pytest.mark.parametrize("sent, expected, line", [
    ("1 2 3", "1 3", '  not expected: {"n":2}'),
    ("1 3", "1 2 3", '  want.jsonl:2: never came: {"n":2}'),
])
def test_one_record_too_many_or_few_is_one_line(weir, sent, expected, line):
    weir.write("in.jsonl", [{"n": int(n)} for n in sent.split()])
    weir.write("want.jsonl", [{"n": int(n)} for n in expected.split()])
    assert play(weir, PASS_ON, 'send_file = "in.jsonl";', 'expect_file = "want.jsonl";', exit=1)[1:] == [line]


@pytest.mark.parametrize("sent, expected, leeway", [
    ("{ a = 1; b = { c = 2; d = 3; }; }", "{ b = { c = 2; }; }", "partial = true;"),
    ("( { a = 1; }, { a = 2; } )", "( { a = 2; }, { a = 1; } )", "any_order = true;"),
    ("( { a = 1; b = 1; }, { a = 1; b = 2; } )", "( { a = 1; }, { b = 1; } )", "any_order = true; partial = true;"),
    ("{ a = 0.3001; }", "{ a = 0.3; }", "tolerance = 0.001;"),
    ("{ a = 9007199254740993; }", "{ a = 9007199254740992; }", "tolerance = 2;"),
])
def test_leeway_must_be_asked_for(weir, sent, expected, leeway):
    write_cases(weir, PASS_ON, *(case(f"send = {sent};", f"expect = {expected}; {more}") for more in ("", leeway)))
    report = weir.command("test", exit=1).stdout
    assert "\nnot ok 1 " in report and "\nok 2 " in report


def test_what_no_step_expects_fails_the_case(weir):
    weir.write("it.lua", 'return function(r) weir.log("saw it"); assert(r.n ~= 0, "no zeros"); return r end')
    assert play(weir, SCRIPT, "send = { n = 1; };", exit=1)[:2] == [
        "a.test:2: output gave records that no step expects", '  not expected: {"n":1}']
    first, record, *log = play(weir, SCRIPT, "send = (\n{ n = 0; } );", "expect = ();", exit=1)
    assert first == "a.test:2: records were set aside" and "no zeros" in record and '"where":"a.test:3"' in record
    assert log[0] == "standard error:" and "saw it" in log[1]
    play(weir, SCRIPT, "send = { n = 0; };",
         'expect = { record = { n = 0; }; }; from = "stage.errors"; partial = true;')
    play(weir, SCRIPT + 'ignore = "output";', "send = { n = 1; };")


def test_a_pipeline_touches_nothing_and_keeps_its_sources_options(weir):
    weir.write("parse.lua", "return function(r) r.ts = r.day .. ' ' .. r.hour; return r end")
    weir.write("p/pipeline.conf", """
        state = "${UNSET_FOLDER}";
        models = { Ride = { ts = "time"; n = "int"; }; };
        sources = { rides = { use = "file"; path = "${UNSET_FOLDER}/rides.csv"; separator = "|"; parse = "../parse.lua";
                              time = "ts"; time_zone = "Europe/Berlin"; model = "Ride"; }; };
        transforms = { hours = { use = "window"; size = "1d"; aggregate = { n = "sum(n)"; }; }; };
        sinks = { out = { use = "file"; path = "out.csv"; excel = true; }; };""")
    (weir.folder / "scratch").mkdir()
    play(weir, 'pipeline = "p/pipeline.conf"; set = { hours = { size = "1h"; }; };',
         r'send_text = "day|hour|n\n2024-05-01|12:10:00|2\n";',
         'expect = { ts = "2024-05-01T10:10:00.000Z"; n = 2; }; from = "rides";',
         'send = { day = "2024-05-01"; hour = "10:10:00"; n = "1"; };',
         'expect = { n = 1; }; from = "rides"; partial = true;',
         "expect = ();", "restart = true;", "end = true;",
         'expect = ( { window_start = "2024-05-01T08:00:00.000Z"; n = 1; }, { n = 2; } ); partial = true;',
         env={"TMPDIR": str(weir.folder / "scratch")})
    assert os.listdir(weir.folder / "p") == ["pipeline.conf"] and not os.listdir(weir.folder / "scratch")


@pytest.mark.parametrize("source, fires", [
    ('use = "file"; path = "x.jsonl"; follow = true;', True), ('use = "file"; path = "x.jsonl";', False),
    ('use = "generate";', True), ('use = "generate"; count = 1;', False),
    ('use = "http"; url = "http://127.0.0.1/${UNSET_KEY}"; interval = "1m";', True),
    ('use = "http"; url = "http://127.0.0.1/${UNSET_KEY}";', False),
    ('use = "generate"; count = "${UNSET_COUNT}"; follow = false;', False),
])
def test_a_source_stays_endless_or_not(weir, source, fires):
    weir.write("p.conf", f"""sources = {{ s = {{ {source} time = "t"; time_unit = "s"; }}; }};
        transforms = {{ w = {{ use = "window"; size = "1s"; }}; }}; sinks = {{ o = {{ use = "file"; }}; }};""")
    play(weir, 'pipeline = "p.conf"; set = { w = { aggregate = { n = "count()"; }; }; };',
         "send = ( { t = 0; }, { t = 6; } );", f"expect = ( {'{ n = 1; }' if fires else ''} ); partial = true;")


def test_whether_a_source_is_endless_is_never_guessed(weir):
    weir.write("p.conf", 'sources = { s = { use = "generate"; count = "${UNSET_COUNT}"; }; };')
    [message] = play(weir, 'pipeline = "p.conf";', "end = true;", exit=2)
    assert message.startswith("p.conf:1: s: count: ") and "set `follow`" in message


def test_tables_are_inline_or_real_and_last_through_a_restart(weir):
    weir.write("names.csv", "id,name\n1,real\n")
    weir.write("p.conf", 'tables = { t = { use = "file"; path = "names.csv"; key = "id"; follow = true; }; };'
               + pipeline('l = { use = "lookup"; table = "t"; on = "id"; };'))
    rows = 'rows = { id = 1; name = "inline"; };'
    for shared, name in [(f'pipeline = "p.conf"; tables = {{ t = {{ {rows} }}; }};', "inline"),
                         ('pipeline = "p.conf"; real = "t";', "real"),
                         (f'stage = {{ use = "lookup"; table = "u"; on = "id"; }};'
                          f'tables = {{ u = {{ key = "id"; {rows} }}; }};', "inline")]:
        lookup = "send = { id = 1; };", f'expect = {{ id = 1; name = "{name}"; }};'
        play(weir, shared, *lookup, "restart = true;", *lookup)
    assert "give the table's rows" in play(weir, 'pipeline = "p.conf";', "end = true;", exit=2)[0]


@pytest.mark.parametrize("stage, expected", [
    ('use = "window"; aggregate = { n = "count()"; }; triggers = { use = "hybrid"; quiet = "1m"; };', "{ n = 1; }"),
    ('use = "window"; aggregate = { n = "count()"; }; triggers = { use = "every"; interval = "1m"; };', "{ n = 1; }"),
    ('use = "window"; aggregate = { n = "count()"; }; size = "1m";',
     '{ window_start = "2100-01-01T00:00:00.000Z"; window_end = "2100-01-01T00:01:00.000Z"; n = 1; }'),
    ('use = "delay"; by = "1m";', "{ k = 1; }"),
    ('use = "./sleep.lua"; timeout = "1h";', "{ k = 1; }"),
    ('use = "./timer.lua"; key = "k";', "{ rang = true; }"),
])
def test_wall_time_acts_to_the_millisecond(weir, stage, expected):
    weir.write("sleep.lua", 'return function(r) weir.sleep("1m"); return r end')
    weir.write("timer.lua", """return { process = function(r, ctx) ctx:after("1m") end,
                                        on_timer = function(time, ctx) ctx:emit({ rang = true }) end }""")
    play(weir, f"stage = {{ {stage} }};", "send = { k = 1; };", *just_after("59999ms", expected))


def test_an_idle_source_stops_holding_the_other_back(weir):
    play(weir, 'stage = { use = "window"; from = ["a", "b"]; size = "1s"; aggregate = { n = "count()"; }; };'
         'source = { time = "t"; time_unit = "s"; out_of_order = "0s"; }; set = { b = { idle = "10m"; }; };',
         'send = ( { t = 0; }, { t = 1; } ); to = "a";', *just_after("599999ms", "{ n = 1; }; partial = true"),
         'send = { t = 0; }; to = "b";', 'expect = { t = 0; }; from = "stage.late";',
         'end = "a";', "expect = ();", 'end = "b";', "expect = { n = 1; }; partial = true;")


@pytest.mark.parametrize("threads", ["1", "4"])
def test_timers_within_one_wait_fire_in_order_at_their_own_times(weir, threads):
    weir.write("it.lua", """return {
        process = function(r, ctx) ctx.state.every = r.every; ctx:after(r.every .. "s") end,
        on_timer = function(time, ctx)
          ctx:emit({ every = ctx.state.every, at = weir.time.now() // 1000 % 3600 })
          ctx:after(ctx.state.every .. "s")
        end }""")
    periods = [7, 11, 13]
    weir.write("want.jsonl", [{"every": n, "at": at} for at in range(1, 601) for n in periods if at % n == 0])
    sent = ", ".join(f"{{ k = {k}; every = {n}; }}" for k, n in enumerate(periods))
    play(weir, KEYED_SCRIPT, f"send = ( {sent} );", 'wait = "5m";', "restart = true;", 'wait = "5m";',
         'expect_file = "want.jsonl";', flags=["--threads", threads])


def test_a_backlog_behind_sleeping_calls_is_at_rest(weir):
    weir.write("it.lua", 'return function(r, ctx) ctx.state.n = r.n; weir.sleep("1s"); return r end')
    records = [{"k": 1, "n": n} for n in range(60)]
    weir.write("in.jsonl", records)
    weir.write("first.jsonl", records[:20])
    weir.write("rest.jsonl", records[20:])
    play(weir, KEYED_SCRIPT, 'send_file = "in.jsonl";', 'wait = "20s";', 'expect_file = "first.jsonl";',
         "restart = true;", 'wait = "40s";', 'expect_file = "rest.jsonl";', flags=["--threads", "2"])


def test_a_restart_keeps_state_and_nothing_else(weir):
    weir.write("it.lua", """local seen = 0
        return function(r, ctx)
          seen, ctx.state.n = seen + 1, (ctx.state.n or 0) + 1
          return { seen = seen, n = ctx.state.n, now = weir.time.now() }
        end""")
    play(weir, SCRIPT + 'clock = "2024-05-01T08:00:00Z";', "send = {};", 'restart = true; after = "1s";', "send = {};",
         "expect = ( { seen = 1; n = 1; now = 1714550400000; }, { seen = 1; n = 2; now = 1714550401000; } );")


def test_a_source_under_test_sleeps_on_the_driven_clock(weir):
    weir.write("it.lua", """return { run = function(ctx)
        for n = (ctx.state.n or 0) + 1, 2 do weir.sleep("1h"); ctx.state.n = n; ctx:emit({ n = n }) end end }""")
    steps = *just_after("3599999ms", "{ n = 1; }"), "restart = true;", 'wait = "1h";', "expect = { n = 2; };"
    play(weir, SCRIPT, *steps)
    assert "nothing to restart" in play(weir, SCRIPT, *steps, "restart = true;", exit=1)[0]


def test_a_large_file_is_read_in_its_own_format(weir):
    weir.write("in.csv", "n,padding\n" + f"1,{'x' * 50}\n" * 10_000 + "broken\n")
    play(weir, 'stage = { use = "window"; aggregate = { n = "sum(n)"; }; };', 'send_file = "in.csv";', "end = true;",
         "expect = { n = 10000; };", 'expect = { where = "in.csv:10002"; }; from = "input.errors"; partial = true;')


def test_a_request_is_waited_for(weir, serve):
    url = serve(lambda request: {"sky": "sun"}).url
    play(weir, f'stage = {{ use = "http"; url = "{url}/{{n}}"; }};', "send = { n = 1; };",
         'expect = { n = 1; sky = "sun"; };')
    weir.write("it.lua", f'return {{ run = function(ctx) ctx:emit({{ s = weir.http.get("{url}/").status }}) end }}')
    play(weir, SCRIPT, "expect = { s = 200; };")


def test_what_is_printed_is_checked_and_kept_out_of_the_report(weir):
    weir.write("it.lua", 'return { write = function(r) io.stdout:write("ok 2\\n") end }')
    sink = 'stage = { use = "./it.lua"; trusted = true; };'
    play(weir, sink, "send = {};", r'prints = "ok 2\n";')
    assert play(weir, sink, "send = {};", exit=1) == [
        "a.test:2: standard output differs", '  expected ""', r'  got      "ok 2\n"']


BREAKER = """
#include <signal.h>
#include <stdlib.h>
#include <weir.h>
static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    if (rows->record->shape->count == 1)
        exit(0);
    if (rows->record->shape->count == 2)
        raise(SIGKILL);
    return weir_retry(host, "gave up");
}
static const weir_plugin plugin = {WEIR_DESCRIPTOR, WEIR_TRANSFORM, .name = "breaker", .process = process};
WEIR_EXPORT(&plugin)
"""


def test_a_case_that_breaks_costs_only_itself(weir):
    weir.compile("breaker", BREAKER)
    write_cases(weir, 'stage = "breaker";', case("send = {};"), case("send = { a = 1; };"),
                case("send = { a = 1; b = 2; };"), case("end = true;"))
    report = weir.command("test", exit=1).stdout
    assert "\n# a.test:2: the run failed: stage: gave up\n" in report
    assert "\n# a.test:4: the process exited with status " in report
    assert "\n# a.test:6: the process crashed: Killed\n" in report and "\nok 4 " in report


def test_state_that_cannot_be_saved_fails_the_case(weir):
    weir.write("it.lua", "return function(r, ctx) ctx.state.f = function() end end")
    assert "function" in "".join(play(weir, SCRIPT, "send = {};", exit=1))


def test_a_case_that_never_rests_fails(weir):
    weir.write("it.lua", SPINNER)
    assert play(weir, SCRIPT + 'timeout = "200ms";', "expect = ();", exit=1) == [
        "a.test:1: the pipeline did not come to rest within the timeout, 200ms"]


def test_a_flood_of_output_fails_before_it_fills_the_memory(weir):
    weir.write("it.lua", 'return { run = function(ctx) while true do ctx:emit({ x = ("x"):rep(1e6) }) end end }')
    assert "over 32MB" in play(weir, SCRIPT, "expect = ();", exit=1)[0]


def test_an_interrupted_test_leaves_nothing(weir):
    weir.write("it.lua", SPINNER)
    write_cases(weir, SCRIPT, case("expect = ();"))
    scratch = weir.folder / "scratch"
    scratch.mkdir()
    process = subprocess.Popen([weir.program, "test", "a.test"], cwd=weir.folder, stdout=subprocess.PIPE,
                               env={**os.environ, "TMPDIR": str(scratch)})
    weir.started.append(process)
    eventually(lambda: list(scratch.glob("*/state")))
    process.terminate()
    assert process.wait(PATIENCE) == -signal.SIGTERM and not os.listdir(scratch)


@pytest.mark.parametrize("shared, steps, line, cause", [
    (PASS_ON, ["sned = {};"], 2, 'did you mean "send"'),
    (PASS_ON, ["send = {}; expect = {};"], 2, "a step each"),
    (PASS_ON, ["expect = {}; partail = true;"], 2, 'did you mean "partial"'),
    (PASS_ON, ["expect = {}; tolerance = -1;"], 2, "the least is 0"),
    (PASS_ON, ['wait = "soon";'], 2, "wait: "),
    (PASS_ON, ['send = "{";'], 2, "invalid JSON"),
    (PASS_ON, ["send = 1;"], 2, "must be a JSON object"),
    (PASS_ON, ['send_file = "gone.csv";'], 2, "cannot read gone.csv"),
    (PASS_ON, ["restart = false;"], 2, "write restart = true"),
    (PASS_ON, ['send = {}; to = "inptu";'], 2, 'did you mean "input"'),
    (PASS_ON, ['expect = (); from = "stage.erors";'], 2, 'did you mean "errors"'),
    (PASS_ON, ["end = true;", "send = {};"], 3, "has ended input"),
    (PASS_ON, [], 1, "write steps = "),
    ("", ["end = true;"], 1, "either pipeline"),
    ('pipline = "p.conf";', ["end = true;"], 1, 'did you mean "pipeline"'),
    ('pipeline = "gone.conf";', ["end = true;"], 1, "cannot read gone.conf"),
    ('stage = "filtre";', ["end = true;"], 1, 'did you mean "filter"'),
    ('stage = { use = "join"; from = ["a", "b"]; };', ["send = {};"], 2, "`to` must name the source"),
    (PASS_ON + 'clock = "noon";', ["end = true;"], 1, "clock: "),
    (PASS_ON + 'real = "inptu";', ["end = true;"], 1, 'did you mean "input"'),
    (PASS_ON + "set = { stag = {}; };", ["end = true;"], 1, 'did you mean "stage"'),
    (PASS_ON + 'source = { tmie = "t"; };', ["end = true;"], 1, 'did you mean "time"'),
    (PASS_ON + "tables = { t = ( {} ); };", ["end = true;"], 1, "rows = "),
])
def test_a_mistake_has_its_line(weir, shared, steps, line, cause):
    [message] = play(weir, shared, *steps, exit=2)
    assert message.startswith(f"a.test:{line}: ") and cause in message
