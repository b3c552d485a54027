"""filter, set, route, copy_fields and map_fields."""
import pytest

from harness import jsonl, pipeline

MODELS = 'models = { Ride = { vehicle = "string"; n = "int"; lat = "float"; }; };\n'


def transform(weir, options, records, exit=0):
    weir.write("in.jsonl", records)
    weir.run(MODELS + pipeline(f"step = {{ {options} }};"), exit=exit)
    return weir.text()


def test_filter_keeps_what_is_true_in_lua(weir):
    records = [{"v": 0}, {"v": False}, {"v": None}, {}, {"v": ""}]
    assert transform(weir, 'use = "filter"; where = "v";', records) == jsonl([{"v": 0}, {"v": ""}])


@pytest.mark.parametrize("options", [
    'use = "filter"; where = "v + 1 > 0";',
    'use = "set"; fields = { w = "1"; v = "v + 0"; };',
])
def test_an_error_sets_the_unchanged_record_aside(weir, options):
    transform(weir, options, [{"v": 1}, {"v": [1]}, {"v": 2}], exit=3)
    assert [record["v"] for record in weir.records()] == [1, 2]
    assert [(entry["stage"], entry["record"]) for entry in weir.rejected()] == [("step", {"v": [1]})]


def test_set_works_in_order_and_adds_fields_last(weir):
    options = 'use = "set"; fields = { net = "a - b"; a = "net * 10"; none = "nil"; };'
    assert transform(weir, options, '{"a":3,"b":1,"z":1.50}\n{"net":0,"b":1,"a":2}\n') == (
        '{"a":20,"b":1,"z":1.50,"net":2,"none":null}\n{"net":1,"b":1,"a":10,"none":null}\n')


def test_set_follows_paths(weir):
    options = 'use = "set"; fields = ( ["gps.lat", "gps.lat + 1"], ["seen lat", "gps.lat"] );'
    assert transform(weir, options, [{"gps": {"lat": 1, "lon": 5}}]) == jsonl(
        [{"gps": {"lat": 2, "lon": 5}, "seen lat": 2}])


def test_set_leaves_other_branches_their_record(weir):
    weir.write("in.jsonl", [{"a": 1}])
    conf = pipeline('s = { use = "set"; fields = { a = "2"; }; };')
    weir.run(conf.replace("sinks = {", 'sinks = { raw = { use = "file"; from = "input"; path = "raw.jsonl"; };'))
    assert (weir.records(), weir.records("raw.jsonl")) == ([{"a": 2}], [{"a": 1}])


def test_route_takes_the_first_match(weir):
    weir.write("in.jsonl", [{"v": 60}, {"v": 20}, {"v": 5}, {"v": {}}])
    sinks = "".join(f'{port} = {{ use = "file"; from = "split.{port}"; path = "{port}.jsonl"; }};'
                    for port in ("fast", "moving", "other"))
    weir.run('sources = { input = { use = "file"; path = "in.jsonl"; }; };'
             'transforms = { split = { use = "route"; routes = { fast = "v > 50"; moving = "v > 10"; }; }; };'
             f"sinks = {{ {sinks} }};", exit=3)
    assert [weir.records(f"{port}.jsonl") for port in ("fast", "moving", "other")] == [
        [{"v": 60}], [{"v": 20}], [{"v": 5}]]
    assert [entry["record"] for entry in weir.rejected()] == [{"v": {}}]


@pytest.mark.parametrize("name", ["other", "errors"])
def test_route_refuses_a_built_in_port(weir, name):
    weir.write("in.jsonl", "")
    stderr = weir.run(pipeline(f'split = {{ use = "route"; routes = {{ {name} = "true"; }}; }};'), exit=2).stderr
    assert "pipeline.conf:2" in stderr and f'"{name}" is built in' in stderr


@pytest.mark.parametrize("options, result", [
    ('use = "copy_fields"; ignore = ["bus", "gps"];', {"n": "3", "vehicle": 9}),
    ('use = "copy_fields"; into = "Ride";', {"vehicle": "9", "n": 3, "lat": None}),
    ('use = "copy_fields"; into = "Ride"; ignore = "n";', {"vehicle": "9", "n": None, "lat": None}),
    ('use = "map_fields"; map = { id = "bus"; }; ignore = "gps";', {"id": 17, "n": "3", "vehicle": 9}),
    ('use = "map_fields"; into = "Ride"; map = { vehicle = "bus"; lat = "gps.lat"; };',
     {"vehicle": "17", "n": 3, "lat": 52.5}),
])
def test_copying_and_mapping(weir, options, result):
    assert transform(weir, options, [{"bus": 17, "n": "3", "gps": {"lat": 52.5}, "vehicle": 9}]) == jsonl([result])


def test_a_value_that_does_not_convert_is_an_error(weir):
    transform(weir, 'use = "copy_fields"; into = "Ride";', [{"n": 2.5}, {"n": 2}], exit=3)
    assert [record["n"] for record in weir.records()] == [2]
    assert [entry["record"] for entry in weir.rejected()] == [{"n": 2.5}]


def test_a_target_that_the_model_lacks_is_a_mistake(weir):
    weir.write("in.jsonl", "")
    conf = MODELS + pipeline('m = { use = "map_fields"; into = "Ride"; map = { vehicel = "bus"; }; };')
    assert '"vehicle"' in weir.run(conf, exit=2).stderr
