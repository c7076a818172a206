"""`logitd score`, from one real topic to another."""

import json
import random
import signal
from collections import Counter

import pytest

from tests.kafka.clients import consume, delete_before, producer, run, send
from tests.kafka.kept_rounds import kept, try_kept
from tests.kafka.protos import classes
from tests.support.cli import Service
from tests.support.programs import eventually
from tests.use.models import examples, learn, predictions, ready


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    learn(folder, examples(1000, seed=1))
    return folder


def requests(count, first=0):
    return [
        {"id": n, "features": {"age": 18 + n % 50, "country": ["de", "fr"][n % 2]}}
        for n in range(first, first + count)
    ]


class Loop:
    """A topic of three partitions, and the topic that its predictions go to."""

    def __init__(self, broker, name, state):
        self.broker, self.state = broker, state
        self.topic, self.output = broker.create_topic(name, 3), f"{name}-out"
        self.group = f"logitd-score-{self.topic}-{self.output}"
        self._sender = producer(broker)

    def command(self, *flags, keep="id"):
        where = (
            "--bootstrap-servers",
            self.broker.address,
            "--topic",
            self.topic,
            "--output-topic",
            self.output,
        )
        return "score", *where, "--state-dir", self.state, "--keep", keep, *flags

    def send(self, messages):
        for each in messages:
            self._sender.produce(self.topic, json.dumps(each), key=f"k{each['id']}", partition=each["id"] % 3)
        assert self._sender.flush(60) == 0
        return messages

    def predictions(self):
        return [
            json.loads(each.value)
            for records in consume(self.broker, self.output).values()
            for each in records
        ]

    def ids(self):
        return sorted(each["id"] for each in self.predictions())

    def committed(self):
        with self.broker.admin() as admin:
            return sum(each.offset for each in admin.list_group_offsets(self.group)[self.group].values())


@pytest.fixture
def loop(broker, name, state):
    return Loop(broker, name, state)


def test_each_message_gets_what_predict_answers_with_its_key_and_its_kept_fields(loop, cli):
    messages = loop.send([each | {"id": number} for number, each in enumerate(examples(300, seed=3))])
    summary = cli.summary(*loop.command("--stop-at-end", keep="id,device.os,rare"))
    assert summary == {"predictions": 300, "rejected": 0, "skipped": 0, "rejected_by_reason": {}}
    written = consume(loop.broker, loop.output)
    for message, probability in zip(messages, predictions(loop.state, messages), strict=True):
        number, features = message["id"], message["features"]
        record = written[str(number % 3)][number // 3]
        assert record.key == b"k%d" % number
        assert json.loads(record.value) == {
            "probability": probability,
            "id": number,
            "device.os": features["device"]["os"],
            "rare": features.get("rare"),
            "model": {"which": "latest", "checkpoint": 1, "examples": 1000},
        }
    loop.send(requests(2, first=300))
    assert cli.summary(*loop.command("--stop-at-end"))["predictions"] == 2
    assert loop.ids() == list(range(302))


def test_a_bad_message_is_counted_and_dead_lettered(loop, cli):
    loop.broker.create_topic(loop.output, max_message_bytes=1000)
    loop.send(requests(100))
    too_large = json.dumps({"id": "x" * 2000, "age": 1}).encode()
    bad = [
        b"{",
        b'{"id": 7, "agee": 31}',
        b'{"age": 1e200}',
        b'{"id": "\xff", "features": {"age": 1}}',
        too_large,
    ]
    send(loop.broker, loop.topic, [*bad, None])
    result = cli.run(*loop.command("--stop-at-end", "--dead-letter-topic", f"{loop.topic}-dead", "--json"))
    reasons = {"malformed": 2, "no_known_field": 1, "number_too_large": 1, "too_large": 1}
    assert result.summary == {"predictions": 100, "rejected": 5, "skipped": 1, "rejected_by_reason": reasons}
    assert "'agee' (the nearest is 'age')" in result.log
    assert [each.value for each in consume(loop.broker, f"{loop.topic}-dead")["0"]] == bad
    assert (loop.ids(), loop.committed()) == (list(range(100)), 106)


@pytest.mark.parametrize(
    ("slip", "code", "cause"),
    [
        (["--format", "libsvm"], 2, "no fields for --keep"),
        (["--keep", "idd"], 2, "no message has had the field 'idd'"),
    ],
)
def test_after_a_slip_the_corrected_command_scores_everything(loop, cli, slip, code, cause):
    loop.send(requests(30))
    result = cli.run(*loop.command("--stop-at-end", *slip))
    assert (result.code, cause in result.log) == (code, True)
    assert cli.summary(*loop.command("--stop-at-end"))["predictions"] == 30


def test_a_scorer_that_can_score_nothing_halts_and_passes_nothing_over(loop, cli, tmp_path):
    kind = classes(tmp_path, a="message View { int32 id = 1; double age = 2; }")("View")
    send(loop.broker, loop.topic, [kind(id=number, age=30).SerializeToString() for number in range(1, 1501)])
    result = cli.run(*loop.command("--port", 0))
    assert result.code == 1
    assert "set --format protobuf" in result.log
    assert "--skip 0:0-1499" in result.log
    cli.summary(
        *loop.command("--stop-at-end", "--format", "protobuf", "--descriptor-set", tmp_path / "types.desc")
    )
    assert loop.ids() == list(range(1, 1501))


def test_no_offset_is_committed_for_a_prediction_that_was_not_acknowledged(loop, cli):
    loop.broker.create_topic(loop.output, cleanup_policy="compact")  # it refuses a message with no key
    loop.send(requests(9))
    cli.summary(*loop.command("--stop-at-end"))
    send(loop.broker, loop.topic, [json.dumps(each).encode() for each in requests(3, first=9)])
    result = cli.run(*loop.command("--stop-at-end"))
    assert (result.code, "takes only messages with keys" in result.log) == (2, True)
    assert loop.committed() == 9


def test_start_from_applies_only_to_a_new_group_and_deleted_messages_are_named(loop, cli):
    loop.send(requests(6))
    command = loop.command("--stop-at-end", "--start-from", "end")
    assert cli.summary(*command)["predictions"] == 0
    loop.send(requests(6, first=6))
    delete_before(loop.broker, loop.topic, 3)
    assert "giving up 0:2-2" in cli.run(*command).log
    assert loop.ids() == [7, 8, 9, 10, 11]


def test_a_worker_s_group_is_refused(loop, cli, tmp_path):
    loop.send([each | {"label": each["id"] % 2} for each in requests(6)])
    cli.summary(*run(loop.broker, loop.topic, tmp_path, "--group", loop.group, "--stop-at-end"))
    eventually(lambda: loop.committed() == 6)
    assert "another --group" in cli.run(*loop.command("--stop-at-end")).log


def test_messages_may_come_with_or_without_the_model_s_envelope(loop, cli, tmp_path):
    learn(tmp_path, [{"after": each} for each in examples(200, seed=1)], "--root-field", "after")
    loop.state, (bare,) = tmp_path, requests(1)
    send(loop.broker, loop.topic, [json.dumps(each).encode() for each in ({"after": bare}, bare)])
    cli.summary(*loop.command("--stop-at-end"))
    wrapped, unwrapped = loop.predictions()
    assert (wrapped, wrapped["id"]) == (unwrapped, 0)


def test_it_waits_for_a_model_and_then_takes_up_each_new_one_that_passes_the_gate(loop, tmp_path):
    loop.state = tmp_path / "state"
    loop.send(requests(3))
    with Service(*loop.command()) as scorer:
        scorer.wait_for_log("Waiting for a model")
        assert [scorer.get(path)[0] for path in ("/healthz", "/readyz", "/readyz/model")] == [200, 503, 503]
        learn(loop.state, examples(500, seed=1))
        eventually(lambda: ready(scorer).metric("logitd_replica_predictions_total") == 3)
        learn(loop.state, examples(500, seed=2))
        eventually(lambda: scorer.metric("logitd_replica_examples") == 1000)
        loop.send(requests(3, first=3))
        eventually(lambda: scorer.metric("logitd_replica_predictions_total") == 6)

        loop.state.rename(tmp_path / "old")
        learn(loop.state, examples(20, seed=4))
        eventually(lambda: scorer.metric("logitd_replica_holding", reason="young_lineage"))
        loop.send(requests(3, first=6))
        eventually(lambda: loop.committed() == 9)
        assert (scorer.metric("logitd_consumer_lag"), scorer.metric("logitd_replica_partitions")) == (0, 3)
        scorer.stop()
    answered_by = {each["id"]: each["model"]["examples"] for each in loop.predictions()}
    assert [answered_by[number] for number in range(9)] == [500] * 3 + [1000] * 6


def test_scorers_share_a_topic_and_lose_nothing_through_rebalances_and_kills(loop):
    sent = []

    def keep_sending_until(condition):
        eventually(lambda: sent.extend(loop.send(requests(300, first=len(sent)))) or condition())

    def has_scored(scorer, partitions):
        is_given = scorer.metric("logitd_replica_partitions") in partitions
        return is_given and scorer.metric("logitd_replica_predictions_total")

    with Service(*loop.command()) as first, Service(*loop.command()) as second:
        keep_sending_until(lambda: has_scored(first, (1, 2)) and has_scored(second, (1, 2)))
        second.stop()
        keep_sending_until(lambda: has_scored(first, [3]))
        eventually(lambda: loop.committed() == len(sent))
        assert loop.ids() == list(range(len(sent)))  # with no kill, none is repeated

        with Service(*loop.command()) as third:
            keep_sending_until(lambda: has_scored(third, (1, 2)))
            sent += loop.send(requests(3000, first=len(sent)))
            first.stop(signal.SIGKILL, exits=-signal.SIGKILL)
            sent += loop.send(requests(3000, first=len(sent)))
            eventually(lambda: loop.committed() == len(sent))
    assert set(loop.ids()) == set(range(len(sent)))


def test_kept_fields_are_those_that_json_finds():
    assert Counter(try_kept(random.Random(0), 2000))["kept"] > 500


def test_where_a_kept_field_is_looked_for():
    texts = [
        b'{"features": {"id": 1}, "id": 2}',
        b'{"ID": 3, "id": 4}',
        b'\xef\xbb\xbf {"Id": 5}',
        b'{"id": 6, "after": {"id": 7}}',
    ]
    assert kept(texts, ("id",)) == [{"id": 2}, {"id": 4}, {"id": 5}, {"id": 6}]
    assert kept(texts[3:], ("id", "$.id"), root_field="after") == [{"id": 7, "$.id": 6}]
    assert kept([b'{"a.b": 1}', b'{"a": [{"b": 2}]}'], ("a.b",)) == [{"a.b": 1}, {"a.b": None}]
