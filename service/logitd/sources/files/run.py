"""What the reader of every format yields."""

from typing import NamedTuple

from logitd.compiled.jit import Array


class Run(NamedTuple):
    """As in `Messages`. Joined, the `data` of a file's runs is the same wherever they were cut."""

    data: Array
    starts: Array
    ends: Array
    offsets: Array
    refused: dict[int, str]

    def from_offset(self, offset: int) -> "Run":
        first = int(self.offsets.searchsorted(offset))
        refused = {index - first: reason for index, reason in self.refused.items() if index >= first}
        return Run(self.data, self.starts[first:], self.ends[first:], self.offsets[first:], refused)
