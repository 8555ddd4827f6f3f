"""The access pattern of a kernel that works row by row: the bytes that each row touches."""

from typing import NamedTuple


class AccessPattern(NamedTuple):
    """Row `r` touches `length` bytes from `start + r * stride`, as far as they are in `bounds`.

    Positions are those of the whole buffer, even where a line buffer stands in for it.
    """

    start: int
    stride: int
    length: int
    bounds: range
    line: int
    """The size of a line buffer must be a multiple of this. It is 0 where none will do."""

    def span(self, rows: range) -> range:
        """The range of bytes that some adjacent rows touch."""
        start = self.start + rows.start * self.stride
        stop = start + (len(rows) - 1) * self.stride + self.length
        return range(max(start, self.bounds.start), min(stop, self.bounds.stop))
