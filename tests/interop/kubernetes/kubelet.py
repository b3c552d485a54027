"""Stands in for a node. It runs each pod's command as a local process, with the pod's variables and files."""
import base64
import http.client
import re
import shutil
import signal
import subprocess
import threading
import time
import traceback

from harness import PATIENCE
from kubernetes_server import Namespace, Refusal
from network import free_port

BACK_OFF = 2  # seconds before a container is restarted


def secret_data(space, name):
    return {key: base64.b64decode(coded).decode() for key, coded in space.get(f"secrets/{name}")["data"].items()}


class Container:
    """A pod's first container. Its mounts are put under `root`, and its ports on free ones of loopback."""

    def __init__(self, space, name, pod_spec, root, programs):
        self.space, self.name, self.pod_spec, self.root, self.programs = space, name, pod_spec, root, programs
        self.spec, self.process, self.last_end = pod_spec["containers"][0], None, None
        self.ports = {port["name"]: (port["containerPort"], free_port()) for port in self.spec["ports"]}
        self.mounts = [mount for mount in self.spec.get("volumeMounts", ()) if "kube-api" not in mount["name"]]
        root.mkdir(parents=True)

    def localized(self, text):
        paths = "|".join(mount["mountPath"] for mount in self.mounts if mount["mountPath"] != "/tmp")
        if paths:
            text = re.sub(f'(?<![^"])(?={paths})', str(self.root), text)
        for inside, outside in self.ports.values():
            text = text.replace(f"0.0.0.0:{inside}", f"127.0.0.1:{outside}")
        return text

    def files_of(self, volume):
        if "configMap" in volume:
            return self.space.get("configmaps/" + volume["configMap"]["name"])["data"]
        if "secret" not in volume:
            return {}
        data = secret_data(self.space, volume["secret"]["secretName"])
        items = volume["secret"].get("items")
        return {item["path"]: data[item["key"]] for item in items} if items else data

    def mount(self):
        volumes = {volume["name"]: volume for volume in self.pod_spec.get("volumes", ())}
        for mount in self.mounts:
            folder = self.root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            for name, text in self.files_of(volumes.get(mount["name"], {})).items():
                (folder / name).write_text(self.localized(text))

    def environment(self):
        variables = {"HOSTNAME": self.name}
        for source in self.spec.get("envFrom", ()):
            variables |= secret_data(self.space, source["secretRef"]["name"])
        for variable in self.spec["env"]:
            source = variable.get("valueFrom")
            if not source:
                value = re.sub(r"\$\((\w+)\)", lambda match: variables[match[1]], variable["value"])
            elif "fieldRef" in source:
                value = {"metadata.name": self.name}[source["fieldRef"]["fieldPath"]]
            else:
                value = secret_data(self.space, source["secretKeyRef"]["name"])[source["secretKeyRef"]["key"]]
            variables[variable["name"]] = self.localized(value)
        return variables | self.account()

    def account(self):
        if self.pod_spec.get("automountServiceAccountToken") is False:
            return {}
        granted = self.space.call("POST", f'serviceaccounts/{self.pod_spec["serviceAccountName"]}/token', {"spec": {}})
        (self.root / "token").write_text(granted["status"]["token"])
        (self.root / "namespace").write_text(self.space.name)
        shutil.copy(self.space.server.certificate, self.root / "ca.crt")
        return {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(self.space.server.port),
                "WEIR_SERVICE_ACCOUNT": str(self.root)}

    def start(self):
        self.mount()
        program, *arguments = self.spec["command"]
        with open(self.root / "log", "wb") as log:
            self.process = subprocess.Popen([self.programs[program], *map(self.localized, arguments)], cwd=self.root,
                                            env=self.environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.started, self.grace_end = time.monotonic(), None

    def log(self):
        return (self.root / "log").read_text()

    def is_running(self):
        return bool(self.process) and self.process.poll() is None

    def fetch(self, port, path, **headers):
        """Gives the status, or None."""
        connection = http.client.HTTPConnection("127.0.0.1", self.ports[port][1], timeout=1)
        try:
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return None
        finally:
            connection.close()

    def passes(self, probe):
        target = self.spec[probe]["httpGet"]
        return self.is_running() and self.fetch(target["port"], target["path"]) == 200

    def stop(self):
        """To be called until it has ended."""
        if not self.grace_end:
            self.grace_end = time.monotonic() + self.pod_spec["terminationGracePeriodSeconds"]
            self.process.send_signal(signal.SIGTERM)
        elif time.monotonic() > self.grace_end:
            self.kill()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait(PATIENCE)

    def status(self):
        """Also restarts it, if it has ended."""
        if self.process and not self.is_running():
            self.last_end = {"exitCode": self.process.returncode, "message": self.log()[-2048:]}
        if not self.process or (not self.is_running() and time.monotonic() > self.started + BACK_OFF):
            self.start()
        ready = self.passes("readinessProbe")
        state = {"running": {}} if self.is_running() else {"waiting": {"reason": "CrashLoopBackOff"}}
        return {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}], "containerStatuses": [
            {"name": self.spec["name"], "ready": ready, "state": state, "lastState": {"terminated": self.last_end},
             "image": self.spec["image"], "imageID": "", "restartCount": 0}]}


class Kubelet(threading.Thread):
    def __init__(self, server, folder, programs, variables):
        super().__init__(daemon=True)
        self.server, self.folder, self.programs, self.variables = server, folder, programs, variables
        self.containers, self.reported, self.closing = {}, {}, threading.Event()
        self.mixtures = []  # pods that were started while one of another revision ran

    def running(self, namespace):
        return [each for each in list(self.containers.values()) if each.space.name == namespace and each.is_running()]

    def admit(self, space, pod):
        name, labels = pod["metadata"]["name"], pod["metadata"]["labels"]
        space.call("POST", f"pods/{name}/binding", {"metadata": {"name": name}, "target": {"name": "local"}})
        container = Container(space, name, pod["spec"], self.folder / space.name / name, self.programs)
        container.pipeline, container.revision = labels.get("weir.dev/pipeline"), labels.get("weir.dev/revision")
        container.spec["env"] += [{"name": name, "value": value} for name, value in self.variables.items()]
        if any(other.pipeline == container.pipeline and other.revision != container.revision
               for other in self.running(space.name)):
            self.mixtures.append(name)
        self.containers[pod["metadata"]["uid"]] = container

    def tend(self, pod):
        space, uid = Namespace(self.server, pod["metadata"]["namespace"]), pod["metadata"]["uid"]
        what, container = "pods/" + pod["metadata"]["name"], self.containers.get(uid)
        if "deletionTimestamp" in pod["metadata"]:
            if container and container.is_running():
                container.stop()
            else:
                space.call("DELETE", what, {"gracePeriodSeconds": 0})
        elif not container:
            self.admit(space, pod)
        elif (status := container.status()) != self.reported.get(uid):
            space.call("PATCH", what + "/status", {"status": status})
            self.reported[uid] = status

    def run(self):
        while not self.closing.wait(0.15):
            try:
                for pod in Namespace(self.server).all("pods"):
                    self.tend(pod)
            except (OSError, Refusal, TypeError, http.client.HTTPException):
                traceback.print_exc(limit=-1)  # the server is restarting, or an object has just gone

    def close(self):
        self.closing.set()
        self.join()
        for container in self.containers.values():
            container.kill()
