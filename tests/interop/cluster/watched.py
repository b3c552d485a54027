"""Workers that have a page."""
import contextlib

from harness import T0, eventually, pipeline
from nats_server import NatsServer
from ui import Ui
from workers import Workers

HERE = 'machine = "here";'
BUSES = [f"M{n}" for n in range(40)]
STOPS = pipeline('stops = { use = "window"; key = "bus"; gap = "1m"; aggregate = { n = "count()"; }; };',
                 HERE + 'follow = true; time = "ts"; out_of_order = "0s";',
                 HERE) + 'cluster = { shards = 4; }; checkpoint = "50ms";'


def doors(second):
    return [{"bus": bus, "ts": T0 + 1000 * second} for bus in BUSES]


@contextlib.contextmanager
def serving(weir):
    server = NatsServer(weir.folder / "server")
    try:
        yield server.start()
    finally:
        server.close()


def start_watched(weir, server, conf, machine):
    return Ui(weir, conf, "--cluster", server.url, "--machine", machine).ready()


def start_stops(weir, server):
    """Two workers, once each bus has a window open. The first has the source and the sink."""
    def count(ui):
        return ui.json("/api/keys?stage=stops")["count"]

    weir.write("in.jsonl", [])
    uis = start_watched(weir, server, STOPS, "here"), start_watched(weir, server, None, "there")
    Workers(weir, server.url).when(
        lambda status: [len(worker["tasks"]) for worker in status["workers"]] == [4, 2], "the workers to settle")
    weir.append("in.jsonl", doors(0) + doors(1))
    eventually(lambda: all(ui.request("/api/keys?stage=stops").status == 200 for ui in uis) and
               sum(map(count, uis)) == len(BUSES), "the windows to open")
    return uis
