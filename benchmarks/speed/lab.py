"""What the timings share: input files, a broker and its topics, and scratch folders."""

import functools
import hashlib
import inspect
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pyarrow.csv
import pyarrow.parquet
import trustme
from cryptography.hazmat.primitives import serialization

from benchmarks.speed import shapes
from benchmarks.speed.shapes import Shape
from logitd.settings.input import SCHEMA_FORMATS
from logitd.sources import clicks
from tests.support.broker import Broker

FEW = 100  # examples in the input that times start-up alone
CHUNK = 4 * clicks.BLOCK
_GENERATORS = hashlib.sha256((inspect.getsource(shapes) + inspect.getsource(clicks)).encode()).hexdigest()
CACHE = Path(__file__).parents[2] / "build" / "bench" / _GENERATORS[:8]


class Data(NamedTuple):
    """Some examples, and how they lie in a topic."""

    shape: Shape
    count: int
    codec: str = "none"
    batch_records: int = 10_000  # at most; 16 KB is reached first
    partitions: int = 1
    tls: bool = False

    def few(self) -> "Data":
        return Data(shapes.CLICKS, FEW, tls=self.tls)


class Lab(ExitStack):
    def __init__(self, scale: float, fw: Path | None) -> None:
        super().__init__()
        self.scale = scale
        self.fw = fw and fw.absolute()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="logitd-bench-")))
        self.authority = self.folder / "authority.pem"
        self._topics: dict[tuple[Data, str], str] = {}
        self._topics_made = 0

    def scaled(self, count: int) -> int:
        return max(10 * FEW, int(count * self.scale))

    def data(self, shape: Shape, count: int) -> Data:
        return Data(shape, self.scaled(count))

    def file(self, data: Data, layout: str) -> Path:
        path = CACHE / f"{data.shape.name}-{data.count}.{layout}"
        if not path.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            unfinished = CACHE / "unfinished"
            if layout == "parquet":
                pyarrow.parquet.write_table(pyarrow.csv.read_csv(self.file(data, "csv")), unfinished)
            else:
                with unfinished.open("wb") as out:
                    for start in range(0, data.count, CHUNK):
                        out.write(data.shape.text(start, min(start + CHUNK, data.count), layout))
            unfinished.rename(path)
        return path

    def fresh_state(self, copy_of: Path | None = None) -> Path:
        state = self.folder / "state"
        shutil.rmtree(state, ignore_errors=True)
        if copy_of:
            shutil.copytree(copy_of, state, copy_function=os.link)
        return state

    @functools.cached_property
    def broker(self) -> Broker:
        broker = Broker({"log.segment.delete.delay.ms": 0}, listeners={"TLS": "SSL"})
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        issued, keystore = authority.issue_cert("127.0.0.1"), broker.folder / "server.pem"
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        keystore.write_bytes(key + issued.cert_chain_pems[0].bytes())
        broker.properties |= {"ssl.keystore.type": "PEM", "ssl.keystore.location": keystore}
        return self.enter_context(broker)

    def address(self, data: Data) -> str:
        return f"127.0.0.1:{self.broker.ports['TLS']}" if data.tls else self.broker.address

    def empty_topic(self, partitions: int = 1) -> str:
        self._topics_made += 1
        return self.broker.create_topic(f"bench-{self._topics_made}", partitions)

    def topic(self, data: Data, layout: str) -> str:
        data = data._replace(tls=False)
        if (data, layout) not in self._topics:
            topic = self._topics[data, layout] = self.empty_topic(data.partitions)
            tuning = ["batch.size=16384", f"batch.num.messages={data.batch_records}", "linger.ms=50"]
            fill = ["kcat", "-P", "-b", self.broker.address, "-t", topic, "-z", data.codec]
            fill += [f"-X{each}" for each in [*tuning, "sticky.partitioning.linger.ms=0"]]
            fill += ["-D", shapes.BINARY_END.decode()] if layout in SCHEMA_FORMATS else []
            subprocess.run([*fill, "-l", self.file(data, layout)], check=True)
        return self._topics[data, layout]

    def drop_topics(self, keep: Data) -> None:
        """So that the disk holds little more than one comparison's topics."""
        unwanted = [key for key in self._topics if key[0] not in (keep, keep.few())]
        if unwanted:
            with self.broker.admin() as admin:
                admin.delete_topics([self._topics.pop(key) for key in unwanted])
