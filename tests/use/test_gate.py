"""A replica refuses a bad model."""

import shutil
import subprocess
import time

import pytest

from logitd.checkpoint.follow import StoreFollower
from logitd.checkpoint.series import checkpoints_at
from logitd.run.replica import Replica
from logitd.settings.model import Settings
from tests.state.streams import saved, visits
from tests.support.cli import Service
from tests.support.programs import eventually
from tests.use.models import post, ready


class Site:
    """A state folder with a sound model of 20,000 examples, and a replica that is refreshed by hand."""

    def __init__(self, cli, folder):
        self.cli, self.folder, self.state = cli, folder, folder / "state"
        self._seed = 0
        self.learn(20_000)
        self.start()

    def start(self, **settings):
        settings = Settings(**settings)
        self.replica = Replica(StoreFollower(checkpoints_at(self.state), settings.model), settings)
        return self.look()

    def learn(self, count, label=lambda n, label: label, flags=()):
        self._seed += 1
        rows = [row | {"label": label(n, row["label"])} for n, row in enumerate(visits(count, self._seed))]
        file = saved(self.folder / "next.jsonl", rows)
        self.cli.summary("train", file, "--state-dir", self.state, "--order", "given", *flags)

    def look(self):
        """The examples of the model that it serves, and why it holds back another."""
        self.replica.refresh()
        found = self.replica.snapshot()
        return found.model.examples, found.held_for


@pytest.fixture
def site(cli, tmp_path):
    return Site(cli, tmp_path)


def test_after_a_lost_volume_it_keeps_its_model_until_the_new_one_has_grown(site, caplog):
    shutil.rmtree(site.state)
    site.learn(1)
    assert site.look() == (20_000, "young_lineage")
    assert "another model, of 1 examples where this has 20,000" in caplog.text
    site.learn(10_000)
    assert site.look() == (10_001, None)


@pytest.mark.parametrize(
    "label",
    [lambda n, label: 0, lambda n, label: 1, lambda n, label: label * (n % 10 == 0)],
    ids=["no clicks", "all clicks", "a tenth of the clicks"],
)
def test_it_keeps_its_model_through_broken_labels_and_until_the_worker_has_recovered(site, label):
    site.learn(1000, label)
    assert site.look() == (20_000, "label_shift")
    site.learn(20_000, label)
    assert site.look() == (20_000, "label_shift")
    site.learn(1000)
    assert site.look() == (20_000, "label_shift")
    site.learn(25_000)
    assert site.look() == (67_000, None)


def test_a_label_rate_that_merely_halves_is_no_reason(site):
    site.learn(5000, lambda n, label: label * (n % 2))
    assert site.look() == (25_000, None)


def test_it_refuses_a_model_that_is_worse_than_the_base_rate(site):
    site.learn(10_000, flags=["--learning-rate", 1000])
    assert site.look() == (20_000, "worse_than_base_rate")


def test_a_lasting_change_gets_through_when_the_hold_is_over_though_no_checkpoint_follows(site):
    site.start(max_hold="1s")
    site.learn(2000, lambda n, label: label * (n % 10 == 0))
    assert site.look() == (20_000, "label_shift")
    eventually(lambda: site.look() == (22_000, None))
    site.learn(100, lambda n, label: label * (n % 10 == 0))
    assert site.look() == (22_100, None)


def test_the_worker_takes_a_lasting_rate_as_usual_but_never_one_label_alone(site):
    def doubts_after(label):
        for _ in range(2):
            time.sleep(0.01)
            site.learn(12_000, label, ["--max-hold", "1ms"])
        return site.cli.summary("inspect", "--state-dir", site.state)["checkpoints"][-1]["doubts"]

    assert "label_shift" not in doubts_after(lambda n, label: label * (n % 10 == 0))
    assert "label_shift" in doubts_after(lambda n, label: 0)


def test_a_rollback_gets_through_at_once_however_far_back(site):
    site.learn(30_000)
    assert site.look() == (50_000, None)
    site.learn(2000, lambda n, label: 0)
    assert site.look() == (50_000, "label_shift")
    site.learn(0, flags=["--roll-back-to", 1])
    assert site.look() == (20_000, None)


def test_a_replica_that_starts_in_the_midst_of_trouble_serves_the_last_sound_model(site):
    site.learn(2000, lambda n, label: 0)
    assert site.start() == (20_000, "label_shift")


def test_a_follower_of_a_worker_holds_too_and_says_so_and_one_of_a_tag_follows_it(site):
    site.learn(2000, lambda n, label: 0)
    site.cli.run("tag", "prod", "--state-dir", site.state, "--model", "best")
    with (
        Service("train", "-", "--state-dir", site.state, stdin=subprocess.PIPE) as worker,
        Service("serve", "--follow", worker.url) as replica,
        Service("serve", "--follow", worker.url, "--model", "prod") as tagged,
    ):
        replica.wait_for_log(r"refusing checkpoint 2 \(label_shift\): the share of positive labels collapsed")
        assert replica.metric("logitd_replica_holding", reason="label_shift") == 1
        assert replica.metric("logitd_replica_checkpoint") == 1
        assert ready(worker).metric("logitd_label_shift", kind="collapse") == 1
        assert post(ready(tagged), {"age": 31})[1]["model"] == {
            "which": "best",
            "checkpoint": 2,
            "examples": 22_000,
        }
        site.cli.run("tag", "prod", "--state-dir", site.state, "--model", 1)
        eventually(lambda: tagged.metric("logitd_replica_checkpoint") == 1)
