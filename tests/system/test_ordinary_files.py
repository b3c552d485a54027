"""Files as people, Windows, word processors and spreadsheets save them: the clean file's result, or the cause."""
import re

import pytest

from codec import read, read_every_way
from harness import jsonl, pipeline

STOPS = [{"stop": "Köln, Dom", "line": "M41", "n": 3}, {"stop": "Zoo", "line": None, "n": -1.5}]
TABLE = 'stop,line,n\n"Köln, Dom",M41,3\nZoo,,-1.5\n'
SPACED = 'n, stop, line\n3, "Köln,\nDom" , M41 \n-1.5,\tZoo, \n'
WORKBOOK = b"PK\3\4\x14\0\6\0\x08\0\0\0!\0\xdf\xa4\xd2lZ\1\0\0[Content_Types].xml"
SCRIPT = '-- für Köln\nreturn function(r)\n  if r.stop == "Köln, Dom" and r.n > -2 then return r end\nend\n'


def curly(text, quote='"', marks="“”"):
    return re.sub(f"{quote}([^{quote}]*){quote}", rf"{marks[0]}\1{marks[1]}", text)


def test_a_header_with_a_space_after_each_separator_has_such_rows(weir):
    records = [{"n": 3, "stop": "Köln,\nDom", "line": "M41"}, {"n": -1.5, "stop": "Zoo", "line": None}]
    assert read_every_way(weir, "csv", SPACED) == (jsonl(records), [])


@pytest.mark.parametrize("content, options, record", [
    ("a, b\n1, 2\n", "trim_cells = false;", {"a": 1, "b": " 2"}),
    ("a, b,c\n1, 2,3\n", "", {"a": 1, "b": " 2", "c": 3}),
    ('a,b\n 1 , " x"\n', "trim_cells = true;", {"a": 1, "b": " x"}),
    ("1, 2\n", 'trim_cells = true; columns = ["a", "b"];', {"a": 1, "b": 2}),
])
def test_trim_has_the_last_word(weir, content, options, record):
    weir.write("in.csv", content)
    weir.run(pipeline(input="in.csv", source=options))
    assert weir.records() == [record]


def test_a_spaced_row_that_is_too_long_costs_only_itself(weir):
    out, rejected = read(weir, "csv", 'a, b\n1, "' + "x\n" * 900 + '"\n2, y\n', 'max_record = "1KB";', most=97)
    assert (out, len(rejected)) == (jsonl([{"a": 2, "b": "y"}]), 1)


@pytest.mark.parametrize("name, content, cause", [
    ("in.xlsx", WORKBOOK, "save its sheet as CSV"),
    ("in.csv", WORKBOOK, "save its sheet as CSV"),
    ("in.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "save its sheet as CSV"),
    ("in.csv", TABLE.encode("utf-16-le"), "UTF-16LE"),
], ids=["xlsx", "renamed", "xls", "unmarked"])
def test_input_that_is_no_text_fails_the_run(weir, name, content, cause):
    weir.write(name, content)
    assert cause in weir.run(pipeline(input=name), exit=1).stderr


def test_a_json_error_names_the_slip(weir):
    slips = {'{"a":1,}': "a trailing comma", '{"a":[1, ]}': "a trailing comma", "// May": "a comment",
             "{'a':1}": "a single quote", "{“a”:1}": "a curly quote", '{"a":\xa01}': "a no-break space",
             '{"a":−1}': "a long dash", '{\0"a":1}': "a NUL, as in UTF-16"}
    _, rejected = read(weir, "json", "".join(f"{{}}\n{line}\n" for line in slips))
    assert [error.split("; there is ")[-1] for _, _, error in rejected] == list(slips.values())


def test_a_spreadsheets_times_are_refused_with_their_cause(weir):
    weir.write("in.csv", "stop,at\nZoo,45413.3333\nTotal,\nDom,01/05/2024 08:00\n")
    weir.run(pipeline(input="in.csv", source='time = "at";'), exit=3)
    days, total, slashes = (entry["error"] for entry in weir.rejected())
    assert "count of days" in days and "is empty" in total and "time_format" in slashes


def test_the_rows_that_a_table_loses_are_explained(weir):
    weir.write("t.csv", TABLE.encode("cp1252"))
    weir.write("in.jsonl", [{"stop": "Zoo"}])
    table = 'tables = { t = { use = "file"; path = "t.csv"; key = "stop"; }; };'
    assert "t.csv:2: the record is not UTF-8" in weir.run(table + pipeline('l = { use = "lookup"; table = "t"; };'),
                                                          exit=3).stderr
    assert weir.records() == STOPS[1:]


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_line_ends_change_no_test_file(weir, line_end):
    weir.write("a.test", """# Two lines
        stage = { use = "filter"; where = "true"; };
        cases = ( { name = "a"; steps = ( { send = { text = "a\nb"; }; }, { expect_file = "a.json"; } ); } );
        """.replace("\n", line_end))
    weir.write("a.json", '\ufeff{"text": "a\\nb"}' + line_end)
    assert "ok 1" in weir.command("test").stdout
    weir.write("a.json", '{"text": "a\\nb"}'.encode("utf-16"))
    assert "save it as UTF-8" in weir.command("test", exit=2).stderr


FILTER = pipeline("""f = { use = "filter"; where = "line == 'M41' or n < -2"; };""")


@pytest.mark.parametrize("conf, words", [
    (curly(FILTER), "conf:1: “file” holds a curly quote"),
    (FILTER.replace('"file"', '"file”', 1), "conf:1: a closing quote seems to be missing, or is a curly one"),
    (FILTER.replace("sinks =", "sinks\xa0="), "conf:3: sinks\xa0 holds a no-break space"),
    (FILTER.replace("sinks", "\u200bsinks"), "an invisible character"),
    (curly(FILTER, "'", "‘’"), "conf:2: f: where: a curly quote"),
    (FILTER.replace("-2", "–2"), "conf:2: f: where: a curly quote, long dash"),
    (pipeline('s = { use = "./S.LUA"; };'), "ends in .lua or .so"),
], ids=["curly", "closing", "space", "invisible", "expression", "dash", "case"])
def test_a_pasted_pipeline_is_refused_with_its_cause(weir, conf, words):
    assert words in weir.run(conf, exit=2).stderr


@pytest.mark.parametrize("name", ["s.lua", "module.lua"])
@pytest.mark.parametrize("script, words", [
    (SCRIPT.encode("cp1252"), ":3: this is not UTF-8"),
    (SCRIPT.encode("utf-16"), ":1: this is not UTF-8"),
    (curly(SCRIPT), ":3: a curly quote"),
    (SCRIPT.replace("  if", "\xa0\xa0if"), ":3: a curly quote, long dash or no-break space"),
], ids=["windows-1252", "utf-16", "curly", "space"])
def test_a_script_in_another_encoding_is_refused_with_its_cause(weir, name, script, words):
    weir.write("s.lua", 'return require("module")')
    weir.write(name, script)
    assert name + words in weir.run(pipeline('s = { use = "./s.lua"; };'), exit=2).stderr


def test_a_scripts_comments_and_strings_may_hold_anything(weir):
    weir.write("in.jsonl", STOPS)
    script = ('local _ = "“\xa0–”"\n' + SCRIPT).replace("\n", "\r\n")
    weir.write("s.lua", b"\xef\xbb\xbf-- f\xfcr\r\n" + script.encode())
    weir.run(pipeline('s = { use = "./s.lua"; };'))
    assert weir.records() == STOPS[:1]
