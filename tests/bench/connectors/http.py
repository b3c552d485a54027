"""The source against a libmicrohttpd handler that writes and syncs each body, under wrk with 16 connections.

The sink against curl, which posts the same batches, ready made, to that handler.
"""
import contextlib
import itertools
import re
import subprocess
import time
from pathlib import Path

from network import free_port, wait_for_port

from .peers import LAST, compare, events, listener, running, sender_seconds, wait_for_last

BATCH = 1000


@contextlib.contextmanager
def receiver(bench, *file):
    source = Path(__file__).with_name("receiver.c")
    subprocess.run(["cc", "-O2", "-o", bench.folder / "receiver", source, "-lmicrohttpd"], check=True)
    port = free_port()
    with running(bench, "./receiver", port, *file):
        wait_for_port(port)
        yield f"http://127.0.0.1:{port}/"


def flood(bench, url):
    """How many requests got 200."""
    bench.write("post.lua", 'wrk.method = "POST"; wrk.body = io.open("body"):read("*a")')
    report = subprocess.run(["wrk", "-t1", "-c16", f"-d{max(1, bench.scaled(2))}s", "-s", "post.lua", url],
                            cwd=bench.folder, check=True, capture_output=True, text=True).stdout
    return int(re.search(r"(\d+) requests in", report)[1]) - sum(map(int, re.findall(r"responses: (\d+)", report)))


def source(bench):
    for records in 1, BATCH:
        bench.write("body", events(bench, records).read_bytes())
        with receiver(bench, "received") as url:
            began = time.perf_counter()
            theirs = flood(bench, url) / (time.perf_counter() - began)
        (bench.folder / "received").unlink()
        with listener(bench, "http") as port:
            began, url = time.perf_counter(), f"http://127.0.0.1:{port}/"
            taken = flood(bench, url)
            subprocess.run(["curl", "-sf", "--noproxy", "*", "--retry", "9", "--data-binary", LAST, url], check=True)
            wait_for_last(bench)
            ours = taken / (time.perf_counter() - began)
        yield from compare(f"http source, {records} a request", "libmicrohttpd", ours * records, theirs * records)


def sink(bench):
    count = bench.scaled(1000) * BATCH
    path = events(bench, count)
    with open(path, "rb") as lines:
        batches = [bench.write(f"batches/{n}", b"".join(itertools.islice(lines, BATCH))) for n in range(count // BATCH)]
    for name, file in ("syncs", ["received"]), ("discards", []):
        with receiver(bench, *file) as url:
            bench.write("curl.conf", "next\n".join(
                f'url = "{url}"\nnoproxy = "*"\nfail\ndata-binary = "@{batch}"\n' for batch in batches))
            theirs = min(bench.cost_of("curl", "--silent", "--config", "curl.conf").wall for _ in range(bench.runs))
            ours = sender_seconds(bench, path, f'use = "http"; url = "{url}";')
        yield from compare(f"http sink, to a receiver that {name}", "curl", count / ours, count / theirs)


def measure(bench):
    return bench.each_of(source, sink)
