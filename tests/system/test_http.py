"""The http transform, and through it the HTTP client, against real servers."""
import gzip
import json
import socket
import threading
import time

import pytest

from harness import PATIENCE, eventually, pipeline
from network import make_certificate


def numbered(count):
    return [{"n": n} for n in range(count)]


def stage(url, options=""):
    return f'call = {{ use = "http"; url = "{url}"; {options} }};'


def call(weir, url, records, options="", exit=0):
    weir.write("in.jsonl", records)
    weir.run(pipeline(stage(url, options)), exit=exit)
    return weir.records()


def errors(weir):
    return [entry["error"] for entry in weir.rejected()]


def test_the_reply_is_merged_and_keeps_its_digits(weir, serve):
    service = serve(lambda call: b'{"n":9,"temp":1.50,"debug":1,"wind":{"kmh":7},"id":"theirs"}')
    options = 'ignore = ["debug", "wind"]; map = { id = "id"; w = "wind.kmh"; };'
    call(weir, service.url, [{"n": 1, "id": "ours"}], options)
    assert weir.text() == '{"n":1,"id":"theirs","temp":1.50,"w":7}\n'


@pytest.mark.parametrize("body, value", [(b"[1,2]", [1, 2]), (b"12 o'clock", "12 o'clock"), (b"", None)])
def test_a_field_takes_any_reply(weir, serve, body, value):
    assert call(weir, serve(lambda call: body).url, [{}], 'field = "reply";') == [{"reply": value}]


def test_values_stay_data(weir, serve):
    service = serve(lambda call: {})
    value = "../a b/ü?x=1&y#%\r\n\0"
    call(weir, service.url + "/é e/{v}.json?q={v}&lat={gps.lat}", [{"v": value, "gps": {"lat": 52.5}}])
    assert service.calls[0].path.split("?")[0] == "/%C3%A9%20e/..%2Fa%20b%2F%C3%BC%3Fx%3D1%26y%23%25%0D%0A%00.json"
    assert service.calls[0].query == {"q": value, "lat": "52.5"}


def test_a_value_cannot_leave_its_segment(weir, serve):
    service = serve(lambda call: {})
    records = [{"a": a, "b": b} for a, b in [(".", "."), (".", ""), ("", ""), (None, "x"), ("..", ".")]]
    assert call(weir, service.url + "/stops/{a}{b}/name?q={a}", records, exit=3) == records[-1:]
    assert [call.path for call in service.calls] == ["/stops/.../name?q=.."]
    assert [entry["record"] for entry in weir.rejected()] == records[:-1]


@pytest.mark.parametrize("url, options, words", [
    ("file:///in.jsonl", "", "http://"),
    ("http://{host}/x", "", "server's name"),
    ("http://127.0.0.1{path}", "", "server's name"),
    ("http://127.0.0.1/{a", "", "braces"),
    ("http://127.0.0.1/a}", "", "braces"),
    ("http://127.0.0.1/", r'headers = { A = "1\r\nB: 2"; };', "line break"),
    ("http://127.0.0.1/", 'body = "n";', "POST"),
    ("http://127.0.0.1/", 'field = "r"; ignore = "n";', "whole reply"),
])
def test_mistakes(weir, url, options, words):
    weir.write("pipeline.conf", pipeline(stage(url, options)))
    said = weir.command("check", "pipeline.conf", exit=2).stderr
    assert "pipeline.conf:2:" in said and words in said


@pytest.mark.parametrize("options, sent", [("", {"a": 1, "b": "é"}), ('body = "b";', {"b": "é"})])
def test_post_sends_json_and_headers(weir, serve, options, sent):
    service = serve(lambda call: (204, b"", {}))
    records = [{"a": 1, "b": "é"}]
    options += 'method = "POST"; headers = { X-Key = "k"; X-None = ""; };'
    assert call(weir, service.url, records, options) == records
    seen, = service.calls
    assert (seen.method, json.loads(seen.body)) == ("POST", sent)
    assert [seen.headers[name] for name in ("Content-Type", "X-Key", "X-None")] == ["application/json", "k", ""]


@pytest.mark.parametrize("answer, words", [
    ((404, {}, {}), "status 404"),
    (b'{"a":1} and more', "not a JSON object"),
    (b"[]", "not a JSON object"),
    (None, "Empty reply"),
    ((200, gzip.compress(b" " * 10_000_000), {"Content-Encoding": "gzip"}), "max_reply"),
    ((200, {}, {f"H{n}": "" for n in range(2000)}), "too many headers"),
    ((302, b"", {"Location": "/again"}), "redirects"),
], ids=range(7))
def test_a_failed_call_is_an_error_or_gets_the_fallback(weir, serve, answer, words):
    url = serve(lambda call: answer).url + "/?key=secret"
    assert call(weir, url, [{"n": 1}], 'max_reply = "1MB";', exit=3) == []
    assert words in errors(weir)[0] and "secret" not in errors(weir)[0]
    assert call(weir, url, [{"n": 1}], 'fallback = { sky = "unknown"; n = 0; };') == [{"n": 0, "sky": "unknown"}]


def test_a_refused_connection_is_an_error(weir):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        call(weir, f"http://127.0.0.1:{closed.getsockname()[1]}", [{}], exit=3)
    assert "connect" in errors(weir)[0]


def test_gzip_is_undone(weir, serve):
    service = serve(lambda call: (200, gzip.compress(b'{"a":1}'), {"Content-Encoding": "gzip"}))
    assert call(weir, service.url, [{}]) == [{"a": 1}]
    assert "gzip" in service.calls[0].headers["Accept-Encoding"]


def test_connections_are_reused(weir, serve):
    service = serve(lambda call: {"twice": 2 * call.n})
    assert call(weir, service.url + "?n={n}", numbered(200), "concurrency = 8;") == [
        {"n": n, "twice": 2 * n} for n in range(200)]
    assert len({call.connection for call in service.calls}) <= 8


def test_headers_follow_a_redirect_only_within_the_server(weir, serve):
    other = serve(lambda call: {"done": True})
    moves = {"/": (307, "/moved"), "/moved": (303, other.url)}
    first = serve(lambda call: (moves[call.path][0], b"", {"Location": moves[call.path][1]}))
    assert call(weir, first.url, [{}], 'method = "POST"; headers = { X-Key = "k"; };') == [{"done": True}]
    assert [(call.method, call.body, call.headers["X-Key"]) for call in first.calls + other.calls] == [
        ("POST", b"{}", "k"), ("POST", b"{}", "k"), ("GET", b"", None)]


def test_a_redirect_cannot_lead_to_a_file(weir, serve):
    private = weir.write("private.json", '{"private":1}')
    assert call(weir, serve(lambda call: (302, b"", {"Location": private.as_uri()})).url, [{}], exit=3) == []
    assert "not a valid http or https URL" in errors(weir)[0]


@pytest.mark.parametrize("name, options, trusted", [
    ("IP:127.0.0.1", 'ca_file = "server.pem";', True),
    ("IP:127.0.0.1", "", False),
    ("DNS:other.test", 'ca_file = "server.pem";', False),
])
def test_certificates_are_verified(weir, serve, name, options, trusted):
    service = serve(lambda call: {"a": 1}, certificate=make_certificate(weir.folder, hosts=name)[0])
    assert call(weir, service.url, [{}], options, exit=0 if trusted else 3) == [{"a": 1}] * trusted
    assert len(service.calls) == trusted
    assert trusted or "certificate" in errors(weir)[0]


@pytest.mark.parametrize("answer, retries, attempts, exit", [
    ((503, {}, {}), 2, 3, 0), (None, 2, 3, 0), ((500, {}, {}), 1, 2, 3), ((400, {}, {}), 2, 1, 3),
])
def test_retries(weir, serve, answer, retries, attempts, exit):
    service = serve(lambda call: answer if len(service.calls) < 3 else {})
    call(weir, service.url, [{}], f"retries = {retries};", exit=exit)
    assert len(service.calls) == attempts


def test_retry_after_is_obeyed_within_the_timeout(weir, serve):
    def answer(call):
        return (429, {}, {"Retry-After": call.n}) if len(service.calls) < 3 else {}

    service = serve(answer)
    assert call(weir, service.url + "?n={n}", [{"n": 1}, {"n": 3600}], "retries = 3;", exit=3) == [{"n": 1}]
    first, second = (call.time for call in service.calls if call.n == 1)
    assert second - first >= 1 and len(service.calls) == 3


def test_the_rate_limit_spaces_requests_and_costs_no_timeout(weir, serve):
    service = serve(lambda call: {})
    began = time.monotonic()
    assert call(weir, service.url, numbered(31), 'rate = 20; timeout = "1s";') == numbered(31)
    assert all(call.time - began >= n / 20 for n, call in enumerate(service.calls))


def test_a_dead_service_costs_no_timeout_per_record(weir, serve):
    service = serve(lambda call: service.hang())
    options = 'timeout = "200ms"; concurrency = 4; breaker = 4; fallback = { up = false; };'
    assert call(weir, service.url, numbered(5000), options) == [{"n": n, "up": False} for n in range(5000)]
    assert len(service.calls) < 30


def test_a_rested_service_is_used_again(weir, serve):
    mended = threading.Event()
    service = serve(lambda call: {"up": True} if mended.is_set() else (503, {}, {}))
    process = weir.start(f"""
        checkpoint = "20ms";
        sources = {{ ticks = {{ use = "generate"; rate = 200; }}; }};
        transforms = {{ {stage(service.url, "breaker = 3; fallback = { up = false; };")} }};
        sinks = {{ out = {{ use = "file"; path = "out.jsonl"; }}; }};""")
    eventually(lambda: len(weir.records()) > len(service.calls) + 20, "records that were spared the call")
    mended.set()
    eventually(lambda: all(record["up"] for record in weir.records()[-20:]), "replies")
    weir.stop(process)


def test_calls_that_time_out_together_do_not_rest_a_live_service(weir, serve):
    def answer(call):
        if call.n < 5:
            return service.hang()
        eventually(lambda: len(service.calls) > 5)
        return {}

    service = serve(answer)
    records = call(weir, service.url + "?n={n}", numbered(40), 'timeout = "1s"; concurrency = 6; breaker = 3;', exit=3)
    assert records == numbered(40)[5:]


def test_the_cache_serves_equal_requests_even_while_the_first_waits(weir, serve):
    service = serve(lambda call: {"twice": 2 * call.n})
    records = [{"i": i, "n": i % 3} for i in range(500)]
    assert call(weir, service.url + "?n={n}", records, 'cache = "1h";') == [{**r, "twice": 2 * r["n"]} for r in records]
    assert len(service.calls) == 3


def test_the_cache_tells_bodies_apart_and_keeps_no_failure(weir, serve):
    service = serve(lambda call: {"got": call.body.decode()} if len(service.calls) > 1 else b"<html>")
    records = call(weir, service.url, numbered(2) * 3, 'method = "POST"; cache = "1h"; concurrency = 1;', exit=3)
    assert [record["got"] for record in records] == [f'{{"n":{n}}}' for n in (1, 0, 1, 0, 1)]
    assert len(service.calls) == 3


def test_the_cache_is_bounded(weir, serve):
    service = serve(lambda call: {"text": "x" * 1000})
    records = [{"n": n} for n in (0, 1, 0, 2, 1, 0)]
    call(weir, service.url + "?n={n}", records, 'cache = "1h"; cache_size = "3KB"; concurrency = 1;')
    assert [call.n for call in service.calls] == [0, 1, 2, 0]


def test_a_cached_reply_expires(weir, serve):
    service = serve(lambda call: {"edition": len(service.calls)})
    weir.write("in.jsonl", [{}])
    process = weir.start('checkpoint = "20ms";' + pipeline(stage(service.url, 'cache = "50ms";'), "follow = true;"))
    eventually(weir.records)
    time.sleep(0.06)
    weir.append("in.jsonl", [{}])
    eventually(lambda: len(weir.records()) == 2)
    weir.stop(process)
    assert weir.records() == [{"edition": 1}, {"edition": 2}]


def test_libcurl_is_loaded_only_for_a_request(weir, serve):
    def has_libcurl():
        with open(f"/proc/{process.pid}/maps") as maps:
            return "libcurl" in maps.read()

    weir.write("in.jsonl", [{}])
    conf = pipeline(stage(serve(lambda call: {}).url + "?n={n}", "fallback = { n = 0; };"), "follow = true;")
    process = weir.start('checkpoint = "20ms";' + conf)
    eventually(weir.records)
    assert not has_libcurl()
    weir.append("in.jsonl", [{"n": 1}])
    eventually(has_libcurl)
    process.terminate()
    assert process.wait(PATIENCE) == 0
