"""Brokers that die, freeze and forget. We go on with nothing lost, or halt and name the loss."""

import time
from contextlib import ExitStack, closing

import pytest

from logitd.settings.model import Settings
from logitd.sources.kafka.wire.cluster import Cluster
from tests.kafka.clients import Reading, examples, hours_ago, producer, read, reference, send, send_timed
from tests.kafka.relay import Relay
from tests.support.broker import Broker, cluster
from tests.support.programs import eventually


def segment(broker, topic):
    return broker.folder / "log" / f"{topic}-0" / f"{0:020}.log"


def test_a_restart_with_an_intact_a_cut_and_a_rewritten_log(caplog):
    with Broker(brief=True) as broker:
        sizes, positions = {}, {}
        for topic in ("intact", "cut", "rewritten"):
            send(broker, broker.create_topic(topic), examples(10))
            sizes[topic] = segment(broker, topic).stat().st_size
            send(broker, topic, examples(10, 10))
            positions[topic] = read(broker, topic).position

        with Reading(broker, "intact") as through_restart:
            through_restart.wait_for(20)
            broker.kill()
            eventually(lambda: "cannot be reached" in caplog.text and not through_restart.source.ready())
            for topic in ("cut", "rewritten"):
                with segment(broker, topic).open("r+b") as log:
                    log.truncate(sizes[topic])
            with Reading(broker, "intact") as started_meanwhile:
                broker.start()
                send(broker, "intact", examples(10, 20))
                started_meanwhile.wait_for(30)
            through_restart.wait_for(30)
        assert through_restart.values == started_meanwhile.values == examples(30)
        assert caplog.text.count("cannot be reached") < 6

        again = {"cut": [], "rewritten": send(broker, "rewritten", examples(25, 100))}
        for topic, values in again.items():
            halted = read(broker, topic, positions[topic], halts="data_loss")
            assert halted.values == []
            assert "cut back" in str(halted.halt)
            assert str(halted.halt).endswith("--accept-loss 0:10-19")
            assert read(broker, topic, positions[topic], accept_loss="0:10-19").values == values


def test_a_batch_damaged_on_the_brokers_disk_halts_until_it_is_given_up(broker, topic):
    for value in (b"before", b"damaged", b"after"):
        send(broker, topic, [value])
    with segment(broker, topic).open("r+b") as log:
        log.seek(log.read().index(b"damaged"))
        log.write(b"D")
    halted = read(broker, topic, halts="data_loss")
    assert halted.values == [b"before"]
    assert read(broker, topic, halted.position, accept_loss="0:1-1").values == [b"after"]


def test_stopping_does_not_wait_for_a_frozen_broker(broker, topic, monkeypatch):
    monkeypatch.setattr("logitd.sources.kafka.wire.connection.REQUEST_TIMEOUT", 3600.0)
    with Reading(broker, topic) as reading:
        eventually(reading.source.ready)
        with broker.frozen():
            reading.source.after_checkpoint(reading.position)
            reading.stop.set()
            reading.wait_for_end()
            reading.source.close()


@pytest.fixture(scope="module")
def brokers():
    with cluster(3) as running:
        yield running


def leader_of(brokers, topic, partition):
    return brokers[
        producer(brokers[0]).list_topics(topic, timeout=30).topics[topic].partitions[partition].leader
    ]


def test_a_backlog_on_several_brokers_comes_by_time(brokers, name):
    topic, values, start = brokers[0].create_topic(name, partitions=6), examples(30_000), hours_ago(1)
    send_timed(brokers[0], topic, [(n * n % 7 % 6, start + n, value) for n, value in enumerate(values)])
    assert read(brokers[0], topic).in_order == values


def test_a_broker_that_is_away_is_waited_for_a_while_and_then_passed(brokers, name, monkeypatch, caplog):
    monkeypatch.setattr("logitd.sources.kafka.merge.PATIENCE_SECONDS", 3.0)
    topic, values, start = brokers[0].create_topic(name, partitions=3), examples(300), hours_ago(1)
    position = read(brokers[0], topic).position
    send_timed(brokers[0], topic, [(n % 3, start + n, value) for n, value in enumerate(values)])
    away, present = leader_of(brokers, topic, 0), leader_of(brokers, topic, 1)
    with ExitStack() as outage:
        outage.enter_context(away.frozen())
        with Reading(present, topic, position) as reading:
            reading.wait_for(200)
            assert "out of time order" in caplog.text
            outage.close()
            reading.wait_for(300)
    assert reading.in_order[:200] == [value for n, value in enumerate(values) if n % 3]
    assert sorted(reading.in_order) == sorted(values)
    eventually(lambda: len(producer(present).list_topics(timeout=30).brokers) == 3)


@pytest.mark.parametrize("fault", [pytest.param("frozen", marks=pytest.mark.soak), "killed"])
def test_a_leader_that_we_also_started_from_goes_away(brokers, name, fault):
    topic = brokers[0].create_topic(name, partitions=3, replicas=3)
    victim = leader_of(brokers, topic, 0)
    survivor = next(broker for broker in brokers if broker is not victim)

    def send_round(number):
        sender = producer(
            survivor, request_timeout_ms=2000, socket_timeout_ms=2000, topic_metadata_refresh_interval_ms=500
        )
        for partition in range(3):
            send(survivor, topic, examples(100, 100 * number), partition, sender)
        reading.wait_for(300 * (number + 1))

    with Reading(victim, topic) as reading:
        send_round(0)
        if fault == "frozen":
            with victim.frozen():
                time.sleep(6)
                send_round(1)
        else:
            victim.kill()
            send_round(1)
        send_round(2)
        eventually(reading.source.ready)
    assert reading.values == examples(300) * 3
    assert reading.records == reference(survivor, topic)
    assert reading.position.cursors["0"].mark != "0"


def test_a_first_broker_that_leads_and_then_loses_the_controller_is_left(name):
    """It goes on answering, as the leader that it still believes itself to be."""
    controller, stale = Broker(brief=True), Broker(brief=True)
    with Relay(controller.ports["CONTROLLER"]) as relay, ExitStack() as running:
        advertised = f"PLAINTEXT://{controller.address},CONTROLLER://127.0.0.1:{relay.port}"
        controller.properties["advertised.listeners"] = advertised
        stale.cluster_id = controller.cluster_id
        stale.properties |= {
            "process.roles": "broker",
            "node.id": 2,
            "controller.quorum.voters": f"1@127.0.0.1:{relay.port}",
            **{key: stale.properties[key].split(",")[0] for key in ("listeners", "advertised.listeners")},
        }
        for broker in (controller, stale):
            running.push(broker)
            broker.launch()
        for broker in (controller, stale):
            broker.wait()
        eventually(lambda: len(producer(controller).list_topics(timeout=30).brokers) == 2)
        with controller.admin() as admin:
            admin.create_topics({name: {"assignments": {0: [2, 1]}}}, wait_for_metadata=True)
        send(controller, name, examples(10))

        def leader_seen_by(broker):
            with closing(Cluster(Settings(bootstrap_servers=broker.address), name)) as asked:
                return str(asked.metadata().leader(0).address)

        with Reading(stale, name) as reading:
            reading.wait_for(10)
            relay.is_cut = True
            eventually(lambda: leader_seen_by(controller) == controller.address)
            send(controller, name, examples(10, 10))
            reading.wait_for(20)
        send(controller, name, examples(10, 20))
        assert leader_seen_by(stale) == stale.address
        with Reading(stale, name, reading.position) as restarted:
            restarted.wait_for(10)
    assert reading.values + restarted.values == examples(30)
