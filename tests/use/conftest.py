import pytest

from tests.use.models import examples, learn, predictions


@pytest.fixture(scope="package")
def state(tmp_path_factory):
    """Checkpoint 1 has learned 1,000 examples, and checkpoint 2 has learned 4,000."""
    folder = tmp_path_factory.mktemp("state")
    learn(folder, examples(1000, seed=1), "--checkpoint-interval", 3600)
    learn(folder, examples(3000, seed=2), "--checkpoint-interval", 3600)
    return folder


@pytest.fixture(scope="package")
def queries():
    return examples(300, seed=3)


@pytest.fixture(scope="package")
def expected(state, queries):
    return predictions(state, queries)
