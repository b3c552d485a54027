"""Pipelines with one end on the network."""
import socket

from harness import eventually
from network import free_port

FILE_SINK = 'use = "file"; path = "out.jsonl";'


def receiving(use, options, checkpoint="10ms", sink=FILE_SINK, rest=""):
    return (f'checkpoint = "{checkpoint}";\n'
            f'sources = {{ input = {{ use = "{use}"; {options} }}; }};\n'
            f'sinks = {{ out = {{ {sink} }}; }};\n{rest}')


def listening(use, port, options="", **more):
    return receiving(use, f'listen = "{port}"; {options}', **more)


def start_listening(weir, use, options="", **more):
    """Gives the process and its port, once it listens."""
    port = free_port(socket.SOCK_DGRAM if use == "udp" else socket.SOCK_STREAM)
    process = weir.start(listening(use, port, options, **more))
    eventually(lambda: f"listening on 127.0.0.1:{port}" in weir.text("stderr") or process.poll() is not None)
    assert process.poll() is None, weir.text("stderr")
    return process, port


def sending(weir, records, use, options, source=""):
    """Writes in.jsonl, and gives a pipeline that sends it."""
    weir.write("in.jsonl", records)
    return receiving("file", f'path = "in.jsonl"; {source}', "10ms" if source else "1h", f'use = "{use}"; {options}')
