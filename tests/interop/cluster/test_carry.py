"""State that is carried from one machine into a cluster, and back."""
import itertools
import os
import signal
import subprocess
from contextlib import closing

import pytest

import buses
from harness import PATIENCE, T0, eventually, pipeline
from nats_server import NatsServer
from workers import Workers, named

HERE = 'machine = "here";'
PINNED = "--machine", "here"
FEW = 'cluster = { shards = 3; }; checkpoint = "20ms";'
FOLLOWED = HERE + "follow = true;"
LOAD = 'load = { use = "./load.lua"; key = "bus"; };'


@pytest.fixture
def server(tmp_path):
    server = NatsServer(tmp_path / "server")
    yield server.start()
    server.close()


def saved(weir, stage):
    """How many records a stage had taken at this machine's last checkpoint."""
    rows = (line.split() for line in weir.command("state", "pipeline.conf").stdout.splitlines())
    return next((int(row[1].replace(",", "")) for row in rows if row[:1] == [stage]), 0)


def run_alone(weir, until):
    process = weir.start()
    eventually(until)
    weir.stop(process)


def has_taken(stage, count):
    return lambda status: named(status["stages"], stage)["in"] >= count


def run_workers(workers, until, count=1):
    """Leaves the cluster drained and stopped."""
    processes = [workers.start(*PINNED) for _ in range(count)]
    workers.when(until, "the workers to get there")
    workers.command("pause")
    workers.stop(*processes)


def test_a_stream_goes_on_through_two_clusters_as_if_it_had_never_left(weir, server):
    events = list(itertools.islice(buses.events(buses=40), 20_000))
    for n in range(1000, len(events), 4000):
        events[n]["ts"] = "never"
    events.append(buses.closing_event(events[-1]))
    weir.write("load.lua", buses.LOAD)
    source = f'sources = {{ input = {{ use = "file"; path = "in.jsonl"; {FOLLOWED} {buses.TIMING} }}; }};'
    weir.write("in.jsonl", events)
    weir.run(source.replace("follow = true;", "") + buses.STOPS +
             'sinks = { out = { use = "file"; path = "out.jsonl"; }; };', "--state", "alone", exit=3)
    expected = buses.by_bus(weir.records())

    conf = source + buses.STOPS + f'sinks = {{ out = {{ use = "nats"; url = "{server.url}"; stream = "out"; }}; }};'
    workers = Workers(weir, server.url, conf + FEW)
    weir.write("in.jsonl", events[:4000])
    run_alone(weir, lambda: saved(weir, "input") == 4000)
    assert '"held"' in (state := weir.command("state", "export", "pipeline.conf").stdout) and '"timers"' in state
    workers.command("import")
    workers.command("export")
    assert weir.command("state", "export", "pipeline.conf").stdout == state

    workers.command("import")
    weir.append("in.jsonl", events[4000:8000])
    run_workers(workers, has_taken("input", 8000), count=2)
    assert (named(workers.status()["stages"], "stops")["in"], workers.status()["set_aside"]) == (7998, 2)
    workers.command("export")
    weir.write("pipeline.conf", conf + FEW.replace("3", "2"))
    workers.command("import")
    weir.append("in.jsonl", events[8000:12_000])
    run_workers(workers, has_taken("input", 12_000))
    workers.command("export")
    weir.append("in.jsonl", events[12_000:])
    run_alone(weir, lambda: saved(weir, "out") >= len(expected) <= server.count("out"))
    assert buses.by_bus(server.records("out")) == expected
    assert saved(weir, "stops") == len(events) - 5
    assert weir.rejected() == weir.records("alone/rejected.jsonl")


def test_spilled_runs_and_a_source_that_has_ended(weir, server):
    count = 30_000
    weir.write("pass.lua", "return function(r) return { n = r.n, key = r.key } end")
    weir.write("few.jsonl", [{"n": 0, "key": 0, "ts": T0 - 1}])
    workers = Workers(weir, server.url, f"""
        sources = {{ many = {{ use = "generate"; count = {count}; rate = 10000; time = "ts";
            fields = {{ ts = "{T0} + n * 7919 % 5000"; key = "n % 50"; pad = "('x'):rep(400)"; }}; }};
          few = {{ use = "file"; path = "few.jsonl"; time = "ts"; {HERE} }}; }};
        transforms = {{ sorted = {{ use = "./pass.lua"; from = ["many", "few"]; key = "key"; max_state = "6MB"; }}; }};
        sinks = {{ out = {{ use = "file"; path = "out.jsonl"; from = "sorted"; {HERE} }}; }}; {FEW}""")
    weir.run(None, "--state", "alone", "--set", "many.rate=1e9")
    expected = sorted(weir.records(), key=lambda record: record["key"])
    (weir.folder / "out.jsonl").unlink()
    run_alone(weir, lambda: list(weir.folder.glob("pipeline.state/held-*")))
    taken = saved(weir, "many")
    workers.command("import")
    assert not list(weir.folder.glob("pipeline.state/held-*"))
    run_workers(workers, has_taken("many", taken + 1))
    workers.command("export")
    assert len(list(weir.folder.glob("pipeline.state/held-*"))) == 3
    weir.run(None, "--set", "many.rate=1e9")
    assert sorted(weir.records(), key=lambda record: record["key"]) == expected and len(expected) == count + 1


def test_an_outbox_that_waits_for_its_server(weir, server):
    with closing(NatsServer(weir.folder / "other")) as other:
        weir.write("in.jsonl", records := [{"n": n} for n in range(100)])
        workers = Workers(weir, server.url, f"""
            sources = {{ input = {{ use = "file"; path = "in.jsonl"; {FOLLOWED} }}; }};
            sinks = {{ out = {{ use = "nats"; url = "{other.url}"; stream = "out"; }}; }}; {FEW}""")
        process = weir.start()
        eventually(lambda: saved(weir, "out") == 100)
        process.kill()
        process.wait()
        workers.command("import")
        assert not (weir.folder / "pipeline.state/stage-out").exists()
        workers.command("export")
        other.start()
        run_alone(weir, lambda: other.count("out") >= 100)
        assert other.records("out") == records


WAITS = """return function(r, ctx)
  while not io.open("go") do weir.sleep(10) end
  ctx.state.count = (ctx.state.count or 0) + 1
  return { k = r.k, count = ctx.state.count }
end"""


def test_waiting_calls_go_to_the_shard_of_their_key(weir, server):
    weir.write("waits.lua", WAITS)
    weir.write("in.jsonl", [{"k": k} for k in range(10)])
    waits = 'waits = { use = "./waits.lua"; key = "k"; timeout = "1h"; trusted = true; };'
    workers = Workers(weir, server.url, pipeline(waits, FOLLOWED, HERE) + FEW)
    process = weir.start()
    eventually(lambda: saved(weir, "waits") == 10)
    process.kill()
    process.wait()
    for action in "import", "export", "import":
        workers.command(action)
    weir.write("go", "")
    weir.append("in.jsonl", [{"k": k} for k in range(10)])
    workers.start(*PINNED)
    eventually(lambda: len(weir.records()) >= 20)
    assert sorted((r["k"], r["count"]) for r in weir.records()) == [(k, n) for k in range(10) for n in (1, 2)]


# A key's first record starts its watch and sets a timer. Each record and timer tells how the watch stands.
WATCH = """#include <weir.h>
static void tell(weir_host *host, int64_t time, int64_t timer) {
    int64_t start = *(int64_t *)weir_state(host);
    weir_record *record = weir_record_new(host, weir_shape_of(host, (weir_text[]){{"age", 3}, {"timer", 5}}, 2));
    record->values[0] = weir_int(time - start);
    record->values[1] = weir_int(timer ? timer - start : 0);
    weir_emit(host, NULL, record);
}
static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    int64_t *start = weir_state(host);
    if (!start[1]++) /* counts the records */
        weir_timer_set(host, WEIR_QUIET_CLOCK, (*start = weir_arrived(host)) + 1000, 0);
    tell(host, weir_arrived(host), 0);
    return WEIR_OK;
}
static weir_status on_timer(void *self, weir_host *host, const weir_timer *timer) {
    tell(host, weir_now(host, WEIR_QUIET_CLOCK), timer->time);
    return WEIR_OK;
}
static const weir_plugin watch = {WEIR_DESCRIPTOR, .kind = WEIR_TRANSFORM, .traits = WEIR_KEYED, .name = "watch",
    .summary = "", .options = (const weir_option[]){{0}}, .state = {2 * sizeof(int64_t)}, .process = process,
    .on_timer = on_timer};
WEIR_EXPORT(&watch)
"""


def test_each_key_keeps_its_quiet_clock_and_each_record_its_origin(weir, server):
    weir.compile("watch", WATCH)
    weir.write("fails.lua", 'return function(r) if r.bad then error("bad") end end')
    names = "behind", "ahead"
    workers = Workers(weir, server.url, FEW + "".join(
        f"{section} = {{ " + " ".join(stages.replace("X", name) for name in names) + " };" for section, stages in (
            ("sources", f'X = {{ use = "file"; path = "X.jsonl"; time = "ts"; {FOLLOWED} }};'),
            ("transforms", 'X_watch = { use = "watch"; from = "X"; key = "k"; };'
                           'X_held = { use = "./fails.lua"; from = "X"; key = "k"; };'),
            ("sinks", f'X_out = {{ use = "file"; path = "X-out.jsonl"; from = "X_watch"; {HERE} }};'))))
    weir.write("behind.jsonl", [{"k": 1, "ts": T0, "bad": True}])
    weir.write("ahead.jsonl", [{"k": 1, "ts": T0, "bad": True}])
    first = workers.start(*PINNED, "--parts", "ahead,ahead_watch,ahead_held,ahead_out")
    eventually(lambda: len(weir.records("ahead-out.jsonl")) == 2)
    workers.stop(first)
    weir.append("ahead.jsonl", [{"k": 2, "ts": T0}])
    run_workers(workers, lambda status: has_taken("ahead", 2)(status) and has_taken("behind", 1)(status))
    workers.command("export")

    for name in names:
        weir.append(f"{name}.jsonl", [{"k": 1, "ts": T0 + 60_000}])
    run_alone(weir, lambda: len(weir.records("ahead-out.jsonl")) == 5 and len(weir.records("behind-out.jsonl")) == 3 and
              len(weir.rejected()) == 2)
    ahead, behind = weir.records("ahead-out.jsonl"), weir.records("behind-out.jsonl")
    assert [told["timer"] for told in ahead + behind if told["timer"]] == [1000] * 3
    assert all(told["age"] >= told["timer"] for told in ahead + behind)
    assert [told["age"] for told in ahead if not told["timer"]][-1] >= ahead[1]["age"]
    assert sorted(rejected["where"] for rejected in weir.rejected()) == ["ahead.jsonl:1", "behind.jsonl:1"]


@pytest.fixture
def counting(weir, server):
    """One machine has counted a passenger on each of five buses."""
    weir.write("load.lua", buses.LOAD)
    workers = Workers(weir, server.url, pipeline(LOAD, FOLLOWED, HERE) + FEW)
    board(weir)
    run_alone(weir, lambda: len(weir.records()) == 5)
    return workers


def board(weir):
    weir.append("in.jsonl", [{"bus": bus, "boarded": 1, "alighted": 0} for bus in range(5)])


def check_loads(weir, total):
    eventually(lambda: len(weir.records()) >= 5 * total)
    assert sorted(record["load"] for record in weir.records()) == sorted([*range(1, total + 1)] * 5)


def test_only_the_side_that_has_the_state_runs(weir, counting):
    assert "weir cluster import" in counting.run(1, *PINNED, exit=2)[0].log()
    assert "no worker has run" in counting.command("export", exit=1).stderr
    weir.copy(weir.folder / "pipeline.state", "copy")
    for change, words in (('key = "bus"', 'key = "boarded"'), "has been changed"), (("load =", "new ="), "no longer"):
        weir.write("edited.conf", weir.text("pipeline.conf").replace(*change))
        assert words in weir.command("cluster", "import", "edited.conf", "--state", "copy", "--cluster", counting.url,
                                     exit=1).stderr
    counting.command("import")
    assert "`weir cluster export`, or start over with --fresh" in weir.run(exit=2).stderr

    def with_state(action, folder):
        return weir.command("cluster", action, "pipeline.conf", "--cluster", counting.url, "--state", folder,
                            exit=1).stderr

    assert "has state for" in with_state("import", "copy")
    assert "the state of another run" in with_state("export", "copy")
    board(weir)
    reader = counting.start(*PINNED, "--parts", "input")
    counting.when(has_taken("input", 10), "the source")
    assert "still has a lease" in with_state("export", "other")
    counting.stop(reader)
    assert 'records wait in the buffer into "load"' in counting.command("export", exit=1).stderr
    run_workers(counting, has_taken("load", 10))
    counting.command("export")
    assert "pipeline.state on " in counting.run(1, *PINNED, "--state", "other", exit=2)[0].log()
    assert "pipeline.state on " in with_state("export", "other")
    assert "pipeline.state on " in counting.command("status", exit=1).stderr
    board(weir)
    weir.start()
    check_loads(weir, 3)


def cut_short(workers, action, syncs):
    """Kills the command when it comes to sync a checkpoint or its folder so often. False if it ends before that."""
    state = workers.weir.folder / "pipeline.state"
    done = subprocess.run(["strace", "-o", os.devnull, "-P", state, "-P", state / "checkpoint-next",
                           f"--inject=fsync:signal=KILL:when={syncs}", workers.weir.program, "cluster", action,
                           "pipeline.conf", "--cluster", workers.url], cwd=workers.weir.folder, capture_output=True,
                          env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}, timeout=PATIENCE)
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return done.returncode != 0


def test_either_way_can_be_cut_short_and_repeated(weir, counting):
    def is_here():
        return ", running" in weir.command("state", "pipeline.conf").stdout

    def is_away():
        return "records in" not in weir.command("state", "pipeline.conf").stdout and counting.status()

    weir.write("pipeline.conf", weir.text("pipeline.conf").replace("shards = 3", "shards = 1"))
    state = weir.command("state", "export", "pipeline.conf").stdout
    for syncs in itertools.count(2):  # the first comes before any change
        cuts = 0
        for action, is_done in ("import", is_away), ("export", is_here):
            cuts += cut_short(counting, action, syncs)
            assert not (is_here() and counting.status())
            if not is_done():
                counting.command(action)
        assert weir.command("state", "export", "pipeline.conf").stdout == state
        if not cuts:
            break
    assert syncs > 6
    board(weir)
    weir.start()
    check_loads(weir, 2)
