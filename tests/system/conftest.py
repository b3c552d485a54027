"""System tests run the built program, named by WEIR, in a scratch folder."""
import os
import shutil

import pytest

from harness import Weir


@pytest.fixture
def weir(tmp_path):
    program = shutil.which(os.environ.get("WEIR", "build/weir"))
    assert program, "set WEIR to the built program"
    harness = Weir(os.path.abspath(program), tmp_path)
    yield harness
    harness.end_all()
