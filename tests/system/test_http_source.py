"""The http source, listening and polling."""
import base64
import gzip
import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from endpoints import listening, receiving, start_listening
from harness import PATIENCE, eventually, jsonl, pipeline
from network import free_port, make_certificate, wait_for_port


def post(port, body=b'{"n":1}', headers={}, method="POST", path="/"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request(method, path, body, headers)
    reply = connection.getresponse()
    reply.read()
    connection.close()
    return reply


def settle(weir, process, count):
    eventually(lambda: len(weir.records()) >= count)
    weir.stop(process)
    return weir.records()


def begin_request(port, size, start=b""):
    connection = socket.create_connection(("127.0.0.1", port), PATIENCE)
    connection.sendall(b"POST / HTTP/1.1\r\nHost: weir\r\nContent-Length: %d\r\n\r\n%s" % (size, start))
    return connection


def test_bodies_become_records(weir):
    process, port = start_listening(weir, "http")
    assert post(port, b'{"n":1}\n{"n":\n{"n":2}').status == 200
    assert post(port, b'[{"n":3}, {"n":4}]', method="PUT").status == 200
    assert post(port, iter([b'{"n"', b':5}'])).status == 200
    members = gzip.compress(b'{"n":6}\n') + gzip.compress(b'{"n":7}')
    assert post(port, members, {"Content-Encoding": "gzip"}).status == 200
    assert post(port, '{"n":0}'.encode("utf-16")).status == 200
    assert post(port, b'{"n":8}').status == 200
    assert settle(weir, process, 8) == [{"n": n} for n in range(1, 9)]
    assert len(weir.rejected()) == 2


def test_path_and_headers_are_fields_but_credentials_are_not(weir):
    process, port = start_listening(weir, "http", 'format = "csv"; path_field = "path"; headers_field = "headers";')
    post(port, b"n\n1\n", {"X-Bus": "M41", "authorization": "secret", "Cookie": "secret"}, path="/a%20b?key=secret")
    [record] = settle(weir, process, 1)
    assert (record["n"], record["path"], record["headers"]["x-bus"]) == (1, "/a b", "M41")
    assert "secret" not in weir.text()


def test_what_got_200_survives_a_kill(weir):
    process, port = start_listening(weir, "http", checkpoint="1h")
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(lambda n: post(port, b'{"n":%d}' % n).status, range(100))) == {200}
    process.kill()
    process.wait()
    records = settle(weir, weir.start(listening("http", port)), 100)
    assert sorted(record["n"] for record in records) == list(range(100))


def test_a_stop_stores_exactly_what_got_200(weir):
    def keep_posting(first):
        for n in range(first, 10**9, 8):
            try:
                assert post(port, b'{"n":%d}' % n).status == 200
            except (OSError, AssertionError):
                return
            taken.append(n)

    process, port = start_listening(weir, "http")
    taken = []
    with ThreadPoolExecutor(8) as pool:
        pool.map(keep_posting, range(8))
        eventually(lambda: len(taken) > 50)
        weir.stop(process)
    assert sorted(record["n"] for record in settle(weir, weir.start(), len(taken))) == sorted(taken)


def test_a_drain_counts_all_that_got_200(weir):
    weir.write("hold.lua", 'return function(r) while io.open("hold") do weir.sleep(10) end return r end')
    hold, port = weir.write("hold", ""), free_port()
    process = weir.start(listening("http", port, rest="""transforms = {
        held = { use = "./hold.lua"; trusted = true; timeout = "1m"; concurrency = 1; };
        all = { use = "window"; aggregate = { count = "count()"; }; }; };"""), "--drain")
    wait_for_port(port)
    for _ in range(200):
        assert post(port).status == 200
    process.terminate()
    eventually(lambda: "stopping" in weir.text("stderr"))
    hold.unlink()
    assert process.wait(PATIENCE) == 0
    assert weir.records() == [{"count": 200}]


def test_refusals(weir):
    process, port = start_listening(weir, "http", 'max_body = "1KB"; path = "/";')
    packed = {"Content-Encoding": "gzip"}
    assert post(port, b" " * 20_000_000).status == 413
    assert post(port, iter([b" " * 600] * 100)).status == 413
    assert post(port, gzip.compress(b" " * 500_000), packed).status == 413
    with begin_request(port, 10**15) as connection:
        assert b" 413 " in connection.recv(100)
    assert post(port, gzip.compress(b'{"n":0}')[:-3], packed).status == 400
    assert post(port, headers={"Content-Encoding": "br"}).status == 415
    assert post(port, None, method="GET").getheader("Allow") == "POST, PUT"
    assert post(port, path="/other").status == 404
    assert post(port, headers={"Origin": "https://example.org"}).status == 403
    assert post(port).status == 200
    assert settle(weir, process, 1) == [{"n": 1}] and not weir.rejected()


def test_a_pipeline_that_is_behind_answers_429(weir, serve):
    answers = [(503, b"", {})]
    service = serve(lambda call: answers[0])
    sink = f'use = "http"; url = "{service.url}"; max_backlog = "1KB";'
    process, port = start_listening(weir, "http", 'max_backlog = "100KB";', sink=sink)
    body, taken = jsonl([{"pad": "x" * 200_000}]).encode(), 0
    while (reply := post(port, body)).status == 200 or not service.calls:
        taken += reply.status == 200
    assert (reply.status, reply.getheader("Retry-After")) == (429, "1")
    answers[0] = b""
    eventually(lambda: post(port).status == 200)
    eventually(lambda: service.calls[-1].body.endswith(b'{"n":1}\n'))
    weir.stop(process)
    bodies = {call.headers["Idempotency-Key"]: call.body for call in service.calls}
    assert b"".join(bodies.values()) == body * taken + b'{"n":1}\n'


def test_memory_for_bodies_is_limited(weir):
    process, port = start_listening(weir, "http", 'max_body = "10KB"; max_buffered = "10KB";')
    with begin_request(port, 9000, b" " * 8000):
        assert post(port).status == 200
        assert post(port, b'{"n":2}' + b" " * 5000).status == 429
    eventually(lambda: post(port, b'{"n":3}' + b" " * 5000).status == 200)
    assert settle(weir, process, 2) == [{"n": 1}, {"n": 3}]


def test_a_silent_client_gives_way_to_one_that_waits(weir):
    process, port = start_listening(weir, "http", 'max_connections = 1; timeout = "1s";')
    with begin_request(port, 100, b'{"n":0}\n') as silent:
        assert post(port).status == 200
        assert silent.recv(1, socket.MSG_PEEK) == b""
    assert settle(weir, process, 1) == [{"n": 1}]


@pytest.mark.parametrize("options, right", [
    ('token = "secret";', "bearer secret"),
    ('user = "anna"; password = "secret";', "Basic " + base64.b64encode(b"anna:secret").decode()),
])
def test_credentials(weir, options, right):
    process, port = start_listening(weir, "http", options)
    assert post(port).getheader("WWW-Authenticate")
    for wrong in right[:-1], right + "x", right[:-2] + "xx", right.upper(), "":
        assert post(port, headers={"Authorization": wrong}).status == 401
    assert post(port, headers={"Authorization": right}).status == 200
    assert settle(weir, process, 1) == [{"n": 1}] and "secret" not in weir.text("stderr")


def test_a_page_that_is_allowed_may_post(weir):
    process, port = start_listening(weir, "http", 'origins = "https://example.org"; token = "t";')
    page = {"Origin": "https://example.org"}
    asked = post(port, None, {**page, "Access-Control-Request-Headers": "authorization"}, "OPTIONS")
    assert (asked.status, asked.getheader("Access-Control-Allow-Headers")) == (204, "authorization")
    assert post(port, headers=page).status == 401
    assert post(port, headers={"Origin": "https://example.org.test", "Authorization": "Bearer t"}).status == 403
    reply = post(port, headers={**page, "Authorization": "Bearer t"})
    assert (reply.status, reply.getheader("Access-Control-Allow-Origin")) == (200, "https://example.org")
    assert settle(weir, process, 1) == [{"n": 1}]


def test_polling_reads_each_version_once(weir, serve):
    def answer(call):
        tag = f'"{version[0]}"'
        if call.headers["If-None-Match"] == tag:
            return 304, b"", {}
        return 200, {"n": version[0]}, {"ETag": tag, "Last-Modified": "Wed, 01 May 2024 08:00:00 GMT"}

    def poll_thrice():
        calls = len(service.calls)
        eventually(lambda: len(service.calls) > calls + 3)

    version, service = [1], serve(answer)
    options = f'url = "{service.url}"; interval = "10ms"; user = "a"; password = "b"; headers = {{ X-Key = "k"; }};'
    process = weir.start(receiving("http", options))
    poll_thrice()
    asked = service.calls[-1].headers
    assert (asked["If-None-Match"], asked["X-Key"], asked["Authorization"]) == ('"1"', "k", "Basic YTpi")
    assert asked["If-Modified-Since"].startswith("Wed, 01 May")
    weir.stop(process)
    process = weir.start()
    poll_thrice()
    version[0] = 2
    assert settle(weir, process, 2) == [{"n": 1}, {"n": 2}]


def test_polling_outlasts_failures(weir, serve):
    answers = [{"n": 2}, (404, b"", {}), None, None, {"n": 1}, {"n": 1}, (503, b"", {})]
    service = serve(lambda call: answers.pop() if answers else {"n": 2})
    process = weir.start(receiving("http", f'url = "{service.url}/secret?key=secret"; interval = "10ms";'))
    assert settle(weir, process, 2) == [{"n": 1}, {"n": 2}]
    assert f"{service.url}: it answered with status 503" in weir.text("stderr") and "secret" not in weir.text("stderr")


def test_a_server_that_is_down_is_waited_for(weir):
    process = weir.start(receiving("http", f'url = "http://127.0.0.1:{free_port()}";'))
    eventually(lambda: "trying again" in weir.text("stderr"))
    weir.stop(process)


@pytest.mark.parametrize("options", ["", 'follow = false; interval = "1s";'])
def test_one_fetch(weir, serve, options):
    service = serve(lambda call: b"stop,n\nZoo,1\n")
    weir.run(receiving("http", f'url = "{service.url}/stops.csv?v=1"; {options}'))
    assert weir.records() == [{"stop": "Zoo", "n": 1}] and len(service.calls) == 1


def test_a_url_that_cannot_work_fails_the_run(weir, serve):
    certificate, _ = make_certificate(weir.folder)
    service = serve(lambda call: (int(call.path[1:]), {"pad": "x" * 99}, {}), certificate=certificate)
    trust = f'ca_file = "{certificate}";'
    for path, options, said in ((401, trust, "status 401"), (200, "", "certificate"),
                                (200, trust + 'max_reply = "9B";', "larger than max_reply")):
        assert said in weir.run(receiving("http", f'url = "{service.url}/{path}"; {options}'), exit=1).stderr


def test_a_url_is_a_table(weir, serve):
    name = ["old"]
    service = serve(lambda call: json.dumps([{"id": 1, "name": name[0]}]).encode())
    table = f'''tables = {{
        names = {{ use = "http"; url = "{service.url}"; follow = false; key = "id"; refresh = "20ms"; }};
    }};'''
    weir.write("in.jsonl", [{"id": 1}])
    process = weir.start('checkpoint = "10ms";' + table +
                         pipeline('name = { use = "lookup"; table = "names"; };', "follow = true;"))
    eventually(lambda: weir.records() == [{"id": 1, "name": "old"}])
    name[0] = "new"
    eventually(lambda: weir.append("in.jsonl", [{"id": 1}]) and weir.records()[-1]["name"] == "new")
    weir.stop(process)
    polled = table.replace("follow = false;", "").replace("refresh", "interval")
    assert "set `refresh`" in weir.run(polled + pipeline(), exit=2).stderr


@pytest.mark.parametrize("options, said", [
    ("", "either"), ('listen = 80; url = "http://a";', "either"), ("listen = 80; follow = false;", "no end"),
    ('listen = 80; interval = "1s";', "`url`"), ('url = "http://a"; origins = "*";', "`listen`"),
    ('url = "file:///x";', "http://"), ('url = "http://a:secret/x@b";', "http://"), ('url = "http://";', "http://"),
    ('listen = 80; token = "";', "empty"), ('listen = 80; password = "secret";', "both"),
    ('listen = 80; key_file = "k";', "cert_file"), ('listen = 80; ca_file = "c";', "cert_file"),
    ('listen = 80; max_buffered = "1KB";', "at least"), ('listen = 80; path = "x";', "starts with"),
])
def test_mistakes(weir, options, said):
    weir.write("pipeline.conf", receiving("http", options))
    message = weir.command("check", "pipeline.conf", exit=2).stderr
    assert "pipeline.conf:2:" in message and said in message and "secret" not in message
