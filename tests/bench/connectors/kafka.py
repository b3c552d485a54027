"""Each end of the kafka connector beside kcat, on the same bus events."""
import tempfile
from pathlib import Path

import inputs
from bench import figure, least
from kafka_server import Kafka

RECORDS = 3_000_000
PARTITIONS = 4


def compare(name, count, ours, theirs):
    yield figure(f"kafka {name}: weir", count / ours.wall / 1e6, "M/s")
    yield figure(f"kafka {name}: kcat", count / theirs.wall / 1e6, "M/s")
    yield figure(f"kafka {name}: share of kcat's rate", 100 * theirs.wall / ours.wall, "%", fewest=70)
    yield figure(f"kafka {name}: weir's CPU time for each record", ours.cpu * 1e9 / count, "ns")
    yield figure(f"kafka {name}: kcat's CPU time for each record", theirs.cpu * 1e9 / count, "ns")


def measure(bench):
    if not bench.wants("kafka"):
        return
    count = bench.scaled(RECORDS)
    events, _ = inputs.make(bench.folder, "fleet.jsonl", count)
    # The broker gets the JVM's full compiler, and a first topic to warm up on.
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder, Kafka(Path(folder), jvm=[]) as kafka:
        def kcat(*arguments):
            return least(bench.cost_of(*kafka.kcat_command(*arguments)) for _ in range(bench.runs))

        def end(topic):
            return f'use = "kafka"; brokers = "{kafka.address}"; topic = "{topic}";'

        def write(topic, runs=None):
            return bench.time(f'sources = {{ file = {{ use = "file"; path = "{events}"; }}; }};'
                              f'sinks = {{ topic = {{ {end(kafka.create(topic, PARTITIONS))} }}; }};', runs=runs)

        write("events", runs=1)
        ours, producer = write("weir"), ("-P", "-t", kafka.create("kcat", PARTITIONS), "-l", events)
        yield from compare("sink", count, ours, kcat(*producer))
        transactional = kcat(*producer, "-X", "transactional.id=kcat")
        yield figure("kafka sink: share of kcat's rate in a transaction", 100 * transactional.wall / ours.wall, "%")

        # With its defaults, kcat pauses for a second whenever its queue has been full.
        theirs = kcat("-C", "-t", "events", "-e", "-X", "fetch.wait.max.ms=100", "-X", "queued.min.messages=10000000",
                      "-X", "queued.max.messages.kbytes=2000000")
        expected = bench.digest()
        ours = bench.time(f'sources = {{ topic = {{ {end("events")} follow = false; }}; }};'
                          'sinks = { file = { use = "file"; path = "-"; exactly_once = false; }; };')
        assert bench.digest() == expected and expected[0] == count
        yield from compare("source", count, ours, theirs)
