"""A real nats-server with JetStream on loopback, and the official Python client to look at it with."""
import asyncio
import importlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from harness import PATIENCE
from network import Daemon

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "weir-tests"
PACKAGES = "nats-py==2.9.0", "nkeys==0.2.1", "pynacl==1.5.0"


def fetched(module):
    """A module of PACKAGES."""
    folder = CACHE / "-".join((*PACKAGES, sys.implementation.cache_tag)).replace("==", "-")
    if not folder.exists():
        partial = folder.with_name(f"partial-{os.getpid()}")
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", partial, *PACKAGES], check=True)
        partial.rename(folder)
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    return importlib.import_module(module)


def newer_server(version="v2.15.3"):
    folder = CACHE / f"nats-server-{version}"
    if not (folder / "nats-server").exists():
        subprocess.run(["go", "install", f"github.com/nats-io/nats-server/v2@{version}"],
                       env={**os.environ, "GOBIN": str(folder)}, check=True)
    return str(folder / "nats-server")


class NatsServer(Daemon):
    """`config` is more of the server's own configuration, and `login` is what the Python client needs for it."""

    program, ready, orderly = "nats-server", "Server is ready", signal.SIGINT

    def __init__(self, folder, config="", **login):
        super().__init__(folder)
        self.url, self.login = f"nats://127.0.0.1:{self.port}", login
        self.loop, self.connection = asyncio.new_event_loop(), None
        self.configure(f'listen: "127.0.0.1:{self.port}"\njetstream {{ store_dir: "{folder}" }}\n{config}\n')

    def stop(self, how=None):
        self.thaw()
        if self.connection:
            self.wait(self.connection.close())
        self.connection = None
        super().stop(how)

    def close(self):
        super().close()
        self.loop.close()

    def wait(self, coroutine):
        return self.loop.run_until_complete(coroutine)

    @property
    def client(self):
        if not self.connection:
            self.connection = self.wait(fetched("nats").connect(self.url, allow_reconnect=False, **self.login))
        return self.connection

    def ask(self, request, **body):
        """Calls the JetStream API."""
        body = json.dumps(body).encode() if body else b""
        return json.loads(self.wait(self.client.request("$JS.API." + request, body, PATIENCE)).data)

    def change(self, request, **body):
        answer = self.ask(request, **body)
        assert "error" not in answer, answer

    def add_stream(self, name, **config):
        self.change(f"STREAM.CREATE.{name}", name=name, **config)

    def count(self, stream):
        return self.ask(f"STREAM.INFO.{stream}").get("state", {}).get("messages", 0)

    def publish(self, subject, records, headers=None):
        """Publishes bytes or records, and waits until the stream has them."""
        async def publish_all(client):
            for body in bodies[:-1]:
                await client.publish(subject, body, headers=headers)
            await client.jetstream().publish(subject, bodies[-1], PATIENCE, headers=headers)

        bodies = [record if isinstance(record, bytes) else json.dumps(record).encode() for record in records]
        self.wait(publish_all(self.client))

    def messages(self, stream):
        async def read(client, count):
            reader = await client.jetstream().subscribe(">", stream=stream, ordered_consumer=True)
            found = [await reader.next_msg(PATIENCE) for _ in range(count)]
            await reader.unsubscribe()
            return found

        return self.wait(read(self.client, self.count(stream)))

    def records(self, stream):
        return [json.loads(message.data) for message in self.messages(stream)]
