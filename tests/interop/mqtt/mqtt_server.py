"""A real mosquitto on loopback, and its own clients to look at it with."""
import getpass
import json
import signal
import subprocess

from harness import PATIENCE, eventually, jsonl
from network import Daemon


class MqttServer(Daemon):
    """`config` is more of the broker's own configuration. It keeps sessions across a restart, and drops nothing."""

    program, ready, orderly = "mosquitto", " running", signal.SIGTERM

    def __init__(self, folder, config=""):
        super().__init__(folder)
        self.url, self.watchers = f"mqtt://127.0.0.1:{self.port}", []
        self.configure(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n"
            f"persistence true\npersistence_location {folder}/\nset_tcp_nodelay true\n"
            f"log_type error\nlog_type notice\nlog_type information\nlog_type subscribe\n{config}\n")

    def close(self):
        for watcher in self.watchers:
            watcher.kill()
            watcher.wait()
        super().close()

    def command(self, tool, topic, *arguments):
        return [f"mosquitto_{tool}", "-h", "127.0.0.1", "-p", str(self.port), "-V", "5", "-q", "1", "-t", topic,
                *map(str, arguments)]

    def subscriptions(self, topic):
        return self.log().count(f" {topic}\n")

    def publish(self, topic, records, *arguments):
        how = ["-l"] if len(records) > 1 else ["-m", json.dumps(records[0])]
        subprocess.run(self.command("pub", topic, *how, *arguments), input=jsonl(records).encode(), check=True,
                       timeout=PATIENCE)

    def watch(self, topic, *arguments):
        """Subscribes with a lasting session. Gives a function that returns the lines that it has printed."""
        name, before = f"watcher-{len(self.watchers)}", self.subscriptions(topic)
        with open(self.folder / name, "wb") as output:
            self.watchers.append(subprocess.Popen(self.command("sub", topic, "-c", "-i", name, *arguments),
                                                  stdout=output))
        eventually(lambda: self.subscriptions(topic) > before, "the subscription")
        return lambda: (self.folder / name).read_text().split("\n")[:-1]
