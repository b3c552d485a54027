"""The file source, reading to the end."""
import gzip
import os
import random
import resource
import subprocess

import pytest

from harness import PATIENCE, T0, eventually, jsonl, pipeline

RECORDS = [{"n": n, "text": f"Müller {n * n}"} for n in range(30000)]


def zstd(data):
    return subprocess.run(["zstd", "-1"], input=data, capture_output=True, check=True).stdout


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))


def test_a_glob_is_read_in_order_of_name(weir):
    weir.write("in/b.csv", "y,x\n4,3\n")
    weir.write("in/a.csv", "x,y\n1,2")
    weir.write("in/empty.csv", "")
    weir.write("in/folder.csv/c.csv", "x,y\n5,6\n")
    weir.run(pipeline(input="in/*.csv"))
    assert weir.records() == [{"x": 1, "y": 2}, {"y": 4, "x": 3}]


def test_a_later_file_is_not_late(weir):
    for name in "abcd":
        weir.write(f"in-{name}.jsonl", [{"ts": T0 + second * 1000} for second in range(120)])
    weir.run(pipeline('w = { use = "window"; size = "1m"; aggregate = { n = "count()"; }; };',
                      source='time = "ts"; out_of_order = "1s";', input="in-*.jsonl"))
    assert [record["n"] for record in weir.records()] == [240, 240]


def test_an_error_names_its_file_and_line(weir):
    weir.write("in-a.jsonl", "{}\n{}\n")
    weir.write("in-b.jsonl", "{}\nbroken\n")
    weir.run(pipeline(input="in-*.jsonl"), exit=3)
    assert [entry["where"].endswith("in-b.jsonl:2") for entry in weir.rejected()] == [True]


def test_names_that_look_like_patterns(weir):
    weir.write("a[1] {b}/export [1].jsonl", [{"n": 1}])
    weir.write("a[1] {b}/export 1.jsonl", [{"n": 2}])
    weir.command("run", weir.write("a[1] {b}/pipeline.conf", pipeline(input="export [1].jsonl")))
    assert weir.records("a[1] {b}/out.jsonl") == [{"n": 1}]


@pytest.mark.parametrize("path, cause", [
    ("in.jsonl", "No such file"), ("*.csv", "no file matches"), ("folder", "is a folder")])
def test_missing_input_fails_and_leaves_the_old_output(weir, path, cause):
    weir.write("folder/a.jsonl", "")
    weir.write("out.jsonl", "old\n")
    stderr = weir.run(pipeline(input=path), exit=1).stderr
    assert path in stderr and cause in stderr
    assert weir.text() == "old\n" and not list(weir.folder.glob(".*"))


@pytest.mark.parametrize("follow", ["false", "true"])
def test_thousands_of_files_need_few_descriptors(weir, follow):
    for n in range(2000):
        weir.write(f"in/{n}.jsonl", [{"n": n}])
    process = weir.start(pipeline(input="in/*.jsonl", source=f"follow = {follow};"), preexec_fn=few_descriptors)
    eventually(lambda: len(weir.records()) >= 2000 or process.poll(), "every file")
    assert sorted(record["n"] for record in weir.records()) == list(range(2000)), weir.text("stderr")


@pytest.mark.parametrize("extension, pack", [("gz", gzip.compress), ("zst", zstd)])
class TestCompressed:
    def test_members_follow_each_other(self, weir, extension, pack):
        data = jsonl(RECORDS).encode()
        weir.write(f"in.jsonl.{extension}", pack(data[:1001]) + pack(data[1001:]))
        weir.run(pipeline(input=f"in.jsonl.{extension}"))
        assert weir.records() == RECORDS

    def test_the_format_and_encoding_lie_beneath(self, weir, extension, pack):
        weir.write(f"in.csv.{extension}", pack("a\né\n".encode("utf-16")))
        weir.run(pipeline(input=f"in.csv.{extension}"))
        assert weir.records() == [{"a": "é"}]

    @pytest.mark.parametrize("damage", [lambda data: data[:-3], lambda data: data + b"rubbish"])
    def test_damage_fails_the_run(self, weir, extension, pack, damage):
        weir.write(f"in.jsonl.{extension}", damage(pack(jsonl(RECORDS[:100]).encode())))
        assert f"in.jsonl.{extension}" in weir.run(pipeline(input=f"in.jsonl.{extension}"), exit=1).stderr
        assert not (weir.folder / "out.jsonl").exists()


@pytest.mark.parametrize("codec, mark, option", [
    ("cp1252", "", "WINDOWS-1252"), ("utf-16-le", "", "UTF-16LE"), ("utf-16-be", "\ufeff", "UTF-16"),
    ("utf-16-le", "\ufeff", "UTF-8"), ("utf-32-le", "\ufeff", "UTF-8"), ("utf-8", "\ufeff", "latin1"),
])
def test_encodings(weir, codec, mark, option):
    weir.write("in.jsonl", (mark + jsonl(RECORDS)).encode(codec))
    weir.run(pipeline(source=f'encoding = "{option}";'))
    assert weir.records() == RECORDS


@pytest.mark.parametrize("encoding, content", [
    ("WINDOWS-1252", b"a\n\x81\nb\n"),
    ("UTF-16LE", "a\n\ud800\nb\n".encode("utf-16-le", "surrogatepass")),
    ("UTF-16LE", "a\nb\n".encode("utf-16-le") + b"c"),
])
def test_a_bad_character_costs_only_its_record(weir, encoding, content):
    weir.write("in.txt", content)
    weir.run(pipeline(input="in.txt", source=f'encoding = "{encoding}";'), exit=3)
    assert weir.records() == [{"line": "a"}, {"line": "b"}] and len(weir.rejected()) == 1


@pytest.mark.parametrize("encoding", ["klingon", "", "latin1//IGNORE"])
def test_an_unknown_encoding_is_a_mistake(weir, encoding):
    assert "unknown encoding" in weir.run(pipeline(source=f'encoding = "{encoding}";'), exit=2).stderr


def test_standard_input_may_be_compressed_and_come_in_pieces(weir):
    records = [{"text": "🚌" * n} for n in range(40)]
    data, rng = gzip.compress(jsonl(records).encode("utf-16")), random.Random(1)
    process = weir.start(pipeline(input="-"), stdin=subprocess.PIPE)
    while data:
        data = data[os.write(process.stdin.fileno(), data[:rng.randint(1, 3)]):]
    process.communicate(timeout=PATIENCE)
    assert weir.records() == records


def test_standard_input_may_be_a_file(weir):
    with open(weir.write("in.jsonl", RECORDS)) as file:
        assert weir.start(pipeline(input="-"), stdin=file).wait(PATIENCE) == 0
    assert weir.records() == RECORDS


def test_a_silent_pipe_does_not_hold_up_a_stop(weir):
    process = weir.start(pipeline(input="-", source="follow = true;"), stdin=subprocess.PIPE)
    os.write(process.stdin.fileno(), b'{"n":1}\n')
    eventually(weir.records, "the record")
    weir.stop(process)


def test_a_named_pipe_ends_with_its_writer(weir):
    os.mkfifo(weir.folder / "pipe")
    process = weir.start(pipeline(input="pipe"))
    weir.write("pipe", RECORDS)
    assert process.wait(PATIENCE) == 0 and weir.records() == RECORDS


def test_a_followed_named_pipe_outlasts_its_writers(weir):
    os.mkfifo(weir.folder / "pipe")
    process = weir.start('checkpoint = "10ms";' + pipeline(input="pipe", source="follow = true;"))
    for n in (1, 2):
        weir.write("pipe", [{"n": n}])
        eventually(lambda: len(weir.records()) == n, "the record")
    weir.stop(process)


def test_a_named_pipe_ends_beside_an_endless_source(weir):
    os.mkfifo(weir.folder / "pipe")
    conf = pipeline(input="pipe", source='format = "lines";', output="-", sink='from = ["input", "other"];')
    other = 'sources = { other = { use = "generate"; count = 0; follow = true; };'
    with open(weir.folder / "out.jsonl", "w") as out:
        weir.start(conf.replace("sources = {", other), stdout=out)
    weir.write("pipe", "no line end")
    assert eventually(weir.records, "the last line") == [{"line": "no line end"}]


def stop_midway(weir, path):
    """Reads from `path` until standard output is full, and stops there."""
    conf = pipeline(input=path).replace("sinks = {", 'sinks = { echo = { use = "file"; path = "-"; };')
    process = weir.start(conf, "--threads", 1, stdout=subprocess.PIPE)
    process.stdout.read(1)
    process.terminate()
    process.communicate(timeout=PATIENCE)
    assert process.returncode == 0 and not (weir.folder / "out.jsonl").exists()


LONG = jsonl({"n": n, "text": "é" * 2000} for n in range(8000))


@pytest.mark.parametrize("encode", [
    str.encode, lambda text: gzip.compress(text.encode(), 1), lambda text: zstd(text.encode("utf-16"))],
    ids=["plain", "gzip", "zstd and UTF-16"])
def test_a_stopped_run_reads_on(weir, encode):
    weir.write("in-a.jsonl", [{"first": 1}])
    weir.write("in-b.jsonl", encode(LONG))
    weir.write("in-c.jsonl", [{"last": 1}])
    stop_midway(weir, "in-*.jsonl")
    assert "first" not in weir.run().stdout
    assert weir.text() == jsonl([{"first": 1}]) + LONG + jsonl([{"last": 1}])


@pytest.mark.parametrize("change", [
    lambda weir: weir.write("in-a.jsonl", LONG.replace("1", "2")),
    lambda weir: weir.append("in-a.jsonl", [{"n": 0}]),
    lambda weir: weir.write("in-0.jsonl", [{"n": 0}]),
], ids=["rewritten", "grown", "a new match"])
def test_input_that_changed_under_a_checkpoint_is_noticed(weir, change):
    weir.write("in-a.jsonl", LONG)
    stop_midway(weir, "in-*.jsonl")
    change(weir)
    stderr = weir.run(exit=1).stderr
    assert "has changed" in stderr and "--fresh" in stderr
    weir.run(None, "--fresh")
    assert weir.text() == "".join(path.read_text() for path in sorted(weir.folder.glob("in-*")))
    assert not list(weir.folder.glob(".*"))


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 10)], ids=["removed", "cut short"])
def test_a_stopped_run_does_not_resume_without_its_hidden_output(weir, harm):
    weir.write("in.jsonl", LONG)
    stop_midway(weir, "in.jsonl")
    [hidden] = weir.folder.glob(".weir-*")
    harm(hidden)
    assert "--fresh" in weir.run(exit=1).stderr and not (weir.folder / "out.jsonl").exists()


def test_a_glob_leaves_out_the_pipelines_own_output(weir):
    weir.write("a.jsonl", RECORDS[:2])
    weir.run(pipeline(input="*.jsonl"))
    assert "out.jsonl is not read" in weir.run().stderr
    assert weir.records() == RECORDS[:2]


def test_a_followed_glob_leaves_out_the_pipelines_own_output(weir):
    process = weir.start('checkpoint = "20ms";' + pipeline(source="follow = true;", input="*.jsonl"))
    for count in (1, 2, 3):
        weir.write(f"z{count}.jsonl", [RECORDS[count - 1]])
        eventually(lambda: RECORDS[count - 1] in weir.records())
    weir.stop(process)
    assert weir.records() == RECORDS[:3]


def test_a_glob_with_no_extension_takes_the_format_of_its_matches(weir):
    weir.write("exports/a.csv", "n\n1\n")
    weir.write("exports/b.csv.gz", gzip.compress(b"n\n2\n"))
    weir.run(pipeline(input="exports/*"))
    assert weir.records() == [{"n": 1}, {"n": 2}]
