"""The file sink."""
import gzip
import os
import resource
import signal
import subprocess

import pytest

from harness import PATIENCE, T0, eventually, jsonl, pipeline

RECORDS = [{"n": n} for n in range(10, 100)]  # of 9 bytes each


def endless(checkpoint="10ms", **options):
    return f'checkpoint = "{checkpoint}";\n' + pipeline(source="follow = true;", **options)


def with_echo(conf):
    """Adds a sink that shows at once how far the run has come."""
    return conf.replace("sinks = {", 'sinks = { echo = { use = "file"; path = "echo.jsonl"; exactly_once = false; };')


def tree(weir, folder="out"):
    return {str(path.relative_to(weir.folder / folder)): path.read_text()
            for path in (weir.folder / folder).rglob("*") if path.is_file()}


def temporary_files(weir):
    return [*weir.folder.rglob(".*"), *weir.folder.rglob("staged-*")]


def write(weir, records, follow, **options):
    """Runs until the sink has had all the records."""
    weir.write("in.jsonl", records)
    if follow:
        weir.write("echo.jsonl", "")
        process = weir.start(with_echo(endless(**options)), "--fresh")
        eventually(lambda: len(weir.records("echo.jsonl")) == len(records) or process.poll(), "the records")
        weir.stop(process)
    else:
        weir.run(pipeline(**options))
    assert not temporary_files(weir)


both_ways = pytest.mark.parametrize("follow", [False, True], ids=["ends", "endless"])


def test_the_old_file_stays_until_the_end(weir):
    weir.write("out.jsonl", "old\n").chmod(0o600)
    process = weir.start('checkpoint = "1ms";' + with_echo(pipeline(input="-")), stdin=subprocess.PIPE)
    os.write(process.stdin.fileno(), jsonl(RECORDS).encode())
    eventually(lambda: weir.records("echo.jsonl") == RECORDS, "the records")
    assert weir.text() == "old\n"
    process.communicate(timeout=PATIENCE)
    assert weir.records() == RECORDS and not temporary_files(weir)
    assert (weir.folder / "out.jsonl").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("options, content", [("", ""), ('columns = ["a", "b"];', "a,b\n")])
def test_no_records_give_an_empty_file(weir, options, content):
    weir.write("out.csv", "old\n")
    write(weir, [], False, output="out.csv", sink=options)
    assert weir.text("out.csv") == content
    assert weir.run(pipeline(output="-", sink=f'format = "csv"; {options}')).stdout == content


def test_a_file_may_be_rewritten_in_place(weir):
    write(weir, RECORDS, False, output="in.jsonl", transforms='f = { use = "filter"; where = "n < 12"; };')
    assert weir.records("in.jsonl") == RECORDS[:2]


@both_ways
def test_a_link_is_written_through(weir, follow):
    (weir.folder / "out.jsonl").symlink_to(weir.write("store/real.jsonl", ""))
    write(weir, RECORDS, follow)
    assert (weir.folder / "out.jsonl").is_symlink() and weir.records("store/real.jsonl") == RECORDS


def test_two_sinks_cannot_replace_one_file(weir):
    weir.write("in.jsonl", RECORDS)
    conf = pipeline().replace("sinks = {", 'sinks = { twin = { use = "file"; path = "./out.jsonl"; };')
    assert "another sink is writing" in weir.run(conf, exit=1).stderr
    assert not temporary_files(weir)


@pytest.mark.parametrize("follow", ["false", "true"])
@pytest.mark.parametrize("path", ["folder", "in.jsonl/out.jsonl"])
def test_a_path_that_cannot_be_written_fails_at_the_start(weir, follow, path):
    weir.write("in.jsonl", "")
    weir.write("folder/file", "")
    assert path in weir.run(pipeline(source=f"follow = {follow};", output=path), exit=1).stderr


def test_an_endless_run_shows_nothing_before_its_commit(weir):
    weir.write("in.jsonl", RECORDS)
    process = weir.start(with_echo(endless("1h")))
    eventually(lambda: weir.records("echo.jsonl") == RECORDS, "the records")
    assert weir.text() == ""
    weir.stop(process)
    assert weir.records() == RECORDS and not temporary_files(weir)


def test_the_end_of_the_input_commits(weir):
    weir.write("in.jsonl", RECORDS)
    weir.run('checkpoint = "1h";' + pipeline())
    assert weir.records() == RECORDS and not temporary_files(weir)


@pytest.mark.parametrize("once", ["true", "false"])
@pytest.mark.parametrize("name, old, new", [
    ("out.jsonl", '{"old":1}', '{"old":1}\n{"a":1,"b":2}\n'),
    ("out.csv", "b;a\r\n0;0\r\n", "b;a\r\n0;0\r\n2;1\n"),
    ("out.csv", "", "a,b\n1,2\n"),
])
def test_an_existing_file_is_added_to(weir, once, name, old, new):
    weir.write(name, old)
    write(weir, [{"a": 1, "b": 2}], True, output=name, sink=f"exactly_once = {once};")
    assert weir.text(name) == new


@pytest.mark.parametrize("once", ["true", "false"])
def test_a_file_that_is_moved_away_is_begun_anew(weir, once):
    weir.write("in.jsonl", [{"n": 1}])
    weir.stop(wait_for(weir, weir.start(endless(output="out.csv", sink=f"exactly_once = {once};")), "n\n1\n"))
    (weir.folder / "out.csv").rename(weir.folder / "old.csv")
    weir.append("in.jsonl", [{"n": 2}])
    weir.stop(wait_for(weir, weir.start(), "n\n2\n"))


def wait_for(weir, process, text):
    eventually(lambda: len(weir.text("out.csv")) >= len(text), "the output")
    assert weir.text("out.csv") == text
    return process


WIDENING = [{"a": "x\ny" * 20}] * 30000 + [{"b": 1}]
WIDENED = "a,b\n" + ('"' + "x\ny" * 20 + '",\n') * 30000 + ",1\n"


@pytest.mark.parametrize("options", ["", "exactly_once = false;"])
def test_a_late_field_widens_the_header(weir, options):
    write(weir, WIDENING, False, output="out.csv", sink=options)
    assert weir.text("out.csv") == WIDENED


def test_the_header_widens_on_standard_output_too(weir):
    weir.write("in.jsonl", WIDENING)
    assert weir.run(pipeline(output="-", sink='format = "csv";')).stdout == WIDENED
    assert not temporary_files(weir)


def test_the_header_widens_in_a_compressed_file(weir):
    write(weir, WIDENING, False, output="out.csv.gz")
    assert gzip.decompress((weir.folder / "out.csv.gz").read_bytes()).decode() == WIDENED


def test_the_header_widens_in_every_partition(weir):
    write(weir, [{"k": "a"}] + [{"k": "b" * 100}] * 30000 + [{"k": "c", "x": 1}], False, output="out/{k}.csv")
    assert tree(weir)["a.csv"] == "k,x\na,\n"


@pytest.mark.parametrize("extension, magic", [("gz", b"\x1f\x8b"), ("zst", b"\x28\xb5\x2f\xfd")])
def test_a_compressed_file_is_added_to(weir, extension, magic):
    write(weir, [{"a": 1, "b": 2}], True, output=f"out.csv.{extension}")
    write(weir, [{"b": 4, "a": 3}], True, output=f"out.csv.{extension}")
    assert (weir.folder / f"out.csv.{extension}").read_bytes().startswith(magic)
    weir.run(pipeline(input=f"out.csv.{extension}"), "--fresh")
    assert weir.text() == jsonl([{"a": 1, "b": 2}, {"a": 3, "b": 4}])


def test_devices_are_written_and_not_replaced(weir):
    weir.write("in.jsonl", RECORDS)
    os.mkfifo(weir.folder / "pipe")
    process = weir.start(pipeline(output="pipe"))
    assert weir.records("pipe") == RECORDS
    assert process.wait(PATIENCE) == 0 and (weir.folder / "pipe").is_fifo()
    assert weir.run(pipeline(output="/dev/stdout")).stdout == jsonl(RECORDS)


def test_a_sink_that_holds_nothing_may_leave_a_stopped_pipeline(weir):
    write(weir, RECORDS, True)
    weir.append("in.jsonl", [{"n": 0}])
    weir.start(endless())
    eventually(lambda: weir.records() == RECORDS + [{"n": 0}], "the next record")


def test_check_tells_each_guarantee(weir):
    weir.write("pipeline.conf", with_echo(pipeline(output="new/out.jsonl")))
    report = weir.command("check", "pipeline.conf")
    assert "exactly_once is false" in report.stdout + report.stderr
    assert os.listdir(weir.folder) == ["pipeline.conf"]


@both_ways
def test_rolling_by_size(weir, follow):
    write(weir, RECORDS, follow, output="out/n.jsonl", sink='roll_size = "364B";')
    assert tree(weir) == {f"n-00000{part + 1}.jsonl": jsonl(RECORDS[40 * part:][:40]) for part in range(3)}
    write(weir, RECORDS[:1], follow, output="out/n.jsonl", sink='roll_size = "364B";')
    assert len(tree(weir)) == (4 if follow else 1)
    assert tree(weir)[max(tree(weir))] == jsonl(RECORDS[:1])


@pytest.mark.parametrize("interval, files", [("1ms", ["n\n1\n", "n\n2\n"]), ("1h", ["n\n1\n2\n"])])
def test_rolling_by_time_outlasts_a_restart(weir, interval, files):
    for n in (1, 2):
        weir.append("in.jsonl", [{"n": n}])
        process = weir.start(endless(output="out/n.csv", sink=f'roll_time = "{interval}";'))
        eventually(lambda: any(str(n) in text for text in tree(weir).values()), "the record")
        weir.stop(process)
    assert tree(weir) == {f"n-00000{part}.csv": text for part, text in enumerate(files, 1)}


@both_ways
def test_partitions_by_field(weir, follow):
    records = [{"bus": {"id": n % 3}, "n": n} for n in range(30)]
    write(weir, records, follow, output="out/bus={bus.id}/all.jsonl")
    assert tree(weir) == {f"bus={bus}/all.jsonl": jsonl(records[bus::3]) for bus in range(3)}


def test_partitions_by_event_time(weir):
    write(weir, [{"ts": T0 + 3_600_000}, {"ts": T0 - 1}, {"ts": T0 + 3_600_001}], False,
          source='time = "ts";', output="out/{%Y/%m-%d}/{%H}.csv")
    assert tree(weir) == {"2024/05-01/07.csv": f"ts\n{T0 - 1}\n",
                          "2024/05-01/09.csv": f"ts\n{T0 + 3_600_000}\n{T0 + 3_600_001}\n"}


def test_a_field_cannot_lead_outside_the_folder(weir):
    names = {"..": "%2E.", "../up": "%2E.%2Fup", "a/b": "a%2Fb", "a%2Fb": "a%252Fb", "a\0\n": "a%00%0A", "Köln": "Köln",
             ".hidden": "%2Ehidden", "": "null"}
    weir.write("in.jsonl", [{"k": text} for text in [*names, "x" * 300]])
    weir.run(pipeline(output="out/{k}/f.jsonl"), exit=3)
    assert tree(weir) == {f"{name}/f.jsonl": jsonl([{"k": text}]) for text, name in names.items()}
    assert [entry["record"] for entry in weir.rejected()] == [{"k": "x" * 300}]


def test_a_partition_with_another_header_is_not_added_to(weir):
    weir.write("out/1.csv", "x,k\n0,1\n")
    weir.write("in.jsonl", [{"k": 1, "x": 2}])
    assert "out/1.csv, whose header is not k,x" in weir.run(endless(output="out/{k}.csv"), exit=1).stderr
    (weir.folder / "out/1.csv").unlink()
    weir.start()
    eventually(lambda: tree(weir) == {"1.csv": "k,x\n1,2\n"}, "the held row")


def test_many_partitions_need_few_descriptors(weir):
    weir.write("in.jsonl", [{"k": n % 300} for n in range(900)])
    process = weir.start(pipeline(output="out/{k}.csv"),
                         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    assert process.wait(PATIENCE) == 0, weir.text("stderr")
    assert tree(weir) == {f"{k}.csv": "k\n" + f"{k}\n" * 3 for k in range(300)}


def test_a_refused_write_loses_nothing(weir):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    weir.skip_under_thread_sanitizer("writes a large file of its own")
    old = [{"old": "x" * 99_900}]
    weir.write("out.jsonl", old)
    weir.write("in.jsonl", RECORDS)
    assert weir.start(endless(), preexec_fn=limit_file_size).wait(PATIENCE) == 1
    assert "out.jsonl: File too large" in weir.text("stderr")
    process = weir.start()
    eventually(lambda: len(weir.records()) > len(RECORDS), "the rest")
    weir.stop(process)
    assert weir.records() == old + RECORDS


@pytest.mark.parametrize("output, options, named", [
    ("out/{k.jsonl", "", "never closed"), ("{}.jsonl", "", "{}"), ("out/", "", "must name a file"),
    ("-", 'roll_size = "1MB";', "regular file"),
])
def test_mistakes(weir, output, options, named):
    assert named in weir.run(pipeline(output=output, sink=options), exit=2).stderr
