"""What convolutions and pools share: a window that slides over the rows of NHWC images."""

import abc
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcutool.graph import Array, Shape
from mcutool.graph.options import DilatedOptions, Padding, WindowOptions
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.program import Kernel, Machine, Struct
from mcutool.program.struct import Input, Output, Typed

_LONGEST_AXIS = 2**30


@dataclass(frozen=True, eq=False, kw_only=True)
class Axis(Struct):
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

    def reaches(self, outputs: range) -> Iterator[tuple[int, slice, Array]]:
        """Each tap, the part of `outputs` for which it is not padding, and the inputs it reads."""
        origins = np.array(outputs) * self.stride - self.padding
        for tap in range(self.taps):
            inputs = origins + tap * self.dilation
            first, end = np.searchsorted(inputs, (0, self.input))
            if first < end:
                yield tap, slice(first, end), inputs[first:end]


@dataclass(frozen=True, eq=False, kw_only=True)
class Window(Struct):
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


@dataclass(frozen=True)
class Tap:
    """One position of the window, over all the outputs for which it is not padding."""

    image: int
    y: int
    x: int
    outputs: tuple[slice, slice]
    inputs: Array
    """Rows by columns by input channels."""


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowKernel(Kernel):
    """Makes the output rows that the machine asks for, and reads only the rows that they need."""

    input: Typed[Input]
    output: Output
    window: Window

    @abc.abstractmethod
    def compute(self, machine: Machine, taps: Iterator[Tap], shape: Shape) -> Array:
        """Some rows of one output image, of the given shape."""

    def simulate(self, machine: Machine) -> None:
        window = self.window
        pixels = window.x.output, window.output_channels
        output = self.output.reshape((window.output_rows_held, *pixels))
        for image in range(window.batches):
            top = image * window.y.output
            rows = range(
                max(machine.rows.start - top, 0), min(machine.rows.stop - top, window.y.output)
            )
            if rows:
                taps = self._taps(machine, image, rows)
                values = self.compute(machine, taps, (len(rows), *pixels))
                machine.write(output, values, (top + np.array(rows)) % window.output_rows_held)

    def _taps(self, machine: Machine, image: int, rows: range) -> Iterator[Tap]:
        window = self.window
        held = machine.read(self.input).reshape(
            window.input_rows_held, window.x.input, window.input_channels
        )
        columns = list(window.x.reaches(range(window.x.output)))
        for tap_y, output_rows, input_rows in window.y.reaches(rows):
            lines = held[(image * window.y.input + input_rows) % window.input_rows_held]
            for tap_x, output_columns, input_columns in columns:
                yield Tap(
                    image, tap_y, tap_x, (output_rows, output_columns), lines[:, input_columns]
                )
