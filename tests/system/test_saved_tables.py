"""Tables that are sent their rows, and so have checkpoints of their own."""
import json
import shutil
import socket
import urllib.request

import pytest

from harness import PATIENCE, eventually, jsonl, pipeline
from network import free_port, wait_for_port


class Stops:
    """A pipeline that looks records up in a table that listens."""

    def __init__(self, weir, use):
        self.weir, self.use, self.port = weir, use, free_port()
        weir.write("in.jsonl", "")
        weir.write("pipeline.conf", pipeline('named = { use = "lookup"; table = "stops"; };', "follow = true;") + f'''
            tables = {{ stops = {{ use = "{use}"; listen = "{self.port}"; key = "id"; }}; }};
            checkpoint = "10ms";''')

    def start(self, *arguments):
        self.process = self.weir.start(None, *arguments)
        wait_for_port(self.port)
        return self

    def stop(self):
        self.weir.stop(self.process)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def send(self, text):
        """Returns once it is stored."""
        if self.use == "http":
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            opener.open(f"http://127.0.0.1:{self.port}", text.encode(), PATIENCE).close()
            return
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as connection:
            connection.sendall(text.encode())
            connection.shutdown(socket.SHUT_WR)
            assert connection.recv(1) == b""

    def names(self, *ids):
        self.weir.append("in.jsonl", [{"id": id} for id in ids])
        count = self.weir.text("in.jsonl").count("\n")
        eventually(lambda: self.weir.text().count("\n") >= count)
        return [json.loads(line).get("name") for line in self.weir.text().splitlines()[-len(ids):]]

    def size(self, pattern):
        try:
            return sum(path.stat().st_size for path in (self.weir.folder / "pipeline.state").rglob(pattern))
        except FileNotFoundError:
            return self.size(pattern)

    def newest_checkpoint(self):
        return max((self.weir.folder / "pipeline.state/table-stops").glob("checkpoint-0*"), default=None)

    def send_until_saved(self, rows):
        before = self.newest_checkpoint()
        self.send(jsonl(rows))
        eventually(lambda: self.newest_checkpoint() != before and self.names(rows[-1]["id"]) == [rows[-1]["name"]])


@pytest.mark.parametrize("use", ["http", "tcp"])
def test_replaced_rows_leave_the_disk_and_the_others_outlast_a_kill(weir, use):
    stops = Stops(weir, use).start()
    stops.send(jsonl([{"id": 1, "name": "first"}]))
    for _ in range(20):
        stops.send(jsonl([{"id": 2, "name": "x" * 10_000}]) * 100)
    stops.send(jsonl([{"id": 2, "name": "last"}]))
    eventually(lambda: stops.size("spool-*") + stops.size("checkpoint-*") < 10e6, "the spool to shrink")
    stops.kill()
    assert stops.start().names(1, 2) == ["first", "last"]
    stops.stop()


def test_changes_to_a_large_table_outlast_kills_and_stops(weir):
    stops, names = Stops(weir, "http").start(), [f"{id:01000}" for id in range(300)]
    stops.send_until_saved([{"id": id, "name": name} for id, name in enumerate(names)])
    for id in range(14):
        names[id] = "changed"
        stops.send_until_saved([{"id": id, "name": "changed"}])
        if end := {2: stops.kill, 5: stops.stop}.get(id):
            end()
            assert stops.start().names(*range(300)) == names
    assert len(list((weir.folder / "pipeline.state/table-stops").glob("checkpoint-0*"))) < 8
    stops.kill()
    assert stops.start().names(*range(300)) == names
    stops.stop()


@pytest.mark.parametrize("how", ["fresh", "reset"])
def test_rows_are_dropped_with_the_state_and_come_back_with_a_backup(weir, how):
    stops = Stops(weir, "http").start()
    stops.send_until_saved([{"id": 1, "name": "one"}])
    stops.stop()
    weir.command("state", "backup", "pipeline.conf", "backup")
    saved = {name: weir.text(name) for name in ("in.jsonl", "out.jsonl")}
    if how == "reset":
        weir.command("state", "reset", "pipeline.conf")
    weir.write("in.jsonl", "")
    weir.write("out.jsonl", "")
    assert stops.start(*["--fresh"] * (how == "fresh")).names(1) == [None]
    stops.stop()
    shutil.rmtree(weir.folder / "pipeline.state")
    (weir.folder / "backup").rename(weir.folder / "pipeline.state")
    for name, text in saved.items():
        weir.write(name, text)
    assert stops.start().names(1) == ["one"]
    stops.stop()
