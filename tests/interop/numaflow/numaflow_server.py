"""Installs Numaflow's SDKs, and gives the commands of the functions that are built on them."""
import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weir-tests"
PYNUMAFLOW = "0.14.0"


@functools.cache
def python_folder():
    """The folder with a python3 that has pynumaflow."""
    home = CACHE / f"pynumaflow-{PYNUMAFLOW}-{sys.implementation.cache_tag}"
    if not (home / "complete").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", f"pynumaflow=={PYNUMAFLOW}"], check=True)
        (home / "complete").touch()
    return home / "bin"


@functools.cache
def go_program():
    """None without a Go that is new enough for the SDK."""
    if not shutil.which("go"):
        return None
    version = subprocess.run(["go", "env", "GOVERSION"], check=True, capture_output=True, text=True).stdout
    if int(version.split(".")[1][:2]) < 22:
        return None
    program = CACHE / "numaflow-go-functions"
    subprocess.run(["go", "build", "-buildvcs=false", "-o", program], cwd=HERE / "go", check=True)
    return program


def options(*command):
    return f'use = "numaflow"; command = {json.dumps(list(map(str, command)))};'


def python(name):
    return options(python_folder() / "python3", HERE / "functions.py", name)


def children_of(parent):
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == parent:
                children.append(int(stat.parent.name))
        except OSError:
            continue  # it has just ended
    return children


def functions_of(process):
    """The ids of the processes that a run of weir has started, each by way of a keeper."""
    return [function for keeper in children_of(process.pid) for function in children_of(keeper)]
