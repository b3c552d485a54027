"""scripts/check-includes, on a tree of a few files."""
import subprocess

import pytest

from harness import ROOT

TABLES = """
| Folder | Job | May use |
|---|---|---|
| `sdk/` | | Nothing |
| `plugins/` | | `sdk/` |

| `core/` | Job | May use |
|---|---|---|
| `base` | | `sdk/` |
| `io` | | `base` |
| `record` | | `base` |
"""
TREE = {
    "docs/architecture.md": TABLES,
    "sdk/weir.h": "#include <stdio.h>\n",
    "plugins/set/set.c": "#include <weir.h>\n",
    "core/base/text.h": "",
    "core/io/disk.h": '#include <weir.h>\n#include "base/text.h"\n',
    "core/record/value.h": "",
}


def check(weir, changes):
    for path, text in {**TREE, **changes}.items():
        weir.write(path, text)
    done = subprocess.run([ROOT / "scripts/check-includes", weir.folder], capture_output=True, text=True)
    return done.returncode, done.stderr


def test_a_folder_may_use_what_its_row_leads_to(weir):
    assert check(weir, {}) == (0, "")


@pytest.mark.parametrize("path, text, fault", [
    ("core/base/text.h", '\n#include "io/disk.h"', "core/base/text.h:2: core/base may not use core/io/disk.h"),
    ("core/record/value.h", '#include "io/disk.h"', "core/record may not use core/io/disk.h"),
    ("plugins/set/set.c", '#include "../../core/base/text.h"', "plugins may not use core/base/text.h"),
    ("plugins/set/set.c", "# include <core/base/text.h>", "plugins may not use core/base/text.h"),
    ("plugins/set/set.c", '#include "text.h"', "cannot find text.h"),
    ("core/plan/plan.c", "", "core/plan/plan.c: its folder has no row"),
    ("docs/architecture.md", TABLES + "| `plan` | | `io` |\n", "there is no folder core/plan"),
    ("docs/architecture.md", TABLES.replace("Nothing", "`io`"), "sdk/ may use io, which has no row above it"),
])
def test_a_fault_is_named(weir, path, text, fault):
    status, message = check(weir, {path: text})
    assert status == 1 and fault in message
