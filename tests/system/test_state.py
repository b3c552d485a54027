"""Checkpoints: resuming, restarting, changing a pipeline, damage, and `weir state`."""
import ctypes
import json
import random
import shutil
import struct
import time

import pytest

from harness import PATIENCE, T0, eventually, pipeline

TALLY = "return function(r, ctx) ctx.state.n = (ctx.state.n or 0) + 1; return { key = r.key, n = ctx.state.n } end"
KEYED = 'tally = { use = "./tally.lua"; key = "key"; };'
WINDOW = 'w = { use = "window"; key = "key"; size = "1m"; aggregate = { n = "count()"; }; };'
FOLLOW = "follow = true;"
TIMED = 'follow = true; time = "ts";'


def checkpoints(weir):
    return sorted((weir.folder / "pipeline.state").glob("checkpoint-[0-9]*"))


def records_saved(weir):
    rows = [line.split() for line in weir.command("state", "show", "pipeline.conf").stdout.splitlines()]
    return sum(int(row[1].replace(",", "")) for row in rows if row[:1] == ["input"])


def feed(weir, conf, records, *arguments):
    """Runs until a checkpoint has these further records, and stops."""
    weir.write("tally.lua", weir.text("tally.lua") or TALLY)
    weir.append("in.jsonl", records)
    process = weir.start(conf + 'checkpoint = "10ms";', *arguments)
    total = len(weir.text("in.jsonl").splitlines())
    eventually(lambda: process.poll() is not None or records_saved(weir) == total, "a checkpoint")
    weir.stop(process)


def exported(weir, *words):
    return [json.loads(line) for line in weir.command("state", "export", "pipeline.conf", *words).stdout.splitlines()]


def test_state_outlasts_added_stages_an_edited_script_and_other_threads(weir):
    keys = [{"key": key} for key in range(300)]
    feed(weir, pipeline(KEYED, source=FOLLOW), keys, "--threads", 1)
    feed(weir, pipeline('all = { use = "filter"; where = "true"; };' + KEYED, source=FOLLOW), keys, "--threads", 5)
    weir.write("tally.lua", TALLY.replace("+ 1", "+ 10"))
    feed(weir, pipeline(KEYED, source=FOLLOW), keys, "--threads", 2)
    assert weir.records() == [{"key": key, "n": n} for n in (1, 2, 12) for key in range(300)]


@pytest.mark.parametrize("changed, words", [
    (WINDOW.replace("1m", "2m"), "size=2m"), (WINDOW.replace('key = "key"', 'key = "ts"'), "key=ts"),
    (WINDOW.replace("w =", "v ="), "no longer in the pipeline"),
    ('w = { use = "filter"; where = "true"; };', "keep any"),
])
def test_a_change_that_the_state_does_not_fit_is_refused_until_it_is_reset(weir, changed, words):
    feed(weir, pipeline(WINDOW, source=TIMED), [{"key": 1, "ts": T0}])
    stderr = weir.run(pipeline(changed, source=TIMED), exit=2).stderr
    assert "w: " in stderr and words in stderr and "unread" not in stderr
    weir.command(*stderr.split("with: weir ")[1].split())
    feed(weir, pipeline(changed, source=TIMED), [{"key": 2, "ts": T0 + 1}], "--drain")
    assert [record.get("n", 1) for record in weir.records()] == [1]  # the source has kept its place


def test_the_same_options_spelt_otherwise_are_no_change(weir):
    feed(weir, pipeline(WINDOW, source=TIMED), [{"key": 1, "ts": T0}])
    feed(weir, pipeline(WINDOW.replace('"1m"', '"60s"').replace('"key"', '["key"]'), source=TIMED),
         [{"key": 1, "ts": T0 + 1}], "--drain")
    assert [record["n"] for record in weir.records()] == [2]


def test_a_stop_leaves_windows_open_and_drain_fires_them(weir):
    conf = pipeline(WINDOW, source=TIMED)
    feed(weir, conf, [{"key": 1, "ts": T0}])
    assert weir.records() == []
    feed(weir, conf, [{"key": 1, "ts": T0 + 1}], "--drain")
    feed(weir, conf, [{"key": 1, "ts": T0 + 2}, {"key": 1, "ts": T0 + 120_000}])
    assert [record["n"] for record in weir.records()] == [2, 1]


def test_many_incremental_checkpoints_keep_the_state_and_retire_their_files(weir):
    weir.write("tally.lua", "return function(r, ctx) ctx.state.v = r.v; ctx.state.pad = r.v and ('x'):rep(100) end")
    conf = pipeline(KEYED, source=FOLLOW) + 'checkpoint = "1ms";'
    chance, model, total, most_files = random.Random(5), {}, 0, 0
    weir.write("in.jsonl", "")
    for threads in (1, 3, 2):
        process = weir.start(conf, "--threads", threads)
        for turn in range(25):
            keys = chance.sample(range(6000), 150 if model else 6000)
            changes = [{"key": str(key), "v": chance.choice([None, total + 1, total + 2])} for key in keys]
            model.update((change["key"], change["v"]) for change in changes)
            weir.append("in.jsonl", changes)
            total += len(changes)
            eventually(lambda: records_saved(weir) == total)
            most_files = max(most_files, len(checkpoints(weir)))
        weir.stop(process)
        assert {line["key"]: line["state"]["v"] for line in exported(weir, "tally")} == {
            key: v for key, v in model.items() if v}
    assert 1 < most_files < 20


def test_ttl_counts_event_time_since_a_keys_last_record(weir):
    weir.write("tally.lua", TALLY)
    seconds = {"busy": range(0, 100, 9), "rare": (0, 9, 30, 31, 99)}
    records = [{"key": key, "ts": T0 + 1000 * second} for key in seconds for second in seconds[key]]
    weir.write("in.jsonl", sorted(records, key=lambda record: record["ts"]))
    for disorder in ('out_of_order = "0s";', 'out_of_order = "40s";', ""):
        weir.run(pipeline(KEYED.replace("key =", 'ttl = "10s"; key ='), source=f'time = "ts"; {disorder}'))
        assert [r["n"] for r in weir.records() if r["key"] == "rare"] == [1, 2, 1, 2, 1]
        assert [r["n"] for r in weir.records() if r["key"] == "busy"] == list(range(1, 13))


def test_the_state_budget_names_the_stage_and_a_ttl_keeps_within_it(weir):
    weir.write("tally.lua", TALLY)
    weir.write("in.jsonl", [{"key": n, "ts": T0 + n} for n in range(200_000)])
    conf = pipeline(KEYED.replace("key =", 'max_state = "8MB"; key ='), source='time = "ts"; out_of_order = "0s";')
    assert "tally: its state has outgrown 8MB" in weir.run(conf, exit=1).stderr
    weir.run(conf, "--fresh", "--set", "tally.ttl=1s")
    assert len(weir.records()) == 200_000


FLAKY = """
return function(r, ctx)
  if r.n % 1000 == 0 then error("bad") end
  if r.n == 2500 and not io.open("failed") then io.open("failed", "w"):close(); weir.fail("once") end
  ctx.state.sum = (ctx.state.sum or 0) + r.n
  return { sum = ctx.state.sum }
end"""


@pytest.mark.parametrize("checkpoint", ["1h", "1ms"])
def test_a_failed_stage_restarts_from_the_last_checkpoint(weir, checkpoint):
    weir.write("flaky.lua", FLAKY)
    stderr = weir.run('sources = { g = { use = "generate"; count = 3000; rate = 20000; }; };'
                      'transforms = { f = { use = "./flaky.lua"; trusted = true; }; };'
                      f'sinks = {{ out = {{ use = "file"; path = "out.jsonl"; }}; }}; checkpoint = "{checkpoint}";',
                      exit=3).stderr
    assert "once; restarting" in stderr
    assert (len(weir.records()), weir.records()[-1]) == (2997, {"sum": sum(range(3000)) - 3000})
    assert [error["record"]["n"] for error in weir.rejected()] == [1000, 2000, 3000]
    assert ["f", "3,000", "2,997", "3", "0"] in [line.split() for line in stderr.splitlines()]


def test_restarts_back_off_and_end(weir):
    weir.write("in.jsonl", [{}])
    weir.write("doomed.lua", 'return function() weir.fail("always") end')
    conf = pipeline('d = { use = "./doomed.lua"; };') + "restarts = 2;"
    stderr = weir.run(conf, exit=1).stderr
    assert "in 100ms" in stderr and "in 200ms" in stderr and "giving up after 2 restarts" in stderr
    assert "cannot be read again" in weir.run(conf, "--set", "input.path=-", stdin="{}\n", exit=1).stderr


def test_a_run_that_ended_is_repeated_only_into_files(weir):
    weir.write("in.jsonl", [{"n": 1}])
    weir.write("log.lua", 'return { write = function(r) io.open("log", "a"):write(r.n):close() end }')
    conf = ('sources = { input = { use = "file"; path = "in.jsonl"; }; };'
            'sinks = { out = { use = "./log.lua"; trusted = true; }; };')
    weir.run(conf)
    assert "--fresh" in weir.run().stderr
    assert weir.text("log") == "1"
    weir.run(None, "--fresh")
    assert weir.text("log") == "11"


def test_a_second_run_on_the_same_state_is_refused(weir):
    weir.write("in.jsonl", [{"n": 1}])
    process = weir.start(pipeline(source=FOLLOW) + 'checkpoint = "10ms";')
    eventually(weir.records)
    for words in (["run", "pipeline.conf"], ["run", "pipeline.conf", "--fresh"], ["state", "reset", "pipeline.conf"]):
        assert "locked by another run" in weir.command(*words, exit=1).stderr
    weir.stop(process)
    assert weir.records() == [{"n": 1}]


def test_damage_anywhere_in_a_checkpoint_is_refused_and_changes_nothing(weir):
    conf = pipeline(KEYED, source=FOLLOW)
    feed(weir, conf, [{"key": key} for key in range(3)])
    newest, output = checkpoints(weir)[-1], weir.text()
    sound = newest.read_bytes()
    for at in [*range(0, len(sound), 37), len(sound) - 1]:
        for damaged in (sound[:at], sound[:at] + bytes([sound[at] ^ 0x40]) + sound[at + 1:]):
            newest.write_bytes(damaged)
            stderr = weir.run(exit=1).stderr
            assert newest.name in stderr and "damaged" in stderr
    assert weir.text() == output and checkpoints(weir)[-1] == newest
    newest.write_bytes(sound)
    feed(weir, conf, [{"key": 0}])
    assert weir.records()[3:] == [{"key": 0, "n": 2}]
    checkpoints(weir)[-1].write_bytes(b"")
    weir.run(pipeline(KEYED), "--fresh")
    assert len(weir.records()) == 4


def test_state_is_shown_exported_backed_up_and_reset(weir):
    conf = pipeline(KEYED.replace("key =", 'order = "arrival"; key =') + WINDOW, source=TIMED)
    feed(weir, conf, [{"key": "b", "ts": T0}, {"key": "a", "ts": T0}, {"key": "b", "ts": T0}])
    shown = weir.command("state", "pipeline.conf").stdout
    assert ["tally", "3", "2", "2024-05-01T07:59:54.999Z"] in [line.split()[:4] for line in shown.splitlines()]
    state = exported(weir, "tally")
    assert state == [{"stage": "tally", "key": "a", "state": {"n": 1}},
                     {"stage": "tally", "key": "b", "state": {"n": 2}}]
    assert exported(weir, "w")[0]["timers"] == [{"clock": "event", "time": "2024-05-01T08:00:59.999Z"}]
    assert 'did you mean "tally"?' in weir.command("state", "reset", "pipeline.conf", "taly", exit=2).stderr

    weir.command("state", "backup", "pipeline.conf", "copy")
    assert "already" in weir.command("state", "backup", "pipeline.conf", "copy", exit=1).stderr
    weir.command("state", "reset", "pipeline.conf", "tally")
    assert {line["stage"] for line in exported(weir)} - {"out"} == {"input", "w"}
    shutil.rmtree(weir.folder / "pipeline.state")
    assert exported(weir, "tally", "--state", "copy") == state


def test_the_state_of_parse_can_be_reset(weir):
    conf = pipeline(source=FOLLOW + 'parse = "./tally.lua";')
    feed(weir, conf, [{"key": 1}])
    weir.command("state", "reset", "pipeline.conf", "input.parse")
    feed(weir, conf, [{"key": 2}])
    assert weir.records() == [{"key": 1, "n": 1}, {"key": 2, "n": 1}]


def test_state_can_be_read_while_a_run_retires_its_files(weir):
    weir.write("tally.lua", TALLY)
    weir.start('sources = { input = { use = "generate"; rate = 2000; fields = { key = "1"; }; }; };'
               f'transforms = {{ {KEYED} }}; sinks = {{ out = {{ use = "file"; path = "out.jsonl"; }}; }};'
               'checkpoint = "1ms";')
    eventually(weir.records, "a checkpoint")
    for attempt in range(40):
        assert len(exported(weir, "tally")) == 1
        weir.command("state", "backup", "pipeline.conf", f"copy-{attempt}")


def test_short_runs_retire_old_files_too(weir):
    weir.write("tally.lua", 'return function(r, ctx) ctx.state.pad = ("x"):rep(100) end')
    conf = pipeline(KEYED, source=FOLLOW)
    feed(weir, conf, [{"key": key} for key in range(2000)], "--threads", 1)
    first = checkpoints(weir)[0]
    for _ in range(6):
        feed(weir, conf, [{"key": 0}], "--threads", 1)
    assert not first.exists()
    assert len(exported(weir, "tally")) == 2000


def test_a_ttl_that_is_added_later_forgets_the_keys_from_before(weir):
    source = TIMED + 'out_of_order = "0s";'
    feed(weir, pipeline(KEYED, source=source), [{"key": "old", "ts": T0}])
    feed(weir, pipeline(KEYED.replace("};", 'ttl = "1s"; };'), source=source),
         [{"key": "new", "ts": T0 + 5000}, {"key": "old", "ts": T0 + 5000}])
    assert [record["n"] for record in weir.records()] == [1, 1, 1]


KEYED_SINK = """
#include <weir.h>

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    *(char *)weir_state(host) = 'x';
    return WEIR_OK;
}

static const weir_plugin plugin = {WEIR_DESCRIPTOR, .kind = WEIR_SINK, .name = "keyed", .traits = WEIR_KEYED,
                                   .state = {.size = 1}, .process = process};
WEIR_EXPORT(&plugin)
"""


def test_a_sinks_ttl_forgets_keys(weir):
    weir.compile("keyed", KEYED_SINK)
    feed(weir, f'sources = {{ input = {{ use = "file"; path = "in.jsonl"; {TIMED} }}; }};'
               'sinks = { out = { use = "keyed"; key = "key"; ttl = "1s"; }; };',
         [{"key": key, "ts": T0} for key in range(200)] + [{"key": "late", "ts": T0 + 60_000}] * 500)
    assert [line["key"] for line in exported(weir, "out")] == ["late"]


@pytest.mark.parametrize("timers", [
    f"ctx:timer({T0 + 10 ** 9}); ctx:timer(ctx.time - 1)",  # a far one that near ones keep overtaking
    f"ctx:timer({T0 + 10 ** 9} + r.ts % 20)",  # the same ones over and over
])
def test_a_few_timers_stay_small_however_often_they_are_set(weir, timers):
    weir.write("timers.lua", f"return {{ process = function(r, ctx) {timers} end, on_timer = function() end }}")
    weir.write("in.jsonl", [{"key": 1, "ts": T0 + n} for n in range(70_000)])
    weir.run(pipeline('t = { use = "./timers.lua"; key = "key"; max_state = "1MB"; };',
                      source='time = "ts"; out_of_order = "0s";'), "--threads", 1)


def test_a_restart_keeps_the_bad_rows_of_a_table(weir):
    weir.write("flaky.lua", FLAKY)
    weir.write("table.jsonl", [{"id": 1}, {"name": "no id"}])
    weir.write("in.jsonl", [{"n": 2500}])
    weir.run(pipeline('f = { use = "./flaky.lua"; trusted = true; };') +
             'tables = { t = { use = "file"; path = "table.jsonl"; key = "id"; }; }; checkpoint = "1h";', exit=3)
    assert [error["record"] for error in weir.rejected()] == [{"name": "no id"}]


def test_an_unsorted_input_larger_than_the_budget_spills_and_resumes_with_other_threads(weir):
    count = 60_000
    weir.write("tally.lua", "return function(r) return { n = r.n } end")
    conf = (f'sources = {{ input = {{ use = "generate"; count = {count}; rate = 20000; time = "ts";'
            f'  fields = {{ ts = "{T0} + n * 7919 % 5000"; key = "n % 50"; pad = "(\'x\'):rep(200)"; }}; }}; }};'
            'transforms = { tally = { use = "./tally.lua"; key = "key"; max_state = "8MB"; }; };'
            'sinks = { out = { use = "file"; path = "out.jsonl"; }; }; checkpoint = "10ms";')
    for threads, records in ((3, 10_000), (1, 25_000)):
        process = weir.start(conf, "--threads", threads)
        eventually(lambda: records_saved(weir) > records)
        process.kill()
        process.wait()
    assert list((weir.folder / "pipeline.state").glob("held-*"))
    weir.command("state", "backup", "pipeline.conf", "copy")
    assert "resuming" in weir.run(None, "--threads", 2, "--state", "copy", "--set", "input.rate=1e9").stderr
    assert [record["n"] for record in weir.records()] == sorted(range(1, count + 1), key=lambda n: n * 7919 % 5000)
    assert not list((weir.folder / "copy").glob("held-*"))


SLOW_TO_OPEN = """return {
  open = function() io.open("opening", "w"):close(); while not io.open("go") do end end,
  process = function(r) return r end,
}"""


def test_a_checkpoint_before_the_first_read_keeps_the_files_that_hold_the_watermark(weir):
    weir.write("slow.lua", SLOW_TO_OPEN)
    weir.write("in-1.jsonl", [{"key": 1, "ts": T0 + 600_000}] * 2)
    weir.write("in-2.jsonl", [{"key": 1, "ts": T0}])
    process = weir.start(pipeline('slow = { use = "./slow.lua"; trusted = true; };' + WINDOW, input="in-*.jsonl",
                                  source='time = "ts"; out_of_order = "0s";'))
    eventually((weir.folder / "opening").exists, "the script to open")
    process.terminate()
    time.sleep(0.2)  # nothing shows that the signal has been handled
    weir.write("go", "")
    assert process.wait(PATIENCE) == 0
    weir.run()
    assert [record["n"] for record in weir.records()] == [1, 2]


@pytest.mark.parametrize("field, exit", [("kye", 1), ("key", 0)])
def test_a_field_that_no_record_had_before_a_stop_is_still_missed(weir, field, exit):
    conf = pipeline('m = { use = "map_fields"; map = { to = "kye"; }; }; d = { use = "delay"; by = "1s"; };')
    feed(weir, conf, [{"key": 1}])
    stderr = weir.run(conf.replace("kye", field), exit=exit).stderr
    assert ('the field "kye"; did you mean "key"?' in stderr) == bool(exit)


def test_a_window_without_bounds_keeps_nothing_of_a_key_that_has_fired(weir):
    conf = pipeline(WINDOW.replace('size = "1m"', 'triggers = { use = "count"; n = 2; }'), source=FOLLOW)
    feed(weir, conf, [{"key": key} for key in (1, 2, 1, 3, 3)])
    assert [line["key"] for line in exported(weir, "w")] == ["2"]
    feed(weir, conf, [{"key": 1}], "--drain")
    assert [(record["key"], record["n"]) for record in weir.records()] == [(1, 2), (3, 2), (1, 1), (2, 1)]


def forged(file, old, new):
    """A checkpoint with other bytes in the state of the stage `w`, and the right sizes and checksums."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype, xxh3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    result, rest = file[:16], file[16:]
    while rest:
        end = 16 + int.from_bytes(rest[:8], "little")
        body, rest = rest[16:end], rest[end:]
        body = body.replace(old, new, 1) if body.startswith(b"\1w") else body
        result += struct.pack("<QQ", len(body), xxh3(body, len(body))) + body
    assert result != file
    return result


@pytest.mark.parametrize("sound, damaged", [
    (b"\3\2\x10\3Zoo", b"\3\xfe\xff\xff\xff\xff\x7f\x10\3Zoo"),  # the count of collected values
    (b"\3\0\2\0\2\0", b"\3\2\2\0\2\0"),  # a row in doubt, which is no record
    (b"\3\2\2\0", b"\3\2\2\2"),  # key fields, where there is no key
], ids=["count", "row", "key"])
def test_windows_that_make_no_sense_are_refused_even_with_a_right_checksum(weir, sound, damaged):
    conf = pipeline('w = { use = "window"; size = "1m"; aggregate = { all = "collect(stop)"; }; };', source=TIMED)
    feed(weir, conf, [{"ts": T0, "stop": "Zoo"}])
    newest = checkpoints(weir)[-1]
    newest.write_bytes(forged(newest.read_bytes(), sound, damaged))
    assert "its windows cannot be read" in weir.run(exit=2).stderr


def test_a_place_that_lacks_a_part_is_refused_even_with_a_right_checksum(weir):
    conf = pipeline('w = { use = "window"; size = "1m"; triggers = ( { use = "geo_change"; field = "stop"; } ); '
                    'order = "arrival"; aggregate = { n = "count()"; }; };', source=TIMED)
    feed(weir, conf, [{"ts": T0, "stop": "Zoo"}])
    newest, place = checkpoints(weir)[-1], b"\x10\3Zoo" + 2 * (b"\4" + bytes(8))
    newest.write_bytes(forged(newest.read_bytes(), b"\7\4" + place + b"\3\0", b"\7\3" + place))
    assert "cannot be read" in weir.run(exit=2).stderr
