"""A real Prometheus, with Compose's configuration, scrapes a worker, its replica and a scorer on a real broker."""

import json
import re
import shutil
import subprocess
import urllib.parse
import urllib.request

import pytest
import yaml

from logitd.sources.clicks import ClickLog
from tests.deploy.files import ALERTS, DASHBOARD, ROOT, RULES, output
from tests.kafka.clients import hours_ago, send_timed
from tests.support.broker import Broker
from tests.support.cli import Service, command
from tests.support.programs import eventually, free_port, require
from tests.use.models import post

EXAMPLES = 60_000
BOARD = json.loads(DASHBOARD.read_text())
QUERIES = [target["expr"] for panel in BOARD["panels"] for target in panel.get("targets", [])]


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worker")
    with Broker(brief=True) as broker:
        topic = ["--bootstrap-servers", broker.address, "--topic", broker.create_topic("shown")]
        topic += ["--label-topic", "clicks", "--join-on", "id"]
        output(*command("produce", *topic, "--examples", EXAMPLES, "--rate", 0))
        settings = ["--state-dir", folder / "state", "--optimizer", "auto", "--checkpoint-interval", 1]
        settings += ["--segment-by", "device"]
        with (
            Service("run", *topic, *settings) as service,
            Service("serve", "--follow", service.url) as replica,
            Service("score", *topic, "--output-topic", "scored", "--follow", service.url) as scorer,
        ):
            service.wait_for_examples(EXAMPLES)
            eventually(lambda: replica.metric("logitd_replica_examples") == EXAMPLES)
            post(replica, [json.loads(line) for line in ClickLog(0).lines(0, 200).splitlines()])
            eventually(lambda: scorer.metric("logitd_replica_predictions_total") == EXAMPLES)
            service.broker, service.replica, service.scorer = broker, replica, scorer
            yield service


@pytest.fixture(scope="module")
def ask(worker, tmp_path_factory):
    """Asks Prometheus, once it has seen the worker and the scorer reject a message."""
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    config = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["scrape_configs"][0]["static_configs"] = [
        {"targets": [f"127.0.0.1:{each.port}" for each in (worker, worker.replica, worker.scorer)]}
    ]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(ALERTS, folder)
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]

    def ask(query=None, path="query"):
        url = f"http://{address}/api/v1/{path}?" + urllib.parse.urlencode({"query": query})
        with urllib.request.urlopen(url, timeout=30) as response:
            data = json.load(response)["data"]
        return data["result"] if query else data

    def scraped():
        try:
            return ask("logitd_checkpoint_age_seconds") and len(ask("logitd_replica_checkpoint")) == 2
        except OSError:
            return None

    with subprocess.Popen(
        [require("prometheus"), *flags], cwd=folder, stderr=subprocess.DEVNULL
    ) as prometheus:
        try:
            eventually(scraped)
            send_timed(worker.broker, "shown", [(0, hours_ago(1), b"bad")])
            eventually(lambda: len(ask("rate(logitd_rejected_total[5m]) > 0")) == 2)
            yield ask
        finally:
            prometheus.kill()


def test_every_dashboard_query_gets_data(worker, ask):
    def filled(query):
        query = query.replace("$job", "logitd").replace("$instance", f"127.0.0.1:{worker.port}")
        return query.replace("$__rate_interval", "5m")

    variables = [
        re.fullmatch(r"label_values\((.+), \w+\)", each["query"]) for each in BOARD["templating"]["list"]
    ]
    queries = [*QUERIES, *(found[1] for found in variables if found)]
    assert [query for query in queries if not ask(filled(query))] == []


def test_every_alert_evaluates_and_none_starts_on_a_healthy_idle_worker(ask):
    def rules():
        loaded = [rule for group in ask(path="rules")["groups"] for rule in group["rules"]]
        return all(rule["health"] != "unknown" for rule in loaded) and loaded

    assert {rule["name"]: rule["health"] for rule in eventually(rules)} == dict.fromkeys(RULES, "ok")
    assert [name for name, rule in RULES.items() if ask(rule["expr"])] == []


def test_every_series_that_an_alert_reads_exists(ask):
    selectors = {found for rule in RULES.values() for found in re.findall(r"\w+\{.*?\}", rule["expr"])}
    assert [selector for selector in selectors if not ask(selector)] == ['logitd_halted{job="logitd"}']


def test_the_real_worker_s_and_scorer_s_metrics_are_clean(worker):
    for each in (worker, worker.scorer):
        assert (
            output(require("promtool", "prometheus"), "check", "metrics", input=each.get("/metrics")[1]) == ""
        )
