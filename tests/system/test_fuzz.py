"""Seeded mutations of JSON and CSV, most telling under the sanitizers. FUZZ_SEEDS=500 digs deeper."""
import csv
import itertools
import json
import os
import random
import re
import subprocess

import pytest

from codec import read, read_every_way
from harness import PATIENCE, pipeline

SEEDS = range(int(os.environ.get("FUZZ_SEEDS", 2)))
MUTANTS = 3000
SPLICES = [*(bytes([byte]) for byte in b'{}[]",;:\\ \t.-+eE019\0\x1f\x7f\x80\xc3\xed\xf4\xff'), b'""', b"\\u",
           b"\\ud83d", b"null", "é".encode(), "\ufeff".encode(), b"1" * 70, b"x" * 70, b"[" * 130]
LINE_ENDS = [b"\n", b"\r", b"\r\n"]
JSON_SAMPLE = ('{"bus":"M41","lat":52.520000,"e":-1.5e-3,"at":{"stop":"Zoo \\"ü\\"\\n","ids":[1,{"a":null},[]]},'
               '"a name of over sixteen bytes":"\\ud83d\\ude8c 東","open":true}').encode()
CSV_SAMPLES = [sample.encode() for sample in (
    "bus-0001,1714550400859,-52.513831,0.0,B. Yılmaz", '"M41","14","1.5E3",,"Zoo, ""east"""', ",007,12E3,1e-05,東京")]


def mutated(rng, sample, splices):
    data = bytearray(sample)
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(data))
        other = rng.randint(0, len(data))
        splice = rng.choice([b"", data[other:other + 9], *rng.choices(splices, k=4)])
        data[at:at + rng.choice([0, 0, 1, 1, 4, 200])] = splice
    return bytes(data)


def marked(mutants, mark):
    """Each mutant on a line of its own, behind a sound record that holds its number."""
    return b"".join(mark % number + b"\n" + mutant + b"\n" for number, mutant in enumerate(mutants))


def parsed(line):
    """What Python reads, with each number's digits and repeated names, or None if it is no JSON object."""
    def digits(text):
        return {"digits": text}
    try:
        value = json.loads(line.decode(), object_pairs_hook=tuple, parse_int=digits, parse_float=digits)
        json.dumps(value, ensure_ascii=False).encode()  # refuses half of a surrogate pair
    except ValueError:
        return None
    return value if isinstance(value, tuple) else None


def cell_value(cell):
    is_number = re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+][0-9]+)?", cell)
    return {"digits": cell} if is_number else cell or None


def results_by_mutant(out):
    """The records that follow each mark."""
    results = []
    for record in (parsed(line.encode()) for line in out.split("\n")[:-1]):
        assert record is not None
        if record and record[0][1] == f"mark#{len(results)}":
            results.append([])
        else:
            results[-1].append(record)
    return results


@pytest.mark.parametrize("seed", SEEDS)
def test_json_lines_are_judged_as_by_python(weir, seed):
    rng = random.Random(seed)
    mutants = [mutated(rng, JSON_SAMPLE, SPLICES) for _ in range(MUTANTS)]
    out, rejected = read_every_way(weir, "json", marked(mutants, b'{"m":"mark#%d"}'))
    results, bad_lines = results_by_mutant(out), {line for line, _, _ in rejected}
    assert len(results) == MUTANTS
    for number, (mutant, records) in enumerate(zip(mutants, results)):
        wanted, refused = parsed(mutant), 2 * number + 2 in bad_lines
        if wanted is not None:
            assert (records, refused) == ([wanted], False), mutant
        elif not refused:  # only commas, space and byte-order marks may be passed over
            assert re.fullmatch(r"([\s,\ufeff]|\{.*\})*", mutant.decode()), mutant


@pytest.mark.parametrize("seed", SEEDS)
def test_csv_rows_are_judged_as_by_python(weir, seed):
    rng, wanted = random.Random(seed), {}
    while len(wanted) < MUTANTS:
        mutant = mutated(rng, rng.choice(CSV_SAMPLES), SPLICES).replace(b"\0", b"\1")
        try:
            [cells] = csv.reader([mutant.decode(errors="surrogateescape")], strict=True)
        except csv.Error:
            continue
        sound = len(cells) == 5 and mutant.decode(errors="ignore").encode() == mutant
        if "".join(cells).strip(" \t"):
            wanted[mutant] = [tuple(zip("abcde", map(cell_value, cells)))] if sound else []
    out, rejected = read_every_way(weir, "csv", b"a,b,c,d,e\n" + marked(wanted, b"mark#%d,1,2,3,4"))
    assert dict(zip(wanted, results_by_mutant(out))) == wanted
    assert [line for line, _, _ in rejected] == [2 * n + 3 for n, records in enumerate(wanted.values()) if not records]


@pytest.mark.parametrize("quote", ["", '"'])
def test_every_short_csv_cell_gets_its_type(weir, quote):
    cells = ["".join(letters) for size in range(6) for letters in itertools.product("-01.ex", repeat=size)]
    out, _ = read(weir, "csv", "k,v\n" + "".join(f"x,{quote}{cell}{quote}\n" for cell in cells))
    assert [parsed(line.encode())[1][1] for line in out.splitlines()] == [cell_value(cell) for cell in cells]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("format, start, sample, mark", [
    ("json", b"", json.dumps(json.loads(JSON_SAMPLE), indent=1).encode(), b'{\n "m": "mark#%d"\n}'),
    ("json", b"[\n", JSON_SAMPLE + b",", b'{"m":"mark#%d"},'),
    ("csv", b"a,b,c,d,e\n", CSV_SAMPLES[1], b"mark#%d,1,2,3,4"),
    ("csv", b"a;b;c;d\n", b'1.234,5;"-0,5";1,5E-3;"x\r\ny"', b"mark#%d;1;2;3"),
], ids=["pretty", "array", "commas", "semicolons"])
def test_no_record_vanishes_or_comes_twice(weir, format, start, sample, mark, seed):
    rng = random.Random(seed)
    mutants = [mutated(rng, sample, SPLICES + LINE_ENDS * 4) for _ in range(MUTANTS)]
    out, rejected = read_every_way(weir, format, start + marked(mutants, mark))
    seen = re.findall(r"mark#(\d+)", out + " ".join(raw for _, raw, _ in rejected))
    assert sorted(map(int, seen)) == list(range(MUTANTS))
    assert out.count("mark#") > MUTANTS * 0.8


@pytest.mark.parametrize("seed", SEEDS)
def test_any_start_of_a_csv_file_is_read_or_refused(weir, seed):
    rng = random.Random(seed)
    weir.write("pipeline.conf", pipeline(input="in.csv"))
    for _ in range(15):
        start = mutated(rng, b'sep=,\nRiders, May\n\n"stop",line,,line\nZoo,M41,3,1\n', SPLICES + LINE_ENDS * 4)
        weir.write("in.csv", start)
        done = subprocess.run([weir.program, "run", "pipeline.conf", "--fresh"], cwd=weir.folder, timeout=PATIENCE,
                              capture_output=True)
        assert done.returncode in (0, 3) or (done.returncode == 1 and b"header" in done.stderr), (start, done.stderr)
