"""Calls that wait, from the http transform and from Lua: order, concurrency and recovery."""
import json
import threading

import pytest

from harness import PATIENCE, eventually, pipeline

SCRIPT = """
return function(record)
  record.twice = weir.json.decode(weir.http.get("URL?n=" .. record.n).body).twice
  return record
end
"""
LIVE = 'checkpoint = "20ms";\n'


@pytest.fixture(params=["http", "lua"])
def caller(weir, request):
    """Gives a stage that asks a service for twice `n`."""
    def stage(service, options=""):
        weir.write("call.lua", SCRIPT.replace("URL", service.url))
        use = '"./call.lua"' if request.param == "lua" else f'"http"; url = "{service.url}?n={{n}}"'
        return f"call = {{ use = {use}; {options} }};"
    return stage


def numbered(count):
    return [{"n": n} for n in range(count)]


def doubled(numbers):
    return [{"n": n, "twice": 2 * n} for n in numbers]


def run_script(weir, script, records, options="", exit=0):
    weir.write("step.lua", script)
    weir.write("in.jsonl", records)
    weir.run(pipeline(f'step = {{ use = "./step.lua"; {options} }};'), exit=exit)
    return weir.records()


def test_calls_wait_together_and_leave_in_order(weir, serve, caller):
    everyone = threading.Barrier(200, timeout=PATIENCE)

    def answer(call):
        everyone.wait()
        return {"twice": 2 * call.n}

    service = serve(answer)
    weir.write("in.jsonl", numbered(600))
    weir.run(pipeline(caller(service, 'concurrency = 200; timeout = "1m";')))
    assert weir.records() == doubled(range(600))
    assert len({call.connection for call in service.calls}) == 200


def test_in_any_order_hanging_calls_hold_up_no_others(weir, serve, caller):
    released = threading.Event()

    def answer(call):
        if call.n % 10 == 0:
            released.wait(PATIENCE)
        return {"twice": 2 * call.n}

    weir.write("in.jsonl", numbered(300))
    stage = caller(serve(answer), 'order = "any"; timeout = "1m";')
    process = weir.start(LIVE + pipeline(stage, "follow = true;", "exactly_once = false;"))
    eventually(lambda: len(weir.records()) == 270, "the calls that were answered")
    released.set()
    eventually(lambda: len(weir.records()) == 300, "the rest")
    weir.stop(process)
    assert sorted(weir.records(), key=lambda record: record["n"]) == doubled(range(300))


@pytest.mark.parametrize("options", ["", 'order = "any";'])
def test_a_kill_with_calls_in_flight_loses_and_repeats_nothing(weir, serve, caller, options):
    service = serve(lambda call: {"twice": 2 * call.n} if call.n < answered or call.n % 3 else service.hang())
    conf = LIVE + pipeline(caller(service, 'timeout = "1m";' + options), "follow = true;")
    weir.write("in.jsonl", numbered(50))
    for answered in (50, 100, 150):
        process = weir.start(conf)
        eventually(lambda: len(weir.records()) >= answered, "the calls that were answered")
        weir.append("in.jsonl", numbered(answered + 50)[answered:])
        eventually(lambda: any(call.n == answered + 49 for call in service.calls), "calls in flight")
        process.kill()
        process.wait()
    answered = 200
    process = weir.start(conf)
    eventually(lambda: len(weir.records()) >= 200)
    weir.stop(process)
    records = weir.records()
    assert (sorted(records, key=lambda record: record["n"]) if options else records) == doubled(range(200))


def test_a_call_past_its_timeout_gets_the_fallback(weir, serve, caller):
    service = serve(lambda call: service.hang() if call.n == 1 else {"twice": 2 * call.n})
    weir.write("in.jsonl", numbered(3))
    weir.run(pipeline(caller(service, 'timeout = "1s"; fallback = { twice = 2; late = true; };')))
    assert weir.records() == [*doubled([0]), {"n": 1, "twice": 2, "late": True}, *doubled([2])]


def test_the_watermark_waits_for_calls(weir, serve, caller):
    def answer(call):
        if call.n == 0:
            eventually(lambda: len(service.calls) == 40)
        return {"twice": 2 * call.n}

    service = serve(answer)
    weir.write("in.jsonl", numbered(40))
    window = 'count = { use = "window"; size = "10s"; aggregate = { calls = "count()"; }; };'
    weir.run(pipeline(caller(service, 'order = "any";') + window, 'time = "n"; time_unit = "s"; out_of_order = "0s";'))
    assert [record["calls"] for record in weir.records()] == [10] * 4


def test_sleeps_overlap_and_keep_the_order(weir):
    script = 'return function(r) weir.sleep((500 - r.n % 500) .. "ms") return r end'
    assert run_script(weir, script, numbered(1000), "concurrency = 1000;") == numbered(1000)


def test_a_key_has_one_call_at_a_time(weir):
    script = """return function(r, ctx)
      local seen = ctx.state.seen or 0
      weir.sleep((r.n % 3) .. "ms")
      ctx.state.seen = seen + 1
      r.seen = seen
      return r
    end"""
    records = run_script(weir, script, [{"n": n, "k": n % 5} for n in range(200)], 'key = "k";')
    assert [(record["n"], record["seen"]) for record in records] == [(n, n // 5) for n in range(200)]


def test_lua_sees_the_status_headers_and_body(weir, serve):
    service = serve(lambda call: (404, b"nothing here", {"X-Reason": "Gone"}))
    script = f"""return function()
      local reply = weir.http.get("{service.url}")
      return {{ status = reply.status, reason = reply.headers["x-reason"], body = reply.body }}
    end"""
    assert run_script(weir, script, [{}]) == [{"status": 404, "reason": "Gone", "body": "nothing here"}]


def test_retries_repeat_the_request_and_not_the_function(weir, serve):
    service = serve(lambda call: (503, {}, {}) if len(service.calls) < 3 else {})
    script = f"""return function(r, ctx)
      ctx.state.runs = (ctx.state.runs or 0) + 1
      return {{ status = weir.http.post("{service.url}", r).status, runs = ctx.state.runs }}
    end"""
    assert run_script(weir, script, [{"n": 1}], "retries = 2;") == [{"status": 200, "runs": 1}]
    assert [json.loads(call.body) for call in service.calls] == [{"n": 1}] * 3


@pytest.mark.parametrize("request_", [
    r'url = URL, headers = { A = "1\r\nB: 2" }',
    r'url = URL, headers = { ["A: 1\r\nB"] = "2" }',
    r'url = URL, method = "GET / HTTP/1.1\r\nB:"',
    r'url = URL .. "/\r\nB: 2"',
    'url = FILE',
])
def test_a_request_that_would_be_something_else_is_not_sent(weir, serve, request_):
    service = serve(lambda call: {})
    script = f"""local URL, FILE = "{service.url}", "{weir.write("private.txt", "private").as_uri()}"
    return function() return {{ body = weir.http.request({{ {request_} }}).body }} end"""
    assert run_script(weir, script, [{}], exit=3) == []
    assert not service.calls
    assert any(word in weir.rejected()[0]["error"] for word in ("header", "method", "URL"))


def test_branches_that_wait_at_different_paces_meet_again(weir):
    weir.write("slow.lua", 'return function(r) weir.sleep("1ms") return r end')
    weir.write("in.jsonl", numbered(300))
    weir.run("""
        sources = { input = { use = "file"; path = "in.jsonl"; }; };
        transforms = {
          narrow = { use = "./slow.lua"; from = "input"; concurrency = 2; };
          wide = { use = "./slow.lua"; from = "input"; concurrency = 20; };
        };
        sinks = { out = { use = "file"; from = ["narrow", "wide", "input"]; path = "out.jsonl"; }; };""")
    assert sorted(record["n"] for record in weir.records()) == sorted([*range(300)] * 3)


@pytest.mark.parametrize("options", ["", 'key = "k";', 'key = "k"; order = "any";'])
def test_a_backlog_holds_up_neither_checkpoints_nor_a_stop(weir, options):
    count = "ctx.state.n = (ctx.state.n or 0) + 1 r.seen = ctx.state.n" if options else "r.seen = r.n + 1"
    script = f'return function(r, ctx) {count} weir.sleep("PAUSE") return r end'
    conf = LIVE + pipeline(f'step = {{ use = "./step.lua"; concurrency = 2; {options} }};', "follow = true;")
    weir.write("in.jsonl", [{"k": 1, "n": n} for n in range(6000)])
    weir.write("step.lua", script.replace("PAUSE", "100ms"))
    for end in (weir.stop, lambda process: (process.kill(), process.wait())):
        before = len(weir.records())
        process = weir.start(conf)
        eventually(lambda: len(weir.records()) > before + 2, "a commit amid the backlog")
        end(process)
    weir.write("step.lua", script.replace("PAUSE", "0ms"))
    process = weir.start(conf)
    eventually(lambda: len(weir.records()) >= 6000, "the rest")
    weir.stop(process)
    assert weir.records() == [{"k": 1, "n": n, "seen": n + 1} for n in range(6000)]
