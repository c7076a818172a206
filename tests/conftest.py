import pytest

from tests.support.cli import logitd
from tests.support.in_process import Commands


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    """Compile the main kernels once, so that no test's deadline has to cover that."""
    result = logitd("demo", "--examples", 10, "--port", 0)
    assert result.returncode == 0, result.stderr


@pytest.fixture
def cli(capfd, caplog):
    return Commands(capfd, caplog)
