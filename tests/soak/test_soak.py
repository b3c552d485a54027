"""Runs a wide pipeline under a light load, and checks that nothing grows. SOAK_MINUTES says how long.

A reload frees all that a run holds, and so would hide what a run leaks. One process is therefore reloaded every few
seconds, and another never.
"""
import os
import signal
import statistics
import time
from pathlib import Path

from harness import T0, Weir, eventually
from ui import Ui

SECONDS = 60 * float(os.environ.get("SOAK_MINUTES", 20))
TICK = 0.25  # seconds
BATCH = 100  # records in a tick
TICKS_PER_EDIT = 16

# How far a quarter's median may be above the one before: by a share of it, and then by an amount. A leak exceeds this
# in both of the last quarters. A single step is none, since a stall of the machine makes for larger batches.
ALLOWED_GROWTH = {"memory KB": (0.02, 128), "state KB": (0.2, 128), "mappings": (0.02, 0), "descriptors": (0, 1),
                  "threads": (0, 0)}

CONF = """
checkpoint = "500ms";
sources = { doors = { use = "file"; path = "in.jsonl"; follow = true; time = "ts"; out_of_order = "2s"; }; };
tables = { stops = { use = "file"; path = "stops.csv"; key = "stop"; refresh = "change"; }; };
transforms = {
  once = { use = "dedupe"; key = "n"; within = "10s"; };
  named = { use = "lookup"; table = "stops"; };
  count = { use = "./count.lua"; key = "trip"; ttl = "30s"; };
  native = { use = "pass"; };
  visits = {
    use = "window"; key = "trip"; gap = "5s";
    triggers = ( { use = "geo_change"; field = "stop"; }, { use = "hybrid"; } );
    aggregate = { riders = "count()"; names = "collect(name)"; kinds = "distinct(n)"; };
  };
  sliding = { use = "window"; from = "named"; key = "stop"; size = "20s"; slide = "5s";
              aggregate = { middle = "percentile(n, 50)"; }; };
  few = { use = "filter"; from = "named"; where = "n %% 100 == 0"; };
  asked = { use = "http"; url = "%s/{n}"; cache = "5s"; };
  echoed = { use = "exec"; command = ["cat"]; answers = "each"; };
  later = { use = "delay"; by = "1s"; };
  paired = { use = "join"; from = ["later", "few"]; key = "n"; within = "5s"; };
};
sinks = {
  all = { use = "file"; from = "native"; path = "all.jsonl"; };
  report = { use = "file"; from = "visits"; path = "visits.csv"; };
  packed = { use = "file"; from = "sliding"; path = "sliding.jsonl.gz"; };
  pairs = { use = "file"; from = "paired"; path = "pairs.jsonl"; };
  broken = { use = "file"; from = "doors.errors"; path = "broken.jsonl"; };
};
"""
COUNT = """return function(record, ctx)
  ctx.state.count = (ctx.state.count or 0) + 1
  record.count, record.version = ctx.state.count, %d
  return record
end
"""
PASS = """
#include <weir.h>
static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        weir_emit(host, &rows[i], rows[i].record);
    return WEIR_OK;
}
static const weir_plugin plugin = {WEIR_DESCRIPTOR, .kind = WEIR_TRANSFORM, .name = "pass", .process = process};
WEIR_EXPORT(&plugin)
"""
PAGES = ["/metrics", "/api/pipeline", "/api/logs", "/api/sample?stage=count", "/api/keys?stage=visits",
         "/api/tap?stage=visits"]


def replace(weir, name, content):
    weir.write("next", content).replace(weir.folder / name)


def stops(version):
    return "stop,name\n" + "".join(f"{stop},Stop {stop} of {version}\n" for stop in range(200))


def batch(tick):
    """Trips come and go. So do the names of fields, fast enough to fill the 8 MB for shapes in the first minutes."""
    return [{"n": n, "ts": T0 + 10 * n - n % 7 * 100, "trip": n // 1000 * 20 + n % 20, "stop": n // 200 % 200,
             f"extra{n // 2}": "x" * (n % 50)} for n in range(tick * BATCH, (tick + 1) * BATCH)]


class Subject:
    def __init__(self, weir, url, reloads):
        self.weir, self.reloads, self.samples = weir, reloads, []
        weir.write("in.jsonl", "")
        weir.write("stops.csv", stops(0))
        weir.write("count.lua", COUNT % 0)
        weir.compile("pass", PASS)
        self.ui = Ui(weir, CONF % url, "--threads", 2).ready()

    def step(self, tick):
        self.weir.append("in.jsonl", batch(tick))
        self.ui.request(PAGES[tick % len(PAGES)])
        if tick % TICKS_PER_EDIT == TICKS_PER_EDIT - 1:
            self.samples.append(self.measure())
            self.edit(tick // TICKS_PER_EDIT)

    def edit(self, version):
        self.weir.append("in.jsonl", "broken\n")
        replace(self.weir, "stops.csv", stops(version))
        if self.reloads:
            replace(self.weir, "count.lua", "return function(" if version % 5 == 4 else COUNT % version)
            self.ui.process.send_signal(signal.SIGHUP)

    def measure(self):
        process = Path(f"/proc/{self.ui.process.pid}")
        status = dict(line.split()[:2] for line in (process / "status").read_text().splitlines() if line.split()[1:])
        return {"memory KB": int(status["RssAnon:"]) + int(status["VmSwap:"]), "state KB": self.state_size() // 1024,
                "mappings": (process / "maps").read_text().count("\n"),
                "descriptors": len(os.listdir(process / "fd")), "threads": int(status["Threads:"])}

    def state_size(self):
        try:
            return sum(path.stat().st_size for path in (self.weir.folder / "pipeline.state").rglob("*"))
        except FileNotFoundError:  # a checkpoint has just deleted it
            return self.state_size()

    def growth(self):
        """Prints each quarter's medians, and gives the measures that have grown."""
        size, grown = len(self.samples) // 4, []
        for name, (share, amount) in ALLOWED_GROWTH.items():
            medians = [statistics.median_low(sample[name] for sample in self.samples[quarter * size:][:size])
                       for quarter in range(4)]
            print(f"{self.weir.folder.name:10}{name:12}", *(f"{median:8}" for median in medians))
            if all(medians[quarter] > medians[quarter - 1] * (1 + share) + amount for quarter in (2, 3)):
                grown.append((self.weir.folder.name, name))
        return grown

    def finish(self, ticks):
        """A last record moves the watermark past those that are held for ordering."""
        self.weir.append("in.jsonl", batch(ticks + 10)[:1])
        eventually(lambda: self.weir.text("all.jsonl").count("\n") >= ticks * BATCH, "every record")
        self.weir.stop(self.ui.process)
        assert sorted(record["n"] for record in self.weir.records("all.jsonl")) == list(range(ticks * BATCH))
        assert not self.weir.rejected()
        assert (self.weir.text("stderr").count("reloading") > len(self.samples) / 2) == self.reloads


def test_nothing_grows(weir, serve, request):
    url, subjects = serve(lambda call: {"sky": "blue"}).url, []
    for name in ("steady", "reloaded"):
        own = Weir(weir.program, weir.folder / name)
        request.addfinalizer(own.end_all)
        subjects.append(Subject(own, url, reloads=name == "reloaded"))
    ticks, start = int(SECONDS / TICK), time.monotonic()
    for tick in range(ticks):
        time.sleep(max(0, start + tick * TICK - time.monotonic()))
        for subject in subjects:
            subject.step(tick)
    grown = [measure for subject in subjects for measure in subject.growth()]
    for subject in subjects:
        subject.finish(ticks)
    assert not grown
