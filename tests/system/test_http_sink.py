"""The http sink."""
import json
import subprocess

import pytest

from endpoints import sending
from harness import PATIENCE, eventually, jsonl
from network import free_port, make_certificate


def numbers(count):
    return [{"n": n} for n in range(count)]


def posting(weir, url, records, options=""):
    return sending(weir, records, "http", f'url = "{url}"; {options}')


def key_of(call):
    return call.headers["Idempotency-Key"]


@pytest.mark.parametrize("options, content_type, bodies", [
    ("", "application/x-ndjson", [jsonl(numbers(3))]),
    ("batch = 1;", "application/json", ['{"n":0}\n', '{"n":1}\n', '{"n":2}\n']),
    ("batch = 2; array = true;", "application/json", ['[{"n":0},{"n":1}]', '[{"n":2}]']),
    ('batch = 2; format = "csv";', "text/csv; charset=utf-8", ["n\n0\n1\n", "n\n2\n"]),
    ('max_body = "4B"; format = "csv"; header = false; headers = { content-type = "a/b"; };', "a/b", ["0\n1\n", "2\n"]),
])
def test_batches(weir, serve, options, content_type, bodies):
    service = serve(lambda call: b"")
    weir.run(posting(weir, service.url, numbers(3), options))
    assert [call.body.decode() for call in service.calls] == bodies
    assert all(call.headers.get_all("Content-Type") == [content_type] for call in service.calls)
    assert len(set(map(key_of, service.calls))) == len(bodies)
    assert len({call.connection for call in service.calls}) == 1


@pytest.mark.parametrize("options, authorization", [('token = "t";', "Bearer t"),
                                                    ('user = "a"; password = "b";', "Basic YTpi")])
def test_requests_over_tls(weir, serve, options, authorization):
    certificate, _ = make_certificate(weir.folder)
    service = serve(lambda call: b"", certificate=certificate)
    conf = posting(weir, service.url + "/in?a=1", numbers(1), options + 'method = "PUT"; headers = { X-Bus = "M41"; };')
    assert "certificate" in weir.run(conf, exit=1).stderr
    weir.run(conf, "--set", f"out.ca_file={certificate}")
    [call] = service.calls
    assert (call.method, call.path, call.headers["X-Bus"]) == ("PUT", "/in?a=1", "M41")
    assert call.headers["Authorization"] == authorization


def test_a_batch_is_repeated_with_its_key(weir, serve):
    answers = [b"", (408, b"", {}), (500, b"", {}), None]
    service = serve(lambda call: answers.pop())
    log = weir.run(posting(weir, service.url + "/secret", numbers(2))).stderr
    assert len({(key_of(call), call.body) for call in service.calls}) == 1 and not answers
    assert service.url in log and "secret" not in log


def test_retry_after_is_waited_for_but_not_by_a_stop_and_the_key_outlasts_the_run(weir, serve):
    answers = [b"", (429, b"", {"Retry-After": "3000"})]
    service = serve(lambda call: answers.pop())
    process = weir.start(posting(weir, service.url, numbers(2)))
    eventually(lambda: "status 429" in weir.text("stderr"))
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.4)
    weir.stop(process)
    weir.run()
    first, second = service.calls
    assert (key_of(first), first.body) == (key_of(second), second.body)


@pytest.mark.parametrize("crashes", [False, True])
def test_a_refused_batch_is_narrowed_to_its_bad_records(weir, serve, crashes):
    def answer(call):
        records = [json.loads(line) for line in call.body.splitlines()]
        if any(record["n"] % 40 == 7 for record in records):
            return 422, b"no\nsevens", {}
        is_new = key_of(call) not in kept
        kept[key_of(call)] = records
        if is_new and len(kept) == 6:  # after a refusal, and with records that arrived on both sides of it
            if crashes:
                weir.started[-1].kill()
            return 503, b"", {}
        return b""

    kept = {}
    service = serve(answer)
    status = weir.start(posting(weir, service.url, numbers(100))).wait(PATIENCE)
    assert (weir.start().wait(PATIENCE) if crashes else status) == 3
    assert sum(kept.values(), []) == [record for record in numbers(100) if record["n"] % 40 != 7]
    assert [(rejection["record"]["n"], rejection["error"]) for rejection in weir.rejected()] == [
        (n, "the server answered with status 422: no sevens") for n in (7, 47, 87)]


@pytest.mark.parametrize("status", [401, 403, 404, 302])
def test_a_fault_of_the_request_fails_the_run_and_keeps_the_records(weir, serve, status):
    answers = [b"", (status, b"", {"Location": "/login"})]
    service = serve(lambda call: answers.pop())
    assert f"status {status}" in weir.run(posting(weir, service.url, numbers(5)), exit=1).stderr
    weir.run()
    assert service.calls[-1].body.decode() == jsonl(numbers(5)) and not weir.rejected()


def test_redirects_stay_on_the_server(weir, serve):
    other = serve(lambda call: b"")
    service = serve(lambda call: {"/old": (308, b"", {"Location": "/new"}), "/new": b"",
                                  "/away": (307, b"", {"Location": other.url})}[call.path])
    weir.run(posting(weir, service.url + "/old", numbers(1), 'token = "t";'))
    assert (service.calls[1].path, service.calls[1].body) == ("/new", b'{"n":0}\n')
    assert "redirect" in weir.run(None, "--fresh", "--set", f"out.url={service.url}/away", exit=1).stderr
    assert not other.calls


def test_a_stop_does_not_wait_for_a_server_that_is_down(weir):
    process = weir.start(posting(weir, f"http://anna:secret@127.0.0.1:{free_port()}", numbers(1)))
    eventually(lambda: "trying again" in weir.text("stderr"))
    weir.stop(process)
    assert "secret" not in weir.text("stderr")


def test_a_request_that_hangs_is_repeated(weir, serve):
    service = serve(lambda call: service.hang() if len(service.calls) == 1 else b"")
    weir.run(posting(weir, service.url, numbers(1), 'timeout = "300ms";'))
    assert len(service.calls) > 1 and len(set(map(key_of, service.calls))) == 1


@pytest.mark.parametrize("url, options, said", [
    ("ftp://a", "", "http://"), ("http://a:99999", "", "not valid"), ("http://a", 'ca_file = "c";', "https://"),
    ("http://a", 'array = true; format = "csv";', "json"), ("http://a", 'headers = { A = "1\\nB: 2"; };', "line break"),
    ("http://a", 'headers = { Idempotency-Key = "1"; };', "its own"),
    ("http://a", 'token = "t"; user = "a"; password = "b";', "only one"),
])
def test_mistakes(weir, url, options, said):
    weir.write("pipeline.conf", posting(weir, url, [], options))
    message = weir.command("check", "pipeline.conf", exit=2).stderr
    assert "pipeline.conf:3:" in message and said in message


def test_a_backup_keeps_what_waits_and_gives_other_records_other_keys(weir, serve):
    is_up = []
    service = serve(lambda call: b"" if is_up else (503, b"", {}))
    process = weir.start(sending(weir, numbers(1), "http", f'url = "{service.url}";', "follow = true;"))
    eventually(lambda: "503" in weir.text("stderr"))
    weir.stop(process)
    weir.command("state", "backup", "pipeline.conf", "copy")
    is_up.append(service.calls.clear())
    for state, n in ("pipeline.state", 1), ("copy", 2):
        weir.write("in.jsonl", [{"n": 0}, {"n": n}])
        process = weir.start(None, "--state", state)
        eventually(lambda: len(service.calls) == 2 * n)
        weir.stop(process)
    assert [json.loads(call.body)["n"] for call in service.calls] == [0, 1, 0, 2]
    first, second, first_again, other = map(key_of, service.calls)
    assert first == first_again and second != other
