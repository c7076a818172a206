"""Held-out loss with shards, over that of one worker, as a Markdown table.

python -m benchmarks.shards [--data FOLDER] [--shards 2 4 16]

Each stream lies in time order on 16 partitions of a real broker. The model is scored on what follows it.
The shards run in this process, since Ray plays no part in the loss.
"""

import argparse
import gzip
import io
import json
import logging
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from logitd import cli, process
from logitd.sources.clicks import ClickLog
from tests.kafka.clients import hours_ago, send_timed
from tests.support.broker import Broker
from tests.support.shards import LocalPool

PARTITIONS = 16
EXAMPLES, HELD_OUT = 1_000_000, 30_000  # of the synthetic streams
FEWEST_REAL = 70_000  # rows of a real stream that is worth sharding
REAL_SHARE = 0.9  # of them, that is learned


class Stream(NamedTuple):
    name: str
    lines: list[bytes]
    learned: int
    key: Callable[[dict[str, Any]], Any] | None = None  # None spreads the examples evenly

    def partition(self, number: int) -> int:
        key = self.key(json.loads(self.lines[number])) if self.key else number
        return zlib.crc32(str(key).encode()) % PARTITIONS


def streams(data: Path | None) -> Iterator[Stream]:
    steady, drifting = (
        ClickLog(drift_period=period).lines(0, EXAMPLES + HELD_OUT).splitlines()
        for period in (None, 4 * EXAMPLES)
    )
    yield Stream("clicks", steady, EXAMPLES)
    yield Stream("clicks with drift", drifting, EXAMPLES)
    yield Stream("with drift, keyed by campaign", drifting, EXAMPLES, lambda row: row["features"]["campaign"])
    yield Stream("with drift, keyed by label", drifting, EXAMPLES, lambda row: row["label"])
    for path in sorted(data.glob("*.jsonl.gz")) if data else ():
        lines = gzip.decompress(path.read_bytes()).splitlines()
        if len(lines) >= FEWEST_REAL:
            yield Stream(f"{path.name.split('.')[0]} (real)", lines, int(REAL_SHARE * len(lines)))


def fill(broker: Broker, topic: str, stream: Stream, held_out: Path) -> None:
    broker.create_topic(topic, PARTITIONS)
    start = hours_ago(2)
    send_timed(
        broker, topic, ((stream.partition(n), start + n, stream.lines[n]) for n in range(stream.learned))
    )
    held_out.write_bytes(b"\n".join(stream.lines[stream.learned :]))


def summary(*arguments: Any) -> dict[str, Any]:
    with (
        mock.patch("sys.argv", ["logitd", *map(str, arguments), "--json"]),
        mock.patch.object(process, "prepare"),
        mock.patch.object(process, "leave"),
        redirect_stdout(io.StringIO()) as output,
    ):
        cli.main()
    return dict(json.loads(output.getvalue()))


def held_out_loss(address: str, topic: str, shards: int, held_out: Path) -> tuple[float, int]:
    """Also returns how many merges were refused."""
    with (
        tempfile.TemporaryDirectory() as state,
        mock.patch("logitd.shards.pool.ShardPool", LocalPool),
        mock.patch("logitd.shards.driver.log") as log,
    ):
        summary(
            "run",
            "--bootstrap-servers",
            address,
            "--topic",
            topic,
            "--state-dir",
            state,
            "--shards",
            shards,
            "--stop-at-end",
        )
        loss = summary("evaluate", held_out, "--state-dir", state)["log_loss"]
    return loss, str(log.warning.call_args_list).count("would make the model worse")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.shards", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="also each large .jsonl.gz stream here")
    parser.add_argument("--shards", type=int, nargs="+", default=[2, 4, 16])
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print(f"| Stream | Examples | One worker | {' | '.join(f'{count} shards' for count in options.shards)} |")
    print("|---|" + "--:|" * (2 + len(options.shards)))
    with Broker() as broker, tempfile.TemporaryDirectory() as folder:
        held_out = Path(folder, "held-out.jsonl")
        for number, stream in enumerate(streams(options.data)):
            fill(broker, topic := f"stream-{number}", stream, held_out)
            (alone, _), *others = (
                held_out_loss(broker.address, topic, n, held_out) for n in [1, *options.shards]
            )
            cells = (
                f"{loss / alone:.3f}" + f" ({refused} refused)" * bool(refused) for loss, refused in others
            )
            print(f"| {stream.name} | {stream.learned:,} | {alone:.4g} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
