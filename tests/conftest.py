import pytest

from tests.support.cli import logitd


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    """Compile the main kernels once, so that no test's deadline has to cover that."""
    result = logitd("demo", "--examples", 10, "--port", 0)
    assert result.returncode == 0, result.stderr
