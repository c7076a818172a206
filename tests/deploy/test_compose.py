import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.deploy.files import compose_services, settings_of
from tests.observe.snapshots import serving, snapshot


@pytest.fixture(scope="module")
def services():
    return compose_services()


def mounted(service):
    return {
        volume["target"]: Path(volume["source"]) for volume in service["volumes"] if volume["type"] == "bind"
    }


def test_ports_are_published_on_loopback_only(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }


@pytest.mark.parametrize("name", ["kafka", "prometheus", "grafana"])
def test_images_are_pinned(services, name):
    assert re.search(r":v?\d+\.\d+\.\d+$", services[name]["image"])


def test_the_worker_reads_what_the_producer_writes(services):
    worker, producer = (
        settings_of(services[name]["command"], services[name]["environment"])
        for name in ["worker", "producer"]
    )
    advertised = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].removeprefix("PLAINTEXT://")
    assert worker.bootstrap_servers == producer.bootstrap_servers == (advertised,)
    assert worker.topic == producer.topic == services["kafka"]["healthcheck"]["test"][-1].split()[-1]


def test_the_producer_waits_until_the_worker_is_ready(services):
    def is_healthy(shown):
        with serving(lambda: shown) as server:
            check = services["worker"]["healthcheck"]["test"][-1].replace("http://127.0.0.1:9464", server.url)
            return subprocess.run([sys.executable, "-c", check], capture_output=True).returncode == 0

    assert services["producer"]["depends_on"]["worker"]["condition"] == "service_healthy"
    assert is_healthy(snapshot())
    assert not is_healthy(snapshot({"ready": False}))


def test_prometheus_finds_the_worker_and_the_alerts(services):
    files = mounted(services["prometheus"])
    config = yaml.safe_load(files["/etc/prometheus/prometheus.yml"].read_text())
    port = services["worker"]["ports"][0]["target"]
    assert config["scrape_configs"][0]["static_configs"] == [{"targets": [f"worker:{port}"]}]
    assert files["/etc/prometheus/" + config["rule_files"][0]].is_file()


def test_grafana_finds_prometheus_and_opens_on_the_dashboard(services):
    files = mounted(services["grafana"])
    sources, dashboards = (
        yaml.safe_load(files[f"/etc/grafana/provisioning/{kind}/logitd.yml"].read_text())
        for kind in ["datasources", "dashboards"]
    )
    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert (
        sources["datasources"][0]["url"]
        == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    )
    assert dashboards["providers"][0]["options"]["path"] == str(Path(home).parent)
    assert files[home].is_file()
