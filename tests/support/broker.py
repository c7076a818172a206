"""A real Apache Kafka broker on loopback: in a container where Docker answers, else from its Maven jars."""

import base64
import contextlib
import os
import socket
import tempfile
import uuid
from pathlib import Path

from kafka import KafkaAdminClient

from tests.support.kafka_runtime import runtime
from tests.support.programs import eventually, free_port

DEFAULTS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "broker.session.timeout.ms": 3000,
    "broker.heartbeat.interval.ms": 500,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 2**22,
    "log.retention.check.interval.ms": 1000,
    "log.initial.task.delay.ms": 100,
}


def new_cluster_id():
    return base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")


class Broker:
    """`listeners` maps the names of further listeners to their protocols; their ports are in `ports`.

    `brief` suits a broker that does little: its Java starts sooner, and never reaches full speed.
    """

    def __init__(self, properties=None, listeners=None, brief=False):
        self._runtime = runtime()
        self._brief = brief
        self._folder = tempfile.TemporaryDirectory(prefix="kafka-")
        self.folder = Path(self._folder.name)
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.ports = {name: free_port() for name in protocols}
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        self.cluster_id = new_cluster_id()
        self.properties = {
            **DEFAULTS,
            "node.id": 1,
            "log.dirs": self.folder / "log",
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
            "listeners": ",".join(
                f"{name}://{self._runtime.host}:{port}" for name, port in self.ports.items()
            ),
            "advertised.listeners": ",".join(
                f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()
            ),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            **(properties or {}),
        }
        self._node = None

    def __enter__(self):
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()

    def start(self):
        """Also after `kill`, with the same data and address."""
        self.launch()
        self.wait()

    def launch(self):
        settings = self.folder / "server.properties"
        settings.write_text("".join(f"{name}={value}\n" for name, value in self.properties.items()))
        java = self._java()
        script = f"exec {java} kafka.Kafka {settings}"
        if not (self.folder / "log").exists():
            script = f"{java} kafka.tools.StorageTool format -c {settings} -t {self.cluster_id} && {script}"
        self._node = self._runtime(f"exec >>{self.folder}/output 2>&1; {script}", self.folder, self.ports)

    def wait(self):
        eventually(self._answers, 180)

    def kill(self):
        if self._node:
            self._node.kill()
            self._node = None

    @contextlib.contextmanager
    def frozen(self):
        self._node.pause()
        try:
            yield
        finally:
            self._node.resume()

    def tool(self, main_class, *arguments):
        """What one of Kafka's own command-line tools prints."""
        words = " ".join(map(str, arguments))
        return self._node.run(f"{self._java()} {main_class} --bootstrap-server {self.address} {words}")

    def admin(self):
        return contextlib.closing(KafkaAdminClient(bootstrap_servers=self.address))

    def create_topic(self, name, partitions=1, replicas=1, **config):
        """Write `retention.ms` as `retention_ms`."""
        configs = {key.replace("_", "."): str(value) for key, value in config.items()}
        topic = {"num_partitions": partitions, "replication_factor": replicas, "configs": configs}
        with self.admin() as admin:
            admin.create_topics({name: topic}, wait_for_metadata=True)
        return name

    def _java(self):
        tuning = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xverify:none" if self._brief else ""
        return f"java -Xmx1g {tuning} -cp '{self._runtime.jars}{os.sep}*'"

    def _answers(self):
        """An open port proves little, since Docker opens it first: send ApiVersions, version 0."""
        assert self._node.running(), (self.folder / "output").read_text()
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self.ports["PLAINTEXT"]), 1) as line,
        ):
            line.sendall(bytes.fromhex("0000000a 0012 0000 00000001 ffff"))
            return line.recv(1)
        return False


@contextlib.contextmanager
def cluster(size):
    """Several brokers that know of each other."""
    brokers = [Broker({"offsets.topic.replication.factor": size}, brief=True) for _ in range(size)]
    voters = ",".join(f"{node}@127.0.0.1:{each.ports['CONTROLLER']}" for node, each in enumerate(brokers))
    with contextlib.ExitStack() as running:
        for node, broker in enumerate(brokers):
            broker.cluster_id = brokers[0].cluster_id
            broker.properties |= {"node.id": node, "controller.quorum.voters": voters}
            running.push(broker)
            broker.launch()
        for broker in brokers:
            broker.wait()
        yield brokers
