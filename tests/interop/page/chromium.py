"""The machine's Chromium, driven by Playwright, which pip puts in the user's cache."""
import contextlib
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PLAYWRIGHT = "1.56.0"


def load_playwright():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weir-tests"
    folder = cache / f"playwright-{PLAYWRIGHT}-{sys.implementation.cache_tag}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target",
                            f"{scratch}/new", f"playwright=={PLAYWRIGHT}"], check=True)
            os.rename(f"{scratch}/new", folder)
    sys.path.insert(0, str(folder))
    return importlib.import_module("playwright.sync_api")


playwright = load_playwright()


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH"
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program,
                                     args=["--disable-gpu", "--disable-quic", "--disable-lcd-text"])
