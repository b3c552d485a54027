"""Scripts as each kind of plugin, with their options, state and timers."""
import pytest

from harness import T0, eventually, pipeline
from scripting import errors, run_body, run_script, step

TIMED = 'time = "ts";'
SINK = 'sinks = { out = { use = "file"; path = "out.jsonl"; }; };'


def at(seconds, **fields):
    return {"ts": T0 + seconds * 1000, **fields}


OPTIONS = """return {
  options = {
    { name = "factor", type = "float", default = 1.5, min = 0, help = "What to multiply by" },
    { name = "wait", type = "duration", default = "2s" },
    { name = "mode", choices = { "fast", "safe" }, default = "safe" },
    { name = "names", type = "text", list = true, default = { "a" } },
    { name = "limits", type = "int", group = true },
    { name = "extra", type = "value" },
    { name = "where", type = "expression", required = true },
    { name = "rate", type = "bool", default = false },
  },
  process = function(r, ctx)
    local out = {}
    for name, value in pairs(ctx.options) do out[name] = value end
    out.where = ctx.options.where(r)
    return out
  end,
}"""


def test_options_have_their_defaults(weir):
    assert run_script(weir, OPTIONS, [{"n": 1}], 'where = "n + 1";') == [
        {"factor": 1.5, "wait": 2000, "mode": "safe", "names": ["a"], "where": 2, "rate": False}]


def test_options_take_what_is_given(weir):
    options = 'where = "n"; mode = "fast"; names = ["x", "y"]; limits = { a = 1; }; extra = { b = [1, 2]; };'
    assert run_script(weir, OPTIONS, [{"n": 1}], options, "--set", "step.factor=3") == [
        {"factor": 3, "wait": 2000, "mode": "fast", "names": ["x", "y"], "limits": {"a": 1}, "extra": {"b": [1, 2]},
         "where": 1, "rate": False}]


@pytest.mark.parametrize("options, cause", [
    ("", "where"), ('where = "n"; factor = -1;', "factor"), ('where = "n"; facter = 1;', '"factor"')])
def test_options_are_checked(weir, options, cause):
    weir.write("step.lua", OPTIONS)
    weir.write("in.jsonl", "")
    assert cause in weir.run(step(options), exit=2).stderr


@pytest.mark.parametrize("ports, cause", [("", 'port "od"'), ("ports = { 'odd' },", 'did you mean "odd"')])
def test_ports(weir, ports, cause):
    script = f"return {{ {ports} process = function(r, ctx) ctx:emit(r, r.to) end }}"
    records = [{"to": "odd"}, {}, {"to": "od"}, {"to": "errors"}]
    weir.write("step.lua", script)
    weir.write("in.jsonl", records)
    weir.run(step().replace("sinks = {", 'sinks = { odd = { use = "file"; from = "step.odd"; path = "odd.jsonl"; };'),
             exit=3)
    assert (weir.records("odd.jsonl"), weir.records()) == (records[:1], records[1:2])
    assert [entry["record"] for entry in weir.rejected()] == records[2:]
    assert cause in errors(weir)[0]


def test_a_keyed_script_sees_event_time_order(weir):
    body = "ctx.state.seen = (ctx.state.seen or '') .. r.v return { ctx.key[1], seen = ctx.state.seen, t = ctx.time }"
    out = run_body(weir, body, [at(2, a=7, b=1, v="y"), at(1, a=7, b=1, v="x")], 'key = ["a", "b"];', source=TIMED)
    assert out == [{"1": "7", "seen": "x", "t": T0 + 1000}, {"1": "7", "seen": "xy", "t": T0 + 2000}]


def test_a_script_with_no_key_has_one_interpreter_and_input_order(weir):
    script = "local n = 0 return function(r) n = n + 1 r.n = n return r end"
    records = [at(-i, i=i + 1) for i in range(30000)]
    out = run_script(weir, script, records, "", "--threads", 4, source=TIMED)
    assert [(r["i"], r["n"]) for r in out] == [(i + 1, i + 1) for i in range(30000)]


def test_a_parallel_script_has_no_state(weir):
    run_body(weir, "ctx.state.n = 1", [{}], "parallel = true;", exit=3)
    assert "give the stage a `key`" in errors(weir)[0]


STATE = """return function(r, ctx)
  local s = ctx.state
  if not s.record then
    s.record, s.whole, s.real, s.bytes, s.null = r, 1, 1.0, '\\255\\0', weir.null
    s.set, s.list, s.none = { [r.k] = true, [2.5] = 'x', ['$pairs'] = {} }, { 1, { 2 } }, weir.array()
    return { first = true }
  end
  assert(math.type(s.whole) == 'integer' and math.type(s.real) == 'float' and s.bytes == '\\255\\0')
  assert(s.set[r.k] and s.set[2.5] == 'x' and s.set['$pairs'] and s.null == weir.null)
  return { record = s.record, list = s.list, none = s.none }
end"""


def kept_state(key):
    return f'{{"list":[1,[2]],"none":[],"record":{{"v":1.50,"k":{key},"n":null}}}}'


@pytest.mark.parametrize("keys, options", [(34000, ""), (4000, 'memory = "1MB";')])
def test_state_is_the_same_after_it_was_put_away(weir, keys, options):
    records = "".join(f'{{"v":1.50,"k":{k},"n":null}}\n' for k in range(keys))
    run_script(weir, STATE, records * 2, f'key = "k"; {options}', "--threads", 1)
    assert weir.text().splitlines()[keys:] == [kept_state(k) for k in range(keys)]


@pytest.mark.parametrize("options", ['key = "k";', ""])
def test_state_survives_a_restart(weir, options):
    weir.write("step.lua", STATE)
    for count in (1, 2, 3):
        weir.append("in.jsonl", '{"v":1.50,"k":5,"n":null}\n')
        process = weir.start(step(options, source="follow = true;") + 'checkpoint = "10ms";')
        eventually(lambda: len(weir.records()) == count)
        weir.stop(process)
    assert weir.text().splitlines() == ['{"first":true}', kept_state(5), kept_state(5)]


def test_state_that_is_not_data_fails_the_stage(weir):
    weir.write("step.lua", "return function(r, ctx) ctx.state.f = print end")
    weir.write("in.jsonl", [{}])
    assert "state cannot be saved" in weir.run(step(source="follow = true;") + 'checkpoint = "10ms";', exit=1).stderr


@pytest.mark.parametrize("options", ['key = "k";', ""])
def test_state_can_be_reset(weir, options):
    body = "ctx.state.n = (ctx.state.n or 0) + 1 r.n = ctx.state.n if r.n == 2 then ctx.state = nil end"
    assert [r["n"] for r in run_body(weir, body, [{"k": 1}] * 5, options)] == [1, 2, 1, 2, 1]


def test_open_and_close(weir):
    run_script(weir, """return {
      open = function(ctx) ctx.file = io.open('report', 'w') end,
      process = function(r, ctx) ctx.state.n = (ctx.state.n or 0) + r.n end,
      close = function(ctx) ctx.file:write(ctx.state.n):close() end,
    }""", [{"n": 1}, {"n": 2}], "trusted = true;")
    assert weir.text("report") == "3"


def test_timers_fire_in_event_time_and_stop_after_the_end(weir):
    out = run_script(weir, f"""return {{
      process = function(r, ctx) if r.start then ctx:timer(ctx.time + 10000) end end,
      on_timer = function(time, ctx) ctx:timer(time + 10000) return {{ k = ctx.key, s = (time - {T0}) // 1000 }} end,
    }}""", [at(0, k="a", start=True), at(25, k="a")], 'key = "k";', source=TIMED)
    assert out == [{"k": "a", "s": s} for s in (10, 20, 30, 40)]


def test_a_timer_at_the_end_gives_totals(weir):
    assert run_script(weir, """return {
      process = function(r, ctx) ctx.state.n = (ctx.state.n or 0) + 1 ctx:timer(math.huge) end,
      on_timer = function(_, ctx) ctx:emit({ n = ctx.state.n }) end,
    }""", [{}] * 3) == [{"n": 3}]


def test_a_wall_timer_fires_while_the_input_is_quiet(weir):
    weir.write("step.lua", "return { process = function(_, ctx) ctx:after('20ms') end,"
                           "on_timer = function() return { quiet = true } end }")
    weir.write("in.jsonl", [{}])
    weir.start(step(source="follow = true;") + 'checkpoint = "10ms";')
    assert eventually(weir.records) == [{"quiet": True}]
    assert "wall clock" in weir.command("check", "pipeline.conf").stdout


def source(weir, script, options=""):
    weir.write("source.lua", script)
    return f'sources = {{ input = {{ use = "./source.lua"; {options} }}; }}; {SINK} checkpoint = "10ms";'


def test_a_source_has_no_timeout(weir):
    weir.run(source(weir, """return { run = function(ctx)
      ctx:emit({ n = 1 }, { n = 2 })
      local start = os.clock()
      while os.clock() - start < 0.2 do weir.json.decode('[1]') end
      weir.sleep('120ms')
      ctx:emit({ n = 3 })
    end }""", 'timeout = "50ms"; memory = "8MB";'))
    assert weir.records() == [{"n": 1}, {"n": 2}, {"n": 3}]


@pytest.mark.parametrize("pause", ["weir.sleep('1h')", "while true do end"])
def test_a_source_is_saved_as_of_its_last_emit(weir, pause):
    conf = source(weir, f"""return {{ endless = true, run = function(ctx)
      ctx.state.n = (ctx.state.n or 0) + 1
      ctx:emit({{ n = ctx.state.n }})
      ctx.state.n = 100
      {pause}
    end }}""")
    for count in (1, 2):
        process = weir.start(conf)
        eventually(lambda: len(weir.records()) == count)
        weir.stop(process)
    assert weir.records() == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize("size", [0, 1000])
def test_a_source_that_fails_goes_on_from_its_checkpoint(weir, size):
    weir.run(source(weir, f"""return {{ run = function(ctx)
      ctx.state.bulk = {{ ('x'):rep({size}):byte(1, -1) }}
      for n = (ctx.state.n or 0) + 1, 100000 do
        ctx.state.n = n
        if n == 90000 and not io.open('failed') then io.open('failed', 'w'):close() weir.fail('once') end
        ctx:emit({{ n = n }})
      end
    end }}""", "trusted = true;"))
    assert [record["n"] for record in weir.records()] == list(range(1, 100001))


def test_an_error_in_a_source_fails_the_run(weir):
    assert "source.lua:2: no" in weir.run(source(weir, "return { run = function()\nerror('no') end }"), exit=1).stderr


def test_a_sink_commits_what_it_prepared(weir):
    weir.write("sink.lua", """local function note(text) io.open('log', 'a'):write(text, '\\n'):close() end
    local pending = {}
    return {
      write = function(r) assert(r.n ~= 2, 'refused') pending[#pending + 1] = r.n end,
      prepare = function() local token = pending pending = {} weir.sleep(1) return token end,
      commit = function(token) for _, n in ipairs(token) do note(n) end end,
      abort = function() note('abort') end,
    }""")
    weir.write("in.jsonl", [{"n": 1}, {"n": 2}, {"n": 3}])
    weir.run('sources = { input = { use = "file"; path = "in.jsonl"; }; };'
             'sinks = { out = { use = "./sink.lua"; trusted = true; }; };', exit=3)
    assert weir.text("log").split() == ["abort", "1", "3"]
    assert errors(weir) == ["sink.lua:4: refused"]
    assert "exactly once" in weir.command("check", "pipeline.conf").stdout


def window(weir, script, options, records, exit=0):
    weir.write("part.lua", script)
    weir.write("in.jsonl", records)
    weir.run(pipeline(f'w = {{ use = "window"; key = "k"; {options} }};', source=TIMED), exit=exit)
    return weir.records()


def test_a_trigger_has_state_for_each_key_and_timers(weir):
    out = window(weir, """return {
      on_record = function(r, ctx)
        local before = ctx.state.line
        ctx.state.line = r.line
        if r.alarm then ctx:timer(ctx.time + 500) end
        return r.answer or before and before ~= r.line and 'cut'
      end,
      on_timer = function() return 'fire' end,
    }""", 'triggers = ({ use = "./part.lua"; }); aggregate = { n = "count()"; };', [
        at(0, k=1, line="a"), at(1, k=2, line="z"), at(2, k=1, line="a"), at(3, k=1, line="b", alarm=True),
        at(4, k=1, line="b", answer="maybe"), at(5, k=1, line="b"), at(6, k=1, line="b", answer="fire")], exit=3)
    assert [(r["k"], r["n"]) for r in out] == [(1, 2), (1, 1), (1, 2), (2, 1)]
    assert "not maybe" in errors(weir)[0]


def test_a_reducer_in_overlapping_windows(weir):
    out = window(weir, """return {
      add = function(s, r) s.list = s.list or {} table.insert(s.list, r.v) end,
      merge = function(into, from)
        if not into.list then into.list = from.list return end
        table.move(from.list, 1, #from.list, #into.list + 1, into.list)
      end,
      result = function(s) return { text = table.concat(s.list) } end,
    }""", 'size = "3s"; slide = "1s"; reduce = "./part.lua";', [at(i, k=1, v=v) for i, v in enumerate("abc")])
    assert [r["text"] for r in out] == ["a", "ab", "abc", "bc", "c"]


def test_a_format(weir):
    weir.write("plugins/pairs.lua", """return {
      options = { sign = { default = '=' } },
      decode = function(line)
        if line:sub(1, 1) == '#' then return end
        local name, value = assert(line:match('^(%w+)=(.*)$'))
        return { name = name, value = value }
      end,
      encode = function(r, ctx) return r.name .. ctx.options.sign .. r.value end,
    }""")
    weir.write("in.txt", "\ufeffa=1\r\n# note\n\nbroken\nlong=" + "x" * 3000 + "\nb=2")
    weir.run(pipeline(input="in.txt", source='format = "pairs"; max_record = "1KB";',
                      output="out.txt", sink='format = "pairs"; sign = ": ";'), exit=3)
    assert weir.text("out.txt") == "a: 1\nb: 2\n"
    broken, long = weir.rejected()
    assert broken["raw"] == "broken" and "4" in broken["where"] and "max_record" in long["error"]


def test_tables(weir):
    weir.write("stops.csv", "id,zone,lat,lon\n1,A,52.5,13.4\n2,B,52.6,13.4\n")
    weir.write("step.lua", """return function(r, ctx)
      local stops, ids = ctx.tables.stops, {}
      for id, row in pairs(stops) do ids[#ids + 1] = id .. row.zone row.zone = 'changed' end
      local near, meters = weir.geo.nearest(stops, 52.6001, 13.4, 50)
      return { ids = ids, n = #stops, zone = stops[r.id].zone, none = stops[9] or stops[r.none],
               both = ctx.tables.zoned[{ 2, 'B' }].lat, near = near.id, meters = meters // 1,
               far = weir.geo.nearest(stops, 0, 0, 50) }
    end""")
    weir.write("in.jsonl", [{"id": "1"}])
    weir.run(step() + 'tables = { stops = { use = "file"; path = "stops.csv"; key = "id"; };'
                      'zoned = { use = "file"; path = "stops.csv"; key = ["id", "zone"]; }; };')
    assert weir.records() == [{"ids": ["1A", "2B"], "n": 2, "zone": "A", "both": 52.6, "near": 2, "meters": 11}]
