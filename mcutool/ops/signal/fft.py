"""SignalRfft. Integers are scaled down in each pass, so their order decides the bits."""

import functools

import numpy as np

from mcutool.formats.schema import DTYPE_CODES
from mcutool.ir.graph import Array, DType, Layer, Shape
from mcutool.ir.graph.custom import SignalRfftOptions
from mcutool.ir.program import Context, Kernel, Struct, View
from mcutool.ir.program.struct import Input, Int16Table, Output, Typed
from mcutool.ops.arguments import mapped_options
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import uniform
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.signal.rules import row_size, signal_operator
from mcutool.ops.spectral.spectrum import LONGEST_TRANSFORM


class SignalFft(Struct):
    """A real transform by decimation in time: a pass of radix 2 if need be, and then of radix 4."""

    points: int
    """Of the complex transform: half the length."""
    first_radix: int
    order: Int16Table
    """The pair of samples with which each point starts."""
    roots: Input
    split_roots: Input
    """Those that take the complex transform apart into the real one."""

    @staticmethod
    @functools.cache
    def of(length: int, dtype: DType) -> "SignalFft":
        if length.bit_count() != 1 or not 4 <= length <= LONGEST_TRANSFORM:
            raise UnsupportedLayerError(
                f"its length must be a power of two from 4 to {LONGEST_TRANSFORM:,}"
            )
        points = length // 2
        fours, twos = divmod(points.bit_length() - 1, 2)
        order = np.arange(points, dtype=np.int16).reshape([2] * twos + [4] * fours).T.ravel()
        steps = np.arange(points)
        return SignalFft(
            points=points,
            first_radix=2 if twos else 4,
            order=order,
            roots=_roots(-2 * np.pi * steps[: 3 * points // 4] / points, dtype),
            split_roots=_roots(-np.pi * ((steps[: points // 2] + 1) / points + 0.5), dtype),
        )

    @property
    def cycles(self) -> int:
        return self.points * (60 + 16 * self.points.bit_length())

    def transform(self, frames: Array) -> Array:
        """From rows of samples to rows of bins, each a real and an imaginary part."""
        rows, points = len(frames), self.points
        padded = np.pad(frames, ((0, 0), (0, 2 * points - frames.shape[1])))
        values, span = padded.reshape(rows, points, 2)[:, self.order], 1
        while span < points:
            radix = self.first_radix if span == 1 else 4
            values, span = self._pass(values.reshape(rows, -1, radix, span, 2)), span * radix
        return self._split(values.reshape(rows, points, 2)).reshape(rows, -1)

    def _pass(self, values: Array) -> Array:
        radix, span = values.shape[2:4]
        powers = np.arange(span) * (self.points // (radix * span))
        shares, roots = _share(values, radix), self.roots.values()
        a, *others = (
            _times(shares[:, :, j], roots[j * powers]) if j else shares[:, :, j]
            for j in range(radix)
        )
        if radix == 2:
            return np.stack([a + others[0], a - others[0]], axis=2)
        b, c, d = others
        even, odd, rest, turned = a + c, b + d, a - c, _conjugate((b - d)[..., ::-1])
        return np.stack([even + odd, rest + turned, even - odd, rest - turned], axis=2)

    def _split(self, values: Array) -> Array:
        bins = np.zeros_like(values, shape=(len(values), self.points + 1, 2))
        k = np.arange(1, self.points // 2 + 1)
        re, im = _share(values[:, 0], 2).T
        bins[:, 0, 0], bins[:, -1, 0] = re + im, re - im
        a, b = _share(values[:, k], 2), _share(_conjugate(values[:, -k]), 2)
        even, odd = _wide(a + b), _wide(_times(a - b, self.split_roots.values()))
        bins[:, k], bins[:, -1 - k] = _half(even + odd), _half(_conjugate(even - odd))
        return bins


def _roots(angles: Array, dtype: DType) -> View:
    pairs = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    scaled = pairs if dtype.is_float else np.floor(0.5 + dtype.limits[1] * pairs)
    return View.constant("roots", scaled.astype(dtype.numpy))


def _conjugate(values: Array) -> Array:
    return np.stack([values[..., 0], -values[..., 1]], axis=-1)


def _wide(values: Array) -> Array:
    """As C promotes them."""
    return values.astype(np.int32) if values.dtype == np.int16 else values


def _half(values: Array) -> Array:
    return values / 2 if values.dtype.kind == "f" else values >> 1


def _rounded(products: Array, like: Array) -> Array:
    bits = 8 * like.itemsize - 1
    return np.asarray((products + (1 << (bits - 1))) >> bits, like.dtype)


def _share(values: Array, parts: int) -> Array:
    """Integers are divided, so that a sum of so many stays in range."""
    if values.dtype.kind == "f":
        return values
    return _rounded(values.astype(np.int64) * (np.iinfo(values.dtype).max // parts), values)


def _times(values: Array, roots: Array) -> Array:
    is_float = values.dtype.kind == "f"
    re, im = np.moveaxis(values if is_float else values.astype(np.int64), -1, 0)
    cosine, sine = roots.T
    products = np.stack([re * cosine - im * sine, re * sine + im * cosine], axis=-1)
    return products if is_float else _rounded(products, values)


class SignalRfft(Kernel):
    source = "kernels/signal/rfft.h"

    input: Typed[Input]
    output: Output
    fft: SignalFft
    rows: int
    size: int
    input_bytes: int
    output_bytes: int
    """Both are of one row."""

    def plain_cycles(self) -> int:
        return self.rows * self.fft.cycles

    def simulate(self, context: Context) -> None:
        bins = self.fft.transform(context.read(self.input).reshape(self.rows, self.size))
        context.write(self.output, bins.reshape(self.output.shape))


def _shapes(layer: Layer) -> list[Shape]:
    options, source = mapped_options(layer, SignalRfftOptions), layer.input(0)
    require(options.type_code == DTYPE_CODES[source.dtype], "its options name another type")
    require(row_size(layer) <= options.fft_length, "its rows are longer than its transform")
    return [(*source.shape[:-1], options.fft_length + 2)]


@signal_operator(
    "SignalRfft",
    forms=uniform(DType.INT16, DType.INT32, DType.FLOAT32),
    shapes=_shapes,
    note="Its length must be a power of two.",
)
def lower_signal_rfft(layer: Layer, emit: Emitter) -> None:
    source, size = layer.input(0), row_size(layer)
    length = mapped_options(layer, SignalRfftOptions).fft_length
    emit(
        SignalRfft(
            input=emit.view(source),
            output=emit.view(layer.output),
            fft=SignalFft.of(length, source.dtype),
            rows=source.size // size,
            size=size,
            input_bytes=source.dtype.nbytes(size),
            output_bytes=source.dtype.nbytes(length + 2),
        )
    )
