"""A decoded sample as one table, with a row for each feature of each example."""

from typing import NamedTuple

import numpy as np

from logitd.check.sample import MessageSample
from logitd.compiled.jit import Array
from logitd.decode.batches import batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.decode.json_strings import QUOTE
from logitd.settings.fields import FieldSettings


class FeatureEntries(NamedTuple):
    """Columns with a row for each feature of each example."""

    example: Array
    field: Array  # the key of its field
    token: Array  # the same for equal values of one field
    number: Array  # NaN for a category
    is_whole: Array  # not a word cut from a longer string
    spans: Array  # four columns: the start and stop in `text` of its field's name, and of its category


class DecodedSample(NamedTuple):
    """A sample's labels and features, and the text that their names point into."""

    labels: Array  # booleans, one for each example
    partitions: Array  # which file each came from
    entries: FeatureEntries
    text: bytes

    def name(self, entry: int) -> str:
        """The name of an entry's field."""
        return self._text_at(*self.entries.spans[entry, :2].tolist())

    def category(self, entry: int) -> str:
        return self._text_at(*self.entries.spans[entry, 2:].tolist())

    def _text_at(self, start: int, stop: int) -> str:
        return self.text[start:stop].decode(errors="replace")


def decode_sample(sample: MessageSample, settings: FieldSettings, labelled: bool = True) -> DecodedSample:
    """Decode a sample, leaving out crosses and the categories that whole numbers set."""
    decoder = Decoder(
        settings.model_copy(update={"cross": ()}), True, labelled, sample.join_on if labelled else None
    )
    out = Examples()
    labels: list[float] = []
    partitions: list[int] = []
    parts = [_entries(out, "numbers", np.arange(0), 0, True)]
    text = bytearray()
    size = sample.size
    for index, partition in enumerate(sample):
        room = size.share(len(list(sample))).features
        for _ in batches(decoder, partition.messages(), lambda: out):
            heads = out.heads[: out.size + 1]
            count = int(np.searchsorted(heads["numbers_stop"] + heads["categories_stop"], room, "right")) - 1
            for kind in ("numbers", "categories"):
                examples = np.repeat(
                    np.arange(count) + len(labels), np.diff(heads[f"{kind}_stop"][: count + 1])
                )
                parts.append(_entries(out, kind, examples, len(text), partition.syntax == "json"))
                room -= len(examples)
            labels += heads["label"][1 : count + 1].tolist()
            partitions += [index] * count
            text += out.tree["paths"][: out.tree["paths_stop"]].tobytes()
            text += out.decoded["text"][: out.counts["text"]].tobytes()
            if count < out.size or len(text) > 8 * size.bytes:
                break
    joined = FeatureEntries(*map(np.concatenate, zip(*parts, strict=True)))
    return DecodedSample(np.array(labels, bool), np.array(partitions, int), joined, bytes(text))


def _entries(out: Examples, kind: str, examples: Array, base: int, has_quotes: bool) -> FeatureEntries:
    """A batch's numbers or categories. Its paths will stand at `base` in the joined text, then its own text."""
    keys, values, names = (out.decoded[kind][part][: len(examples)] for part in ("keys", "values", "names"))
    field = names["field"]
    starts = names["start"]
    stops = names["stop"]
    is_number = starts == stops
    text = out.decoded["text"]
    fields = out.tree["fields"]
    values = np.where(is_number, values + 0.0, 1.0)  # no minus zero
    is_quoted = (text[starts - 1] == QUOTE) & (text[stops] == QUOTE)
    after_paths = int(out.tree["paths_stop"])
    spans = [
        fields["name_start"][field],
        fields["path_stop"][field],
        starts + after_paths,
        stops + after_paths,
    ]
    return FeatureEntries(
        example=examples,
        field=fields["key"][field],
        token=keys ^ values.view(np.uint64),
        number=np.where(is_number, values, np.nan),
        is_whole=(is_quoted | fields["categorical"][field] | (not has_quotes)) & ~fields["text"][field],
        spans=np.stack(spans, axis=1) + base,
    )
