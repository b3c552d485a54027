"""The postgres sink as a task that moves between workers."""
import json

import pytest

from harness import eventually
from nats_server import NatsServer
from postgres_server import Postgres
from workers import Workers


@pytest.fixture
def broker(tmp_path):
    server = NatsServer(tmp_path / "server")
    yield server.start()
    server.close()


def test_a_run_that_ends_delivers_all_beside_a_refusal(weir, broker):
    weir.write("in.jsonl", [{"n": 1}, {"n": -1}, {"n": 2}])
    with Postgres() as db:
        db.execute("CREATE TABLE t (n bigint CHECK (n > 0))")
        workers = Workers(weir, broker.url, db.sink('buffer = "durable";', 'machine = "here";', checkpoint="2s"))
        workers.run(1, "--machine", "here", exit=3)
        assert db.rows("SELECT n FROM t ORDER BY n") == [(1,), (2,)]
    assert json.loads(workers.command("rejected").stdout)["record"] == {"n": -1}


def test_a_refusal_outlives_the_worker_that_got_it(weir, broker):
    weir.write("in.jsonl", [{"n": 1}, {"n": -1}])
    with Postgres() as db:
        db.execute("CREATE TABLE t (n bigint CHECK (n > 0))")
        workers = Workers(weir, broker.url,
                          db.sink('buffer = "durable";', 'machine = "here"; follow = true;', checkpoint="2s"))
        workers.start("--machine", "here", "--parts", "input")
        doomed = workers.start("--parts", "db")
        eventually(lambda: db.rows("SELECT n FROM t"))
        doomed.kill()
        workers.start("--parts", "db")
        assert json.loads(eventually(lambda: workers.command("rejected").stdout))["record"] == {"n": -1}
        assert db.rows("SELECT n FROM t") == [(1,)]
