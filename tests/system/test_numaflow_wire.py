"""The numaflow plugin's options, and a server that breaks the protocol. tests/interop/numaflow has the real SDKs."""
import contextlib
import os
import random
import socket
import threading

import pytest

from harness import pipeline

DATA, HEADERS, SETTINGS = 0, 1, 4
ATTACHED = 'step = { use = "numaflow"; socket = "map.sock"; attempts = 1; tolerance = 1000; timeout = "20s"; };'


@pytest.fixture(autouse=True)
def needs_plugin(weir):
    if "numaflow" not in weir.command("plugins").stdout:
        pytest.skip("weir was built without nghttp2 or protobuf-c")


def field(number, content):
    assert len(content) < 128
    return bytes([number << 3 | 2, len(content)]) + content


def message(content):
    return b"\0" + len(content).to_bytes(4, "big") + content


def answer(id=b"0", value=b'{"ok":true}'):
    return message(field(1, field(1, b"key") + field(2, value) + field(3, b"tag")) + field(2, id))


def frame(kind, content=b"", flags=0, stream=1):
    return len(content).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + content


def greet(connection):
    """Answers the handshake, and returns once a request has come."""
    with connection.makefile("rb") as reader:
        reader.read(24)
        for reply in frame(HEADERS, b"\x88", flags=4) + frame(DATA, message(field(3, b"\x08\x01"))), b"":
            while header := reader.read(9):
                if reader.read(int.from_bytes(header[:3], "big")) and header[3] == DATA:
                    break
            connection.sendall(reply)


@contextlib.contextmanager
def serving(weir, replies):
    """A unary map that sends the next of `replies` on each connection, as HTTP/2, and hangs up."""
    def serve():
        for reply in replies:
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            with connection, contextlib.suppress(OSError):
                connection.sendall(frame(SETTINGS, stream=0))
                greet(connection)
                connection.sendall(reply)
                connection.shutdown(socket.SHUT_WR)
                while connection.recv(4096):
                    continue

    weir.write("mapper-server-info", '{"metadata":{"MAP_MODE":"unary-map"}}U+005C__END__')
    with socket.socket(socket.AF_UNIX) as listener, contextlib.ExitStack() as stack:
        folder = os.open(weir.folder, os.O_PATH)  # its path may be too long for an address
        stack.callback(os.close, folder)
        listener.bind(f"/proc/self/fd/{folder}/map.sock")
        listener.listen()
        server = threading.Thread(target=serve)
        server.start()
        stack.callback(server.join)
        stack.callback(listener.shutdown, socket.SHUT_RDWR)
        yield


def test_a_message_may_be_cut_anywhere(weir):
    weir.write("in.jsonl", [{"n": 1}])
    with serving(weir, [b"".join(frame(DATA, bytes([byte])) for byte in answer())]):
        weir.run(pipeline(ATTACHED))
    assert weir.records() == [{"ok": True}]


@pytest.mark.parametrize("reply, words", [
    (frame(DATA, b"\0" + (64 * 2**20 + 1).to_bytes(4, "big")), "a message of over 64 MB"),
    (frame(DATA, b"\1" + answer()[1:]), "a compressed message"),
    (frame(DATA, message(b"\x0a\x7f")), "no MapResponse"),
    (frame(DATA, answer(id=b"1")), "an id that was not open"),
    (frame(DATA, answer(id=b"00")), "an id that was not open"),
    (frame(DATA, answer()[:-1]), "closed the connection"),
    (frame(HEADERS, b"\0\x0cgrpc-message\x0cno%20%C3%BC%", flags=5), "failed: no ü%"),
    (b"HTTP/1.1 400 Bad Request\r\n\r\n", "does not speak gRPC"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_broken_answer_is_named(weir, reply, words):
    weir.write("in.jsonl", [{"n": 1}])
    with serving(weir, [reply]):
        weir.run(pipeline(ATTACHED), exit=3)
    [error] = weir.rejected()
    assert words in error["error"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_SEEDS", 2))))
def test_mutated_answers_cost_only_their_records(weir, seed):
    def mutants():
        while True:
            data = bytearray(answer())
            for _ in range(dice.randint(1, 3)):
                data[dice.randrange(len(data))] = dice.choice([0, 1, 0x7F, 0x80, 0xFF, dice.randrange(256)])
            cut = dice.randrange(len(data))
            yield frame(DATA, data[:cut]) + frame(DATA, data[cut:])

    dice = random.Random(seed)
    weir.write("in.jsonl", [{"n": n} for n in range(40)])
    with serving(weir, mutants()):
        weir.run(pipeline(ATTACHED), exit=3)
    rejected = [error["record"]["n"] for error in weir.rejected()]
    assert rejected == sorted(set(rejected)) and len(weir.records()) + len(rejected) <= 40


@pytest.mark.parametrize("options, words", [
    ("", "needs `command`, to start a function, or `socket`"),
    ('socket = "a"; replicas = 2;', "replicas cannot share one `socket`"),
    ('command = "true"; side_inputs = "a";', "`side_inputs` needs `socket`"),
    ('command = "true"; server_info = "a";', "`server_info` needs `socket`"),
    ('socket = "a"; tables = "stops";', "`tables` needs `side_inputs`"),
    ('command = "true"; tables = "stopps";', 'did you mean "stops"'),
])
def test_mistakes(weir, options, words):
    tables = 'tables = { stops = { use = "file"; path = "stops.csv"; key = "id"; }; };'
    weir.write("pipeline.conf", pipeline(f'step = {{ use = "numaflow"; {options} }};') + tables)
    stderr = weir.command("check", "pipeline.conf", exit=2).stderr
    assert "pipeline.conf:2:" in stderr and words in stderr
