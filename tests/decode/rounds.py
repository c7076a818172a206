"""One round of fuzzing for each parser of messages, of posted arrays and of Kafka's batches."""

import json
import struct

import crc32c
import numpy as np
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords
from kafka.record.util import decode_varint

from logitd.decode.examples import Examples
from logitd.http.access import Declined
from logitd.http.bodies import messages_in
from logitd.messages import run_of_texts
from logitd.sources.kafka.records.batches import scan
from logitd.sources.kafka.records.parse import parse_records
from logitd.sources.kafka.records.records import OFFSET, TAIL
from tests.decode import inputs
from tests.decode.inputs import VARIANTS, variants
from tests.decode.reading import Reader
from tests.decode.reference import Rules, agrees_on_json, read_json, same
from tests.decode.reference_text import read_libsvm, read_vw

BATCH_HEADER = 61


def require_bounds_checks():
    messages = run_of_texts([b'{"label": 1}'])
    messages.ends[0] += 1
    try:
        Reader().decoder.decode(messages, np.zeros(1, np.uint8), 0, Examples())
    except IndexError:
        return
    raise AssertionError("the kernels were compiled without bounds checks")


def _compared(random, count, syntax, make, reference):
    for settings in inputs.SETTINGS:
        reader = Reader(syntax, **settings)
        rules = Rules(reader.settings, settings.get("textbook", False))
        texts = variants(random, make, count // len(inputs.SETTINGS))
        for text, ours in zip(texts, reader.read(texts), strict=True):
            agrees = (
                agrees_on_json(rules, text, ours) if syntax == "json" else same(ours, reference(rules, text))
            )
            assert agrees, f"{text}\n{settings}\n{ours}\n{reference(rules, text)}"
            yield ours.outcome


def try_json(random, count):
    return _compared(random, count, "json", inputs.json_message, read_json)


def try_vw(random, count):
    return _compared(random, count, "vw", inputs.vw_line, read_vw)


def try_libsvm(random, count):
    return _compared(random, count, "libsvm", inputs.libsvm_line, read_libsvm)


def try_numbers(random, count):
    texts = [inputs.hard_number(random) for _ in range(count)]
    (reading,) = Reader(textbook=True).read([f'{{"label":1,"x":[{",".join(texts)}]}}'.encode()])
    for text, (_, value) in zip(texts, reading.features, strict=True):
        assert value.hex() == float(text).hex(), text
        yield "bit-equal"


def _posted_array(random):
    elements = (inputs.json_message(random) for _ in range(random.randrange(4)))
    return b"[%b]" % b",".join(elements)


def try_posted(random, count):
    """Whatever `json` reads as an array is cut into the same elements."""
    for body in variants(random, _posted_array, count):
        try:
            run, _ = messages_in(body, "json")
            elements = [body[start:end] for start, end in zip(run.starts, run.ends, strict=True)]
        except Declined:
            elements = None
        try:
            expected = json.loads(body.decode(), parse_constant=str)
        except ValueError:
            expected = None
        if isinstance(expected, list):
            assert [json.loads(element.decode(), parse_constant=str) for element in elements] == expected, (
                body
            )
        yield "cut" if isinstance(expected, list) else "broken"


def _batch(random):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**20)
    for offset in range(random.randint(1, 3)):
        key, value = (random.choice([None, b"", b"\0abcdef", random.randbytes(70)]) for _ in range(2))
        builder.append(offset, 1000 + offset, key, value, [("h", key)] * random.randrange(3))
    return bytes(builder.build())


def _resealed(batch):
    """With a length and checksum that fit, so that the damage reaches the records."""
    if len(batch) < 21:
        return batch
    length, checksum = struct.pack(">i", len(batch) - 12), struct.pack(">I", crc32c.crc32c(batch[21:]))
    return batch[:8] + length + batch[12:17] + checksum + batch[21:]


def try_batches(random, count):
    """Whatever we read, kafka-python reads alike; and we read all that is undamaged."""
    for index, batch in enumerate(variants(random, _batch, count)):
        batch = _resealed(batch) if index % VARIANTS > 1 else batch
        data = np.frombuffer(batch, np.uint8)
        headers = scan(data)
        headers = headers[headers["valid"] & (headers["codec"] == 0) & (headers["count"] > 0)][:1]
        records, readable = parse_records(data, headers, -(2**63), False) if len(headers) else (None, 0)
        assert readable or index % VARIANTS, batch
        yield _compared_records(batch, records) if readable else "refused"


def _compared_records(batch, records):
    starts = [BATCH_HEADER, *records.columns[TAIL, :-1].tolist()]
    if any(batch[decode_varint(batch, start)[1]] >= 128 for start in starts):
        return (
            "not comparable"  # a record's attributes are one byte, and kafka-python takes them for a varint
        )
    ours = [(offset, *records.record(index)) for index, offset in enumerate(records.columns[OFFSET].tolist())]
    try:
        theirs = list(MemoryRecords(batch).next_batch())
    except CorruptRecordError as error:
        if "utf-8" not in str(error):  # in a header's name, which we only pass on
            raise AssertionError(batch) from error
        return "not comparable"
    assert ours == [(record.offset, record.key, record.value, record.headers) for record in theirs], batch
    return "read"
