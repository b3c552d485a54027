"""The nats source and sink, against a real server."""
import json
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from harness import PATIENCE, ROOT, eventually
from nats_accounts import make_operator
from nats_server import NatsServer
from network import make_certificate
from ordeal import kill_often

WINDOW = 300_000_000  # ns; a duplicate window that is soon over
FILE = 'use = "file"; path = "in.jsonl";'
FOLLOWED = FILE + "follow = true;"
OUT = 'use = "file"; path = "out.jsonl";'


@pytest.fixture
def make_server(tmp_path):
    servers = []

    def make(config="", **login):
        servers.append(NatsServer(tmp_path / f"server-{len(servers)}", config, **login))
        return servers[-1]

    yield make
    for server in servers:
        server.close()


@pytest.fixture
def server(make_server):
    return make_server().start()


def nats(server, options='stream = "events";', url=None):
    return f'use = "nats"; url = "{url or server.url}"; {options}'


def between(source, sink, checkpoint="10ms"):
    return f'checkpoint = "{checkpoint}"; sources = {{ input = {{ {source} }}; }}; sinks = {{ out = {{ {sink} }}; }};\n'


def numbered(end, start=0, **fields):
    return [{"n": n, **fields} for n in range(start, end)]


def errors(weir):
    return [rejected["error"] for rejected in weir.rejected()]


def read_until(weir, conf, count):
    process = weir.start(conf)
    eventually(lambda: len(weir.records()) >= count, f"{count} records")
    weir.stop(process)


def said(weir, words):
    eventually(lambda: words in weir.text("stderr"), f'"{words}"')


def forget_receipt(weir):
    """As after a power cut, which may undo the outbox's record of what it has delivered."""
    [bookmark] = weir.folder.glob("pipeline.state/**/outbox.passed")
    bookmark.write_bytes(b"")


@pytest.mark.parametrize("place, stream, subject", [
    ('stream = "events";', "events", "events"),
    ('subject = "bus.doors";', "bus_doors", "bus.doors"),
    ('stream = "BUS"; subject = "bus.doors";', "BUS", "bus.doors"),
])
def test_a_missing_stream_is_created_and_read_back(weir, server, place, stream, subject):
    weir.write("in.jsonl", numbered(10_000))
    weir.run(between(FILE, nats(server, place)))
    messages = server.messages(stream)
    assert [message.data for message in messages] == weir.text("in.jsonl").encode().split()
    assert {message.subject for message in messages} == {subject}
    weir.run(between(nats(server, place + "follow = false;"), OUT), "--fresh")
    assert weir.text() == weir.text("in.jsonl")


def test_an_empty_input_waits_for_its_stream_to_be_created(weir, server):
    weir.write("in.jsonl", "")
    server.freeze()
    process = weir.start(between(FILE, nats(server)))
    eventually(lambda: (weir.folder / "pipeline.state/stage-out").exists())
    time.sleep(0.3)
    server.thaw()
    assert process.wait(PATIENCE) == 0
    assert "error" not in server.ask("STREAM.INFO.events")


def test_a_source_creates_its_stream_and_waits(weir, server):
    weir.run(between(nats(server, 'subject = "bus.>"; follow = false;'), OUT))
    assert weir.text() == ""
    process = weir.start(between(nats(server, 'subject = "bus.>";'), OUT), "--fresh")
    server.publish("bus.7", numbered(3))
    eventually(lambda: weir.records() == numbered(3))
    weir.stop(process)


def test_an_existing_stream_is_found_from_either_name(weir, server):
    server.add_stream("BUS", subjects=["doors"])
    weir.write("in.jsonl", numbered(2))
    for place in 'stream = "BUS";', 'subject = "doors";':
        weir.run(between(FILE, nats(server, place)), "--fresh")
    assert server.records("BUS") == numbered(2) * 2


@pytest.mark.parametrize("source, sink, message", [
    (None, 'stream = "A"; subject = "b.1";', "the stream A does not take the subject b.1"),
    (None, 'stream = "A";', "set subject to one that the stream A takes"),
    (None, 'stream = "C"; subject = "a.1";', "overlap"),
    ('subject = "*.1";', None, "take the subject *.1; set stream"),
    ('stream = "B";', None, 'its retention must be "limits"'),
])
def test_a_place_that_cannot_work_fails_the_run(weir, server, source, sink, message):
    server.add_stream("A", subjects=["a.*"])
    server.add_stream("B", subjects=["b.*"], retention="workqueue")
    weir.write("in.jsonl", numbered(1))
    conf = between(nats(server, source) if source else FILE, nats(server, sink) if sink else OUT)
    assert message in weir.run(conf, exit=1).stderr


def test_subject_and_headers_are_fields(weir, server):
    fields = 'stream = "bus"; subject_field = "to"; headers_field = "head";'
    weir.write("in.jsonl", [{"n": 0, "to": "bus.7", "head": {"Trace": "a: b", "Try": 2, "Empty": "", "None": None}},
                            {"n": 1, "to": None, "head": {"Nats-Msg-Id": "same", "Nats-Rollup": "all"}},
                            {"n": 2, "to": "bus.a*b", "head": {"Nats-Msg-Id": "same"}}])
    weir.run(between(FILE, nats(server, fields + 'omit = ["to", "head"];')))
    messages = server.messages("bus")
    ids = [{"Nats-Msg-Id": message.headers["Nats-Msg-Id"]} for message in messages]
    expected = [{"n": 0, "to": "bus.7", "head": ids[0] | {"Trace": "a: b", "Try": "2"}},
                {"n": 1, "to": "bus", "head": ids[1]}, {"n": 2, "to": "bus.a*b", "head": ids[2]}]
    assert [(message.subject, message.headers) for message in messages] == [(r["to"], r["head"]) for r in expected]
    server.publish("bus.8", [{"n": 3}])
    weir.run(between(nats(server, fields + "follow = false;"), OUT), "--fresh")
    assert weir.records() == [*expected, {"n": 3, "to": "bus.8", "head": {}}]


def test_a_field_stays_text(weir, server):
    subjects = ["bus.*", "bus.>", "bus.a b", "bus.a\r\nb", "bus..a", "", "bus.a\0b", "tram.1", "bus." + "x" * 5000]
    headers = [{"A": "a\r\nB: b"}, {"A: a": "b"}, {"": "a"}, {"A": "Nats-Msg-Id"}, {"A": "a\0"}, "text"]
    bad = [{"to": to} for to in subjects] + [{"head": head} for head in headers]
    weir.write("in.jsonl", [{"n": 0}, *bad, {"n": 1}])
    weir.run(between(FILE, nats(server, 'stream = "bus"; subject_field = "to"; headers_field = "head";')), exit=3)
    assert server.records("bus") == numbered(2)
    assert sorted(str(rejected["record"]) for rejected in weir.rejected()) == sorted(map(str, bad))


def test_a_subject_picks_from_a_stream_in_any_format(weir, server):
    server.add_stream("bus", subjects=["bus.*"])
    for subject, body in ("bus.a", b"n,stop\n0,A\n1,B"), ("bus.b", b"n\n9"), ("bus.a", b"n\n2"), ("bus.b", b"n\n9"):
        server.publish(subject, [body])
    weir.run(between(nats(server, 'subject = "bus.a"; format = "csv"; follow = false;'), OUT))
    assert weir.records() == [{"n": 0, "stop": "A"}, {"n": 1, "stop": "B"}, {"n": 2}]


def test_an_unreadable_message_is_set_aside_with_its_sequence(weir, server):
    server.add_stream("events")
    server.publish("events", [{"n": 0}, b'{"n":', {"n": 1}])
    weir.run(between(nats(server, 'stream = "events"; follow = false;'), OUT), exit=3)
    assert weir.records() == numbered(2)
    [rejected] = weir.rejected()
    assert (rejected["where"], rejected["raw"]) == ("events:2", '{"n":')


@pytest.mark.parametrize("config, limits, message", [
    ("max_payload: 1000", {}, "max_payload of 1000"),
    ("", {"max_msg_size": 1000}, "exceeds maximum"),
    ("", {"max_msg_size": 1000, "discard": "new"}, "exceeds maximum"),
])
def test_one_refusal_in_100_costs_one_record(weir, make_server, config, limits, message):
    server = make_server(config).start()
    server.add_stream("events", **limits)
    records = numbered(300)
    for record in records[50::100]:
        record["padding"] = "x" * 1000
    weir.write("in.jsonl", records)
    weir.run(between(FILE, nats(server)), exit=3)
    assert server.records("events") == [record for record in records if "padding" not in record]
    assert [rejected["record"] for rejected in weir.rejected()] == records[50::100]
    assert all(message in error for error in errors(weir))


def test_a_full_stream_is_waited_for_and_order_is_kept(weir, server):
    """The small records would fit where a large one does not."""
    server.add_stream("events", max_bytes=20_000, discard="new")
    records = [{"n": n, "padding": "x" * (5000 if n % 10 == 0 else 0)} for n in range(100)]
    weir.write("in.jsonl", records)
    process = weir.start(between(FILE, nats(server)))
    said(weir, "takes no more: maximum bytes exceeded")
    server.change("STREAM.UPDATE.events", name="events", discard="new")
    assert process.wait(60) == 0
    assert server.records("events") == records


@pytest.mark.parametrize("discard", ["old", "new"])
def test_two_writers_share_a_stream(weir, server, discard):
    server.add_stream("events", discard=discard)
    weir.run(f'sources = {{ a = {{ use = "generate"; count = 5000; fields = {{ by = "1"; }}; }};'
             f'            b = {{ use = "generate"; count = 5000; fields = {{ by = "2"; }}; }}; }};'
             f'sinks = {{ x = {{ from = "a"; {nats(server)} }}; y = {{ from = "b"; {nats(server)} }}; }};')
    records = server.records("events")
    for by in 1, 2:
        assert [record for record in records if record["by"] == by] == numbered(5001, 1, by=by)


def test_the_stream_tells_what_was_sent_after_its_duplicate_window(weir, server):
    """A removed message stands for one that a server failed to store among others that it did."""
    server.add_stream("events", duplicate_window=WINDOW)
    weir.write("in.jsonl", numbered(100))
    process = weir.start(between(FOLLOWED, nats(server)))
    eventually(lambda: server.count("events") == 100)
    process.kill()
    process.wait()
    forget_receipt(weir)
    server.change("STREAM.MSG.DELETE.events", seq=41)
    server.publish("events", [{"n": "other"}], {"Nats-Msg-Id": "f" * 32 + "-40"})
    time.sleep(3 * WINDOW / 1e9)
    weir.append("in.jsonl", numbered(110, 100))
    process = weir.start()
    eventually(lambda: server.count("events") >= 111)
    weir.stop(process)
    assert [record["n"] for record in server.records("events")] == [
        *range(40), *range(41, 100), "other", 40, *range(100, 110)]


def test_messages_of_a_killed_run_that_are_still_on_their_way(weir, server):
    server.add_stream("events", duplicate_window=3 * WINDOW)
    weir.write("in.jsonl", numbered(1))
    process = weir.start(between(FOLLOWED, nats(server)))
    eventually(lambda: server.count("events") == 1)
    server.freeze()
    weir.append("in.jsonl", numbered(2000, 1))
    time.sleep(0.5)
    process.kill()
    process.wait()
    process = weir.start()
    time.sleep(0.7)
    server.thaw()
    weir.append("in.jsonl", numbered(2001, 2000))
    eventually(lambda: server.count("events") >= 2001)
    weir.stop(process)
    assert server.records("events") == numbered(2001)


def test_kills_and_a_server_crash_lose_and_repeat_nothing(weir, server):
    """From stream to stream, with another writer on the second, and a pause that outlasts its duplicate window."""
    def feed():
        nonlocal fed
        server.publish("in", numbered(fed + 300, fed))
        server.publish("out.other", [{"n": None}])
        fed += 300

    def crash():
        server.stop(signal.SIGKILL)
        time.sleep(2 * WINDOW / 1e9)
        server.start()

    fed = 0
    server.add_stream("in")
    server.add_stream("out", subjects=["out.*"], duplicate_window=WINDOW)
    conf = between(nats(server, 'stream = "in";'), nats(server, 'subject = "out.weir";'))
    kill_often(weir, conf, feed, lambda: server.count("out"), crash, window=0.03)
    time.sleep(2 * WINDOW / 1e9)
    feed()
    process = weir.start()
    eventually(lambda: server.count("out") >= fed + fed // 300)
    weir.stop(process)
    assert [record for record in server.records("out") if record["n"] is not None] == numbered(fed)
    assert weir.rejected() == []


def test_a_slow_checkpoint_repeats_nothing(weir, server):
    """The consumer takes no acknowledgements, so there is no wait for them to outlast."""
    server.add_stream("events")
    server.publish("events", numbered(1000))
    process = weir.start(between(nats(server), OUT, checkpoint="1h"))
    [consumer] = eventually(lambda: [consumer for consumer in server.ask("CONSUMER.LIST.events")["consumers"]
                                     if consumer["delivered"]["stream_seq"] == 1000])
    assert consumer["config"]["ack_policy"] == "none"
    weir.stop(process)
    server.publish("events", numbered(1001, 1000))
    read_until(weir, between(nats(server), OUT), 1001)
    assert weir.records() == numbered(1001)


@pytest.mark.parametrize("place, doubt", [('stream = "bus";', ""),
                                          ('subject = "bus.a";', "; some may have matched the subject")])
def test_removed_messages_are_reported_once(weir, server, place, doubt):
    server.add_stream("bus", subjects=["bus.*"])
    server.publish("bus.a", numbered(5))
    read_until(weir, between(nats(server, place), OUT), 5)
    server.publish("bus.a", numbered(20, 5))
    server.change("STREAM.PURGE.bus", keep=5)
    read_until(weir, None, 10)
    server.publish("bus.a", numbered(21, 20))
    read_until(weir, None, 11)
    assert weir.records() == numbered(5) + numbered(21, 15)
    assert errors(weir) == ["messages 6 to 15 were removed from the stream bus before they were read" + doubt]


@pytest.mark.parametrize("place, words", [('stream = "bus";', "were removed"), ('subject = "bus.a";', "been missed")])
def test_a_reader_that_is_overtaken_says_so(weir, server, place, words):
    server.add_stream("bus", subjects=["bus.*"])
    server.publish("bus.a", numbered(1))
    process = weir.start(between(nats(server, place), OUT))
    eventually(weir.records)
    process.send_signal(signal.SIGSTOP)
    server.publish("bus.a", numbered(100, 1, padding="x" * 100_000))
    server.change("STREAM.PURGE.bus", keep=1)
    process.send_signal(signal.SIGCONT)
    eventually(lambda: '{"n":99,' in weir.text())
    said(weir, words)
    weir.stop(process)


def test_a_sink_creates_its_stream_again(weir, server):
    weir.write("in.jsonl", numbered(5))
    process = weir.start(between(FOLLOWED, nats(server)))
    eventually(lambda: server.count("events") == 5)
    server.change("STREAM.DELETE.events")
    weir.append("in.jsonl", numbered(8, 5))
    eventually(lambda: server.count("events") >= 3)
    weir.stop(process)
    assert server.records("events") == numbered(8, 5)


def test_a_hole_is_reported_unless_it_was_there_from_the_start(weir, server):
    server.add_stream("events")
    server.publish("events", numbered(3))
    server.change("STREAM.MSG.DELETE.events", seq=2)
    read_until(weir, between(nats(server), OUT), 2)
    server.publish("events", numbered(6, 3))
    server.change("STREAM.MSG.DELETE.events", seq=5)
    read_until(weir, None, 4)
    assert [record["n"] for record in weir.records()] == [0, 2, 3, 5]
    assert errors(weir) == ["messages 5 to 5 were removed from the stream events before they were read"]


@pytest.mark.parametrize("count, running", [(3, False), (30, False), (30, True)])
def test_a_stream_that_was_made_again_is_reported_and_read_from_its_start(weir, server, count, running):
    server.add_stream("events")
    server.publish("events", numbered(10))
    process = weir.start(between(nats(server), OUT))
    eventually(lambda: len(weir.records()) == 10)
    if not running:
        weir.stop(process)
    server.change("STREAM.DELETE.events")
    server.add_stream("events")
    server.publish("events", numbered(10 + count, 10))
    process = process if running else weir.start()
    eventually(lambda: len(weir.records()) >= 10 + count)
    weir.stop(process)
    assert weir.records() == numbered(10 + count)
    assert ["was deleted and made again" in error for error in errors(weir)] == [True]


def test_a_stream_that_is_updated_between_restarts_is_the_same_stream(weir, server):
    server.add_stream("events")
    server.publish("events", numbered(10))
    read_until(weir, between(nats(server), OUT), 10)
    server.restart()
    server.change("STREAM.UPDATE.events", name="events", max_msgs=1000)
    server.restart()
    server.publish("events", numbered(11, 10))
    read_until(weir, None, 11)
    assert (weir.records(), weir.rejected()) == (numbered(11), [])


def test_a_server_that_is_restored_from_a_backup_is_reported(weir, server):
    server.add_stream("events")
    server.publish("events", numbered(5))
    server.stop()
    shutil.copytree(server.folder / "jetstream", weir.folder / "backup")
    server.start().count("events")
    eventually(lambda: 0.04 < time.time() % 1 < 0.08, "a time whose fraction begins with a zero")
    server.publish("events", numbered(10, 5))
    read_until(weir, between(nats(server), OUT), 10)
    server.stop()
    shutil.rmtree(server.folder / "jetstream")
    shutil.move(weir.folder / "backup", server.folder / "jetstream")
    server.start().publish("events", numbered(12, 10))
    read_until(weir, None, 12)
    assert weir.records() == numbered(12)
    assert ["has lost messages" in error for error in errors(weir)] == [True]


@pytest.mark.parametrize("starts_down", [False, True])
def test_a_backup_that_the_stream_is_ahead_of_is_refused(weir, server, starts_down):
    """Other records would get the ids of those that came after the backup, and be taken for repeats."""
    for count in 1, 2:
        weir.write("in.jsonl", numbered(count))
        process = weir.start(between(FOLLOWED, nats(server)))
        eventually(lambda: server.count("events") == count)
        weir.stop(process)
        weir.command("state", "backup", "pipeline.conf", f"backup-{count}")
    weir.write("in.jsonl", numbered(1) + numbered(9, 7))
    if starts_down:
        server.stop()
    process = weir.start(None, "--state", "backup-1")
    if starts_down:
        eventually(lambda: re.search(r"out +3 ", weir.command("state", "pipeline.conf", "--state", "backup-1").stdout))
        server.start()
    eventually(lambda: process.poll() is not None or server.count("events") > 2)
    assert server.records("events") == numbered(2)
    assert process.poll() == 1 and "from a backup" in weir.text("stderr")


def test_a_flood_waits_in_the_source_while_the_sink_is_down(weir, server, make_server):
    late = make_server()
    server.add_stream("events")
    server.publish("events", numbered(1500, padding="x" * 100_000))
    process = weir.start(between(nats(server), nats(late, 'stream = "events"; max_backlog = "1MB";')))
    said(weir, f"{late.url}: cannot connect; trying again")
    time.sleep(1)
    [consumer] = server.ask("CONSUMER.LIST.events")["consumers"]
    assert consumer["num_pending"] > 500
    late.start()
    eventually(lambda: late.count("events") >= 1500)
    weir.stop(process)
    assert [record["n"] for record in late.records("events")] == list(range(1500))


@pytest.mark.parametrize("trouble", ["stop", "freeze"])
def test_a_stop_does_not_need_the_server(weir, server, trouble):
    weir.write("in.jsonl", numbered(1))
    process = weir.start(f'checkpoint = "10ms"; sources = {{ a = {{ {FOLLOWED} }}; b = {{ {nats(server)} }}; }};'
                         f'sinks = {{ x = {{ from = "a"; {nats(server)} }}; y = {{ from = "b"; {OUT} }}; }};')
    eventually(weir.records)
    getattr(server, trouble)()
    weir.append("in.jsonl", numbered(100, 1))
    said(weir, "trying again")
    weir.stop(process)
    server.restart()
    read_until(weir, None, 100)
    assert weir.records() == server.records("events") == numbered(100)


def round_trip(weir, end):
    weir.write("in.jsonl", numbered(3))
    weir.run(between(FILE, end), "--fresh")
    weir.run(between(end + "follow = false;", OUT), "--fresh")
    assert weir.records()[-3:] == numbered(3)


def refusal(weir, end):
    weir.write("in.jsonl", numbered(3))
    return "".join(weir.run(conf, "--fresh", exit=1).stderr for conf in (between(FILE, end), between(end, OUT)))


@pytest.mark.parametrize("config, login", [('user: "ann", password: "right-secret"', 'user = "ann"; password = "%s";'),
                                           ('token: "right-secret"', 'token = "%s";')])
def test_a_password_or_token(weir, make_server, config, login):
    server = make_server(f"authorization {{ {config} }}").start()
    round_trip(weir, nats(server, 'stream = "events";' + login % "right-secret"))
    message = refusal(weir, nats(server, 'stream = "events";' + login % "wrong-secret"))
    assert message.count("Authorization Violation") >= 2 and "-secret" not in message


def test_a_password_in_the_url_is_not_printed(weir, make_server):
    server = make_server('authorization { user: "ann", password: "right-secret" }').start()
    round_trip(weir, nats(server, url=server.url.replace("//", "//ann:right-secret@")))
    message = refusal(weir, nats(server, url=server.url.replace("//", "//ann:wrong-secret@")))
    assert server.url in message and "-secret" not in message


def test_a_credentials_file(weir, make_server):
    make_operator(weir.folder / "stranger.creds")
    server = make_server(make_operator(weir.folder / "user.creds")).start()
    round_trip(weir, nats(server, 'stream = "events"; credentials_file = "user.creds";'))
    assert "Authorization" in refusal(weir, nats(server, 'stream = "events"; credentials_file = "stranger.creds";'))
    assert "cannot read" in refusal(weir, nats(server, 'stream = "events"; credentials_file = "missing.creds";'))


def test_the_documented_rights_are_enough(weir, make_server):
    calls = "STREAM.INFO.>", "STREAM.NAMES", "STREAM.CREATE.>", "CONSUMER.CREATE.>"
    allowed = json.dumps(["events", "$JS.FC.>", *("$JS.API." + call for call in calls)])
    server = make_server('authorization { users: [ { user: "ann", password: "a", permissions: '
                         f'{{ publish: {allowed}, subscribe: "_INBOX.>" }} }} ] }}').start()
    round_trip(weir, nats(server, 'subject = "events"; user = "ann"; password = "a";'))


def test_a_missing_right_fails_the_run(weir, make_server):
    server = make_server('authorization { users: [ { user: "ann", password: "a", permissions: '
                         '{ publish: { deny: ["events", "$JS.API.CONSUMER.>"] } } } ] }').start()
    message = refusal(weir, nats(server, 'stream = "events"; user = "ann"; password = "a";'))
    assert 'Violation for Publish to "events"' in message and "CONSUMER.CREATE" in message


def test_tls_verifies_both_ends(weir, make_server):
    certificate, key = make_certificate(weir.folder)
    client, _ = make_certificate(weir.folder, "client")
    server = make_server(f'tls {{ cert_file: "{certificate}", key_file: "{key}", ca_file: "{client}", verify: true }}')
    url = server.start().url.replace("nats:", "tls:")
    trust, identity = 'ca_file = "server.pem";', 'cert_file = "client.pem"; key_file = "client.key";'
    round_trip(weir, nats(server, 'stream = "events";' + trust + identity, url))
    assert "self-signed" in refusal(weir, nats(server, 'stream = "events";' + identity, url))
    assert "certificate" in refusal(weir, nats(server, 'stream = "events";' + trust, url))


def test_tls_verifies_the_host_name(weir, make_server):
    certificate, key = make_certificate(weir.folder)
    server = make_server(f'tls {{ cert_file: "{certificate}", key_file: "{key}" }}').start()
    url = f"tls://127.1:{server.port}"  # the same address, by a name that the certificate lacks
    assert "mismatch" in refusal(weir, nats(server, 'stream = "events"; ca_file = "server.pem";', url))


def test_tls_is_not_given_up_for_a_plain_server(weir, server):
    assert "Secure" in refusal(weir, nats(server, url=server.url.replace("nats:", "tls:")))


def test_any_of_several_servers_will_do(weir, server, make_server):
    round_trip(weir, f'use = "nats"; url = ["{make_server().url}", "{server.url}"]; stream = "events";')


@pytest.mark.parametrize("options, message", [
    ("", "give a stream, a subject or both"),
    ('stream = "a.b";', "a stream's name"),
    ('subject = "a b";', "has a space"),
    ('subject = "a.>.b";', "goes on after"),
    ('subject = "a.*";', "needs subject_field"),
    ('stream = "a"; url = "http://ann:a-secret@localhost";', "url must be nats://"),
    ('stream = "a"; url = "nats://ann:a-secret";', "url must be nats://"),
    ('stream = "a"; user = "ann"; token = "a-secret";', "only one of"),
    ('stream = "a"; cert_file = "a.pem";', "go together"),
])
def test_mistakes(weir, options, message):
    weir.write("pipeline.conf", between(FILE, 'use = "nats";' + options))
    stderr = weir.command("check", "pipeline.conf", exit=2).stderr
    assert "pipeline.conf:1:" in stderr and message in stderr and "-secret" not in stderr


def test_check_promises_exactly_once_with_no_server(weir, make_server):
    end = nats(make_server())
    weir.write("pipeline.conf", between(end, end))
    assert "exactly once" in weir.command("check", "pipeline.conf").stdout


def test_the_example_runs(weir, server):
    done = subprocess.run([ROOT / "examples/exactly-once/run", "nats", server.url], text=True, check=True,
                          env={**os.environ, "WEIR": weir.program}, stdout=subprocess.PIPE, timeout=PATIENCE)
    assert done.stdout.endswith('{"duplicates":"none","events":80,"gaps":"none"}\n')
