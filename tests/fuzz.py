"""Feed every parser, and the learning kernels, seeded input with bounds checks on, and compare it with a reference.

python -m tests.fuzz [--inputs 10000000] [--first-round 0] [--parsers json vw ...]

Each round has 10,000 inputs for one parser, and its number is its seed.
"""

import argparse
import collections
import gc
import os
import random as randomness
import sys

ROUND = 10_000
PARSERS = ["json", "vw", "numbers", "json", "libsvm", "batches", "json", "csv", "lines", "array"]
PARSERS += ["posted", "tables", "learning", "avro", "protobuf", "kept"]


def fuzz(first_round, count, parsers, has_bounds_checks):
    from tests.decode import file_rounds, rounds, table_rounds  # only now: numba reads the variable on import
    from tests.kafka import kept_rounds, schema_rounds
    from tests.learn import rounds as learning_rounds

    trials = vars(rounds) | vars(file_rounds) | vars(table_rounds) | vars(learning_rounds)
    trials |= vars(schema_rounds) | vars(kept_rounds)
    if has_bounds_checks:
        rounds.require_bounds_checks()
    outcomes = collections.Counter()
    for number in range(first_round, first_round + count):
        parser = parsers[number % len(parsers)]
        try:
            for outcome in trials[f"try_{parser}"](randomness.Random(number), ROUND):
                outcomes[parser, outcome] += 1
        except BaseException:
            print(f"To repeat: --first-round {number} --inputs 1 --parsers {parser}", file=sys.stderr)
            raise
    return outcomes


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--inputs", type=int, default=10_000_000)
    options.add_argument("--first-round", type=int, default=0)
    options.add_argument("--parsers", nargs="+", default=PARSERS, choices=sorted(set(PARSERS)))
    options.add_argument("--bounds-checks", action=argparse.BooleanOptionalAction, default=True)
    chosen = options.parse_args()
    if chosen.bounds_checks:
        os.environ["NUMBA_BOUNDSCHECK"] = "1"
    gc.set_threshold(200_000)  # a round holds many small objects, and none of them garbage
    outcomes = fuzz(chosen.first_round, -(-chosen.inputs // ROUND), chosen.parsers, chosen.bounds_checks)
    for (parser, outcome), count in sorted(outcomes.items()):
        print(f"{parser:8} {outcome:18} {count:9}")
    print(f"{outcomes.total()} inputs, no crash, no disagreement")


if __name__ == "__main__":
    main()
