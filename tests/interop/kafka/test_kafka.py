"""The kafka source and sink against a real broker. kcat says what is in a topic."""
import ctypes
import itertools
import json
import os
import re
import signal
import subprocess
import time

import pytest

from harness import PATIENCE, ROOT, T0, eventually
from kafka_server import PASSWORD, Kafka
from network import free_port, make_certificate
from ordeal import kill_often
from watched import HERE, serving
from workers import Workers, named

NO_NEW_TOPICS = 'properties = ( ["allow.auto.create.topics", "false"] );'
names = (f"topic-{n}" for n in itertools.count())


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture
def topic(kafka):
    return kafka.create(next(names))


def numbered(first, end, **fields):
    return [{"n": n, **fields} for n in range(first, end)]


def numbers(records):
    return [record["n"] for record in records]


def end(address, topic, options=""):
    return f'use = "kafka"; brokers = "{address}"; topic = {json.dumps(topic)}; {options}'


def flow(source, sink, transforms="", checkpoint="20ms"):
    return (f'checkpoint = "{checkpoint}";\nsources = {{ input = {{ {source} }}; }};\n'
            f'transforms = {{ {transforms} }};\nsinks = {{ out = {{ {sink} }}; }};\n')


def reading(kafka, topic, options="", address=None, **rest):
    return flow(end(address or kafka.address, topic, options), 'use = "file"; path = "out.jsonl";', **rest)


def writing(kafka, topic, options="", source="", address=None, **rest):
    return flow(f'use = "file"; path = "in.jsonl"; {source}', end(address or kafka.address, topic, options), **rest)


def await_output(weir, count):
    eventually(lambda: weir.text().count("\n") >= count, f"{count} records")
    return weir.records()


def await_topic(kafka, topic, count, **options):
    eventually(lambda: len(kafka.consume(topic, **options)) >= count, f"{count} messages")
    return kafka.records(topic, **options)


def await_warning(weir, text):
    eventually(lambda: text in weir.text("stderr"), text)


def saved_state(weir):
    return subprocess.run([weir.program, "state", "export", "pipeline.conf", "input"], cwd=weir.folder,
                          capture_output=True, text=True).stdout


def open_transaction(kafka, topic):
    """A producer with uncommitted messages in the topic. It commits when its input ends, and aborts on a signal."""
    before = len(kafka.consume(topic, isolation="read_uncommitted"))
    process = subprocess.Popen(kafka.kcat_command("-P", "-t", topic, "-X", f"transactional.id={next(names)}"),
                               stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    process.stdin.write(b'{"n":-1}\n' * 1024)  # kcat reads in blocks
    process.stdin.flush()
    eventually(lambda: len(kafka.consume(topic, isolation="read_uncommitted")) > before)
    return process


def abort(process):
    process.terminate()
    process.communicate(timeout=PATIENCE)


# The source

def test_reads_several_topics_with_their_envelopes(weir, kafka, topic):
    wide = kafka.create(next(names), 3)
    kafka.produce(topic, 'bus-1|{"n":0}\nbus-2|\n|not json\n', "-K|", "-Z", "-H", "line=M41", "-H", "empty")
    kafka.produce(wide, numbered(1, 3), "-p", 2)
    fields = "".join(f'{name}_field = "{name}";' for name in "topic key headers partition offset timestamp".split())
    weir.run(reading(kafka, [topic, wide], 'follow = false; time = "timestamp";' + fields), exit=3)
    records = sorted(weir.records(), key=lambda record: record["n"])
    seconds, milliseconds = divmod(kafka.messages(topic)[0]["ts"], 1000)
    assert records[0] == {"n": 0, "topic": topic, "key": "bus-1", "headers": {"line": "M41", "empty": None},
                          "partition": 0, "offset": 0,
                          "timestamp": time.strftime(f"%FT%T.{milliseconds:03}Z", time.gmtime(seconds))}
    assert [(r["topic"], r["key"], r["partition"], r["offset"]) for r in records[1:]] == [
        (wide, None, 2, 0), (wide, None, 2, 1)]
    assert {error["where"]: error["raw"] for error in weir.rejected()} == {
        f"{topic}/0:1": "", f"{topic}/0:2": "not json"}


def test_reads_only_what_is_committed(weir, kafka, topic):
    kafka.produce(topic, numbered(0, 5))
    abort(open_transaction(kafka, topic))
    kafka.produce(topic, numbered(5, 10), "-X", "transactional.id=committed")
    unfinished = open_transaction(kafka, topic)
    weir.run(reading(kafka, topic, "follow = false;"))
    abort(unfinished)
    assert weir.records() == numbered(0, 10)


def test_each_partition_has_its_own_watermark(weir, kafka):
    topic = kafka.create(next(names), 2)
    kafka.produce(topic, [{"ts": T0 + second * 1000} for second in range(130)], "-p", 0)
    process = weir.start(reading(kafka, topic, 'time = "ts"; group = "watermarks";', transforms='''
        minutes = { use = "window"; size = "1m"; aggregate = { n = "count()"; }; };'''))
    eventually(lambda: kafka.admin("committed", "watermarks") == "130")
    assert weir.records() == []
    kafka.produce(topic, [{"ts": T0}, {"ts": T0 + 130_000}], "-p", 1)
    assert numbers(await_output(weir, 2)) == [61, 60]
    weir.stop(process)
    assert weir.rejected() == []


def test_notices_a_new_topic_and_new_partitions_and_reads_them_whole(weir, kafka):
    topic, later = next(names), next(names)
    process = weir.start(reading(kafka, [topic, later], 'start = "latest";'))
    await_warning(weir, f"topic '{topic}' does not exist")
    eventually(lambda: '"state":[]' in saved_state(weir))
    process.kill()
    process.wait()
    kafka.produce(kafka.create(topic), numbered(0, 3))
    process = weir.start()
    await_output(weir, 3)
    kafka.admin("widen", topic, 2)
    eventually(lambda: "with 2 partitions" in kafka.kcat("-L", "-t", topic))
    kafka.produce(topic, numbered(3, 6), "-p", 1)
    await_output(weir, 6)
    kafka.produce(kafka.create(later), numbered(6, 9))
    assert await_output(weir, 9) == numbered(0, 9)
    weir.stop(process)


def test_a_run_that_ends_needs_its_topic(weir, kafka):
    assert "topic 'nowhere' does not exist" in weir.run(reading(kafka, "nowhere", "follow = false;"), exit=1).stderr


def test_a_run_that_ends_resumes_with_some_partitions_done(weir, kafka):
    topic = kafka.create(next(names), 3)
    kafka.produce(topic, numbered(0, 200), "-p", 1)
    weir.write("gate.lua", """return function(r)
        while r.n == 100 and not io.open("open") do weir.sleep("10ms") end
        return r end""")
    process = weir.start(reading(kafka, topic, "follow = false;", transforms='''
        gate = { use = "./gate.lua"; trusted = true; timeout = "1m"; };'''))
    eventually(lambda: '"partition":0' in saved_state(weir), "a partition to end")
    process.kill()
    process.wait()
    weir.write("open", "")
    weir.run()
    assert weir.records() == numbered(0, 200)


def test_latest_counts_only_for_the_first_run(weir, kafka, topic):
    kafka.produce(topic, numbered(0, 5))
    process = weir.start(reading(kafka, topic, 'start = "latest"; group = "latest";'))
    eventually(lambda: kafka.admin("committed", "latest") == "5")
    process.kill()
    process.wait()
    kafka.produce(topic, numbered(5, 10))
    weir.start()
    assert await_output(weir, 5) == numbered(5, 10)


def test_the_group_shows_the_last_checkpoint_and_is_never_read(weir, kafka, topic):
    kafka.produce(topic, numbered(0, 7), "-X", "transactional.id=grouped")
    eventually(lambda: kafka.consume(topic))
    for _ in range(2):
        weir.run(reading(kafka, topic, 'follow = false; group = "monitor";', checkpoint="1h"))
        assert weir.records() == numbered(0, 7)
        assert kafka.admin("committed", "monitor") == "8"  # with the transaction's mark, so there is no lag


def test_the_group_shows_no_lag_behind_an_aborted_transaction(weir, kafka, topic):
    kafka.produce(topic, numbered(0, 1))
    weir.start(reading(kafka, topic, 'group = "aborted";'))
    await_output(weir, 1)
    abort(open_transaction(kafka, topic))
    written = len(kafka.consume(topic, isolation="read_uncommitted"))
    eventually(lambda: int(kafka.admin("committed", "aborted")) == written + 1)


def test_removed_offsets_are_never_skipped_in_silence(weir, kafka, topic):
    kafka.produce(topic, numbered(0, 5))
    process = weir.start(reading(kafka, topic))
    await_output(weir, 5)
    weir.stop(process)
    kafka.produce(topic, numbered(5, 10))
    kafka.admin("trim", topic, 8)
    complaint = f"topic '{topic}', partition 0: offset 5 is next, but retention has removed it"
    assert complaint in weir.run(exit=1).stderr
    process = weir.start(None, "--set", "input.skip_removed=true")
    assert numbers(await_output(weir, 7)) == [0, 1, 2, 3, 4, 8, 9]
    weir.stop(process)
    assert complaint in weir.text("stderr")


# The sink

def test_writes_topic_key_and_headers_from_fields(weir, kafka, topic):
    other = kafka.create(next(names), 7)
    weir.write("in.jsonl", [{"n": 0, "to": None, "bus": None, "meta": {"line": "M41", "door": 2, "none": None}},
                            {"n": 1, "to": other, "bus": "foobar"}])
    weir.run(writing(kafka, topic, 'topic_field = "to"; key_field = "bus"; headers_field = "meta";'
                                   'omit = ["to", "bus", "meta"];'))
    (first,), (second,) = kafka.messages(topic), kafka.messages(other)
    assert (first["payload"], first["key"]) == ('{"n":0}', None)
    assert first["headers"] == ["line", "M41", "door", "2", "none", None]
    assert (second["payload"], second["key"]) == ('{"n":1}', "foobar")
    assert second["partition"] == (-790332482 & 0x7FFFFFFF) % 7  # the Java client's hash of that key
    assert kafka.admin("setting", "weir-markers", "cleanup.policy") == "compact"


def test_keeps_order_when_the_producers_queue_is_full(weir, kafka, topic):
    weir.write("in.jsonl", [{"n": n, "meta": None if n % 50 else {"a": "b"}} for n in range(3000)])
    weir.run(writing(kafka, topic, 'headers_field = "meta"; properties = ( ["queue.buffering.max.messages", "100"] );'))
    assert numbers(kafka.records(topic)) == list(range(3000))


def test_csv_makes_the_round_trip_through_a_topic_that_the_broker_makes(weir, kafka):
    topic = next(names)
    weir.write("in.jsonl", numbered(0, 3, stop="Zoo, west"))
    weir.run(writing(kafka, topic, 'format = "csv"; properties = ( ["compression.type", "zstd"] );'))
    weir.run(reading(kafka, topic, 'format = "csv"; follow = false;'), "--fresh")
    assert weir.records() == numbered(0, 3, stop="Zoo, west")


def check_refusals(weir, kafka, topic, bad, options=""):
    """One record in 100 has one of those sets of fields. Gives the reasons why they were refused."""
    records = numbered(0, 100 * len(bad), key="k", to=None, text="x" * 100)
    for record, fields in zip(records[50::100], bad):
        record.update(fields)
    weir.write("in.jsonl", records)
    weir.run(writing(kafka, topic, 'key_field = "key"; topic_field = "to";' + options, checkpoint="1h"), exit=3)
    errors = sorted(weir.rejected(), key=lambda error: error["record"]["n"])
    assert [error["record"] for error in errors] == records[50::100]
    assert kafka.records(topic) == [record for record in records if record["n"] % 100 != 50]
    return [error["error"] for error in errors]


def test_a_record_that_cannot_be_sent_costs_no_other(weir, kafka, topic):
    bad = {"letters, digits": {"to": "no spaces"}, "1 to 249": {"to": ""}, "markers": {"to": "weir-markers"},
           "Kafka's own": {"to": "__consumer_offsets"}, "Unknown topic": {"to": "nowhere"},
           "too large": {"text": "x" * 1_100_000}}
    for expected, reason in zip(bad, check_refusals(weir, kafka, topic, bad.values(), NO_NEW_TOPICS)):
        assert expected in reason


def test_a_record_that_the_broker_refuses_costs_none_of_its_batch(weir, kafka):
    topic = kafka.create(next(names), 1, "max.message.bytes=20000", "cleanup.policy=compact")
    reasons = check_refusals(weir, kafka, topic, [{"text": "x" * 30_000}, {"key": None}, {"text": "x" * 21_000}] * 3)
    assert [re.search("too large|without a key", reason)[0] for reason in reasons] == [
        "too large", "without a key", "too large"] * 3


def test_a_delivery_is_tried_again_while_the_next_has_been_read(weir, kafka):
    """Three checkpoints wait for the broker, each with a record that it will refuse."""
    topic = kafka.create(next(names), 1, "max.message.bytes=20000")
    records = numbered(0, 6000, text="x" * 100)
    for record in records[1000::2000]:
        record["text"] = "x" * (30_000 - record["n"])
    weir.write("in.jsonl", "")
    with kafka.frozen():
        process = weir.start(writing(kafka, topic, source="follow = true;"))
        for first in range(0, 6000, 2000):
            before = saved_state(weir)
            weir.append("in.jsonl", records[first:first + 2000])
            eventually(lambda: saved_state(weir) != before)
    assert await_topic(kafka, topic, 5997) == [record for record in records if record["n"] % 2000 != 1000]
    weir.stop(process)
    assert [error["record"] for error in weir.rejected()] == records[1000::2000]


def test_waits_for_its_own_topic(weir, kafka):
    topic = next(names)
    weir.write("in.jsonl", numbered(0, 3))
    process = weir.start(writing(kafka, topic, NO_NEW_TOPICS))
    await_warning(weir, f"cannot write to topic '{topic}'")
    kafka.create(topic)
    assert process.wait(PATIENCE) == 0
    assert kafka.records(topic) == numbered(0, 3)


def test_a_marker_behind_another_sinks_open_transaction_still_counts(weir, kafka, topic):
    """The run dies after a commit, and its own note of that is lost."""
    markers = kafka.create(next(names))
    weir.write("in.jsonl", numbered(0, 3))
    process = weir.start(writing(kafka, topic, f'marker_topic = "{markers}";', "follow = true;"))
    await_topic(kafka, topic, 3)
    stranger = open_transaction(kafka, markers)
    bookmark, = (weir.folder / "pipeline.state").rglob("outbox.passed")
    with kafka.frozen():
        weir.append("in.jsonl", numbered(3, 6))
        await_warning(weir, "no answer")
        outdated = bookmark.read_bytes()
    await_topic(kafka, topic, 6)
    process.kill()
    process.wait()
    bookmark.write_bytes(outdated)
    weir.append("in.jsonl", numbered(6, 9))
    weir.start()
    await_warning(weir, "a transaction that another sink left open")
    abort(stranger)
    assert await_topic(kafka, topic, 9) == numbered(0, 9)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_weir_is_away_for_longer_than_its_transaction_may_last(weir, kafka, topic, blow):
    """Two records leave at once, and the third lingers, which keeps the transaction open."""
    weir.write("in.jsonl", numbered(0, 3))
    process = weir.start(writing(kafka, topic, checkpoint="1h", options='''properties = (
        ["transaction.timeout.ms", "3000"], ["batch.num.messages", "2"], ["linger.ms", "1500"] );'''))
    subprocess.run(kafka.kcat_command("-C", "-t", topic, "-c", 1, "-X", "isolation.level=read_uncommitted",
                                      "-X", "fetch.wait.max.ms=5"),
                   stdout=subprocess.DEVNULL, check=True, timeout=PATIENCE)
    process.send_signal(blow)
    kafka.produce(topic, [{"n": -1}])
    assert await_topic(kafka, topic, 1) == [{"n": -1}]  # which shows once the broker has ended the transaction
    process.send_signal(signal.SIGCONT)
    assert (process if blow == signal.SIGSTOP else weir.start()).wait(PATIENCE) == 0
    assert kafka.records(topic)[1:] == numbered(0, 3)


# Both

def test_exactly_once_through_kills_and_a_restart_of_the_broker(weir, kafka):
    source, sink = kafka.create(next(names), 3), kafka.create(next(names), 3)
    fed, lane = 0, itertools.cycle(range(3))

    def feed():
        nonlocal fed
        partition = next(lane)
        kafka.produce(source, numbered(fed, fed + 200, bus=f"bus-{partition}"), "-p", partition)
        fed += 200

    def restart():
        kafka.stop()
        kafka.start()

    weir.write("count.lua", "return function(r, ctx) ctx.state.n = (ctx.state.n or 0) + 1; "
                            "r.seq = ctx.state.n; return r end")
    conf = flow(end(kafka.address, source, 'group = "ordeal";'), end(kafka.address, sink, 'key_field = "bus";'),
                'count = { use = "./count.lua"; key = "bus"; order = "arrival"; };', "10ms")
    with open(weir.folder / "seen", "wb") as seen:
        watcher = subprocess.Popen(kafka.kcat_command("-C", "-E", "-u", "-t", sink, "-f", ".", "-X",
                                                      "reconnect.backoff.max.ms=200", "-X", "fetch.wait.max.ms=20"),
                                   stdout=seen, stderr=subprocess.DEVNULL)
    weir.started.append(watcher)
    kill_often(weir, conf, feed, lambda: (weir.folder / "seen").stat().st_size, restart)
    process = weir.start(conf)
    await_topic(kafka, sink, fed)
    weir.stop(process)
    records = kafka.records(sink)
    assert sorted(numbers(records)) == list(range(fed))
    for bus in ("bus-0", "bus-1", "bus-2"):
        own = [record for record in records if record["bus"] == bus]
        assert numbers(own) == sorted(numbers(own))
        assert [record["seq"] for record in own] == list(range(1, len(own) + 1))


def counting_in_shards(kafka, topics, options):
    return flow(end(kafka.address, topics, f'time = "ts"; out_of_order = "0s"; {options}'),
                f'use = "file"; path = "out.jsonl"; {HERE}',
                'count = { use = "window"; key = "bus"; size = "1s"; aggregate = { n = "count()"; }; };',
                "50ms") + "cluster = { shards = 5; };"


def produce_seconds(kafka, topic, partitions, first, last):
    """For each of 7 buses, 10 records a second in each partition."""
    for partition in partitions:
        kafka.produce(topic, [{"bus": bus, "ts": T0 + 100 * tick} for tick in range(10 * first, 10 * (last + 1))
                              for bus in range(7)], "-p", partition)


def counts_by_second(records):
    """Each bus must have the same."""
    buses = [[record["n"] for record in records if record["bus"] == bus] for bus in range(7)]
    assert buses == [buses[0]] * 7
    return buses[0]


def test_workers_share_fewer_partitions_than_shards_through_a_kill(weir, kafka):
    topic = kafka.create(next(names), 3)
    with serving(weir) as server:
        workers = Workers(weir, server.url, counting_in_shards(kafka, topic, 'group = "sharded";'))
        survivor, victim = workers.start("--machine", "here"), workers.start("--machine", "there")
        status = workers.when(lambda status: sorted(
            sum(task["part"] == "input" and task["shard"] < 3 for task in worker["tasks"])
            for worker in status["workers"]) == [1, 2], "the partitions to be spread")
        assert named(status["parts"], "input")["tasks"] == 5
        produce_seconds(kafka, topic, range(3), 0, 9)
        await_output(weir, 7 * 9)
        produce_seconds(kafka, topic, range(3), 10, 29)
        victim.kill()
        produce_seconds(kafka, topic, range(3), 30, 39)
        await_output(weir, 7 * 39)

        # A shard that stood aside takes up a new partition, which then holds the watermark back.
        kafka.admin("widen", topic, 4)
        eventually(lambda: "with 4 partitions" in kafka.kcat("-L", "-t", topic))
        produce_seconds(kafka, topic, [3], 40, 40)
        workers.when(lambda status: named(status["stages"], "count")["in"] == 70 * (3 * 40 + 1), "the new partition")
        produce_seconds(kafka, topic, range(3), 40, 45)
        workers.when(lambda status: named(status["stages"], "count")["in"] == 70 * (3 * 46 + 1), "the others")
        produce_seconds(kafka, topic, [3], 41, 45)
        assert counts_by_second(await_output(weir, 7 * 45)) == [30] * 40 + [40] * 5
        eventually(lambda: int(kafka.admin("committed", "sharded")) == 70 * (3 * 46 + 6), "the group's offsets")
        workers.stop(survivor)
        assert len(weir.records()) == 7 * 45 and workers.status()["set_aside"] == 0


def test_shards_read_several_topics_to_their_end(weir, kafka):
    topics = [kafka.create(next(names), 2) for _ in range(2)]
    for topic in topics:
        produce_seconds(kafka, topic, range(2), 0, 4)
    with serving(weir) as server:
        Workers(weir, server.url, counting_in_shards(kafka, topics, "follow = false;")).run(2, "--machine", "here")
    assert counts_by_second(weir.records()) == [40] * 5


def test_offsets_and_unprocessed_records_are_carried_into_shards_and_back(weir, kafka):
    def carry(*actions):
        for action in actions:
            workers.command(action)

    def read_alone(count):
        process = weir.start()
        await_output(weir, count)
        weir.stop(process)

    topic = kafka.create(next(names), 2)
    weir.write("slow.lua", 'return function(r) if not io.open("hurry") then weir.sleep(20) end return r end')
    conf = flow(end(kafka.address, topic, 'partition_field = "p";'), f'use = "file"; path = "out.jsonl"; {HERE}',
                'slow = { use = "./slow.lua"; trusted = true; concurrency = 1; };') + "cluster = { shards = 4; };"
    for partition in range(2):
        kafka.produce(topic, numbered(0, 1000), "-p", partition)
    with serving(weir) as server:
        workers = Workers(weir, server.url, conf)
        read_alone(1)
        assert len(weir.records()) < 2000
        weir.write("hurry", "")
        carry("import", "export", "import")

        kafka.admin("widen", topic, 4)
        eventually(lambda: "with 4 partitions" in kafka.kcat("-L", "-t", topic))
        for partition in 2, 3:
            kafka.produce(topic, numbered(0, 1000), "-p", partition)
        worker = workers.start("--machine", "here")
        await_output(weir, 4000)
        workers.command("pause")
        workers.stop(worker)
        carry("export")
    for partition in range(4):
        kafka.produce(topic, numbered(1000, 1010), "-p", partition)
    read_alone(4040)
    for partition in range(4):
        assert numbers(record for record in weir.records() if record["p"] == partition) == list(range(1010))


def test_a_checkpoint_may_take_longer_than_a_transaction(weir, kafka, topic):
    sink = kafka.create(next(names))
    kafka.produce(topic, numbered(0, 15))
    weir.write("slow.lua", 'return function(r) weir.sleep("100ms") return r end')
    weir.run(flow(end(kafka.address, topic, "follow = false;"),
                  end(kafka.address, sink, 'properties = ( ["transaction.timeout.ms", "1000"] );'),
                  'slow = { use = "./slow.lua"; concurrency = 1; };', "1h"))
    assert kafka.records(sink, isolation="read_uncommitted") == numbered(0, 15)


def test_a_flood_waits_for_a_frozen_broker_and_a_stop_does_not(weir, kafka, topic):
    copy, count = kafka.create(next(names)), 200_000
    weir.write("in.jsonl", numbered(0, 1))
    process = weir.start(f'''checkpoint = "20ms";
        sources = {{ file = {{ use = "file"; path = "in.jsonl"; follow = true; }};
                     back = {{ {end(kafka.address, topic, 'group = "frozen";')} }}; }};
        sinks = {{ first = {{ from = "file"; {end(kafka.address, topic, 'max_backlog = "1MB";')} }};
                   second = {{ from = "back"; {end(kafka.address, copy)} }}; }};''')
    await_topic(kafka, copy, 1)
    with kafka.frozen():
        weir.append("in.jsonl", numbered(1, count))
        await_warning(weir, f"first: {kafka.address}: no answer")
        weir.stop(process)
        assert "for the next run" in weir.text("stderr")
        process = weir.start()
    assert await_topic(kafka, copy, count) == numbered(0, count)
    weir.stop(process)


@pytest.mark.parametrize("direction", [reading, writing])
def test_a_broker_that_is_down_is_named_and_waited_for(weir, direction):
    address = f"127.0.0.1:{free_port()}"
    weir.write("in.jsonl", numbered(0, 3))
    process = weir.start(direction(None, "rides", address=address))
    await_warning(weir, "Connection refused")
    assert f"{address}: " in weir.text("stderr")
    weir.stop(process)


def login(kafka, user="weir", password=PASSWORD):
    return f'ca_file = "{kafka.certificate}"; user = "{user}"; password = "{password}";'


def round_trip(weir, kafka, topic, listener, options):
    weir.write("in.jsonl", numbered(0, 3))
    weir.run(writing(kafka, topic, options, address=kafka.addresses[listener]))
    weir.run(reading(kafka, topic, "follow = false;" + options, address=kafka.addresses[listener]), "--fresh")
    assert weir.records() == kafka.records(topic) == numbered(0, 3)


@pytest.mark.parametrize("mechanism", ["plain", "scram-sha-256", "scram-sha-512"])
def test_logs_in_over_tls(weir, kafka, topic, mechanism):
    if mechanism != "plain" and ctypes.CDLL("librdkafka.so.1").rd_kafka_version() < 0x02060100:
        conf = reading(kafka, topic, login(kafka) + f'mechanism = "{mechanism}";', kafka.addresses["LOGIN"])
        assert "needs librdkafka 2.6.1" in weir.run(conf, exit=1).stderr
        pytest.skip("Kafka 4 refuses the SCRAM of librdkafka before 2.6.1")
    round_trip(weir, kafka, topic, "LOGIN", login(kafka) + f'mechanism = "{mechanism}";')


def test_shows_a_client_certificate(weir, kafka, topic):
    round_trip(weir, kafka, topic, "MUTUAL", f'''ca_file = "{kafka.certificate}";
        cert_file = "{kafka.client_certificate}"; key_file = "{kafka.client_key}";''')


def test_the_documented_rights_suffice(weir, kafka):
    topic = kafka.create("guest-rides")
    for right in ("topic guest- write", "topic guest- read", "topic guest-markers create",
                  "transactional_id weir- write"):
        kafka.admin("allow", "guest", right)
    weir.write("in.jsonl", numbered(0, 3))
    options, address = login(kafka, "guest"), kafka.addresses["LOGIN"]
    weir.run(writing(kafka, topic, options + 'marker_topic = "guest-markers";', address=address))
    weir.run(reading(kafka, topic, options + "follow = false;", address=address), "--fresh")
    assert weir.records() == numbered(0, 3)
    kafka.admin("allow", "guest", "topic readable- read")
    done = weir.run(writing(kafka, kafka.create("readable-rides"), options + 'marker_topic = "guest-markers";',
                            address=address), "--fresh", exit=1)
    assert "authorization failed" in done.stderr


@pytest.mark.parametrize("direction", [reading, writing])
def test_what_trying_again_cannot_mend_fails_the_run(weir, kafka, topic, direction):
    stranger, _ = make_certificate(weir.folder, "stranger")
    weir.write("in.jsonl", numbered(0, 3))
    for listener, options, complaint in [
            ("LOGIN", login(kafka, password="wrong-secret"), "Authentication failed"),
            ("LOGIN", login(kafka, "guest"), "authorization failed"),
            ("LOGIN", login(kafka).replace(str(kafka.certificate), str(stranger)), "certificate verify failed"),
            ("MUTUAL", "tls = true;", "certificate verify failed"),
            ("MUTUAL", f'ca_file = "{kafka.certificate}";', "alert"),
            ("MUTUAL", 'ca_file = "missing.pem";', "ssl.ca.location")]:
        stderr = weir.run(direction(kafka, topic, options, address=kafka.addresses[listener]), "--fresh", exit=1).stderr
        assert complaint in stderr and "wrong-secret" not in stderr and PASSWORD not in stderr


def test_the_example_runs(weir, kafka):
    done = subprocess.run([ROOT / "examples/exactly-once/run", "kafka", kafka.address], text=True, check=True,
                          env={**os.environ, "WEIR": weir.program}, stdout=subprocess.PIPE, timeout=PATIENCE)
    assert done.stdout.endswith('{"duplicates":"none","events":80,"gaps":"none"}\n')
