"""weir.sleep and weir.http, against a local server."""
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import PATIENCE
from scripting import errors, run_body, run_script, step

TOGETHER = 20


class Handler(BaseHTTPRequestHandler):
    """Echoes the request. /together answers once many wait, /hang never does, and /flaky fails at first."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.paths.append(self.path)
        if self.path == "/hang":
            self.server.ending.wait(PATIENCE)
            return
        if self.path == "/together":
            self.server.together.wait(PATIENCE)
        self.send_response(503 if self.server.paths == ["/flaky"] else 200)
        self.send_header("X-Part", "a")
        self.send_header("X-Part", "b")
        self.end_headers()
        self.wfile.write(json.dumps([self.command, self.path, self.headers["Content-Type"], body]).encode())

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 2 * TOGETHER


@pytest.fixture
def server():
    with Server(("127.0.0.1", 0), Handler) as running:
        running.paths, running.together, running.ending = [], threading.Barrier(TOGETHER), threading.Event()
        running.url = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.ending.set()
        running.shutdown()


@pytest.mark.parametrize("call, echo", [
    ("get(url .. '/?a=1#x', { query = { q = r.text, n = 2 } })", ["GET", "/?a=1&n=2&q=a%26b%20c", None, ""]),
    ("post(url, r)", ["POST", "/", "application/json", '{"text":"a&b c"}']),
    ("post(url, { 1 }, { headers = { ['Content-Type'] = 'x/y' } })", ["POST", "/", "x/y", "[1]"]),
    ("request({ url = url, method = 'PUT', body = 'é', headers = { ['content-type'] = 'a/b' } })",
     ["PUT", "/", "a/b", "é"]),
])
def test_requests(weir, server, call, echo):
    body = f"""local url = '{server.url}' local reply = weir.http.{call}
               return {{ reply.status, reply.headers['X-Part'], weir.json.decode(reply.body), text = r.text }}"""
    assert run_body(weir, body, [{"text": "a&b c"}]) == [{"1": 200, "2": "a, b", "3": echo, "text": "a&b c"}]


def test_calls_wait_together_and_leave_in_order(weir, server):
    body = f"""ctx:emit({{ before = r.n }}) weir.http.get('{server.url}/together')
               weir.sleep({TOGETHER} - r.n) r.after = r.n"""
    out = run_body(weir, body, [{"n": n} for n in range(TOGETHER)])
    assert out == [record for n in range(TOGETHER) for record in ({"before": n}, {"n": n, "after": n})]


def test_each_key_keeps_its_state_across_a_wait(weir):
    body = """local s = ctx.state local n = s.n or 0 s.bulk = ('x'):rep(2000) .. n weir.sleep(r.k % 2)
              s.n = n + 1 return { k = tonumber(ctx.key), n = ctx.state.n }"""
    out = run_body(weir, body, [{"k": i % 500} for i in range(1500)], 'key = "k"; memory = "1MB";')
    assert out == [{"k": i % 500, "n": i // 500 + 1} for i in range(1500)]


def test_a_timer_may_wait(weir):
    assert run_script(weir, """return {
      process = function(_, ctx) ctx:timer(math.huge) end,
      on_timer = function(time, ctx) weir.sleep(1) return { k = ctx.key, same = time == ctx.time } end,
    }""", [{"k": "a"}, {"k": "b"}], 'key = "k";') == [{"k": "a", "same": True}, {"k": "b", "same": True}]


@pytest.mark.parametrize("wait", ["weir.http.get(url .. '/hang')", "pcall(weir.sleep, '1h')",
                                  "while true do weir.sleep(30) end", "weir.sleep(1) while true do end"])
def test_a_call_past_its_timeout_gets_the_fallback(weir, server, wait):
    body = f"local url = '{server.url}' if r.n == 1 then ctx:emit(r) {wait} end"
    out = run_body(weir, body, [{"n": 1}, {"n": 2}], 'timeout = "200ms"; fallback = { late = true; };')
    assert out == [{"n": 1, "late": True}, {"n": 2}]


def test_a_script_can_catch_a_request_that_fails(weir, server):
    assert run_body(weir, f"r.ok = pcall(weir.http.get, '{server.url}/hang', {{ timeout = 50 }})", [{}]) == [
        {"ok": False}]


def test_retries_repeat_the_request_and_not_the_function(weir, server):
    script = f"""local calls = 0
      return function() calls = calls + 1 return {{ weir.http.get('{server.url}/flaky').status, n = calls }} end"""
    assert run_script(weir, script, [{}], "retries = 1;") == [{"1": 200, "n": 1}]
    assert server.paths == ["/flaky"] * 2


def test_the_rate_limit_does_not_count_towards_the_timeout(weir, server):
    body = f"weir.http.get('{server.url}') weir.sleep(1)"
    assert run_body(weir, body, [{}] * 9, 'rate = 8; timeout = "600ms";') == [{}] * 9


def test_a_module_that_waits_needs_concurrency(weir):
    weir.write("pause.lua", "return function() weir.sleep(1) end")
    script = "local pause = require('pause') return function(r) pause() return r end"
    assert run_script(weir, script, [{}], exit=3) == []
    assert "set `concurrency`" in errors(weir)[0]
    assert run_script(weir, script, [{}], "concurrency = 2;") == [{}]


@pytest.mark.parametrize("body, cause", [
    ("coroutine.wrap(function() weir.sleep(1) end)()", "cannot wait inside"),
    ("local _ = ('a'):gsub('a', function() weir.sleep(1) end)", "cannot wait inside"),
    ("weir.sleep(r.none)", "a duration is"),
    ("weir.http.request({ ulr = '', url = '' })", 'did you mean "url"'),
])
def test_a_wait_that_cannot_be_made_is_an_error(weir, body, cause):
    run_body(weir, body, [{}], exit=3)
    assert cause in errors(weir)[0]


def test_open_and_a_source_may_wait(weir, server):
    weir.write("source.lua", f"""return {{ run = function(ctx)
      for page = 1, 2 do ctx:emit({{ path = weir.json.decode(weir.http.get('{server.url}/' .. page).body)[2] }}) end
    end }}""")
    weir.write("step.lua", f"""local status return {{
      open = function() status = weir.http.get('{server.url}').status end,
      process = function(r) r.status = status return r end,
    }}""")
    weir.run(step().replace('use = "file"; path = "in.jsonl";', 'use = "./source.lua";'))
    assert weir.records() == [{"path": "/1", "status": 200}, {"path": "/2", "status": 200}]
