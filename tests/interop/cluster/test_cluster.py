"""Workers on one JetStream server."""
import itertools
import json
import os
import signal
import time

import pytest

import buses
from harness import T0, eventually, pipeline
from nats_server import NatsServer, newer_server
from network import make_certificate
from workers import Workers, named

HERE = 'machine = "here";'
PINNED = "--machine", "here"
FEW = 'cluster = { shards = 3; }; checkpoint = "50ms";'
COUNT = 'count = { use = "window"; key = "k"; size = "1s"; aggregate = { n = "count()"; }; };'
TIMED = 'time = "ts"; out_of_order = "0s";'


@pytest.fixture
def make_server(tmp_path):
    servers = []

    def make(config="", program=None, **login):
        servers.append(NatsServer(tmp_path / f"server-{len(servers)}", config, **login))
        servers[-1].program = program or NatsServer.program
        return servers[-1]

    yield make
    for server in servers:
        server.close()


@pytest.fixture
def server(make_server):
    return make_server().start()


def files(transforms="", source="", sink="", top=FEW):
    return pipeline(transforms, HERE + source, HERE + sink) + top


def ordered(records):
    return sorted(records, key=json.dumps)


def alone(weir, conf, **options):
    """What one machine makes of it."""
    weir.write("alone.conf", conf.replace("out.jsonl", "alone.jsonl"))
    weir.command("run", "alone.conf", **options)
    return weir.records("alone.jsonl")


def rejected(workers):
    return [json.loads(line) for line in workers.command("rejected").stdout.splitlines()]


def test_a_run_that_ends_gives_the_results_and_rejects_of_one_machine(weir, server):
    events = list(itertools.islice(buses.events(), 30_000))
    events[100]["boarded"] = "many"
    events[200]["note"] = "larger than a message " * 100_000
    del events[300]["bus"]
    weir.write("in.jsonl", events)
    weir.append("in.jsonl", "broken\n")
    weir.write("load.lua", buses.LOAD)
    conf = files(source=buses.TIMING).replace("transforms = {  };", buses.STOPS)
    workers = Workers(weir, server.url, conf)
    logs = [process.log() for process in workers.run(3, *PINNED, exit=3)]
    assert sorted(weir.records(), key=lambda stop: str(stop["bus"])) == sorted(
        alone(weir, conf, exit=3), key=lambda stop: str(stop["bus"]))
    assert ordered(rejected(workers)) == ordered(weir.records("alone.state/rejected.jsonl"))
    assert all("2 records were set aside" in log and "30,001" in log for log in logs)

    (weir.folder / "out.jsonl").unlink()
    workers.run(1, *PINNED, exit=3)
    assert not weir.records()
    workers.command("reset")
    assert server.ask("STREAM.NAMES")["total"] == 0
    workers.run(1, *PINNED, exit=3)
    assert len(weir.records()) == len(weir.records("alone.jsonl"))


def test_lateness_is_judged_record_by_record_as_on_one_machine(weir, server):
    weir.write("in.jsonl", [{"k": n % 11, "ts": T0 + n * 10 - n * 7919 % 1500} for n in range(5000)])
    conf = files(COUNT, TIMED).replace(
        "sinks = {", f'sinks = {{ late = {{ use = "file"; path = "late-out.jsonl"; from = "count.late"; {HERE} }};')
    Workers(weir, server.url, conf).run(2, *PINNED)
    assert ordered(weir.records()) == ordered(alone(weir, conf))
    assert ordered(weir.records("late-out.jsonl")) == ordered(weir.records("late-alone.jsonl")) != []


def test_a_join_a_second_key_and_a_durable_buffer(weir, server):
    weir.write("left.jsonl", [{"id": n, "ts": T0 + n * 10, "line": n % 5} for n in range(3000)])
    weir.write("right.jsonl", [{"id": n, "ts": T0 + n * 10 + 5, "fare": n % 3} for n in range(0, 3000, 2)])
    conf = f"""sources = {{ left = {{ use = "file"; path = "left.jsonl"; {HERE} {TIMED} }};
                            right = {{ use = "file"; path = "right.jsonl"; {HERE} {TIMED} }}; }};
        transforms = {{ paid = {{ use = "join"; from = ["left", "right"]; key = "id"; within = "1s"; }};
          doubled = {{ use = "set"; from = "paid"; buffer = "durable"; fields = {{ fare = "2 * fare"; }}; }};
          lines = {{ use = "window"; from = "doubled"; key = "line"; size = "5s";
                     aggregate = {{ sum = "sum(fare)"; }}; }};
          all = {{ use = "window"; from = "lines"; size = "10s";
                   aggregate = {{ sum = "sum(sum)"; n = "count()"; }}; }}; }};
        sinks = {{ out = {{ use = "file"; path = "out.jsonl"; from = "all"; {HERE} }}; }}; {FEW}"""
    workers = Workers(weir, server.url, conf)
    workers.run(2, *PINNED)
    assert weir.records() == alone(weir, conf) != []
    assert [(part["name"], part["tasks"]) for part in workers.status()["parts"]] == [
        ("left", 1), ("right", 1), ("paid", 3), ("doubled", 3), ("lines", 3), ("all", 1), ("out", 1)]


def test_a_field_is_missing_only_if_every_shard_lacks_it(weir, server):
    weir.write("in.jsonl", [{"k": n, "ts": T0, **({"rare": 1} if n == 0 else {})} for n in range(50)])
    workers = Workers(weir, server.url, files(COUNT.replace("count()", "sum(rare)"), TIMED))
    workers.run(1, *PINNED)
    workers.command("reset")
    weir.write("pipeline.conf", files(COUNT.replace("count()", "sum(rarr)"), TIMED))
    assert 'no record has the field "rarr"; did you mean' in workers.run(1, *PINNED, exit=1)[0].log()


def test_a_full_buffer_holds_the_source_up_and_drops_nothing(weir, server):
    count = 10_000
    weir.write("in.jsonl", [{"n": n, "padding": os.urandom(1000).hex()} for n in range(count)])
    workers = Workers(weir, server.url, files(sink='buffer = "durable";', top='checkpoint = "50ms"; '
                                              'cluster = { buffer_size = "2MB"; };'))
    reader = workers.start(*PINNED, "--parts", "input")
    status = workers.when(lambda status: status["parts"][0]["held_up"], "the buffer to fill")
    assert 0 < named(status["buffers"], "out")["pending"] <= count
    assert 1_000_000 < server.ask("STREAM.INFO.weir_pipeline_buffer_out_0")["state"]["bytes"] <= 2 << 20
    workers.stop(reader)
    workers.run(1, *PINNED)
    assert [record["n"] for record in weir.records()] == list(range(count))


def test_a_window_falls_quiet_only_while_its_source_is_heard(weir, server):
    window = ('quiet = { use = "window"; key = "k"; size = "1h"; aggregate = { n = "count()"; }; '
              'triggers = ( { use = "hybrid"; quiet = "2s"; } ); };')
    weir.write("in.jsonl", [{"k": 1, "ts": T0}])
    workers = Workers(weir, server.url, files(window, TIMED + "follow = true;"))
    workers.start(*PINNED, "--parts", "quiet,out")
    workers.when(lambda status: status["parts"][1]["held"] == 3, "the windows")
    reader = workers.start(*PINNED, "--parts", "input")
    eventually(lambda: "state" in (info := server.ask("STREAM.INFO.weir_pipeline_buffer_quiet_0")) and
               info["state"]["messages"])
    workers.stop(reader)
    weir.append("in.jsonl", [{"k": 1, "ts": T0 + 1}])
    time.sleep(3)
    workers.start(*PINNED, "--parts", "input")
    assert [record["n"] for record in eventually(weir.records)] == [2]


def test_windows_by_arrival_fire_with_no_further_input(weir, server):
    weir.write("in.jsonl", [{"k": 1}])
    Workers(weir, server.url, files(COUNT, "follow = true;")).start(*PINNED)
    assert [record["n"] for record in eventually(weir.records)] == [1]


def numbered(server, sink="", script="load.lua"):
    return (f'sources = {{ input = {{ use = "nats"; url = "{server.url}"; stream = "in"; }}; }};'
            f'transforms = {{ load = {{ use = "./{script}"; key = "bus"; }}; }};'
            f'sinks = {{ out = {{ use = "nats"; url = "{server.url}"; stream = "out"; }}; {sink} }}; {FEW}')


def board(server, workers, total):
    """One more passenger on each of five buses, which then have this many."""
    server.publish("in", [{"bus": bus, "boarded": 1, "alighted": 0} for bus in range(5)])
    eventually(lambda: server.count("out") >= 5 * total, workers.logs())
    assert [record["load"] for record in server.records("out")[5 * total - 5:]] == [total] * 5


@pytest.fixture
def counting(weir, server):
    server.add_stream("in")
    weir.write("load.lua", buses.LOAD)
    return Workers(weir, server.url, numbered(server))


def test_a_worker_with_another_script_is_refused_until_the_others_have_stopped(weir, server, counting):
    first = counting.start()
    board(server, counting, 1)
    weir.write("load.lua", "-- edited\n" + buses.LOAD)
    assert "differs from what the worker" in counting.run(1, exit=2)[0].log()
    counting.stop(first)
    weir.write("pipeline.conf", numbered(server, f'more = {{ use = "nats"; url = "{server.url}"; stream = "more"; }};'))
    second = counting.start()
    board(server, counting, 2)
    eventually(lambda: server.count("more") == 5)
    assert "still has a lease" in counting.command("reset", exit=1).stderr
    counting.stop(second)
    weir.write("pipeline.conf", weir.text("pipeline.conf").replace("shards = 3", "shards = 4"))
    assert "another number of shards" in counting.run(1, exit=2)[0].log()


def test_a_pause_drains_the_buffers_and_reads_no_more(server, counting):
    counting.start()
    board(server, counting, 1)
    counting.command("pause")
    counting.when(lambda status: status["drained"], "the buffers to drain")
    server.publish("in", [{"bus": 9, "boarded": 1, "alighted": 0}])
    time.sleep(1)
    assert counting.status()["drained"] and server.count("out") == 5
    counting.command("resume")
    eventually(lambda: server.count("out") == 6)


def test_workers_wait_for_a_server_and_outlast_its_crash(weir, server, counting):
    server.stop()
    worker = counting.start()
    eventually(lambda: f"JetStream at 127.0.0.1:{server.port}" in worker.log())
    server.start()
    board(server, counting, 1)
    server.restart(signal.SIGKILL)
    board(server, counting, 2)
    server.stop(signal.SIGKILL)
    counting.stop(worker)


def test_a_worker_that_wakes_after_its_lease_commits_nothing(weir, server):
    """Its sink writes at once, so whatever it still did would show."""
    weir.write("in.jsonl", [{"bus": 1, "boarded": 1, "alighted": 0}])
    weir.write("load.lua", buses.LOAD)
    workers = Workers(weir, server.url, files('load = { use = "./load.lua"; key = "bus"; };', "follow = true;"))
    workers.start(*PINNED, "--parts", "input,out")
    frozen = workers.start("--parts", "load")
    eventually(weir.records)
    frozen.send_signal(signal.SIGSTOP)
    weir.append("in.jsonl", [{"bus": 1, "boarded": 1, "alighted": 0}] * 2)
    heir = workers.start("--parts", "load")
    eventually(lambda: len(weir.records()) == 3)
    workers.stop(heir)
    frozen.send_signal(signal.SIGCONT)
    weir.append("in.jsonl", [{"bus": 1, "boarded": 1, "alighted": 0}])
    eventually(lambda: len(weir.records()) >= 4)
    assert [record["load"] for record in weir.records()] == [1, 2, 3, 4]


def test_lost_messages_fail_the_run(weir, server):
    weir.write("in.jsonl", [{"n": 1}])
    workers = Workers(weir, server.url, files(source="follow = true;", sink='buffer = "durable";'))
    workers.start(*PINNED, "--parts", "input")
    eventually(lambda: server.count("weir_pipeline_buffer_out_0"))
    server.change("STREAM.PURGE.weir_pipeline_buffer_out_0")
    weir.append("in.jsonl", [{"n": 2}])
    assert "has lost messages" in workers.run(1, *PINNED, "--parts", "out", exit=1)[0].log()


def test_a_pinned_task_that_died_resumes_only_from_its_own_disk(weir, server):
    weir.write("in.jsonl", [{"n": 1}])
    workers = Workers(weir, server.url, files(source="follow = true;"))
    worker = workers.start(*PINNED)
    eventually(weir.records)
    worker.kill()
    assert "only on the machine that last ran it" in workers.run(1, *PINNED, "--state", "other", exit=1)[0].log()
    weir.append("in.jsonl", [{"n": 2}])
    worker = workers.start(*PINNED)
    eventually(lambda: len(weir.records()) == 2)
    workers.stop(worker)
    weir.append("in.jsonl", [{"n": 3}])
    workers.start(*PINNED, "--state", "other")
    eventually(lambda: len(weir.records()) >= 3)
    assert weir.records() == [{"n": 1}, {"n": 2}, {"n": 3}]


def test_a_new_cluster_does_not_repeat_a_run_on_one_machine(weir, server):
    weir.write("in.jsonl", [{"n": 1}])
    process = weir.start(files(source="follow = true;"))
    eventually(weir.records)
    weir.stop(process)
    assert "weir cluster import" in Workers(weir, server.url).run(1, *PINNED, exit=2)[0].log()


def test_tls_and_a_password_from_the_environment(weir, make_server):
    certificate, key = make_certificate(weir.folder)
    server = make_server(f'tls {{ cert_file: "{certificate}", key_file: "{key}" }}\n'
                         'authorization { user: bus, password: sesame }').start()
    weir.write("in.jsonl", [{"k": 1, "ts": T0}])
    workers = Workers(weir, "env:URL", files(COUNT, TIMED))
    for password, trusted, exit in ("guess", True, 1), ("sesame", False, 1), ("sesame", True, 0):
        login = {"NATS_CA": certificate} if trusted else {}
        login["URL"] = f"tls://bus:{password}@localhost:{server.port}"
        workers.wait(workers.start(*PINNED, env={**os.environ, **login}), exit=exit)
    assert len(weir.records()) == 1
    assert "sesame" not in workers.logs() and "guess" not in workers.logs()


@pytest.mark.parametrize("setting, has_login, told", [
    ("", True, "lacks `sync_interval: always`"),
    ("sync_interval: always", False, "without WEIR_CLUSTER_SYSTEM_URL"),
    ("sync_interval: always", True, "every server syncs before it acknowledges"),
])
def test_the_servers_syncing_is_checked_at_the_start(weir, make_server, setting, has_login, told):
    server = make_server(program=newer_server())
    server.configure(f'listen: "127.0.0.1:{server.port}"\njetstream {{ store_dir: "{server.folder}"\n{setting} }}\n'
                     'accounts { "$SYS" { users: [{ user: admin, password: sesame }] } }\n')
    server.start()
    weir.write("in.jsonl", [{"k": 1, "ts": T0}])
    workers = Workers(weir, server.url, files(COUNT, TIMED))
    login = {"WEIR_CLUSTER_SYSTEM_URL": server.url.replace("//", "//admin:sesame@")} if has_login else {}
    workers.wait(workers.start(*PINNED, env={**os.environ, **login}))
    assert told in workers.logs() and ("power cut" in workers.logs()) != (setting != "" and has_login)
    assert len(weir.records()) == 1


def test_workers_that_start_together_leave_the_server_running(weir, server):
    weir.write("in.jsonl", [{"k": 1, "ts": T0}])
    workers = Workers(weir, server.url, files(COUNT, TIMED))
    workers.wait(*[workers.start(*PINNED, "--cluster-name", f"p{n // 6}", "--state", f"s{n // 6}",
                                 "--set", f"out.path=out-{n // 6}.jsonl") for n in range(36)])
    assert server.process.poll() is None, server.log()
    assert [len(weir.records(f"out-{n}.jsonl")) for n in range(6)] == [1] * 6
