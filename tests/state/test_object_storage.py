"""Checkpoints in a real S3 server."""

import json
import uuid
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from logitd import Learner
from logitd.checkpoint.series import checkpoints_at
from logitd.faults import Halt
from tests.state.streams import saved, visits
from tests.state.test_crashes import survives_kills
from tests.state.test_store import checkpoint
from tests.support.cli import Service
from tests.support.programs import eventually, free_port
from tests.support.s3 import BUCKET, SECRET, s3_server
from tests.support.switch import Switch
from tests.use.models import post


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as variables:
        yield variables


@pytest.fixture
def url(s3, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/team a/{uuid.uuid4().hex}"


def test_every_command_works_as_with_a_folder(cli, url, tmp_path):
    days = [saved(tmp_path / f"{day}.jsonl", visits(500, day)) for day in range(3)]

    def results(place):
        state = "--state-dir", place
        cli.summary("train", days[0], *state, "--cross", "site:ad")
        assert cli.run("tag", "first", *state).code == 0
        return (
            cli.summary("train", *days[:2], *state),
            cli.predictions(days[2], *state),
            cli.summary("evaluate", days[2], *state, "--against-model", "first"),
            cli.run("export", *state, "--model", "first").output,
            [one["tags"] for one in cli.summary("inspect", *state)["checkpoints"]],
            cli.summary("train", days[2], *state, "--roll-back-to", "first"),
            Learner.load(place).fingerprint,
        )

    assert results(url) == results(tmp_path / "state")


def test_a_large_checkpoint_is_whole_or_absent(url):
    store = checkpoints_at(url).store
    content = bytes(range(256)) * 100_000

    def failing(file):
        file.write(content)
        raise MemoryError

    with pytest.raises(MemoryError):
        store.create("torn", failing)
    store.create("whole", lambda file: file.write(content))
    assert store.open("whole").read() == content
    assert "torn" not in store.sizes()


def test_a_killed_run_ends_exactly_as_an_uninterrupted_one(url, tmp_path):
    survives_kills(tmp_path, [], 60_000, at_least=2, place=url)


@pytest.mark.soak
def test_fifty_kills_change_nothing(url, tmp_path):
    survives_kills(tmp_path, [], 300_000, at_least=50, place=url)


@pytest.mark.parametrize("meanwhile", [1, 5])
def test_of_two_writers_the_one_that_comes_second_stops_for_good(url, meanwhile):
    first, second = checkpoints_at(url), checkpoints_at(url)
    with first.store.lock(), second.store.lock():
        for examples in range(meanwhile):
            first.save(checkpoint(examples))
        for _ in range(2):
            with pytest.raises(Halt, match="in use by another worker"):
                second.save(checkpoint(99))
        first.save(checkpoint(meanwhile))
    assert [first.header(one).summary["examples"] for one in first.stored()] == list(range(meanwhile + 1))


def test_a_store_that_is_away_is_like_a_full_disk_and_a_worker_that_is_superseded_halts(s3, url, monkeypatch):
    with Switch(urlsplit(s3["AWS_ENDPOINT_URL"]).port) as switch:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{switch.port}")
        with (
            Service("demo", "--state-dir", url, "--checkpoint-interval", 0.5) as worker,
            Service("serve", "--state-dir", url) as replica,
        ):
            eventually(lambda: replica.metric("logitd_replica_examples"))
            with switch.cut():
                eventually(lambda: worker.metric("logitd_checkpoint_failures_total"))
                replica.wait_for_log("Keeping this model")
                learned = worker.metric("logitd_examples_total")
                worker.wait_for_examples(learned + 1000)
                assert "Checkpoints fail" in worker.get("/page/data.json")[1]
                assert post(replica, {"country": "de"})[0] == 200
            eventually(lambda: replica.metric("logitd_replica_examples") > learned)
            other = checkpoints_at(url)

            def takes_over():
                with other.store.lock(), suppress(Halt):
                    return other.save(other.latest()[1])

            eventually(takes_over)
            eventually(lambda: worker.metric("logitd_halted", reason="superseded"))
            assert SECRET not in worker.log + replica.log


@pytest.mark.parametrize("fault", ["secret", "endpoint", "bucket"])
def test_a_store_that_cannot_be_read_is_never_taken_for_an_empty_one(cli, url, tmp_path, monkeypatch, fault):
    if fault == "secret":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    elif fault == "endpoint":
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    place = "s3://no-such-bucket/model" if fault == "bucket" else url
    result = cli.run("train", saved(tmp_path / "a.jsonl", visits(10)), "--state-dir", place)
    assert (result.code, "cannot be used" in result.log, "hunter2" in result.log) == (2, True, False)


@pytest.mark.parametrize("scheme", ["az", "gs"])
def test_the_other_clouds_take_their_variables_and_an_error_shows_no_signature(cli, monkeypatch, scheme):
    endpoint = f"http://127.0.0.1:{free_port()}"
    blanks = dict.fromkeys(["client_email", "private_key", "private_key_id"], "")
    monkeypatch.setenv(
        "GOOGLE_SERVICE_ACCOUNT_KEY", json.dumps(blanks | {"gcs_base_url": endpoint, "disable_oauth": True})
    )
    monkeypatch.setenv("AZURE_STORAGE_ENDPOINT", endpoint)
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "madeup")
    monkeypatch.setenv("AZURE_STORAGE_SAS_KEY", "sv=1&sig=hunter2")
    first, second = (cli.run("inspect", "--state-dir", f"{scheme}://models/clicks") for _ in range(2))
    assert (first.code, "error sending request" in first.log, "hunter2" in first.log) == (2, True, False)
    assert first == second
