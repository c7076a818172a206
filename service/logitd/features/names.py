"""Features under their real names. These hold users' data: never put one in a log, metric or page."""

from logitd.compiled.jit import Array
from logitd.features.index import BEFORE_PARTNER, BEFORE_VALUE, Index

Parts = list[list[str]]  # [field] or [field, category]; two of them for a crossed feature
_BEFORE_PARTNER, _BEFORE_VALUE = bytes([BEFORE_PARTNER]), bytes([BEFORE_VALUE])


def spellings(index: Index, columns: Array) -> list[bytes]:
    """Of columns other than the intercept's. A numeric feature's slope and buckets share one."""
    stops, names = index.columns["name_stop"], index.names.data
    spans = zip(stops[columns - 1].tolist(), stops[columns].tolist(), strict=True)
    return [names[start:stop].tobytes() for start, stop in spans]


def parts(spelling: bytes) -> Parts:
    return [
        [piece.decode(errors="replace") for piece in part.split(_BEFORE_VALUE, 1)]
        for part in spelling.split(_BEFORE_PARTNER)
    ]


def feature(name: Parts) -> str:
    return " × ".join(map("=".join, name))
