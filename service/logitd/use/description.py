"""What `inspect` knows of a state folder, as plain data."""

from datetime import UTC, datetime
from typing import Any

from logitd.checkpoint.retention import Stored
from logitd.checkpoint.store import Store
from logitd.sources.protocol import Position
from logitd.use.chosen import Chosen
from logitd.use.effects import Effects


def describe(store: Store, chosen: Chosen, top: int) -> dict[str, Any]:
    header, effects = chosen.header, Effects(chosen.trainer.table, chosen.model)
    return header.summary | {
        "model": chosen.identity(),
        "settings": header.settings,
        "position": {kind: _position(position) for kind, position in header.ledger.positions.items()},
        "checkpoints": [_checkpoint(store, stored) for stored in store.stored()],
        "intercept": effects.intercept,
        "strongest": effects.strongest(top),
    }


def _position(position: Position) -> dict[str, Any]:
    offsets = {partition: cursor.offset for partition, cursor in position.cursors.items()}
    return {"identity": position.identity, "next_offsets": offsets, "losses": position.losses}


def _checkpoint(store: Store, stored: Stored) -> dict[str, Any]:
    header = store.header(stored)
    return {
        "number": stored.number,
        "time": datetime.fromtimestamp(stored.time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "bytes": stored.size,
        **{name: header and header.summary[name] for name in ("examples", "log_loss", "objective")},
    }
