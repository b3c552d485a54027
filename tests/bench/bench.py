"""What the groups share: a folder to work in, and ways to time a run."""
import os
import re
import shlex
import shutil
import subprocess
import time
import zlib
from collections import namedtuple
from pathlib import Path

from harness import Weir, pipeline

HERE = Path(__file__).resolve().parent
FIGURE_COLUMNS = {"figure": "<64", "value": ">9.2f", "unit": "<5", "target": "<8", "note": ""}

Cost = namedtuple("Cost", "wall cpu peak")  # seconds, seconds, MB


def least(costs):
    """Noise only ever adds time."""
    walls, cpus, peaks = zip(*costs)
    return Cost(min(walls), min(cpus), max(peaks))


def figure(name, value, unit, most=None, fewest=None):
    """A row for FIGURE_COLUMNS."""
    row = {"figure": name, "value": value, "unit": unit}
    if most is not None:
        row.update(target=f"<= {most}", note="MISSED" if value > most else "")
    if fewest is not None:
        row.update(target=f">= {fewest}", note="MISSED" if value < fewest else "")
    return row


def status_of(task, name):
    """A number from /proc/TASK/status."""
    return int(Path(f"/proc/{task}/status").read_text().partition(f"\n{name}:")[2].split()[0])


def peak_of(process):
    return status_of(process.pid, "VmHWM") / 1024


def piped(stages="", source=""):
    """An endless pipeline from standard input to standard output."""
    return pipeline(stages, "follow = true;" + source, "exactly_once = false;", "-", "-")


def round_trip(process, line):
    """Seconds until a piped run answers a line."""
    began = time.perf_counter()
    process.stdin.write(line)
    process.stdin.flush()
    assert process.stdout.readline(), "weir has ended"
    return time.perf_counter() - began


class Bench(Weir):
    """Runs write to out/, which is emptied before each."""

    def __init__(self, program, folder, arguments):
        super().__init__(program, folder)
        self.scale, self.runs, self.wants, self.faults = arguments.scale, arguments.runs, arguments.only.search, []
        shutil.copytree(HERE / "plugins", folder / "plugins")
        for job in re.findall(r"^jobs\.(\w+) =", self.text("plugins/jobs.lua"), re.MULTILINE):
            self.write(f"{job}.lua", self.text("plugins/jobs.lua").replace("return jobs", f"return jobs.{job}"))

    def scaled(self, count):
        return round(count * self.scale)

    def each_of(self, *measures):
        """The rows of those functions whose names are wanted."""
        for measure in measures:
            if self.wants(measure.__name__):
                yield from measure(self)

    def build(self, name):
        """Compiles NAME.c of this folder to a program."""
        subprocess.run([*shlex.split(os.environ.get("CC", "cc")), "-O2", "-pthread", "-o", self.folder / name,
                        HERE / f"{name}.c"], check=True)
        return self.folder / name

    def cost_of(self, *command, exit=0):
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        # A child's peak starts at its parent's size, so a small program must stand between.
        timed = ["time", "-q", "-f", "%M", "-o", "peak", *map(str, command)]
        with open(out / "stdout", "wb") as stdout, open(self.folder / "stderr", "wb") as stderr:
            began = time.perf_counter()
            process = subprocess.Popen(timed, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == exit, f"{shlex.join(timed)}\n{self.text('stderr')[-2000:]}"
        return Cost(wall, usage.ru_utime + usage.ru_stime, int(self.text("peak")) / 1024)

    def time(self, conf, *arguments, name="pipeline", runs=None, exit=0):
        self.write(f"{name}.conf", conf)
        command = self.program, "run", f"{name}.conf", "--quiet", "--state", "out/.state", *arguments
        return least(self.cost_of(*command, exit=exit) for _ in range(runs or self.runs))

    def outputs(self, pattern="*"):
        return [path for path in (self.folder / "out").glob(pattern) if path.is_file()]

    def digest(self, pattern="*"):
        """The count of the last run's lines, and a checksum that ignores their order."""
        count = total = 0
        for path in self.outputs(pattern):
            with open(path, "rb") as file:
                while lines := file.readlines(1 << 20):
                    count += len(lines)
                    total += sum(map(zlib.crc32, lines))
        return count, total

    def start_piped(self, conf, *arguments):
        return self.start(conf, "--quiet", *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
