"""System tests run the built program, named by WEIR, in a scratch folder."""
import os
import shutil

import pytest

from harness import Weir
from service import Service

pytest.register_assert_rewrite("databases")


@pytest.fixture
def weir(tmp_path):
    program = shutil.which(os.environ.get("WEIR", "build/weir"))
    assert program, "set WEIR to the built program"
    harness = Weir(os.path.abspath(program), tmp_path)
    yield harness
    harness.end_all()


@pytest.fixture
def serve():
    """Starts web services, which last as long as the test."""
    services = []

    def start(answer, **options):
        services.append(Service(answer, **options))
        return services[-1]

    yield start
    for service in services:
        service.close()
