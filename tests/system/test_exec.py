"""Programs as stages: what they may do with their streams, and what happens when they die."""
import json
import os
import random
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import T0, eventually, jsonl, pipeline
from ordeal import KILLS, kill_often

RECORDS = [{"n": n, "ts": T0 + 1000 * n} for n in range(300)]
EACH = 'answers = "each";'


def stage(*command, options=""):
    return f'{{ use = "exec"; command = {json.dumps(command)}; {options} }}'


def shell(script, options=""):
    return stage("sh", "-c", script, options=options)


def python(script, options=""):
    return stage(sys.executable, "-IS", "-c", "import os, sys, time\n" + script, options=options)


def through(weir, transform, records=RECORDS, exit=0, source="", after=""):
    weir.write("in.jsonl", records)
    return weir.run(pipeline(f"t = {transform}; {after}", source), exit=exit).stderr


def from_source(source):
    return f'sources = {{ s = {source}; }}; sinks = {{ out = {{ use = "file"; path = "out.jsonl"; }}; }};'


def into_sink(sink, source=""):
    return f'sources = {{ input = {{ use = "file"; path = "in.jsonl"; {source} }}; }}; sinks = {{ out = {sink}; }};'


def copier(act, options=""):
    """Copies lines, but first does something for the record whose n is 7."""
    return shell(f'while read -r line; do case $line in \'{{"n":7,\'*) {act};; esac; echo "$line"; done', options)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def pids(weir, count):
    return eventually(lambda: len(found := weir.text("pids").split()) >= count and list(map(int, found)), "processes")


ODD = [record for record in RECORDS if record["n"] % 2]


@pytest.mark.parametrize("transform, expected", [
    (stage("cat"), RECORDS),
    (stage("cat", options=EACH), RECORDS),
    (stage("tr", "n", "m"), [{"m": record["n"], "ts": record["ts"]} for record in RECORDS]),
    (stage("sed", "p"), [record for record in RECORDS for _ in "12"]),
    (stage("grep", "[13579],"), ODD),
    (stage("grep", "nothing"), []),
    (stage("grep", "^[0-9]*[13579],", options='format = "csv";'), ODD),
    (stage("sed", "1{h;d};2G", options='format = "csv";'), RECORDS),
    (shell("grep nothing", "success = 1;"), []),
    (stage("awk", "-F[:,]", "$2 % 2", options="replicas = 3;"), ODD),
    (python("for line in sys.stdin: print(line, end='')"), RECORDS),
    (python("for line in sys.stdin: print(line, end='', flush=True)", EACH + "replicas = 2;"), RECORDS),
])
def test_everyday_programs(weir, transform, expected):
    assert "warning" not in through(weir, transform)
    assert weir.records() == expected


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_jq_may_print_prettily(weir):
    through(weir, stage("jq", "select(.n % 2 == 1)"))
    assert weir.records() == ODD


@pytest.mark.parametrize("answers", ["", EACH])
def test_batches_larger_than_a_pipe_do_not_block(weir, answers):
    records = [{"n": n, "text": "x" * (2_000_000 if n == 5 else 3000)} for n in range(400)]
    through(weir, stage("cat", options=answers), records)
    assert weir.records() == records


@pytest.mark.parametrize("answers", ["", EACH])
def test_other_formats(weir, answers):
    records = [{"a": n, "b": "=x,\n"} for n in range(64)] + [{"c": n} for n in range(64)]
    through(weir, stage("cat", options='format = "csv";' + answers), records)
    assert weir.records() == records

    lines = [{"line": "one"}, {"line": "t\nwo"}, {"line": "three"}]
    through(weir, stage("sed", "-u", "s/e/E/", options='format = "lines";' + answers), lines, exit=3)
    assert weir.records() == [{"line": "onE"}, {"line": "thrEe"}]
    assert [entry["record"] for entry in weir.rejected()] == [lines[1]]


def test_csv_answers_may_come_a_byte_at_a_time(weir):
    trickle = "while byte := os.read(0, 1): os.write(1, byte); time.sleep(0.003)"
    records = [{"a": "x", "b": "y,\n"}, {"a": "z", "b": 1}]
    through(weir, python(trickle, 'format = "csv";' + EACH), records)
    assert weir.records() == records


def test_a_short_input_is_one_run(weir):
    through(weir, shell("echo >>runs; tac"), RECORDS[:64])
    assert weir.records() == RECORDS[63::-1] and weir.text("runs") == "\n"


def test_unreadable_output_is_set_aside(weir):
    through(weir, copier("echo oops"), exit=3)
    assert weir.records() == RECORDS
    assert [entry["raw"] for entry in weir.rejected()] == ["oops"]


def test_it_runs_in_the_pipelines_folder_with_its_variables_and_no_shell(weir):
    weir.write("job/in.jsonl", [{"n": 1}])
    weir.write("job/tell", '#!/bin/sh\ncat >/dev/null; echo "$(basename "$PWD") $STOP $1"; echo hello >&2').chmod(0o755)
    tell = stage("./tell", "$HOME;*", options='format = "lines"; env = { STOP = "Zoo"; };')
    weir.write("job/p.conf", pipeline(f"t = {tell};"))
    assert "t: hello\n" in weir.command("run", "job/p.conf").stderr
    assert weir.records("job/out.jsonl") == [{"line": "job Zoo $HOME;*"}]


@pytest.mark.parametrize("script, count, per_window, is_slow", [
    ("$2 % 2", 300, 5, False),
    ("{ print; print }", 300, 20, False),
    ("{ kept[NR] = $0 } END { for (i = NR; i; i--) print kept[i] }", 300, 10, False),
    ('{ print "{}" }', 300, 10, False),
    ('$2 % 2 { print "{}" }', 30, 5, True),
])
def test_results_keep_their_event_time(weir, script, count, per_window, is_slow):
    log = through(weir, stage("awk", "-F[:,]", script), RECORDS[:count], source='time = "ts"; out_of_order = "0s";',
                  after='w = { use = "window"; size = "10s"; aggregate = { count = "count()"; }; };')
    assert [result["count"] for result in weir.records()] == [per_window] * (count // 10)
    assert ("once for each event time" in log) == is_slow
    assert 'the record with the same "ts"' in weir.command("check", "pipeline.conf").stdout


@pytest.mark.parametrize("answers", ["", EACH])
def test_a_death_costs_no_record(weir, answers):
    log = through(weir, copier("mkdir died 2>/dev/null && kill -9 $$", answers))
    assert weir.records() == RECORDS
    assert "t: sh died of signal 9 (Killed); restarting it" in log


QUITTER = python("""for line in sys.stdin:
    if '"n":1,' in line: os._exit(0)
    print(line, end="")""")


def test_a_program_that_reads_ahead_and_quits_with_status_0_loses_nothing(weir):
    assert "exited before the end of its input" in through(weir, QUITTER, RECORDS[:3], exit=3)
    assert weir.records() == [RECORDS[0], RECORDS[2]]
    assert [entry["record"] for entry in weir.rejected()] == [RECORDS[1]]


def test_a_sink_that_has_quit_with_status_0_gets_the_other_records_again(weir):
    records = RECORDS[:3] + [{"text": "x" * 100_000}]
    weir.write("in.jsonl", records)
    assert weir.run(into_sink(QUITTER)).stdout == jsonl(records[:1] + records[2:])


@pytest.mark.parametrize("act, options, reason", [
    ("echo bad bus >&2; exit 1", "", "sh exited with status 1: bad bus"),
    ("kill -SEGV $$", EACH + "replicas = 2;", "sh died of signal 11 (Segmentation fault)"),
    ("sleep 100", 'timeout = "250ms"; attempts = 1;', "sh hung for 250ms, its timeout"),
])
def test_a_record_that_kills_it_is_set_aside(weir, act, options, reason):
    through(weir, copier(act, options), exit=3)
    assert weir.records() == RECORDS[:7] + RECORDS[8:]
    assert [(entry["record"], entry["error"], entry["where"]) for entry in weir.rejected()] == [
        (RECORDS[7], reason, "in.jsonl:8")]


@pytest.mark.parametrize("transform, count, reason", [
    (shell("echo no module >&2; exit 2"), 1, "sh exited with status 2: no module; giving up"),
    (shell("read line; echo no key >&2; exit 1", "attempts = 1;"), 300, "no key; it failed on 10 records in a row"),
    (shell("read line; echo no key >&2; exit 1", "attempts = 1;"), 3, "no key; it failed on 3 records in a row"),
    (stage("sed", "-u", "p", options=EACH), 300, "more results than it got records"),
    (stage("sed", "-u", "2d", options=EACH + 'timeout = "200ms";'), 3, "fewer results than it got records"),
])
def test_a_program_that_cannot_work_fails_the_run(weir, transform, count, reason):
    assert reason in through(weir, transform, RECORDS[:count], exit=1)
    assert not weir.text()


def test_a_promise_to_flush_that_is_broken_loses_nothing(weir):
    assert "it must flush" in through(weir, stage("tr", "a", "b", options=EACH + 'timeout = "200ms";'), RECORDS[:3])
    assert weir.records() == RECORDS[:3]


def test_its_log_is_bounded(weir):
    log = through(weir, shell("cat; seq 100000 >&2"), RECORDS[:1])
    assert log.count("\n") < 10000 and "lines left out" in log


@pytest.mark.parametrize("transform, mistake", [
    (stage("no-such-program"), 'there is no program "no-such-program"'),
    (stage("grep x"), "no shell reads the command"),
    (stage("./in.jsonl"), "cannot run ./in.jsonl: Permission denied"),
    (stage("cat", options="replicas = { min = 3; max = 2; };"), "min is above max"),
    (stage("cat", options="replicas = { most = 2; };"), 'no "most"'),
])
def test_mistakes(weir, transform, mistake):
    assert re.search(f"pipeline.conf:2: .*{re.escape(mistake)}", through(weir, transform, exit=2))


def test_nothing_outlives_weir(weir):
    weir.write("in.jsonl", RECORDS[:1])
    family = "trap '' TERM; sleep 100 & echo $! >>pids; (setsid sleep 100 & echo $! >>pids); echo $$ >>pids; wait"
    process = weir.start(f"""
        sources = {{ input = {{ use = "file"; path = "in.jsonl"; }}; s = {shell(family)}; }};
        transforms = {{ t = {shell(family, 'from = "input";')}; }};
        sinks = {{ out = {shell(family, 'from = ["input", "s", "t"];')}; other = {shell(family, 'from = "input";')}; }};
    """)
    started = pids(weir, 9)
    process.kill()
    eventually(lambda: not any(map(is_alive, started)), "the processes to end")


def test_ctrl_c_reaches_only_weir(weir):
    weir.write("in.jsonl", RECORDS[:3])
    waiter = shell("read -r line; echo $$ >>pids; until [ -e go ]; do sleep 0.01; done; echo \"$line\"; cat")
    process = weir.start(pipeline(f"t = {waiter};", "follow = true;"), start_new_session=True)
    pids(weir, 1)
    os.killpg(process.pid, signal.SIGINT)
    eventually(lambda: "stopping" in weir.text("stderr"))
    weir.write("go", "")
    assert process.wait() == 0
    assert weir.records() == RECORDS[:3] and "warning" not in weir.text("stderr")


def test_records_arrive_once_while_weir_and_its_programs_are_killed(weir):
    fed, dice = [], random.Random(1)

    def feed():
        records = [{"n": len(fed) + n} for n in range(100)]
        fed.extend(records)
        weir.append("in.jsonl", records)

    mortal = shell(f"case $$ in *{dice.randrange(10)}) head -n 3; kill -9 $$;; esac; sed p", "replicas = 2;")
    conf = 'checkpoint = "10ms";' + pipeline(f"a = {mortal}; b = {stage('cat', options=EACH)};", "follow = true;")
    kill_often(weir, conf, feed, lambda: len(weir.text()), kills=KILLS // 5 + 1)
    process = weir.start(conf)
    eventually(lambda: weir.text().count("\n") >= 2 * len(fed))
    weir.stop(process)
    assert weir.records() == [record for record in fed for _ in "12"]


@pytest.mark.parametrize("answers", ["", EACH])
def test_replicas_follow_the_backlog(weir, answers):
    slow = shell('echo $$ >>pids; while read -r line; do [ -e hurry ] || sleep 0.05; echo "$line"; done',
                 answers + 'replicas = { min = 0; max = 3; idle = "200ms"; };')
    weir.write("in.jsonl", "")
    process = weir.start('checkpoint = "20ms";' + pipeline(f"t = {slow};", "follow = true;"))
    weir.append("in.jsonl", RECORDS)
    eventually(lambda: "t: 3 replicas, up from 2" in weir.text("stderr"))
    weir.write("hurry", "")
    eventually(lambda: "t: 0 replicas, down from 1" in weir.text("stderr") and weir.records() == RECORDS)
    assert not any(map(is_alive, pids(weir, 3)))
    assert "t: 1 replica, up from 0" in weir.text("stderr") and "4 replicas" not in weir.text("stderr")
    weir.stop(process)


def test_replicas_do_not_grow_behind_a_stalled_sink(weir):
    records = [{"n": n, "text": "x" * 20000} for n in range(200)]
    weir.write("in.jsonl", records)
    stalled = shell("until [ -e go ]; do sleep 0.01; done; cat >out.jsonl")
    slow = shell("sleep 0.08; cat; echo >>batches", "replicas = { min = 0; max = 8; };")
    process = weir.start(into_sink(stalled) + f"transforms = {{ t = {slow}; }};")
    eventually(lambda: len(weir.text("batches")) >= 10)
    assert "1 replica, up from 0" in weir.text("stderr") and "3 replicas" not in weir.text("stderr")
    weir.write("go", "")
    assert process.wait() == 0 and weir.records() == records


def test_a_source_ends_with_its_program(weir):
    weir.run(from_source(stage("printf", "a,b\\n1,2\\n3,4", options='format = "csv";')))
    assert weir.records() == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]
    assert "out: at most once" in weir.command("check", "pipeline.conf").stdout


@pytest.mark.parametrize("source, reason", [
    (shell("echo {}; echo no route >&2; exit 4"), "s: sh exited with status 4: no route"),
    (stage("sleep", "100", options='timeout = "50ms";'), "s: sleep hung for 50ms"),
])
def test_a_source_that_fails_is_no_end(weir, source, reason):
    assert reason in weir.run(from_source(source), exit=1).stderr
    assert not weir.text()


def test_a_followed_source_runs_again_however_it_ends(weir):
    counter = shell("echo >>runs; n=$(wc -l <runs); echo $n; [ $n != 2 ] || { printf torn; exit 1; }",
                    'follow = true; interval = "10ms"; format = "lines";')
    process = weir.start('checkpoint = "20ms";' + from_source(counter))
    eventually(lambda: len(weir.records()) >= 3)
    weir.stop(process)
    assert weir.records()[:3] == [{"line": "1"}, {"line": "2"}, {"line": "3"}]
    assert [entry["raw"] for entry in weir.rejected()] == ["torn"]
    assert "s: sh exited with status 1; restarting it in 100ms" in weir.text("stderr")


def test_a_sink_is_one_process_whose_output_is_weirs(weir):
    records = [{"n": n} for n in range(50000)]
    weir.write("in.jsonl", records)
    done = weir.run('checkpoint = "1ms";' + into_sink(stage("tee", "copy", options='format = "csv";')))
    assert done.stdout == weir.text("copy") == "n\n" + "".join(f"{n}\n" for n in range(50000))
    assert "out: at least once" in weir.command("check", "pipeline.conf").stdout


@pytest.mark.parametrize("delivered", ["read", "exit"])
def test_a_sink_that_dies_loses_only_the_record_that_kills_it(weir, delivered):
    weir.write("in.jsonl", RECORDS)
    picky = shell("awk '/\"n\":7,/ { exit 1 } { print }' >part && cat part >>out.jsonl", f'delivered = "{delivered}";')
    weir.run(into_sink(picky), exit=3)
    assert weir.records() == RECORDS[:7] + RECORDS[8:]
    assert [(entry["raw"] + "\n", entry["where"]) for entry in weir.rejected()] == [(jsonl([RECORDS[7]]), "in.jsonl:8")]


def test_a_sink_that_never_exits_well_fails_the_run(weir):
    weir.write("in.jsonl", RECORDS[:3])
    log = weir.run(into_sink(shell("cat >/dev/null; echo disk full >&2; exit 1", "attempts = 1;")), exit=1).stderr
    assert "weir: out: sh exited with status 1: disk full" in log


@pytest.mark.parametrize("delivered", ["read", "exit"])
def test_what_a_sinks_program_still_holds_survives_kills(weir, delivered):
    weir.write("in.jsonl", RECORDS)
    hoarder = shell("echo $$ >>pids; cat >held; [ -e go ] || exec sleep 100; cat held >>out.jsonl",
                    f'delivered = "{delivered}";')
    conf = 'checkpoint = "10ms";' + into_sink(hoarder, "follow = true;")
    process = weir.start(conf)
    eventually(lambda: weir.records("held") == RECORDS)
    if delivered == "read":
        eventually(lambda: list((weir.folder / "pipeline.state").glob("checkpoint*")), "a checkpoint")
    process.kill()
    os.kill(pids(weir, 1)[0], signal.SIGKILL)
    weir.write("go", "")
    process = weir.start(conf)
    pids(weir, 2)
    eventually(lambda: weir.records("held") == RECORDS)
    weir.stop(process)
    assert weir.records() == RECORDS
