"""Makes docs/page.png, in about a minute. It needs pngquant, and looks best with the font Inter:

    PYTHONPATH=tests/system python3 tests/interop/page/screenshot.py build/weir
"""
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from chromium import chromium
from harness import ROOT, Weir
from ui import Ui

with tempfile.TemporaryDirectory() as folder, chromium() as browser:
    shutil.copytree(Path(__file__).parent / "buses", folder, dirs_exist_ok=True)
    weir = Weir(Path(sys.argv[1]).resolve(), Path(folder))
    try:
        page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=1.5)
        page.goto(Ui(weir, None).url)
        page.wait_for_timeout(62_000)
        picture = page.screenshot(full_page=True)
    finally:
        weir.end_all()
subprocess.run(["pngquant", "--force", "--strip", "--nofs", "--speed", "1", "--output", ROOT / "docs/page.png", "-"],
               input=picture, check=True)
