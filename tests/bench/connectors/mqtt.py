"""Each end of the mqtt connector beside mosquitto's own tools, on the same bus events at QoS 1."""
import filecmp
import os
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import inputs
from bench import Cost, figure, least
from harness import eventually
from mqtt_server import MqttServer

RECORDS = 60_000  # fewer than there are packet ids, since mosquitto_pub queues all its input


def compare(name, tool, count, ours, theirs):
    yield figure(f"mqtt {name}: weir", count / ours.wall / 1e3, "k/s")
    yield figure(f"mqtt {name}: {tool}", count / theirs.wall / 1e3, "k/s")
    yield figure(f"mqtt {name}: share of its rate", 100 * theirs.wall / ours.wall, "%", fewest=70)
    yield figure(f"mqtt {name}: weir's CPU time for each", ours.cpu * 1e9 / count, "ns")
    yield figure(f"mqtt {name}: its CPU time for each", theirs.cpu * 1e9 / count, "ns")


def measure(bench):
    if not bench.wants("mqtt"):
        return
    count = min(bench.scaled(RECORDS), RECORDS)
    events, size = inputs.make(bench.folder, "fleet.jsonl", count)

    def publish(runs=None):
        return bench.time(f'sources = {{ file = {{ use = "file"; path = "{events}"; }}; }};'
                          f'sinks = {{ topic = {{ {end} }}; }};', runs=runs)

    def drain(*command):
        """What it costs to read a session that holds all the events."""
        subprocess.run(server.command("sub", "events", "-i", "reader", "-E"), check=True)
        subprocess.run(server.command("sub", "events", "-i", "reader", "-E", "-c"), check=True)
        publish(runs=1)
        output = bench.folder / "drained"
        with open(output, "wb") as stdout:
            began = time.perf_counter()
            process = subprocess.Popen(command, cwd=bench.folder, stdout=stdout)
        eventually(lambda: output.stat().st_size >= size, "the events")
        wall = time.perf_counter() - began
        process.terminate()
        usage = os.wait4(process.pid, 0)[2]
        assert filecmp.cmp(output, bench.folder / events, shallow=False)
        return Cost(wall, usage.ru_utime + usage.ru_stime, 0)

    with tempfile.TemporaryDirectory(dir=bench.folder) as folder, closing(MqttServer(Path(folder))) as server:
        end = f'use = "mqtt"; url = "{server.start().url}"; topic = "events";'
        theirs = least(bench.cost_of("sh", "-c", 'exec "$@" <"$0"', events, *server.command("pub", "events", "-l"))
                       for _ in range(bench.runs))
        yield from compare("sink", "mosquitto_pub -l", count, publish(), theirs)

        bench.write("reader.conf", f'sources = {{ topic = {{ {end} client_id = "reader"; }}; }};'
                                   'sinks = { file = { use = "file"; path = "-"; exactly_once = false; }; };')
        theirs = least(drain(*server.command("sub", "events", "-i", "reader", "-c")) for _ in range(bench.runs))
        ours = least(drain(bench.program, "run", "reader.conf", "--quiet", "--fresh") for _ in range(bench.runs))
        yield from compare("source", "mosquitto_sub", count, ours, theirs)
