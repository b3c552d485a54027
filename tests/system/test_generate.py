"""The generate source."""
import pytest

from harness import eventually


def generate(options):
    return (f'checkpoint = "20ms"; sources = {{ numbers = {{ use = "generate"; {options} }}; }};\n'
            'sinks = { out = { use = "file"; path = "out.jsonl"; }; };\n')


def numbers(count):
    return [{"n": n} for n in range(1, count + 1)]


@pytest.mark.parametrize("count", [0, 1, 10000])
def test_counts_from_one(weir, count):
    weir.run(generate(f"count = {count};"))
    assert weir.records() == numbers(count)


def test_fields_see_n_and_each_other(weir):
    weir.run(generate('count = 3; fields = { inverse = "6 // (n - 2)"; twice = "inverse * 2"; };'), exit=3)
    assert weir.records() == [{"n": 1, "inverse": -6, "twice": -12}, {"n": 3, "inverse": 6, "twice": 12}]
    assert [entry["record"] for entry in weir.rejected()] == [{"n": 2}]


def test_a_rate_holds_records_back(weir):
    process = weir.start(generate("rate = 0.0001;"))
    eventually(weir.records, "the first record")
    weir.stop(process)
    assert weir.records() == numbers(1)


def test_an_endless_run_resumes_where_it_stopped(weir):
    for _ in range(2):
        before = len(weir.records())
        process = weir.start(generate("rate = 2000;"))
        eventually(lambda: len(weir.records()) > before + 20, "more records")
        weir.stop(process)
    assert weir.records() == numbers(len(weir.records()))


def test_follow_stays_open_after_the_count(weir):
    process = weir.start(generate("count = 3; follow = true;"))
    eventually(lambda: weir.records() == numbers(3), "the records")
    assert process.poll() is None
    weir.stop(process)


@pytest.mark.parametrize("option", ["count = -1;", "rate = 0;"])
def test_mistakes(weir, option):
    assert option.split()[0] in weir.run(generate(option), exit=2).stderr
