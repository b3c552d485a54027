"""Functions on Numaflow's Python and Go SDKs, unchanged."""
import contextlib
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import PATIENCE, ROOT, T0, Weir, eventually, pipeline
from numaflow_server import HERE, functions_of, go_program, options, python, python_folder
from ordeal import KILLS, kill_often

DROP = "U+005C__DROP__"
FOLLOW = "follow = true;"
OFTEN = 'checkpoint = "10ms";'
NOBODY = 65534
FIXED_PATHS = ["/var/numaflow", "/var/run/numaflow"]


@pytest.fixture
def go():
    if not go_program():
        pytest.skip("the Go SDK needs Go 1.22 or later on the PATH")
    return lambda name: options(go_program(), name)


def numbers(first, end):
    return [{"n": n} for n in range(first, end)]


def marked(records, by):
    return [record | {"by": by} for record in records]


def with_port(conf, port):
    """Also writes a port of the stage "step" to PORT.jsonl."""
    return conf.replace("sinks = {", f'sinks = {{ {port} = {{ use = "file"; path = "{port}.jsonl"; '
                                     f'from = "step.{port}"; }};')


def into_sink(sink, source=""):
    return (f'sources = {{ input = {{ use = "file"; path = "in.jsonl"; {source} }}; }};'
            f'sinks = {{ out = {{ {sink} }}; }};')


def from_source(source):
    return f'sources = {{ input = {{ {source} }}; }}; sinks = {{ out = {{ use = "file"; path = "out.jsonl"; }}; }};'


class Counter:
    """The files through which the source functions are steered."""

    def __init__(self, weir):
        self.wanted, self.acked = weir.write("wanted", ""), weir.write("acked", "")
        self.count = 0

    def add(self, count):
        self.count += count
        os.truncate(self.wanted, self.count)

    def is_acknowledged(self):
        return self.acked.stat().st_size == self.count


@pytest.fixture
def stored(weir):
    """Gives what the Python sink has stored."""
    with contextlib.closing(sqlite3.connect(weir.folder / "sink.db", timeout=PATIENCE)) as store:
        store.execute("create table stored (id primary key, record)")
        yield lambda: [json.loads(record) for record, in store.execute("select record from stored order by rowid")]


def kill_one(process, dice):
    with contextlib.suppress(ProcessLookupError):
        os.kill(dice.choice(eventually(lambda: functions_of(process), "a function")), signal.SIGKILL)


@pytest.mark.parametrize("mode", ["unary", "async", "multiproc", "batch", "stream"])
def test_map(weir, mode):
    gifts = [{"value": '{"a":1.50}', "keys": ["x"]}, {"value": '{"a":2}', "tags": ["fast", "fast"], "keys": ["x", "y"]},
             {"value": '{"a":3}', "tags": ["unread"]}, {"value": "", "tags": [DROP]}, {"value": "plain words"},
             {"value": "7"}, {"value": '{"a":'}, {"value": "\xff"}, {"value": '{"a":4}', "tags": ["errors"]}]
    plain = [{"n": n, "ts": T0 + n, "bus": 7, "line": "M41", "head": {"via": "depot"}} for n in range(300)]
    weir.write("in.jsonl", [{"ts": T0, "sleep": 0.05, "give": gifts}, {"ts": T0, "give": []}, {"ts": T0, "head": 1},
                            *plain])
    stage = f'step = {{ {python(mode)} key = ["bus", "line"]; key_field = "k"; headers_field = "head"; }};'
    weir.run(with_port(pipeline(stage, 'time = "ts";'), "fast"), exit=3)
    assert weir.text().startswith('{"a":1.50,"k":"x"}\n')
    keys = ["7", "M41"]
    assert weir.records()[1:] == [
        {"a": 3, "k": None}, {"value": "plain words", "k": None}, {"value": 7, "k": None},
        *(record | {"keys": keys, "time": record["ts"], "headers": record["head"], "k": keys} for record in plain)]
    assert weir.records("fast.jsonl") == [{"a": 2, "k": ["x", "y"]}]
    errors = [error["error"] for error in weir.rejected()]
    assert len(errors) == 4
    for error, words in zip(errors, ["no JSON object", "nor UTF-8", 'tagged it "errors"', "must hold a record"]):
        assert words in error


def test_a_record_that_a_batch_forgets_or_cannot_take_is_set_aside(weir):
    large = "x" * (5 << 20)
    weir.write("in.jsonl", [{"n": 0, "text": large}, {"forget": 1}, {"text": "x" * (64 << 20)}, {"n": 3}])
    weir.run(pipeline(f'step = {{ {python("batch")} }};', 'max_record = "100MB";'), exit=3)
    assert [(record["n"], record.get("text")) for record in weir.records()] == [(0, large), (3, None)]
    forgotten, too_long = weir.rejected()
    assert forgotten["record"] == {"forget": 1} and "no answer" in forgotten["error"]
    assert "over 64 MB" in too_long["error"]


def test_stages_and_replicas_do_not_collide(weir, go):
    weir.write("in.jsonl", numbers(0, 3000))
    stages = "".join(f'{mode}{n} = {{ {go(mode)} env = {{ MARK = "{mode}{n}"; }}; replicas = 2; }};'
                     for mode, n in [("unary", 1), ("unary", 2), ("batch", 3), ("stream", 4)])
    real = list(map(os.path.lexists, FIXED_PATHS))
    weir.run(pipeline(stages), "--state", weir.folder / ("deep" * 40))
    assert real == list(map(os.path.lexists, FIXED_PATHS))
    assert weir.text() == "".join(f'{{"n":{n},"by":"unary1","by":"unary2","by":"batch3","by":"stream4"}}\n'
                                  for n in range(3000))
    assert not list(weir.folder.glob("deep*/stage-*/*"))


def test_the_go_streaming_map_is_not_flooded(weir, go):
    records = [{"n": n, "text": "x" * 1000} for n in range(5000)]
    weir.write("in.jsonl", records)
    assert "hung" not in weir.run(pipeline(f'step = {{ {go("stream")} timeout = "10s"; }};')).stderr
    assert weir.records() == marked(records, str(os.getuid()))


@pytest.mark.parametrize("trouble, words", [("poison", "poisoned"), ("stuck", "hung")])
def test_a_record_that_kills_or_hangs_a_map_is_set_aside(weir, go, trouble, words):
    weir.write("in.jsonl", [*numbers(0, 20), {trouble: True}, *numbers(20, 40)])
    timeout = 'timeout = "1s";' if trouble == "stuck" else ""
    weir.run(pipeline(f'step = {{ {go("unary")} {timeout} attempts = 1; }};'), exit=3)
    assert weir.records() == marked(numbers(0, 40), str(os.getuid()))
    [error] = weir.rejected()
    assert error["record"] == {trouble: True} and words in error["error"]


def test_a_function_of_another_kind_is_named(weir, go):
    weir.write("in.jsonl", numbers(0, 1))
    assert "is a sink function, and this stage needs a map" in weir.run(
        pipeline(f'step = {{ {go("sink")} }};'), exit=1).stderr


def test_side_inputs_follow_their_tables_and_the_rest_of_var_stays(weir):
    def answer(**question):
        count = len(weir.records())
        weir.append("in.jsonl", [question])
        return eventually(lambda: weir.records()[count:])[0][next(iter(question))]

    weir.write("stops.csv", "id,name\n1,Zoo\n2,Alex\n")
    weir.write("in.jsonl", "")
    tables = 'tables = { stops = { use = "file"; path = "stops.csv"; key = "id"; refresh = "change"; }; };'
    process = weir.start(OFTEN + tables + pipeline(f'step = {{ {python("unary")} }};', FOLLOW))
    assert answer(read="stops") == [{"id": 1, "name": "Zoo"}, {"id": 2, "name": "Alex"}]
    weir.write("new.csv", "id,name\n1,Tierpark\n").rename(weir.folder / "stops.csv")
    eventually(lambda: answer(read="stops") == [{"id": 1, "name": "Tierpark"}], "the new table")
    assert answer(list="/var/lib") == sorted(os.listdir("/var/lib"))
    weir.stop(process)


def test_socket_attaches_to_a_function_that_comes_late_and_comes_back(weir):
    weir.write("in.jsonl", "")
    weir.write("stops.jsonl", [{"id": 1}])
    tables = 'tables = { stops = { use = "file"; path = "stops.jsonl"; key = "id"; }; };'
    stage = 'step = { use = "numaflow"; socket = "any.sock"; server_info = "info"; side_inputs = "side"; };'
    process = weir.start(OFTEN + tables + pipeline(stage, FOLLOW))
    eventually(lambda: "has not written" in weir.text("stderr"))
    for end in 10, 20:
        weir.append("in.jsonl", numbers(end - 10, end))
        with subprocess.Popen([python_folder() / "python3", HERE / "functions.py", "here"], cwd=weir.folder) as server:
            try:
                eventually(lambda: len(weir.records()) >= end)
            finally:
                server.kill()
    weir.stop(process)
    assert [record["n"] for record in weir.records()] == list(range(20))
    assert json.loads(weir.text("side/stops")) == [{"id": 1}]


def test_a_user_who_is_not_root_gets_a_private_view(weir, go):
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
    for probe, reason in (["unshare", "--user", "--mount", "true"], "this system gives users no namespaces"), \
            (["test", "-x", weir.program], "the build is out of another user's reach"):
        if subprocess.run(probe, cwd="/", **user).returncode:
            pytest.skip(reason)
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, user.get("user", -1), -1)
        guest = Weir(weir.program, Path(folder))
        guest.write("in.jsonl", numbers(0, 100))
        stage = options(shutil.copy(go_program(), folder), "unary")
        process = guest.start(pipeline(f"one = {{ {stage} }}; two = {{ {stage} replicas = 2; }};"), **user)
        assert process.wait(PATIENCE) == 0, guest.text("stderr")
        assert guest.records() == marked(numbers(0, 100), str(user.get("user", os.getuid())))


def test_without_namespaces_the_message_says_what_to_set(weir, go):
    # These limits belong to the new user namespace, and bind only what runs in it.
    confine = ["unshare", "--user", "--map-root-user", "sh", "-c",
               'cd /proc/sys/user && echo 0 >max_mnt_namespaces && cd "$OLDPWD" && exec "$@"', "sh"]
    if subprocess.run([*confine, "true"]).returncode:
        pytest.skip("this system cannot confine a process in a user namespace")

    def run(stage):
        weir.write("pipeline.conf", pipeline(f"step = {{ {stage} }};"))
        return subprocess.run([*confine, weir.program, "run", "pipeline.conf"], cwd=weir.folder, timeout=PATIENCE,
                              capture_output=True, text=True)

    weir.write("in.jsonl", numbers(0, 3))
    refused = run(go("unary"))
    assert refused.returncode == 1 and "no private view" in refused.stderr and "`socket = " in refused.stderr
    assert run(go("here") + 'socket = "map.sock";').returncode == 0
    assert weir.records() == marked(numbers(0, 3), "0")


@pytest.mark.parametrize("mode, window, spans", [
    ("reduce", 'size = "4s"; slide = "2s";', [(-2, 2, [0, 1]), (0, 4, [0, 1, 3]), (2, 6, [3])]),
    ("reduce", 'triggers = ({ use = "count"; n = 2; });', [(0, 1.001, [0, 1]), (3, 3.001, [3])]),
    ("reducestream", 'gap = "1500ms";', [(0, 2.5, [0, 1]), (3, 4.5, [3])]),
])
def test_reduce(weir, mode, window, spans):
    weir.write("in.jsonl", [{"bus": bus, "n": n, "ts": T0 + 1000 * n} for n in (3, 0, 1) for bus in (1, 2)])
    stage = f'step = {{ use = "window"; key = "bus"; {window} reduce = {{ {python(mode)} key_field = "k"; }}; }};'
    weir.run(with_port(pipeline(stage, 'time = "ts";'), "sizes"), "--threads", 2)
    assert [(result["bus"], result["keys"], result["span"], result["rows"]) for result in weir.records()] == [
        (bus, [str(bus)], [T0 + round(1000 * start), T0 + round(1000 * end)], [[n, T0 + 1000 * n] for n in rows])
        for start, end, rows in spans for bus in (1, 2)]
    assert [(result["bus"], result["size"], result["k"]) for result in weir.records("sizes.jsonl")] == [
        (bus, len(rows), "new") for _, _, rows in spans for bus in (1, 2)]


def counting(go):
    return f'step = {{ use = "window"; key = "bus"; size = "1s"; reduce = {{ {go("reduce")} }}; }};'


def test_the_records_of_a_window_that_kills_the_function_are_set_aside(weir, go):
    records = [{"bus": bus, "ts": T0} for bus in (1, 2, 3, 3)] + [{"bus": 2, "ts": T0, "poison": True}]
    weir.write("in.jsonl", records)
    weir.run(pipeline(counting(go), 'time = "ts";'), exit=3)
    assert [(result["bus"], result["count"]) for result in weir.records()] == [(1, 1), (3, 2)]
    assert [(error["record"], error["where"][-2:]) for error in weir.rejected()] == [
        (records[1], ":2"), (records[4], ":5")]


def test_a_window_outlasts_a_stop_while_its_function_is_stuck(weir, go):
    conf = OFTEN + pipeline(counting(go), FOLLOW + 'time = "ts"; out_of_order = "0s";')
    weir.write("in.jsonl", [{"bus": 1, "ts": T0}, *[{"bus": 1, "ts": T0 + 1000}] * 3])
    process = weir.start(conf)
    eventually(weir.records)
    hold = weir.write("hold", "")
    weir.append("in.jsonl", [{"bus": 1, "ts": T0 + 2000}])
    eventually(lambda: "holding" in weir.text("stderr"))
    weir.stop(process)
    hold.unlink()
    process = weir.start(conf)
    eventually(lambda: len(weir.records()) > 1)
    weir.stop(process)
    assert [result["count"] for result in weir.records()] == [1, 3]


def test_source_gives_keys_times_and_headers_once_though_it_dies_before_acknowledging(weir):
    counter = Counter(weir)
    counter.add(700)
    die = weir.write("die", "")
    fields = 'key_field = "bus"; time_field = "at"; headers_field = "head"; time = "at";'
    process = weir.start(OFTEN + from_source(python("source") + fields))
    eventually(lambda: counter.is_acknowledged() and len(weir.records()) >= 700)
    weir.stop(process)
    assert not die.exists()
    assert weir.records() == [{"n": n, "head": {"via": "depot"}, "bus": f"bus-{n % 2}",
                               "at": f"2024-05-01T08:{n // 60:02}:{n % 60:02}.000Z"} for n in range(700)]


def test_sink_answers(weir, stored):
    answers = {1: "fallback", 2: "fail once", 3: "fail", 4: "raise"}
    records = [{"n": n, "ts": T0 + n, "k": ["a", "b"], "answer": answers.get(n)} for n in range(6)]
    weir.write("in.jsonl", records)
    weir.run(into_sink(python("sink") + 'key_field = "k"; retries = 2; attempts = 1;', 'time = "ts";'), exit=3)
    assert sorted(stored(), key=lambda record: record["n"]) == [
        records[n] | {"sunk": {"keys": ["a", "b"], "time": T0 + n, "headers": {}}} for n in (0, 2, 5)]
    errors = {error["record"]["n"]: error["error"] for error in weir.rejected()}
    assert len(weir.rejected()) == 3
    assert "fallback" in errors[1] and "the depot is closed" in errors[3] and "no such stop" in errors[4]


def test_sink_tries_a_failure_until_the_run_stops(weir, stored):
    weir.write("in.jsonl", [{"n": 0}, {"n": 1, "answer": "fail"}])
    process = weir.start(into_sink(python("sink")))
    eventually(lambda: "the depot is closed" in weir.text("stderr"))
    weir.stop(process)
    assert "for the next run" in weir.text("stderr")
    assert [record["n"] for record in stored()] == [0] and not weir.rejected()


def test_python_functions_are_exactly_once_while_they_and_weir_are_killed(weir, stored):
    """Ten numbers of each bus make a window, whose result lists them."""
    conf = OFTEN + f"""
        sources = {{ input = {{ {python("source")} key_field = "bus"; time_field = "at"; time = "at";
                               out_of_order = "0s"; }}; }};
        transforms = {{
          mapped = {{ {python("batch")} key_field = "bus"; }};
          step = {{ use = "window"; key = "bus"; size = "20s"; reduce = {{ {python("reduce")} }}; }};
        }};
        sinks = {{ out = {{ {python("sink")} }}; }};"""
    counter, dice = Counter(weir), random.Random(os.environ.get("CRASH_SEED", "1"))
    counter.add(1)
    process = weir.start(conf)
    for kill in range(max(KILLS // 4, 5)):
        before = len(stored())
        counter.add(600)
        eventually(lambda: len(stored()) > before, "progress")
        counter.add(600)
        time.sleep(dice.uniform(0, 0.1))
        if kill % 8 == 4:
            process.kill()
            process.wait()
            process = weir.start(conf)
        else:
            kill_one(process, dice)
    counter.add(20)
    windows = counter.count // 20
    eventually(lambda: counter.is_acknowledged() and len(stored()) >= 4 * windows, "every window")
    weir.stop(process)
    assert [[n for n, _ in result["rows"]] for result in stored() if "rows" in result] == [
        list(range(20 * window + bus, 20 * window + 20, 2)) for window in range(windows) for bus in (0, 1)]
    assert len(stored()) == 4 * windows and not weir.rejected()


def test_go_map_is_exactly_once_while_it_is_killed(weir, go):
    output = weir.write("out.jsonl", "")
    weir.write("in.jsonl", "")
    process = weir.start(OFTEN + pipeline(f'step = {{ {go("unary")} env = {{ MARK = "go"; }}; }};', FOLLOW))
    dice = random.Random(os.environ.get("CRASH_SEED", "1"))
    for kill in range(KILLS):
        before = output.stat().st_size
        weir.append("in.jsonl", numbers(1000 * kill, 1000 * kill + 500))
        eventually(lambda: output.stat().st_size > before, "progress")
        weir.append("in.jsonl", numbers(1000 * kill + 500, 1000 * kill + 1000))
        time.sleep(dice.uniform(0, 0.005))
        kill_one(process, dice)
    eventually(lambda: weir.text().count("\n") >= 1000 * KILLS)
    weir.stop(process)
    assert weir.records() == marked(numbers(0, 1000 * KILLS), "go") and not weir.rejected()


def test_go_source_and_sink_are_exactly_once_while_weir_is_killed(weir, go):
    conf = OFTEN + f'sources = {{ input = {{ {go("source")} }}; }}; sinks = {{ out = {{ {go("sink")} }}; }};'
    counter, folder = Counter(weir), weir.folder / "stored"
    folder.mkdir()
    kill_often(weir, conf, lambda: counter.add(20), lambda: len(os.listdir(folder)))
    counter.add(20)
    process = weir.start(conf)
    eventually(lambda: counter.is_acknowledged() and len(os.listdir(folder)) >= counter.count)
    weir.stop(process)
    assert sorted(json.loads(path.read_text())["n"] for path in folder.iterdir()) == list(range(counter.count))


def test_the_example(weir):
    shutil.copytree(ROOT / "examples/numaflow-python", weir.folder, dirs_exist_ok=True, copy_function=shutil.copyfile,
                    ignore=shutil.ignore_patterns("*.state", "venv"))
    weir.folder.chmod(0o700)
    shown = [line for line in weir.text("README.md").splitlines() if line.startswith("{")]
    assert weir.run(env={"PATH": f"{python_folder()}:{os.environ['PATH']}"}).stdout.splitlines() == shown
