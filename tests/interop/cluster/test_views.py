"""What a worker shows of itself and of its cluster, and how many workers the backlog calls for."""
import json
import os
import re
import subprocess
import threading

import pytest

from harness import eventually, pipeline
from watched import BUSES, HERE, doors, serving, start_stops, start_watched
from workers import named


@pytest.fixture
def server(weir):
    with serving(weir) as started:
        yield started


def samples(ui, name):
    """By their labels, less the pipeline's."""
    found = re.findall(rf'^weir_{name}{{pipeline="pipeline",?(.*)}} (\S+)$', ui.request("/metrics").text, re.MULTILINE)
    return {labels: float(value) for labels, value in found}


def stage(ui, name):
    return named(ui.json("/api/pipeline")["stages"], name)


def check_stages(uis):
    eventually(lambda: sum(stage(ui, "stops")["in"] for ui in uis) == 2 * len(BUSES))
    assert [stage(ui, "stops")["shards"] for ui in uis] == [{"here": 2, "all": 4}] * 2
    assert [(stage(ui, "input")["shards"]["here"], stage(ui, "input")["out"]) for ui in uis] == [(1, 80), (0, 0)]
    eventually(lambda: all(stage(ui, "stops")["watermark"] == "2024-05-01T08:00:00.999Z" for ui in uis))
    counts = {**samples(uis[0], "records_in_total"), **samples(uis[1], "records_in_total")}
    assert sum(counts[f'stage="stops",shard="{shard}"'] for shard in range(4)) == 2 * len(BUSES)


def check_cluster(ui, ids):
    eventually(lambda: [len(worker["tasks"]) for worker in ui.json("/api/cluster")["workers"]] == [4, 2])
    assert [worker["id"] for worker in ui.json("/api/cluster")["workers"]] == ids
    assert samples(ui, "cluster_workers") == {"": 2}
    assert samples(ui, "cluster_worker_key_groups") == {f'part="stops",worker="{id}"': 64 for id in ids}
    eventually(lambda: samples(ui, "cluster_buffer_pending_records") == {'buffer="stops"': 0, 'buffer="out"': 0})


def check_keys(uis, ids):
    own = [key for key, in uis[0].json("/api/keys?stage=stops")["keys"]]
    assert 0 < len(own) < len(BUSES)
    for bus in BUSES:
        has, lacks = (0, 1) if bus in own else (1, 0)
        path = f'/api/keys?stage=stops&key=["{bus}"]'
        assert len(uis[has].json(path)["state"]["windows"]) == 1
        assert uis[lacks].json(path)["elsewhere"]["worker"] == ids[has]
    return own


def check_tap(weir, own):
    with open(weir.folder / "tapped", "w") as tapped:
        tap = subprocess.Popen([weir.program, "tap", "stops"], cwd=weir.folder, stdout=tapped, stderr=subprocess.PIPE)
    weir.started.append(tap)
    assert b"tapping stops on this worker, which has 2 of its 4 shards" in tap.stderr.readline()
    weir.append("in.jsonl", doors(600))
    eventually(lambda: len(weir.records("tapped")) == len(own))
    assert sorted(record["bus"] for record in weir.records("tapped")) == sorted(own)


def test_a_worker_shows_its_own_share_and_the_whole_cluster(weir, server):
    uis = start_stops(weir, server)
    ids = [ui.json("/api/pipeline")["worker"] for ui in uis]
    check_stages(uis)
    check_cluster(uis[0], ids)
    check_cluster(uis[1], ids)
    check_tap(weir, check_keys(uis, ids))

    top = weir.command("top", "--state", "pipeline.state/worker-2").stdout
    assert top.startswith(f"pipeline on the worker {ids[1]}: running") and "The cluster has 2 workers" in top
    assert re.search(r"^input +\(on other workers\)$", top, re.MULTILINE)
    assert re.search(rf"^{ids[0]} +4 +64\n{ids[1]} +2 +64 \(this one\)$", top, re.MULTILINE)


def test_a_worker_answers_while_jetstream_does_not(weir, server):
    weir.write("in.jsonl", [])
    ui = start_watched(weir, server, pipeline("", HERE + "follow = true;", HERE), "here")
    assert samples(ui, "cluster_up") == {"": 1}
    server.freeze()
    eventually(lambda: samples(ui, "cluster_up") == {"": 0})
    assert samples(ui, "cluster_wanted_workers") == {}
    response = ui.request("/api/cluster")
    assert response.status == 503 and f"JetStream at 127.0.0.1:{server.port}" in json.loads(response.text)["error"]
    assert ui.request("/healthz").status == 200
    assert "The cluster's figures are missing" in weir.command("top").stdout
    server.thaw()
    eventually(lambda: samples(ui, "cluster_up") == {"": 1})


def test_the_workers_wanted_follow_the_backlog_down_to_zero(weir, server, serve):
    def wanted():
        return {labels.split('"')[1]: count for labels, count in samples(ui, "cluster_part_wanted_workers").items()}

    def is_jammed():
        parts = ui.json("/api/cluster")["parts"]
        return named(parts, "quick")["held_up"] and named(parts, "slow")["wanted_workers"] > 1 and parts

    hurry = threading.Event()
    service = serve(lambda call: {"hurried": hurry.wait(0.2)})
    burst = [{"n": n, "padding": os.urandom(40_000).hex()} for n in range(150)]
    weir.write("in.jsonl", [])
    ui = start_watched(weir, server, pipeline(
        'quick = { use = "set"; buffer = "durable"; fields = { m = "n + 1"; }; };'
        f'slow = {{ use = "http"; buffer = "durable"; url = "{service.url}/"; concurrency = 1; timeout = "1m"; }};'
        'small = { use = "set"; fields = { padding = "0"; }; };', HERE + "follow = true;", HERE) +
        'cluster = { shards = 3; buffer_size = "2MB"; }; checkpoint = "50ms";', "here")
    eventually(lambda: samples(ui, "cluster_wanted_workers") == {"": 0}, "no worker to be wanted")

    weir.append("in.jsonl", burst * 3)
    assert named(eventually(is_jammed, "the slow stage to call for workers"), "quick")["wanted_workers"] == 1
    eventually(lambda: wanted()["slow"] > 1 and samples(ui, "cluster_wanted_workers")[""] > 1)

    hurry.set()
    eventually(lambda: weir.text().count("\n") == 3 * len(burst), "the backlog to be worked off")
    eventually(lambda: samples(ui, "cluster_wanted_workers") == {"": 0}, "no worker to be wanted again")
    assert set(wanted().values()) == {0}
