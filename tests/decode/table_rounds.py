"""A round of fuzzing for the kernels that read Arrow columns. The JSON scanner is their reference."""

import json
import math

import pyarrow as pa

from logitd.messages import run_of_rows
from logitd.sources.files.identity import counted
from logitd.tables.arrow import from_arrow
from tests.decode import inputs
from tests.decode.reading import Reader

ROWS = 50
WORDS = [word for word in inputs.WORDS if word and word != "\ud83d"]  # Arrow holds only valid UTF-8
FLOATS = [0.0, -0.0, 1.0, 3.0, -40.0, 0.1, 2.0**53, 1e22, 1e150, 1e151, 1e-300, math.inf, -math.inf, math.nan]


def _float(random):
    return random.choice(FLOATS) if random.random() < 0.5 else float(inputs.hard_number(random))


PLAIN = {
    pa.float64(): _float,
    pa.int64(): lambda random: random.choice([0, 1, -1, 3, 40, 2**63 - 1, -(2**63)]),
    pa.uint64(): lambda random: random.choice([0, 1, 2**64 - 1]),
    pa.bool_(): lambda random: random.random() < 0.5,
    pa.string(): lambda random: " ".join(random.choices(WORDS, k=random.choice([1, 1, 1, 4]))),
}


def _type(random, depth):
    kind = random.randrange(7) if depth else 0
    if kind < 4:
        return random.choice(list(PLAIN))
    if kind == 4:
        return pa.struct(
            {random.choice(inputs.KEYS): _type(random, depth - 1) for _ in range(random.randint(1, 4))}
        )
    return pa.list_(_type(random, depth - 1)) if kind == 5 else pa.map_(pa.string(), _type(random, depth - 1))


def _value(random, kind):
    if pa.types.is_struct(kind):
        return {field.name: _value(random, field.type) for field in kind}
    if pa.types.is_map(kind):
        return {
            random.choice(inputs.KEYS): _value(random, kind.item_type) for _ in range(random.randrange(3))
        }
    if pa.types.is_list(kind):
        return [_value(random, kind.value_type) for _ in range(random.randrange(3))]
    return None if random.random() < 0.1 else PLAIN[kind](random)


def try_tables(random, count):
    """Rows give what their JSON gives, whoever writes it, and their digests do not depend on where a run starts."""
    readers = [Reader(**settings) for settings in inputs.SETTINGS]
    for _ in range(count // ROWS):
        kinds = {random.choice(inputs.KEYS): _type(random, 3) for _ in range(4)} | {"label": pa.bool_()}
        rows = [_value(random, pa.struct(kinds)) for _ in range(ROWS)]
        run, tail = (_run(pa.array(rows, pa.struct(kinds))[first:]) for first in (0, 7))
        assert counted(run).data[7 * 8 :].tobytes() == counted(tail).data.tobytes(), rows
        reader = random.choice(readers)
        expected = reader.read([json.dumps(row).replace("Infinity", "1e300").encode() for row in rows])
        for row, wanted, *found in zip(
            rows, expected, reader.read_run(run), reader.read_run(run.as_text()), strict=True
        ):
            assert found == [wanted, wanted], (row, reader.settings)
            yield wanted.outcome


def _run(structs):
    columns = list(zip((field.name for field in structs.type), structs.flatten(), strict=True))
    return run_of_rows(from_arrow(columns, len(structs), lambda array: array), 1)
