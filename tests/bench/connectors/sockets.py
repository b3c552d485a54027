"""The tcp source and sink against socat, where the receiver writes a file and syncs it at the end."""
import subprocess
import time

from network import free_port, wait_for_port

from .peers import LAST, compare, events, listener, running, sender_seconds, wait_for_last

SOCAT = "socat", "-b65536"


def pour(path, port):
    """Ends when the receiver has closed the connection."""
    subprocess.run([*SOCAT, "-t60", f"OPEN:{path},rdonly!!/dev/null", f"TCP:127.0.0.1:{port}"], check=True)


def tcp(bench):
    count, port = bench.scaled(1_000_000), free_port()
    path = bench.write("stream.jsonl", events(bench, count).read_bytes() + LAST)
    subprocess.run(["sync", path], check=True)

    def native():
        began = time.perf_counter()
        pour(path, port)
        subprocess.run(["sync", bench.folder / "received"], check=True)
        return time.perf_counter() - began

    def ours():
        with listener(bench, "tcp") as own_port:
            began = time.perf_counter()
            pour(path, own_port)
            wait_for_last(bench)
            return time.perf_counter() - began

    with running(bench, *SOCAT, "-u", f"TCP-LISTEN:{port},bind=127.0.0.1,fork", "OPEN:received,creat,append"):
        wait_for_port(port)
        theirs = min(native() for _ in range(bench.runs))
        yield from compare("tcp source", "socat", count / min(ours() for _ in range(bench.runs)), count / theirs)
        seconds = sender_seconds(bench, path, f'use = "tcp"; address = {port};')
        yield from compare("tcp sink", "socat", count / seconds, count / theirs)


def measure(bench):
    return bench.each_of(tcp)
