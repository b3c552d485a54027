"""What checkpoints cost, and how large state behaves."""
import contextlib
import statistics
import time

import inputs
import width
from bench import FIGURE_COLUMNS, figure, least, peak_of, piped, round_trip
from harness import PATIENCE

COLUMNS = FIGURE_COLUMNS
KEYS = 10_000_000
PROBE = b'{"id":"probe","probe":true}\n'  # the only record that makes a result


def checkpoints(bench):
    stops = width.TUNED["stops"]
    path, _ = inputs.make(bench.folder, stops.input, bench.scaled(width.MANY_RECORDS))
    confs = [width.conf_of(stops._replace(top=f'checkpoint = "{interval}";'), path) for interval in ("1s", "1h")]
    # In turns, so that a change in the machine's speed falls on both.
    often, never = map(least, zip(*([bench.time(conf, runs=1) for conf in confs] for _ in range(bench.runs + 2))))
    yield figure("stops with checkpoints every hour", never.wall, "s")
    yield figure("checkpoints every second add, in wall time", (often.wall / never.wall - 1) * 100, "%", most=5)
    yield figure("checkpoints every second add, in CPU time", (often.cpu / never.cpu - 1) * 100, "%", most=5)


def send_keys(process, numbers):
    for start in range(0, len(numbers), 10_000):
        process.stdin.write(b"".join([b'{"id":"card-%d"}\n' % n for n in numbers[start:start + 10_000]]))


def stall(bench, process):
    """The longest that a probe takes, from now until the next checkpoint is on disk."""
    def newest():
        return max((bench.folder / "pipeline.state").glob("checkpoint-0*"))

    before, longest, deadline = newest(), 0, time.monotonic() + PATIENCE
    while newest() == before:
        assert time.monotonic() < deadline, "no checkpoint came"
        longest = max(longest, *(round_trip(process, PROBE) for _ in range(20)))
    return longest


def stop_for_peak(bench, process):
    """The peak, with that of the checkpoint that a stop takes."""
    peak = peak_of(process)
    process.terminate()
    with contextlib.suppress(IndexError):  # a process that has ended has no memory
        while True:
            peak = peak_of(process)
            time.sleep(0.005)
    assert process.wait() == 0, bench.text("stderr")
    return peak


def many_keys(bench, name, stage):
    count = bench.scaled(KEYS)
    name, conf = f"{name}, {count:,} keys", piped(f'counts = {{ {stage} key = "id"; }};')
    process = bench.start_piped(conf, "--fresh")
    send_keys(process, range(count))
    round_trip(process, PROBE)
    yield figure(f"{name}: peak memory", stop_for_peak(bench, process), "MB", most=1200)

    began = time.perf_counter()
    process = bench.start_piped(conf)
    round_trip(process, PROBE)
    yield figure(f"{name}: restoring", time.perf_counter() - began, "s", most=5)
    stalls = []
    stall(bench, process)
    for turn in range(5):  # each begins just after a checkpoint, so the next one has all its changes
        send_keys(process, range(turn, count, 100))
        round_trip(process, PROBE)
        stalls.append(stall(bench, process) * 1e3)
    yield figure(f"{name}: stall with 1% changed, median", statistics.median(stalls), "ms", most=20)
    yield figure(f"{name}: stall with 1% changed, worst", max(stalls), "ms", most=20)
    yield figure(f"{name}: peak memory once restored", stop_for_peak(bench, process), "MB", most=1200)
    shown = bench.command("state", "show", "pipeline.conf", "counts").stdout.replace(",", "").split()
    assert {str(count), str(count + 1)} & set(shown), f"keys were lost: {shown}"


def lua_counter(bench):
    return many_keys(bench, "Lua counter", 'use = "./quiet_counter.lua";')


def window_count(bench):
    return many_keys(bench, "window count", 'use = "window"; size = "1000d"; aggregate = { n = "count()"; }; '
                                            'triggers = ( { use = "when"; where = "probe"; } );')


def measure(bench):
    return bench.each_of(checkpoints, lua_counter, window_count)
