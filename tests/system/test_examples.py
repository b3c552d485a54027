"""The examples do what their READMEs say."""
import csv
import json
import os
import random
import subprocess
import sys
import time

import pytest

from harness import PATIENCE, ROOT, eventually

STOPS = {
    "bus-1": [(9, 0, 9), (2, 3, 8), (3, 5, 6), (0, 6, 0)],
    "bus-2": [(8, 0, 8), (6, 5, 9), (0, 9, 0)],
}
STAYS = [("101", "2024-05-01T08:02:00.000Z", "180", "4"), ("102", "2024-05-01T08:04:30.000Z", "120", "3")]


def copy_example(weir, name):
    weir.copy(ROOT / "examples" / name, without=["*.state", "stops.csv"])


def stops_in(text):
    stops = {}
    for row in csv.DictReader(text.split("\n")[:-1]):
        stops.setdefault(row["bus"], []).append(tuple(int(row[name]) for name in ("boarded", "alighted", "load")))
    return stops


def stays_in(text, key="vehicle_id"):
    return sorted((row[key], row["since"], row["seconds"], row["fixes"]) for row in csv.DictReader(text.splitlines()))


@pytest.mark.parametrize("name", sorted({path.parent.name for path in ROOT.glob("examples/*/*.test")}))
def test_the_example_passes_its_own_tests(weir, name):
    assert "\nok 1 - " in weir.command("test", ROOT / "examples" / name).stdout


@pytest.mark.parametrize("threads", [1, 4])
def test_bus_stops(weir, threads):
    copy_example(weir, "bus-stops")
    weir.run(None, "--threads", threads)
    assert stops_in(weir.text("stops.csv")) == STOPS


def test_bus_stops_followed(weir):
    copy_example(weir, "bus-stops")
    process = weir.start(None, "--set", "doors.follow=true")
    eventually(lambda: len(stops_in(weir.text("stops.csv")).get("bus-1", [])) == 3, "the stops behind the watermark")
    weir.stop(process)
    assert stops_in(weir.text("stops.csv")) == {"bus-1": STOPS["bus-1"][:3], "bus-2": STOPS["bus-2"][:2]}


def test_standing_still(weir):
    copy_example(weir, "standing-still")
    assert stays_in(weir.run().stdout) == STAYS


def test_standing_still_on_another_export(weir):
    copy_example(weir, "standing-still")
    rows = weir.text("positions.csv").splitlines()[1:]
    random.Random(1).shuffle(rows)
    weir.write("export.csv", "\n".join(["bus,recorded_at,latitude,longitude", *rows]))
    settings = ["positions.path=export.csv", "report.path=stays.csv", "positions.time=recorded_at",
                "positions.time_zone=Europe/London", "stays.key=bus", "long.where=seconds >= 150"]
    weir.run(None, *(word for setting in settings for word in ("--set", setting)))
    assert stays_in(weir.text("stays.csv"), "bus") == [("101", "2024-05-01T07:02:00.000Z", "180", "4")]


def test_exactly_once(weir):
    done = subprocess.run([ROOT / "examples/exactly-once/run"], env={**os.environ, "WEIR": weir.program},
                          capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("failing on purpose") == 2
    at_least_once, exactly_once = (json.loads(line) for line in done.stdout.splitlines()[1::2])
    assert at_least_once["duplicates"] != "none" and at_least_once["gaps"] == "none"
    assert exactly_once == {"events": 80, "duplicates": "none", "gaps": "none"}


def shown_in_readme(weir):
    return "".join(line for line in weir.text("README.md").splitlines(keepends=True) if line.startswith("{"))


def test_forecast(weir):
    copy_example(weir, "forecast")
    with subprocess.Popen([sys.executable, "service.py", "0"], cwd=weir.folder, stdout=subprocess.PIPE,
                          text=True) as service:
        try:
            url = service.stdout.readline().strip() + "/forecast?town={town}"
            assert weir.run(None, "--set", f"weather.url={url}").stdout == shown_in_readme(weir)
        finally:
            service.kill()


def test_stop_names(weir):
    copy_example(weir, "stop-names")
    assert weir.run().stdout == shown_in_readme(weir)


def test_delay(weir):
    copy_example(weir, "delay")
    weir.write("rides.jsonl", weir.records("rides.jsonl")[:1])
    weir.write("surveys.jsonl", "")
    process = weir.start()
    weir.append("rides.jsonl", [{"ride": 2, "ended": int(time.time())}, {"ride": 3, "ended": int(time.time()) - 1799}])
    eventually(lambda: len(weir.records("surveys.jsonl")) == 2)
    weir.stop(process)
    assert [record["ride"] for record in weir.records("surveys.jsonl")] == [1, 3]
