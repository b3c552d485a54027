"""Synthetic bus telemetry, in each of the forms that real input takes.

Formatting is what takes Python's time, so a form renders a few thousand reports once, with a gap for the time, and
the file goes round them.
"""
import functools
import itertools
import json
import random
import subprocess
from collections import namedtuple
from datetime import datetime, timezone

from harness import T0

BUSES = 1000
ROUNDS = 60  # of every bus reporting once, before the reports repeat
PERIOD = 5000  # ms between a bus's reports
DISORDER = "20s"  # more than any record is behind, except in the unsorted form
GAP = 987654321987  # stands for the time
DRIVERS = ["Ångström", "Baptiste", "Çelik", "Dlamini", "Eriksen", "Fujimoto", "García"]
REMARKS = ['Водитель сказал: "двери закрываются"', "次は渋谷です\n\tお出口は右側", "C:\\depot\\7 الحافلة متأخرة 🚌"]


@functools.cache
def reports():
    """Each bus stands at a stop for a while, then drives for a while."""
    dice, made = random.Random(1), []
    places = [[dice.uniform(48.05, 48.25), dice.uniform(11.4, 11.75)] for _ in range(BUSES)]
    for turn, bus in itertools.product(range(ROUNDS), range(BUSES)):
        driving, place = (turn + bus) % 12 >= 8, places[bus]
        if driving:
            place[:] = (degrees + dice.choice((-8e-4, 8e-4)) for degrees in place)
        door = 0 if driving else dice.randint(1, 3)
        made.append({"bus": f"bus-{bus:04}", "ts": GAP, "lat": round(place[0] + dice.gauss(0, 1e-5), 6),
                     "lon": round(place[1] + dice.gauss(0, 1e-5), 6),
                     "speed": round(dice.uniform(15, 70), 1) if driving else 0.0,
                     "boarded": door and dice.randrange(5), "alighted": door and dice.randrange(5), "door": door,
                     "line": f"L{bus % 40}", "driver": DRIVERS[bus % len(DRIVERS)]})
    return made


def times(count):
    """Rising, but one in twenty is up to 15 s behind."""
    dice = random.Random(2)
    lags = [dice.randrange(15_000) if dice.random() < 0.05 else 0 for _ in range(9973)]
    return (T0 + n * PERIOD // BUSES - lag for n, lag in zip(range(count), itertools.cycle(lags)))


def compact(record, ensure_ascii=False):
    return json.dumps(record, separators=(",", ":"), ensure_ascii=ensure_ascii)


def nested(r, dice):
    return compact({"bus": r["bus"], "ts": r["ts"], "speed": r["speed"], "gps": {"lat": r["lat"], "lon": r["lon"]},
                    "doors": [{"n": n, "count": {"in": r["boarded"], "out": r["alighted"]}} for n in range(r["door"])],
                    "crew": {"driver": r["driver"], "lines": [r["line"], "N1"]}})


def wide(r, dice):
    return compact(r | {f"sensor_{n}": dice.randrange(1000) if n % 4 else "ok" for n in range(200 - len(r))})


def cells(r, separator=","):
    return separator.join(map(str, r.values()))


def quoted(r, dice):
    texts = (r | {"driver": dice.choice((r["driver"] + ", A.", *REMARKS))}).values()
    return ",".join('"' + str(text).replace('"', '""') + '"' for text in texts)


@functools.lru_cache(64)
def iso_second(second):
    return datetime.fromtimestamp(second, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S")


# `render` makes a report's line. `fill` gives what goes in the gap. `share` of the usual count of records are made.
Form = namedtuple("Form", "render fill header share encoding",
                  defaults=(lambda r, dice: compact(r), None, "", 1, "utf-8"))
HEADER = "bus,ts,lat,lon,speed,boarded,alighted,door,line,driver\n"
FORMS = {
    "fleet.jsonl": Form(),
    "unsorted.jsonl": Form(),
    "nested.jsonl": Form(nested),
    "wide.jsonl": Form(wide, share=0.05),
    "reordered.jsonl": Form(lambda r, dice: compact(dict(dice.sample(list(r.items()), len(r))))),
    "sparse.jsonl": Form(lambda r, dice: compact({k: v for k, v in r.items() if k == "ts" or v and v != "L0"})),
    "unicode.jsonl": Form(lambda r, dice: compact(r | {"driver": dice.choice(REMARKS)})),
    "escaped.jsonl": Form(lambda r, dice: compact(r | {"driver": dice.choice(REMARKS)}, ensure_ascii=True)),
    "spaced.jsonl": Form(lambda r, dice: json.dumps(r, ensure_ascii=False)),
    "pretty.json": Form(lambda r, dice: json.dumps(r, indent=2, ensure_ascii=False)),
    "broken.jsonl": Form(lambda r, dice: compact(r)[:-1 if dice.random() < 0.1 else None]),
    "iso.jsonl": Form(fill=lambda n, ts: f'"{iso_second(ts // 1000)}.{ts % 1000:03}"'),
    "keys.jsonl": Form(fill=lambda n, ts: f'{ts},"id":"card-{n * 2654435761 % 2**32}"'),
    "hot.jsonl": Form(lambda r, dice: compact(r | {"bus": "bus-0000"})),
    "fleet.csv": Form(lambda r, dice: cells(r), header=HEADER),
    "quoted.csv": Form(quoted, header=HEADER),
    "german.csv": Form(lambda r, dice: cells(r, ";").replace(".", ","), header=HEADER.replace(",", ";"),
                       encoding="cp1252"),
    "pairs.txt": Form(lambda r, dice: " ".join(f"{k}={v}" for k, v in r.items()), share=0.2),
}
PACKERS = {".gz": ["gzip", "-1", "--keep"], ".zst": ["zstd", "--quiet"]}


@functools.lru_cache(1)
def templates(form):
    dice = random.Random(3)
    return [form.render(report, dice).replace(str(GAP), "%s") + "\n"
            for report in reports()[:round(BUSES * ROUNDS * form.share)]]


def make(folder, name, count):
    """Writes folder/COUNT/NAME unless it is there. Returns that path from `folder`, and the bytes before packing."""
    path = folder / str(count) / name
    path.parent.mkdir(exist_ok=True)
    if path.suffix in PACKERS:
        plain, size = make(folder, path.stem, count)
        if not path.exists():
            subprocess.run([*PACKERS[path.suffix], folder / plain], check=True)
        return f"{count}/{name}", size
    if not path.exists():
        form = FORMS[name]
        fills = times(round(count * form.share))
        if form.fill:
            fills = itertools.starmap(form.fill, enumerate(fills))
        lines = map(str.__mod__, itertools.cycle(templates(form)), fills)
        if name == "unsorted.jsonl":
            lines = list(lines)
            random.Random(4).shuffle(lines)
        with open(path, "w", encoding=form.encoding) as file:
            file.write(form.header)
            file.writelines(lines)
    return f"{count}/{name}", path.stat().st_size


def write_tables(folder):
    """buses.csv has a row for each bus, and stops.csv has places all over their town."""
    dice = random.Random(5)
    (folder / "buses.csv").write_text("bus,depot,seats\n" + "".join(
        f"bus-{bus:04},Depot {bus % 7},{40 + bus % 30}\n" for bus in range(BUSES)))
    (folder / "stops.csv").write_text("stop,lat,lon\n" + "".join(
        f"{stop},{dice.uniform(48, 48.3):.6f},{dice.uniform(11.35, 11.8):.6f}\n" for stop in range(10_000)))
