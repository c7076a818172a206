"""What is asked about must be something that the model knows."""

import resource
import socket
from contextlib import ExitStack

import pytest

from tests.state.streams import saved, visits
from tests.support.cli import Service
from tests.support.programs import eventually
from tests.use.models import post, ready

ROW = {"age": 31, "site": "a"}


@pytest.fixture
def enveloped(cli, tmp_path):
    file = saved(tmp_path / "changes.jsonl", [{"op": "c", "after": row} for row in visits(500)])
    cli.summary(
        "train", file, "--state-dir", tmp_path / "state", "--root-field", "after", "--fields", "age,site"
    )
    return "--state-dir", tmp_path / "state"


def test_a_replica_needs_no_envelope_and_counts_unknown_fields_also_under_fields(enveloped):
    with Service("serve", *enveloped) as replica:
        status, answer = post(ready(replica), {"after": ROW})
        assert (status, answer) == (200, post(replica, ROW)[1])
        assert replica.metric("logitd_unknown_field_predictions_total") == 0
        assert post(replica, {"age": 31, "stie": "a"}, "?explain")[1]["unseen_fields"] == ["stie"]
        assert replica.metric("logitd_unknown_field_predictions_total") == 1
        status, answer = post(replica, {"after": {"agee": 31}})
        assert (status, answer["reason"]) == (400, "no_known_field")
        assert "the nearest is 'age'" in answer["error"]


def test_predict_needs_no_envelope(cli, enveloped, tmp_path):
    bare, wrapped = saved(tmp_path / "a.jsonl", [ROW]), saved(tmp_path / "b.jsonl", [{"after": ROW}])
    assert cli.predictions(bare, *enveloped) == cli.predictions(wrapped, *enveloped)


def test_predict_gives_nan_for_a_row_of_unknown_fields_and_scores_its_neighbours(
    cli, state, queries, expected, tmp_path
):
    result = cli.run(
        "predict", saved(tmp_path / "a.jsonl", [queries[0], {"zz": 1}, queries[1]]), "--state-dir", state
    )
    assert result.output.split() == [repr(expected[0]), "nan", repr(expected[1])]
    assert "no_known_field 1" in result.log


def test_predict_refuses_a_column_in_another_letter_case(cli, state, tmp_path):
    result = cli.run(
        "predict", saved(tmp_path / "a.jsonl", [{"Age": 31, "country": "de"}]), "--state-dir", state
    )
    assert (result.code, "'Age' was learned as 'age'" in result.log) == (2, True)


def test_idle_connections_keep_neither_probes_nor_checkpoints_from_their_files(tmp_path):
    def with_few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    flags = "--state-dir", tmp_path, "--checkpoint-interval", 0.1
    with Service("demo", *flags, preexec_fn=with_few_files) as worker, ExitStack() as idle:
        ready(worker)
        for _ in range(6):
            for _ in range(50):
                idle.enter_context(socket.create_connection(("127.0.0.1", worker.port)))
            assert worker.get("/healthz")[0] == 200
        before = set(tmp_path.glob("*.logitd"))
        eventually(lambda: set(tmp_path.glob("*.logitd")) - before)
        assert worker.metric("logitd_checkpoint_failures_total") == 0
