"""Finding the children of an Avro value. They lie one after another, with nothing to mark them."""

from logitd.compiled.jit import Array, Record, inline
from logitd.outcomes import Outcome
from logitd.sources.kafka.records.varints import read_zigzag
from logitd.sources.kafka.schemas.plan import NO_NODE, Kind
from logitd.sources.kafka.schemas.work import Level, Work


@inline
def enter(work: Work, nodes: Array, data: Array, node: Record, level: Level) -> None:
    level.next = node.first_child
    level.remaining = node.children
    if node.kind == Kind.UNION:
        branch = _read_number(work, data)
        level.next += branch
        level.remaining = 1
        if not 0 <= branch < node.children:
            work.fault = Outcome.MALFORMED.value
    elif node.kind == Kind.LIST or node.kind == Kind.MAP:
        level.remaining = 0


@inline
def next_child(work: Work, nodes: Array, data: Array, node: Record, level: Level) -> int:
    """Its index, or NO_NODE after the last."""
    is_repeated = node.kind == Kind.LIST or node.kind == Kind.MAP
    if is_repeated and level.remaining == 0:  # items come in blocks, and the last block is empty
        count = _read_number(work, data)
        if count < 0:
            _read_number(work, data)  # the block's size in bytes
        level.remaining = abs(count)
    if level.remaining == 0:
        return NO_NODE
    child = int(level.next)
    level.remaining -= 1
    level.next += not is_repeated
    return child


@inline
def _read_number(work: Work, data: Array) -> int:
    number, work.position = read_zigzag(data, work.position, work.end)
    return number
