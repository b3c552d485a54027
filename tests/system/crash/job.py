"""The pipeline that the crash tests disturb, its input, and ways to run it."""
import json
import os
import random
import shutil
import signal
import subprocess
import threading

from harness import PATIENCE, T0, jsonl

PIPELINE = """
checkpoint = "1ms";
state = "var/pipeline.state";
sources = {
  doors = { use = "file"; path = "../doors.jsonl"; follow = FOLLOW; time = "ts"; out_of_order = "10s"; };
};
transforms = {
  split = { use = "route"; routes = { ping = "bus == 'ping'"; }; };
  stops = {
    use = "window"; from = "split.other"; key = "bus"; gap = "1m";
    triggers = ( { use = "geo_change"; meters = 50; } );
    aggregate = { boarded = "sum(boarded)"; records = "count()"; lat = "first(lat)"; };
  };
  load = { use = "./load.lua"; key = "bus"; };
};
sinks = {
  report = { use = "file"; from = "load"; path = "stops.csv"; };
  by_line = { use = "file"; from = "load"; path = "lines/{line}/stops.jsonl"; roll_size = "ROLL"; };
  pong = { use = "file"; from = "split.ping"; path = "-"; };
};
"""

# Some results are refused. A run that ends gets a new field late, which widens its CSV header.
SCRIPT = """
return function(stop, ctx)
  if stop.records == 5 then error("unlucky") end
  ctx.state.load = (ctx.state.load or 0) + stop.boarded
  stop.load = ctx.state.load
  stop.line = tonumber(stop.bus) % 2
  if ctx.state.load > 40 then stop.full = true end
  return stop
end
"""


def door_counts(count, buses):
    """Lines in slight disorder, from buses that move on or pause. A few are broken, and a few late."""
    rng, places, lines = random.Random(count), [0] * buses, []
    for n in range(count):
        bus, time = rng.randrange(buses), T0 + (n * 24_000 // buses) + 90_000 * (n * 3 // count)
        places[bus] += rng.random() < 0.3
        time -= 600_000 if n % 67 == 66 else rng.randrange(8000)
        line = jsonl([{"bus": bus, "ts": time, "lat": 52 + places[bus] / 1000, "lon": 13, "boarded": rng.randrange(6)}])
        lines.append(line[:20] + "\n" if n % 41 == 7 else line)
    return "".join(lines)


def results(tree):
    """The files that a user sees, by path."""
    def walk(folder, start):
        for name, content in folder.items():
            if isinstance(content, dict):
                yield from walk(content, f"{start}{name}/")
            else:
                yield start + name, content
    return {path: content for path, content in walk(tree, "") if path not in ("pipeline.conf", "load.lua") and (
        not path.startswith("var/") or path.endswith("/rejected.jsonl") or "staged" in path)}


class Job:
    """Runs in `folder`. The input lies outside it, and so is safe from the crashes."""

    def __init__(self, home, follow, count, buses=4, roll="1500B"):
        self.program = os.path.abspath(shutil.which(os.environ.get("WEIR", "build/weir")))
        self.follow, self.folder, self.input = follow, home / "disk", home / "doors.jsonl"
        self.input.write_text(door_counts(count, buses))
        conf = PIPELINE.replace("FOLLOW", str(follow).lower()).replace("ROLL", roll)
        self.files = {"pipeline.conf": conf.encode(), "load.lua": SCRIPT.encode()}
        self.pings = 0

    def start(self, *arguments, **env):
        return subprocess.Popen([self.program, "run", "pipeline.conf", "--quiet", *arguments], cwd=self.folder,
                                env={**os.environ, **env}, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, text=True, errors="replace")

    def finish(self, **env):
        """Runs to the end of the input, which a followed run shows by echoing a ping. Gives the exit status and the
        messages."""
        if self.follow:
            self.pings += 1
            with open(self.input, "a") as file:
                file.write(jsonl([{"bus": "ping", "n": self.pings, "ts": T0}]))
        with self.start(**env) as process:
            watchdog = threading.Timer(PATIENCE, process.kill)
            watchdog.start()
            for line in process.stdout:
                if json.loads(line)["n"] == self.pings:
                    process.send_signal(signal.SIGTERM)
            messages = process.stderr.read()
            watchdog.cancel()
        return process.returncode, messages

    @property
    def success(self):
        return 0 if self.follow else 3
