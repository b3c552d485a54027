"""The sqlite sink and source."""
import os
import shutil

import pytest

from databases import FOLLOW, Sqlite, TestSink, TestSource, load, numbered, read_back  # noqa: F401
from harness import eventually


@pytest.fixture
def db(weir):
    return Sqlite(weir.folder / "rides.db")


def test_the_types_of_a_new_table(weir, db):
    load(weir, db, [{"a": 1, "b": 1, "c": "x", "d": True, "e": [], "f": None}, {"b": 0.5}])
    assert db.columns() == {"a": "INTEGER", "b": "REAL", "c": "TEXT", "d": "BOOLEAN", "e": "JSON", "f": ""}


def test_text_may_hold_a_nul(weir, db):
    load(weir, db, [{"a": "x\0y"}])
    assert read_back(weir, db) == [{"a": "x\0y"}]


def test_fields_that_differ_only_in_case_share_a_column(weir, db):
    load(weir, db, [{"id": 1}, {"ID": 2}, {"new": 0, "id": 3, "ID": 4}], exit=3)
    assert db.rows("SELECT * FROM t") == [(1,), (2,)]
    assert "only in case" in weir.rejected()[0]["error"]


def test_a_table_has_a_limit_to_its_columns(weir, db):
    records = [{f"{name}{n}": n for n in range(count)} for name, count in zip("abcd", (1500, 501, 2001, 500))]
    load(weir, db, records, exit=3)
    assert db.count() == 2 and len(db.columns()) == 2000


def test_a_key_of_integers_takes_text_that_it_would_not_change(weir, db):
    load(weir, db, [{"line": 100}], 'key = "line";')
    load(weir, db, [{"line": line} for line in ("M41", "100", "0100", "1-2", "E1")], 'key = "line";', exit=3)
    assert db.rows("SELECT line FROM t ORDER BY rowid") == [(100,), ("M41",), ("1-2",), ("E1",)]
    assert [error["record"] for error in weir.rejected()] == [{"line": "0100"}]


@pytest.mark.parametrize("schema", [
    "CREATE TABLE t (n int) STRICT",
    "CREATE TABLE t (n INTEGER PRIMARY KEY)",
    "CREATE TABLE t (n CHECK (json(n) NOTNULL))",
    "CREATE TABLE t (n NOT NULL, m AS (nullif(n, 'x')) NOT NULL ON CONFLICT ROLLBACK)",
    "CREATE TABLE t (n); CREATE TRIGGER g BEFORE INSERT ON t WHEN new.n = 'x' BEGIN SELECT RAISE(ROLLBACK, 'no'); END",
])
def test_each_kind_of_refusal_costs_one_row(weir, db, schema):
    db.execute(schema)
    load(weir, db, [{"n": n} for n in (1, "x", 2, "x", 3)], exit=3)
    assert db.rows("SELECT n FROM t") == [(1,), (2,), (3,)]
    assert [error["record"] for error in weir.rejected()] == [{"n": "x"}] * 2


def test_a_locked_file_is_waited_for_and_holds_up_no_stop(weir, db):
    weir.write("in.jsonl", numbered(0, 3))
    with db.connect() as other:
        other.execute("BEGIN EXCLUSIVE")
        process = weir.start(db.sink())
        eventually(lambda: "rides.db: database is locked; trying again" in weir.text("stderr"))
        weir.stop(process)
        process = weir.start()
    assert process.wait(60) == 0
    assert db.count() == 3


def test_a_source_that_locks_the_sinks_file_is_not_held_up_by_it(weir, db):
    db.execute("CREATE TABLE s AS WITH RECURSIVE c(n) AS (VALUES (1) UNION SELECT n + 1 FROM c WHERE n < 300) "
               "SELECT n, hex(zeroblob(50000)) AS padding FROM c")
    weir.run(f'checkpoint = "1ms"; sources = {{ input = {{ {db.options} table = "s"; }}; }};\n'
             'transforms = { slim = { use = "copy_fields"; ignore = "padding"; }; };\n'
             f'sinks = {{ db = {{ {db.options} table = "t"; max_backlog = "1B"; }}; }};')
    assert db.rows("SELECT n FROM t") == [(n,) for n in range(1, 301)]


def test_a_deleted_file_is_made_again(weir, db):
    weir.write("in.jsonl", numbered(0, 3))
    process = weir.start(db.sink(source=FOLLOW))
    db.await_count(3)
    assert db.rows("PRAGMA journal_mode") == [("wal",)]
    for path in weir.folder.glob("rides.db*"):
        os.remove(path)
    weir.append("in.jsonl", numbered(3, 5))
    db.await_count(2)
    weir.stop(process)
    assert db.rows("SELECT n FROM t") == [(3,), (4,)]


@pytest.mark.parametrize("name", ["new/folder/a.db", ":memory:", "file:a?mode=memory"])
def test_a_path_is_always_a_file(weir, name):
    db = Sqlite(weir.folder / name)
    db.options = f'use = "sqlite"; path = "{name}";'
    load(weir, db, numbered(0, 2))
    assert db.count() == 2


def test_a_file_that_is_no_database_is_left_alone(weir, db):
    assert "rides.db: No such file" in weir.run(db.source(), exit=1).stderr
    weir.write("rides.db", "some text\n" * 100)
    assert "rides.db: file is not a database" in load(weir, db, numbered(0, 2), exit=1).stderr
    assert weir.text("rides.db") == "some text\n" * 100


def test_a_source_reads_a_file_whose_writer_was_killed(weir, db):
    live = Sqlite(weir.folder / "live.db")
    with live.connect() as writer:
        writer.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1); PRAGMA cache_size = 1;"
                             "BEGIN; INSERT INTO t VALUES (zeroblob(1000000))")
        for suffix in "", "-journal":
            shutil.copy(f"{live.path}{suffix}", f"{db.path}{suffix}")
    assert read_back(weir, db) == [{"n": 1}]


def test_one_file_is_both_read_and_written(weir, db):
    load(weir, db, numbered(0, 50_000))
    weir.run(db.source().replace('use = "file"; path = "out.jsonl";', db.options + 'table = "copy";'), "--fresh")
    assert db.count("copy") == 50_000


def test_bytes_are_read_in_hex_and_bad_text_is_set_aside(weir, db):
    db.execute("CREATE TABLE t (n, v);"
               "INSERT INTO t VALUES (1, x'00ff'), (2, CAST(x'ff' AS text)), (3, 9e999), (4, x'')")
    weir.run(db.source(), exit=3)
    assert weir.records() == [{"n": 1, "v": "\\x00ff"}, {"n": 3, "v": None}, {"n": 4, "v": "\\x"}]
    assert 'column "v" is not UTF-8' in weir.rejected()[0]["error"]


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_a_table_is_refreshed_when_its_database_changes(weir, db, mode):
    def name():
        weir.append("in.jsonl", [{"id": 1}])
        return weir.records() and weir.records()[-1]["name"]

    with db.connect() as other:
        other.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE t (id, name); INSERT INTO t VALUES (1, 'old')")
        process = weir.start(db.lookup('refresh = "change";', FOLLOW))
        eventually(lambda: name() == "old")
        other.execute("UPDATE t SET name = 'new'")
        eventually(lambda: name() == "new")
    weir.stop(process)


def test_mistakes_are_found_without_touching_the_file(weir, db):
    model = 'models = { M = { a = "int"; }; };'
    for conf, cause in [(db.sink(table=""), "table needs a name"),
                        (db.sink('key = ["a", "a"];'), "twice"),
                        (db.sink('key = "b"; model = "M";', top=model), 'M has no field "b"'),
                        (db.source(""), "either `table` or `query`"),
                        (db.source('table = "t"; query = "SELECT 1";'), "either `table` or `query`"),
                        (db.source('table = "t"; follow = true;'), "cannot be followed")]:
        weir.write("pipeline.conf", conf)
        assert cause in weir.command("check", "pipeline.conf", exit=2).stderr
    assert not db.path.exists()
