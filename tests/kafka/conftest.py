import json
import uuid

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient

from tests.kafka.stand_in import StandIn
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


@pytest.fixture
def registry():
    """It gives schemas back as they were registered."""
    entries, paths = [], {}

    def answer(method, path, body):
        if method == "POST":
            entry = json.loads(body) | {"id": len(entries) + 300, "guid": str(uuid.uuid4()), "version": 1}
            entries.append(entry)
            for name in (f"/schemas/ids/{entry['id']}", f"/schemas/guids/{entry['guid']}", f"{path}/1"):
                paths[name] = entry
            return 200, entry
        if path in paths:
            return 200, paths[path]
        return 404, {"error_code": 40403 if path.startswith("/schemas/") else 404, "message": "not found"}

    with StandIn(answer) as server:
        server.client = SchemaRegistryClient({"url": server.url})
        server.settings = {"format": "avro", "schema_registry_url": server.url}
        yield server
