import shutil

import pytest

from logitd.checkpoint.models import load_model, ready_to_predict
from logitd.checkpoint.series import checkpoints_at
from logitd.faults import Refusal
from logitd.settings.model import load
from tests.use.models import examples, learn, predictions


def model_of(folder, name):
    return load_model(checkpoints_at(folder), name).model


def test_a_kept_checkpoint_is_chosen_by_its_number(state):
    assert model_of(state, "1").identity == ("latest", 1, 1000)
    assert model_of(state, "latest").identity == ("latest", 2, 4000)


def test_the_best_model_is_the_one_from_before_a_burst_of_bad_labels(state, queries, tmp_path):
    folder = shutil.copytree(state, tmp_path / "state")
    learn(folder, [one | {"label": 1} for one in examples(150, seed=4)])
    rate = sum(query["label"] for query in queries) / len(queries)
    best, latest = (
        sum(predictions(folder, queries, "--model", m)) / len(queries) for m in ("best", "latest")
    )
    assert abs(best - rate) < abs(latest - rate)


def test_a_damaged_checkpoint_gives_way_unless_it_was_named(state, tmp_path):
    folder = shutil.copytree(state, tmp_path / "state")
    max(folder.glob("*.logitd")).write_bytes(b"torn")
    assert model_of(folder, "latest").identity.checkpoint == 1
    with pytest.raises(Refusal, match="is damaged"):
        model_of(folder, "2")


def test_what_is_missing_is_named(state, tmp_path):
    for folder, which, cause in [
        (None, "latest", "--state-dir is needed"),
        (tmp_path, "latest", "holds no checkpoint"),
        (tmp_path / "typo", "best", "is not a folder"),
        (state, "9", "no checkpoint 9; it has 1, 2"),
    ]:
        with pytest.raises(Refusal, match=cause):
            model_of(folder, which)


def test_a_model_that_has_learned_nothing_is_not_used(tmp_path):
    learn(tmp_path, [], "--label-guard")
    with pytest.raises(Refusal, match="learned nothing"):
        ready_to_predict(model_of(tmp_path, "latest"), 1.0)
    learn(tmp_path, examples(20, seed=1))
    with pytest.raises(Refusal, match="no best model yet"):
        ready_to_predict(model_of(tmp_path, "best"), 1.0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("model", "../newest"),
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
