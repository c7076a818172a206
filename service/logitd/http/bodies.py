"""A request's body as messages."""

import re

import numpy as np

from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import BLOCK, bytes_between
from logitd.http.access import Declined
from logitd.messages import Messages, Syntax, run_of

MOST_EXAMPLES = 100_000
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*")
_QUOTE, _BACKSLASH, _COMMA, _NEWLINE, _OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT = b'"\\,\n[]{}'


def messages_in(body: bytes, syntax: Syntax) -> tuple[Messages, bool]:
    """The examples, and whether they are a list. Each lies between two cuts."""
    data = np.frombuffer(body, np.uint8)
    opening = _OPENING.match(body) if syntax == "json" else None
    if opening:
        cuts = _array_cuts(body, data, opening.end())
    elif syntax == "json":
        cuts = np.array((-1, len(body)))
    else:
        end = len(body.rstrip())
        _check_count(body.count(b"\n", 0, end) + 1)
        cuts = np.concatenate(([-1], np.flatnonzero(data[:end] == _NEWLINE), [end]))
    ends = cuts[1:]
    return run_of(data, cuts[:-1] + 1, ends, ends, syntax=syntax), bool(opening) or syntax != "json"


def _array_cuts(body: bytes, data: Array, start: int) -> Array:
    cuts = np.empty(min(len(body) + 1, MOST_EXAMPLES + 2), np.int64)
    count = _find_cuts(data, start, cuts)
    _check_count(count - 1)
    cuts = cuts[:count]
    if count < 2 or body[cuts[-1] :].rstrip() != b"]":
        raise Declined(400, "malformed", "the body is not valid JSON: it must end where its array does")
    return cuts[:1] if count == 2 and cuts[1] == start else cuts


def _check_count(examples: int) -> None:
    if examples > MOST_EXAMPLES:
        raise Declined(413, "too_many_examples", f"a request may hold up to {MOST_EXAMPLES:,} examples")


@kernel
def _find_cuts(data: Array, start: int, cuts: Array) -> int:
    """Before the first element, at the array's own commas, and at its end. The decoder judges the elements."""
    cuts[0] = start - 1
    count = 1
    depth = 0
    in_string = False
    escaped = False
    for block in range(start, len(data), BLOCK):
        if depth and not escaped and block + BLOCK <= len(data) and _is_plain(data, block):
            in_string ^= _is_odd(bytes_between(data, block, _QUOTE, _QUOTE))
            continue
        for index in range(block, min(block + BLOCK, len(data))):
            byte = data[at(index)]
            in_string ^= byte == _QUOTE and not escaped
            escaped = in_string and not escaped and byte == _BACKSLASH
            if not in_string:
                depth += byte | 32 == _OPEN_OBJECT  # or a list: the brackets differ by one bit
                depth -= byte | 32 == _CLOSE_OBJECT
                if depth < 0 or (depth == 0 and byte == _COMMA):
                    cuts[count] = index
                    count += 1
                    if depth < 0 or count == len(cuts):
                        return count
    return count


@inline
def _is_plain(data: Array, block: int) -> bool:
    """It has no bracket and no backslash, which lies between the square brackets."""
    square = bytes_between(data, block, _OPEN_LIST, _CLOSE_LIST)
    return not square | bytes_between(data, block, _OPEN_OBJECT, _CLOSE_OBJECT)


@inline
def _is_odd(bits: int) -> bool:
    """Whether an odd number of a block's bits are set."""
    for shift in (8, 4, 2, 1):
        bits ^= bits >> shift
    return bool(bits & 1)
