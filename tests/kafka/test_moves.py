"""A model's offsets hold for one log. Anything else halts, and a setting that names it goes on."""

import re

from tests.kafka.clients import Reading, delete_before, examples, log_start, read, send
from tests.support.programs import eventually


def advised(reading, flag):
    return re.search(rf"{flag}[ =](\S+)", str(reading.halt))[1]


def delete(broker, topic):
    with broker.admin() as admin:
        admin.delete_topics([topic])
        eventually(lambda: topic not in admin.list_topics())


def test_another_topic_halts_until_the_model_is_moved_once(broker, topic):
    send(broker, topic, examples(5))
    position, new = read(broker, topic).position, broker.create_topic(topic + "-new")
    sent = send(broker, new, examples(9))
    halted = read(broker, new, position, halts="topic_changed", move_from="something-else")
    assert halted.values == []
    assert f"learned from topic {topic}," in str(halted.halt)

    old_id = advised(halted, "--move-from")
    moved = read(broker, new, position, move_from=old_id)
    assert moved.values == sent
    assert read(broker, new, moved.position, move_from=old_id).values == []
    read(broker, topic, moved.position, halts="topic_changed", move_from=old_id)


def test_another_cluster_halts(broker, topic):
    position = read(broker, topic).position
    assert position.identity["cluster_id"] == broker.cluster_id
    position.identity["cluster_id"] = "elsewhere"
    assert "learned on cluster elsewhere" in str(read(broker, topic, position, halts="topic_changed").halt)


def test_a_topic_made_again_halts_although_its_offsets_would_fit(broker, topic):
    sent = send(broker, topic, examples(5))
    with Reading(broker, topic) as reading:
        reading.wait_for(5)
        delete(broker, topic)
        again = send(broker, broker.create_topic(topic), examples(20, 100))
        reading.wait_for_end()
    assert reading.values == sent
    assert "was deleted and made again" in str(reading.halt)
    assert read(broker, topic, reading.position, move_from=advised(reading, "--move-from")).values == again


def test_a_deleted_topic_halts(broker, topic, monkeypatch):
    monkeypatch.setattr("logitd.sources.kafka.supervisor._DELETED_AFTER", 1.0)
    with Reading(broker, topic) as reading:
        eventually(reading.source.ready)
        delete(broker, topic)
        reading.wait_for_end()
    assert str(reading.halt).startswith(f"topic {topic} was deleted;")


def test_deleted_records_halt_until_exactly_that_range_is_accepted(broker, topic):
    send(broker, topic, examples(10))
    position = read(broker, topic).position
    sent = send(broker, topic, examples(30, 10))
    delete_before(broker, topic, 25)
    for accepted in ("", "0:10-23", "0:0-99", "1:10-24"):
        halted = read(broker, topic, position, halts="data_loss", accept_loss=accepted)
        assert (halted.values, advised(halted, "--accept-loss")) == ([], "0:10-24")

    resumed = read(broker, topic, position, accept_loss="0:10-24")
    assert (resumed.values, resumed.position.losses) == (sent[15:], ["0:10-24"])
    send(broker, topic, examples(5))
    delete_before(broker, topic, 42)
    halted = read(broker, topic, resumed.position, halts="data_loss", accept_loss="0:10-24")
    assert advised(halted, "--accept-loss") == "0:40-41"


def test_one_halt_names_the_losses_of_all_partitions(broker, name):
    topic = broker.create_topic(name, partitions=3)
    position = read(broker, topic).position
    for partition in range(3):
        send(broker, topic, examples(10), partition)
        delete_before(broker, topic, 7 + partition, partition)
    lost = advised(read(broker, topic, position, halts="data_loss"), "--accept-loss")
    assert lost == "0:0-6,1:0-7,2:0-8"
    assert len(read(broker, topic, position, accept_loss=lost).values) == 6


def test_retention_that_passes_us_halts_but_a_new_model_starts_where_the_log_does(broker, name):
    topic = broker.create_topic(name, retention_ms=100)
    position = read(broker, topic).position
    send(broker, topic, examples(10))
    eventually(lambda: log_start(broker, topic) == 10)
    assert read(broker, topic).position.cursors["0"].offset == 10
    assert advised(read(broker, topic, position, halts="data_loss"), "--accept-loss") == "0:0-9"


def test_deleting_what_was_already_read_is_no_loss(broker, topic):
    with Reading(broker, topic) as reading:
        eventually(reading.source.ready)
        send(broker, topic, examples(10))
        reading.wait_for(10)
        delete_before(broker, topic, 10)
        assert read(broker, topic, reading.position).values == []
        send(broker, topic, examples(5, 10))
        reading.wait_for(15)
    assert (reading.values, reading.position.losses) == (examples(15), [])


def test_an_offset_beyond_the_end_halts(broker, topic):
    send(broker, topic, examples(10))
    position = read(broker, topic).position
    for mark in (position.cursors["0"].mark, ""):
        position.cursors["0"] = position.cursors["0"]._replace(offset=15, mark=mark)
        assert advised(read(broker, topic, position, halts="data_loss"), "--accept-loss") == "0:10-14"


def test_an_epoch_newer_than_the_log_halts(broker, topic):
    sent = send(broker, topic, examples(10))
    position = read(broker, topic).position
    position.cursors["0"] = position.cursors["0"]._replace(offset=6, mark="5")
    assert "has since replaced" in str(read(broker, topic, position, halts="data_loss").halt)
    assert read(broker, topic, position, accept_loss="0:0-5").values == sent[6:]
