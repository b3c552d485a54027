"""What holds for every database. A test module imports these classes, and gives them the fixture `db`."""
import contextlib
import itertools
import json
import sqlite3

from harness import eventually, pipeline
from ordeal import KILLS, kill_often

FOLLOW = "follow = true;"
PADDING = "x" * 3000  # so that a source cannot read far ahead


class Database:
    """A subclass has `options`, which lead weir to it, execute(), and rows(), which gives tuples."""

    def sink(self, options="", source="", table="t", top="", input="in.jsonl", checkpoint="20ms"):
        return (f'checkpoint = "{checkpoint}"; {top}\n'
                f'sources = {{ input = {{ use = "file"; path = "{input}"; {source} }}; }};\n'
                f'sinks = {{ db = {{ {self.options} table = "{table}"; {options} }}; }};\n')

    def source(self, options='table = "t";', transforms="", output="out.jsonl", checkpoint="20ms"):
        return (f'checkpoint = "{checkpoint}";\nsources = {{ db = {{ {self.options} {options} }}; }};\n'
                f'transforms = {{ {transforms} }};\n'
                f'sinks = {{ out = {{ use = "file"; path = "{output}"; }}; }};\n')

    def lookup(self, options="", source=""):
        """Looks records up by `id` in the table t."""
        return (f'tables = {{ t = {{ {self.options} table = "t"; key = "id"; {options} }}; }};\n' +
                pipeline('named = { use = "lookup"; table = "t"; };', source, "exactly_once = false;"))

    def count(self, table="t"):
        return self.rows(f"SELECT count(*) FROM {table}")[0][0] if self.columns(table) else 0

    def await_count(self, count, table="t"):
        eventually(lambda: self.count(table) >= count, f"{count} rows")


class Sqlite(Database):
    def __init__(self, path):
        self.path, self.options = path, f'use = "sqlite"; path = "{path}";'

    def connect(self):
        return contextlib.closing(sqlite3.connect(self.path, timeout=60, isolation_level=None))

    def execute(self, sql):
        with self.connect() as connection:
            connection.executescript(sql)

    def rows(self, sql):
        with self.connect() as connection:
            return connection.execute(sql).fetchall()

    def columns(self, table="t"):
        return dict(self.rows(f"SELECT name, type FROM pragma_table_info('{table}')") if self.path.exists() else [])


def load(weir, db, records, options="", exit=0, **more):
    weir.write("in.jsonl", records)
    return weir.run(db.sink(options, **more), "--fresh", exit=exit)


def read_back(weir, db, query="SELECT * FROM t"):
    weir.run(db.source(f"query = {json.dumps(query)};"), "--fresh")
    return weir.records()


def numbered(start, stop):
    return [{"n": n} for n in range(start, stop)]


class TestSink:
    def test_values_come_back_as_they_went_in(self, weir, db):
        records = [{"n": 1, "big": 2**63 - 1, "lat": 52.52, "id": "007", "on": True, "gps": {"a": [None]}, "x": None},
                   {"n": 2, "big": -2**63, "lat": 3, "id": "", "on": False, "gps": [], "x": None},
                   {"n": 3, "big": 0, "lat": 1e-7, "id": "\\N\t\\.\r\n'\"é🚌", "on": None, "gps": None, "x": None}]
        load(weir, db, records)
        assert db.rows("SELECT n, big, lat, id FROM t ORDER BY n") == [tuple(r.values())[:4] for r in records]
        assert [list(r.items()) for r in read_back(weir, db)] == [list(r.items()) for r in records]
        assert weir.records()[0]["on"] is True

    def test_no_digit_is_lost(self, weir, db):
        load(weir, db, '{"a":9007199254740993,"b":123456789012345678901234567890,"c":52.520000}\n'
                       '{"a":0.5,"b":0.12345678901234567890123,"c":"M41"}\n')
        assert db.rows("SELECT CAST(a AS text), CAST(b AS text), c FROM t") == [
            ("9007199254740993", "123456789012345678901234567890", "52.520000"),
            ("0.5", "0.12345678901234567890123", "M41")]

    def test_a_table_has_every_field_of_the_first_records(self, weir, db):
        load(weir, db, [{"a": None}, {"b": "x", "a": 1}, {"c": 2, "a": 1.5}, {"a": 4}])
        assert db.rows("SELECT * FROM t") == [(None, None, None), (1, "x", None), (1.5, None, 2), (4, None, None)]

    def test_its_own_table_grows_with_later_records(self, weir, db):
        load(weir, db, [{"n": 1, "first_null": None, "int": 2**53 + 1, "id": 12, "real": 0.1 + 0.2}])
        load(weir, db, [{"n": 2, "first_null": 5, "int": 2.5, "id": "007", "real": 2**53 + 1, "further": "x"}])
        assert db.rows('SELECT first_null, "int", CAST(id AS text), "real", further FROM t ORDER BY n') == [
            (None, 2**53 + 1, "12", 0.1 + 0.2, None), (5, 2.5, "007", 2**53 + 1, "x")]

    def test_a_table_stays_its_own_when_its_first_column_is_widened(self, weir, db):
        for record in {"id": 1, "n": 1}, {"id": "007", "n": 2}, {"n": 3, "further": True}:
            load(weir, db, [record])
        assert db.rows("SELECT CAST(id AS text), further FROM t ORDER BY n") == [
            ("1", None), ("007", None), (None, True)]

    def test_a_wide_record_is_updated(self, weir, db):
        records = [{"id": 1} | {f"f{n}": value for n in range(300)} for value in (1, 2)]
        load(weir, db, records, 'key = "id";')
        assert read_back(weir, db) == records[1:]

    def test_a_value_that_a_column_would_change_is_set_aside_if_it_cannot_be_widened(self, weir, db):
        load(weir, db, [{"id": 1}])
        db.execute("CREATE VIEW v AS SELECT id FROM t")
        load(weir, db, [{"id": 2}, {"id": "007"}, {"id": 3}], exit=3)
        assert db.rows("SELECT id FROM t") == [(1,), (2,), (3,)]
        [error] = weir.rejected()
        assert error["record"] == {"id": "007"} and 'column "id" cannot hold 007' in error["error"]

    def test_another_table_keeps_its_columns_and_defaults(self, weir, db):
        db.execute("CREATE TABLE t (n int, BusId text, kind text DEFAULT 'bus', note text)")
        stray = {"n": 3, "colour": "red", "gps": {"lat": 1.5}, "on": True, "x": None}
        load(weir, db, [{"n": 1, "busId": 7}, {"N": 2, "kind": "tram"}, stray, {"n": 4, "kind": None}, {}], exit=3)
        assert db.rows("SELECT * FROM t") == [(1, "7", "bus", None), (2, None, "tram", None), (4, None, None, None)]
        empty, further = weir.rejected()
        assert "has 0 fields" in empty["error"]
        assert further["record"] == stray and further["where"].endswith("in.jsonl:3")
        assert 'no column for "colour"' in further["error"]

    def test_names_and_values_stay_text(self, weir, db):
        record = {'a"); DROP TABLE t; --': "'); DROP TABLE t; --", "Stop name": "%s $1 ?", "select": 1, "%n'é": 2}
        for options in "", 'key = "Stop name";':
            load(weir, db, [record, {"Stop name": "x", "a\0b": 1}], options, table='my \\"t\\"; --', exit=3)
            assert read_back(weir, db, 'SELECT * FROM "my ""t""; --"') == [record]
            db.execute('DROP TABLE "my ""t""; --"')

    def test_a_model_gives_the_columns_even_with_no_input(self, weir, db):
        top = 'models = { Ride = { bus = "string"; n = "int"; km = "float"; at = "time"; more = "any"; }; };'
        load(weir, db, "", 'model = "Ride";', top=top)
        assert list(db.columns()) == ["bus", "n", "km", "at", "more"]
        load(weir, db, [{"n": "12", "bus": 7, "km": 2, "at": 1714550400, "more": 3, "other": 1}, {"n": "x"}],
             'model = "Ride";', top=top, exit=3)
        assert weir.rejected()[0]["record"] == {"n": "x"}
        assert read_back(weir, db) == [{"bus": "7", "n": 12, "km": 2, "at": "2024-05-01T08:00:00.000Z", "more": 3}]

    def test_the_last_record_of_a_key_wins(self, weir, db):
        key = 'key = ["bus", "day"];'
        load(weir, db, [{"bus": n % 3, "day": "mo", "n": n, "note": "old"} for n in range(3000)], key)
        load(weir, db, [{"bus": 1, "day": "mo", "n": -1}, {"bus": 1, "day": "tu"}, {"bus": 2, "day": "mo"},
                        {"bus": "0", "day": "mo", "note": None}, {"day": "mo", "n": 0}], key, exit=3)
        assert db.rows("SELECT CAST(bus AS text), day, n, note FROM t ORDER BY 1, 2") == [
            ("0", "mo", 2997, None), ("1", "mo", -1, "old"), ("1", "tu", None, None), ("2", "mo", 2999, "old")]
        assert [error["error"] for error in weir.rejected()] == ['the key "bus" is missing']

    def test_a_key_says_what_a_table_lacks(self, weir, db):
        db.execute("CREATE TABLE t (id int, n int)")
        assert 'no column for the key "bus"' in load(weir, db, [{"bus": 1}], 'key = "bus";', exit=1).stderr
        assert "CREATE UNIQUE INDEX" in load(weir, db, [{"id": 1}], 'key = "id";', exit=1).stderr
        db.execute("CREATE UNIQUE INDEX i ON t (id)")
        weir.run()
        assert db.rows("SELECT * FROM t") == [(1, None)]

    def test_a_refused_row_costs_no_other(self, weir, db):
        db.execute("CREATE TABLE t (n int PRIMARY KEY CHECK (n % 100 <> 7), m int NOT NULL)")
        records = [{"n": n, "m": n} for n in range(3000)] + [{"n": 5, "m": None}]
        for options in "", 'key = "n";':
            load(weir, db, records, options, exit=3)
            assert db.rows("SELECT n, m FROM t ORDER BY n") == [(n, n) for n in range(3000) if n % 100 != 7]
            assert [error["record"] for error in weir.rejected()] == records[7::100] + records[-1:]
            db.execute("DELETE FROM t")

    def test_a_run_that_is_over_does_nothing_until_it_is_fresh(self, weir, db):
        load(weir, db, numbered(0, 5))
        assert "db: exactly once" in weir.command("check", "pipeline.conf").stdout
        weir.run()
        assert db.count() == 5
        weir.run(None, "--fresh")
        assert db.count() == 10

    def test_two_sinks_share_a_new_table(self, weir, db):
        weir.write("in.jsonl", numbered(0, 100))
        weir.run(db.sink().replace("sinks = {", f'sinks = {{ twin = {{ {db.options} table = "t"; }};'))
        assert db.count() == 200

    def test_an_endless_run_stops_and_resumes(self, weir, db):
        for stop in 10, 20:
            weir.append("in.jsonl", numbered(stop - 10, stop))
            process = weir.start(db.sink(source=FOLLOW))
            db.await_count(stop)
            weir.stop(process)
        assert db.rows("SELECT n FROM t") == [(n,) for n in range(20)]


class TestSource:
    MANY = ("CREATE TABLE t AS WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 6000) "
            f"SELECT n, '{PADDING}' AS padding FROM c")

    def test_a_table_is_looked_up(self, weir, db):
        db.execute("CREATE TABLE t (id int, name text); INSERT INTO t VALUES (1, 'Zoo'), (2, 'Dom')")
        weir.write("in.jsonl", [{"id": "2"}, {"id": 3}])
        weir.run(db.lookup())
        assert weir.records() == [{"id": "2", "name": "Dom"}, {"id": 3}]

    def test_a_query_is_one_statement_that_reads(self, weir, db):
        db.execute("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
        assert read_back(weir, db, "SELECT n + 1 AS m FROM t; ") == [{"m": 2}]
        assert read_back(weir, db, "SELECT n FROM t WHERE n = 0 -- none") == []
        for query in "DELETE FROM t RETURNING n", "SELECT 1; DELETE FROM t", "SELEC", " ":
            weir.run(db.source(f'query = "{query}";'), "--fresh", exit=1)
        assert "rename one with AS" in weir.run(db.source('query = "SELECT n, n FROM t";'), "--fresh", exit=1).stderr
        assert "absent" in weir.run(db.source('table = "absent";'), "--fresh", exit=1).stderr
        assert db.count() == 1

    def interrupt(self, weir, db):
        """Fails a run at row 3,000, after a checkpoint, and leaves it ready to go on."""
        db.execute(self.MANY)
        script = 'return function(r) if r.n % 500 == 1 then weir.sleep("20ms") end FAULT r.padding = nil return r end'
        weir.write("step.lua", script.replace("FAULT", 'if r.n == 3000 then weir.fail("no") end'))
        weir.run("restarts = 0;" + db.source(transforms='step = { use = "./step.lua"; concurrency = 1; };'), exit=1)
        weir.write("step.lua", script.replace("FAULT", ""))

    def test_it_resumes_where_it_was(self, weir, db):
        self.interrupt(weir, db)
        db.execute("INSERT INTO t VALUES (6001, '')")
        assert "resuming" in weir.run().stderr
        assert weir.records() == numbered(1, 6002)

    def test_it_does_not_resume_among_rows_that_have_changed(self, weir, db):
        self.interrupt(weir, db)
        db.execute("DELETE FROM t WHERE n = 1")
        assert "--fresh" in weir.run(exit=1).stderr


def survive_kills(weir, db, midway=None, share=1):
    """Every record arrives once, or is refused once."""
    db.execute("CREATE TABLE t (n int CHECK (n % 100 <> 7))")
    starts = itertools.count(0, 200)

    def feed():
        start = next(starts)
        weir.append("in.jsonl", numbered(start, start + 200))

    conf = db.sink(source=FOLLOW)
    kill_often(weir, conf, feed, db.count, midway, round(KILLS * share), window=0.05)
    feed()
    total = next(starts)
    process = weir.start(conf)
    db.await_count(total - total // 100)
    weir.stop(process)
    assert db.rows("SELECT n FROM t ORDER BY n") == [(n,) for n in range(total) if n % 100 != 7]
    assert [error["record"]["n"] for error in weir.rejected()] == list(range(7, total, 100))
