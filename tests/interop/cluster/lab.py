"""Hosts in network namespaces, and a JetStream cluster on three of them. It needs root."""
import ctypes
import os
import shutil
import subprocess

from harness import eventually
from network import Daemon

CLONE_NEWNET = 0x40000000
SERVERS = "nats-1", "nats-2", "nats-3"


def program(name):
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") or name


def ip(*arguments):
    subprocess.run([program("ip"), *arguments], check=True)


def move_to(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "setns")


class Lab:
    """Each host is plugged into a switch that is a namespace too, so the machine's own network stays as it is. Until
    close(), this thread and what it starts are on the host "tester"."""

    def __init__(self, *hosts):
        self.hosts, self.made, self.home = ["tester", *hosts], [], open("/proc/thread-self/ns/net")
        switch = self.add_namespace("switch")
        for bridge in "main", "island":
            ip("-n", switch, "link", "add", bridge, "up", "type", "bridge")
        for host in self.hosts:
            namespace = self.add_namespace(host)
            ip("-n", switch, "link", "add", host, "type", "veth", "peer", "eth0", "netns", namespace)
            ip("-n", switch, "link", "set", host, "master", "main", "up")
            ip("-n", namespace, "address", "add", self.address(host) + "/24", "dev", "eth0")
            ip("-n", namespace, "link", "set", "eth0", "up")
            ip("-n", namespace, "link", "set", "lo", "up")
        with open("/run/netns/" + self.namespace("tester")) as tester:
            move_to(tester)

    def namespace(self, host):
        return f"weir-{os.getpid()}-{host}"

    def add_namespace(self, host):
        ip("netns", "add", self.namespace(host))
        self.made.append(self.namespace(host))
        return self.made[-1]

    def address(self, host):
        return f"10.0.0.{self.hosts.index(host) + 1}"

    def launcher(self, host):
        return program("ip"), "netns", "exec", self.namespace(host)

    def partition(self, *hosts):
        """These reach each other and no others, and the rest each other."""
        for host in self.hosts:
            ip("-n", self.namespace("switch"), "link", "set", host, "master", "island" if host in hosts else "main")

    def close(self):
        move_to(self.home)
        self.home.close()
        for namespace in self.made:
            ip("netns", "delete", namespace)


class Node(Daemon):
    ready = "Server is ready"

    def __init__(self, lab, folder, host, program):
        super().__init__(folder / host)
        self.program = program
        self.host, self.launcher, self.url = host, lab.launcher(host), f"nats://{lab.address(host)}:4222"
        routes = ", ".join(f"nats://{lab.address(other)}:6222" for other in SERVERS)
        self.configure(f'server_name: {host}\nlisten: "{lab.address(host)}:4222"\n'
                       f'jetstream {{ store_dir: "{self.folder}" }}\n'
                       f'cluster {{ name: lab, listen: "{lab.address(host)}:6222", routes: [{routes}] }}\n')


def start_jetstream(nodes):
    for node in nodes:
        node.start()
    eventually(lambda: any("JetStream cluster new metadata leader" in node.log() for node in nodes), "a leader")
