"""`logitd export`."""

import sys

from logitd.checkpoint.models import load_model, ready_to_predict
from logitd.checkpoint.series import checkpoints_at
from logitd.faults import Refusal
from logitd.model.export import as_csv, as_json
from logitd.settings.model import Settings


def main(settings: Settings, files: list[str]) -> int:
    path = settings.output
    suffix = path.suffix.lower().removeprefix(".") if path else ""
    if suffix == "logitd":
        raise Refusal("--output is named like a checkpoint, which it would destroy; use .json or .csv")
    if not settings.format and suffix not in ("", "json", "csv"):
        raise Refusal(f"export cannot write .{suffix} files; name --output .json or .csv, or set --format")
    format = settings.format or suffix or "json"
    if format not in ("json", "csv"):
        raise Refusal(f"export writes --format json or --format csv, not {format}")
    model = load_model(checkpoints_at(settings.state_dir), settings.model).model
    chunks = (as_csv if format == "csv" else as_json)(
        ready_to_predict(model, settings.given("negative_rate"))
    )
    try:
        with open(path or sys.stdout.fileno(), "wb", closefd=bool(path)) as file:
            file.writelines(chunks)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refusal(f"{path or 'standard output'} cannot be written: {error.strerror}") from None
    return 0
