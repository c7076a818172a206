import shutil

import pytest

from logitd.checkpoint.store import Store
from logitd.faults import Refusal
from logitd.settings.model import load
from logitd.use.chosen import choose, store_at
from tests.use.models import examples, learn, predictions


def test_a_kept_checkpoint_is_chosen_by_its_number(state):
    assert choose(Store(state), "1").identity() == {"which": "latest", "checkpoint": 1, "examples": 1000}
    assert choose(Store(state), "latest").identity() == {"which": "latest", "checkpoint": 2, "examples": 4000}


def test_the_best_model_is_the_one_from_before_a_burst_of_bad_labels(state, queries, tmp_path):
    folder = shutil.copytree(state, tmp_path / "state")
    learn(folder, [one | {"label": 1} for one in examples(150, seed=4)])
    rate = sum(query["label"] for query in queries) / len(queries)
    best, latest = (
        sum(predictions(folder, queries, "--model", m)) / len(queries) for m in ("best", "latest")
    )
    assert abs(best - rate) < abs(latest - rate)


def test_a_damaged_checkpoint_gives_way_unless_it_was_named(state, tmp_path):
    store = Store(shutil.copytree(state, tmp_path / "state"))
    store.stored()[-1].path.write_bytes(b"torn")
    assert choose(store, "latest").identity()["checkpoint"] == 1
    with pytest.raises(Refusal, match="is damaged"):
        choose(store, "2")


def test_what_is_missing_is_named(state, tmp_path):
    for folder, which, cause in [
        (None, "latest", "--state-dir is needed"),
        (tmp_path, "latest", "holds no checkpoint"),
        (tmp_path / "typo", "best", "is not a folder"),
        (state, "9", "no checkpoint 9; it has 1, 2"),
    ]:
        with pytest.raises(Refusal, match=cause):
            choose(store_at(folder), which)


def test_a_model_that_has_learned_nothing_is_not_used(tmp_path):
    learn(tmp_path, [], "--label-guard")
    with pytest.raises(Refusal, match="learned nothing"):
        choose(Store(tmp_path), "latest").usable()
    learn(tmp_path, examples(20, seed=1))
    with pytest.raises(Refusal, match="no best model yet"):
        choose(Store(tmp_path), "best").usable()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("model", "newest"),
        ("negative_rate", "0"),
        ("negative_rate", "10"),
        ("follow", "worker:9464"),
        ("follow", "file:///state"),
        ("follow", "http://user:hunter2@worker"),
        ("token", " "),
        ("token", "hunter2\nmore"),
    ],
)
def test_a_wrong_setting_is_refused_without_being_shown(name, value):
    with pytest.raises(Refusal, match=f"--{name.replace('_', '-')} ") as refusal:
        load({name: value})
    assert "hunter2" not in str(refusal.value)
