"""The tcp and udp sources and sinks."""
import json
import re
import signal
import socket
import struct

import pytest

from endpoints import listening, sending, start_listening
from harness import PATIENCE, eventually, jsonl
from network import free_port

NUMBERS = [{"n": n, "pad": "x" * 100} for n in range(20_000)]


def connect(port):
    return socket.create_connection(("127.0.0.1", port), PATIENCE)


def finish(connection):
    """Ends a stream, and waits for the orderly close that says that it is stored."""
    with connection:
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""


def send(port, content):
    connection = connect(port)
    connection.sendall(content)
    finish(connection)


def bound(port, kind=socket.SOCK_STREAM):
    server = socket.socket(type=kind)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    server.settimeout(PATIENCE)
    server.bind(("127.0.0.1", port))
    if kind == socket.SOCK_STREAM:
        server.listen()
    return server


def test_connections_are_streams_of_their_own(weir):
    process, port = start_listening(weir, "tcp", 'format = "csv";')
    first, second = connect(port), connect(port)
    first.sendall(b"bus,n\nM4")
    second.sendall(b"stop;n\nZoo;2\n")
    eventually(lambda: weir.records() == [{"stop": "Zoo", "n": 2}])
    first.sendall(b"1,1\n1,2,3\nX9,3")
    sender = "127.0.0.1:%d" % first.getsockname()[1]
    finish(first)
    eventually(lambda: weir.records()[1:] == [{"bus": "M41", "n": 1}, {"bus": "X9", "n": 3}])
    weir.stop(process)
    assert [rejection["where"] for rejection in weir.rejected()] == [f"{sender}:3"]
    with second, pytest.raises(ConnectionResetError):
        second.recv(1)


def test_an_unreadable_connection_costs_only_itself(weir):
    process, port = start_listening(weir, "tcp", 'format = "csv"; header_line = 1;')
    bad = connect(port)
    bad.sendall(b"stra\xdfe,n\nZoo,1\n")
    eventually(weir.rejected)
    bad.sendall(b"Dom,2\nAlt,3\n")
    finish(bad)
    send(port, b"n\n4\n")
    eventually(lambda: weir.records() == [{"n": 4}])
    weir.stop(process)
    assert "UTF-8" in weir.rejected()[0]["error"] and "Alt,3" in weir.rejected()[-1]["raw"]


def test_a_row_that_is_cut_off_is_an_error(weir):
    process, port = start_listening(weir, "tcp", 'format = "csv"; columns = "n";')
    with connect(port) as reset, connect(port) as outlasting:
        reset.sendall(b"10\n2")
        eventually(lambda: len(weir.records()) == 1)
        outlasting.sendall(b"30\n4")
        eventually(lambda: len(weir.records()) == 2)
        reset.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", True, 0))
        reset.close()
        eventually(weir.rejected)
        weir.stop(process)
    process = weir.start()
    eventually(lambda: len(weir.rejected()) == 2)
    weir.stop(process)
    assert weir.records() == [{"n": 10}, {"n": 30}]
    assert [rejection["raw"] for rejection in weir.rejected()] == ["2", "4"]


def test_a_stream_that_was_closed_in_order_survives_a_kill(weir):
    process, port = start_listening(weir, "tcp", 'max_backlog = "100KB";', checkpoint="1h")
    send(port, jsonl(NUMBERS).encode())
    process.kill()
    process.wait()
    process = weir.start(listening("tcp", port))
    eventually(lambda: weir.records() == NUMBERS)
    weir.stop(process)


def test_senders_past_the_limit_wait_their_turn(weir):
    process, port = start_listening(weir, "tcp", "max_connections = 1;")
    first, second = connect(port), connect(port)
    second.sendall(b'{"n":2}\n')
    for n in range(2):
        first.sendall(b'{"n":%d}\n' % n)
        eventually(lambda: len(weir.records()) > n)
    finish(first)
    finish(second)
    eventually(lambda: weir.records() == [{"n": 0}, {"n": 1}, {"n": 2}])
    weir.stop(process)


def test_datagrams_are_messages(weir):
    process, port = start_listening(weir, "udp", 'format = "csv"; columns = ["bus", "n"]; sender_field = "sender";')
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.connect(("127.0.0.1", port))
        for datagram in b"M41,1", b"broken", b"X9;2\nU1;3\n", b"x" * 65000 + b",4":
            client.send(datagram)
        sender = "127.0.0.1:%d" % client.getsockname()[1]
    eventually(lambda: len(weir.records()) == 4)
    weir.stop(process)
    buses = "M41", "X9", "U1", "x" * 65000
    assert weir.records() == [{"bus": bus, "n": n, "sender": sender} for n, bus in enumerate(buses, 1)]
    assert [rejection["raw"] for rejection in weir.rejected()] == ["broken"]


def test_dropped_datagrams_are_counted(weir):
    def dropped():
        return sum(map(int, re.findall(r"dropped (\d+) datagrams", weir.text("stderr"))))

    process, port = start_listening(weir, "udp")
    process.send_signal(signal.SIGSTOP)
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        for _ in range(500):
            client.sendto(b'{"n":1}' + b" " * 60000, ("127.0.0.1", port))
    process.send_signal(signal.SIGCONT)
    eventually(lambda: dropped() and dropped() + len(weir.records()) == 500)
    weir.stop(process)


@pytest.mark.parametrize("use, kind", [("tcp", socket.SOCK_STREAM), ("udp", socket.SOCK_DGRAM),
                                       ("http", socket.SOCK_STREAM)])
def test_a_port_in_use_fails_the_run(weir, use, kind):
    with bound(0, kind) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on 127.0.0.1:{port}" in weir.run(listening(use, port), exit=1).stderr


def test_the_tcp_sink_waits_for_a_receiver_that_also_talks(weir):
    port = free_port()
    process = weir.start(sending(weir, NUMBERS, "tcp", f"address = {port};"))
    eventually(lambda: f"127.0.0.1:{port}: Connection refused" in weir.text("stderr"))
    with bound(port) as server, server.accept()[0] as connection:
        connection.sendall(b"welcome\n")
        connection.shutdown(socket.SHUT_WR)
        assert connection.makefile().read() == jsonl(NUMBERS)
    assert process.wait(PATIENCE) == 0


def test_each_connection_gets_the_header_and_a_closed_one_loses_nothing(weir):
    with bound(0) as server:
        options = f'address = "localhost:{server.getsockname()[1]}"; format = "csv";'
        process = weir.start(sending(weir, [], "tcp", options, source="follow = true;"))
        for n in range(2):
            weir.append("in.jsonl", [{"n": n}])
            with server.accept()[0] as connection, connection.makefile() as lines:
                assert [lines.readline(), lines.readline()] == ["n\n", f"{n}\n"]
    weir.stop(process)


def test_the_tcp_sink_sends_at_once_and_a_crash_repeats_only_what_followed_the_checkpoint(weir):
    def numbers_until(last):
        with server.accept()[0] as connection, connection.makefile() as lines:
            numbers = [json.loads(lines.readline())["n"]]
            while numbers[-1] != last:
                numbers.append(json.loads(lines.readline())["n"])
            end()
        return numbers

    with bound(0) as server:
        conf = sending(weir, [], "tcp", f"address = {server.getsockname()[1]};", source="follow = true;")
        for n, expected in enumerate([[0], [1], [1, 2], [3]]):
            weir.append("in.jsonl", [{"n": n}])
            process = weir.start(conf.replace("10ms", "1h"))
            end = (lambda: (process.kill(), process.wait())) if n == 1 else lambda: weir.stop(process)
            assert numbers_until(n) == expected


def test_the_udp_sink_waits_for_a_receiver_and_refuses_what_is_too_large(weir):
    port, large = free_port(socket.SOCK_DGRAM), {"n": "x" * 70000}
    process = weir.start(sending(weir, [{"n": 1}, large, {"n": 2}], "udp", f"address = {port};"))
    eventually(lambda: "Connection refused" in weir.text("stderr"))
    with bound(port, socket.SOCK_DGRAM) as server:
        assert process.wait(PATIENCE) == 3
        assert [json.loads(server.recv(100)) for _ in range(2)] == [{"n": 1}, {"n": 2}]
    [rejection] = weir.rejected()
    assert rejection["record"] == large and "too many for a datagram" in rejection["error"]


@pytest.mark.parametrize("use, source, sink", [("tcp", "before they are stored", "broken connection"),
                                               ("udp", "while weir is down", "reordered")])
def test_check_says_what_can_be_lost(weir, use, source, sink):
    for conf, said in (listening(use, "[::1]:7000"), source), (sending(weir, [], use, "address = 7000;"), sink):
        weir.write("pipeline.conf", conf)
        report = weir.command("check", "pipeline.conf").stdout
        assert said in report and "exactly once" not in report and "at least once" not in report


@pytest.mark.parametrize("listen", ["", "0", "65536", "localhost", ":80", "::1:80", "tcp://localhost:80", "-1", "a:8x"])
def test_bad_addresses(weir, listen):
    weir.write("pipeline.conf", listening("tcp", listen))
    assert re.search(r"pipeline.conf:2:.*HOST:PORT", weir.command("check", "pipeline.conf", exit=2).stderr)
