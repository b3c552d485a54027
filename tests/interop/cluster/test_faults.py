"""Three workers and a three-node JetStream cluster, each on a host of its own, through every fault in turn."""
import asyncio
import itertools
import json
import os
import signal
import threading
import time

import pytest

import buses
from lab import SERVERS, Lab, Node, start_jetstream
from workers import Workers, holder, named
from harness import PATIENCE, eventually, jsonl
from nats_server import fetched, newer_server

MACHINES = "one", "two", "three"


async def ignore(error):
    """The client would print it."""


class Client(threading.Thread):
    """Publishes events all the time, each once whatever fails, and calls the JetStream API."""

    def __init__(self, urls):
        super().__init__(daemon=True)
        self.urls, self.loop, self.connection = urls, asyncio.new_event_loop(), None
        self.sent, self.events, self.feeding = [], buses.events(), True

    def run(self):
        self.loop.run_forever()

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    async def insist(self, attempt):
        nats, deadline = fetched("nats"), time.monotonic() + PATIENCE
        while True:
            connection = self.connection
            try:
                connection = self.connection = connection or await nats.connect(
                    self.urls, allow_reconnect=False, connect_timeout=1, error_cb=ignore)
                return await attempt(connection)
            except (nats.errors.Error, OSError, asyncio.TimeoutError, AssertionError):
                assert time.monotonic() < deadline, "JetStream does not answer"
                if connection and connection is self.connection:
                    self.connection = None
                    await connection.close()
                await asyncio.sleep(0.1)

    def ask(self, request, **body):
        async def attempt(connection):
            reply = await connection.request("$JS.API." + request, json.dumps(body).encode() if body else b"", 2)
            assert "error" not in (answer := json.loads(reply.data))
            return answer

        return self.call(self.insist(attempt)).result()

    async def publish(self, events):
        headers, body = {"Nats-Msg-Id": str(len(self.sent))}, jsonl(events).encode()
        await self.insist(lambda connection: connection.jetstream().publish("doors", body, 1, headers=headers))
        self.sent += events

    async def feed(self):
        while self.feeding:
            await self.publish(list(itertools.islice(self.events, 50)))
            await asyncio.sleep(0.05)
        await self.publish([buses.closing_event(self.sent[-1])])

    def count(self, stream):
        return self.ask("STREAM.INFO." + stream)["state"]["messages"]

    def records(self, stream):
        async def attempt(connection):
            reader = await connection.jetstream().subscribe(">", stream=stream, ordered_consumer=True)
            return [json.loads((await reader.next_msg(5)).data) for _ in range(count)]

        count = self.count(stream)
        return self.call(self.insist(attempt)).result()

    def close(self):
        async def hang_up():
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()

        self.call(hang_up()).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.join()


class Fleet(Workers):
    def __init__(self, weir, lab, nodes):
        self.lab, self.nodes, self.on = lab, nodes, {}
        urls = json.dumps([node.url for node in nodes])
        weir.write("load.lua", buses.LOAD)
        super().__init__(weir, ",".join(node.url for node in nodes),
                         f'sources = {{ doors = {{ use = "nats"; url = {urls}; stream = "doors"; {buses.TIMING} }}; }};'
                         f'{buses.STOPS} sinks = {{ out = {{ use = "nats"; url = {urls}; stream = "stops"; }}; }};'
                         "cluster = { shards = 6; };")
        self.client = Client([node.url for node in nodes])

    def node_of(self, machine):
        return self.nodes[MACHINES.index(machine)]

    def add(self, *machines):
        """Each has an empty disk, and is told of only one server."""
        for machine in machines:
            self.on[machine] = self.start("--machine", machine, "--state", f"disk-{len(self.started)}",
                                          url=self.node_of(machine).url, launcher=self.lab.launcher(machine))

    def works_with(self, count):
        """Waits until so many workers have got all that was sent before now through to the sink."""
        self.settled(count)
        sent = len(self.client.sent)
        status = self.when(lambda status: named(status["stages"], "stops")["in"] > sent, "the windows to catch up")
        stops = named(status["stages"], "stops")["out"]
        eventually(lambda: self.client.count("stops") >= stops, "the sink to catch up")
        return self.settled(count)


@pytest.fixture
def fleet(weir):
    if os.geteuid() != 0:
        pytest.skip("network namespaces need root")
    fetched("nats")
    program = newer_server()
    lab = Lab(*SERVERS, *MACHINES)
    nodes = [Node(lab, weir.folder, host, program) for host in SERVERS]
    fleet = Fleet(weir, lab, nodes)
    fleet.client.start()
    try:
        start_jetstream(nodes)
        yield fleet
    finally:
        fleet.client.close()
        for node in nodes:
            node.close()
        lab.close()


def kill_a_worker(fleet, status):
    machine = holder(status, "doors")
    fleet.on[machine].kill()
    fleet.works_with(2)
    fleet.add(machine)


def freeze_a_worker(fleet, status):
    frozen = fleet.on[holder(status, "out")]
    frozen.send_signal(signal.SIGSTOP)
    fleet.works_with(2)
    frozen.send_signal(signal.SIGCONT)
    eventually(lambda: "the lease has run out" in frozen.log(), "the worker to notice")


def cut_off_a_worker_and_its_server(fleet, status):
    machine = holder(status, "doors")
    fleet.lab.partition(machine, fleet.node_of(machine).host)
    fleet.works_with(2)
    fleet.lab.partition()


def kill_the_leader(fleet, status):
    """Of the stream that has the manifests; and then, if it is another, of JetStream as a whole."""
    def kill(host):
        node = fleet.nodes[SERVERS.index(host)]
        node.stop(signal.SIGKILL)
        fleet.works_with(3)
        node.start()
        eventually(lambda: all(replica["current"] for stream in fleet.client.ask("STREAM.LIST")["streams"]
                               for replica in stream["cluster"]["replicas"]), "the server to catch up")

    def leader():
        lines = [line for node in fleet.nodes for line in node.log().splitlines() if "new metadata leader" in line]
        return max(lines, key=lambda line: line.split()[1:3]).split("leader: ")[-1].split("/")[0]

    leaders = [leader(), fleet.client.ask("STREAM.INFO.KV_weir_pipeline_state")["cluster"]["leader"]]
    for host in dict.fromkeys(leaders):
        kill(host)


def test_stops_are_those_of_one_machine_through_every_fault(weir, fleet):
    client = fleet.client
    for stream in "doors", "stops":
        client.ask("STREAM.CREATE." + stream, name=stream, subjects=[stream], num_replicas=3)
    feeding = client.call(client.feed())

    fleet.add("one")
    fleet.works_with(1)
    fleet.add("two", "three")
    for fault in kill_a_worker, freeze_a_worker, cut_off_a_worker_and_its_server, kill_the_leader:
        began = time.monotonic()
        fault(fleet, fleet.works_with(3))
        print(f"{fault.__name__} took {time.monotonic() - began:.1f} s")
    fleet.works_with(3)
    fleet.stop(*fleet.on.values())
    assert fleet.when(lambda status: not status["workers"], "the leases to end")["wanted_workers"] > 0
    fleet.add("two", "three")
    fleet.works_with(2)

    client.feeding = False
    feeding.result()
    weir.write("in.jsonl", client.sent)
    weir.write("alone.conf", f'sources = {{ doors = {{ use = "file"; path = "in.jsonl"; {buses.TIMING} }}; }};'
                             f'{buses.STOPS} sinks = {{ out = {{ use = "file"; path = "out.jsonl"; }}; }};')
    weir.command("run", "alone.conf")
    expected = buses.by_bus(weir.records())
    assert len(expected) > 1000
    eventually(lambda: client.count("stops") >= len(expected), "the last stops")
    fleet.stop(fleet.on["two"], fleet.on["three"])
    assert buses.by_bus(client.records("stops")) == expected
    assert fleet.status()["set_aside"] == 0
