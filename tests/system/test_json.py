"""The json format."""
import json
import random

import pytest

from codec import check_live, random_text, read, read_every_way, read_from_pipe, reading
from harness import jsonl

A, B, C = {"n": 1}, {"n": 2, "in": [{"x": "}\n{"}, {"y": []}]}, {"n": 3}


def random_value(rng, depth):
    kind = rng.randrange(7 if depth else 5)
    if kind == 5:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    if kind == 6:
        return random_record(rng, depth - 1)
    return [None, rng.random() < 0.5, rng.randint(-2**63, 2**63 - 1), rng.uniform(-1e9, 1e9), random_text(rng)][kind]


def random_record(rng, depth=3):
    return {rng.choice(["a", "b", "c", random_text(rng, 4)]): random_value(rng, depth) for _ in range(rng.randrange(6))}


LAYOUTS = {
    "lines": jsonl,
    "spaced lines with CRLF and a BOM": lambda records: "\ufeff" + "".join(json.dumps(r) + "\r\n\r\n" for r in records),
    "one line": lambda records: "".join(json.dumps(r) for r in records),
    "pretty": lambda records: "\n".join(json.dumps(r, indent=2) for r in records),
    "pretty without indents": lambda records: "\n".join(json.dumps(r, indent=0) for r in records),
    "lines, then pretty": lambda records: jsonl(records[:1]) + "\n".join(json.dumps(r, indent=1) for r in records[1:]),
    "array": lambda records: json.dumps(records, ensure_ascii=False),
    "pretty array": lambda records: json.dumps(records, indent="\t"),
    "array without indents": lambda records: json.dumps(records, indent=0),
    "array of lines": lambda records: "[" + ",\n".join(json.dumps(r) for r in records) + "]\n",
    "two arrays": lambda records: json.dumps(records[:2]) + "\n" + json.dumps(records[2:]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_agrees_with_python(weir, layout):
    rng = random.Random(layout)
    records = [random_record(rng) for _ in range(3000)]
    content = LAYOUTS[layout](records)
    assert len(content) > 128 << 10
    assert read_every_way(weir, "json", content) == (jsonl(records), [])
    assert read_from_pipe(weir, "json", content, layout) == records


@pytest.mark.parametrize("content", ["", "\n\n", "\ufeff", "[]", " [\n ]\n"])
def test_empty_input_is_no_error(weir, content):
    assert read(weir, "json", content) == ("", [])


def test_values_come_out_as_they_went_in(weir):
    content = '{"z":1.0,"big":9007199254740993,"lat":52.520000,"e":1E5,"none":null,"a":[],"o":{}}\n{}\n'
    assert read(weir, "json", content) == (content, [])


@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize("broken", [
    '{"a":', '{"a":[', '{"a":[1,', '{"a":1,', '{"a":1', '{"a":"x', '{"a":"x\\', "{", '{"a":tru}', '{"a":[1}', '"a":1}',
    "hello", "42", "null", '"text"', "[1, 2]", "[INFO] started", '{"a":' + "[" * 200 + "]" * 200 + "}",
], ids=lambda broken: broken[:16])
def test_a_broken_line_costs_only_itself(weir, broken, place):
    lines = jsonl([A, B, C]).splitlines()
    lines.insert(place, broken)
    out, rejected = read(weir, "json", "\n".join(lines) + "\n")
    assert out == jsonl([A, B, C])
    assert [(line, raw) for line, raw, _ in rejected] == [(place + 1, broken)]


def test_a_stray_bracket_takes_no_line_with_it(weir):
    out, rejected = read_every_way(weir, "json", '{"n":1}\n[\n{"n":3}\nhello\n')
    assert (out, [raw for _, raw, _ in rejected]) == (jsonl([A, C]), ["[", "hello"])


def test_broken_lines_in_a_row_are_reported_one_by_one(weir):
    out, rejected = read_every_way(weir, "json", '{"a":\n{"b":[\n{"n":1}\n{"c":1,\n{"d\nx\n{"n":3}')
    assert out == jsonl([A, C])
    assert [line for line, _, _ in rejected] == [1, 2, 4, 5, 6]


def test_a_pretty_object_may_be_cut_off_anywhere(weir):
    whole = json.dumps(B, indent=2)
    stumps = [whole[:size] for size in range(1, len(whole))]
    content = "".join(f"{stump}\n{json.dumps(A, indent=2)}\n" for stump in stumps)
    out, rejected = read_every_way(weir, "json", content)
    assert out == jsonl([A] * len(stumps))
    assert [raw for _, raw, _ in rejected] == [stump.rstrip() for stump in stumps]


@pytest.mark.parametrize("content, raw", [
    ('[{"n":1},7,{"n":3}]', "7"),
    ('[{"n":1},"a,]\\"",{"n":3}]', '"a,]\\""'),
    ('[null,{"n":1},{"n":3}]', "null"),
    ('[{"n":1},[{"n":2}],{"n":3}]', '[{"n":2}]'),
    ('[{"n":1},{"n":[2},{"n":3}]', '{"n":[2}'),
    ('[{"n":1},{"n":2,{"n":3}]', '{"n":2,'),
    ('[\n{"n":\n{"n":1},\n{"n":3}\n]', '{"n":'),
    ('[\n{"n":1},\n{"n":"x,\n{"n":3}\n]', '{"n":"x,'),
    ('[\n  {"n":1},\n  {"n":3},\n  {\n    "n":\n]', '{\n    "n":'),
    ('[{"n":1},{"n":3},{"n', '{"n'),
])
def test_a_bad_item_costs_only_itself(weir, content, raw):
    out, rejected = read_every_way(weir, "json", content)
    assert (out, [entry[1] for entry in rejected]) == (jsonl([A, C]), [raw])


@pytest.mark.parametrize("tail", ["", ",", ",\n"])
def test_an_array_that_is_never_closed_is_reported(weir, tail):
    out, [(_, _, error)] = read_every_way(weir, "json", '[{"n":1},{"n":3}' + tail)
    assert out == jsonl([A, C])
    assert "never closed" in error


@pytest.mark.parametrize("layout", LAYOUTS)
def test_damaged_input_reads_the_same_however_it_is_cut(weir, layout):
    rng = random.Random(layout)
    data = bytearray(LAYOUTS[layout]([random_record(rng, 2) for _ in range(40)]).encode()[:4000])
    for _ in range(25):
        at = rng.randrange(len(data))
        data[at:at + rng.randrange(9)] = rng.choice([b"", b"\n", b"\n{", b'"', b"[", b"]", b"}", b"\\"])
    _, rejected = read_every_way(weir, "json", bytes(data))
    assert rejected


@pytest.mark.parametrize("layout", ["lines", "one line", "pretty", "pretty without indents", "array", "pretty array"])
def test_a_record_that_is_too_long_costs_only_itself(weir, layout):
    content = LAYOUTS[layout]([A, {"long": [{"text": '\\"},{'}] * 200}, C])
    for most in (None, 1, 97):
        out, [(_, _, error)] = read(weir, "json", content, 'max_record = "1KB";', most)
        assert out == jsonl([A, C])
        assert "max_record" in error


def test_bad_utf8_points_to_the_encoding(weir):
    out, [(line, _, error)] = read(weir, "json", b'{"n":1}\n{"s":"M\xfcller"}\n{"n":3}\n')
    assert (out, line) == (jsonl([A, C]), 2)
    assert "encoding" in error


@pytest.mark.parametrize("format", ["json", "csv", "lines"])
def test_utf16_that_the_source_has_not_decoded_fails_the_run(weir, format):
    weir.write("input", '{"n":1}\n'.encode("utf-16"))
    assert 'encoding = "UTF-16"' in weir.run(reading(weir, format, most=1), exit=1).stderr


@pytest.mark.parametrize("steps", [
    [('{"n":1}\n{"n"', [A]), (":3}", [C]), ('\n{"cut":\n{"n":1}\n', [A]), ('{"cut":[\n{"n":3}\n', [C])],
    [('{\n "n": 1\n}', [A]), ('\n{\n "n": 3\n}\n', [C])],
    [('[{"n":1}', [A]), (',{"n":3},', [C])],
])
def test_a_live_record_leaves_as_soon_as_it_is_whole(weir, steps):
    check_live(weir, "json", steps)
