"""What the kafka connector does without a broker. The rest is in tests/interop/kafka."""
import contextlib
import socket
import ssl
import threading

import pytest

from network import make_certificate

FILE = 'use = "file"; path = "rides.jsonl";'
GOOD = 'brokers = ["127.0.0.1:9092", "[::1]:9092"]; topic = "rides";'


@pytest.fixture(autouse=True)
def needs_plugin(weir):
    if "kafka" not in weir.command("plugins").stdout:
        pytest.skip("weir was built without librdkafka")


def conf(kind, options):
    ends = {"source": FILE, "sink": FILE, kind: f'use = "kafka";\n{options}'}
    return f'sources = {{ input = {{ {ends["source"]} }}; }}; sinks = {{ out = {{ {ends["sink"]} }}; }};\n'


def check(weir, kind, options, exit=0):
    weir.write("rides.jsonl", "")
    weir.write("pipeline.conf", conf(kind, options))
    done = weir.command("check", "pipeline.conf", exit=exit)
    return done.stdout + done.stderr


@pytest.mark.parametrize("kind", ["source", "sink"])
def test_is_exactly_once(weir, kind):
    assert "out: exactly once" in check(weir, kind, GOOD + 'properties = ( ["client.rack", "west"] );')


def test_skipping_is_not(weir):
    report = check(weir, "source", GOOD + "skip_removed = true;")
    assert "exactly once" not in report and "retention" in report


@pytest.mark.parametrize("kind, options, complaint", [
    ("source", 'brokers = "kafka://me:hush@127.0.0.1"; topic = "rides";', "HOST:PORT"),
    ("source", 'brokers = "127.0.0.1"; topic = "^rides.*";', "letters, digits"),
    ("source", 'brokers = "127.0.0.1"; topic = ["rides", "rides"];', "named twice"),
    ("source", GOOD + 'follow = false; start = "latest";', "would read nothing"),
    ("source", GOOD + 'properties = ( ["isolation.level", "read_uncommitted"] );', "exactly-once delivery depends"),
    ("source", GOOD + 'properties = ( ["topic.auto.offset.reset", "latest"] );', "skip_removed"),
    ("sink", GOOD + 'properties = { acks = "0"; };', "exactly-once delivery depends"),
    ("sink", GOOD + 'properties = ( ["linger.ms", "hush"] );', "does not take that value for 'linger.ms'"),
    ("sink", GOOD + 'properties = ( ["sasl.pasword", "hush"] );', "has no setting 'sasl.pasword'"),
    ("sink", GOOD + 'password = "hush";', "a password needs a user"),
    ("sink", GOOD + 'user = "weir";', "a user needs a password"),
    ("sink", GOOD + 'cert_file = "me.pem";', "go together"),
    ("sink", GOOD + 'mechanism = "scram-sha-512";', "needs a user"),
    ("sink", GOOD + 'ca_file = "ca.pem"; tls = false;', "need TLS"),
    ("sink", GOOD + 'marker_topic = "rides";', "must differ"),
    ("sink", 'brokers = "127.0.0.1"; topic = "";', "letters, digits"),
])
def test_mistakes_have_their_line_and_no_secret(weir, kind, options, complaint):
    report = check(weir, kind, options, exit=2)
    assert "pipeline.conf:2:" in report and complaint in report and "hush" not in report


def test_a_sink_needs_some_topic(weir):
    assert "topic or a topic_field" in check(weir, "sink", 'brokers = "127.0.0.1";', exit=2)


def test_a_trusted_certificate_for_another_host_is_refused(weir):
    weir.skip_under_thread_sanitizer("crashes in the C11 threads that librdkafka starts")

    def shake_hands():
        with contextlib.suppress(OSError), listener.accept()[0] as connection:
            context.wrap_socket(connection, server_side=True).close()

    certificate, key = make_certificate(weir.folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with socket.create_server(("127.0.0.2", 0)) as listener:
        threading.Thread(target=shake_hands, daemon=True).start()
        options = f'brokers = "127.0.0.2:{listener.getsockname()[1]}"; topic = "rides"; ca_file = "{certificate}";'
        assert "certificate verify failed" in weir.run(conf("source", options), exit=1).stderr
