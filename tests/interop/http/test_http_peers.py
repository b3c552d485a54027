"""The http source and sink under kills and over TLS, with curl as the client."""
import http.client
import itertools
import json
import signal
import subprocess
import threading

import pytest

from endpoints import listening, receiving, sending, start_listening
from harness import PATIENCE, Weir, eventually, jsonl
from network import free_port, make_certificate
from ordeal import kill_often


def curl(port, *options, body='{"n":1}', scheme="http"):
    """The status, or 0 if there was no answer."""
    done = subprocess.run(["curl", "--silent", "--noproxy", "*", "--output", "/dev/null", "--write-out", "%{http_code}",
                           "--data-binary", "@-", *options, f"{scheme}://127.0.0.1:{port}/"],
                          input=body, capture_output=True, text=True, timeout=PATIENCE)
    return int(done.stdout)


def test_no_body_that_got_200_is_lost_and_none_is_read_twice(weir):
    def keep_posting():
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        while not done.wait(0.003):
            n = next(numbers)
            try:
                connection.request("POST", "/", jsonl({"n": n, "part": part} for part in range(3)))
                reply = connection.getresponse()
                reply.read()
                if reply.status == 200:
                    taken.append(n)
            except (OSError, http.client.HTTPException):
                connection.close()

    port, numbers, taken, done = free_port(), itertools.count(), [], threading.Event()
    clients = [threading.Thread(target=keep_posting) for _ in range(3)]
    for client in clients:
        client.start()
    try:
        kill_often(weir, listening("http", port), lambda: None, lambda: len(weir.text()), window=0.05)
    finally:
        done.set()
        for client in clients:
            client.join()
    process = weir.start()
    eventually(lambda: curl(port, body='{"n":-1}') == 200)
    eventually(lambda: weir.text().endswith('{"n":-1}\n'))
    weir.stop(process)
    *records, _ = weir.records()
    bodies = [record["n"] for record in records[::3]]
    assert records == [{"n": n, "part": part} for n in bodies for part in range(3)]
    assert taken and set(taken) <= set(bodies) and len(set(bodies)) == len(bodies) and not weir.rejected()


def test_a_receiver_that_honours_the_key_sees_each_record_once(weir, serve):
    def answer(call):
        if len(call.body) < int(call.headers["Content-Length"]):
            return None
        if any(json.loads(line)["n"] % 100 == 7 for line in call.body.splitlines()):
            return 400, b"", {}
        if kept.setdefault(call.headers["Idempotency-Key"], call.body) != call.body:
            clashes.append(call.body)
        return (503, b"", {}) if len(service.calls) % 97 == 0 else b""

    def feed():
        weir.append("in.jsonl", [{"n": n} for n in itertools.islice(numbers, 50)])

    kept, clashes, numbers = {}, [], itertools.count()
    service = serve(answer)
    conf = sending(weir, [], "http", f'url = "{service.url}"; batch = 8;', source="follow = true;")
    kill_often(weir, conf, feed, lambda: len(kept), window=0.03)
    feed()
    count = next(numbers)
    process = weir.start()
    eventually(lambda: service.calls[-1].body.endswith(b'{"n":%d}\n' % (count - 1)))
    weir.stop(process)
    assert b"".join(kept.values()).decode() == jsonl({"n": n} for n in range(count) if n % 100 != 7) and not clashes
    assert [rejection["record"]["n"] for rejection in weir.rejected()] == list(range(7, count, 100))


def test_curl_over_tls(weir):
    certificate, key = make_certificate(weir.folder)
    options = f'cert_file = "{certificate}"; key_file = "{key}"; user = "anna"; password = "p:ä"; max_body = "3MB";'
    process, port = start_listening(weir, "http", options)
    trusting = "--cacert", certificate, "--user"
    large = jsonl({"n": n, "pad": "x" * 1000} for n in range(2000))
    assert curl(port) == 0
    assert curl(port, *trusting, "anna:p", scheme="https") == 401
    assert curl(port, *trusting, "anna:p:ä", body=large * 2, scheme="https") == 413
    assert curl(port, *trusting, "anna:p:ä", "-H", "Expect:", body=large * 2, scheme="https") == 413
    assert curl(port, *trusting, "anna:p:ä", body=large, scheme="https") == 200
    assert curl(port, *trusting, "anna:p:ä", "-H", "Transfer-Encoding: chunked", body=large, scheme="https") == 200
    eventually(lambda: weir.text() == large * 2)
    weir.stop(process)


def test_certificates_at_both_ends(weir):
    (server, server_key), (client, client_key), (stranger, stranger_key) = (
        make_certificate(weir.folder, name) for name in ("server", "client", "stranger"))
    process, port = start_listening(weir, "http",
                                    f'cert_file = "{server}"; key_file = "{server_key}"; ca_file = "{client}";')
    assert curl(port, "--cacert", server, scheme="https") == 0
    assert curl(port, "--cacert", server, "--cert", stranger, "--key", stranger_key, scheme="https") == 0
    assert curl(port, "--cacert", server, "--cert", client, "--key", client_key, scheme="https") == 200
    weir.write("in.jsonl", [{"n": 2}])
    weir.write("sender.conf", receiving("file", 'path = "in.jsonl";', sink=f"""
        use = "http"; url = "https://localhost:{port}"; ca_file = "{server}";
        cert_file = "{client}"; key_file = "{client_key}";"""))
    weir.command("run", "sender.conf")
    eventually(lambda: weir.records() == [{"n": 1}, {"n": 2}])
    weir.stop(process)


@pytest.mark.parametrize("key, said", [("other.key", "the key is that of"), ("missing.key", "cannot read")])
def test_a_key_that_cannot_serve(weir, key, said):
    make_certificate(weir.folder)
    make_certificate(weir.folder, "other")
    conf = listening("http", free_port(), f'cert_file = "server.pem"; key_file = "{key}";')
    assert said in weir.run(conf, exit=1).stderr


def test_a_stop_while_the_receiver_is_frozen_loses_nothing(weir):
    receiver, port = start_listening(weir, "http")
    receiver.send_signal(signal.SIGSTOP)
    sender = Weir(weir.program, weir.folder / "sender")
    sender.started = weir.started
    process = sender.start(sending(sender, [{"n": 1}], "http", f'url = "http://127.0.0.1:{port}"; timeout = "200ms";'))
    eventually(lambda: "timed out" in sender.text("stderr"))
    sender.stop(process)
    receiver.send_signal(signal.SIGCONT)
    sender.run()
    eventually(lambda: {"n": 1} in weir.records())
    weir.stop(receiver)
