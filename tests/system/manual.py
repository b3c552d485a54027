"""Reads the code blocks of the manual, and types their commands into a shell."""
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

from harness import ROOT, eventually

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    text: str
    file: str  # under which the reader saves it: "as `NAME`:" comes before it, or NAME begins its first comment

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def blocks_of(*pages):
    for page in pages:
        text = page.read_text()
        for found in re.finditer(r"(?:as\s`(\S+)`:\n\n)?^```(\w*)\n(.*?)^```", text, re.M | re.S):
            file, language, code = found.groups()
            comment = re.match(r"(?:#|--) (\w+\.\w+)", code)
            yield Block(page, text.count("\n", 0, found.start(3)), language, code, file or comment and comment[1])


def exchanges(block):
    """Each command of a shell block, with the output that the page shows for it."""
    if block.language == "console":
        return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text, re.M)
    return [(line, "") for line in block.text.splitlines()] if block.language == "sh" else []


def agrees(shown, output):
    """In what a page shows, "..." stands for any text and a number of seconds for any other."""
    shown, output = (re.sub(r"\d+\.\d+ s\b", "N s", text).strip() for text in (shown, output))
    return re.fullmatch(r"\s*.*".join(re.escape(part.rstrip()) for part in shown.split("...")), output, re.S)


class Shell:
    """One bash in the test's folder, with weir on its PATH. All that it has started ends with it."""

    def __init__(self, weir):
        self.weir = weir
        environment = {**os.environ, "PATH": f"{os.path.dirname(weir.program)}:{os.environ['PATH']}", "MAKEFLAGS": ""}
        self.bash = subprocess.Popen(["bash"], stdin=subprocess.PIPE, cwd=weir.folder, env=environment, text=True,
                                     start_new_session=True)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        os.killpg(self.bash.pid, signal.SIGKILL)
        self.bash.communicate()

    def run(self, command):
        """Gives the exit status and the output."""
        status, output = self.weir.write(".status", ""), self.weir.write(".output", "")
        print(f"{{ {command}\n}} </dev/null &>'{output}'; echo $? >'{status}'", file=self.bash.stdin, flush=True)
        return int(eventually(status.read_text, command)), output.read_text()

    def type(self, command, shown=""):
        """A command must succeed, unless the page shows its output. One that only looks is repeated until it agrees."""
        if shown and command.startswith("cat "):
            eventually(lambda: agrees(shown, self.run(command)[1]), f"{command} to give\n{shown}")
            return
        status, output = self.run(command)
        assert agrees(shown, output) if shown else status == 0, f"$ {command}\n{output}"
