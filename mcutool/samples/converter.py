"""Turns real values, pixels and quantised integers into a tensor's own type."""

from collections.abc import Sequence
from types import EllipsisType

import numpy as np

from mcutool.ir.graph import Array, DType, Tensor
from mcutool.options.preprocessing import WHITE, Preprocessing, Values
from mcutool.samples.notes import Notes
from mcutool.samples.shapes import picture_layout, picture_layouts
from mcutool.samples.values import real_range
from mcutool.support.errors import InputError

_MEANINGS = {"real": "real values", "quantized": "already quantised", "pixels": "pixels"}
_USUAL_PIXEL_RANGES = ((0, 1), (-1, 1), (0, 255), (-128, 127))
_LEAST_PICTURE_SIDE = 8
"""A narrower table of whole numbers is more likely a sensor's channels."""
_VALUES_AT_ONCE = 1 << 16
"""Quantising takes several float64 arrays, so many samples go a few at a time."""


def _holds(tensor: Tensor, array: Array) -> bool:
    low, high = (0, 1) if tensor.dtype is DType.BOOL else tensor.dtype.limits
    is_whole = array.dtype.kind != "f" or np.array_equal(array, np.rint(array))
    return is_whole and low <= array.min().item() and array.max().item() <= high


def _span(array: Array) -> str:
    return f"from {array.min().item():.6g} to {array.max().item():.6g}"


def _could_be_pixels(array: Array, tensor: Tensor) -> bool:
    is_bytes = array.min() >= 0 and array.max() <= WHITE and np.array_equal(array, np.rint(array))
    return bool(picture_layouts(tensor) and is_bytes)


def possible_meanings(array: Array, tensor: Tensor) -> list[Values]:
    """What numbers that are not in the tensor's own type could be."""
    if array.dtype.kind == "f" or not (tensor.is_quantized or tensor.dtype.is_float):
        return ["real"]
    if tensor.dtype.is_float:
        sides = [min(sizes[:2]) for sizes in picture_layouts(tensor).values()]
        is_picture = array.dtype == np.uint8 or max(sides, default=0) >= _LEAST_PICTURE_SIDE
        return ["pixels" if is_picture and _could_be_pixels(array, tensor) else "real"]
    low, high = real_range(tensor)
    # Real data often passes the range that a model was calibrated on, but not by this much.
    margin = (high - low) / 2
    possible: dict[Values, bool] = {
        "real": bool(low - margin <= array.min() and array.max() <= high + margin),
        "quantized": _holds(tensor, array),
        "pixels": _could_be_pixels(array, tensor),
    }
    return [meaning for meaning, is_possible in possible.items() if is_possible]


def _plain_pixel_range(tensor: Tensor) -> tuple[float, float] | None:
    """The real values of black and white, if the tensor leaves no doubt about them."""
    if tensor.dtype.is_float or tensor.dtype is DType.BOOL:
        return None if tensor.dtype.is_float else (0, 1)
    low, high = real_range(tensor)
    if tensor.dtype.numpy.itemsize > 1:
        # Wider types are quantised symmetrically, so 0 to 1 and -1 to 1 look the same.
        return (0, WHITE) if not tensor.is_quantized or round(high) == WHITE else None
    for black, white in _USUAL_PIXEL_RANGES:
        span = white - black
        # A range that is a step wider than -1 to 1 is symmetric too.
        if max(abs(low - black), abs(high - white)) < span / 100 and high - low < span * 1.001:
            return low, high
    return None


class Converter:
    """Converts the samples of one tensor, which all get the same meaning."""

    def __init__(
        self,
        tensor: Tensor,
        options: Preprocessing,
        notes: Notes,
        expects_pixels: bool,
        whole_numbers: Values | None = None,
    ) -> None:
        self.tensor, self.options = tensor, options
        self.whole_numbers = whole_numbers
        """What they last meant, in a type other than the tensor's."""
        self._remembered = whole_numbers
        self._notes = notes
        self._expects_pixels = expects_pixels
        self._pixel_range = options.pixel_range or (
            (0, 1) if options.scales_pixels else _plain_pixel_range(tensor)
        )
        self._first: tuple[Values, str] | None = None

    def numbers(self, array: Array, source: str) -> Array:
        """For an array or a table, which does not say what its numbers are."""
        if not array.size:
            return array.astype(self.tensor.dtype.numpy)
        meaning = self.options.values or self._infer(array, source)
        if array.dtype.kind in "iu" and array.dtype != self.tensor.dtype.numpy:
            self.whole_numbers = meaning
        if meaning == "quantized":
            return _exactly(array, self.tensor, source)
        if meaning == "real":
            return self.real(array, source)
        if array.min() < 0 or array.max() > WHITE:
            raise InputError(
                f"The numbers in {source} go {_span(array)}, so they are not pixels.",
                f"Give pixels from 0 to {WHITE}, or choose other --values.",
            )
        return self.pixels(array / WHITE, source)

    def real(self, array: Array, source: str) -> Array:
        tensor = self.tensor
        if not tensor.is_quantized:
            return _exactly(array, tensor, source)
        if not np.isfinite(array).all():
            raise InputError(
                f"There is a NaN or an infinity in {source}, and {tensor.name!r} is an integer.",
                "Replace it with a number.",
            )
        scale, zero_point = tensor.scales_and_zeros()
        integers, clipped, far = _saturate(array, tensor)
        if clipped:
            least, most = real_range(tensor)
            clipping = (
                f"{tensor.name!r} holds {least:.6g} to {most:.6g}, which clips {clipped:,} of "
                f"{array.size:,} values in {source}. They go {_span(array)}."
            )
            # Zeros fit at any scale, so a black background must not hide a wrong one.
            is_far = 2 * far > np.count_nonzero(array)
            if (2 * clipped > array.size or is_far) and self.options.values != "real":
                raise InputError(
                    clipping,
                    "Scale them as in training, or check --pixel-range. Add --values quantized or "
                    "pixels if that is what they are, or --values real to have them clipped.",
                )
            self._notes.say(clipping)
        self._notes.say(
            f"{tensor.name!r}: real values are quantised to {tensor.dtype} "
            f"as round(real / {scale.flat[0]:.6g}) + ({zero_point.flat[0]})."
        )
        return integers

    def pixels(self, brightness: Array, source: str) -> Array:
        """`brightness` goes from 0 to 1."""
        tensor, options = self.tensor, self.options
        if self._pixel_range is None:
            raise InputError(
                f"The model does not say which values {tensor.name!r} takes for black and white, "
                f"so the pixels in {source} cannot be scaled.",
                "Add the range of its training, such as --pixel-range 0,1 or -1,1 or 0,255. "
                "For numbers that need no scaling, give floats or add --values real.",
            )
        black, white = self._pixel_range
        self._notes.say(
            f"{tensor.name!r}: black is {black:.6g} and white is {white:.6g} (--pixel-range)"
            + (f", less {list(options.mean)}" if options.mean else "")
            + (f", divided by {list(options.std)}." if options.std else ".")
        )
        real = self._real_pixels(brightness)
        is_plain_integer = not (tensor.dtype.is_float or tensor.is_quantized)
        return self.real(np.rint(real) if is_plain_integer else real, source)

    def _real_pixels(self, brightness: Array) -> Array:
        black, white = self._pixel_range or (np.nan, np.nan)
        mean = self._by_channel(self.options.mean or (0,))
        std = self._by_channel(self.options.std or (1,))
        return np.asarray((black + brightness * (white - black) - mean) / std)

    def _by_channel(self, numbers: tuple[float, ...]) -> Array:
        if len(set(numbers)) == 1:
            return np.array(numbers[0])
        tensor = self.tensor
        layout, (_, _, channels) = picture_layout(tensor, self.options.layout)
        if len(numbers) != channels:
            raise InputError(
                f"{list(numbers)} does not suit {tensor.name!r}, which is {tensor.describe()}.",
                f"Give --mean and --std one number, or {channels}: one for each channel.",
            )
        return np.reshape(numbers, (-1, 1, 1) if layout == "nchw" else -1)

    def _infer(self, array: Array, source: str) -> Values:
        is_own_type = array.dtype.newbyteorder("=") == self.tensor.dtype.numpy
        if self._expects_pixels and array.dtype.kind in "iu" and not is_own_type:
            return "pixels"
        possible: list[Values] = (
            ["quantized"] if is_own_type else possible_meanings(array, self.tensor)
        )
        if self._remembered and array.dtype.kind in "iu" and not is_own_type:
            possible = [self._remembered] if self._remembered in possible else possible
        if self._expects_pixels and _could_be_pixels(array, self.tensor) and array.max() > 1:
            possible.append("pixels")
        if not possible or not all(self._alike(array, possible[0], each) for each in possible):
            raise _ambiguous(array, self.tensor, source, possible)
        meaning = possible[0]
        if is_own_type:
            return meaning
        earlier, where = self._first = self._first or (meaning, source)
        if not self._alike(array, meaning, earlier):
            raise InputError(
                f"The numbers in {source} seem to be {_MEANINGS[meaning]}, "
                f"and those in {where} {_MEANINGS[earlier]}.",
                "Say which they all are with --values, or run the files apart.",
            )
        if meaning != "real":
            self._notes.say(
                f"{self.tensor.name!r}: whole numbers are taken as {_MEANINGS[meaning]} (--values)."
            )
        return meaning

    def _alike(self, array: Array, first: Values, second: Values) -> bool:
        """Whether two meanings give the model the same input."""

        def result(meaning: Values) -> Array:
            real = self._real_pixels(array / WHITE) if meaning == "pixels" else array
            is_final = meaning == "quantized" or not self.tensor.is_quantized
            return real if is_final else _quantize(real, self.tensor)

        return first == second or np.allclose(result(first), result(second))


def _quantize(array: Array, tensor: Tensor) -> Array:
    with np.errstate(over="ignore"):
        return tensor.quantize(array.astype(np.float32))


def _saturate(array: Array, tensor: Tensor) -> tuple[Array, int, int]:
    """The tensor's integers, how many were clipped, and how many by more than the whole range."""
    integers, clipped, far = np.empty(array.shape, tensor.dtype.numpy), 0, 0
    low, high = tensor.dtype.limits
    parts: Sequence[slice | EllipsisType] = [...]
    if array.ndim > tensor.rank:
        step = _VALUES_AT_ONCE // max(tensor.size, 1) + 1
        parts = [slice(start, start + step) for start in range(0, len(array), step)]
    for part in parts:
        steps = _quantize(array[part], tensor)
        integers[part], excess = steps.clip(low, high), np.maximum(low - steps, steps - high)
        # A range such as -1 to 1 often has one end a step outside the type.
        clipped += int(np.count_nonzero(excess > 1))
        far += int(np.count_nonzero(excess > high - low))
    return integers, clipped, far


def _exactly(array: Array, tensor: Tensor, source: str) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        result = array.astype(tensor.dtype.numpy)
    is_float = tensor.dtype.is_float
    if (np.isinf(result) != np.isinf(array)).any() if is_float else not _holds(tensor, array):
        raise InputError(
            f"{tensor.name!r} is {tensor.dtype}, which cannot hold the given {array.dtype} "
            f"values in {source}: they go {_span(array)}.",
            f"Give {'' if is_float else 'whole '}numbers that fit {tensor.dtype}.",
        )
    return result


def _ambiguous(array: Array, tensor: Tensor, source: str, possible: list[Values]) -> InputError:
    if not tensor.is_quantized:
        possible = ["real", "pixels"]
    doubt = " or ".join(_MEANINGS[each] for each in possible)
    choices = " or ".join(f"--values {each}" for each in possible)
    ends = " to ".join(f"{end:.6g}" for end in real_range(tensor)) if tensor.is_quantized else ""
    return InputError(
        f"The whole numbers in {source} go {_span(array)}, "
        + (f"so they could be {doubt}. " if possible else "which is too far. ")
        + f"{tensor.name!r} is {tensor.dtype}{ends and f', and stands for {ends}'}.",
        f"Add {choices}." if possible else "Scale them, or add --values real to have them clipped.",
    )
