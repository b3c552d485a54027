"""The lines format."""
from codec import check_live, read, read_every_way
from harness import jsonl, pipeline


def lines(*texts):
    return jsonl({"line": text} for text in texts)


def test_each_line_is_a_record(weir):
    assert read_every_way(weir, "lines", '\ufeffa "b"\r\n\n 12 \né') == (lines('a "b"', " 12 ", "é"), [])


def test_empty_lines_can_be_kept(weir):
    assert read_every_way(weir, "lines", "a\n\r\nb\n", "keep_empty = true;") == (lines("a", "", "b"), [])


def test_a_bad_line_costs_only_itself(weir):
    for most in (None, 50):
        out, rejected = read(weir, "lines", b"a\n\xff\n" + b"x" * 3000 + b"\nb\n", 'max_record = "1KB";', most)
        assert out == lines("a", "b")
        assert [line for line, _, _ in rejected] == [2, 3]
        assert "encoding" in rejected[0][2] and "max_record" in rejected[1][2]


def test_a_live_line_leaves_at_its_end(weir):
    check_live(weir, "lines", [("a\nb", [{"line": "a"}]), ("c\n", [{"line": "bc"}])])


def test_output_is_the_line_or_the_only_field(weir):
    unfit = [{"a": 1, "b": 2}, {"line": "x\ny"}, {"line": None}, {}]
    weir.write("in.jsonl", [{"n": 1, "line": "a"}, {"only": 1.5}, *unfit, {"line": ["x\n"]}, {"line": ""}])
    weir.run(pipeline(output="out.txt", sink='format = "lines";'), exit=3)
    assert weir.text("out.txt") == 'a\n1.5\n["x\\n"]\n\n'
    assert [entry["record"] for entry in weir.rejected()] == unfit
