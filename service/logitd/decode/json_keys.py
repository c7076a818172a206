"""The keys of JSON's objects. Most are spelled and ordered as in the last message, so they are guessed."""

from logitd.compiled.jit import Array, Record, at, inline
from logitd.compiled.primitives import WIDE_BLOCK, common_prefix, copy_bytes
from logitd.decode.examples import Decoded
from logitd.decode.fields import named_child
from logitd.decode.json_strings import BROKEN, QUOTE, read_string, skip_space
from logitd.decode.patterns import Patterns
from logitd.decode.tree import NOWHERE, Tree
from logitd.decode.values import SPACE

COLON = ord(":")
BAD_KEY = -2  # as a field


@inline
def comes_true(guess: Record, text: Array, index: int) -> bool:
    """Whether the guess is spelled out here, and its value follows at once. One of no length never is."""
    same = common_prefix(text, index, guess.spelling, 0)
    return bool(at(guess.length - 1) < at(same) and text[at(index + guess.length)] > SPACE)


@inline
def read_key(
    out: Decoded, tree: Tree, patterns: Patterns, parent: int, guess: Record, start: int, index: int
) -> tuple[int, int]:
    """The field of the member at `index`, and where its value starts. All from `start` on is the next guess."""
    text, quote = out.text, skip_space(out.text, index)
    if text[at(quote)] != QUOTE:
        return BAD_KEY, index
    stop, after = read_string(text, quote + 1, not tree.fields[at(parent)].sealed)
    colon = skip_space(text, after) if stop != BROKEN else quote
    if text[at(colon)] != COLON:
        return BAD_KEY, index
    value = skip_space(text, colon + 1)
    field = named_child(tree, patterns, parent, text, quote + 1, stop)
    if field > NOWHERE and stop + 1 == after and value - start <= WIDE_BLOCK:  # and no escape was undone
        guess.field, guess.length = field, value - start
        copy_bytes(guess.spelling, 0, text, start, WIDE_BLOCK)
    return field, value
