"""Ports, certificates and processes for servers that the tests start on loopback."""
import os
import shutil
import signal
import socket
import subprocess

from harness import PATIENCE, eventually


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for_port(port):
    eventually(lambda: is_listening(port), f"port {port}")


def make_certificate(folder, name="server", hosts="DNS:localhost,IP:127.0.0.1"):
    """A self-signed certificate for loopback, which is also its own authority. Gives its path and its key's."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
                    "-days", "2", "-subj", f"/CN={name}", "-addext", f"subjectAltName={hosts}",
                    "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key


class Daemon:
    """A server on `port` that takes its configuration with -c. A subclass names the `program`, the words that it
    logs once it is `ready`, and the signal for an `orderly` end, and calls configure(). It may give a `launcher`."""

    launcher = ()

    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        folder.mkdir(parents=True, exist_ok=True)

    def configure(self, text):
        (self.folder / "server.conf").write_text(text)

    def start(self):
        program = shutil.which(self.program, path=os.environ["PATH"] + ":/usr/sbin") or self.program
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen([*self.launcher, program, "-c", self.folder / "server.conf"], stderr=log)
        eventually(lambda: self.ready in self.log() or self.process.poll() is not None, self.program)
        assert self.process.poll() is None, self.log()
        return self

    def log(self):
        return (self.folder / "log").read_text()

    def stop(self, how=None):
        self.thaw()
        self.process.send_signal(how or self.orderly)
        self.process.wait(PATIENCE)

    def restart(self, how=None):
        self.stop(how)
        self.start()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        if self.process:
            self.stop(signal.SIGKILL)
