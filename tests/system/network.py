"""Ports and certificates for servers that the tests start on loopback."""
import socket
import subprocess

from harness import eventually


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
