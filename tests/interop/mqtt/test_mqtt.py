"""The mqtt source and sink, against a real broker."""
import json
import os
import re
import signal
import subprocess
import time

import pytest

from harness import eventually
from mqtt_server import MqttServer
from network import make_certificate
from ordeal import KILLS, kill_often

FILE = 'use = "file"; path = "in.jsonl";'
FOLLOWED = FILE + "follow = true;"
OUT = 'use = "file"; path = "out.jsonl";'

# Holds up every sync while the file "hold" is there, and says so.
SLOW_DISK = """
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int sync_slowly(int file) {
    for (; access("hold", F_OK) == 0; usleep(1000))
        close(creat("held", 0666));
    return (int)syscall(SYS_fsync, file);
}
int fsync(int file) { return sync_slowly(file); }
int fdatasync(int file) { return sync_slowly(file); }
"""


@pytest.fixture
def make_server(tmp_path):
    servers = []

    def make(config=""):
        servers.append(MqttServer(tmp_path / f"server-{len(servers)}", config))
        return servers[-1]

    yield make
    for server in servers:
        server.close()


@pytest.fixture
def server(make_server):
    return make_server().start()


def mqtt(server, options='topic = "events";', url=None):
    return f'use = "mqtt"; url = "{url or server.url}"; {options}'


def between(source, sink, checkpoint="10ms"):
    return f'checkpoint = "{checkpoint}"; sources = {{ input = {{ {source} }}; }}; sinks = {{ out = {{ {sink} }}; }};\n'


def numbered(end, start=0):
    return [{"n": n} for n in range(start, end)]


def parsed(lines):
    return list(map(json.loads, lines))


def expect(watched, records):
    eventually(lambda: len(watched()) >= len(records), f"{len(records)} messages")
    assert parsed(watched()) == records


def subscribe(weir, server, conf, topic="events", **options):
    before = server.subscriptions(topic)
    process = weir.start(conf, **options)
    eventually(lambda: server.subscriptions(topic) > before, "the subscription")
    return process


def finish(weir, process, records):
    eventually(lambda: len(weir.records()) >= len(records), f"{len(records)} records")
    weir.stop(process)
    assert weir.records() == records


def said(weir, words):
    eventually(lambda: words in weir.text("stderr"), f'"{words}"')


@pytest.mark.parametrize("options", ["", "qos = 0;", "qos = 2;", 'version = "3.1.1";'])
def test_records_pass_through_a_broker(weir, server, options):
    watched, end = server.watch("events"), mqtt(server, 'topic = "events";' + options)
    process = subscribe(weir, server, between(end, OUT))
    weir.write("in.jsonl", numbered(3000))
    weir.write("writer.conf", between(FILE, end))
    weir.command("run", "writer.conf")
    expect(watched, numbered(3000))
    finish(weir, process, numbered(3000))


def test_topic_and_user_properties_are_fields(weir, server):
    fields = 'topic_field = "to"; headers_field = "head";'
    watched = server.watch("bus/#", "-F", "%t|%P|%p")
    process = subscribe(weir, server, between(mqtt(server, 'topic = ["tram", "bus/+"];' + fields), OUT), "bus/+")
    records = [{"n": 0, "to": "bus/7", "head": {"trace": "a", "empty": ""}}, {"n": 1, "to": None, "head": None}]
    weir.write("in.jsonl", records)
    weir.write("writer.conf", between(FILE, mqtt(server, 'topic = "bus/0"; omit = ["to", "head"];' + fields)))
    weir.command("run", "writer.conf")
    server.publish("tram", [{"n": 2}])
    finish(weir, process, [records[0], {"n": 1, "to": "bus/0", "head": {}}, {"n": 2, "to": "tram", "head": {}}])
    assert eventually(lambda: watched()[1:] and watched())[1] == 'bus/0||{"n":1}'
    assert watched()[0].startswith("bus/7|trace:a ")


def test_a_field_stays_text(weir, server):
    watched = server.watch("#")
    bad = [*({"to": to} for to in ("a/+", "#", "", "a\0b", "a\nb", "$SYS/a", "x" * 70_000, None)),
           {"to": "a", "head": {"a": "b\0"}}]
    good = [{"to": "a"}, {"to": "b"}]
    weir.write("in.jsonl", [good[0], *bad, good[1]])
    weir.run(between(FILE, mqtt(server, 'topic_field = "to"; headers_field = "head";')), exit=3)
    expect(watched, good)
    assert [rejected["record"] for rejected in weir.rejected()] == bad


@pytest.mark.parametrize("config, options, message", [
    ("message_size_limit 1000", "", "Packet too large"),
    ("message_size_limit 1000", "qos = 2;", "Packet too large"),
    ("max_packet_size 1000", "", "larger than the broker takes"),
    ("max_packet_size 1000", 'version = "3.1.1";', "hangs up each time"),
])
def test_one_refusal_in_100_costs_one_record(weir, make_server, config, options, message):
    server = make_server(config).start()
    watched, records = server.watch("events"), numbered(100)
    records[50]["padding"] = "x" * 1000
    weir.write("in.jsonl", records)
    weir.run(between(FILE, mqtt(server, 'topic = "events";' + options)), exit=3)
    eventually(lambda: parsed(watched())[-1:] == [{"n": 99}])
    assert {record["n"] for record in parsed(watched())} == set(range(100)) - {50}
    [rejected] = weir.rejected()
    assert rejected["record"] == records[50] and message in rejected["error"]


def test_a_message_is_acknowledged_only_once_it_is_stored(weir, make_server):
    """The library promises no way to put an acknowledgement off, so this guards the one that works."""
    server = make_server("log_type debug").start()
    weir.compile("slow_disk", SLOW_DISK)
    slowed = {**os.environ, "LD_PRELOAD": str(weir.folder / "plugins/slow_disk.so"),
              "ASAN_OPTIONS": "verify_asan_link_order=0"}
    process = subscribe(weir, server, between(mqtt(server), OUT, checkpoint="1h"), env=slowed)
    server.publish("events", numbered(1))
    eventually(lambda: "Received PUBACK" in server.log())
    hold = weir.write("hold", "")
    server.publish("events", numbered(2, 1))
    eventually((weir.folder / "held").exists)
    time.sleep(1.2)
    assert server.log().count("Received PUBACK") == 1
    hold.unlink()
    eventually(lambda: server.log().count("Received PUBACK") == 2)
    process.kill()
    process.wait()
    finish(weir, weir.start(between(mqtt(server), OUT)), numbered(2))


def test_the_session_keeps_what_comes_while_weir_is_stopped(weir, server):
    server.publish("events", numbered(1), "--retain")
    finish(weir, subscribe(weir, server, between(mqtt(server), OUT)), numbered(1))
    server.publish("events", numbered(500, 1))
    server.restart()
    process = subscribe(weir, server, None)
    server.publish("events", numbered(501, 500))
    finish(weir, process, numbered(501))
    assert "forgotten" not in weir.text("stderr")


def test_each_state_folder_has_its_own_id(weir, server):
    weir.write("pipeline.conf", between(mqtt(server), OUT))
    for count, state in enumerate("aab", 1):
        process = weir.start(None, "--state", state)
        eventually(lambda: server.subscriptions("events") == count)
        weir.stop(process)
    first, again, other = re.findall(r"connected from \S+ as (\w+)", server.log())
    assert first == again != other


def test_a_forgotten_session_is_reported(weir, server):
    process = subscribe(weir, server, between(mqtt(server), OUT))
    server.publish("events", numbered(1))
    eventually(weir.records)
    server.restart(signal.SIGKILL)
    said(weir, "has forgotten the session")
    eventually(lambda: server.subscriptions("events"))
    server.publish("events", numbered(2, 1))
    finish(weir, process, numbered(2))


def test_a_named_session_gives_only_the_topics_asked_for(weir, server):
    subprocess.run(server.command("sub", "old", "-t", "events", "-c", "-i", "mine", "-E"), check=True)
    server.publish("old", numbered(1))
    server.publish("events", numbered(2, 1))
    finish(weir, weir.start(between(mqtt(server, 'topic = "events"; client_id = "mine";'), OUT)), numbered(2, 1))
    assert "passing over old" in weir.text("stderr")


def test_a_fresh_start_with_another_topic_leaves_the_old_one_out(weir, server):
    process = weir.start(between(mqtt(server, 'topic = "old";'), OUT))
    eventually(lambda: server.subscriptions("old"))
    weir.stop(process)
    process = weir.start(between(mqtt(server, 'topic = "events";'), OUT), "--fresh")
    eventually(lambda: server.subscriptions("events"))
    server.publish("old", numbered(1))
    server.publish("events", numbered(2, 1))
    eventually(lambda: {"n": 1} in weir.records())
    assert weir.records() == numbered(2, 1)


def test_the_sink_can_retain(weir, server):
    weir.write("in.jsonl", numbered(3))
    weir.run(between(FILE, mqtt(server, 'topic = "events"; retain = true;')))
    expect(server.watch("events"), numbered(3, 2))


def test_kills_and_a_broker_restart_lose_nothing(weir, server):
    """From topic to topic, so that both ends are killed."""
    def feed():
        nonlocal fed
        server.publish("in", numbered(fed + 100, fed))
        fed += 100

    fed, watched = 0, server.watch("out")
    conf = between(mqtt(server, 'topic = "in";'), mqtt(server, 'topic = "out";'))
    weir.stop(subscribe(weir, server, conf, "in"))
    kill_often(weir, conf, feed, lambda: len(watched()), server.restart, kills=min(KILLS, 30), window=0.02)
    feed()
    process = weir.start()
    eventually(lambda: len(set(watched())) >= fed)
    weir.stop(process)
    assert parsed(dict.fromkeys(watched())) == numbered(fed)


def test_a_flood_waits_at_the_broker_while_the_sink_is_down(weir, server, make_server):
    late = make_server().start()
    subprocess.run(late.command("sub", "events", "-c", "-i", "watcher-0", "-E"), check=True)
    late.stop()
    small = 'topic = "events"; max_backlog = "10kB";'
    process = subscribe(weir, server, between(mqtt(server, small), mqtt(late, small)))
    server.publish("events", numbered(10_000))
    said(weir, f"{late.url}: Connection refused; trying again")
    expect(late.start().watch("events"), numbered(10_000))
    weir.stop(process)


@pytest.mark.parametrize("trouble", ["stop", "freeze"])
def test_a_stop_does_not_need_the_broker(weir, server, trouble):
    weir.write("in.jsonl", numbered(1))
    conf = (f'checkpoint = "10ms"; sources = {{ a = {{ {FOLLOWED} }}; b = {{ {mqtt(server)} }}; }};'
            f'sinks = {{ x = {{ from = "a"; {mqtt(server)} }}; y = {{ from = "b"; {OUT} }}; }};')
    process = subscribe(weir, server, conf)
    weir.append("in.jsonl", numbered(2, 1))
    eventually(lambda: {"n": 1} in weir.records())
    getattr(server, trouble)()
    weir.append("in.jsonl", numbered(100, 2))
    said(weir, "trying again")
    weir.stop(process)
    server.restart()
    process = weir.start()
    eventually(lambda: {record["n"] for record in weir.records()} >= set(range(1, 100)))
    weir.stop(process)


def round_trip(weir, server, end):
    process = subscribe(weir, server, between(end, OUT))
    weir.write("in.jsonl", numbered(2000))
    weir.write("writer.conf", between(FILE, end))
    weir.command("run", "writer.conf", "--fresh")
    finish(weir, process, numbered(2000))


def refusal(weir, end):
    weir.write("in.jsonl", numbered(3))
    return "".join(weir.run(conf, "--fresh", exit=1).stderr for conf in (between(FILE, end), between(end, OUT)))


@pytest.fixture
def guarded(weir, make_server):
    subprocess.run(["mosquitto_passwd", "-b", "-c", weir.folder / "passwords", "ann", "right@secret"], check=True)
    rights = weir.write("rights", "user ann\ntopic events\n")
    return make_server(f"allow_anonymous false\npassword_file {weir.folder}/passwords\nacl_file {rights}").start()


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_password(weir, guarded, version):
    login = f'topic = "events"; version = "{version}"; user = "ann"; password = "%s";'
    round_trip(weir, guarded, mqtt(guarded, login % "right@secret"))
    message = refusal(weir, mqtt(guarded, login % "wrong@secret"))
    assert message.count("refuses the login") >= 2 and "secret" not in message


def test_a_password_in_the_url_is_not_printed(weir, guarded):
    round_trip(weir, guarded, mqtt(guarded, url=guarded.url.replace("//", "//ann:right%40secret@")))
    message = refusal(weir, mqtt(guarded, url=guarded.url.replace("//", "//ann:wrong@secret@")))
    assert guarded.url in message and "secret" not in message


def test_a_missing_right_fails_the_run_unless_a_record_chose_the_topic(weir, guarded):
    login = 'user = "ann"; password = "right@secret";'
    weir.write("in.jsonl", [{"to": "events"}, {"to": "other"}, {"to": "events"}])
    assert "not authorized to publish to other" in weir.run(
        between(FILE, mqtt(guarded, login + 'topic = "other";')), exit=1).stderr
    weir.run(between(FILE, mqtt(guarded, login + 'topic_field = "to";')), "--fresh", exit=3)
    assert [rejected["record"] for rejected in weir.rejected()] == [{"to": "other"}]


def test_tls_verifies_both_ends(weir, make_server):
    certificate, key = make_certificate(weir.folder)
    client, _ = make_certificate(weir.folder, "client")
    server = make_server(f"certfile {certificate}\nkeyfile {key}\ncafile {client}\nrequire_certificate true").start()
    url = f"mqtts://localhost:{server.port}"
    trust, identity = 'ca_file = "server.pem";', 'topic = "events"; cert_file = "client.pem"; key_file = "client.key";'
    round_trip(weir, server, mqtt(server, trust + identity, url))
    assert "certificate verify failed" in refusal(weir, mqtt(server, identity, url))
    assert "certificate required" in refusal(weir, mqtt(server, 'topic = "events";' + trust, url))
    assert "cannot read" in refusal(weir, mqtt(server, identity + 'ca_file = "missing.pem";', url))
    # The same address, by a name that the certificate lacks.
    assert "host name" in refusal(weir, mqtt(server, trust + identity, url.replace("localhost", "127.1")))


def test_tls_trusts_the_system_by_default(weir, make_server):
    certificate, key = make_certificate(weir.folder)
    server = make_server(f"certfile {certificate}\nkeyfile {key}").start()
    weir.write("in.jsonl", numbered(3))
    weir.run(between(FILE, mqtt(server, url=server.url.replace("mqtt:", "mqtts:"))),
             env={"SSL_CERT_FILE": str(certificate)})
    assert " as weir" in server.log()


@pytest.mark.parametrize("source, sink, message", [
    ('topic = "a/#/b";', None, "is no topic"),
    ('topic = "a"; follow = false;', None, "has no end"),
    ('topic = "a"; version = "3.1.1"; headers_field = "h";', None, "only version 5"),
    (None, "", "give a topic"),
    (None, 'topic = "a/+";', "has a wildcard"),
    (None, 'topic = "a"; qos = 3;', "qos"),
    (None, 'topic = "a"; url = "ws://ann:secret@localhost";', "url must be mqtt://"),
    (None, 'topic = "a"; url = "mqtt://localhost:70000";', "url must be mqtt://"),
    (None, 'topic = "a"; ca_file = "a.pem";', "mqtts://"),
    (None, 'topic = "a"; password = "secret";', "needs a user"),
])
def test_mistakes(weir, source, sink, message):
    weir.write("pipeline.conf", between('use = "mqtt";' + source, OUT) if source else
               between(FILE, 'use = "mqtt";' + sink))
    stderr = weir.command("check", "pipeline.conf", exit=2).stderr
    assert "pipeline.conf:1:" in stderr and message in stderr and "secret" not in stderr


@pytest.mark.parametrize("qos, promise", [(1, "at least once"), (0, "at most once")])
def test_check_states_the_guarantee_with_no_broker(weir, make_server, qos, promise):
    end = mqtt(make_server(), f'topic = "events"; qos = {qos};')
    for conf in between(end, OUT), between(FILE, end):
        weir.write("pipeline.conf", conf)
        assert promise in weir.command("check", "pipeline.conf").stdout
