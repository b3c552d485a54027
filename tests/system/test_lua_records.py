"""Records as scripts see them, and the weir library."""
import pytest

from harness import T0
from scripting import errors, run_body, run_script, step

RECORD = '{"z":1.50,"n":null,"gps":{"lon":13.0,"lat":52.520000},"list":[1.0,null,{"a":2e3}],"e":[],"o":{}}'
REST = RECORD[len('{"z":1.50,'):-1]

CHANGES = [
    ("for _, v in pairs(r) do if type(v) == 'table' then for _ in pairs(v) do end end end", RECORD),
    ("for k, v in pairs(r) do r[k] = v end", RECORD),
    ("r.new = 1 r.z = 'x'", f'{{"z":"x",{REST},"new":1}}'),
    ("r.z = nil r.none = nil", f"{{{REST}}}"),
    ("r.z = nil r.z = 2 r.y = weir.null", f'{{{REST},"z":2,"y":null}}'),
    ("r.a = 1 r.b = 2 r.a = nil r.b = nil", RECORD),
    ("local g = r.gps g.lon = nil r.gps.x = g.lat", RECORD.replace('"lon":13.0,"lat":52.520000',
                                                                   '"lat":52.520000,"x":52.52')),
    ("r.list[3].b = true table.insert(r.list, 'x')", RECORD.replace("2e3}]", '2e3,"b":true},"x"]')),
    ("table.remove(r.list) r.list[1] = nil", RECORD.replace('[1.0,null,{"a":2e3}]', "[null,null]")),
    ("for i = 3, 1, -1 do table.insert(r.e, i) end table.sort(r.e)", RECORD.replace("[]", "[1,2,3]")),
    ("r.z = {} table.insert(r.z, 5)", f'{{"z":[5],{REST}}}'),
    ("return { g = r.gps, e = r.e, o = r.o }", '{"e":[],"g":{"lon":13.0,"lat":52.520000},"o":{}}'),
    ("return { n = #r.list, null = r.n == nil, second = r.list[2] == nil, empty = next(r.o) == nil }",
     '{"empty":true,"n":3,"null":true,"second":true}'),
    ("local t = {} for k in pairs(r) do t[#t + 1] = k end return { t = table.concat(t), f = weir.fields(r) }",
     '{"f":["z","n","gps","list","e","o"],"t":"zgpslisteo"}'),
    ("return { text = tostring(r.gps) }", r'{"text":"{\"lon\":13.0,\"lat\":52.520000}"}'),
    ("weir.copy_fields(r, { z = 1, y = 2, x = 3 }, { 'x' })", f'{{"z":1,{REST},"y":2}}'),
    ("local g = r.gps weir.copy_fields(r, { z = 1.5 }) g.lon = 1", RECORD.replace("13.0", "1").replace("1.50", "1.5")),
    ("return weir.copy_fields({ a = 1 }, r, { 'list', 'gps.lon', 'e', 'o' })",
     '{"a":1,"gps":{"lat":52.520000},"n":null,"z":1.50}'),
    ("return weir.map_fields(nil, r, { y = 'z', lat = 'gps.lat' }, { 'gps', 'list', 'e', 'o' })",
     '{"y":1.50,"n":null,"lat":52.520000}'),
]


@pytest.mark.parametrize("body, result", CHANGES)
def test_a_record_changes_as_a_table_would(weir, body, result):
    run_body(weir, body, f"{RECORD}\n" * 2)
    assert weir.text() == f"{result}\n" * 2


def test_a_kept_record_changes_in_the_same_way(weir):
    changes = ",\n".join(f"function(r) do {body} end return r end" for body, _ in CHANGES)
    run_script(weir, f"""local changes, kept, n = {{ {changes} }}, nil, 0
        return function(r)
          local earlier = kept
          kept, n = r, n + 1
          return earlier and changes[n - 1](earlier)
        end""", f"{RECORD}\n" * (len(CHANGES) + 1))
    assert weir.text().splitlines() == [result for _, result in CHANGES]


@pytest.mark.parametrize("keep", [
    "kept[#kept + 1] = r",
    "kept[#kept + 1] = { inner = r.inner }",
    "kept[#kept + 1] = setmetatable({}, { __index = function(_, k) return r[k] end })",
    "kept[#kept + 1] = same(r)",
    "local name = 'r.' --[[ r. ]] kept[#kept + 1] = r",
])
def test_kept_records_outlast_their_batch(weir, keep):
    records = [{"inner": {"text": f"record {i}"}, "pad": "x" * 500} for i in range(5000)] + [{"last": True}]
    assert run_script(weir, f"""local kept = {{}}
        local function same(x) return x end
        return function(r)
          if not r.last then {keep} return end
          for i, k in ipairs(kept) do assert(k.inner.text == 'record ' .. i - 1) end
          return {{ n = #kept }}
        end""", records) == [{"n": 5000}]


def test_records_with_ever_new_names(weir):
    """Past the host's budget for shapes, each record carries its own."""
    records = [{f"field {i} {j}": j for j in range(40)} | {"n": i} for i in range(4000)]
    out = run_script(weir, """local kept
        return function(r)
          local earlier = kept
          kept = r
          r.added = true
          if earlier then earlier['field ' .. earlier.n .. ' 0'] = nil earlier.next = r.n end
          return earlier
        end""", records)
    assert [list(record.items()) for record in out] == [
        [*list(record.items())[1:], ("added", True), ("next", record["n"] + 1)] for record in records[:-1]]


def test_a_record_grows_to_many_fields(weir):
    [record] = run_body(weir, "for i = 1, 100000 do r['k' .. i] = i end", [{"a": 0}])
    assert list(record.values()) == list(range(100001))


def test_removing_a_repeated_name_removes_it_all(weir):
    run_body(weir, "r.secret = nil", '{"secret":1,"a":2,"secret":3}\n')
    assert weir.text() == '{"a":2}\n'


def test_an_emitted_record_is_not_changed_by_later_writes(weir):
    assert run_body(weir, "r.n = 1 ctx:emit(r) r.n = 2 r.m = 0 ctx.emit(r) r.n = 3", [{}]) == [
        {"n": 1}, {"n": 2, "m": 0}, {"n": 3, "m": 0}]


@pytest.mark.parametrize("value, text", [
    ("{ b = 1, a = { 1, weir.null }, [3] = 0.1 + 0.2 }", '{"3":0.30000000000000004,"a":[1,null],"b":1}'),
    ("{ {}, weir.array(), 0 / 0, math.mininteger, 'é\\n' }", '[{},[],null,-9223372036854775808,"é\\n"]'),
    ("{ [1] = 1, [3] = 3 }", '{"1":1,"3":3}'),
    ("(function() local o = weir.record() o.z = 1 o.a = 2 return o end)()", '{"z":1,"a":2}'),
    ("""weir.json.decode(' {"z":1.0,"a":[null]} ')""", '{"z":1.0,"a":[null]}'),
    ("weir.json.encode('a') .. weir.json.encode({ 1 })", r'"\"a\"[1]"'),
    ("math.floor(weir.geo.distance(0, 0, 1, 0))", "111195"),
    ("{ weir.geo.geohash(57.64911, 10.40744, 7), weir.geo.tile(52.52, 13.405, 10) }", '["u4pruyd",550,335]'),
    ("{ weir.time.parse('2024-05-01 08:00:00'), weir.time.parse('01.05.2024 10', '%d.%m.%Y %H', 'Europe/Berlin') }",
     f"[{T0},{T0}]"),
    ("weir.time.duration('2m')", "120000"),
    ("weir.http.escape('a b/é')", '"a%20b%2F%C3%A9"'),
])
def test_values(weir, value, text):
    run_body(weir, f"r.v = {value}", [{}])
    assert weir.text() == f'{{"v":{text}}}\n'


@pytest.mark.parametrize("body, cause", [
    ("r.f = print", "step.lua:2: a function value is not data"),
    ("r.s = ('é'):sub(1, 1)", "step.lua:2: text in a record must be UTF-8"),
    ("r.self = r", "contains itself"),
    ("local t = {} t[1] = t r.t = t", "contains itself"),
    ("local t = {} for _ = 1, 100 do t = { t, t } end r.t = t", "memory"),
    ("r.list[5] = 1", "step.lua:2: an array of 1 items cannot take the index 5"),
    ("return { r, r }", "not an array"),
    ("return true", "not a boolean"),
    ("weir.json.decode('{} x')", "step.lua:2: more text follows"),
    ("weir.geo.distance(91, 0, 0, 0)", "no position"),
    ("error({ message = 'custom' })", "step.lua:2: custom"),
])
def test_what_is_no_record_is_an_error(weir, body, cause):
    assert run_body(weir, body, [{"list": [1]}], 'memory = "8MB";', exit=3) == []
    assert cause in errors(weir)[0]
    assert weir.rejected()[0]["record"] == {"list": [1]}


def test_the_log_stays_off_standard_output(weir):
    weir.write("step.lua", "return function(r) print('a', r) weir.log('b') weir.log.warn('c', 1) end")
    weir.write("in.jsonl", [{"n": 1}])
    done = weir.run(step())
    assert done.stdout == "" and all(text in done.stderr for text in ('a {"n":1}', " b\n", "c 1"))
