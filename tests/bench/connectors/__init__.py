"""Each connector beside its own native tool. They need what `./quickstart.sh interop` installs."""
import importlib
import sys

from bench import FIGURE_COLUMNS
from harness import ROOT

COLUMNS = FIGURE_COLUMNS
MODULES = ["kafka", "nats", "mqtt", "http", "sockets", "sqlite", "postgres", "exec", "numaflow"]


def measure(bench):
    sys.path += map(str, sorted((ROOT / "tests/interop").iterdir()))
    for name in MODULES:
        yield from importlib.import_module(f"connectors.{name}").measure(bench)
