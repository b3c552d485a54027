"""Kills a pipeline again and again while records flow. KILLS says how often, and CRASH_SEED chooses the moments."""
import os
import random
import signal
import time

KILLS = int(os.environ.get("KILLS", "100"))


def kill_often(weir, conf, feed, progress, midway=None, kills=KILLS, window=0.08):
    """Starts the pipeline `kills` times, and leaves it dead.

    feed() gives it more input before each start. progress() is any value that changes when it has committed more.
    Two runs in three are killed up to `window` seconds after that has changed, so that kills fall among commits
    however slow the machine is, and the others that long after they start. midway() runs once, while weir does.
    """
    rng = random.Random(os.environ.get("CRASH_SEED", "1"))
    for kill in range(kills):
        feed()
        before = progress()
        process = weir.start(conf)
        if midway and kill == kills // 2:
            midway()
        deadline = time.monotonic() + 30
        while kill % 3 != 2 and progress() == before and process.poll() is None:
            assert time.monotonic() < deadline, f"no progress in run {kill}:\n{weir.text('stderr')[-2000:]}"
            time.sleep(0.005)
        feed()
        time.sleep(rng.uniform(0, window))
        process.kill()
        assert process.wait() == -signal.SIGKILL, weir.text("stderr")[-2000:]
