"""The sqlite sink and source, under kills and beside SQLite's own shell."""
import subprocess

import pytest

from databases import FOLLOW, Sqlite, load, survive_kills
from harness import eventually


@pytest.fixture
def db(weir):
    return Sqlite(weir.folder / "rides.db")


def shell(db, *commands):
    return subprocess.run(["sqlite3", db.path, *commands], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_kills_lose_and_repeat_nothing(weir, db, mode):
    shell(db, f"PRAGMA journal_mode = {mode}")
    survive_kills(weir, db, share=0.5)
    assert shell(db, "PRAGMA integrity_check") == "ok\n"


def test_the_shell_reads_what_weir_wrote(weir, db):
    load(weir, db, [{"bus": "007", "n": 2**53 + 1, "gps": {"lat": 52.5}}])
    row = shell(db, "SELECT bus, n, gps ->> 'lat', delivered FROM t, weir_deliveries")
    assert row == "007|9007199254740993|52.5|1\n"


def test_a_table_is_refreshed_though_its_database_never_rests(weir, db):
    def sees_change():
        other.execute("UPDATE t SET n = n + 1")
        weir.append("in.jsonl", [{"id": 1}])
        return len({record["n"] for record in weir.records()}) > 1

    with db.connect() as other:
        other.executescript("PRAGMA journal_mode = wal; PRAGMA synchronous = off;"
                            "CREATE TABLE t (id, n); INSERT INTO t VALUES (1, 0)")
        process = weir.start(db.lookup('refresh = "change";', FOLLOW))
        eventually(sees_change)
    weir.stop(process)
