"""A real Kafka broker in KRaft mode, on loopback, and the clients that check what is in it."""
import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import zlib
from pathlib import Path

from harness import PATIENCE, eventually, jsonl
from network import free_port, is_listening, make_certificate

HERE = Path(__file__).resolve().parent
PASSWORD = "open-sesame"
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xss512k"]
# Each listener's protocol. MUTUAL asks for the client's certificate.
LISTENERS = {"OPEN": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", "LOGIN": "SASL_SSL", "MUTUAL": "SSL"}


def fetch_jars():
    pom = HERE / "pom.xml"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weir-tests"
    jars = cache / f"kafka-{zlib.crc32(pom.read_bytes()):08x}"
    if not jars.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            subprocess.run(["mvn", "-q", "-B", "-f", shutil.copy(pom, scratch), f"-DoutputDirectory={scratch}/jars",
                            "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"], check=True)
            os.rename(f"{scratch}/jars", jars)
    return jars


class Kafka:
    """Anyone may do anything at `address`. The user "weir" may too; "guest" has only the rights that it is given."""

    def __init__(self, folder, jvm=QUICK_JVM):
        self.folder, self.process, self.administrator = folder, None, None
        self.ports = {name: free_port() for name in LISTENERS}
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in self.ports.items()}
        self.address = self.addresses["OPEN"]
        self.certificate, key = make_certificate(folder)
        self.client_certificate, self.client_key = make_certificate(folder, "weir")
        (folder / "keystore.pem").write_text(key.read_text() + self.certificate.read_text())
        (folder / "server.properties").write_text("".join(f"{k}={v}\n" for k, v in self.settings().items()))
        self.java = ["java", "-Xmx512m", *jvm, "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
                     "-cp", f"{fetch_jars()}/*"]

    def settings(self):
        def listeners(names):
            return ",".join(f"{name}://{self.addresses[name]}" for name in names)

        modules = "org.apache.kafka.common.security"
        return {
            "process.roles": "broker,controller", "node.id": 1, "log.dirs": self.folder / "data",
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}", "controller.listener.names": "CONTROLLER",
            "listeners": listeners(LISTENERS), "advertised.listeners": listeners(["OPEN", "LOGIN", "MUTUAL"]),
            "listener.security.protocol.map": ",".join(map(":".join, LISTENERS.items())),
            "inter.broker.listener.name": "OPEN",
            "offsets.topic.replication.factor": 1, "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1, "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 200,
            "broker.heartbeat.interval.ms": 200, "log.cleaner.dedupe.buffer.size": 4 << 20,
            "num.network.threads": 1, "num.io.threads": 2,
            "ssl.keystore.type": "PEM", "ssl.keystore.location": self.folder / "keystore.pem",
            "ssl.truststore.type": "PEM", "ssl.truststore.location": self.client_certificate,
            "listener.name.mutual.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.login.plain.sasl.jaas.config":
                f'{modules}.plain.PlainLoginModule required user_weir="{PASSWORD}" user_guest="{PASSWORD}";',
            **{f"listener.name.login.scram-sha-{bits}.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;"
               for bits in (256, 512)},
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:weir;User:CN=weir",
        }

    def __enter__(self):
        logins = [f"--add-scram=SCRAM-SHA-{bits}=[name=weir,password={PASSWORD}]" for bits in (256, 512)]
        subprocess.run([*self.java, "kafka.tools.StorageTool", "format", "--cluster-id=weir-tests-0123456789A", *logins,
                        "--config", self.folder / "server.properties"], check=True, stdout=subprocess.DEVNULL)
        with contextlib.ExitStack() as cleanup:
            cleanup.push(self)
            self.start()
            cleanup.pop_all()
        return self

    def __exit__(self, *exception):
        for process in filter(None, (self.administrator, self.process)):
            process.kill()
            process.communicate()

    def start(self):
        def is_up():
            assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
            return is_listening(self.ports["OPEN"])

        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen([*self.java, "kafka.Kafka", self.folder / "server.properties"],
                                            cwd=self.folder, stdout=log, stderr=log)
        eventually(is_up, "the broker")

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def admin(self, *words):
        """Runs a command of Admin.java, and gives its answer."""
        if not self.administrator:
            self.administrator = subprocess.Popen([*self.java, HERE / "Admin.java", self.address], text=True,
                                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        print(*words, file=self.administrator.stdin, flush=True)
        answer = self.administrator.stdout.readline()
        assert answer, f"{words} failed"
        return answer.strip()

    def create(self, topic, partitions=1, *settings):
        self.admin("create", topic, partitions, *settings)
        eventually(lambda: f"with {partitions} partitions" in self.kcat("-L", "-t", topic), topic)
        return topic

    def kcat_command(self, *arguments):
        return ["kcat", "-q", "-b", self.address, *map(str, arguments)]

    def kcat(self, *arguments, stdin=""):
        return subprocess.run(self.kcat_command(*arguments), input=stdin, stdout=subprocess.PIPE, text=True,
                              check=True, timeout=PATIENCE).stdout

    def produce(self, topic, content, *arguments):
        """A message for each line of text, or for each of a list of records."""
        self.kcat("-P", "-t", topic, *arguments,
                  stdin=jsonl(content) if isinstance(content, list) else content)

    def consume(self, topic, *arguments, isolation="read_committed"):
        return self.kcat("-C", "-t", topic, "-e", "-X", f"isolation.level={isolation}", "-X", "fetch.wait.max.ms=5",
                         *arguments).splitlines()

    def messages(self, topic):
        """Each with its envelope."""
        return list(map(json.loads, self.consume(topic, "-J")))

    def records(self, topic, **options):
        return list(map(json.loads, self.consume(topic, **options)))
