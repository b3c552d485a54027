"""The sandbox, and the limits on time and memory."""
import pytest

from scripting import errors, run_body, run_script, step

THREE = [{"n": 1}, {"n": 2}, {"n": 3}]
OTHERS = [{"n": 1}, {"n": 3}]
LOOP = "function() while true do end end"


@pytest.mark.parametrize("options", ["", "concurrency = 4;"])
@pytest.mark.parametrize("body", [
    "while true do end",
    f"while true do pcall({LOOP}) end",
    f"xpcall({LOOP}, {LOOP})",
    f"coroutine.wrap({LOOP})()",
    f"local _ <close> = setmetatable({{}}, {{ __close = {LOOP} }}) while true do end",
    "local _ = ('a'):rep(300):find('a*a*a*a*a*a*b')",
])
def test_a_call_that_never_ends_costs_one_record(weir, body, options):
    assert run_body(weir, f"if r.n == 2 then {body} end", THREE, f'timeout = "150ms"; {options}', exit=3) == OTHERS
    assert errors(weir) == ["step.lua:2: ran past its timeout of 150ms"]


@pytest.mark.parametrize("options", ["", "concurrency = 4;"])
@pytest.mark.parametrize("body, cause", [
    ("local t = {} for i = 1, 1e9 do t[i] = i end", "`memory` allows 4MB"),
    ("local _ = ('x'):rep(1 << 30)", "`memory` allows 4MB"),
    ("while true do ctx:emit(r) end", "`memory` allows 4MB"),
    ("local function f() return 1 + f() end f()", "memory"),
    ("ctx:emit(r) error('after an emit')", "step.lua:2: after an emit"),
    ("total = 1", "step.lua:2: cannot write the global 'total' after loading: keep it in ctx.state"),
    ("math = nil", "cannot write the global 'math'"),
    ("io.open('in.jsonl')", "`trusted = true`"),
    ("os.execute('true')", "`trusted = true`"),
    ("require('../step')", "beside the script"),
    ("assert(load(string.dump(function() end)))", "binary chunk"),
    ("setmetatable({}, { __gc = print })", "__gc is not available"),
    ("coroutine.yield()", "outside a coroutine"),
])
def test_a_call_that_oversteps_costs_one_record(weir, body, cause, options):
    assert run_body(weir, f"if r.n == 2 then {body} end", THREE, f'memory = "4MB"; {options}', exit=3) == OTHERS
    assert cause in errors(weir)[0]


def test_a_script_that_keeps_too_much_fails_the_run(weir):
    weir.write("step.lua", "return function(r, ctx) ctx.state[r.n] = ('x'):rep(1000) .. r.n end")
    weir.write("in.jsonl", [{"n": n} for n in range(5000)])
    assert "what the script keeps has filled it" in weir.run(step('memory = "2MB";'), exit=1).stderr


def test_calls_that_each_want_too_much_do_not_fail_the_run(weir):
    assert run_body(weir, "local _ = ('x'):rep(1 << 30)", [{}] * 50, exit=3) == []
    assert len(errors(weir)) == 50


def test_long_searches_give_luas_answers(weir):
    body = """local s = ('word, '):rep(5000) .. 'end=1'
              return { select(2, s:gsub('(%w+)(,*)%s*', '%1')), s:match('(%a+)=(%d+)$') }"""
    assert run_body(weir, f"r.v = (function() {body} end)()", [{}]) == [{"v": [5002, "end", "1"]}]


def test_a_trusted_script_has_files(weir):
    weir.write("note.txt", "hello")
    assert run_body(weir, "r.note = io.open('note.txt'):read('a')", [{}], "trusted = true;") == [{"note": "hello"}]


def test_modules_beside_the_script(weir):
    weir.write("lib/twice.lua", "return function(n) return 2 * n end")
    script = "local twice = require('lib.twice') return function(r) return { n = twice(r.n) } end"
    assert run_script(weir, script, [{"n": 2}]) == [{"n": 4}]


def test_a_script_may_have_a_bom_and_a_first_line_for_the_shell(weir):
    run_script(weir, "\ufeff#!/usr/bin/lua\r\nreturn function()\r\nerror('here')\r\nend", [{}], exit=3)
    assert errors(weir) == ["step.lua:3: here"]


@pytest.mark.parametrize("script, cause", [
    ("return function(r)\n  if r then\nend", "step.lua:3: 'end' expected"),
    ("\nerror('at the top')", "step.lua:2: at the top"),
    ("function process(r) return r end", "a script must end with"),
    ("return { proces = print }", "process (a transform)"),
    ("return { process = print, options = { { name = 'a', type = 'flaot' } } }", '"float"'),
    ("return { process = print, options = { a = { defualt = 1 } } }", '"default"'),
    ("return { process = print, options = { timeout = {} } }", 'already is an option "timeout"'),
    ("return { process = print, ports = 'a' }", "`ports` must be a list"),
    ("weir.sleep(1)", "works only in the functions"),
])
def test_a_script_that_does_not_load_is_a_mistake(weir, script, cause):
    weir.write("step.lua", script)
    weir.write("in.jsonl", "")
    stderr = weir.run(step(), exit=2).stderr
    assert "pipeline.conf:2" in stderr and cause in stderr


def test_fallback_is_set_on_the_record_as_it_came(weir):
    out = run_body(weir, "r.touched = true assert(r.n ~= 2)", THREE, 'fallback = { n = 0; why = "failed"; };')
    assert out == [{"n": 1, "touched": True}, {"n": 0, "why": "failed"}, {"n": 3, "touched": True}]


def test_weir_fail_restarts_the_pipeline_whatever_catches_it(weir):
    body = """ctx.state.sum = (ctx.state.sum or 0) + r.n
              if r.n == 2 and not io.open('failed') then io.open('failed', 'w'):close() pcall(weir.fail, 'once') end
              r.n = ctx.state.sum"""
    assert run_body(weir, body, THREE, "trusted = true; fallback = { n = 0; };") == [{"n": 1}, {"n": 3}, {"n": 6}]
    assert (weir.folder / "failed").exists()
