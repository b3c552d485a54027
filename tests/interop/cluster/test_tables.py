"""Tables on workers that do not have their files."""
import json
import socket
import sqlite3
from contextlib import closing

import pytest

from harness import Weir, eventually
from nats_server import NatsServer
from network import free_port
from workers import Workers

DEPOT = 'machine = "depot"; key = "id";'
BESIDE = "--machine", "depot", "--parts", "out"  # so that lookups are only on the other machine
TABLES = {"plain": f'use = "file"; path = "plain-*.jsonl"; refresh = "change"; {DEPOT}',
          "base": f'use = "sqlite"; path = "base.db"; query = "SELECT * FROM t"; refresh = "change"; {DEPOT}',
          "live": f'use = "file"; path = "live.jsonl"; follow = true; {DEPOT}'}
LOOK = """return function(r, ctx)
  local answer = { rows = #ctx.tables.live }
  for _, name in ipairs({ "plain", "base", "live" }) do answer[name] = (ctx.tables[name][1] or {}).v end
  return answer
end"""


@pytest.fixture
def server(tmp_path):
    server = NatsServer(tmp_path / "server")
    yield server.start()
    server.close()


def conf(server, tables, transform):
    nats = f'use = "nats"; url = "{server.url}";'
    return ("tables = { " + "".join(f"{name} = {{ {table} }};" for name, table in tables.items()) + " };\n"
            f'sources = {{ input = {{ {nats} stream = "in"; }}; }}; transforms = {{ look = {{ {transform} }}; }};'
            f'sinks = {{ out = {{ {nats} stream = "out"; buffer = "durable"; }}; }}; checkpoint = "20ms";')


def ask(server):
    count = server.count("out")
    server.publish("in", [{"id": 1}])
    eventually(lambda: server.count("out") > count, "an answer")
    return server.records("out")[-1]


def execute(weir, statements):
    with closing(sqlite3.connect(weir.folder / "base.db")) as database:
        database.executescript(statements)


def wheres(workers):
    return sorted(json.loads(line)["where"] for line in workers.command("rejected").stdout.splitlines())


def test_a_pinned_table_reaches_a_worker_on_another_machine(weir, server):
    server.add_stream("in")
    depot = Weir(weir.program, weir.folder / "depot")
    depot.started = weir.started
    for machine in weir, depot:
        machine.write("look.lua", LOOK)
    text = conf(server, TABLES, 'use = "./look.lua";')
    here, there = Workers(weir, server.url, text), Workers(depot, server.url, text)
    depot.write("plain-a.jsonl", [{"id": 1, "v": 1}, {"no": "id"}])
    depot.write("plain-b.jsonl", [{"id": 2, "v": "larger than a message " * 50_000}])
    depot.write("live.jsonl", [{"id": n, "v": 1} for n in range(100)] + [{"no": "id"}])
    execute(depot, "CREATE TABLE t(id, v); INSERT INTO t VALUES (1, 1);")

    worker = here.start()
    eventually(lambda: 'live: it waits for a worker on the machine "depot"' in worker.log())
    first = there.start(*BESIDE)
    assert ask(server) == {"plain": 1, "base": 1, "live": 1, "rows": 100}

    second = there.start(*BESIDE)
    depot.write("next", [{"id": 1, "v": 2}]).rename(depot.folder / "plain-a.jsonl")
    execute(depot, "UPDATE t SET id = 2")
    depot.append("live.jsonl", [{"id": 1, "v": 2}, {"id": 100, "v": 2}])
    eventually(lambda: ask(server) == {"plain": 2, "live": 2, "rows": 101})
    there.stop(first)
    depot.append("live.jsonl", [{"id": 1, "v": 3}, {"still": "none"}])
    eventually(lambda: ask(server)["live"] == 3)

    there.stop(second)
    here.stop(worker)
    here.start()
    assert ask(server) == {"plain": 2, "live": 3, "rows": 101}
    assert wheres(here) == ["live.jsonl:101", "live.jsonl:105", "plain-a.jsonl:2"]
    assert here.status()["set_aside"] == 3


def test_a_table_that_is_sent_its_rows_begins_empty(weir, server):
    server.add_stream("in")
    port = free_port()
    table = f'use = "tcp"; listen = "127.0.0.1:{port}"; {DEPOT}'
    workers = Workers(weir, server.url, conf(server, {"t": table}, 'use = "lookup"; table = "t";'))
    workers.start(*BESIDE), workers.start()
    assert ask(server) == {"id": 1}
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b'{"id": 1, "v": 5}\n')
    eventually(lambda: ask(server) == {"id": 1, "v": 5})


def test_a_table_that_is_tied_to_a_machine_must_be_pinned(weir, server):
    for table, tie in (('use = "file"; path = "t.jsonl";', "its `path` is on one machine"),
                       ('use = "tcp"; listen = "127.0.0.1:5140"; machine = "*";', "keeps the rows that it is sent")):
        weir.write("pipeline.conf", conf(server, {"t": table + 'key = "id";'}, 'use = "lookup"; table = "t";'))
        said = weir.command("check", "pipeline.conf", "--cluster", exit=2).stderr
        assert said.startswith("pipeline.conf:1: t: ") and tie in said and "machine = " in said


def test_each_worker_loads_a_table_from_a_server_and_its_bad_rows_count_once(weir, server):
    server.add_stream("in")
    server.add_stream("rows")
    server.publish("rows", [{"id": 1, "v": "one"}, {"no": "id"}])
    table = f'use = "nats"; url = "{server.url}"; stream = "rows"; key = "id";'
    workers = Workers(weir, server.url, conf(server, {"t": table}, 'use = "lookup"; table = "t";'))
    workers.start(), workers.start()
    workers.settled(2)
    eventually(lambda: ask(server) == {"id": 1, "v": "one"})
    server.publish("rows", [{"still": "none"}])
    workers.when(lambda status: status["set_aside"] >= 2, "the bad rows")
    workers.stop(*workers.started)
    assert len(wheres(workers)) == workers.status()["set_aside"] == 2


def test_a_table_that_cannot_be_loaded_fails_its_worker(weir, server):
    server.add_stream("in")
    table = 'use = "file"; path = "t.jsonl"; key = "id"; machine = "*";'
    workers = Workers(weir, server.url, conf(server, {"t": table}, 'use = "lookup"; table = "t";'))
    assert "t.jsonl" in workers.run(1, exit=1)[0].log()
    weir.write("t.jsonl", [{"id": 1, "v": "one"}])
    workers.start()
    assert ask(server) == {"id": 1, "v": "one"}
