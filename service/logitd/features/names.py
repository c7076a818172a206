"""Features under their real names. These hold users' data: never put one in a log, metric or page."""

from typing import NamedTuple

from logitd.features.index import BEFORE_PARTNER, BEFORE_VALUE, Index, Kind
from logitd.features.scaling import bucket_value


class Part(NamedTuple):
    field: str
    category: str | None  # None for a number

    def __str__(self) -> str:
        return self.field if self.category is None else f"{self.field}={self.category}"


class Name(NamedTuple):
    kind: Kind
    parts: tuple[Part, ...]  # two for a crossed feature, none for the intercept
    bucket: float | None  # the value that lies wholly in a bucket

    @property
    def feature(self) -> str:
        """The same for a numeric feature's slope and its buckets."""
        return " × ".join(map(str, self.parts)) if self.parts else "(intercept)"


def name_of(index: Index, number: int) -> Name:
    column = index.columns[number]
    kind = Kind(column["kind"])
    if kind is Kind.INTERCEPT:
        return Name(kind, (), None)
    spelled = index.names[index.columns[number - 1]["name_stop"] : column["name_stop"]].tobytes()
    parts = tuple(map(_part, spelled.split(bytes([BEFORE_PARTNER]))))
    return Name(kind, parts, bucket_value(int(column["bucket"])) if kind is Kind.BUCKET else None)


def _part(spelled: bytes) -> Part:
    field, has_category, category = spelled.partition(bytes([BEFORE_VALUE]))
    return Part(field.decode(errors="replace"), category.decode(errors="replace") if has_category else None)
