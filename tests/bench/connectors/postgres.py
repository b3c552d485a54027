"""The postgres sink and source, beside psql's \\copy."""
from postgres_server import Postgres

from .sqlite import compare


def measure(bench):
    if not bench.wants("postgres"):
        return
    with Postgres() as db:
        yield from compare(bench, "postgres", db, lambda csv: db.psql(f"\\copy t FROM '{csv}' CSV HEADER"),
                           db.psql("\\copy t TO STDOUT CSV"))
