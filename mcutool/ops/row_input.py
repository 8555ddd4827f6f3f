"""The step that asks the caller for the rows of an input, so that it is never whole in RAM."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np

from mcutool.ir.program import AccessPattern, Buffer, Context, Kernel, RowForm, View
from mcutool.ir.program.struct import Hint, Input, Output
from mcutool.ops.window import Axis, held_in, sweep_lines

_BYTES_PER_CYCLE = 2
"""Of a `memcpy` in the caller's function."""


class ReadRows(Kernel):
    source = "kernels/read_rows.h"

    input: Input
    """In C, this refers to the caller's function and not to the rows."""
    output: Output
    rows: int
    row_bytes: int
    rows_held: int
    rows_a_call: Hint[int]

    @classmethod
    def whole(cls, source: View, target: View, rows: int) -> Self:
        return cls(
            input=source,
            output=target,
            rows=rows,
            row_bytes=source.nbytes // rows,
            rows_held=rows,
            rows_a_call=rows,
        )

    @property
    def row_count(self) -> int:
        return self.rows

    def plain_cycles(self) -> int:
        return self.input.nbytes // _BYTES_PER_CYCLE

    def pattern(self, name: str) -> AccessPattern | None:
        rows = Axis(input=self.rows, output=self.rows)
        return sweep_lines(self.output, rows, self.rows_held) if name == "output" else None

    def by_rows(self, most: int) -> RowForm | None:
        count = min(most, self.rows)
        return (
            RowForm(replace(self, rows_a_call=count), self.rows, count) if self.rows > 1 else None
        )

    def in_line_buffers(self, lines: Mapping[Buffer, Buffer]) -> Self:
        output, held = held_in(lines, self.output, self.rows_held)
        # The caller is promised adjacent rows, so a call must not wrap round.
        assert held == self.rows or not held % self.rows_a_call
        return replace(self, output=output, rows_held=held)

    def simulate(self, context: Context) -> None:
        rows = np.arange(context.rows.start, min(context.rows.stop, self.rows))
        given = context.read(self.input).reshape(self.rows, -1)[rows]
        held = self.output.reshape((self.rows_held, given.shape[1]))
        context.write(held, given, rows % self.rows_held)
