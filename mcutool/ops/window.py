"""What convolutions and pools share: a window that slides over the rows of NHWC images."""

import abc
import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mcutool.ir.graph import Array, Shape
from mcutool.ir.graph.options import DilatedOptions, Padding, WindowOptions
from mcutool.ir.program import AccessPattern, Buffer, Context, Kernel, RowForm, View
from mcutool.ir.program.struct import Geometry, Hint, Input, Output, Typed
from mcutool.ops.refusal import UnsupportedLayerError, require

_LONGEST_AXIS = 2**30
_OUTPUT_CYCLES = 20
_TAP_CYCLES = 4


class Axis(Geometry):
    """Tap `k` of output `i` is input `i * stride + k * dilation - padding`, if there is one.

    Padding may be negative, or so wide that some outputs have no input at all.
    """

    input: int
    output: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    padding: int = 0

    @classmethod
    def of(
        cls,
        size: int,
        taps: int,
        stride: int,
        dilation: int,
        padding: Padding,
        zeros: Shape = (0, 0),
    ) -> "Axis":
        """`zeros` are put before and after the input, and `padding` applies to the result."""
        require(min(taps, stride, dilation) > 0, "a window size, stride or dilation is below 1")
        reach = (taps - 1) * dilation + 1
        padded = size + sum(zeros)
        starts = padded if padding is Padding.SAME else padded - reach + 1
        require(starts > 0, f"its window of {reach} does not fit in its input of {padded}")
        if padded + reach + stride > _LONGEST_AXIS:
            raise UnsupportedLayerError("its window or stride is too large for 32-bit indices")
        output = -(-starts // stride)
        before = zeros[0] + max((output - 1) * stride + reach - padded, 0) // 2
        return cls(
            input=size, output=output, taps=taps, stride=stride, dilation=dilation, padding=before
        )

    @property
    def inner(self) -> range:
        """The outputs none of whose taps is padding."""
        last_origin = self.input - 1 - (self.taps - 1) * self.dilation
        end = (last_origin + self.padding) // self.stride + 1
        return range(-(-max(self.padding, 0) // self.stride), min(end, self.output))

    @property
    def is_padded(self) -> bool:
        """Whether the first tap is other than the first input, or the last is beyond the input."""
        last = (self.output - 1) * self.stride + (self.taps - 1) * self.dilation
        return self.padding != 0 or last >= self.input

    def reaches(self, outputs: range) -> Iterator[tuple[int, slice, Array]]:
        """Each tap, the part of `outputs` for which it is not padding, and the inputs it reads."""
        origins = np.array(outputs) * self.stride - self.padding
        if not outputs:
            return
        # A pool's window may be far wider than its input.
        first_tap = max(-(int(origins[-1]) // self.dilation), 0)
        end_tap = min((self.input - 1 - int(origins[0])) // self.dilation + 1, self.taps)
        for tap in range(first_tap, end_tap):
            inputs = origins + tap * self.dilation
            first, end = np.searchsorted(inputs, (0, self.input))
            if first < end:
                yield tap, slice(first, end), inputs[first:end]


class Window(Geometry):
    """Rows are numbered through the whole batch, and row `r` is stored at `r % rows_held`.

    A whole tensor holds all its rows; a line buffer holds a few.
    """

    batches: int
    y: Axis
    x: Axis
    input_channels: int
    output_channels: int
    input_rows_held: int
    output_rows_held: int
    rows_a_call: Hint[int] = _LONGEST_AXIS
    """The most that will be asked for at once."""

    @classmethod
    def whole(cls, batches: int, y: Axis, x: Axis, channels: tuple[int, int]) -> "Window":
        return cls(
            batches=batches,
            y=y,
            x=x,
            input_channels=channels[0],
            output_channels=channels[1],
            input_rows_held=batches * y.input,
            output_rows_held=batches * y.output,
        )

    @classmethod
    def of(cls, image: Shape, taps: Shape, channels: int, options: WindowOptions) -> "Window":
        require(len(image) == 4, f"its input must have 4 axes, not {len(image)}")
        batches, height, width, depth = image
        dilated = options if isinstance(options, DilatedOptions) else DilatedOptions()
        y = Axis.of(
            height,
            taps[0],
            options.stride_h,
            dilated.dilation_h_factor,
            options.padding,
            dilated.zeros[:2],
        )
        x = Axis.of(
            width,
            taps[1],
            options.stride_w,
            dilated.dilation_w_factor,
            options.padding,
            dilated.zeros[2:],
        )
        return cls.whole(batches, y, x, (depth, channels))

    @property
    def output_shape(self) -> Shape:
        return self.batches, self.y.output, self.x.output, self.output_channels

    @property
    def output_rows(self) -> int:
        return self.batches * self.y.output

    @property
    def output_pixels(self) -> int:
        return self.output_rows * self.x.output

    @property
    def is_padded(self) -> bool:
        return self.y.is_padded or self.x.is_padded

    @property
    def taps(self) -> int:
        return self.y.taps * self.x.taps

    @property
    def adjacent_rows(self) -> int:
        """The most output rows that one call makes next to each other."""
        return min(self.output_rows_held, self.rows_a_call)

    def sweep_as_output(self, view: View, held: int | None = None) -> AccessPattern | None:
        """Through a view that has one line for each output row."""
        rows = Axis(input=self.y.output, output=self.y.output)
        return sweep_lines(view, rows, held or self.output_rows_held)


def sweep_lines(view: View, y: Axis, held: int) -> AccessPattern | None:
    """How the taps along `y` move through a view that holds `held` lines."""
    if held < y.input and not view.is_whole:
        return None  # Rows wrap round whole buffers only.
    line = view.nbytes // held
    return AccessPattern(
        start=view.offset - y.padding * line,
        stride=y.stride * line,
        length=((y.taps - 1) * y.dilation + 1) * line,
        bounds=range(view.offset, view.offset + y.input * line),
        line=line * view.is_whole,
    )


def held_in(lines: Mapping[Buffer, Buffer], view: View, held: int) -> tuple[View, int]:
    """A view of `held` lines in its line buffer, if it has one, and how many it then holds."""
    if view.buffer not in lines:
        return view, held
    buffer = lines[view.buffer]
    rows = buffer.nbytes // (view.nbytes // held)
    return View(buffer, view.dtype, (rows, view.size // held)), rows


# The simulator asks the same for every sample, and along x for every call in a stream.
@functools.lru_cache(maxsize=1024)
def _reaches(axis: Axis, outputs: range) -> tuple[tuple[int, slice, Array], ...]:
    return tuple(axis.reaches(outputs))


@dataclass(frozen=True)
class Tap:
    """One position of the window, over all the outputs for which it is not padding."""

    image: int
    y: int
    x: int
    outputs: tuple[slice, slice]
    inputs: Array
    """Rows by columns by input channels."""


class WindowKernel(Kernel):
    """Makes the output rows that the context asks for, and reads only the rows that they need."""

    input: Typed[Input]
    output: Output
    window: Window

    @abc.abstractmethod
    def compute(self, context: Context, taps: Iterator[Tap], shape: Shape) -> Array:
        """Some rows of one output image, of the given shape."""

    @property
    def row_count(self) -> int:
        return self.window.output_rows

    def plain_cycles(self) -> int:
        return math.prod(self.window.output_shape) * (
            _OUTPUT_CYCLES + _TAP_CYCLES * self.window.taps
        )

    def pattern(self, name: str) -> AccessPattern | None:
        window = self.window
        # From one image of a batch to the next, the window does not move on evenly.
        if window.batches != 1 or not self.input.size or not self.output.size:
            return None
        if name == "input":
            return sweep_lines(self.input, window.y, window.input_rows_held)
        return window.sweep_as_output(self.output) if name == "output" else None

    def by_rows(self, most: int) -> RowForm | None:
        y = self.window.y
        is_flat = (y.input, y.output, y.taps, y.padding) == (1, 1, 1, 0)
        kernel = self.upright() if is_flat else self
        if kernel.pattern("input") is None or kernel.row_count < 2:
            return None
        count = min(most, kernel.row_count)
        window = replace(kernel.window, rows_a_call=count)
        return RowForm(replace(kernel, window=window), kernel.row_count, count)

    def upright(self) -> Self:
        """Takes an image of one row, as a 1-D signal is, for one of a single column."""
        old = self.window
        channels = old.input_channels, old.output_channels
        return replace(self, window=Window.whole(old.batches, old.x, old.y, channels))

    def in_line_buffers(self, lines: Mapping[Buffer, Buffer]) -> Self:
        window = self.window
        source, inputs = held_in(lines, self.input, window.input_rows_held)
        result, outputs = held_in(lines, self.output, window.output_rows_held)
        window = replace(window, input_rows_held=inputs, output_rows_held=outputs)
        return replace(self, input=source, output=result, window=window)

    def simulate(self, context: Context) -> None:
        window = self.window
        pixels = window.x.output, window.output_channels
        output = self.output.reshape((window.output_rows_held, *pixels))
        for image in range(window.batches):
            top = image * window.y.output
            rows = range(
                max(context.rows.start - top, 0), min(context.rows.stop - top, window.y.output)
            )
            if rows:
                taps = self._taps(context, image, rows)
                values = self.compute(context, taps, (len(rows), *pixels))
                context.write(output, values, (top + np.array(rows)) % window.output_rows_held)

    def _taps(self, context: Context, image: int, rows: range) -> Iterator[Tap]:
        window = self.window
        held = context.read(self.input).reshape(
            window.input_rows_held, window.x.input, window.input_channels
        )
        columns = _reaches(window.x, range(window.x.output))
        for tap_y, output_rows, input_rows in _reaches(window.y, rows):
            lines = held[(image * window.y.input + input_rows) % window.input_rows_held]
            for tap_x, output_columns, input_columns in columns:
                yield Tap(
                    image, tap_y, tap_x, (output_rows, output_columns), lines[:, input_columns]
                )
