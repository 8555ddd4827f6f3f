"""Cuts a long recording, with a row for each moment, into a model's windows."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mcutool.ir.graph import Array, Graph, Tensor
from mcutool.options.preprocessing import Preprocessing
from mcutool.options.settings import Settings
from mcutool.support import limits
from mcutool.support.errors import InputError, UsageError

_MOST_SENSOR_AXES, _LEAST_SENSOR_WINDOW = 16, 8
"""A wider or shorter table that does not fit is more likely a damaged sample than a log."""


@dataclass(frozen=True)
class Hop:
    """Of a model that takes a few frames a call, and remembers a window of them."""

    axis: int
    window: int

    @classmethod
    def of(cls, graph: Graph, settings: Settings) -> "Hop | None":
        if settings.hop is None or not graph.inputs:
            return None
        first, chosen = graph.inputs[0], settings.shapes
        axis = settings.time_axis_for(first.rank)
        # A circle or tflite graph still has the file's shapes.
        keys = [key for key in chosen if key in (first.name, "in0")]
        return cls(axis, (chosen[keys[-1]] if keys else first.shape)[axis])


@dataclass(frozen=True)
class Windows:
    """The samples of a tensor whose `axis` is time. Its other axes hold a recording's columns."""

    tensor: Tensor
    axis: int
    step: int
    seen: int
    """The rows that each answer depends on. With a hop, earlier samples brought most of them."""
    is_asked_for: bool

    @property
    def length(self) -> int:
        return self.tensor.shape[self.axis]

    @property
    def columns(self) -> int:
        return self.tensor.size // self.length

    @property
    def suits_a_log(self) -> bool:
        is_usual = self.columns <= _MOST_SENSOR_AXES and self.length >= _LEAST_SENSOR_WINDOW
        return self.is_asked_for or (is_usual and self.columns < self.length)

    def spans(self, rows: int) -> tuple[range, ...]:
        ends = range(self.length, rows + 1, self.step)
        return tuple(range(max(end - self.seen, 0), end) for end in ends)

    def rows_to_cover(self, rows: int) -> int:
        """The least number, from `rows` up, at which a window ends."""
        return max(rows + (self.length - rows) % self.step, self.length)

    def cut(self, rows: Array, source: str) -> Array:
        """With an axis of samples. Rows after the last whole window are left out."""
        if len(rows) < self.length:
            raise InputError(
                f"{source} has {len(rows):,} rows, and a window of {self.tensor.name!r} "
                f"takes {self.length:,}.",
                "Give a longer recording.",
            )
        windows = sliding_window_view(rows, self.length, axis=0)[:: self.step]
        limits.SAMPLE_BYTES.check(windows.nbytes, f"Cut into windows, {source}")
        others = np.delete(self.tensor.shape, self.axis)
        return np.moveaxis(windows.reshape(-1, *others, self.length), -1, self.axis + 1)


def windows_by_columns(
    tensor: Tensor, options: Preprocessing, hop: Hop | None
) -> dict[int, Windows]:
    """How to cut a recording that has so many columns. Of two axes that suit, the first is time."""
    if hop and options.window_step:
        raise UsageError("With --hop, the window moves on by the hop.", "Leave out --window-step.")
    if not tensor.size:
        return {}
    if hop and hop.axis < tensor.rank:
        found = [Windows(tensor, hop.axis, tensor.shape[hop.axis], hop.window, True)]
    else:
        step = options.window_step
        found = [
            Windows(tensor, axis, step or length, length, step is not None)
            for axis, length in enumerate(tensor.shape)
            if length > 1
        ]
    return {each.columns: each for each in reversed(found)}
