"""Edits while a pipeline runs, and folders of pipelines."""
import contextlib
import json
import signal
import subprocess
import threading

import pytest

from harness import PATIENCE, T0, eventually, pipeline

COUNTER = """return function(record, ctx)
  ctx.state.count = (ctx.state.count or 0) + 1
  record.count, record.version = ctx.state.count, %d
  return record
end
"""
STAMP = """
#include <weir.h>
struct stamp { weir_field *field; };
static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    ((struct stamp *)self)->field = weir_field_named(host, "version", WEIR_OPTIONAL);
    return WEIR_OK;
}
static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        weir_emit(host, &rows[i], weir_set(host, rows[i].record, ((struct stamp *)self)->field, weir_int(%d)));
    return WEIR_OK;
}
static const weir_plugin plugin = {WEIR_DESCRIPTOR, .kind = WEIR_TRANSFORM, .name = "stamp",
                                   .self_size = sizeof(struct stamp), .configure = configure, .process = process};
WEIR_EXPORT(&plugin)
"""
TABLE = 'tables = { t = { use = "file"; path = "t.csv"; key = "k"; refresh = "change"; }; };'
GATED = 's = { use = "./s.lua"; trusted = true; };'
GATE = """local function gate()
  io.open("reached", "w"):close()
  while not os.rename("opened", "opened") do end
end
"""


def live(transforms="", source="", **files):
    return 'checkpoint = "10ms";' + pipeline(transforms, "follow = true;" + source, **files)


def passes(weir, record, input="in.jsonl", output="out.jsonl"):
    """Sends a record, and gives what comes out for it."""
    count = len(weir.records(output))
    weir.append(input, [record])
    return eventually(lambda: weir.records(output)[count:], "the record")[-1]


def logged(weir, text, times=1):
    eventually(lambda: weir.text("stderr").count(text) >= times, text)


@contextlib.contextmanager
def at_gate(weir):
    """Holds a script at its first call of gate()."""
    eventually((weir.folder / "reached").exists, "the script")
    yield
    weir.write("opened", "")


def start_folder(weir, *arguments):
    with open(weir.folder / "stderr", "ab") as stderr:
        weir.started.append(subprocess.Popen([weir.program, "run", "all", *arguments], cwd=weir.folder, stderr=stderr))
    return weir.started[-1]


@pytest.mark.parametrize("how", ["signal", "watch"])
def test_quick_edits_under_load_leave_no_gap_and_no_duplicate(weir, how):
    weir.write("count.lua", COUNTER % 0)
    weir.write("in.jsonl", "")
    run = weir.start(live('count = { use = "./count.lua"; };'), *["--watch"] * (how == "watch"))
    passes(weir, {"n": 0})
    done, sent = threading.Event(), [1]

    def feed():
        while not done.wait(0.002):
            weir.append("in.jsonl", [{"n": sent[0] + i} for i in range(20)])
            sent[0] += 20

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        for version in range(1, 21):
            weir.write("next.lua", "return function(" if version == 9 else COUNTER % version)
            (weir.folder / "next.lua").replace(weir.folder / "count.lua")
            if how == "signal":
                run.send_signal(signal.SIGHUP)
            if version == 9:
                logged(weir, "the edit is refused")
            done.wait(0.02 * (version % 3))
        eventually(lambda: '"version":20' in weir.text(), "the last version")
    finally:
        done.set()
        feeder.join()
    eventually(lambda: weir.text().count("\n") == sent[0], "every record")
    weir.stop(run)
    records = weir.records()
    assert [(record["n"], record["count"]) for record in records] == [(n, n + 1) for n in range(sent[0])]
    versions = [record["version"] for record in records]
    assert versions == sorted(versions) and {0, 20} <= set(versions) and 9 not in versions
    assert "count.lua:1" in weir.text("stderr")


def test_a_reload_fires_no_window_even_with_drain(weir):
    window = 'w = { use = "window"; size = "1m"; aggregate = { n = "count()"; }; };'
    weir.write("in.jsonl", [{"ts": T0}])
    run = weir.start(live(window, 'time = "ts";'), "--drain")
    eventually(lambda: list((weir.folder / "pipeline.state").glob("checkpoint-0*")), "a checkpoint")
    weir.write("pipeline.conf", live(window + 'tag = { use = "set"; fields = { v = "2"; }; };', 'time = "ts";'))
    run.send_signal(signal.SIGHUP)
    logged(weir, "reloading")
    weir.append("in.jsonl", [{"ts": T0 + 1}])
    assert passes(weir, {"ts": T0 + 70_000})["v"] == 2
    weir.stop(run)
    assert [record["n"] for record in weir.records()] == [2, 1]


@pytest.mark.parametrize("edit, cause", [
    (('key = "a"', 'key = "b"'), "its state was saved for"),
    (("out.jsonl", "in.jsonl/out.jsonl"), "out: "),
    (("checkpoint", 'state = "elsewhere"; checkpoint'), "another state folder"),
    (("sources", 'tables = { t = { use = "file"; path = "none.csv"; key = "k"; }; }; sources'), "none.csv"),
])
def test_an_edit_that_cannot_run_leaves_the_old_version_running(weir, edit, cause):
    conf = live('count = { use = "./count.lua"; key = "a"; };')
    weir.write("count.lua", COUNTER % 1)
    weir.write("in.jsonl", "")
    run = weir.start(conf)
    passes(weir, {"a": 1, "b": 1})
    weir.write("count.lua", COUNTER % 2)
    weir.write("pipeline.conf", conf.replace(*edit))
    run.send_signal(signal.SIGHUP)
    logged(weir, "the edit is refused")
    assert cause in weir.text("stderr")
    assert passes(weir, {"a": 1}) == {"a": 1, "count": 2, "version": 1}
    weir.stop(run)


def test_a_library_may_be_written_over_while_it_runs(weir):
    weir.compile("second", STAMP % 2)
    weir.compile("stamp", STAMP % 1)
    weir.write("in.jsonl", "")
    run = weir.start(live('s = { use = "stamp"; };'), "--watch")
    assert passes(weir, {})["version"] == 1
    weir.write("plugins/stamp.so", "not yet")
    logged(weir, "cannot load plugins/stamp.so")
    assert passes(weir, {})["version"] == 1
    weir.write("plugins/stamp.so", (weir.folder / "plugins/second.so").read_bytes())
    logged(weir, "reloading")
    assert passes(weir, {})["version"] == 2
    weir.stop(run)


@pytest.mark.parametrize("follow", ["true", "false"])
def test_a_pipe_allows_no_reload_since_it_would_cut_a_record_in_two(weir, follow):
    run = weir.start(pipeline(input="-", source=f"follow = {follow};", sink="exactly_once = false;"),
                     stdin=subprocess.PIPE)
    run.stdin.write(b'{"n":1}\n{"n":2')
    run.stdin.flush()
    eventually(weir.records, "the first record")
    run.send_signal(signal.SIGHUP)
    logged(weir, "allows no reload")
    run.communicate(b"3}\n", PATIENCE)
    assert (run.returncode, weir.records()) == (0, [{"n": 1}, {"n": 23}])


def test_the_pipeline_file_may_be_a_pipe(weir):
    weir.write("in.jsonl", [{"n": 1}])
    conf = 'name = "piped";' + pipeline(input=weir.folder / "in.jsonl", output=weir.folder / "out.jsonl")
    log = weir.command("run", "/dev/stdin", "--state", "state", "--log-format", "json", stdin=conf).stderr
    assert weir.records() == [{"n": 1}] and '"pipeline":"piped"' in log


@pytest.mark.parametrize("trusted", ["true", "false"])
def test_a_module_is_watched_and_the_old_version_keeps_its_own(weir, trusted):
    conf = live(f's = {{ use = "./s.lua"; trusted = {trusted}; }};')
    weir.write("s.lua", "local v = require('lib.v') return function() return { v = v } end")
    weir.write("lib/v.lua", "return 1")
    weir.write("in.jsonl", "")
    run = weir.start(conf, *["--watch"] * (trusted == "true"))
    assert passes(weir, {}) == {"v": 1}
    weir.write("lib/v.lua", "return 2")
    if trusted == "true":
        logged(weir, "reloading")
    else:
        weir.write("pipeline.conf", conf.replace("out.jsonl", "in.jsonl/out.jsonl"))
        run.send_signal(signal.SIGHUP)
        logged(weir, "the edit is refused")
    assert passes(weir, {}) == {"v": 2 if trusted == "true" else 1}


def test_a_reload_while_a_table_is_broken_keeps_the_rows_that_were_good(weir):
    weir.write("t.csv", "k,v\n1,a\n")
    weir.write("in.jsonl", "")
    run = weir.start(TABLE + live('l = { use = "lookup"; table = "t"; };'))
    assert passes(weir, {"k": 1})["v"] == "a"
    weir.write("t.csv", "x,y\n1,b\n")
    run.send_signal(signal.SIGHUP)
    logged(weir, "the edit is refused")
    assert passes(weir, {"k": 1})["v"] == "a"
    weir.write("t.csv", "k,v\n1,c\n")
    eventually(lambda: passes(weir, {"k": 1})["v"] == "c", "the mended table")
    weir.stop(run)


@pytest.mark.parametrize("step, edit", [("close", ""), ("open", "error('no')")])
def test_a_stop_in_the_middle_of_a_reload_still_drains(weir, step, edit):
    script = GATE + "return { process = function(r) return r end, %s = function() gate() %s end }"
    window = 'w = { use = "window"; size = "1m"; aggregate = { n = "count()"; }; };'
    weir.write("s.lua", script % ("close", "") if step == "close" else "return function(r) return r end")
    weir.write("t.csv", "k,v\n1,a\n")
    weir.write("in.jsonl", [{"ts": T0}])
    run = weir.start(TABLE + live(GATED + window, 'time = "ts";'), "--drain")
    eventually(lambda: list((weir.folder / "pipeline.state").glob("checkpoint-0*")), "a checkpoint")
    weir.write("s.lua", script % (step, edit))
    run.send_signal(signal.SIGHUP)
    with at_gate(weir):
        run.terminate()
        logged(weir, "stopping at a checkpoint")
    assert run.wait(PATIENCE) == 0 and [record["n"] for record in weir.records()] == [1]


def test_a_reload_that_meets_the_end_does_not_run_the_pipeline_again(weir):
    weir.write("s.lua", GATE + "return { process = function(r) return r end, close = function() gate() end }")
    weir.write("in.jsonl", [{"n": 1}])
    run = weir.start(pipeline(GATED, output="-"), stdout=subprocess.PIPE)
    with at_gate(weir):
        weir.write("s.lua", "io.open('read', 'w'):close() return function(r) return r end")
        run.send_signal(signal.SIGHUP)
        eventually((weir.folder / "read").exists, "the new version to be read")
    assert run.communicate(timeout=PATIENCE)[0] == b'{"n":1}\n'


def test_a_signal_while_the_files_are_first_read_is_not_lost(weir):
    weir.write("s.lua", GATE + "gate() " + COUNTER % 1)
    weir.write("in.jsonl", "")
    run = weir.start(live(GATED))
    with at_gate(weir):
        weir.write("s.lua", COUNTER % 2)
        run.send_signal(signal.SIGHUP)
    eventually(lambda: passes(weir, {})["version"] == 2, "the edit")


def test_signals_during_the_exit_do_not_change_its_status(weir):
    weir.write("in.jsonl", "")
    for _ in range(5):
        run = weir.start(live())
        passes(weir, {})
        run.terminate()
        while run.poll() is None:
            run.send_signal(signal.SIGHUP)
        assert run.returncode == 0


def test_in_a_folder_one_failure_leaves_the_others_running(weir):
    weir.write("all/in.jsonl", [{"n": 1}])
    weir.write("all/good.conf", live(output="good.jsonl"))
    weir.write("all/failing.conf", pipeline(input="none.jsonl"))
    weir.write("all/invalid.conf", "sources = {")
    run = start_folder(weir)
    logged(weir, "[failing] weir: ")
    logged(weir, "[invalid] all/invalid.conf:1")
    eventually(lambda: weir.records("all/good.jsonl"), "the first record")
    assert passes(weir, {"n": 2}, "all/in.jsonl", "all/good.jsonl") == {"n": 2}
    weir.stop(run, exit=1)


def test_dropping_a_pipeline_and_then_its_plugin_into_the_folder_is_enough(weir):
    weir.write("all/in.jsonl", [{"n": 1}])
    weir.write("all/first.conf", live(output="first.jsonl"))
    run = start_folder(weir)
    eventually(lambda: weir.records("all/first.jsonl"), "the first pipeline")
    weir.write("all/second.conf", live('c = { use = "counter"; };', output="second.jsonl"))
    logged(weir, 'there is no transform "counter"')
    weir.write("all/plugins/counter.lua", COUNTER % 7)
    assert eventually(lambda: weir.records("all/second.jsonl")) == [{"n": 1, "count": 1, "version": 7}]
    weir.stop(run)


def test_a_watched_folder_may_be_empty_and_a_pipeline_may_leave_and_come_back(weir):
    weir.write("all/in.jsonl", [{"n": 1}])
    assert "no .conf file" in weir.command("run", "all", exit=2).stderr
    run = start_folder(weir, "--watch", "--fresh", "--state", "states")
    conf = weir.write("all/a.conf", live())
    eventually(lambda: weir.records("all/out.jsonl"), "the first record")
    conf.unlink()
    logged(weir, "stopped after")
    (weir.folder / "all/link.conf").symlink_to("nowhere")
    logged(weir, "cannot read all/link.conf")
    (weir.folder / "all/link.conf").unlink()
    logged(weir, "all/link.conf is gone")
    weir.append("all/in.jsonl", [{"n": 2}])
    weir.write("all/a.conf", live())
    eventually(lambda: len(weir.records("all/out.jsonl")) > 1, "the second record")
    weir.stop(run)
    assert weir.records("all/out.jsonl") == [{"n": 1}, {"n": 2}] and (weir.folder / "states/a").is_dir()


def test_a_folder_of_pipelines_that_end_ends_and_logs_whose_each_line_is(weir):
    weir.write("all/in.jsonl", '{"n":1}\nbroken\n')
    for name in "ab":
        weir.write(f"all/{name}.conf", pipeline(output=f"{name}.jsonl"))
    entries = map(json.loads, weir.command("run", "all", "--log-format", "json", "--quiet", exit=3).stderr.splitlines())
    assert sorted((entry["pipeline"], entry["level"]) for entry in entries) == [("a", "warning"), ("b", "warning")]
    assert weir.records("all/a.jsonl") == weir.records("all/b.jsonl") == [{"n": 1}]
