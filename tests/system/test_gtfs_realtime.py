"""The gtfs_realtime format, on feeds that are put together here. tests/interop/gtfs has those of the real library."""
import gzip
import random
import struct

from harness import pipeline

NOON = 1_714_564_800


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def feed(*entities):
    return field(1, field(1, b"2.0") + field(3, NOON)) + b"".join(field(2, entity) for entity in entities)


def vehicle(name=b"bus", lat=52.52, more=b""):
    return field(1, b"e") + field(4, field(8, field(1, name)) + field(2, field(1, lat) + field(2, 13.405)) + more)


def read(weir, data, source="", exit=0, name="in.pb"):
    weir.write(name, data)
    weir.run(pipeline(source=source, input=name), exit=exit)
    return weir.records()


def test_a_pb_file_gives_a_record_for_each_vehicle(weir):
    data = feed(vehicle(), vehicle(b"tram", more=field(5, NOON - 9) + field(4, 1)))
    for name, content in ("in.pb", data), ("in.pb.gz", gzip.compress(data)):
        records = read(weir, content, 'time = "timestamp";', name=name)
        assert [(r["vehicle"], r["timestamp"], r["status"]) for r in records] == [("bus", NOON, None),
                                                                                  ("tram", NOON - 9, "STOPPED_AT")]
        assert '"lat":52.52,"lon":13.405,' in weir.text()


def test_each_file_is_one_feed_however_large(weir):
    for n in range(3):
        weir.write(f"{n}.pb", feed(*[vehicle(b"%d" % n)] * 8000))
    weir.run(pipeline(input="*.pb"))
    assert sorted(record["vehicle"] for record in weir.records()) == sorted("012" * 8000)


def test_what_is_new_or_odd_does_no_harm(weir):
    records = read(weir, feed(vehicle(b"a\0b", float("nan"), field(9, 77) + field(1001, b"more")), field(6, b"shape"),
                              vehicle(b"", more=field(5, 2**64 - 1)), field(1, b"gone") + field(2, 1)))
    assert (records[0]["vehicle"], records[0]["lat"], records[0]["occupancy"]) == ("a\0b", None, 77)
    assert (records[1]["vehicle"], float(records[1]["timestamp"])) == ("", 2.0**64)
    assert records[2:] == [{"kind": "deleted", "entity": "gone", "timestamp": NOON}]
    assert read(weir, feed()) == read(weir, b"") == []


def test_bad_text_costs_one_record(weir):
    records = read(weir, feed(vehicle(b"a"), vehicle(b"\xff"), vehicle(b"c")), exit=3)
    assert [record["vehicle"] for record in records] == ["a", "c"]
    [error] = weir.rejected()
    assert "not UTF-8" in error["error"] and error["record"]["lat"] == 52.52


def test_input_that_is_no_feed_is_one_error(weir):
    for data, cause in [(b"<html>Busy</html>", "no GTFS Realtime feed"), (feed(vehicle())[:-1], "cut short"),
                        (field(2, vehicle()), "no GTFS Realtime feed"), (feed(*[b""] * 200_000), "empty parts")]:
        assert read(weir, data, exit=3) == []
        [error] = weir.rejected()
        assert cause in error["error"] and error["raw"]


def test_a_feed_over_the_limit_is_one_error(weir):
    for count in 30, 30_000:
        assert read(weir, feed(*[vehicle()] * count), 'max_record = "500B";', exit=3) == []
        [error] = weir.rejected()
        assert "max_record" in error["error"]


def test_damaged_feeds_are_read_or_set_aside(weir):
    dice = random.Random(1)
    update = field(3, field(1, field(1, b"trip")) + field(2, field(2, field(1, 60)) + field(4, b"stop")))
    alert = field(5, field(1, field(1, NOON)) + field(5, field(2, b"M41")) + field(10, field(1, field(1, b"Closed"))))
    for n in range(300):
        data = bytearray(feed(vehicle(), update, alert))
        data[dice.randrange(len(data))] = dice.randrange(256)
        weir.write(f"{n}.pb", bytes(data))
    weir.run(pipeline(input="*.pb"), exit=3)
    assert {"vehicle", "trip_update", "alert"} <= {record["kind"] for record in weir.records()}


def test_it_cannot_be_written(weir):
    assert "cannot be written" in weir.run(pipeline(output="out.pb"), exit=2).stderr
