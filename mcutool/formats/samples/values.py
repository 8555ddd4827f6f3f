"""Turns real values, pixels and quantised integers into a tensor's own type."""

import numpy as np

from mcutool.errors import InputError
from mcutool.formats.samples.notes import Notes
from mcutool.formats.samples.shapes import picture_layout, picture_layouts
from mcutool.graph import Array, DType, Tensor
from mcutool.preprocessing import Preprocessing, Values

WHITE = 255
_MEANINGS = {"real": "real values", "quantized": "already quantised", "pixels": "pixels"}


def _steps(tensor: Tensor) -> tuple[Array, Array]:
    """Scales and zero points, shaped to broadcast against one sample or several."""
    quantization = tensor.quantization
    assert quantization is not None
    shape = (-1, *[1] * (tensor.rank - quantization.axis - 1)) if quantization.per_channel else ()
    return np.reshape(quantization.scales, shape), np.reshape(quantization.zero_points, shape)


def dequantize(array: Array, tensor: Tensor) -> Array:
    if not tensor.is_quantized:
        return array
    scale, zero_point = _steps(tensor)
    return np.asarray((array.astype(np.float64) - zero_point) * scale)


def real_range(tensor: Tensor) -> tuple[float, float]:
    """What an integer tensor can stand for."""
    low, high = (dequantize(np.array(limit), tensor) for limit in tensor.dtype.limits)
    return float(low.min()), float(high.max())


def _holds(tensor: Tensor, array: Array) -> bool:
    low, high = (0, 1) if tensor.dtype is DType.BOOL else tensor.dtype.limits
    is_whole = array.dtype.kind != "f" or np.array_equal(array, np.rint(array))
    return is_whole and low <= array.min().item() and array.max().item() <= high


def _span(array: Array) -> str:
    return f"from {array.min().item():.6g} to {array.max().item():.6g}"


def readings(array: Array, tensor: Tensor) -> list[Values]:
    """What numbers for a quantised tensor could be, when their type does not settle it."""
    low, high = real_range(tensor)
    # Real data often passes the range that a model was calibrated on, but not by this much.
    margin = (high - low) / 2
    could_be_real = low - margin <= array.min() and array.max() <= high + margin
    if array.dtype.kind == "f" and (could_be_real or not np.array_equal(array, np.rint(array))):
        return ["real"]
    possible: dict[Values, bool] = {
        "real": bool(could_be_real),
        "quantized": _holds(tensor, array),
        "pixels": bool(picture_layouts(tensor) and array.min() >= 0 and array.max() <= WHITE),
    }
    return [meaning for meaning, is_possible in possible.items() if is_possible]


class Converter:
    """Converts the samples of one run, which all get the same reading."""

    def __init__(self, options: Preprocessing, notes: Notes) -> None:
        self._options = options
        self._notes = notes
        self._inferred: dict[Tensor, tuple[Values, str]] = {}

    def numbers(self, array: Array, tensor: Tensor, source: str) -> Array:
        """For an array or a table, which does not say what its numbers are."""
        if not array.size:
            return array.astype(tensor.dtype.numpy)
        meaning = self._options.values or self._infer(array, tensor, source)
        if meaning == "quantized":
            return _exactly(array, tensor, source)
        if meaning == "real":
            return self.real(array, tensor, source)
        if array.min() < 0 or array.max() > WHITE:
            raise InputError(
                f"The numbers in {source} go {_span(array)}, so they are not pixels.",
                f"Give pixels from 0 to {WHITE}, or choose other --values.",
            )
        return self.pixels(array / WHITE, tensor, source)

    def real(self, array: Array, tensor: Tensor, source: str) -> Array:
        if not tensor.is_quantized:
            return _exactly(array, tensor, source)
        if not np.isfinite(array).all():
            raise InputError(
                f"There is a NaN or an infinity in {source}, and {tensor.name!r} is an integer.",
                "Replace it with a number.",
            )
        scale, zero_point = _steps(tensor)
        self._notes.say(
            f"{tensor.name!r}: real values are quantised to {tensor.dtype} "
            f"as round(real / {scale.flat[0]:.6g}) + ({zero_point.flat[0]})."
        )
        steps, (low, high) = _quantize(array, tensor), tensor.dtype.limits
        # A range such as -1 to 1 often has one end a step outside the type.
        if clipped := np.count_nonzero((steps < low - 1) | (steps > high + 1)):
            least, most = real_range(tensor)
            self._notes.say(
                f"{tensor.name!r} holds {least:.6g} to {most:.6g}, so {clipped:,} of "
                f"{array.size:,} values in {source}, which go {_span(array)}, were clipped."
            )
        return np.asarray(steps.clip(low, high)).astype(tensor.dtype.numpy)

    def pixels(self, brightness: Array, tensor: Tensor, source: str) -> Array:
        """`brightness` goes from 0 to 1."""
        options, (black, white) = self._options, self._pixel_range(tensor)
        self._notes.say(
            f"{tensor.name!r}: black is {black:.6g} and white is {white:.6g} (--pixel-range)"
            + (f", less {list(options.mean)}" if options.mean else "")
            + (f", divided by {list(options.std)}." if options.std else ".")
        )
        real = self._real_pixels(brightness, tensor)
        is_plain_integer = not (tensor.dtype.is_float or tensor.is_quantized)
        return self.real(np.rint(real) if is_plain_integer else real, tensor, source)

    def _real_pixels(self, brightness: Array, tensor: Tensor) -> Array:
        black, white = self._pixel_range(tensor)
        mean = self._by_channel(self._options.mean or (0,), tensor)
        std = self._by_channel(self._options.std or (1,), tensor)
        return np.asarray((black + brightness * (white - black) - mean) / std)

    def _pixel_range(self, tensor: Tensor) -> tuple[float, float]:
        options = self._options
        if options.pixel_range:
            return options.pixel_range
        if tensor.dtype.is_float or tensor.dtype is DType.BOOL or options.mean or options.std:
            return 0, 1
        if tensor.dtype.numpy.itemsize == 1:
            return real_range(tensor)
        # Wider types are quantised symmetrically, so their lower limit tells nothing.
        return 0, real_range(tensor)[1] if tensor.is_quantized else WHITE

    def _by_channel(self, numbers: tuple[float, ...], tensor: Tensor) -> Array:
        if len(numbers) == 1:
            return np.array(numbers[0])
        layout, (_, _, channels) = picture_layout(tensor, self._options.layout)
        if len(numbers) != channels:
            raise InputError(
                f"{list(numbers)} does not suit {tensor.name!r}, which is {tensor.describe()}.",
                f"Give --mean and --std one number, or {channels}: one for each channel.",
            )
        return np.reshape(numbers, (-1, 1, 1) if layout == "nchw" else -1)

    def _infer(self, array: Array, tensor: Tensor, source: str) -> Values:
        options = self._options
        if array.dtype.newbyteorder("=") == tensor.dtype.numpy:
            return "quantized"
        if array.dtype.kind in "iu" and (options.pixel_range or options.mean or options.std):
            return "pixels"
        if not tensor.is_quantized:
            if tensor.dtype.is_float and array.dtype.kind in "iu" and picture_layouts(tensor):
                self._notes.say(
                    f"{tensor.name!r}: whole numbers are taken as they are. "
                    "--values pixels would scale them like an image."
                )
            return "real"
        possible = readings(array, tensor)
        results = [self._preview(array, tensor, meaning) for meaning in possible]
        if not possible or not all(np.array_equal(results[0], each) for each in results[1:]):
            raise _ambiguous(array, tensor, source, possible)
        meaning = possible[0]
        earlier, where = self._inferred.setdefault(tensor, (meaning, source))
        if not np.array_equal(results[0], self._preview(array, tensor, earlier)):
            raise InputError(
                f"The numbers in {source} seem to be {_MEANINGS[meaning]}, "
                f"and those in {where} {_MEANINGS[earlier]}.",
                "Say which they all are with --values, or run the files apart.",
            )
        if meaning != "real":
            self._notes.say(
                f"{tensor.name!r}: whole numbers that are too large for its real values "
                f"are taken as {_MEANINGS[meaning]} (--values)."
            )
        return meaning

    def _preview(self, array: Array, tensor: Tensor, meaning: Values) -> Array:
        if meaning == "pixels":
            array = self._real_pixels(array / WHITE, tensor)
        steps = array if meaning == "quantized" else _quantize(array, tensor)
        return np.nan_to_num(steps)


def _quantize(array: Array, tensor: Tensor) -> Array:
    """Halves round away from zero, as in TFLite Micro. The result is not yet clipped."""
    scale, zero_point = _steps(tensor)
    with np.errstate(over="ignore"):
        steps = array.astype(np.float32) / scale.astype(np.float32)
    return np.asarray(np.trunc(steps.astype(np.float64) + np.copysign(0.5, steps)) + zero_point)


def _exactly(array: Array, tensor: Tensor, source: str) -> Array:
    if not (tensor.dtype.is_float or _holds(tensor, array)):
        raise InputError(
            f"{tensor.name!r} is {tensor.dtype}, which cannot hold the given {array.dtype} "
            f"values in {source}: they go {_span(array)}.",
            f"Give whole numbers that fit {tensor.dtype}.",
        )
    with np.errstate(over="ignore"):
        return array.astype(tensor.dtype.numpy)


def _ambiguous(array: Array, tensor: Tensor, source: str, possible: list[Values]) -> InputError:
    low, high = real_range(tensor)
    doubt = " or ".join(_MEANINGS[each] for each in possible)
    choices = " or ".join(f"--values {each}" for each in possible)
    return InputError(
        f"The whole numbers in {source} go {_span(array)}, "
        + (f"so they could be {doubt}. " if possible else "which is too far. ")
        + f"{tensor.name!r} is {tensor.dtype}, and stands for {low:.6g} to {high:.6g}.",
        f"Add {choices}." if possible else "Scale them, or add --values real to have them clipped.",
    )
