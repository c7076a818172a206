"""What every program here prints."""

import json
import time


def report(examples: int, started: float, log_loss: float | None = None) -> None:
    print(json.dumps({"examples": examples, "seconds": time.perf_counter() - started, "log_loss": log_loss}))
