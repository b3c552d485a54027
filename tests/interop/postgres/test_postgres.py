"""The postgres sink and source, against a real server."""
import pytest

from databases import FOLLOW, TestSink, TestSource, load, numbered, read_back, survive_kills  # noqa: F401
from harness import eventually, pipeline
from network import make_certificate
from postgres_server import Postgres

PASSWORD = "s3cr@t/word"


@pytest.fixture(scope="module")
def server():
    with Postgres() as started:
        started.execute(f"CREATE USER rider PASSWORD '{PASSWORD}'; CREATE USER certified SUPERUSER")
        yield started


@pytest.fixture
def db(server, weir):
    server.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO rider")
    yield server
    weir.end_all()


def load_as(weir, db, options, exit=0):
    weir.write("in.jsonl", numbered(0, 2))
    conf = db.sink().replace(db.options, f'use = "postgres"; {options}'.replace("PORT", str(db.port)))
    return weir.run(conf, "--fresh", exit=exit).stderr


def await_message(weir, text):
    eventually(lambda: text in weir.text("stderr"), text)


def test_kills_and_a_crash_of_the_server_lose_and_repeat_nothing(weir, db):
    survive_kills(weir, db, lambda: (db.stop(), db.start()))


def test_the_types_of_a_new_table(weir, db):
    load(weir, db, [{"a": 1, "b": 1, "c": "x", "d": True, "e": [], "f": None, "g": 2**64}, {"b": 0.5}])
    assert list(db.columns().values()) == ["bigint", "double precision", "text", "boolean", "jsonb", "text", "numeric"]
    load(weir, db, "", 'model = "M";', top='models = { M = { at = "time"; }; };')
    assert db.columns()["at"] == "timestamp with time zone"


def test_a_column_of_nulls_that_a_view_uses_stays_text(weir, db):
    load(weir, db, [{"a": None}])
    db.execute("CREATE VIEW v AS SELECT a FROM t")
    load(weir, db, [{"a": 5}])
    assert db.rows("SELECT a FROM t") == [(None,), ("5",)]


def test_what_postgres_cannot_hold_is_set_aside(weir, db):
    bad = [{"id": 2, "xmin": 1}, {"id": 3, "x" * 64: 1}, {"id": 4, "": 1}, {"id": 5, "a": "x\0"}]
    for options in "", 'key = "id";':
        load(weir, db, [{"id": 1, "ID": 0, "a": "x"}, *bad], options, exit=3)
        assert [error["record"] for error in weir.rejected()] == bad
        assert db.rows("SELECT * FROM t") == [(1, 0, "x")]
        db.execute("DROP TABLE t")


@pytest.mark.parametrize("options", ["", 'key = "id";'])
def test_the_types_and_constraints_of_a_table_decide(weir, db, options):
    db.execute("CREATE DOMAIN code AS varchar(3);"
               "CREATE TABLE stops (id int PRIMARY KEY); INSERT INTO stops VALUES (1);"
               "CREATE TABLE t (serial int GENERATED ALWAYS AS IDENTITY, id int UNIQUE, a char(3), b code,"
               "at timestamptz, tags text[], j jsonb,"
               "stop int REFERENCES stops DEFERRABLE INITIALLY DEFERRED)")
    good = {"id": 0, "a": "abc", "b": "abc", "at": "2024-05-01 08:00", "stop": 1, "tags": "{a,b}", "j": {"a": "\\"}}
    faults = [{"a": "abcd"}, {"b": "abcd"}, {"at": "soon"}, {"stop": 2}, {"id": 2**40}, {"j": "{"}]
    bad = [good | {"id": n} | fault for n, fault in enumerate(faults, 1)]
    load(weir, db, [good, *bad], options, exit=3)
    assert [error["record"] for error in weir.rejected()] == bad
    records = read_back(weir, db, "SELECT id, a, b, at, stop, tags, j FROM t")
    assert records == [good | {"at": "2024-05-01T08:00:00.000Z"}]


def test_every_row_may_be_refused(weir, db):
    db.execute("CREATE TABLE t (n int CHECK (n < 0))")
    load(weir, db, numbered(0, 2000), exit=3)
    assert [error["record"] for error in weir.rejected()] == numbered(0, 2000)


def test_a_schema_a_view_and_a_name_in_another_case(weir, db):
    db.execute("CREATE SCHEMA Depot; CREATE TABLE Depot.Rides (n int); CREATE VIEW v AS SELECT * FROM depot.rides")
    for table in "Depot.Rides", "v", "depot.New":
        load(weir, db, numbered(0, 2), table=table)
    assert (db.count("depot.rides"), db.count('depot."New"'), db.count("depot.weir_deliveries")) == (4, 2, 2)
    assert 'schema "absent" does not exist' in load(weir, db, numbered(0, 2), table="absent.t", exit=1).stderr


def test_values_are_read_with_their_types(weir, db):
    read_back(weir, db, "SELECT 1.50::numeric AS a, 'NaN'::float AS b, 0.1::real AS c, '\\x00ff'::bytea AS d, "
                        "'2024-05-01 10:00:00.5+02'::timestamptz AS e, "
                        "'2024-05-01 08:00:00.123456Z'::timestamptz AS f, "
                        "'infinity'::timestamptz AS g, '2024-05-01'::date AS h, '[1.0]'::json AS i, 1e100::float AS j")
    assert weir.text() == ('{"a":1.50,"b":null,"c":0.1,"d":"\\\\x00ff","e":"2024-05-01T08:00:00.500Z",'
                           '"f":"2024-05-01T08:00:00.123456Z","g":"infinity","h":"2024-05-01","i":[1.0],"j":1e+100}\n')


def test_a_source_goes_on_after_its_connection_is_cut(weir, db):
    query = "SELECT n, pg_sleep(0.3 * (n / 50000))::text AS nap FROM generate_series(1, 50002) n"
    process = weir.start(db.source(f'query = "{query}";'))
    eventually(lambda: db.rows("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    assert process.wait(60) == 0 and "trying again" in weir.text("stderr")
    assert [record["n"] for record in weir.records()] == list(range(1, 50003))


def test_a_server_that_is_down_is_named_and_waited_for(weir, db):
    weir.write("in.jsonl", numbered(0, 200_000))
    db.stop()
    try:
        process = weir.start(db.sink('max_backlog = "64KB";', FOLLOW))
        await_message(weir, f"PostgreSQL at 127.0.0.1:{db.port}/postgres: ")
        weir.stop(process)
        process = weir.start()
    finally:
        db.start()
    db.await_count(200_000)
    weir.stop(process)
    assert db.rows("SELECT count(*), count(DISTINCT n) FROM t") == [(200_000, 200_000)]


def test_a_read_only_server_is_waited_for(weir, db):
    def set_read_only(value):
        db.execute(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        db.execute("SELECT pg_reload_conf()")
        eventually(lambda: db.execute("SHOW transaction_read_only") == value + "\n")

    weir.write("in.jsonl", numbered(0, 3))
    set_read_only("on")
    try:
        process = weir.start(db.sink())
        await_message(weir, "read-only transaction; trying again")
    finally:
        set_read_only("off")
    assert process.wait(60) == 0 and db.count() == 3


def test_a_table_that_a_source_reads_gains_a_column_afterwards(weir, db):
    load(weir, db, [{"n": 0, "padding": ""}])
    db.execute("INSERT INTO t SELECT n, repeat('x', 100000) FROM generate_series(1, 299) n")
    conf = (f'checkpoint = "1ms"; sources = {{ input = {{ {db.options} table = "t"; }}; }};\n'
            'transforms = { slim = { use = "set"; fields = { padding = "\'\'"; copy = "n"; }; }; };\n'
            f'sinks = {{ db = {{ {db.options} table = "t"; max_backlog = "1B"; }}; }};')
    assert "has a lock on the table" in weir.run(conf, "--fresh").stderr
    assert db.rows("SELECT count(*), count(DISTINCT copy) FROM t") == [(600, 300)]


def test_a_frozen_server_holds_up_no_stop(weir, db):
    weir.write("in.jsonl", numbered(0, 3))
    witness = 'sinks = { out = { use = "file"; path = "out.jsonl"; };'
    process = weir.start(db.sink(source=FOLLOW).replace("sinks = {", witness))
    db.await_count(3)
    thaw = db.freeze()
    try:
        weir.append("in.jsonl", numbered(3, 6))
        eventually(lambda: len(weir.records()) == 6)
        weir.stop(process)
    finally:
        thaw()
    process = weir.start()
    db.await_count(6)
    weir.stop(process)
    assert db.rows("SELECT n FROM t") == [(n,) for n in range(6)]


def test_passwords_and_rights(weir, db):
    url = 'url = "postgresql://rider%s@127.0.0.1:PORT/postgres";'
    login = url % "" + f'password = "{PASSWORD}";'
    assert "no password supplied" in load_as(weir, db, url % "", exit=1)
    wrong = load_as(weir, db, url % ":hunter2", exit=1)
    assert "password authentication failed" in wrong and "hunter2" not in wrong
    assert "needs: CREATE TABLE weir_deliveries" in load_as(weir, db, login, exit=1)
    load(weir, db, numbered(0, 1))
    db.execute("GRANT ALL ON weir_deliveries TO rider")
    assert "permission denied for table t" in load_as(weir, db, login, exit=1)
    db.execute("GRANT INSERT ON t TO rider")
    for options in (login, url % ":s3cr%40t%2Fword",
                    f'url = "host=127.0.0.1 port=PORT dbname=postgres user=rider password={PASSWORD}";'):
        assert "s3cr" not in load_as(weir, db, options) + weir.command("check", "pipeline.conf").stdout
    assert db.count() == 7
    db.execute("ALTER TABLE t RENAME n TO m")
    assert 'no column for "n"' in load_as(weir, db, login, exit=3)
    db.execute("ALTER TABLE t RENAME m TO n")
    db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t WITH CHECK (n = 1)")
    assert "row-level security" in load_as(weir, db, login, exit=3) and db.count() == 8


@pytest.mark.parametrize("url", ["postgresql://u:hun@ter2@localhost/d", "postgresql://u:hun/ter2@localhost/d",
                                 "postgresql://u:hun%ter2@localhost/d", "password=hun ter2",
                                 "mysql://u:hunter2@localhost"])
def test_a_bad_url_is_a_mistake_and_is_not_shown(weir, url):
    sink = f'"postgres"; url = "{url}"; table = "t"'
    weir.write("pipeline.conf", pipeline().replace('"file"; path = "out.jsonl"', sink))
    message = weir.command("check", "pipeline.conf", exit=2).stderr
    assert "pipeline.conf:3:" in message and "hun" not in message and "ter2" not in message


def test_tls_verifies_both_ends(weir, db):
    url = 'url = "postgresql://certified@127.0.0.1:PORT/postgres";'
    own = f'cert_file = "{db.client_certificate}"; key_file = "{db.client_key}";'
    trust = f'ca_file = "{db.certificate}";'
    other, _ = make_certificate(weir.folder)
    assert "certificate verify failed" in load_as(weir, db, f'{url} {own} ca_file = "{other}";', exit=1)
    assert "client certificate" in load_as(weir, db, url + trust, exit=1)
    misnamed = 'url = "host=elsewhere hostaddr=127.0.0.1 port=PORT user=certified dbname=postgres";'
    assert "does not match host name" in load_as(weir, db, misnamed + own + trust, exit=1)
    load_as(weir, db, url + own + trust)
    assert db.count() == 2
