"""Writes files, runs weir on them and reads the results."""
import ctypes
import json
import os
import shlex
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
T0 = 1_714_550_400_000  # 2024-05-01T08:00:00Z
PATIENCE = 60  # seconds; only a fault takes this long


def jsonl(records):
    return "".join(json.dumps(record, separators=(",", ":"), ensure_ascii=False) + "\n" for record in records)


def pipeline(transforms="", source="", sink="", input="in.jsonl", output="out.jsonl"):
    """One file in, through the transforms, to one file out."""
    return (f'sources = {{ input = {{ use = "file"; path = "{input}"; {source} }}; }};\n'
            f'transforms = {{ {transforms} }};\n'
            f'sinks = {{ out = {{ use = "file"; path = "{output}"; {sink} }}; }};\n')


def eventually(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def catches(process, number):
    """Until it does, a signal ends a process that has only just started."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("SigCgt:")[1].split()[0], 16) >> (number - 1) & 1


class Weir:
    def __init__(self, program, folder):
        self.program, self.folder, self.started = program, folder, []

    def write(self, name, content, mode="w"):
        """Writes text, bytes, or a list of records as JSON Lines."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = jsonl(content) if isinstance(content, list) else content
        with open(path, mode + "b") as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return path

    def append(self, name, content):
        return self.write(name, content, "a")

    def copy(self, source, name=".", without=()):
        """Copies a folder of the source tree, which may be read-only."""
        shutil.copytree(source, self.folder / name, dirs_exist_ok=True, ignore=shutil.ignore_patterns(*without))
        subprocess.run(["chmod", "-R", "u+w", self.folder / name], check=True)

    def text(self, name="out.jsonl"):
        path = self.folder / name
        return path.read_bytes().decode() if path.exists() else ""

    def records(self, name="out.jsonl"):
        """The file's whole lines, parsed."""
        return [json.loads(line) for line in self.text(name).split("\n")[:-1]]

    def rejected(self):
        return self.records("pipeline.state/rejected.jsonl")

    def command(self, *arguments, exit=0, stdin="", env=None):
        done = subprocess.run([self.program, *map(str, arguments)], cwd=self.folder, input=stdin, timeout=PATIENCE,
                              env={**os.environ, **(env or {})}, capture_output=True, text=True, errors="replace")
        assert done.returncode == exit, done.stderr
        return done

    def run(self, conf=None, *arguments, **options):
        """Writes pipeline.conf, if given, and runs it to its end."""
        if conf is not None:
            self.write("pipeline.conf", conf)
        return self.command("run", "pipeline.conf", *arguments, **options)

    def start(self, conf=None, *arguments, path="pipeline.conf", **options):
        """The same in the background, with standard error in the file "stderr"."""
        if conf is not None:
            self.write("pipeline.conf", conf)
        options = {"stdin": subprocess.DEVNULL, "cwd": self.folder, **options}
        with open(self.folder / "stderr", "ab") as stderr:
            self.started.append(subprocess.Popen([self.program, "run", path, *map(str, arguments)],
                                                 stderr=stderr, **options))
        return self.started[-1]

    def stop(self, process, exit=0):
        eventually(lambda: process.poll() is not None or catches(process, signal.SIGTERM), "the run to begin")
        # To the main thread: while that starts another, the new one may take a signal that ThreadSanitizer then loses.
        if process.returncode is None:
            ctypes.CDLL(None).tgkill(process.pid, process.pid, signal.SIGTERM)
        assert process.wait(PATIENCE) == exit, self.text("stderr")

    def compile(self, name, source, *flags):
        """Builds plugins/NAME.so from C text, against the SDK."""
        path = self.write(f"plugins/{name}.c", source)
        subprocess.run([*shlex.split(os.environ.get("CC", "cc")), "-shared", "-fPIC", f"-I{ROOT}/sdk", *flags,
                        "-o", path.with_suffix(".so"), path], check=True)

    def skip_under_thread_sanitizer(self, reason):
        if b"__tsan_init" in Path(self.program).read_bytes():
            raise unittest.SkipTest(f"ThreadSanitizer {reason}")

    def end_all(self):
        for process in self.started:
            process.kill()
            process.communicate()
