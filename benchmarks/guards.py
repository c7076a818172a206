"""How often the gate and the watch on fields raise a false alarm, and how soon lost clicks are noticed.

python -m benchmarks.guards FOLDER

FOLDER holds the streams as NAME.jsonl.gz. A replica is offered a checkpoint every STEP examples.
"""

import gzip
import json
import random
import sys
from pathlib import Path

import numpy as np

from logitd import Learner
from logitd.decode.batches import batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.messages import run_of_texts
from logitd.run.gate import doubt_about
from logitd.run.monitor import Monitor
from logitd.run.training import Training
from logitd.settings.model import Settings

STEP = 500


def follow(texts):
    """The longest hold in examples, the reasons of all holds, and the fields that were called changed."""
    settings = Settings()
    training, decoder, decoded = Training(settings), Decoder(settings), Examples()
    monitor = Monitor(settings, training)
    served, longest, reasons, changed = None, 0, set(), set()
    for first in range(0, len(texts), STEP):
        for batch in batches(decoder, run_of_texts(texts[first : first + STEP]), lambda: decoded):
            monitor.learn(batch, batch.examples.size)
        changed |= {field.name for field in monitor.fields() if field.change}
        header = training.capture({}, np.asarray)().header
        if doubt := served and doubt_about(header, first, served):
            reasons.add(doubt.reason)
            longest = max(longest, training.examples - served.summary["examples"])
        else:
            served = header
    return longest, sorted(reasons), sorted(changed)


def noticed_after(texts):
    """How many examples it takes to notice that all labels have become negative, from the middle on."""
    learner = Learner()
    rows = [json.loads(text) for text in texts]
    middle = len(rows) // 2
    features = [row.get("features", row | {"label": None}) for row in rows]
    learner.learn_many(features[:middle], [row["label"] for row in rows[:middle]])
    for first in range(middle, len(rows) - 100, 100):
        learner.learn_many(features[first : first + 100], [0] * 100)
        if learner._training.progress.labels.shift:
            return first + 100 - middle
    return None


def main():
    print(
        "stream, examples; in order and shuffled: longest hold, its reasons, changed fields; a collapse's delay"
    )
    for path in sorted(Path(sys.argv[1]).glob("*.jsonl.gz")):
        texts = gzip.decompress(path.read_bytes()).splitlines()
        shuffled = random.Random(0).sample(texts, len(texts))
        print(
            path.name.partition(".")[0],
            len(texts),
            follow(texts),
            follow(shuffled),
            noticed_after(texts),
            flush=True,
        )


if __name__ == "__main__":
    main()
