"""Rounds of fuzzing for the kernels that cut files into messages."""

import csv
import io
import json

from logitd.settings.model import Settings
from logitd.sources.files.delimited import delimited_runs
from logitd.sources.files.json_array import ArrayAsLines
from logitd.sources.files.lines import line_runs
from logitd.sources.files.streams import Unreadable
from tests.decode import inputs
from tests.decode.inputs import variants

TABLE_ROWS = 100
CELLS = [
    "1,5",
    "1.234,50",
    "1,234.5",
    "12,345,678",
    "-,5",
    "+7",
    " 3 ",
    "N/A",
    "TRUE",
    "1e5",
    "a\r\nb",
    "\1" * 40,
]


class _Pieces(io.BytesIO):
    """Gives a few bytes at a time, as a pipe may."""

    def __init__(self, data, size):
        super().__init__(data)
        self._size = size

    def readinto(self, buffer):
        return super().readinto(memoryview(buffer)[: self._size])


def _lines(stream):
    return [
        (number, run.data[start:end].tobytes())
        for run in line_runs(stream)
        for start, end, number in zip(run.starts, run.ends, run.offsets.tolist(), strict=True)
    ]


def try_lines(random, count):
    texts = variants(random, inputs.libsvm_line, count)
    data = b"".join(text + random.choice([b"\n", b"\r\n", b"\n \n", b""]) for text in texts)
    numbered = enumerate(data.split(b"\n"), 1)
    expected = [(number, line.removesuffix(b"\r")) for number, line in numbered if line.strip(b" \t\r")]
    assert _lines(_Pieces(data, random.randrange(100, 9000))) == expected
    return ["split"] * len(texts)


def _array(random):
    values = [{"a": random.choice(inputs.WORDS), "b": [random.choice(["],", "}", 1])]}] * random.randrange(3)
    return json.dumps(values, indent=random.choice([None, 1]))[1:].encode()


def try_array(random, count):
    """The stream begins after the opening bracket. What `json` refuses may be read in part."""
    for text in variants(random, _array, count):
        try:
            lines = ArrayAsLines(_Pieces(text, random.choice([7, 50, 999]))).readall()
        except EOFError:
            lines = None
        try:
            expected = json.loads("[" + text.decode())
        except ValueError:
            yield "broken"
            continue
        assert [json.loads(line.decode()) for line in lines.split(b"\n") if line.strip()] == expected, text
        yield "read"


def _rows(data, settings):
    runs = (run.as_text() for run in delimited_runs(io.BytesIO(data), settings))
    spans = ((run.data, start, end) for run in runs for start, end in zip(run.starts, run.ends, strict=True))
    return [json.loads(data[start:end].tobytes()) for data, start, end in spans if end > start]


def _cell(random):
    return (
        random.choice([*CELLS, "x", "é", '"', "\\"]) if random.random() < 0.7 else inputs.number(random)
    ).encode()


def try_csv(random, count):
    """Each row becomes valid JSON that holds the cells that `csv` wrote. A damaged table may be refused whole."""
    for table in range(count // TABLE_ROWS):
        cells = [cell.decode(errors="ignore") for cell in variants(random, _cell, TABLE_ROWS)]
        writer = csv.writer(text := io.StringIO(), delimiter=random.choice(",;\t"))
        writer.writerows(
            [("label", "cell", "row"), *((1, cell, f"r{row}") for row, cell in enumerate(cells))]
        )
        data, settings = text.getvalue().encode(), Settings(decimal=random.choice(["point", "comma"]))
        if table % 2:
            yield from [_damaged_table(inputs.damaged(random, data), settings)] * TABLE_ROWS
            continue
        for number, (cell, row) in enumerate(zip(cells, _rows(data, settings), strict=True)):
            assert row["row"] == f"r{number}", data
            is_text = isinstance(row["cell"], str) and not any(map(str.isdigit, cell))
            assert not is_text or row["cell"].split() == cell.split(), (cell, row)
            yield "read"


def _damaged_table(data, settings):
    try:
        _rows(data, settings)
    except Unreadable:
        return "damaged, refused"
    return "damaged, read"
