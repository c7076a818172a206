"""Fields that say nothing of the label, by the number of the example."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

NUISANCES: dict[str, Callable[[int], Any]] = {
    "serial number": lambda index: index + 1,
    "Unix ms": lambda index: 1_700_000_000_000 + 137 * index,
    "Unix seconds": lambda index: 1_700_000_000 + index // 7,
    "jittered ms": lambda index: 1_700_000_000_000 + 137 * index + hash((index, 0)) % 1000,
    "ISO time": lambda index: datetime.fromtimestamp(1_700_000_000 + 0.137 * index, UTC).isoformat(),
    "unique id": lambda index: f"id-{index * 0x9E3779B97F4A7C15 % 2**64:x}",
}
