"""A real mosquitto on loopback, and its own clients to look at it with."""
import getpass
import json
import os
import shutil
import signal
import subprocess

from harness import PATIENCE, eventually, jsonl
from network import free_port

PROGRAM = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")


class MqttServer:
    """`config` is more of the broker's own configuration. It keeps sessions across a restart, and drops nothing."""

    def __init__(self, folder, config=""):
        self.folder, self.port = folder, free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process, self.watchers = None, []
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "broker.conf").write_text(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n"
            f"persistence true\npersistence_location {folder}/\nset_tcp_nodelay true\n"
            f"log_type error\nlog_type notice\nlog_type information\nlog_type subscribe\n{config}\n")

    def start(self):
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen([PROGRAM, "-c", self.folder / "broker.conf"], stderr=log)
        eventually(lambda: " running" in self.log() or self.process.poll() is not None, "mosquitto")
        assert self.process.poll() is None, self.log()
        return self

    def log(self):
        return (self.folder / "log").read_text()

    def stop(self, how=signal.SIGTERM):
        self.thaw()
        self.process.send_signal(how)
        self.process.wait(PATIENCE)

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        self.start()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        for process in filter(None, (*self.watchers, self.process)):
            process.kill()
            process.wait()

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
