import uuid

import pytest

from tests.support.broker import Broker


@pytest.fixture(scope="session")
def broker():
    with Broker(brief=True) as running:
        yield running


@pytest.fixture
def name():
    """For a topic of this test's own."""
    return f"t-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def topic(broker, name):
    return broker.create_topic(name)
