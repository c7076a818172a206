"""The largest and most awkward messages. Run as a module, it reads them all under a memory cap."""

import os
import resource
import time
from typing import NamedTuple

from logitd.decode.examples import FULL_ENTRIES, FULL_TEXT
from logitd.decode.tree import FULL_FIELDS, FULL_PATHS
from logitd.limits import FEATURES, MESSAGE_BYTES, NESTING, PATH_BYTES
from tests.decode.reading import Reader
from tests.decode.rounds import require_bounds_checks

TOO_MANY = "too_many_features"
MEMORY_CAP = 400 * 2**20  # above what the process holds once its kernels are loaded


class Case(NamedTuple):
    name: str
    message: bytes
    outcome: str
    settings: dict = {}  # noqa: RUF012


def example(members):
    return b'{"label":1,%s}' % members


def listed(item, count, key=b"x"):
    return b'"%s":[%s]' % (key, b",".join([item] * count))


def keyed(count, value=b"1", prefix=b"k"):
    return b",".join(b'"%s%d":%s' % (prefix, index, value) for index in range(count))


def padded(start, filler, end, size=MESSAGE_BYTES):
    return start + filler * ((size - len(start) - len(end)) // len(filler)) + end


def json_cases():
    yield Case("largest string", padded(b'{"label":1,"x":"', b"a", b'"}'), "example")
    yield Case("a byte more", padded(b'{"label":1,"x":"', b"a", b'"}', MESSAGE_BYTES + 1), "too_large")
    yield Case("largest escapes", padded(b'{"label":1,"x":"', b"\\u00e9", b'"}'), "example")
    yield Case("unclosed string", padded(b'{"label":1,"x":"', b"a", b"\\"), "malformed")
    yield Case("deepest", example(b'"x":' + b"[" * (NESTING - 1) + b"]" * (NESTING - 1)), "example")
    yield Case("a level more", example(b'"x":' + b"[" * NESTING + b"]" * NESTING), "too_deep")
    yield Case("only brackets", b"[" * MESSAGE_BYTES, "too_deep")
    yield Case("most fields", example(keyed(FEATURES - 1, b"33")), "example")
    yield Case("a field more", example(keyed(FEATURES)), TOO_MANY)
    yield Case("longest list", padded(b'{"label":1,"x":[', b"7,", b"7]}"), TOO_MANY)
    yield Case("most words", example(b'"x":"%s"' % (b"a " * FEATURES)), "example")
    yield Case("only words", padded(b'{"label":1,"x":"', b"a ", b'"}'), TOO_MANY)
    yield Case("longest key", example(b'"%s":1' % (b"k" * (PATH_BYTES - 5))), "example")
    yield Case("only a key", padded(b'{"label":1,"', b"k", b'":1}'), TOO_MANY)
    yield Case("long key, many children", example(listed(b"1", 200_000, b"k" * 2**20)), TOO_MANY)
    yield Case("long key, many tags", example(listed(b'"t"', 200_000, b"k" * 2**20)), TOO_MANY)
    yield Case("long key, many words", example(b'"%s":"%s"' % (b"k" * 2**20, b"a " * 200_000)), TOO_MANY)
    wildcards = {"ignore_fields": "*kkkkkkkkx*,*k*k*k*k*x", "label_field": "*label"}
    yield Case("wildcards that nearly match", example(keyed(1000, prefix=b"k" * 4000)), "example", wildcards)
    yield Case("longest number", padded(b'{"label":1,"x":3.', b"0", b"1}"), "example")
    yield Case("longest label", padded(b'{"label":1.', b"0", b"}"), "example")
    yield Case("numbers that grow", example(listed(b"1e149", 200_000)), TOO_MANY)
    grown = b'{"label":1,' + listed(b"5e-324", 51_400) + b',"y":3.'
    yield Case(
        "made text, then a long number", padded(grown, b"1", b"}"), TOO_MANY, {"categorical_fields": "x,y"}
    )


def cross_cases():
    one, many = {"cross": "a:b"}, {"cross": ["a:b"] * 32}
    yield Case(
        "most pairs", example(listed(b'"p"', 499, b"a") + b"," + listed(b'"q"', 499, b"b")), "example", one
    )
    yield Case(
        "pairs of long lists",
        example(listed(b"7", 99_999, b"a") + b"," + listed(b"7", 99_999, b"b")),
        TOO_MANY,
        one,
    )
    yield Case("one tag with itself", example(listed(b'"p"', FEATURES - 2, b"a")), TOO_MANY, {"cross": "a:a"})
    yield Case("partners with no pair", example(listed(b"7", FEATURES - 2, b"b")), "example", many)
    for count in (7_000, 83_000, 124_000, FEATURES - 3):
        message = example(b'"a":"p",' + listed(b"7", count, b"b"))
        yield Case(f"32 crosses of {count}", message, "example" if count == 7_000 else TOO_MANY, many)


def text_cases():
    for syntax, head in [("vw", b"1 |n"), ("libsvm", b"1")]:
        settings = {"syntax": syntax}
        yield Case(
            "most pairs", head + b"".join(b" %d:7" % n for n in range(FEATURES - 1)), "example", settings
        )
        yield Case("only pairs", padded(head, b" 1:7", b""), TOO_MANY, settings)
        yield Case("longest number", padded(head + b" 1:3.", b"0", b"1"), "example", settings)
        yield Case("only colons", padded(head + b" ", b"a:", b"1.f"), "malformed", settings)
    for filler in (b"|", b" :7", b" a", b"|a"):
        yield Case(f"only {filler}", padded(b"1 |", filler, b""), TOO_MANY, {"syntax": "vw"})
    yield Case("long namespace", b"1 |" + b"n" * 2**20 + b" a:1" * 200_000, TOO_MANY, {"syntax": "vw"})


def nearly_full(reader):
    """Bring every fill level to the most at which a batch takes one more message; the rest is left to a case."""
    if reader.syntax != "json":
        return []
    names = FULL_FIELDS - 9
    filler = b"f" * (FULL_PATHS // FULL_FIELDS - 6)
    reader.outcomes([example(keyed(names, b"null", filler))])
    entries = b'{"label":1,"v":"%s",' % (b"v" * (FULL_TEXT - 14 * FULL_ENTRIES))
    return [entries + b",".join([b'"w":33'] * (FULL_ENTRIES - 1)) + b"}"]


def read_all():
    for case in (case for cases in (json_cases, cross_cases, text_cases) for case in cases()):
        reader = Reader(**case.settings)
        texts = [*nearly_full(reader), case.message]
        started = time.process_time()
        outcome = reader.outcomes(texts)[-1]
        print(f"{time.process_time() - started:6.2f} s  {reader.syntax}: {case.name}", flush=True)
        assert outcome == case.outcome, outcome
        del reader  # or its buffers would count against the next case's cap


if __name__ == "__main__":
    if os.environ.get("NUMBA_BOUNDSCHECK"):
        require_bounds_checks()
    for syntax in ("vw", "libsvm"):
        Reader(syntax).outcomes([b""])
    with open("/proc/self/statm") as sizes:
        cap = int(sizes.read().split()[0]) * resource.getpagesize() + MEMORY_CAP
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    read_all()
