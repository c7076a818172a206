"""`logitd inspect`."""

import json
from datetime import UTC, datetime
from typing import Any

from logitd.checkpoint.models import USAGE_ARRAYS, load_model, usage_of, why_useless
from logitd.checkpoint.retention import Stored
from logitd.checkpoint.series import Checkpoints, checkpoints_at
from logitd.checkpoint.tags import Tag
from logitd.features.rows import INTERCEPT
from logitd.messages import LabelPosition, Position
from logitd.model.strongest import strongest_features, terms_by_effect
from logitd.settings.model import Settings


def main(settings: Settings, files: list[str], as_json: bool) -> int:
    checkpoints = checkpoints_at(settings.state_dir)
    model, header, arrays = load_model(checkpoints, settings.model, USAGE_ARRAYS)
    usage = usage_of(model, arrays)
    fields, crosses = terms_by_effect(model, usage)
    tags = list(checkpoints.tags().values())
    described = header.summary | {
        "model": model.identity._asdict(),
        "settings": header.settings,
        "position": _positions(header.ledger.positions),
        "checkpoints": [_checkpoint(checkpoints, stored, tags) for stored in checkpoints.stored()],
        "fields": fields[: settings.top],
        "crosses": crosses,
        "intercept": float(model.weights[INTERCEPT]),
        "strongest": strongest_features(model, usage, settings.top),
    }
    if as_json:
        print(json.dumps(described))
    else:
        from logitd.commands.display import show

        show(described, header.summary, why_useless(model))
    return 0


def _positions(positions: dict[str, Position]) -> dict[str, Any]:
    described = {kind: _position(position) for kind, position in positions.items()}
    if labels := positions.get("kafka", Position()).labels:
        described["labels"] = _position(labels)
    return described


def _position(position: Position | LabelPosition) -> dict[str, Any]:
    offsets = {partition: cursor.offset for partition, cursor in position.cursors.items()}
    return {"identity": position.identity, "next_offsets": offsets, "losses": position.losses}


def _checkpoint(checkpoints: Checkpoints, stored: Stored, tags: list[Tag]) -> dict[str, Any]:
    header = checkpoints.header(stored)
    return {
        "number": stored.number,
        "time": datetime.fromtimestamp(stored.time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "bytes": stored.size,
        "tags": sorted(tag.name for tag in tags if tag.number == stored.number),
        "doubts": header.doubts if header else {},
        **{name: header and header.summary[name] for name in ("examples", "log_loss", "objective")},
    }
