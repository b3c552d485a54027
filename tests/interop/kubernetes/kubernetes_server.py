"""A real kube-apiserver and etcd on loopback, with the controllers for Deployments and for garbage."""
import http.client
import json
import os
import shutil
import ssl
import subprocess
import threading
import time
import unittest

from harness import PATIENCE
from nats_server import CACHE
from network import free_port, is_listening, make_certificate

PACKAGES = "kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"
CONTROLLERS = "deployment", "replicaset", "garbage-collector", "serviceaccount"
GROUPS = dict.fromkeys(("bufferservices", "pipelines", "vertices"), "apis/weir.dev/v1alpha1") | {
    "deployments": "apis/apps/v1", "statefulsets": "apis/apps/v1", "leases": "apis/coordination.k8s.io/v1"}
BUSY = 429, 503
ADMIN_TOKEN = os.urandom(16).hex()


def program(name):
    folder = CACHE / "-".join(PACKAGES).replace("=", "-")
    if not (folder / "complete").exists():
        if not shutil.which("micromamba"):
            raise unittest.SkipTest("needs micromamba, to fetch Kubernetes from conda-forge")
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", folder, "--override-channels",
                        "--channel", "conda-forge", *PACKAGES], check=True)
        (folder / "complete").touch()
    return folder / "bin" / name


def until(condition, what):
    """As harness.eventually(), for conditions that cost a request and may take several steps to come about."""
    deadline = time.monotonic() + 2 * PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class Refusal(Exception):
    pass


class Kubernetes:
    def __init__(self, folder):
        self.folder, self.port, self.etcd_port, self.processes = folder, free_port(), free_port(), {}
        self.certificate, self.key = make_certificate(folder)
        self.trust = ssl.create_default_context(cafile=self.certificate)
        (folder / "tokens").write_text(f"{ADMIN_TOKEN},admin,admin,system:masters\n")
        (folder / "kubeconfig").write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": f"https://127.0.0.1:{self.port}",
                                                      "certificate-authority": str(self.certificate)}}],
            "users": [{"name": "admin", "user": {"token": ADMIN_TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}]}))

    def launch(self, name, *flags):
        with open(self.folder / f"{name}.log", "ab") as log:
            self.processes[name] = subprocess.Popen([program(name), *flags], stdout=log, stderr=log, env={})

    def end(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def close(self):
        for name in reversed(list(self.processes)):
            self.end(name)

    def start(self):
        clients, peers = f"http://127.0.0.1:{self.etcd_port}", f"http://127.0.0.1:{free_port()}"
        self.launch("etcd", f"--data-dir={self.folder}/etcd", "--unsafe-no-fsync", f"--listen-client-urls={clients}",
                    f"--advertise-client-urls={clients}", f"--listen-peer-urls={peers}",
                    f"--initial-advertise-peer-urls={peers}", f"--initial-cluster=default={peers}")
        until(lambda: is_listening(self.etcd_port), "etcd")
        self.start_api_server()

    def start_api_server(self):
        self.connections = {}  # each thread's, while it is sound and not in use
        self.launch("kube-apiserver", f"--etcd-servers=http://127.0.0.1:{self.etcd_port}", "--bind-address=127.0.0.1",
                    "--advertise-address=127.0.0.1", f"--secure-port={self.port}", "--endpoint-reconciler-type=none",
                    f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}",
                    f"--service-account-key-file={self.certificate}", f"--service-account-signing-key-file={self.key}",
                    "--service-account-issuer=https://weir.invalid", f"--token-auth-file={self.folder}/tokens",
                    "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24",
                    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
        until(self.is_ready, "kube-apiserver")

    def is_ready(self):
        assert self.processes["kube-apiserver"].poll() is None, (self.folder / "kube-apiserver.log").read_text()
        try:
            return self.request("GET", "/readyz")[0] == 200
        except OSError:
            return False

    def start_controllers(self):
        """The garbage collector is slow to learn of resources that are defined later."""
        self.launch("kube-controller-manager", f"--kubeconfig={self.folder}/kubeconfig", "--leader-elect=false",
                    "--secure-port=0", "--controllers=" + ",".join(f"{name}-controller" for name in CONTROLLERS))

    def kubectl(self, *arguments, stdin=None):
        done = subprocess.run([program("kubectl"), f"--kubeconfig={self.folder}/kubeconfig",
                               f"--cache-dir={self.folder}/cache", *arguments],
                              input=stdin, capture_output=True, text=True, timeout=3 * PATIENCE, env={})
        assert done.returncode == 0, done.stderr
        return done.stdout

    def request(self, method, path, body=None, token=ADMIN_TOKEN):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        thread = threading.get_ident()
        connection = self.connections.pop(thread, None) or http.client.HTTPSConnection(
            "127.0.0.1", self.port, context=self.trust, timeout=PATIENCE)
        connection.request(method, path, body and json.dumps(body),
                           {"Authorization": f"Bearer {token}", "Content-Type": f"application/{kind}"})
        response = connection.getresponse()
        answer = response.status, response.read()
        self.connections[thread] = connection
        return answer


class Namespace:
    """With no name, it is all of them. A `what` is "PLURAL", "PLURAL/NAME" or "PLURAL/NAME/SUBRESOURCE"."""

    def __init__(self, server, name=None, token=ADMIN_TOKEN):
        self.server, self.name, self.token = server, name, token

    def call(self, method, what, body=None):
        """None if there is no such object."""
        group = GROUPS.get(what.split("/")[0], "api/v1")
        path = f"/{group}/namespaces/{self.name}/{what}" if self.name else f"/{group}/{what}"
        status, text = until(lambda: (answer := self.server.request(method, path, body, self.token))[0] not in BUSY
                             and answer, "the API server to take requests")
        if status >= 300 and status != 404:
            raise Refusal(text.decode())
        return json.loads(text) if status < 300 else None

    def get(self, what):
        return self.call("GET", what)

    def all(self, plural):
        return self.get(plural)["items"]

    def names(self, plural):
        return sorted(item["metadata"]["name"] for item in self.all(plural))

    def create(self, plural, name, labels=None, **body):
        created = self.call("POST", plural, {"metadata": {"name": name, "labels": labels}, **body})
        assert created, f"there are no {plural}"
        return created

    def edit(self, what, **spec):
        assert self.call("PATCH", what, {"spec": spec})

    def delete(self, what):
        assert self.call("DELETE", what)

    def kubectl(self, *arguments, **options):
        return self.server.kubectl(f"--namespace={self.name}", *arguments, **options)
