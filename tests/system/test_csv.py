"""The csv format."""
import csv
import io
import random

import pytest

from codec import check_live, random_text, read, read_every_way, read_from_pipe
from harness import eventually, jsonl, pipeline

STOPS = [{"stop": "Zoo", "line": "M41", "n": 3}, {"stop": "Dom", "line": "X9", "n": 0}]
TABLE = "stop,line,n\nZoo,M41,3\nDom,X9,0\n"


def random_rows(seed, count=4000):
    """Text that is no number, formula or blank, integers, floats and nulls."""
    rng = random.Random(seed)
    return [{"id": n, "a": "t" + random_text(rng), "b": rng.choice([None, rng.uniform(-9, 9), "é" + random_text(rng)]),
             "c": rng.choice([None, rng.randint(-10**12, 10**12), "x" + random_text(rng, 40)])} for n in range(count)]


def write(weir, records, options="", output="out.csv"):
    weir.write("in.jsonl", records)
    weir.run(pipeline(output=output, sink=options))
    return weir.text(output)


@pytest.mark.parametrize("separator, line_end, quoting", [
    (",", "\r\n", csv.QUOTE_MINIMAL), (",", "\n", csv.QUOTE_ALL), (";", "\r\n", csv.QUOTE_MINIMAL),
    ("\t", "\r", csv.QUOTE_NONNUMERIC), ("|", "\r\n", csv.QUOTE_ALL),
])
def test_reads_what_python_writes(weir, separator, line_end, quoting):
    rows, file = random_rows(separator + line_end), io.StringIO()
    writer = csv.DictWriter(file, rows[0], delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writeheader()
    writer.writerows(rows)
    assert len(file.getvalue()) > 128 << 10
    assert read_every_way(weir, "csv", file.getvalue()) == (jsonl(rows), [])
    assert read_from_pipe(weir, "csv", file.getvalue(), separator) == rows


@pytest.mark.parametrize("separator", ",;")
def test_python_reads_what_is_written(weir, separator):
    rows = random_rows(separator)
    rows[-1]["late"] = "x"
    text = write(weir, rows, f'separator = "{separator}";')
    assert list(csv.DictReader(io.StringIO(text, newline=""), delimiter=separator)) == [
        {name: "" if row.get(name) is None else str(row[name]) for name in rows[-1]} for row in rows]


@pytest.mark.parametrize("content", [
    "\ufeff" + TABLE.replace("\n", "\r\n"),
    TABLE.replace("\n", "\r").rstrip(),
    "\n,,\n" + TABLE.replace("\n", '\n\n,,\n  \n"","",""\n,\n'),
    TABLE.replace("\n", ",\n"),
    TABLE.replace("stop,line,n", ' stop , "line" ,\tn'),
    "sep=;\n" + TABLE.replace(",", ";"),
    "sep=:\r\n" + TABLE.replace(",", ":"),
    "Report\n" + TABLE,
    "Riders in May,,\n,,\n" + TABLE,
    "Riders, May 2024\n" + TABLE,
    "Riders, by stop, May 2024\n" + TABLE,
    "Riders, by stop, by line, May\n" + TABLE,
    '"Riders, May",,\nAcme, Inc.\n2024-05-01\n\n' + TABLE,
    "Riders, May;;\nCreated by:;Anna;\n" + TABLE.replace(",", ";"),
    'The "May" report\n' + TABLE.replace(",", "\t"),
])
def test_the_way_a_table_is_saved_changes_nothing(weir, content):
    assert read_every_way(weir, "csv", content) == (jsonl(STOPS), [])


@pytest.mark.parametrize("content, records", [
    ("", []),
    ("a,b", []),
    ("Empty export\na,b\n", []),
    ("name\nAnna\nBob", [{"name": "Anna"}, {"name": "Bob"}]),
    ('first name\n\nAnna\n""\n"Lee, Bo"\n', [{"first name": name} for name in ("Anna", None, "Lee, Bo")]),
    ("Riders in May\nn\n1\n", [{"n": 1}]),
    ("Report\nname,city\nAnna,Bonn\n", [{"name": "Anna", "city": "Bonn"}]),
    ("Riders by year\nstop,2023,2024\nZoo,1,2\n", [{"stop": "Zoo", "2023": 1, "2024": 2}]),
    ("a, b\nx,y\np,1\n", [{"a": "x", "b": "y"}, {"a": "p", "b": 1}]),
    ("Weight, kg;Price, EUR\n1,5;2,5\n", [{"Weight, kg": 1.5, "Price, EUR": 2.5}]),
    ("a,b|c,d\n1,x,2\n", [{"a": 1, "b|c": "x", "d": 2}]),
    (",v\nx,y\nz,w\n", [{"column_1": "x", "v": "y"}, {"column_1": "z", "v": "w"}]),
    ("a,a,,a_2,a\n1,2,3,4,5\n", [{"a": 1, "a_3": 2, "column_3": 3, "a_2": 4, "a_4": 5}]),
    ("a,b,\n1,2,\n3,4,5\n6,7\n", [{"a": 1, "b": 2}, {"a": 3, "b": 4, "column_3": 5}, {"a": 6, "b": 7}]),
    ('"a\nb","say ""c"""\n1,2\n', [{"a\nb": 1, 'say "c"': 2}]),
    ('a,b\n5" disk,1\n3" disk,"x\ny"\n', [{"a": '5" disk', "b": 1}, {"a": '3" disk', "b": "x\ny"}]),
])
def test_headers(weir, content, records):
    assert read_every_way(weir, "csv", content) == (jsonl(records), [])


def test_options_settle_what_cannot_be_told(weir):
    content = "by,Anna\n\nx;y,z\n1;2,3\n"
    assert read(weir, "csv", content, 'header_line = 3; separator = ",";') == (jsonl([{"x;y": "1;2", "z": 3}]), [])


NUMBERS = ["0", "-0", "14", "-3", "52.520000", "1e-05", "2E+3", "1.5E3", "123456789012345678901234567890"]
CODES = ["007", "+49", "12E3", "1e5", "1.", ".5", "-", "-x", "00.5", "1.2.3", " 1", "1 ", "0x1F", "2024-05-01", "true"]


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("separator", ",;")
def test_only_json_numbers_are_numbers(weir, separator, quote):
    content = f"k{separator}v\n" + "".join(f"x{separator}{quote}{cell}{quote}\n" for cell in NUMBERS + CODES)
    values = NUMBERS + [f'"{code}"' for code in CODES]
    assert read(weir, "csv", content) == ("".join(f'{{"k":"x","v":{value}}}\n' for value in values), [])


@pytest.mark.parametrize("options, values", [
    ("", '52.50 -0.5 1234.5 1.234 1.5E-3 "01,5" "1,2,3" "12.34,5" "1," "1.234.567"'),
    ('decimal = ",";', '52.50 -0.5 1234.5 1234 1.5E-3 "01,5" "1,2,3" "12.34,5" "1," 1234567'),
    ('decimal = ".";', '"52,50" "-0,5" "1.234,5" 1.234 "1,5E-3" "01,5" "1,2,3" "12.34,5" "1," "1.234.567"'),
])
def test_decimal_commas(weir, options, values):
    cells = '52,50 "-0,5" 1.234,5 1.234 1,5E-3 01,5 1,2,3 12.34,5 1, 1.234.567'.split()
    out, _ = read(weir, "csv", "k;v\n" + "".join(f"x;{cell}\n" for cell in cells), options)
    assert out == "".join(f'{{"k":"x","v":{value}}}\n' for value in values.split())


def test_a_point_among_decimal_commas_is_pointed_out(weir):
    weir.write("in.csv", "a;b\n1,5;1.234\n")
    assert 'decimal = ","' in weir.run(pipeline(input="in.csv")).stderr


@pytest.mark.parametrize("bad, reason", [
    (b"1", "1 cell but"), (b"1,2,3", "3 cells"), (b"1,2,", "3 cells"), (b"x,y,z", "3 cells"), (b'1,"open', "quote"),
    (b'"5" disk,1', "quote"), (b"1,M\xfcller", "encoding"), (b'1,"\xe9"', "encoding"),
])
@pytest.mark.parametrize("after", [b"p,q\nr,s\n", b'"p","q"\n"r","s"\n'])
def test_a_bad_row_costs_only_itself(weir, bad, reason, after):
    out, [(line, _, error)] = read(weir, "csv", b"a,b\n" + bad + b"\n" + after)
    assert (out, line) == (jsonl([{"a": "p", "b": "q"}, {"a": "r", "b": "s"}]), 2)
    assert reason in error


def test_lines_are_counted_through_titles_and_cells(weir):
    _, rejected = read_every_way(weir, "csv", 'Title\r\n\r\na,b\r\n1,"x\r\ny"\r\n\r\n2\r\n')
    assert [(line, raw) for line, raw, _ in rejected] == [(7, "2")]


def test_an_unclosed_quote_costs_one_row_beyond_max_record(weir):
    out, rejected = read_every_way(weir, "csv", 'a,b\n1,"open\n' + "2,x\n" * 2000, 'max_record = "1KB";')
    assert (out, [raw for _, raw, _ in rejected]) == (jsonl([{"a": 2, "b": "x"}] * 2000), ['1,"open'])


def test_a_long_cell_may_look_like_rows(weir):
    cell = "1,2\n" * 80000
    assert read(weir, "csv", f'a,b\n1,"{cell}"\n2,x\n') == (jsonl([{"a": 1, "b": cell}, {"a": 2, "b": "x"}]), [])


@pytest.mark.parametrize("cell", ["x" * 3000, '"' + 'say ""x""\n' * 300 + '"'], ids=["bare", "quoted"])
def test_a_row_that_is_too_long_costs_only_itself(weir, cell):
    for most in (None, 1, 97):
        out, [(_, _, error)] = read(weir, "csv", f"a,b\n1,2\n3,{cell}\n5,6\n", 'max_record = "1KB";', most)
        assert out == jsonl([{"a": 1, "b": 2}, {"a": 5, "b": 6}])
        assert "max_record" in error


@pytest.mark.parametrize("seed", range(6))
def test_noise_reads_the_same_however_it_is_cut(weir, seed):
    noise = random.Random(seed).choices(['"', '""', ",", ",", "\n", "\r\n", " ", "x", "1", ',"', '",'], k=2500)
    out, rejected = read_every_way(weir, "csv", "a,b\n1,2\n" + "".join(noise))
    assert out and rejected


def test_a_live_row_leaves_as_soon_as_it_is_whole(weir):
    check_live(weir, "csv", [("Title\na,b\nx,y\n1,", [{"a": "x", "b": "y"}]), ('"p\nq"\r', [{"a": 1, "b": "p\nq"}])])


def test_an_endless_run_gives_up_on_a_quote_when_rows_go_by(weir):
    weir.write("in.csv", 'a,b\n0,x\n1,"open\n' + "2,x\n" * 5000)
    weir.start(pipeline(input="in.csv", source="follow = true;"))
    eventually(lambda: len(weir.records()) == 5001, "the rows after the quote")


def test_an_endless_run_does_not_wait_for_a_second_column(weir):
    weir.write("in.csv", "name\nAnna\n")
    weir.start(pipeline(input="in.csv", source="follow = true;"))
    eventually(lambda: weir.records() == [{"name": "Anna"}], "the record")


@pytest.mark.parametrize("records, options, text", [
    ([], "", ""),
    ([], 'columns = ["a", "b"];', "a,b\n"),
    ([{"a": 1, "b": 2}, {"b": 3}], "header = false;", "1,2\n,3\n"),
    ([{"a": 1, "b": 2}], 'header = false; columns = ["b"];', "2\n"),
    ([{"a": 1, "b": 'x,"y"'}, {"b": True, "a": -2}, {"c": {"d": [1]}}], "",
     'a,b,c\n1,"x,""y""",\n-2,true,\n,,"{""d"":[1]}"\n'),
    ([{"a": 1, "b": 2, "gps": {"lat": 5}}, {"a": 3}], 'columns = ["gps.lat", "a"];', "gps.lat,a\n5,1\n,3\n"),
    ([{"a": None}, {"a": 1}], "", 'a\n""\n1\n'),
    ([{"a": 1.5, "b": "1.5"}], 'decimal = ","; separator = ";";', "a;b\n1,5;1.5\n"),
    ([{"a": 1.5, "b": 2}], 'decimal = ",";', 'a,b\n"1,5",2\n'),
    ([{"a;b": 1}], "", '"a;b"\n1\n'),
    ([{"=h": v} for v in ("=1+1", "@x", "+a", "-é", "-5 €", "+49", -1e-07, "=a,b")], "",
     "'=h\n'=1+1\n'@x\n'+a\n'-é\n-5 €\n+49\n-1e-07\n\"'=a,b\"\n"),
    ([{"=h": "=1"}], "guard_formulas = false;", "=h\n=1\n"),
    ([{"t": "2024-05-01T08:00:00" + tail} for tail in (".000Z", ".250Z", "Z", "+02:00", "Zoo")], "excel = true;",
     "\ufefft\n2024-05-01 08:00:00\n2024-05-01 08:00:00.250\n2024-05-01 08:00:00\n2024-05-01T08:00:00+02:00\n"
     "2024-05-01T08:00:00Zoo\n"),
])
def test_output(weir, records, options, text):
    assert write(weir, records, options) == text


def test_tsv_output_has_tabs(weir):
    assert write(weir, [{"a": "x,y", "b": "p\tq"}], output="out.tsv") == 'a\tb\nx,y\t"p\tq"\n'


def test_rows_written_before_a_field_appeared_are_padded(weir):
    text = write(weir, [{}] * 50000 + [{"a": None}, {"a": "x\n,"}] * 20000 + [{"b": 1}])
    assert text == "a,b\n" + ",\n" * 50000 + ',\n"x\n,",\n' * 20000 + ",1\n"


def test_nan_is_an_empty_cell(weir):
    weir.write("in.jsonl", [{"a": 0}])
    weir.run(pipeline('s = { use = "set"; fields = { b = "a / a"; c = "0.1 + 0.2"; }; };', output="out.csv"))
    assert weir.text("out.csv") == "a,b,c\n0,,0.30000000000000004\n"


@pytest.mark.parametrize("before, after", [("", "a,'=b\n1,2\n3,\n"), ("'=b;a\n8;9\n", "'=b;a\n8;9\n2;1\n;3\n")])
def test_an_endless_run_keeps_to_its_first_header(weir, before, after):
    weir.write("in.jsonl", [{"a": 1, "=b": 2}, {"a": 0, "more": 0}, {"a": 3}])
    if before:
        weir.write("out.csv", before)
    process = weir.start(pipeline(source="follow = true;", output="out.csv"))
    eventually(lambda: "3" in weir.text("out.csv"), "the last row")
    weir.stop(process)
    assert weir.text("out.csv") == after
    [rejection] = weir.rejected()
    assert '"more"' in rejection["error"] and rejection["record"] == {"a": 0, "more": 0}


@pytest.mark.parametrize("text, rows, errors", [
    ("Zoo,3\nDom,4", [["Zoo", 3], ["Dom", 4]], []),
    ("\ufeff\r\nZoo\t3\r\n", [["Zoo", 3]], []),
    ("Zoo;1,5\n", [["Zoo", 1.5]], []),
    ("Zoo,east; west\n", [["Zoo", "east; west"]], []),
    ('"Zoo|Dom",3\n', [["Zoo|Dom", 3]], []),
    ("stop,n\nZoo,3\n", [["Zoo", 3]], []),
    ("Zoo;3;4\nDom;4\n", [["Dom", 4]], ["the row has 3 cells but `columns` has 2"]),
    ("x" * 99 + "\nDom,4\n", [["Dom", 4]], ["longer than 50 bytes"]),
    ("", [], []),
])
def test_columns_name_input_with_no_header(weir, text, rows, errors):
    weir.write("in.csv", text)
    weir.run(pipeline(input="in.csv", source='columns = ["stop", "n"]; max_record = "50B";'), exit=3 if errors else 0)
    assert weir.records() == [{"stop": stop, "n": n} for stop, n in rows]
    assert len(weir.rejected()) == len(errors)
    assert all(error in rejection["error"] for error, rejection in zip(errors, weir.rejected()))


def test_output_with_no_header_keeps_to_the_first_record(weir):
    weir.write("in.jsonl", [{"a": 1}, {"a": 2, "b": 3}])
    weir.run(pipeline(output="out.csv", sink="header = false;"), exit=3)
    assert weir.text("out.csv") == "1\n" and "`columns`" in weir.rejected()[0]["error"]


def test_output_with_no_header_is_added_to(weir):
    weir.write("out.csv", "Alt,U1,9\n")
    weir.write("in.jsonl", STOPS)
    process = weir.start(pipeline(output="out.csv", source="follow = true;", sink="header = false;"))
    eventually(lambda: weir.text("out.csv") == "Alt,U1,9\nZoo,M41,3\nDom,X9,0\n")
    weir.stop(process)


@pytest.mark.parametrize("source, sink, named", [
    ('separator = ";;";', "", "separator"), ("", 'separator = "\\"";', "separator"), ('decimal = "x";', "", "decimal"),
    ("excel = true;", "", "excel"), ("", 'columns = ["a", "a"];', "twice"),
    ("header = false;", "", "needs `columns`"), ('columns = ["a"]; header_line = 2;', "", "no header"),
    ('columns = ["a"]; header = true;', "", "no header"),
])
def test_mistakes(weir, source, sink, named):
    weir.write("in.csv", TABLE)
    assert named in weir.run(pipeline(input="in.csv", output="out.csv", source=source, sink=sink), exit=2).stderr
