"""Time logitd beside its peers, in turn, and print the results as Markdown.

Rates are steady rates: each command is also timed on 100 examples, and that start-up is subtracted.
Generated inputs (about 8 GB) stay in build/bench. Run nothing else meanwhile.
"""

import argparse
import re
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.speed import report
from benchmarks.speed.bounds import bounds, large_beside_small
from benchmarks.speed.comparisons import MAIN_EXAMPLES, Comparison, comparisons
from benchmarks.speed.lab import Lab
from benchmarks.speed.shapes import CLICKS
from benchmarks.speed.timing import Failure, Stopwatch

HEADLINES = "^run, (click log|200|short|five|lz4)|^predict FILE|--help|first compile"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add(
        "--only",
        type=re.compile,
        default=HEADLINES,
        metavar="PATTERN",
        help="only rows whose names this regex finds; '' for all (default: the headline rows)",
    )
    add("--repeats", type=int, default=3, help="runs of each contender (default 3)")
    add("--scale", type=float, default=1.0, help="multiplies the size of every input")
    add("--data", type=Path, metavar="FOLDER", help="also time each .jsonl.gz stream here, repeated")
    add("--fw", type=Path, metavar="FILE", help="also time this build of Fwumious Wabbit")
    add("--markdown", type=Path, metavar="FILE", help="also write the tables here")
    add(
        "--chart",
        type=Path,
        nargs="?",
        const=Path("docs/images/speed.png"),
        metavar="FILE",
        help="draw a chart",
    )
    options = parser.parse_args()
    if options.repeats < 1 or options.scale <= 0:
        parser.error("--repeats and --scale must be above zero")
    if options.data and not any(options.data.glob("*.jsonl.gz")):
        parser.error(f"{options.data} holds no .jsonl.gz file")
    if options.fw and not shutil.which(options.fw.absolute()):
        parser.error(f"{options.fw} is not a program")
    if not shutil.which("kcat"):
        parser.error("kcat is not on PATH: install it, as with `apt-get install kcat`")
    return options


def compare(comparison: Comparison, stopwatch: Stopwatch) -> list[report.Ratio]:
    with ExitStack() as stack:
        ours, *others = comparison.prepare(stack)
        rates = stopwatch.rates([ours, *others])
    return [report.Ratio(comparison.work, other.name, rates[ours], rates[other]) for other in others]


@contextmanager
def attempt(work: str, rows: list[str], failures: list[str]) -> Iterator[None]:
    """One row's failure spares the others."""
    started = time.monotonic()
    try:
        yield
        print(f"{time.monotonic() - started:4.0f} s {rows[-1]}", file=sys.stderr)
    except Failure as failure:
        failures.append(f"Failed: {work}.")
        print(f"{failures[-1]} {failure}", file=sys.stderr)


def main() -> int:
    options, rate_rows, bound_rows, failures, ratios = parse(), [], [], [], []
    real, stopwatch = (
        sorted(options.data.glob("*.jsonl.gz")) if options.data else [],
        Stopwatch(options.repeats),
    )
    with Lab(options.scale, options.fw) as lab:
        for comparison in [*comparisons(lab, real), large_beside_small(lab)]:
            if options.only.search(comparison.work):
                with attempt(comparison.work, rate_rows, failures):
                    found = compare(comparison, stopwatch)
                    ratios += found
                    rate_rows.append(report.rate_rows(found))
                lab.drop_topics(keep=lab.data(CLICKS, MAIN_EXAMPLES))
        for bound in bounds(lab):
            if options.only.search(bound.work):
                with attempt(bound.work, bound_rows, failures):
                    values = [bound.measure() for _ in range(1 if bound.once else options.repeats)]
                    bound_rows.append(report.bound_row(bound.work, bound.unit, values))
    tables = [(report.RATES_HEADER, rate_rows), (report.BOUNDS_HEADER, bound_rows)]
    parts = ["\n".join([header, *rows]) for header, rows in tables if rows]
    text = "\n\n".join([report.setting(options.scale, options.repeats), *parts, *failures])
    print(text)
    if options.markdown:
        options.markdown.write_text(text + "\n", encoding="utf-8")
    if options.chart:
        report.draw(ratios, options.chart)
    return int(bool(failures) or not parts)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the broker is stopped too
    sys.exit(main())
