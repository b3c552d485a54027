"""Expressions, through filter and set."""
import json
import random

import pytest

from harness import pipeline


def evaluate(weir, expression, records, exit=0):
    """The JSON text of the expression's value for each record that had one."""
    weir.write("in.jsonl", records)
    quoted = json.dumps(expression, ensure_ascii=False)
    weir.run(pipeline(f'step = {{ use = "set"; fields = {{ out = {quoted}; }}; }};'), exit=exit)
    return [line.rpartition('"out":')[2][:-1] for line in weir.text().splitlines()]


@pytest.mark.parametrize("expression, value", [
    ("gps.lat + 1", "53.5"),
    ("gps.lat", "52.500"),
    ("flat.name", '"wins"'),
    ("absent.deeper == nil", "true"),
    ("`Stop name` .. '!'", '"Zoo!"'),
    ("Straße", "1"),
    ("type == 'bus' and type(line) == 'number'", "true"),
    ("math.floor(gps.lat) + table.x", "59"),
    ("type:upper()", '"BUS"'),
    ("type:gsub('%l', function(c) local d = c:upper() return d end)", '"BUS"'),
    ("#list + list[2]", "4"),
    ("{ n = line, gps = gps }", '{"gps":{"lat":52.500},"n":14}'),
    ("none == null", "true"),
    ("line == '14'", "true"),
    ("'14' == line", "true"),
    ("line ~= '14' or line + 1 == 15", "true"),
    ("line == '14.0'", "false"),
    ("gps.lat == '52.500'", "true"),
    ("line < '2'", "true"),
    ("1 + line == '15'", "false"),
    ("line == '1' .. '4'", "false"),
    ("weir.time.format(1714550400000) -- a comment", '"2024-05-01T08:00:00.000Z"'),
])
def test_names_and_literals(weir, expression, value):
    record = ('{"gps":{"lat":52.500},"flat.name":"wins","flat":{"name":0},"Stop name":"Zoo","Straße":1,"type":"bus",'
              '"line":14,"table":{"x":7},"list":[1,2],"none":null}\n')
    assert evaluate(weir, expression, record) == [value]


@pytest.mark.parametrize("expression, cause", [
    ("ok > 0 and speed < 50", '"speed" is null'),
    ("gps.lat + ok", '"gps.lat" is missing'),
    ("name .. speed", '"speed" is null'),
    ("math.abs(speed)", '"speed" is null'),
    ("name < 5", '"name" is text'),
    ("assert(ok > 1, 'too few')", "too few"),
    ("io.open('in.jsonl')", "io.open"),
])
def test_an_error_names_the_field(weir, expression, cause):
    assert evaluate(weir, expression, [{"ok": 1, "speed": None, "name": "x"}], exit=3) == []
    [entry] = weir.rejected()
    assert cause in entry["error"] and "_field" not in entry["error"] and '"ok"' not in entry["error"]


@pytest.mark.parametrize("expression, hint", [
    ("a = 1", "== to compare"),
    ("a != 1", "~="),
    ("a > 1 && b", "`and`"),
    ("a OR b", "`or`"),
    ("abs(a)", 'no function "abs"'),
    ("a <", "ends too soon"),
    ("(a", "not closed"),
    ("a) or (b", "closes nothing"),
    ("a == 'x", "not closed"),
    ("a b", "near 'b'"),
    (" ", "empty"),
])
def test_a_mistake_gets_a_hint(weir, expression, hint):
    weir.write("in.jsonl", "")
    stderr = weir.run(pipeline(f'f = {{ use = "filter"; where = "{expression}"; }};'), exit=2).stderr
    assert "pipeline.conf:2" in stderr and hint in stderr


def test_a_field_that_no_record_had_is_a_warning(weir):
    weir.write("in.jsonl", [{"speed": 1}])
    stderr = weir.run(pipeline('f = { use = "filter"; where = "sped and sped < 50"; };')).stderr
    assert "sped" in stderr and '"speed"' in stderr


VALUES = ["0", "-0.0", "1", "-7", "3", "2.5", "3.0", "1e308", "9007199254740993", "9007199254740992.0",
          "9223372036854775807", "-9223372036854775808", '"3"', '"x"', '""', "true", "false", "null", "[]"]
LITERALS = ["0", "3", "2.5", "0x10", "1e308", "9007199254740993", "9223372036854775807", "'x'", '"3"', "true", "nil"]
OPERATORS = "or and == ~= < <= > >= + - * / %".split()


def random_expression(chance, depth):
    if depth == 0 or chance.random() < 0.15:
        return chance.choice(["a", "b"] if chance.random() < 0.7 else LITERALS)
    if chance.random() < 0.2:
        return f"{chance.choice(['not', '-'])} {random_expression(chance, depth - 1)}"
    text = f"{random_expression(chance, depth - 1)} {chance.choice(OPERATORS)} {random_expression(chance, depth - 1)}"
    return f"({text})" if chance.random() < 0.4 else text


def test_the_direct_evaluator_agrees_with_lua(weir):
    """A call around an expression leaves all of it to Lua. tostring tells 1 from 1.0, and NaN from nil."""
    chance = random.Random(1)
    expressions = [f"a {operator} b" for operator in OPERATORS] + [random_expression(chance, 3) for _ in range(80)]
    weir.write("in.jsonl", "".join(f'{{"a":{a},"b":{b}}}\n' for a in VALUES for b in VALUES))
    results = []
    for form in ("{}", "select(1, {})"):
        stages = "".join(f'e{i} = {{ use = "set"; from = "input"; fields = {{ i = "{i}"; '
                         f'w = {json.dumps(form.format(text))}; v = "tostring(w)"; }}; }};'
                         for i, text in enumerate(expressions))
        weir.run(pipeline(stages, sink=f'from = {json.dumps([f"e{i}" for i in range(len(expressions))])};'), exit=3)
        results.append(sorted((expressions[r["i"]], repr((r["a"], r["b"])), r["v"]) for r in weir.records()))
    assert len(results[0]) > 10_000 and results[0] == results[1]
