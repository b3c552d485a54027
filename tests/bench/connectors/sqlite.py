"""The sqlite sink and source, beside SQLite's own shell."""
import inputs
from bench import figure, least
from databases import Sqlite

TABLE = ("CREATE TABLE t (bus text, ts bigint, lat double precision, lon double precision, speed double precision, "
         "boarded bigint, alighted bigint, door bigint, line text, driver text)")


def compare(bench, name, db, load, dump):
    """load(path) and `dump` are the native commands that read CSV into the table t and write it out."""
    def loading(run, table=None):
        db.execute(f"DROP TABLE IF EXISTS t; {table or ''}")
        cost = run()
        assert db.count() == count
        return cost

    def rates(what, ours, native):
        yield figure(f"{name}: {what}", count / ours.wall / 1e6, "M/s")
        yield figure(f"{name}: {what}, against the native tool", 100 * native.wall / ours.wall, "%", fewest=70)

    count = bench.scaled(1_000_000)
    csv, events = (inputs.make(bench.folder, form, count)[0] for form in ("fleet.csv", "fleet.jsonl"))
    sink = db.sink(input=events, checkpoint="1s")
    rounds = [(loading(lambda: bench.time(sink, runs=1)), loading(lambda: bench.cost_of(*load(csv)), TABLE))
              for _ in range(bench.runs)]
    yield from rates("sink", *map(least, zip(*rounds)))
    source = db.source(output="out/rows.csv", checkpoint="1s")
    rounds = [(bench.time(source, runs=1), bench.cost_of(*dump)) for _ in range(bench.runs)]
    yield from rates("source", *map(least, zip(*rounds)))


def measure(bench):
    if not bench.wants("sqlite"):
        return
    db = Sqlite(bench.folder / "bench.db")
    yield from compare(bench, "sqlite", db, lambda csv: ["sqlite3", db.path, f".import --csv --skip 1 {csv} t"],
                       ["sqlite3", "-csv", db.path, "SELECT * FROM t"])
    db.path.unlink()
