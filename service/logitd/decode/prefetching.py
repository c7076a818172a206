"""Prefetching of fields, for sparse data that has more of them than the processor's cache holds.

A message is first skimmed for what look like keys, and their fields are fetched side by side, rather than each
look-up waiting for memory in its turn. A wrong guess costs only time.
"""

from logitd.compiled.jit import at, inline
from logitd.compiled.primitives import BLOCK, bytes_between, leading_zeros, prefetch, trailing_zeros
from logitd.decode.examples import Decoded
from logitd.decode.fields import address_of, home
from logitd.decode.json_strings import COLON, QUOTE
from logitd.decode.tree import Tree

CACHED_FIELDS = 2**11
FEW_LOOK_UPS = 8  # for each message
WINDOW = 32  # messages over which look-ups are averaged


@inline
def prefetch_fields(out: Decoded, tree: Tree, start: int, end: int) -> None:
    """Prefetch a message's fields, if the tree is large and recent messages needed many look-ups."""
    if tree.size > CACHED_FIELDS and tree.look_ups > FEW_LOOK_UPS * WINDOW:
        _skim(out, tree, max(start, BLOCK + 1), end)
    tree.look_ups -= tree.look_ups // WINDOW


@inline
def _skim(out: Decoded, tree: Tree, index: int, end: int) -> None:
    """Prefetch the field of each likely key: what stands before a colon, in quotes or after a space."""
    text = out.text
    slots = tree.prefetched
    count = 0
    while index < end and count < len(slots):
        colons = (
            bytes_between(text, index, COLON, COLON)
            | bytes_between(text, index + BLOCK, COLON, COLON) << BLOCK
        )
        index += trailing_zeros(colons | 1 << 2 * BLOCK - 1) + 1
        stop = index - 1 - (text[at(index - 2)] == QUOTE)
        start = stop - leading_zeros(bytes_between(text, stop - BLOCK, 0, QUOTE) | 1) + 64 - BLOCK
        slots[at(count)] = home(tree, address_of(tree, tree.newest_parent, text, start, stop))
        prefetch(tree.index, slots[at(count)])
        count += 1
    for slot in slots[:count]:
        prefetch(tree.fields, tree.index[at(slot)])
        prefetch(tree.after, tree.index[at(slot)])
