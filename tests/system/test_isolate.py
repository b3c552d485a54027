"""`isolate = true`: a native plugin gives the same results from a child process, where it may crash."""
import pytest

from harness import T0, Weir, eventually, pipeline
from ordeal import KILLS, kill_often

# Sums `n` for each key, and gives the sum again by a timer 10 s after a key's first record. `act` makes it misbehave.
TALLY = r"""
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <weir.h>

struct tally { weir_field *n, *act, *sum; bool stateless; const char *opening; int32_t port; };

static void misbehave(weir_host *host, weir_text act) {
    if (weir_text_equal(act, weir_str("once")) && open("crashed", O_CREAT | O_EXCL, 0600) < 0)
        return;
    if (weir_text_equal(act, weir_str("crash")) || weir_text_equal(act, weir_str("once"))) {
        signal(SIGSEGV, SIG_DFL); /* or a sanitizer would report it */
        *(volatile int *)8 = 1;
    }
    if (weir_text_equal(act, weir_str("loop")))
        for (volatile int spins = 0;; spins = !spins) {}
    if (weir_text_equal(act, weir_str("fail")))
        weir_fail(host, "cannot go on");
    if (weir_text_equal(act, weir_str("print")))
        puts("hello");
}
static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct tally *tally = self;
    tally->act = weir_field_named(host, "act", WEIR_OPTIONAL);
    tally->sum = weir_field_named(host, "sum", WEIR_OPTIONAL);
    tally->port = weir_port(host, "totals");
    setup->traits |= tally->stateless ? WEIR_PARALLEL : WEIR_ORDERED;
    return WEIR_OK;
}
static weir_status open_tally(void *self, weir_host *host) {
    misbehave(host, weir_str(((struct tally *)self)->opening));
    return WEIR_OK;
}
static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    struct tally *tally = self;
    for (const weir_row *row = rows; row < rows + count; row++) {
        int64_t none = 0, *sum = tally->stateless ? &none : weir_state(host);
        if (!*sum && !tally->stateless && weir_about(host)->timed)
            weir_timer_set(host, WEIR_EVENT_CLOCK, row->time + 10000, 0);
        *sum += weir_number(host, weir_get(host, tally->n, row->record)).integer;
        weir_emit(host, row, weir_set(host, row->record, tally->sum, weir_int(*sum)));
        misbehave(host, weir_to_text(host, weir_get(host, tally->act, row->record)));
    }
    return WEIR_OK;
}
static weir_status on_timer(void *self, weir_host *host, const weir_timer *timer) {
    weir_record *total = weir_record_new(host, weir_shape_of(host, (weir_text[]){{"bus", 3}, {"total", 5}}, 2));
    total->values[0] = weir_key(host, 0);
    total->values[1] = weir_int(*(int64_t *)weir_state(host));
    weir_emit_to(host, ((struct tally *)self)->port, NULL, total);
    weir_forget(host);
    misbehave(host, weir_to_text(host, total->values[0]));
    return WEIR_OK;
}
static const weir_option options[] = {
    WEIR_OPTION(struct tally, n, FIELD, .fallback = "n"),
    WEIR_OPTION(struct tally, stateless, BOOL),
    WEIR_OPTION(struct tally, opening, TEXT, .fallback = "well"),
    {0},
};
static const weir_plugin plugin = {
    WEIR_DESCRIPTOR, .kind = WEIR_TRANSFORM, .traits = WEIR_KEYED, .name = "tally", .options = options,
    .self_size = sizeof(struct tally), .configure = configure, .open = open_tally, .state.size = sizeof(int64_t),
    .process = process, .on_timer = on_timer,
};
WEIR_EXPORT(&plugin)
"""

RECORDS = [{"bus": f"b{n % 3}", "n": n + 1, "ts": T0 + 1000 * n} for n in range(100)]
STATELESS, KEYED, WHOLE = "stateless = true;", 'key = "bus";', ""
TIMED = 'time = "ts"; out_of_order = "2s";'


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    builder = Weir(None, tmp_path_factory.mktemp("isolate"))
    builder.compile("tally", TALLY)
    return builder.folder / "plugins/tally.so"


@pytest.fixture
def tally(weir, library):
    def conf(options, source=TIMED):
        return pipeline(f't = {{ use = "{library}"; {options} }};', source, 'from = ["t", "t.totals"];')

    def run(options, records=RECORDS, exit=0):
        weir.write("in.jsonl", records)
        run.log = weir.run(conf(options), "--fresh", exit=exit).stderr
        return weir.records()

    run.conf = conf
    return run


def acting(act):
    return RECORDS[:40] + [{**RECORDS[40], "act": act}] + RECORDS[41:]


@pytest.mark.parametrize("options", [STATELESS + "replicas = 2;", KEYED, WHOLE])
def test_a_crash_that_passes_changes_nothing(weir, tally, options):
    isolated = tally(options + "isolate = true;", acting("once"))
    assert (weir.folder / "crashed").exists() and "restarting it" in tally.log
    assert isolated == tally(options.replace("replicas = 2;", ""), acting("once"))


@pytest.mark.parametrize("options, act, reason", [
    (STATELESS, "crash", "the plugin died of signal 11"),
    (KEYED, "crash", "the plugin died of signal 11"),
    (KEYED, "loop", "the plugin hung for 300ms"),
])
def test_a_record_that_crashes_it_is_set_aside_and_leaves_no_trace(weir, tally, options, act, reason):
    limits = 'timeout = "300ms"; attempts = 1;' if act == "loop" else ""
    isolated = tally(options + limits + "isolate = true;", acting(act), exit=3)
    [entry] = weir.rejected()
    assert entry["record"] == acting(act)[40] and entry["where"] == "in.jsonl:41" and reason in entry["error"]
    assert isolated == tally(options, RECORDS[:40] + RECORDS[41:])


def test_a_timer_that_crashes_it_is_an_error(weir, tally):
    records = [{"bus": bus, "n": 1, "ts": T0} for bus in ("crash", "good")]
    assert tally(KEYED + "isolate = true;", records, exit=3)[2:] == [{"bus": "good", "total": 1}]
    assert [entry["record"] for entry in weir.rejected()] == [None]


@pytest.mark.parametrize("options, act, exit, said", [
    ("", "print", 0, "\nt: hello\n"),
    ("", "fail", 1, "weir: t: cannot go on\n"),
    ('opening = "fail";', "", 1, "weir: t: cannot go on\n"),
    ('opening = "crash";', "", 1, "giving up after 5 starts"),
    ('n = "m";', "", 1, 't: no record has the field "m"; did you mean "n"'),
])
def test_what_it_says_reaches_the_user(tally, options, act, exit, said):
    tally(options + "isolate = true;", acting(act), exit=exit)
    assert said in "\n" + tally.log


def test_state_survives_kills_and_the_option_changing(weir, tally):
    fed = []

    def feed():
        records = [{"bus": n % 5, "n": 1} for n in range(50)]
        fed.extend(records)
        weir.append("in.jsonl", records)

    conf = 'checkpoint = "10ms";' + tally.conf(KEYED + "isolate = true;", "follow = true;")
    kill_often(weir, conf, feed, lambda: len(weir.text()), kills=KILLS // 10 + 1)
    feed()
    process = weir.start(conf.replace("isolate = true;", ""))
    eventually(lambda: weir.text().count("\n") >= len(fed))
    weir.stop(process)
    assert [record["sum"] for record in weir.records()] == [n // 5 + 1 for n in range(len(fed))]


@pytest.mark.parametrize("options", [
    'use = "route"; routes = { odd = "n % 2 == 1"; };',
    'use = "copy_fields"; into = "Ride";',
    'use = "lookup"; table = "buses"; on = "bus"; missing = "error";',
    'use = "lookup"; table = "buses"; nearest = 500;',
    'use = "dedupe"; key = "bus"; within = "5s";',
    'use = "dedupe";',
])
def test_stock_plugins_give_the_same_results(weir, options):
    weir.write("in.jsonl", [{**record, "lat": 52.5, "lon": 13.401} for record in RECORDS + RECORDS[-1:]])
    weir.write("buses.jsonl", [{"bus": "b1", "line": "M41", "lat": 52.5, "lon": 13.4}])
    port = "t.odd" if "route" in options else "t"
    conf = pipeline(f"t = {{ {options} }};", TIMED, f'from = ["{port}", "t.errors"];') + """
        models = { Ride = { n = "string"; }; };
        tables = { buses = { use = "file"; path = "buses.jsonl"; key = "bus"; }; };"""
    results = []
    for isolate in "false", "true":
        weir.run(conf, "--set", f"t.isolate={isolate}", exit=3 if "route" in options else 0)
        results.append(weir.text())
    assert results[0] and results[0] == results[1]


@pytest.mark.parametrize("conf, mistake", [
    (pipeline(source="isolate = true;"), 'the source "file" cannot be isolated'),
    (pipeline(sink="isolate = true;"), 'the sink "file" cannot be isolated'),
    (pipeline('t = { use = "window"; isolate = true; };'), 'the transform "window" cannot be isolated'),
    (pipeline('t = { use = "delay"; by = "1s"; isolate = true; };'), 'the transform "delay" cannot be isolated'),
    (pipeline('t = { use = "./same.lua"; isolate = true; };'), "it is no native plugin"),
    (pipeline('t = { use = "dedupe"; isolate = true; replicas = 2; };'), "says so with the trait WEIR_PARALLEL"),
])
def test_what_cannot_be_isolated_is_refused(weir, conf, mistake):
    weir.write("same.lua", "return function(record) return record end")
    weir.write("pipeline.conf", conf)
    assert mistake in weir.command("check", "pipeline.conf", exit=2).stderr
