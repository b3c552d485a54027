"""Stages behind buffers, where their tasks end, move or restart."""
import pytest

from harness import T0, eventually
from nats_server import NatsServer
from workers import Workers

HERE = 'machine = "here";'
PINNED = "--machine", "here"
FEW = 'cluster = { shards = 2; }; checkpoint = "50ms";'
TIMED = 'time = "ts"; out_of_order = "0s";'


@pytest.fixture
def server(tmp_path):
    server = NatsServer(tmp_path / "server")
    yield server.start()
    server.close()


def file(name, options=""):
    return f'{name} = {{ use = "file"; path = "{name}.jsonl"; {HERE} {options} }};'


def test_what_a_server_refuses_after_the_end_of_the_input_crosses_a_buffer(weir, server):
    server.add_stream("out", subjects=["good"])
    weir.write("input.jsonl", [{"to": "good"}, {"to": "bad"}])
    Workers(weir, server.url, f"""sources = {{ {file("input")} }};
        sinks = {{ out = {{ use = "nats"; url = "{server.url}"; stream = "out"; subject_field = "to";
                           buffer = "durable"; }};
                   {file("refused", 'from = "out.errors";')} }}; checkpoint = "1h";""").run(1, *PINNED)
    assert server.records("out") == [{"to": "good"}]
    assert [error["record"] for error in weir.records("refused.jsonl")] == [{"to": "bad"}]


def test_an_input_that_has_ended_does_not_stop_the_quiet_clock_after_a_move(weir, server):
    weir.write("past.jsonl", [{"k": 1, "ts": T0}])
    weir.write("live.jsonl", [])
    workers = Workers(weir, server.url, f"""sources = {{ {file("past", TIMED)}
                                                       {file("live", TIMED + "follow = true;")} }};
        transforms = {{ quiet = {{ use = "window"; from = ["past", "live"]; key = "k"; size = "1h";
            aggregate = {{ n = "count()"; }}; triggers = ( {{ use = "hybrid"; quiet = "200ms"; }} ); }}; }};
        sinks = {{ {file("out", 'from = "quiet";')} }}; {FEW}""")
    first = workers.start(*PINNED)
    eventually(weir.records)
    workers.stop(first)
    weir.append("live.jsonl", [{"k": 2, "ts": T0}])
    workers.start(*PINNED)
    eventually(lambda: len(weir.records()) == 2, "the second key to fall quiet")


def test_a_task_that_waits_to_restart_moves_without_failing_its_worker(weir, server):
    weir.write("input.jsonl", [{"k": k} for k in range(20)])
    weir.write("picky.lua", 'return function(record) weir.fail("not now") end')
    workers = Workers(weir, server.url, f"""sources = {{ {file("input")} }};
        transforms = {{ picky = {{ use = "./picky.lua"; key = "k"; }}; }};
        sinks = {{ {file("out")} }}; restarts = 100; {FEW}""")
    first = workers.start(*PINNED)
    eventually(lambda: "not now" in first.log(), "a restart")
    second = workers.start("--parts", "picky")
    eventually(lambda: "not now" in second.log(), "a shard to move")
    assert first.poll() is None, workers.logs()
    workers.stop(first, second)
    weir.write("picky.lua", "return function(record) return record end")
    workers.run(1, *PINNED)
    assert sorted(record["k"] for record in weir.records()) == list(range(20))


def test_a_last_round_that_is_sent_again_does_not_wait_for_a_reader_that_is_over(weir, server):
    count = 3000
    weir.write("padded.lua", """return function(record) -- with what does not compress
        record.padding = string.rep("x", 2000):gsub("xxxx", function() return ("%04x"):format(math.random(65535)) end)
        return record
    end""")
    weir.write("input.jsonl", [{"n": n} for n in range(count)])
    workers = Workers(weir, server.url, f"""sources = {{ {file("input")} }};
        transforms = {{ padded = {{ use = "./padded.lua"; buffer = "durable"; }}; }};
        sinks = {{ {file("early")} {file("late")} }}; cluster = {{ buffer_size = "2MB"; }}; checkpoint = "1h";""")
    sender = workers.start("--parts", "padded")
    others = workers.start(*PINNED, "--parts", "input,early")
    eventually(lambda: len(weir.records("early.jsonl")) == count, "the first sink to finish")
    sender.kill()
    workers.stop(others)
    server.change("STREAM.PURGE.KV_weir_pipeline_workers")
    workers.run(1, *PINNED)
    assert len(weir.records("early.jsonl")) == len(weir.records("late.jsonl")) == count


def test_state_that_an_edit_has_orphaned_is_refused_with_advice_for_a_cluster(weir, server):
    weir.write("input.jsonl", [{"k": 1, "ts": T0}])
    workers = Workers(weir, server.url, f"""sources = {{ {file("input", TIMED + "follow = true;")} }};
        transforms = {{ once = {{ use = "dedupe"; key = "k"; }}; }}; sinks = {{ {file("out")} }}; {FEW}""")
    first = workers.start(*PINNED)
    eventually(weir.records)
    workers.stop(first)
    weir.write("pipeline.conf", weir.text("pipeline.conf").replace('key = "k"', 'key = "ts"'))
    log = workers.run(1, *PINNED, exit=2)[0].log()
    assert "its state was saved for" in log and "weir cluster reset" in log and "weir state reset" not in log


def test_a_durable_buffer_keeps_the_order_of_the_next_key(weir, server):
    weir.write("input.jsonl", [{"k": n % 7, "n": n} for n in range(3000)])
    weir.write("pass.lua", "return function(record) return record end")
    Workers(weir, server.url, f"""sources = {{ {file("input")} }};
        transforms = {{ spread = {{ use = "filter"; where = "n >= 0"; buffer = "durable"; }};
                        keyed = {{ use = "./pass.lua"; key = "k"; }}; }};
        sinks = {{ {file("out")} }}; {FEW}""").run(1, *PINNED)
    assert [r["n"] for r in sorted(weir.records(), key=lambda r: r["k"])] == sorted(range(3000), key=lambda n: n % 7)
