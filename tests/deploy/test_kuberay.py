"""The KubeRay manifest. It has never been started."""

import os
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.deploy.files import ROOT, settings_of

MANIFEST = yaml.safe_load((ROOT / "deploy/kuberay.yml").read_text())
(WORKERS,) = MANIFEST["spec"]["workerGroupSpecs"]


def closed(schema):
    """Kubernetes refuses a field that a schema does not list, where JSON Schema would allow it."""
    if not isinstance(schema, dict):
        return schema
    inner = {name: closed(part) for name, part in schema.items()}
    return (
        inner | {"additionalProperties": False}
        if schema.get("type") == "object" and "properties" in schema
        else inner
    )


def test_the_driver_s_settings_load_and_ask_for_a_shard_on_each_worker():
    _, driver = MANIFEST["spec"]["headGroupSpec"]["template"]["spec"]["containers"]
    settings = settings_of(driver["args"], {})
    assert (settings.shards, settings.ray_address) == (WORKERS["replicas"], "auto")


@pytest.mark.soak
def test_it_fits_the_operator_s_schema():
    path = os.environ.get("KUBERAY_CRD") or pytest.skip(
        "set KUBERAY_CRD to KubeRay's ray.io_rayclusters.yaml"
    )
    versions = yaml.safe_load(Path(path).read_text())["spec"]["versions"]
    (schema,) = [closed(each["schema"]["openAPIV3Schema"]) for each in versions if each["name"] == "v1"]
    jsonschema.validate(MANIFEST, schema, jsonschema.Draft4Validator)
    misspelled = MANIFEST["spec"] | {"workerGroupSpecs": [WORKERS | {"replicaz": 1}]}
    with pytest.raises(jsonschema.ValidationError, match="replicaz"):
        jsonschema.validate(MANIFEST | {"spec": misspelled}, schema, jsonschema.Draft4Validator)
