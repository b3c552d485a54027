"""Every feature through every interface, against the nearest tuned workload. Ratios and growth are of CPU time."""
import re
import subprocess
from collections import namedtuple

import inputs
from bench import HERE

RECORDS = 1_000_000
MANY_RECORDS = 5_000_000  # where a run must last for seconds
WORST_RATIO, WORST_GROWTH = 3, 12
COLUMNS = {"case": "<28", "through": "<10", "wall s": ">6.2f", "cpu s": ">6.2f", "peak MB": ">7.0f", "ns/byte": ">7.2f",
           "nearest": "<7", "ratio": ">5.1f", "growth": ">6.1f", "note": ""}

# `stages` is a transform's options, or a list of them, which are named s0, s1 and so on. `source` and `sink` are
# further options; with a `use` they are all. `top` goes at the file's top level. Cases with the same name must give
# the same output. `why` is the reason for a ratio over WORST_RATIO.
Case = namedtuple("Case", "name through nearest stages input source sink output top exit why",
                  defaults=((), "fleet.jsonl", "", "", "out.jsonl", "", 0, ""))

TIMED = f'time = "ts"; out_of_order = "{inputs.DISORDER}";'
UNSORTED = {"input": "unsorted.jsonl", "source": 'time = "ts";'}
TOTALS = 'aggregate = { events = "count()"; boarded = "sum(boarded)"; top_speed = "max(speed)"; };'
MINUTES, SESSIONS = 'key = "bus"; size = "1m";', 'key = "bus"; gap = "1m";'
SLIDING = 'key = "line"; size = "10m"; slide = "1m";'
MODEL = ('models = { Report = { bus = "string"; ts = "time"; lat = "float"; lon = "float"; boarded = "int"; '
         'door = "string"; }; };')
BUSES = 'tables = { buses = { use = "file"; path = "buses.csv"; key = "bus"; }; };'
PLACES = 'tables = { stops = { use = "file"; path = "stops.csv"; key = "stop"; }; };'
SLOW = 'use = "filter"; where = "speed < 50";'
RENAME = 'use = "map_fields"; map = { vehicle = "bus"; time = "ts"; }; ignore = ["driver"];'
RESHAPE = [SLOW, RENAME]


def fields(**expressions):
    return 'use = "set"; fields = { %s };' % " ".join(f'{name} = "{text}";' for name, text in expressions.items())


def lua(job, options="parallel = true;"):
    """A stage that runs one of the functions in plugins/jobs.lua."""
    return f'use = "./{job}.lua"; {options}'


def window(name, bounds, *triggers, through="stock", nearest="tumble", totals=TOTALS, source=TIMED, **more):
    fired = "triggers = ( %s );" % ", ".join("{ use = %s; }" % each for each in triggers) if triggers else ""
    return Case(name, through, nearest, f'use = "window"; {bounds} {fired} {totals}', source=source, **more)


def aggregates(*calls):
    return "aggregate = { %s };" % " ".join(f'a{n} = "{call}";' for n, call in enumerate(calls))


def both(kind, case):
    """A case for the C and the Lua plugin that `weir new KIND` writes."""
    return [case("C", f'"./c-{kind}/c-{kind}.so"'), case("Lua", f'"./lua-{kind}/lua-{kind}.lua"')]


TUNED = {case.name: case for case in [
    Case("reshape", "stock", "reshape", RESHAPE),
    Case("convert", "stock", "convert", input="fleet.csv"),
    Case("script", "Lua", "script", lua("label")),
    window("tumble", MINUTES),
    window("slide", SLIDING, nearest="slide"),
    window("stops", SESSIONS, '"geo_change"; geohash = 7', '"hybrid"', nearest="stops"),
]}

INPUTS = [
    *(Case(name, "stock", "reshape", RESHAPE, file) for name, file in {
        "nested records": "nested.jsonl", "200 fields": "wide.jsonl", "keys in changing order": "reordered.jsonl",
        "non-Latin text": "unicode.jsonl", "text as escapes": "escaped.jsonl", "JSON with spaces": "spaced.jsonl",
        "pretty JSON": "pretty.json", "gzip input": "fleet.jsonl.gz", "zstd input": "fleet.jsonl.zst"}.items()),
    Case("fields that come and go", "stock", "reshape", RENAME, "sparse.jsonl"),
    Case("a tenth unreadable", "stock", "reshape", RESHAPE, "broken.jsonl", exit=3),
    Case("quoted CSV", "stock", "convert", input="quoted.csv"),
    Case("CSV with ; in CP1252", "stock", "convert", input="german.csv", source='encoding = "CP1252";'),
    Case("lines", "stock", "reshape", source='format = "lines";', sink='format = "lines";'),
    *both("format", lambda through, use: Case("format plugin", through, "convert" if through == "C" else "script",
                                              input="pairs.txt", source=f"format = {use};", sink=f"format = {use};",
                                              why="the script matches four patterns for each word" * (through != "C"))),
    Case("model", "stock", "reshape", source='model = "Report";', top=MODEL),
    Case("types", "stock", "convert", input="fleet.csv", source='types = { door = "string"; lat = "float"; };'),
    Case("script", "parse", "script", source='parse = "./label.lua";'),
    window("ISO times", MINUTES, input="iso.jsonl"),
    window("time_format and time_zone", MINUTES, input="iso.jsonl",
           source=TIMED + 'time_format = "%Y-%m-%dT%H:%M:%S.%f"; time_zone = "Europe/Berlin";'),
    Case("source", "expression", "convert", source='use = "generate"; count = COUNT; fields = { square = "n * n"; };'),
    *both("source", lambda through, use: Case("source", through, "convert", source=f"use = {use}; count = COUNT;",
                                              why="a record has only 35 bytes")),
]

OUTPUTS = [
    Case("CSV output", "stock", "reshape", output="out.csv"),
    Case("CSV to CSV, quoted", "stock", "convert", input="quoted.csv", output="out.csv"),
    Case("CSV of changing fields", "stock", "reshape", input="reordered.jsonl", output="out.csv"),
    Case("CSV of nested records", "stock", "reshape", input="nested.jsonl", output="out.csv"),
    Case("CSV for Excel", "stock", "reshape", input="iso.jsonl", output="out.csv",
         sink='excel = true; separator = ";"; decimal = ",";'),
    Case("gzip output", "stock", "reshape", RESHAPE, output="out.jsonl.gz", why="compression"),
    Case("zstd output", "stock", "reshape", RESHAPE, output="out.jsonl.zst"),
    Case("a file for each line", "stock", "reshape", RESHAPE, output="{line}.jsonl"),
    Case("a file for each bus", "stock", "reshape", output="{bus}.jsonl", why="it makes and syncs 1,000 files"),
    Case("a file for each hour", "stock", "reshape", RESHAPE, source=TIMED, output="{%Y-%m-%d-%H}.jsonl"),
    Case("rolling files", "stock", "reshape", RESHAPE, sink='roll_size = "8MB";'),
    Case("sink", "C", "reshape", sink='use = "./c-sink/c-sink.so"; field = "boarded";'),
    Case("sink", "Lua", "script", sink='use = "./chart.lua"; trusted = true;'),
]

TRANSFORMS = [
    Case("reshape", "Lua", "script", lua("reshape")),
    Case("script", "expression", "script", ['use = "filter"; where = "door > 0 or speed <= 55";',
                                            fields(net="boarded - alighted", label="line .. '/' .. bus")]),
    Case("script", "serial Lua", "script", lua("label", "")),
    Case("computed doubles", "expression", "reshape", fields(lat="lat * 1.1")),
    *both("transform", lambda through, use: Case("computed doubles", through, "reshape" if through == "C" else "script",
                                                 f'use = {use}; field = "lat"; factor = 1.1;')),
    Case("library calls", "expression", "script", fields(who="string.upper(line)", kmh="math.floor(speed)")),
    Case("text patterns", "Lua", "script", lua("patterns")),
    Case("paths", "expression", "reshape", fields(north="gps.lat > 48.15"), "nested.jsonl"),
    Case("paths", "Lua", "script", lua("paths"), "nested.jsonl"),
    Case("changing nested records", "Lua", "script", lua("doors"), "nested.jsonl"),
    Case("script on 200 fields", "Lua", "script", lua("label"), "wide.jsonl"),
    Case("script on changing order", "Lua", "script", lua("label"), "reordered.jsonl"),
    Case("pairs", "Lua", "script", lua("count_fields")),
    Case("new tables", "Lua", "script", lua("rebuild")),
    Case("weir.json", "Lua", "script", lua("decode"), source='format = "lines";'),
    Case("weir.geo and weir.time", "Lua", "script", lua("describe")),
    Case("weir.sleep", "Lua", "script", 'use = "nap"; concurrency = 1000;'),
    Case("route", "expression", "reshape", 'use = "route"; routes = { fast = "speed > 50"; still = "speed == 0"; };',
         sink='from = ["s0.fast", "s0.still", "s0.other"];'),
    Case("copy into a model", "stock", "reshape", 'use = "copy_fields"; into = "Report";', top=MODEL),
    Case("20 stages", "expression", "reshape", [SLOW, fields(door="door + 1")] * 10),
    Case("20 stages", "Lua", "script", [lua("slow"), lua("next_door")] * 10),
    Case("lookup", "stock", "reshape", 'use = "lookup"; table = "buses";', top=BUSES),
    Case("lookup", "Lua", "script", lua("lookup"), top=BUSES),
    Case("nearest place", "stock", "reshape", 'use = "lookup"; table = "stops"; nearest = 300;', top=PLACES),
    Case("delay", "stock", "reshape", 'use = "delay"; by = "1ms";'),
]

STATE = [
    Case("dedupe by key", "stock", "tumble", 'use = "dedupe"; key = "bus"; within = "1m";', source=TIMED),
    Case("dedupe whole records", "stock", "reshape", 'use = "dedupe"; within = "1m";', source=TIMED),
    Case("dedupe a million keys", "stock", "reshape", 'use = "dedupe"; key = "id";', "keys.jsonl"),
    Case("join", "stock", "stops", [
        'use = "filter"; where = "door > 0";', 'use = "filter"; from = "input"; where = "door == 0";',
        'use = "join"; from = ["s0", "s1"]; key = "bus"; within = "10s"; map = { left_at = "ts"; };'], source=TIMED),
    Case("join a million keys", "stock", "stops", [
        'use = "copy_fields"; ignore = "driver";', 'use = "copy_fields"; from = "input"; ignore = "line";',
        'use = "join"; from = ["s0", "s1"]; key = "id";'], "keys.jsonl"),
    *(Case(name, through, nearest, f"{use} {key}", **more)
      for name, key, more in [
          ("keyed state", 'key = "bus";', {}), ("keyed state in time order", 'key = "bus";', {"source": TIMED}),
          ("keyed state, one hot key", 'key = "bus";', {"input": "hot.jsonl", "source": TIMED}),
          ("keyed state, unsorted", 'key = "bus";', UNSORTED),
          ("keyed state, a million keys", 'key = "id";', {"input": "keys.jsonl"}),
          ("keyed state with ttl", 'key = "id"; ttl = "1m";', {"input": "keys.jsonl", "source": TIMED})]
      for through, nearest, use in [("C", "stops", 'use = "./plugins/counter.so";'),
                                    ("Lua", "script", lua("counter", ""))]),
    Case("a timer for each record", "Lua", "script", lua("silence", 'key = "bus";'), source=TIMED),
]

WINDOWS = [
    window("sessions", 'key = "bus"; gap = "6s";', nearest="stops"),
    window("no bounds", 'key = "bus";'),
    window("no key", 'size = "1m";'),
    window("key of two fields", 'key = ["line", "door"]; size = "1m";'),
    window("slide by a 100th", 'key = "line"; size = "10m"; slide = "6s";', nearest="slide"),
    window("tumble on CSV", MINUTES, input="fleet.csv", nearest="convert"),
    window("tumble on 200 fields", MINUTES, input="wide.jsonl"),
    window("tumble on changing order", MINUTES, input="reordered.jsonl"),
    window("tumble, one hot key", MINUTES, input="hot.jsonl"),
    window("tumble, a million keys", 'key = "id"; size = "1d";', input="keys.jsonl", nearest="reshape"),
    window("tumble, unsorted", MINUTES, **UNSORTED),
    window("slide, unsorted", SLIDING, nearest="slide", **UNSORTED),
    TUNED["stops"]._replace(name="stops, unsorted", **UNSORTED),
    window("unsorted, one key, tumble", 'size = "15ms";', nearest="stops", **UNSORTED),
    window("unsorted, one key, sessions", 'gap = "4ms";', nearest="stops", **UNSORTED),
    window("allowed_lateness", MINUTES + 'allowed_lateness = "20s";', source='time = "ts"; out_of_order = "0s";'),
    window("late records", 'key = "line"; size = "1s";', source='time = "ts"; out_of_order = "0s";', exit=3),
    window("scalar aggregates", MINUTES, totals=aggregates(
        "avg(speed)", "min(lat)", "first(lon)", "last(driver)", "start()", "duration()", "fired_by()")),
    *(window(f"{call.partition('(')[0]}, {kind}", bounds, totals=aggregates(call), nearest=kind, why=why)
      for call in ("distinct(lat)", "collect(speed)", "percentile(speed, 95)")
      for kind, bounds, why in (("tumble", MINUTES, ""), ("slide", SLIDING, "each value goes into ten results"))),
    *both("reducer", lambda through, use: window(
        "reducer", MINUTES, through=through, nearest="tumble" if through == "C" else "script",
        totals=f'reduce = {{ use = {use}; value = "speed"; weight = "boarded"; }};')),
    window("count trigger", SESSIONS, '"count"; n = 10', nearest="stops"),
    window("count trigger, sliding", SLIDING + "accumulate = true;", '"count"; n = 1000', nearest="stops"),
    window("when trigger", SESSIONS, '"when"; where = "speed > 60"', through="expression", nearest="stops"),
    window("every trigger", MINUTES, '"every"; interval = "100ms"'),
    window("hybrid trigger", MINUTES, '"hybrid"'),
    *(window(f"geo_change, {place.split()[0]}", SESSIONS, f'"geo_change"; {place}', nearest="stops")
      for place in ("meters = 50", "tile = 18", 'field = "door"', "confirm = 3")),
    *both("trigger", lambda through, use: window("trigger plugin", 'key = "bus";', f'{use}; field = "boarded"',
                                                 through=through, nearest="stops")),
]


# Reasons that hold for every case with these words in its name.
REASONS = {
    "changing": "each record has a shape of its own",
    "million keys": "the state is far larger than the caches",
    "unsorted": "every record is copied and sorted",
    "weir.sleep": "each record is copied, and gets a coroutine",
    "20 stages": "it does twenty times the work",
    "whole records": "each record is written out as its key",
}


def reason_for(case):
    return case.why or next((reason for words, reason in REASONS.items() if words in case.name), "")


def conf_of(case, path):
    stages = [case.stages] if isinstance(case.stages, str) else case.stages
    source = case.source if case.source.startswith("use") else f'use = "file"; path = "{path}"; {case.source}'
    sink = case.sink if case.sink.startswith("use") else f'use = "file"; path = "out/{case.output}"; {case.sink}'
    transforms = "".join(f"  s{n} = {{ {stage} }};\n" for n, stage in enumerate(stages))
    return (f"{case.top}\nsources = {{ input = {{ {source} }}; }};\ntransforms = {{\n{transforms}}};\n"
            f"sinks = {{ out = {{ {sink} }}; }};\n")


def install_plugins(bench):
    inputs.write_tables(bench.folder)
    bench.compile("counter", (HERE / "plugins/counter.c").read_text(), "-O2")
    for kind in ("source", "transform", "trigger", "sink", "format", "reducer"):
        for language in ("c", "lua"):
            bench.command("new", kind, f"{language}-{kind}", f"--{language}")
        subprocess.run(["make", "-s", "-C", bench.folder / f"c-{kind}"], check=True)


def run_case(bench, case, count, runs):
    """The cost, and the bytes that it is spread over: the input's, or the output's if the source makes its own."""
    path, size = inputs.make(bench.folder, case.input, count)
    name = re.sub(r"\W+", "-", f"{case.name} {case.through} {count}")
    cost = bench.time(conf_of(case, path).replace("COUNT", str(count)), name=name, runs=runs, exit=case.exit)
    written = sum(output.stat().st_size for output in bench.outputs())
    assert written, f"{name} wrote nothing"
    return cost, written if case.source.startswith("use") else size


def measure(bench):
    install_plugins(bench)
    cases = [case for case in INPUTS + OUTPUTS + TRANSFORMS + STATE + WINDOWS
             if bench.wants(f"{case.name} {case.through}")]
    tuned = [case for name, case in TUNED.items() if bench.wants(name) or any(name == each.nearest for each in cases)]
    count, pace_of, digests = bench.scaled(RECORDS), {}, {}
    for case in tuned + cases:
        small, _ = run_case(bench, case, count // 10, bench.runs + 1)
        digest = bench.digest()
        if digests.setdefault(case.name, digest) != digest:
            bench.faults.append(f"{case.name}: the output through {case.through} differs")
        large, size = run_case(bench, case, count, bench.runs)
        pace = large.cpu * 1e9 / size
        ratio, growth = pace / pace_of.setdefault(case.nearest, pace), large.cpu / small.cpu
        notes = [f"slow: {reason_for(case)}" if reason_for(case) else "SLOW"] * (ratio > WORST_RATIO)
        notes += ["GROWS"] * (growth > WORST_GROWTH)
        yield dict(zip(COLUMNS, (case.name, case.through, *large, pace, case.nearest, ratio, growth, ", ".join(notes))))
