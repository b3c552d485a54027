"""Tables, and the lookup transform."""
import math
import os
import random

import pytest

from harness import eventually, jsonl, pipeline

STOPS = "stop_id,stop_name,zone,lat,lon\n100,Zoo,A,52.50,13.33\n007,Rathaus,B,52.52,13.41\n"


def conf(options, table='path = "stops.csv"; key = "stop_id";', source=""):
    return (pipeline(f'named = {{ use = "lookup"; table = "stops"; {options} }};', source)
            + f'tables = {{ stops = {{ use = "file"; {table} }}; }};\ncheckpoint = "20ms";\n')


def look_up(weir, options, records, stops=STOPS, exit=0, **table):
    weir.write("stops.csv", stops)
    weir.write("in.jsonl", records)
    return weir.run(conf(options, **table), exit=exit)


def distance(a, b):
    (lat_a, lon_a), (lat_b, lon_b) = (map(math.radians, (point["lat"], point["lon"])) for point in (a, b))
    north, east = math.sin((lat_b - lat_a) / 2), math.sin((lon_b - lon_a) / 2)
    haversine = north ** 2 + math.cos(lat_a) * math.cos(lat_b) * east ** 2
    return 2 * 6_371_008.8 * math.asin(math.sqrt(haversine))


def test_the_other_fields_come_in_and_the_record_keeps_its_own(weir):
    look_up(weir, 'on = "stop"; ignore = "lon";', [{"stop": 100, "zone": None}, {"stop": "007"}, {"stop": 7}, {}])
    assert weir.text() == ('{"stop":100,"zone":null,"stop_name":"Zoo","lat":52.50}\n'
                           '{"stop":"007","stop_name":"Rathaus","zone":"B","lat":52.52}\n{"stop":7}\n{}\n')


def test_map_replaces_and_may_take_the_key(weir):
    look_up(weir, 'ignore = ["lat", "lon", "stop_name"]; map = { zone = "zone"; id = "stop_id"; };',
            [{"stop_id": "100", "zone": "X"}])
    assert weir.records() == [{"stop_id": "100", "zone": "A", "id": 100}]


@pytest.mark.parametrize("missing, kept, exit", [("keep", [1, 100], 0), ("drop", [100], 0), ("error", [100], 3)])
def test_missing(weir, missing, kept, exit):
    look_up(weir, f'missing = "{missing}";', [{"stop_id": 1}, {"stop_id": 100}], exit=exit)
    assert [record["stop_id"] for record in weir.records()] == kept
    assert [entry["error"] for entry in weir.rejected()] == ['table "stops" has no row for 1'] * (exit == 3)


def test_a_key_of_several_fields_and_the_last_row_wins(weir):
    look_up(weir, 'on = ["x", "y.z"];', [{"x": 1, "y": {"z": 23}}, {"x": 12, "y": {"z": 3}}],
            "a,b,v\n1,23,old\n12,3,other\n1,23,new\n", table='path = "stops.csv"; key = ["a", "b"];')
    assert [record["v"] for record in weir.records()] == ["new", "other"]


def test_a_row_without_a_key_is_set_aside(weir):
    look_up(weir, "", [{"stop_id": None}], "stop_id,v\n,nameless\n1,one\n", exit=3)
    assert weir.records() == [{"stop_id": None}]
    assert [entry["record"] for entry in weir.rejected()] == [{"stop_id": None, "v": "nameless"}]


@pytest.mark.parametrize("threads", [1, 4])
def test_a_large_table_is_whole_before_the_first_record(weir, threads):
    weir.write("stops.csv", "stop_id,v\n" + "".join(f"{n},{-n}\n" for n in range(100_000)))
    weir.write("in.jsonl", [{"stop_id": n} for n in range(99_999, 0, -7)])
    weir.run(conf(""), "--threads", threads)
    assert weir.records() == [{"stop_id": n, "v": -n} for n in range(99_999, 0, -7)]


@pytest.mark.parametrize("options, table, exit, words", [
    ('on = "stp";', 'key = "stop_id";', 1, '"stop"'),
    ('on = "stop";', 'key = "stopid";', 1, '"stop_id"'),
    ('on = "stop"; map = { name = "stopname"; };', 'key = "stop_id";', 1, '"stop_name"'),
    ('on = ["stop", "stop"];', 'key = "stop_id";', 2, "1 key field"),
    ('on = "stop"; nearest = 5;', 'key = "stop_id";', 2, "latitude"),
])
def test_mistakes(weir, options, table, exit, words):
    assert words in look_up(weir, options, [{"stop": 100}], exit=exit, table='path = "stops.csv";' + table).stderr


def test_nearest_agrees_with_trying_every_row(weir):
    dice = random.Random(1)

    def point():
        return dice.choice([{"lat": dice.uniform(-90, -89.98), "lon": dice.uniform(-180, 180)},
                            {"lat": dice.uniform(0, 0.02), "lon": dice.uniform(179.98, 180) * dice.choice([-1, 1])}])

    stops = [{"id": n, **point()} for n in range(300)]
    records = [point() for _ in range(300)]
    weir.write("stops.jsonl", stops)
    look_up(weir, "nearest = 150;", records, table='path = "stops.jsonl"; key = "id";')
    expected = []
    for record in records:
        meters, id = min((distance(record, stop), stop["id"]) for stop in stops)
        expected.append({**record, "id": id, "distance_m": pytest.approx(meters)} if meters <= 150 else record)
    assert weir.records() == expected
    assert 50 < sum("id" in record for record in expected) < 250


def test_nearest_takes_the_first_row_at_a_place_and_skips_what_has_none(weir):
    records = [{"gps": {"y": "52.5", "x": 13.3}}, {"gps": {"y": None, "x": 13.3}}, {"gps": {"y": 412.5, "x": 13.3}}]
    stops = "stop_id,stop_lat,stop_lon\nnowhere,,\n" + "".join(f"s{n},52.5,13.3\n" for n in range(50))
    look_up(weir, 'nearest = 0; on = ["gps.y", "gps.x"]; ignore = ["stop_lat", "stop_lon"];', records, stops)
    assert weir.records() == [{**records[0], "stop_id": "s0", "distance_m": 0}, *records[1:]]


def test_nearest_in_a_table_with_no_positions_fails(weir):
    done = look_up(weir, "nearest = 50;", [{"lat": 1, "lon": 1}], "stop_id,latt,lon\n1,1,1\n", exit=1)
    assert '"latt"' in done.stderr


def name_now(weir, stop=1):
    """Sends a record through the running pipeline."""
    count = len(weir.records())
    weir.append("in.jsonl", [{"id": stop}])
    return eventually(lambda: weir.records()[count:])[0].get("name")


def start_following(weir, table):
    weir.write("in.jsonl", "")
    return weir.start(conf("", f'path = "stops.jsonl"; key = "id"; {table}', "follow = true;"))


@pytest.mark.parametrize("refresh", ["50ms", "change"])
def test_a_swapped_file_is_used_unless_it_is_broken(weir, refresh):
    def swap_in(name):
        os.rename(weir.folder / name, weir.folder / "stops.jsonl")

    weir.write("stops.jsonl", [{"id": 1, "name": "first"}, {"id": 2, "name": "closed since"}])
    process = start_following(weir, f'refresh = "{refresh}";')
    assert name_now(weir) == "first"

    swap_in(weir.write("next", [{"id": 1, "name": "renamed"}]))
    eventually(lambda: name_now(weir) == "renamed")
    assert name_now(weir, 2) is None

    os.symlink(weir.write("elsewhere/stops", [{"id": 1, "name": "linked"}]), weir.folder / "link")
    swap_in("link")
    eventually(lambda: name_now(weir) == "linked")

    swap_in(weir.write("next", jsonl([{"id": 1, "name": "broken"}]) + '{"id": 2, "na'))
    eventually(lambda: "stays as it was" in weir.text("stderr"), "the warning")
    assert name_now(weir) == "linked"

    swap_in(weir.write("next", [{"id": 1, "name": "mended"}]))
    eventually(lambda: name_now(weir) == "mended")
    weir.stop(process)
    assert "broken" not in weir.text()


def test_a_followed_table_upserts_and_is_whole_again_after_a_kill(weir):
    weir.write("stops.jsonl", [{"id": 1, "name": "one"}, {"id": 2, "name": "two"}])
    process = start_following(weir, "follow = true;")
    assert name_now(weir) == "one"
    weir.append("stops.jsonl", [{"id": 1, "name": "uno"}, {"id": 3, "name": "tres"}])
    eventually(lambda: name_now(weir, 3) == "tres")
    assert [name_now(weir, stop) for stop in (1, 2)] == ["uno", "two"]
    process.kill()
    process.wait()
    process = weir.start()
    assert [name_now(weir, stop) for stop in (1, 2, 3)] == ["uno", "two", "tres"]
    weir.stop(process)
