"""The gtfs_realtime format, on feeds that Google's bindings write."""
import importlib
import os
import random
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from harness import pipeline

PACKAGES = ["gtfs-realtime-bindings==3.0.0", "protobuf==7.37.1"]
NOON = 1_714_564_800
TRIP = {"trip_id": "t1", "route_id": "M41", "direction_id": 0, "start_date": "20240501", "start_time": "25:10:00",
        "schedule_relationship": "CANCELED"}
VEHICLE = {"id": "007", "label": "Zoo ü", "license_plate": "B-V 1"}
COMMON = {"entity": "e", "vehicle": "007", "label": "Zoo ü", "license_plate": "B-V 1", "trip": "t1", "route": "M41",
          "direction": 0, "start_date": "20240501", "start_time": "25:10:00", "trip_status": "CANCELED"}


@pytest.fixture(scope="module")
def gtfs():
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "weir-tests", "+".join(PACKAGES))
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, *PACKAGES], check=True)
    sys.path.insert(0, str(folder))
    return importlib.import_module("google.transit.gtfs_realtime_pb2")


@pytest.fixture
def read(weir, gtfs):
    def read_entities(*entities, options=""):
        feed = gtfs.FeedMessage(header={"gtfs_realtime_version": "2.0", "timestamp": NOON},
                                entity=[{"id": "e", **entity} for entity in entities])
        weir.write("feed.pb", feed.SerializeToString())
        weir.run(pipeline(source='time = "timestamp";' + options, input="feed.pb"))
        return weir.records()

    return read_entities


def test_a_vehicle_position(read):
    full, bare = read({"vehicle": {
        "trip": TRIP, "vehicle": VEHICLE, "timestamp": NOON - 5, "stop_id": "s", "current_stop_sequence": 3,
        "position": {"latitude": -33.8688, "longitude": 151.2093, "bearing": 0, "speed": 8.3, "odometer": 1234567.891},
        "current_status": "INCOMING_AT", "congestion_level": "STOP_AND_GO", "occupancy_status": "FULL",
        "occupancy_percentage": 110, "multi_carriage_details": [{"id": "c"}]}}, {"vehicle": {}})
    assert full == COMMON | {
        "kind": "vehicle", "timestamp": NOON - 5, "lat": -33.8688, "lon": 151.2093, "bearing": 0, "speed": 8.3,
        "odometer": 1234567.891, "stop": "s", "stop_sequence": 3, "status": "INCOMING_AT", "congestion": "STOP_AND_GO",
        "occupancy": "FULL", "occupancy_percent": 110}
    assert bare == dict.fromkeys(full) | {"kind": "vehicle", "entity": "e", "timestamp": NOON}


def test_a_trip_update_gives_a_record_for_each_stop(read):
    update = {"trip": TRIP, "vehicle": VEHICLE, "timestamp": NOON - 1, "delay": -30}
    calls = [{"stop_id": "a", "stop_sequence": 1, "arrival": {"time": NOON, "delay": -60, "uncertainty": 0},
              "departure": {"time": NOON + 9, "delay": 5, "uncertainty": 30}, "departure_occupancy_status": "EMPTY"},
             {"stop_id": "b", "schedule_relationship": "SKIPPED"}]
    first, second, whole = read({"trip_update": update | {"stop_time_update": calls}}, {"trip_update": update})
    common = COMMON | {"kind": "trip_update", "timestamp": NOON - 1, "delay": -30}
    assert first == common | {"stop": "a", "stop_sequence": 1, "status": None, "arrival": NOON, "arrival_delay": -60,
                              "arrival_uncertainty": 0, "departure": NOON + 9, "departure_delay": 5,
                              "departure_uncertainty": 30, "occupancy": "EMPTY"}
    assert whole == dict.fromkeys(first) | common
    assert second == whole | {"stop": "b", "status": "SKIPPED"}


def test_an_alert(read):
    def wording(**texts):
        return {"translation": [{"text": text, "language": tag.strip("_").replace("_", "-")}
                                for tag, text in texts.items()]}

    alert = {"alert": {"cause": "STRIKE", "effect": "DETOUR", "severity_level": "SEVERE", "url": wording(de="u"),
                       "header_text": wording(de="Streik", en_GB="Strike"),
                       "description_text": wording(de="d", _="plain"),
                       "active_period": [{"start": NOON}, {"start": 1, "end": 2}],
                       "informed_entity": [{"agency_id": "a", "route_id": "r", "route_type": 3, "direction_id": 1,
                                            "stop_id": "s"}, {"trip": TRIP}]}}
    assert read(alert, options='language = "en";') == [{
        "kind": "alert", "entity": "e", "timestamp": NOON, "cause": "STRIKE", "effect": "DETOUR", "severity": "SEVERE",
        "header": "Strike", "description": "plain", "url": "u",
        "periods": [{"start": NOON, "end": None}, {"start": 1, "end": 2}],
        "affects": [{"agency": "a", "route": "r", "route_type": 3, "direction": 1, "trip": None, "start_date": None,
                     "start_time": None, "stop": "s"},
                    {"agency": None, "route": "M41", "route_type": None, "direction": 0, "trip": "t1",
                     "start_date": "20240501", "start_time": "25:10:00", "stop": None}]}]
    assert read(alert)[0]["header"] == "Streik"


def test_every_enum_has_the_standard_names(read, gtfs):
    position, alert = gtfs.VehiclePosition, gtfs.Alert
    for name, enum, entity in [
            ("status", position.VehicleStopStatus, lambda v: {"vehicle": {"current_status": v}}),
            ("congestion", position.CongestionLevel, lambda v: {"vehicle": {"congestion_level": v}}),
            ("occupancy", position.OccupancyStatus, lambda v: {"vehicle": {"occupancy_status": v}}),
            ("trip_status", gtfs.TripDescriptor.ScheduleRelationship,
             lambda v: {"vehicle": {"trip": {"schedule_relationship": v}}}),
            ("status", gtfs.TripUpdate.StopTimeUpdate.ScheduleRelationship,
             lambda v: {"trip_update": {"trip": TRIP, "stop_time_update": [{"schedule_relationship": v}]}}),
            ("cause", alert.Cause, lambda v: {"alert": {"cause": v}}),
            ("effect", alert.Effect, lambda v: {"alert": {"effect": v}}),
            ("severity", alert.SeverityLevel, lambda v: {"alert": {"severity_level": v}})]:
        assert [record[name] for record in read(*map(entity, enum.values()))] == enum.keys()


def test_floats_have_their_shortest_form(read):
    def shortest(real):
        candidates = (float(f"{real:.{digits}g}") for digits in range(1, 10))
        return next(candidate for candidate in candidates if struct.pack("f", candidate) == struct.pack("f", real))

    dice = random.Random(1)
    reals = [struct.unpack("f", struct.pack("f", round(dice.uniform(-180, 180), n % 9)))[0] for n in range(5000)]
    records = read(*({"vehicle": {"position": {"latitude": 0, "longitude": real}}} for real in reals))
    assert [record["lon"] for record in records] == list(map(shortest, reals))


def test_the_densest_of_real_feeds_is_within_the_budget(read):
    calls = [{"stop_sequence": n, "arrival": {"delay": 0}, "departure": {"delay": 0}} for n in range(50)]
    assert len(read(*[{"trip_update": {"trip": {"trip_id": "t"}, "stop_time_update": calls}}] * 1000)) == 50_000
