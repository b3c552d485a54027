"""Nexmark queries 0 to 3, 5, 7, 8 and 11 on weir and on Flink (Nexmark.java), which must write the same lines.

Flink gets the better of parallelism 1 and 2, less its time on a tiny input. Query 1 rounds down to a whole cent, and
queries 5 and 7 give the lowest auction among equals, so that each has one right answer.
"""
import os
import random
import shutil
import string
import subprocess

from bench import HERE
from harness import T0

EVENTS = 4_000_000
EVENTS_PER_MS = 10
SHORTEST_FLINK_RUN = 0.3  # seconds
STATES = ["AZ", "CA", "ID", "OR", "WA", "WY"]
COLUMNS = {"query": "<28", "rows": ">9", "wall s": ">6.2f", "cpu s": ">6.2f", "peak MB": ">7.0f",
           "Flink wall s": ">12.2f", "Flink cpu s": ">11.2f", "Flink MB": ">8.0f", "speed-up": ">8.1f", "note": ""}

TIMED = 'time = "time"; out_of_order = "0s";'
# Each query's sources, their options, and its transforms.
QUERIES = {
    "q0 pass through": (["bids"], "", ""),
    "q1 currency conversion": (["bids"], "", 'euros = { use = "set"; fields = { price = "price * 908 // 1000"; }; };'),
    "q2 selection": (["bids"], "", """
        chosen = { use = "filter"; where = "auction % 123 == 0"; };
        result = { use = "copy_fields"; ignore = ["bidder", "time", "extra"]; };"""),
    "q3 local item suggestion": (["people", "auctions"], "", """
        local = { use = "filter"; from = "people"; where = "state == 'OR' or state == 'ID' or state == 'CA'"; };
        sellers = { use = "map_fields"; from = "local"; map = { seller = "id"; }; ignore = ["time", "extra"]; };
        items = { use = "filter"; from = "auctions"; where = "category == 10"; };
        result = { use = "join"; from = ["sellers", "items"]; key = "seller"; map = { auction = "id"; };
                   ignore = ["category", "reserve", "time", "extra"]; };"""),
    "q5 hot items": (["bids"], TIMED, """
        counts = { use = "window"; key = "auction"; size = "10s"; slide = "2s"; aggregate = { bids = "count()"; }; };
        result = { use = "window"; size = "2s"; reduce = { use = "./top.lua"; by = "bids"; }; };"""),
    "q7 highest bid": (["bids"], TIMED, """
        result = { use = "window"; size = "10s"; reduce = { use = "./top.lua"; by = "price"; }; };"""),
    "q8 new users": (["people", "auctions"], TIMED, """
        joined = { use = "window"; from = "people"; key = "id"; size = "10s"; aggregate = { name = "first(name)"; }; };
        sold = { use = "window"; from = "auctions"; key = "seller"; size = "10s"; aggregate = { n = "count()"; }; };
        sellers = { use = "map_fields"; from = "sold"; map = { id = "seller"; }; };
        result = { use = "join"; from = ["joined", "sellers"]; key = "id"; within = "1s"; };"""),
    "q11 user sessions": (["bids"], TIMED, """
        result = { use = "window"; key = "bidder"; gap = "10s"; aggregate = { bids = "count()"; }; };"""),
}


def write_events(folder, count):
    """Of every 50 events, one is a new person, three are new auctions and the rest are bids.

    Most bids go to a hot auction and come from a hot bidder, which change every 100. The rest spread over the latest
    100 auctions and 1,000 people.
    """
    def pick(latest, hot_share, recent):
        return latest // 100 * 100 if chance() < hot_share else latest - int(chance() * min(recent, latest + 1))

    dice = random.Random(1)
    chance = dice.random
    words = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(5, 11))).title() for _ in range(1009)]
    extras = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(40, 80))) for _ in range(997)]
    folder.mkdir()
    with open(folder / "people.jsonl", "w") as people, open(folder / "auctions.jsonl", "w") as auctions, \
            open(folder / "bids.jsonl", "w") as bids:
        for n in range(count):
            person, turn = divmod(n, 50)
            end = f'"time":{T0 + n // EVENTS_PER_MS},"extra":"{extras[n % len(extras)]}"}}\n'
            if turn == 0:
                people.write(f'{{"id":{person},"name":"{dice.choice(words)} {dice.choice(words)}",'
                             f'"city":"{dice.choice(words)}","state":"{dice.choice(STATES)}",{end}')
            elif turn <= 3:
                auctions.write(f'{{"id":{person * 3 + turn - 1},"seller":{pick(person, 0.75, 1000)},'
                               f'"category":{dice.randint(10, 14)},"reserve":{dice.randrange(10**6)},{end}')
            else:
                bids.write(f'{{"auction":{pick(person * 3 + 2, 0.5, 100)},"bidder":{pick(person, 0.75, 1000)},'
                           f'"price":{int(10 ** (2 + chance() * 6))},{end}')


def conf_of(sources, options, transforms):
    files = "".join(f'{name} = {{ use = "file"; path = "nexmark/{name}.jsonl"; {options} }}; ' for name in sources)
    last = 'from = "result";' if len(sources) > 1 else ""
    return (f"sources = {{ {files}}};\ntransforms = {{ {transforms} }};\n"
            f'sinks = {{ out = {{ use = "file"; path = "out/out.jsonl"; {last} }}; }};\n')


def beside_flink(bench, jars, query, ours):
    expected, costs, note = bench.digest(), [], "results agree"
    folders = [bench.folder / name for name in ("nexmark", "nexmark-tiny", "out")]
    for parallelism in (1, 2):
        peak = bench.cost_of("java", "-XX:+UseParallelGC", "-Xmx2g", "-cp", f"{jars}:classes", "Nexmark", query,
                             parallelism, *folders).peak
        costs.append((*map(float, bench.text("stderr").partition("\nseconds:")[2].split()[:2]), peak))
        if (found := bench.digest("part-*")) != expected:  # its committed files
            note = "RESULTS DIFFER"
            bench.faults.append(f"{query}: Flink's {found[0]} rows at parallelism {parallelism} "
                                f"differ from weir's {expected[0]}")
    wall, cpu, peak = min(costs)
    if wall < SHORTEST_FLINK_RUN:
        note += "; too short to tell from Flink's start-up"
    return {"Flink wall s": wall, "Flink cpu s": cpu, "Flink MB": peak, "speed-up": wall / ours.wall, "note": note}


def measure(bench):
    write_events(bench.folder / "nexmark", bench.scaled(EVENTS))
    write_events(bench.folder / "nexmark-tiny", 1000)
    jars = os.environ.get("FLINK_LIB") and shutil.which("javac") and os.path.abspath(os.environ["FLINK_LIB"]) + "/*"
    if jars:
        subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", bench.folder / "classes", HERE / "Nexmark.java"],
                       check=True)
    for name in filter(bench.wants, QUERIES):
        query = name.split()[0]
        cost = bench.time(conf_of(*QUERIES[name]), name=query)
        row = dict(zip(COLUMNS, (name, bench.digest()[0], *cost)))
        assert row["rows"], f"{query} gave no result"
        yield row | (beside_flink(bench, jars, query, cost) if jars else
                     {"note": "Flink skipped: it needs FLINK_LIB and a JDK"})
