"""State that an earlier weir wrote, in each version of the formats, is taken up where it was left."""
import json
import os
import re

import pytest

from harness import ROOT, eventually
from network import free_port

FIXTURES = ROOT / "tests/fixtures"


def stored(kind):
    return sorted(folder.name for folder in FIXTURES.glob(f"{kind}-*"))


@pytest.mark.parametrize("kind, source, constant", [
    ("checkpoint", "core", "FORMAT_VERSION"),
    ("journal", "shared", "BLOCK_FORMAT"),
])
def test_every_version_is_stored(kind, source, constant):
    code = "".join(path.read_text() for path in (ROOT / source).rglob("*.[ch]"))
    newest = int(re.search(rf"\b{constant} = (\d+)", code)[1])
    assert set(stored(kind)) == {f"{kind}-{version}" for version in range(1, newest + 1)}


def finish(weir, folder, threads):
    """Adds the rest of the input, and gives all that the pipeline has then written."""
    weir.append(f"{folder}/doors.csv", weir.text(f"{folder}/rest.csv"))
    rows = weir.text(f"{folder}/doors.csv").count("\n") - 2
    process = weir.start(None, "--drain", "--threads", threads, cwd=weir.folder / folder)
    eventually(lambda: len(weir.records(f"{folder}/out/seen.jsonl")) >= rows or process.poll() is not None)
    weir.stop(process)
    names = ["state/rejected.jsonl", *(f"out/{name}" for name in os.listdir(weir.folder / folder / "out"))]
    return {name: weir.text(f"{folder}/{name}") for name in names}


@pytest.mark.parametrize("name", stored("checkpoint"))
def test_a_stored_checkpoint_gives_the_results_of_an_undisturbed_run(weir, name):
    weir.copy(FIXTURES / name, "resumed")
    weir.copy(FIXTURES / name, "undisturbed", without=["state", "out"])
    assert len(weir.command("state", "export", "resumed/pipeline.conf").stdout.splitlines()) > 20
    assert finish(weir, "resumed", 3) == finish(weir, "undisturbed", 1)


@pytest.mark.parametrize("name", stored("journal"))
def test_a_stored_spool_and_outbox_are_delivered(weir, serve, name):
    weir.copy(FIXTURES / name)
    depot = serve(lambda call: {})
    process = weir.start(env={**os.environ, "INTERVAL": "20ms", "LISTEN": str(free_port()), "DEPOT": depot.url})

    def delivered():
        return [json.loads(line) for call in depot.calls for line in call.body.splitlines()]

    eventually(lambda: len(delivered()) >= 6 or process.poll() is not None)
    weir.stop(process)
    assert delivered() == weir.records("out/seen.jsonl") == [{"n": n, "path": f"/bus/{n}"} for n in range(1, 7)]
