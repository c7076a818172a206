"""The deployment's files, and what the tests of more than one of them need."""

import json
import os
import subprocess
from pathlib import Path
from unittest import mock

import yaml

from logitd.settings.model import Settings, load
from tests.support.programs import require

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/logitd"
ALERTS = CHART / "files/alerts.yml"
DASHBOARD = CHART / "files/dashboard.json"
RULES = {
    rule["alert"]: rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]
}


def output(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compose_services():
    command = [require("docker-compose"), "-f", ROOT / "deploy/compose.yml", "config", "--format", "json"]
    return json.loads(output(*command))["services"]


def settings_of(arguments, environment):
    """What the real settings model makes of a container's arguments and variables."""
    assert {name.removeprefix("LOGITD_").lower() for name in environment} <= set(Settings.model_fields)
    flags = zip(arguments[1::2], arguments[2::2], strict=True)
    with mock.patch.dict(os.environ, environment):
        return load({flag.removeprefix("--").replace("-", "_"): value for flag, value in flags})
