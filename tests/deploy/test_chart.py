import copy
import json
import os
import re
import socket
import subprocess
from contextlib import suppress

import pytest
import yaml

from tests.deploy.files import CHART, DASHBOARD, ROOT, RULES, output, settings_of
from tests.deploy.kubernetes import api_server
from tests.support.cli import Service
from tests.support.programs import eventually, free_port, require

LEAST = {"kafka": {"bootstrapServers": "a:9092", "topic": "clicks"}}
WORKLOADS = [("StatefulSet", ""), ("Deployment", "-replicas"), ("Deployment", "-scorers")]
IN_A_BUCKET = LEAST | {"storage": {"url": "s3://models/clicks"}}
EVERYTHING = {
    "kafka": {
        "bootstrapServers": ["a:9092", "b:9092"],
        "topic": "clicks",
        "credentialsSecret": "login",
        "tlsSecret": "tls",
    },
    "settings": {
        "optimizer": "auto",
        "max-features": 8_000_000,
        "l2": 1e-7,
        "group": "learners",
        "negative-rate": 0.25,
        "labelGuard": True,
        "ignore_fields": ["id", "$(HOME)", 'a: "b"'],
        "security-protocol": "SASL_SSL",
        "sasl-mechanism": "SCRAM-SHA-512",
    },
    "settingsSecret": "more",
    "serviceAccountName": "learner",
    "tokenSecret": "bearer",
    "port": 8000,
    "replicas": {"count": 2},
    "scorers": {
        "count": 3,
        "topic": "views",
        "outputTopic": "scores",
        "keep": ["id", "user.id"],
        "settings": {"model": "best"},
    },
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True},
    "dashboard": {"enabled": True},
}


def render(values):
    command = [require("helm"), "template", "ads", CHART, "--namespace", "ml", "--values", "-"]
    documents = filter(None, yaml.safe_load_all(output(*command, input=json.dumps(values))))
    return {(each["kind"], each["metadata"]["name"].removeprefix("ads-logitd")): each for each in documents}


@pytest.fixture(scope="module")
def objects():
    return render(EVERYTHING)


def pod(workload):
    return workload["spec"]["template"]["spec"]


def environment(container):
    """As Kubernetes would pass them, with SECRET/KEY for a secret's value."""

    def value(variable):
        if "value" in variable:
            return re.sub(r"\$\$|\$\(\w+\)", lambda found: "$" if found[0] == "$$" else "", variable["value"])
        return "{name}/{key}".format(**variable["valueFrom"]["secretKeyRef"])

    return {variable["name"]: value(variable) for variable in container["env"]}


def settings(workload):
    (container,) = pod(workload)["containers"]
    return settings_of(container["args"], environment(container))


@pytest.mark.parametrize("values", [LEAST, EVERYTHING])
def test_it_lints(values):
    assert "0 chart(s) failed" in output(
        require("helm"), "lint", "--strict", CHART, "--values", "-", input=json.dumps(values)
    )


def test_the_least_is_one_worker_with_its_state_on_its_volume():
    objects = render(LEAST)
    assert set(objects) == {("Service", ""), ("StatefulSet", "")}
    worker = objects["StatefulSet", ""]
    (mount,) = pod(worker)["containers"][0]["volumeMounts"]
    assert worker["spec"]["replicas"] == 1
    assert mount["name"] == worker["spec"]["volumeClaimTemplates"][0]["metadata"]["name"]
    assert settings(worker).state_dir.is_relative_to(mount["mountPath"])


def test_with_object_storage_the_worker_needs_no_volume():
    worker = render(IN_A_BUCKET)["StatefulSet", ""]
    assert settings(worker).state_dir == "s3://models/clicks"
    assert "volumeClaimTemplates" not in worker["spec"]
    assert pod(worker)["volumes"] == [{"name": "data", "emptyDir": {}}]


def test_a_real_api_server_takes_the_chart_and_its_pods_under_the_restricted_policy(objects, tmp_path):
    """The Prometheus Operator's kinds are left out, since the server lacks their definitions."""
    with api_server(tmp_path) as create:
        for rendered in (render(LEAST), render(IN_A_BUCKET), objects):
            for each in rendered.values():
                if not each["apiVersion"].startswith("monitoring"):
                    assert create(each) == (201, [])
        ray = yaml.safe_load((ROOT / "deploy/kuberay.yml").read_text())["spec"]
        for group in (
            ray["headGroupSpec"],
            *ray["workerGroupSpecs"],
        ):  # here, since the server is slow to start
            assert create(
                {
                    "apiVersion": "v1",
                    "kind": "PodTemplate",
                    "metadata": {"name": "ray"},
                    "template": group["template"],
                }
            ) == (201, [])
        wrong = copy.deepcopy(objects["StatefulSet", ""])
        pod(wrong)["containers"][0]["securityContext"]["allowPrivilegeEscalation"] = True
        assert "would violate PodSecurity" in create(wrong)[1][0]
        pod(wrong)["volumez"] = []
        assert create(wrong)[0] == 400


def test_values_reach_the_real_settings_model(objects):
    worker = settings(objects["StatefulSet", ""])
    assert (worker.bootstrap_servers, worker.topic) == (("a:9092", "b:9092"), "clicks")
    assert (worker.optimizer, worker.max_features, worker.l2, worker.label_guard) == ("auto", 8e6, 1e-7, True)
    assert worker.ignore_fields == ("id", "$(HOME)", 'a: "b"')
    assert (worker.sasl_username, worker.sasl_password.get_secret_value()) == (
        "login/username",
        "login/password",
    )
    assert (worker.host, worker.port) == ("::", 8000)


def test_the_manual_s_example_works():
    (example,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/deploy.md").read_text(), re.DOTALL)
    worker = render(yaml.safe_load(example))["StatefulSet", ""]
    mounts = {mount["name"]: mount["mountPath"] for mount in pod(worker)["containers"][0]["volumeMounts"]}
    assert str(settings(worker).ssl_ca_file.parent) == mounts[pod(worker)["volumes"][0]["name"]]


def test_replicas_follow_the_worker_with_its_token(objects):
    worker, replica = settings(objects["StatefulSet", ""]), settings(objects["Deployment", "-replicas"])
    assert replica.follow == "http://ads-logitd:8000"
    assert replica.token.get_secret_value() == worker.token.get_secret_value() == "bearer/token"
    assert replica.negative_rate == worker.negative_rate == 0.25
    assert not replica.allow_anonymous


def test_scorers_reach_kafka_as_the_worker_does_with_topics_and_a_group_of_their_own(objects):
    scorers = objects["Deployment", "-scorers"]
    worker, scorer = settings(objects["StatefulSet", ""]), settings(scorers)
    shared = {
        "bootstrap_servers",
        "security_protocol",
        "sasl_mechanism",
        "sasl_password",
        "token",
        "negative_rate",
    }
    assert scorer.model_dump(include=shared) == worker.model_dump(include=shared)
    assert (scorer.topic, scorer.output_topic, scorer.keep) == ("views", "scores", ("id", "user.id"))
    assert (scorer.follow, scorer.model, scorer.group) == ("http://ads-logitd:8000", "best", None)
    assert (scorers["spec"]["replicas"], pod(scorers)["serviceAccountName"]) == (3, "learner")
    assert [volume["name"] for volume in pod(scorers)["volumes"]] == ["cache", "tls"]


def test_a_real_replica_with_the_rendered_settings_follows_a_worker_and_passes_its_probes(objects, tmp_path):
    (container,) = pod(objects["Deployment", "-replicas"])["containers"]
    options = {"env": os.environ | environment(container)}
    with Service("demo", "--state-dir", tmp_path, "--checkpoint-interval", 0.5, **options) as worker:
        addresses = {"http://ads-logitd:8000": worker.url, "::": "127.0.0.1"}
        with Service(*(addresses.get(word, word) for word in container["args"]), **options) as replica:
            eventually(lambda: replica.metric("logitd_replica_examples"))
            for probe in ["startupProbe", "livenessProbe", "readinessProbe"]:
                path = container[probe]["httpGet"]["path"]
                assert replica.get(path)[0] == worker.get(path)[0] == 200


def test_each_service_selects_its_own_pods_only(objects):
    def selected(suffix):
        selector = objects["Service", suffix]["spec"]["selector"].items()
        return [
            key
            for key in WORKLOADS
            if selector <= objects[key]["spec"]["template"]["metadata"]["labels"].items()
        ]

    assert [selected(suffix) for _, suffix in WORKLOADS] == [[key] for key in WORKLOADS]


@pytest.mark.parametrize("workload", WORKLOADS)
def test_pods_are_locked_down(objects, workload):
    spec = pod(objects[workload])
    assert spec["enableServiceLinks"] is spec["automountServiceAccountToken"] is False
    assert spec["securityContext"]["runAsNonRoot"]
    assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


def test_monitoring_is_the_shared_files_scoped_to_the_release(objects):
    monitor = objects["ServiceMonitor", ""]
    job = monitor["spec"]["endpoints"][0]["relabelings"][0]["replacement"]
    rules = [rule for group in objects["PrometheusRule", ""]["spec"]["groups"] for rule in group["rules"]]
    selectors = [found for rule in rules for found in re.findall(r"\b(?:logitd_\w+|up)\b(\S*)", rule["expr"])]
    assert [rule["alert"] for rule in rules] == list(RULES)
    assert {re.split("[,}]", selector)[0] for selector in selectors} == {f'{{job="{job}"'}
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    for _, suffix in WORKLOADS:
        assert (
            monitor["spec"]["selector"]["matchLabels"].items()
            < objects["Service", suffix]["metadata"]["labels"].items()
        )
    assert objects["ConfigMap", ""]["data"]["logitd.json"].strip() == DASHBOARD.read_text().strip()


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({}, "set kafka.bootstrapServers"),
        (LEAST | {"storage": {"url": "/mnt/state"}}, "storage.url takes"),
        (LEAST | {"replicas": {"count": 1}}, "set tokenSecret"),
        (LEAST | {"scorers": {"count": 1, "topic": "views"}}, "set scorers.outputTopic"),
        (LEAST | {"settings": {"sasl-password": "x"}}, "kafka.credentialsSecret"),
        (LEAST | {"prometheusRule": {"enabled": True}}, "needs serviceMonitor"),
    ],
)
def test_values_that_cannot_work_are_refused(values, advice):
    command = [require("helm"), "template", CHART, "--values", "-"]
    result = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    assert result.returncode != 0
    assert advice in result.stderr


def test_the_worker_passes_its_probes_over_ipv4_and_ipv6_while_kafka_is_away(objects, tmp_path):
    (container,) = pod(objects["StatefulSet", ""])["containers"]
    no_broker = "--bootstrap-servers", f"127.0.0.1:{free_port()}", "--topic", "clicks"
    with Service(*container["args"][:-1], tmp_path, *no_broker) as worker:
        for host in ["127.0.0.1", *["[::1]"] * has_ipv6_loopback()]:
            worker.url = f"http://{host}:{worker.port}"
            for probe in ["startupProbe", "livenessProbe", "readinessProbe"]:
                path = container[probe]["httpGet"]["path"]
                eventually(lambda: worker.get(path)[0] == 200)  # noqa: B023
        assert worker.metric("logitd_ready") == 0


def has_ipv6_loopback():
    with suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False
