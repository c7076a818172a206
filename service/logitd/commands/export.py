"""`logitd export`."""

import sys

from logitd.faults import Refusal
from logitd.settings.model import Settings
from logitd.use.chosen import choose, store_at
from logitd.use.export import as_csv, as_json


def main(settings: Settings, files: list[str]) -> int:
    path = settings.output
    format = settings.format or ("csv" if path and path.suffix.lower() == ".csv" else "json")
    if format not in ("json", "csv"):
        raise Refusal(f"export writes --format json or --format csv, not {format}")
    if path and path.suffix == ".logitd":
        raise Refusal("--output is named like a checkpoint, which it would destroy; use .json or .csv")
    chosen = choose(store_at(settings.state_dir), settings.model).usable()
    chunks = (as_csv if format == "csv" else as_json)(chosen, settings.negative_rate)
    try:
        with open(path or sys.stdout.fileno(), "wb", closefd=bool(path)) as file:
            file.writelines(chunks)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refusal(f"{path or 'standard output'} cannot be written: {error.strerror}") from None
    return 0
