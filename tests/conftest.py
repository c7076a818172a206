import subprocess

import pytest

from tests.support.cli import command
from tests.support.in_process import Commands


def pytest_collection_modifyitems(items):
    """One process builds the image while the other compiles the kernels for both."""
    items.sort(key=lambda item: item.path.name != "test_image.py")


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    """Compile the main kernels once, so that no test's deadline has to cover that."""
    result = subprocess.run(command("demo", "--examples", 10, "--port", 0), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.fixture
def cli(capfd, caplog):
    return Commands(capfd, caplog)
