"""Kills a real process at random moments. CRASH_KILLS says how often, and CRASH_SEED chooses the moments."""
import os
import random
import signal
import subprocess
import time

import pytest

from crash.disk import read_tree, write_tree
from crash.job import Job, results

KILLS = int(os.environ.get("CRASH_KILLS", "30"))
SEED = os.environ.get("CRASH_SEED", "1")


def finish(job):
    status, messages = job.finish()
    assert status == job.success, messages
    return results(read_tree(job.folder))


def kill_after(job, delay, threads):
    """False if the run ended first."""
    with job.start("--threads", str(threads)) as process:
        try:
            process.communicate(timeout=delay)
        except subprocess.TimeoutExpired:
            process.kill()
        messages = process.communicate()[1]
    assert process.returncode in (-signal.SIGKILL, job.success), messages
    return process.returncode == -signal.SIGKILL


@pytest.mark.parametrize("follow", [False, True], ids=["ends", "followed"])
def test_random_kills_change_nothing(tmp_path, follow):
    job, rng = Job(tmp_path, follow, count=60_000, buses=200, roll="500KB"), random.Random(SEED)
    write_tree(job.folder, job.files)
    began = time.monotonic()
    expected = finish(job)
    duration = time.monotonic() - began

    kills = 0
    while kills < KILLS / 2:
        write_tree(job.folder, job.files)
        for _ in range(5):
            if not kill_after(job, rng.uniform(0, duration / 4), rng.randint(1, 4)):
                assert results(read_tree(job.folder)) == expected
                break
            kills += 1
        found = finish(job)
        assert [path for path in {*found, *expected} if found.get(path) != expected.get(path)] == [], f"seed {SEED}"
