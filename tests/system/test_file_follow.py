"""The file source with `follow`."""
import gzip
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import T0, eventually, jsonl, pipeline


def following(path="in.jsonl", source="", **options):
    """With no rescan to speak of, so that only the system's reports can bring news."""
    return 'checkpoint = "10ms";\n' + pipeline(input=path, source=f'follow = true; rescan = "1h"; {source}', **options)


def numbered(start, stop):
    return [{"n": n} for n in range(start, stop)]


def expect(weir, records):
    eventually(lambda: weir.text().count("\n") >= len(records), f"{len(records)} records")
    assert weir.records() == records


def rename(weir, old, new):
    (weir.folder / old).rename(weir.folder / new)


def count_down(weir, turn):
    """As logrotate does: in.jsonl.1 is the newest."""
    for number in range(turn, 0, -1):
        rename(weir, f"in.jsonl.{number}", f"in.jsonl.{number + 1}")
    rename(weir, "in.jsonl", "in.jsonl.1")


def count_up(weir, turn):
    rename(weir, "in.jsonl", f"in.jsonl.{turn + 8}")


def by_date(weir, turn):
    rename(weir, "in.jsonl", f"in-2024-05-{turn + 1:02}.jsonl")


@contextmanager
def stopped(weir, process):
    weir.stop(process)
    yield
    weir.start()


@contextmanager
def paused(weir, process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    yield
    process.send_signal(signal.SIGCONT)


unseen = pytest.mark.parametrize("away", [stopped, paused])


def begin(weir, conf=None):
    weir.write("in.jsonl", numbered(0, 3))
    process = weir.start(conf or following())
    expect(weir, numbered(0, 3))
    return process


@pytest.mark.parametrize("rotate, path", [(count_down, "in.jsonl"), (count_up, "in.jsonl"), (count_down, "in.jsonl*")])
def test_rotation_with_a_slow_sink(weir, rotate, path):
    def lines(turn):
        return jsonl({"n": n, "pad": "x" * 100} for n in range(turn * 10000, turn * 10000 + 10000))

    weir.write("in.jsonl", lines(0))
    process = weir.start(following(path, output="-"), stdout=subprocess.PIPE)
    output = process.stdout.read(1)
    for turn in range(20):
        rotate(weir, turn)
        weir.write("in.jsonl", lines(turn + 1))
        output += process.stdout.read(100_000)
    weir.append("in.jsonl", [{"end": 1}])
    output += b"".join(iter(process.stdout.readline, b'{"end":1}\n'))
    assert output.decode().splitlines() == "".join(map(lines, range(21))).splitlines()


@unseen
@pytest.mark.parametrize("rotate", [count_down, count_up, by_date])
def test_rotations_that_weir_did_not_see(weir, rotate, away):
    weir.write("in.jsonl.0", [{"from": "long ago"}])
    time.sleep(0.02)  # file times are this coarse
    with away(weir, begin(weir)):
        weir.append("in.jsonl", numbered(3, 4))
        for turn in range(3):
            rotate(weir, turn)
            weir.write("in.jsonl", numbered(4 + turn, 5 + turn))
        weir.write("in.jsonl.bak", [{"not": "a rotation"}])
    expect(weir, numbered(0, 7))


def test_kills_amid_rotation(weir):
    rng, process, count = random.Random(1), begin(weir), 3
    for turn in range(40):
        text = jsonl(numbered(count, count + 100))
        cut = rng.randrange(len(text))
        weir.append("in.jsonl", text[:cut])
        time.sleep(rng.uniform(0.005, 0.03))
        if rng.random() < 0.5:
            process.kill()
            process.wait()
            process = weir.start()
        weir.append("in.jsonl", text[cut:])
        count_down(weir, turn)
        count += 100
    expect(weir, numbered(0, count))


@unseen
def test_a_file_is_found_under_any_name(weir, away):
    with away(weir, begin(weir)):
        weir.append("in.jsonl", numbered(3, 4))
        rename(weir, "in.jsonl", "old")
        weir.write("in.jsonl", numbered(4, 5))
    expect(weir, numbered(0, 5))


def test_a_writer_may_be_slow_to_leave_a_rotated_file(weir):
    begin(weir)
    count_down(weir, 0)
    weir.write("in.jsonl", numbered(3, 4))
    expect(weir, numbered(0, 4))
    weir.append("in.jsonl.1", numbered(4, 5))
    expect(weir, numbered(0, 5))


@unseen
@pytest.mark.parametrize("copied", ["all", "less than was read"])
def test_copy_and_truncate(weir, away, copied):
    weir.write("in.jsonl", numbered(0, 300))
    process = weir.start(following())
    expect(weir, numbered(0, 300))
    with away(weir, process):
        if copied == "all":
            weir.append("in.jsonl", numbered(300, 310))
        weir.write("in.jsonl.1", numbered(0, 310 if copied == "all" else 290))
        weir.write("in.jsonl", numbered(310 if copied == "all" else 300, 320))
    expect(weir, numbered(0, 320))


@unseen
@pytest.mark.parametrize("end", [4, 6, 500], ids=["shorter", "as long", "longer"])
@pytest.mark.parametrize("delete", [False, True])
def test_new_content_is_read_from_its_first_byte(weir, away, end, delete):
    with away(weir, begin(weir)):
        if delete:
            (weir.folder / "in.jsonl").unlink()
        weir.write("in.jsonl", numbered(3, end))
    expect(weir, numbered(0, end))


@unseen
def test_a_longer_copy_in_its_place_is_read_on(weir, away):
    with away(weir, begin(weir)):
        weir.write("new", numbered(0, 5))
        rename(weir, "new", "in.jsonl")
    expect(weir, numbered(0, 5))


def open_files(process):
    return subprocess.run(["ls", "-l", f"/proc/{process.pid}/fd"], capture_output=True, text=True).stdout


def test_a_deleted_file_is_read_to_its_end_and_let_go(weir):
    process = begin(weir)
    with paused(weir, process):
        weir.append("in.jsonl", numbered(3, 5))
        (weir.folder / "in.jsonl").unlink()
    expect(weir, numbered(0, 5))
    assert "in.jsonl" in open_files(process)
    eventually(lambda: "in.jsonl" not in open_files(process), "the file to be closed")
    weir.write("in.jsonl", numbered(5, 6))
    expect(weir, numbered(0, 6))


def test_two_csv_files_share_their_header(weir):
    header = "n," + "x" * 2000 + "\n"
    weir.write("in/a.csv", header + "0,\n")
    process = weir.start(following("in/*.csv", transforms=f'c = {{ use = "copy_fields"; ignore = "{"x" * 2000}"; }};'))
    expect(weir, numbered(0, 1))
    weir.write("in/b.csv", header + "1,\n")
    expect(weir, numbered(0, 2))
    with stopped(weir, process):
        weir.append("in/a.csv", "2,\n")
        weir.write("in/c.csv", header + "3,\n")
    expect(weir, numbered(0, 4))


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.encode("utf-16"),
                                    lambda text: gzip.compress(text.encode(), 0)[:-8]], ids=["plain", "UTF-16", "gzip"])
def test_half_a_line_outlasts_a_restart(weir, encode):
    data = encode("one\ntwo halves\n")
    weir.write("in.log", data[:-5])
    process = weir.start(following("in.log"))
    expect(weir, [{"line": "one"}])
    with stopped(weir, process):
        weir.append("in.log", data[-5:])
    expect(weir, [{"line": "one"}, {"line": "two halves"}])


def peak_memory(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def test_a_line_over_the_limit_costs_one_error_and_no_memory(weir, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1")
    process = begin(weir, following(source='max_record = "64KB";'))
    before = peak_memory(process)
    weir.append("in.jsonl", b'{"long":"' + b"x" * (100 << 20) + b'"}\n{"n":3}\n')
    expect(weir, numbered(0, 4))
    assert peak_memory(process) - before < 50 << 20
    weir.stop(process)
    assert ["max_record" in entry["error"] for entry in weir.rejected()] == [True]
    (weir.folder / "in.jsonl").unlink()


def test_matches_may_appear_in_folders_that_do_not_exist_yet(weir):
    weir.start(following("logs/by-day/*/in.jsonl"))
    eventually(lambda: "waiting" in weir.text("stderr"), "the warning")
    for n in range(3):
        weir.write(f"logs/by-day/{n}/in.jsonl", numbered(n, n + 1))
        expect(weir, numbered(0, n + 1))


def test_a_link_may_be_pointed_at_the_next_file(weir):
    for n in range(2):
        weir.write(f"store/{n}", "")
        (weir.folder / "link").symlink_to(f"store/{n}")
        rename(weir, "link", "in.jsonl")
        if n == 0:
            weir.start(following())
        weir.append(f"store/{n}", numbered(n, n + 1))
        expect(weir, numbered(0, n + 1))


def test_the_slowest_file_sets_the_watermark(weir):
    weir.write("in-a.jsonl", [{"ts": T0 + second * 1000} for second in range(200)])
    weir.write("in-b.jsonl", [{"ts": T0}])
    weir.start(following("in-*.jsonl", 'time = "ts";',
                         transforms='w = { use = "window"; size = "1m"; aggregate = { n = "count()"; }; };'))
    for count, seconds in enumerate([(1, 70), (71, 130)], 1):
        weir.append("in-b.jsonl", [{"ts": T0 + second * 1000} for second in seconds])
        eventually(lambda: len(weir.records()) >= count, "a window")
    assert [record["n"] for record in weir.records()] == [62, 62]


def test_the_whole_folder_may_move(weir):
    weir.stop(begin(weir))
    names = os.listdir(weir.folder)
    for name in names:
        copy = shutil.copytree if (weir.folder / name).is_dir() else shutil.copy
        (weir.folder / "moved").mkdir(exist_ok=True)
        copy(weir.folder / name, weir.folder / "moved" / name)
    weir.folder /= "moved"
    weir.append("in.jsonl", numbered(3, 4))
    weir.start()
    expect(weir, numbered(0, 4))


def test_nothing_wakes_an_idle_run(weir):
    weir.skip_under_thread_sanitizer("has a thread that wakes all the time")
    process = begin(weir)

    def switches():
        return [line for task in Path(f"/proc/{process.pid}/task").iterdir()
                for line in (task / "status").read_text().splitlines() if "ctxt_switches" in line]

    def sleeps():
        before = switches()
        time.sleep(0.3)
        return switches() == before

    eventually(sleeps, "a spell without wake-ups")


def test_follow_cannot_be_dropped_from_a_stopped_run(weir):
    weir.stop(begin(weir))
    assert "`follow` has changed" in weir.run(pipeline(), exit=2).stderr
    assert weir.records() == numbered(0, 3)
