"""weir controller, installed from packaging/kubernetes and running under its own role."""
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import ROOT
from kubelet import Container, Kubelet, secret_data
from kubernetes_server import Kubernetes, Namespace, Refusal, until
from nats_server import NatsServer
from network import make_certificate

PACKAGING = ROOT / "packaging/kubernetes"
KINDS = {"bufferservices": "BufferService", "pipelines": "Pipeline"}
BRISK = {"cooldownSeconds": 1, "wakeSeconds": 2, "max": 3}
NUMBER = "return function(row, ctx) ctx.state.n = (ctx.state.n or 0) + 1; row.n = ctx.state.n; %s return row end"
SOURCE = 'sources = { a = { use = "nats"; stream = "a"; }; };\n'


class Installation:
    def __init__(self, folder, stack):
        self.server = Kubernetes(folder)
        stack.callback(self.server.close)
        self.server.start()
        self.server.kubectl("apply", "-k", PACKAGING)
        self.server.kubectl("wait", "--for=condition=Established", "--timeout=120s", "crd", "--all")
        self.server.start_controllers()
        self.programs = {"weir": os.path.abspath(shutil.which(os.environ.get("WEIR", "build/weir"))),
                         "nats-server": shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin")}
        self.kubelet = Kubelet(self.server, folder / "pods", self.programs,
                               {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")})
        self.kubelet.start()
        stack.callback(self.kubelet.close)
        self.system = Namespace(self.server, "weir-system")
        self.nats = NatsServer(folder / "nats").start()
        stack.callback(self.nats.close)
        until(self.leader, "a controller")

    def controllers(self):
        return self.kubelet.running("weir-system")

    def leader(self):
        lease = self.system.get("leases/weir-controller")
        holder = lease and lease["spec"].get("holderIdentity")
        return next((each for each in self.controllers() if holder and f"{holder} holds" in each.log()), None)


class Tenant(Namespace):
    """A namespace that takes only restricted pods, with a stream into its pipeline and one out of it."""

    def __init__(self, installation, name):
        super().__init__(installation.server, name)
        self.nats, self.kubelet, self.sent = installation.nats, installation.kubelet, 0
        Namespace(self.server).create("namespaces", name, {"pod-security.kubernetes.io/enforce": "restricted"})
        self.declare("bufferservices", "default", existing={"url": self.nats.url})
        self.nats.add_stream(f"{name}-in", subjects=[f"{name}-in"])
        self.nats.add_stream(f"{name}-out", subjects=[f"{name}-out"])

    def declare(self, plural, name, **spec):
        return self.create(plural, name, apiVersion="weir.dev/v1alpha1", kind=KINDS[plural], spec=spec)

    def conf(self, options="", url=None):
        url = url or self.nats.url
        return (f'checkpoint = "200ms"; cluster = {{ shards = 3; }};\n'
                f'sources = {{ input = {{ use = "nats"; url = "{url}"; stream = "{self.name}-in"; }}; }};\n'
                f'transforms = {{ number = {{ use = "./number.lua"; key = "key"; {options} }}; }};\n'
                f'sinks = {{ output = {{ use = "nats"; url = "{url}"; stream = "{self.name}-out"; }}; }};\n')

    def deploy(self, script="", **spec):
        """A pipeline that numbers each key's records."""
        self.declare("pipelines", "p", **{"pipeline": self.conf(), "files": {"number.lua": NUMBER % script},
                                          "scale": BRISK, **spec})

    def send(self, count):
        self.nats.publish(f"{self.name}-in", [{"id": i, "key": i % 20} for i in range(self.sent, self.sent + count)])
        self.sent += count

    def received(self):
        return self.nats.count(f"{self.name}-out")

    def expect_all_once(self):
        """Each record has come once, numbered by state that was never lost."""
        until(lambda: self.received() >= self.sent, "all records")
        records = sorted(self.nats.records(f"{self.name}-out"), key=lambda record: record["id"])
        assert [(record["id"], record["n"]) for record in records] == [(i, i // 20 + 1) for i in range(self.sent)]
        return records

    def condition(self, what, kind="Ready"):
        """Empty while the status tells of an earlier spec."""
        found = self.get(what)
        status = found.get("status", {}) if found else {}
        if not found or status.get("observedGeneration") != found["metadata"]["generation"]:
            return {}
        return next(each for each in status["conditions"] if each["type"] == kind)

    def reaches(self, reason, what="pipelines/p", kind="Ready", saying=""):
        """Gives the message."""
        return until(lambda: (found := self.condition(what, kind)).get("reason") == reason
                     and saying in found["message"] and found, f"{what} to be {reason} {saying}")["message"]

    def workers(self):
        return self.kubelet.running(self.name)

    def falls_asleep(self):
        until(lambda: self.condition("pipelines/p").get("reason") == "Idle" and not self.workers(), "no workers")

    def buffers(self):
        names = self.nats.ask("STREAM.NAMES")["streams"]
        return [name for name in names if f"weir_{self.name}-p" in name]

    def is_cleared(self):
        return not any(self.all(plural) for plural in
                       ("pipelines", "vertices", "deployments", "pods", "configmaps", "secrets"))


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Installation(tmp_path_factory.mktemp("kubernetes"), stack)


@pytest.fixture
def tenant(installation):
    tenant = Tenant(installation, "t" + os.urandom(4).hex())
    yield tenant
    for each in installation.controllers():
        print(*(line for line in each.log().splitlines() if tenant.name in line), sep="\n")
    print(*(each.log() for each in tenant.workers()), sep="\n")
    for plural in "pipelines", "bufferservices":
        print(json.dumps([each.get("status") for each in tenant.all(plural)]))
    tenant.call("DELETE", "bufferservices")
    tenant.call("DELETE", "pipelines")
    assert not installation.kubelet.mixtures
    assert not [each.log() for each in installation.controllers() if "forbidden" in each.log()]


def test_the_controller_passes_its_probes_and_has_few_rights(installation):
    controller = installation.leader()
    until(lambda: controller.passes("readinessProbe") and controller.passes("livenessProbe"), "the probes")
    assert controller.environment()["WEIR_IMAGE"] == controller.spec["image"] != "weir"
    account = Namespace(installation.server, "weir-system", (controller.root / "token").read_text())
    for method, what in (("GET", "secrets"), ("DELETE", "secrets/a"), ("POST", "pods"), ("POST", "pipelines"),
                         ("DELETE", "statefulsets/a"), ("GET", "leases/another")):
        with pytest.raises(Refusal, match="forbidden"):
            account.call(method, what, {"metadata": {"name": "a"}} if method == "POST" else None)
    assert b"libcurl" not in subprocess.check_output(["ldd", installation.programs["weir"]])


def test_the_schemas_refuse_what_cannot_work(tenant):
    for plural, spec, words in (
            ("pipelines", {"pipeline": "", "scale": {"min": 11}}, "min is above max"),
            ("pipelines", {"pipeline": "", "files": {"pipeline.conf": ""}}, "is the name of spec.pipeline"),
            ("bufferservices", {}, "give either jetstream or existing"),
            ("bufferservices", {"existing": {"url": "nats://me:secret@127.0.0.1"}}, "spec.existing.url"),
            ("bufferservices", {"jetstream": {"replicas": 2}}, "Unsupported value")):
        with pytest.raises(Refusal, match=words):
            tenant.declare(plural, "bad", **spec)
    nested = json.loads('{"a":' * 200 + "1" + "}" * 200)
    created = tenant.declare("pipelines", "deep", pipeline="", resources=nested, env=[{"name": "A"} | nested])
    assert created["spec"]["resources"] == {} and created["spec"]["env"] == [{"name": "A"}]
    tenant.kubectl("create", "--dry-run=server", "-f", "-",
                   stdin=(PACKAGING / "example.yaml").read_text().replace("name: default", "name: example"))


def test_a_mistake_is_told_in_the_status(tenant):
    tenant.declare("pipelines", "p", pipeline=tenant.conf().replace("stream =", "streem =", 1))
    message = 'pipeline.conf:2: input: unknown option "streem"; did you mean "stream"?'
    assert tenant.reaches("Mistake", kind="Valid") == tenant.reaches("Invalid") == message
    table = tenant.kubectl("get", "pipelines")
    assert re.search(r"PHASE +WORKERS +PENDING +AGE +MESSAGE\np +Invalid +0 .*streem", table)
    assert not tenant.all("vertices")

    tenant.edit("pipelines/p", pipeline=tenant.conf("colour = 1;"), files={"number.lua": NUMBER % ""})
    assert tenant.reaches("PartlyChecked", kind="Valid") == "only a worker can check number"
    assert tenant.reaches("Failing", saying='pipeline.conf:3: number: unknown option "colour"')

    tenant.edit("pipelines/p", pipeline=tenant.conf())
    tenant.send(20)
    tenant.expect_all_once()


def test_the_check_finds_what_it_can_without_a_worker(tenant):
    cases = {
        "name": ('use = "nats"; stream = "s"; pasword = "${P}";', 'unknown option "pasword"; did you mean "password"?'),
        "edge": ('use = "./sink.lua"; from = "b";', 'there is no stage "b"'),
        "plugin": ('use = "nat";', 'there is no sink "nat"; did you mean "nats"?'),
        "file": ('use = "file"; path = "out.csv";', "`path` ties it to one machine"),
    }
    for name, (options, _) in cases.items():
        tenant.declare("pipelines", name, pipeline=SOURCE + '@include "sinks.conf"', bufferService="missing",
                       files={"sinks.conf": "sinks = { out = { %s }; };" % options})
    for name, (_, words) in cases.items():
        assert tenant.reaches("Mistake", f"pipelines/{name}", "Valid").startswith(f"sinks.conf:1: out: {words}")
    for name, pin, verdict in ("pinned", "", "Mistake"), ("copied", 'machine = "*";', "PartlyChecked"):
        tenant.declare("pipelines", name, bufferService="missing", files={"t.csv": "id\n1\n"}, pipeline=SOURCE + (
            'tables = { t = { use = "file"; path = "t.csv"; key = "id"; %s }; };' % pin +
            'sinks = { out = { use = "./sink.lua"; }; };'))
        tenant.reaches(verdict, f"pipelines/{name}", "Valid")
    tenant.edit("pipelines/plugin", image="mine")
    tenant.reaches("PartlyChecked", "pipelines/plugin", "Valid")
    tenant.edit("pipelines/name", skipCheck=True)
    tenant.reaches("NotChecked", "pipelines/name", "Valid")


def test_the_check_runs_no_script_and_reads_nothing_of_the_controllers(tenant, tmp_path):
    """No worker is started, since the BufferService is missing."""
    (tmp_path / "private.conf").write_text("private_word = ;")
    (tmp_path / "script.lua").write_text(f"io.open('{tmp_path}/ran', 'w'):close() return function() end")
    sink = 'sinks = { out = { use = "nats"; stream = "s"; %s }; };'
    cases = {
        "script": ('transforms = { t = { use = "%s/script.lua"; trusted = true; }; };' % tmp_path + sink % "", "t"),
        "variable": (sink % 'format = "${HOSTNAME}";', "out"),
        "include": (f'@include "{tmp_path}/private.conf"\n', "pipeline.conf"),
        "path": (sink % f'ca_file = "{tmp_path}/missing";', "out"),
    }
    for name, (text, _) in cases.items():
        tenant.declare("pipelines", name, pipeline=SOURCE + text, bufferService="missing")
    for name, (_, unchecked) in cases.items():
        assert tenant.reaches("PartlyChecked", f"pipelines/{name}", "Valid") == f"only a worker can check {unchecked}"
        assert tenant.reaches("Waiting", f"pipelines/{name}") == 'there is no BufferService "missing"'
    assert not (tmp_path / "ran").exists()


def test_it_scales_from_zero_and_back_with_every_record_once(tenant):
    tenant.deploy('weir.sleep("200ms")', pipeline=tenant.conf("concurrency = 1;"))
    tenant.falls_asleep()
    tenant.send(1500)
    until(lambda: len(tenant.workers()) == 3, "three workers")
    assert tenant.get("vertices/p-all/scale")["status"]["selector"] == "weir.dev/vertex=p-all"
    tenant.edit("pipelines/p", files={"number.lua": NUMBER % ""})
    tenant.expect_all_once()
    tenant.falls_asleep()
    assert tenant.received() == tenant.sent


def test_an_edit_keeps_the_state_and_a_bad_one_changes_nothing(tenant):
    groups = [{"name": "read", "parts": ["input"]}, {"name": "work", "parts": ["number"], "scale": {"min": 2}}]
    tenant.create("secrets", "login", stringData={"URL": tenant.nats.url})
    tenant.deploy("row.version = 1", pipeline=tenant.conf(url="${URL}"), secrets=["login"], vertices=groups,
                  scale=BRISK | {"min": 1})
    tenant.reaches("Failing", saying="spec.vertices leaves out the parts output")
    groups[1]["parts"].append("output")
    tenant.edit("pipelines/p", vertices=groups)
    tenant.send(100)
    tenant.expect_all_once()

    tenant.edit("pipelines/p", pipeline="sources = {")
    tenant.reaches("Invalid", saying="(the version before goes on)")
    tenant.send(100)
    tenant.expect_all_once()

    tenant.edit("pipelines/p", pipeline=tenant.conf(), files={"number.lua": NUMBER % "row.version = 2"})
    tenant.reaches("Running")
    tenant.send(100)
    assert [record["version"] for record in tenant.expect_all_once()] == [1] * 200 + [2] * 100
    until(lambda: len(tenant.names("configmaps")) == 1, "the old files to go")

    tenant.edit("pipelines/p", vertices=None, scale={"disabled": True})
    until(lambda: tenant.names("vertices") == tenant.names("deployments") == ["p-all"], "one Vertex")
    tenant.kubectl("scale", "vertex/p-all", "--replicas=2")
    until(lambda: tenant.get("vertices/p-all/scale")["status"]["replicas"] == 2, "two workers")


def test_deletion_waits_until_the_buffers_are_drained(tenant):
    groups = [{"name": "read", "parts": ["input"]}, {"name": "work", "parts": ["number", "output"]}]
    tenant.deploy(vertices=[groups[0], groups[1] | {"scale": {"disabled": True}}])
    tenant.reaches("Running", "vertices/p-work")
    tenant.edit("vertices/p-work/scale", replicas=0)
    until(lambda: not any("p-work" in name for name in tenant.names("pods")), "the worker to stop")
    tenant.send(200)
    until(lambda: tenant.get("pipelines/p")["status"].get("pending") == 200, "a backlog")

    tenant.delete("pipelines/p")
    tenant.reaches("Draining", saying="records still wait; to delete it now, set spec.deletionPolicy")
    assert tenant.buffers() and not tenant.received()
    tenant.edit("pipelines/p", vertices=groups)
    until(tenant.is_cleared, "all objects to go")
    assert tenant.received() == 200 and not tenant.buffers()
    tenant.expect_all_once()


def test_deletion_may_keep_or_discard_the_buffers(tenant):
    tenant.deploy(deletionPolicy="Keep")
    tenant.send(40)
    tenant.expect_all_once()
    tenant.delete("pipelines/p")
    until(tenant.is_cleared, "all objects to go")

    tenant.deploy(deletionPolicy="Discard", vertices=[{"name": "read", "parts": ["input"]}])
    tenant.send(40)
    until(lambda: tenant.get("pipelines/p").get("status", {}).get("pending") == 40, "only the new records to wait")
    tenant.delete("pipelines/p")
    until(tenant.is_cleared, "all objects to go")
    assert tenant.received() == 40 and not tenant.buffers()


def test_a_pipeline_that_ends_is_finished(tenant):
    tenant.send(40)
    tenant.deploy(pipeline=tenant.conf().replace("stream =", "follow = false; stream =", 1), scale={"min": 1})
    tenant.reaches("Finished")
    until(lambda: not tenant.all("pods"), "no workers")
    tenant.expect_all_once()


def test_it_takes_over_no_object_and_mends_its_own(tenant):
    tenant.create("secrets", "p-page", stringData={"mine": "yes"})
    tenant.deploy(scale={"min": 1}, resources={"requests": {"cpu": "0.5", "memory": 1 << 26}},
                  env=[{"name": "A", "value": "b"}], tolerations=[{"operator": "Exists"}], nodeSelector={"a": "b"})
    tenant.reaches("Failing", saying='Secret "p-page": the name is taken')
    tenant.delete("secrets/p-page")
    tenant.reaches("Running")
    worker, token = tenant.workers()[0], secret_data(tenant, "p-page")["token"]
    assert worker.spec["resources"]["requests"]["cpu"] == "500m" and worker.environment()["A"] == "b"
    until(lambda: worker.fetch("page", "/metrics", Authorization=f"Bearer {token}") == 200, "the metrics")
    until(lambda: worker.fetch("page", "/metrics") == 401, "a refusal")
    tenant.edit("deployments/p-all", replicas=0)
    until(lambda: tenant.get("deployments/p-all")["spec"]["replicas"] == 1, "the count to be put back")


def test_logins_come_from_secrets(tenant, tmp_path):
    certificate, key = make_certificate(tmp_path)
    guarded = NatsServer(tmp_path / "nats", f'tls {{ cert_file: "{certificate}", key_file: "{key}" }}\n'
                         "authorization { user: me, password: sesame }").start()
    with contextlib.closing(guarded):
        tenant.edit("bufferservices/default", existing={"url": None, "urlSecret": {"name": "login", "key": "url"},
                                                        "caSecret": {"name": "login", "key": "ca"}})
        tenant.reaches("Unreachable", "bufferservices/default", saying='secrets "login" not found')
        url = f"tls://me:%s@localhost:{guarded.port}"
        tenant.create("secrets", "login", stringData={"url": url % "barley", "ca": certificate.read_text()})
        assert "barley" not in tenant.reaches("Unreachable", "bufferservices/default", saying="uthorization")
        tenant.call("PATCH", "secrets/login", {"stringData": {"url": url % "sesame"}})
        tenant.deploy()
        tenant.send(20)
        tenant.expect_all_once()


class Server(Container):
    """A pod of the StatefulSet, for which the names of its peers stand for their ports."""

    def localized(self, text):
        for name, (_, port) in self.ports.items():
            setting = {"client": "^port: 4222", "routes": "port: 6222", "monitor": "http_port: 8222"}[name]
            text = re.sub(setting, f'{"http" if name == "monitor" else "listen"}: "127.0.0.1:{port}"', text, flags=re.M)
        return re.sub(rf"js-jetstream-(\d)\.js-jetstream-peers\.{self.space.name}\.svc:6222",
                      lambda match: f'127.0.0.1:{self.peers[int(match[1])].ports["routes"][1]}',
                      super().localized(text))


def test_it_provisions_jetstream(installation, tenant, tmp_path):
    """Debian's server is too old for syncAlways."""
    tenant.declare("bufferservices", "js", jetstream={"syncAlways": False})
    tenant.reaches("Starting", "bufferservices/js", saying="0 of 3 servers are ready")
    spec = tenant.get("statefulsets/js-jetstream")["spec"]
    assert tenant.get("services/" + spec["serviceName"])["spec"]["clusterIP"] == "None"
    volumes = spec["template"]["spec"]["volumes"] + [{"name": "data", "emptyDir": {}}]
    until(lambda: tenant.get("serviceaccounts/default"), "the account")
    assert tenant.call("POST", "pods?dryRun=All", {"metadata": {"name": "is-restricted"},
                                                   "spec": spec["template"]["spec"] | {"volumes": volumes}})
    servers = [Server(tenant, f"js-jetstream-{i}", spec["template"]["spec"], tmp_path / str(i), installation.programs)
               for i in range(spec["replicas"])]
    with contextlib.ExitStack() as stack:
        for server in servers:
            server.peers = servers
            server.start()
            stack.callback(server.kill)
        until(lambda: all(each.passes("readinessProbe") and each.passes("livenessProbe") for each in servers), "NATS")
        url = secret_data(tenant, "js-jetstream")["url"]
        local = url.replace(f"js-jetstream.{tenant.name}.svc:4222", f'127.0.0.1:{servers[0].ports["client"][1]}')
        assert "@127.0.0.1:" in local
        tenant.create("secrets", "local", stringData={"url": local})
        tenant.declare("bufferservices", "local", existing={"urlSecret": {"name": "local", "key": "url"}})
        until(lambda: any("JetStream cluster new metadata leader" in each.log() for each in servers), "a leader")
        tenant.reaches("Reachable", "bufferservices/local")

    tenant.call("PATCH", "statefulsets/js-jetstream/status", {"status": {"replicas": 3, "readyReplicas": 2}})
    tenant.reaches("Running", "bufferservices/js")
    with pytest.raises(Refusal, match="cannot be changed"):
        tenant.edit("bufferservices/js", jetstream={"replicas": 5})
    assert secret_data(tenant, "js-jetstream")["url"] == url
    tenant.delete("bufferservices/js")
    until(lambda: not tenant.all("statefulsets") and not tenant.all("services"), "the servers to go")


def test_it_outlasts_a_frozen_controller_and_a_restart_of_the_api_server(installation, tenant):
    """It comes last, since kube-controller-manager is slow to recover from that."""
    tenant.deploy(scale={"min": 1})
    installation.system.edit("deployments/weir-controller", replicas=2)
    until(lambda: sum(each.passes("readinessProbe") for each in installation.controllers()) == 2, "two controllers")
    first = until(installation.leader, "a leader")
    second = next(each for each in installation.controllers() if each is not first)
    tenant.reaches("Running")
    assert tenant.name not in second.log()

    first.process.send_signal(signal.SIGSTOP)
    installation.server.end("kube-apiserver")
    tenant.send(100)
    installation.server.start_api_server()
    until(lambda: tenant.get("pipelines"), "the resources")
    tenant.declare("pipelines", "empty", pipeline="")
    tenant.reaches("Invalid", "pipelines/empty", saying="a pipeline needs sources")
    assert installation.leader() is second
    first.process.send_signal(signal.SIGCONT)
    until(lambda: "has lost the Lease" in first.log() and "again after a 410" in first.log(), "the first to catch up")

    stopped = second.process
    stopped.terminate()
    assert stopped.wait() == 0
    tenant.edit("pipelines/p", paused=True)
    tenant.reaches("Paused")
    tenant.edit("pipelines/p", paused=False)
    tenant.send(100)
    tenant.expect_all_once()
    assert len(tenant.names("pods")) == 1
