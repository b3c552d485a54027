"""Door and GPS events of a fleet, a little out of order, and the pipeline that makes stops of them."""
import random

from harness import T0

LOAD = """return function(stop, ctx)
  ctx.state.load = (ctx.state.load or 0) + stop.boarded - stop.alighted
  stop.load = ctx.state.load
  return stop
end
"""

STOPS = """
transforms = {
  stops = {
    use = "window"; key = "bus"; gap = "1m";
    triggers = ( { use = "geo_change"; meters = 50; }, { use = "hybrid"; quiet = "1h"; } );
    aggregate = { events = "count()"; boarded = "sum(boarded)"; alighted = "sum(alighted)"; lat = "first(lat)"; };
  };
  load = { use = "./load.lua"; key = "bus"; };
};
"""

TIMING = 'time = "ts"; out_of_order = "20s";'


def events(buses=200, seed=1):
    """Without end. Time moves by a second for each event of every bus, and now and then a bus takes a break."""
    dice, lats, second = random.Random(seed), [52.0] * buses, 0
    while True:
        second += 1
        for bus in range(buses):
            if (second // 90 + bus) % 7 == 0:
                continue
            lats[bus] += 0.002 * (dice.random() < 0.2)
            yield {"bus": f"bus-{bus}", "ts": T0 + second * 1000 - dice.randrange(15_000), "lat": round(lats[bus], 6),
                   "lon": 13.4, "boarded": dice.randrange(4), "alighted": dice.randrange(3)}


def closing_event(last):
    """It moves the watermark past every window before it."""
    return {**last, "bus": "closing", "ts": last["ts"] + 600_000}


def by_bus(stops):
    """Each bus's in their order, which is all that a cluster keeps of it."""
    return sorted((stop for stop in stops if stop["bus"] != "closing"), key=lambda stop: stop["bus"])
