"""The types that callers give to tensors, and constants of those types."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from mcutool.frontend.arguments import choice, numbers
from mcutool.ir.graph import Array, DType, Quantization, Shape, Tensor
from mcutool.ops.forms import STORABLE
from mcutool.support.errors import UsageError

_QUANTIZABLE = (DType.INT8, DType.UINT8, DType.INT16, DType.INT4, DType.INT32, DType.INT64)
_PLAIN = (*STORABLE, DType.FLOAT16, DType.RESOURCE)


@dataclass(frozen=True)
class Quantized:
    """A type of integers that stand for real values: real = scale * (integer - zero point).

    Weights may have a scale and a zero point for each index of `axis`.
    """

    scale: float | Sequence[float] | Array
    zero_point: int | Sequence[int] | Array = 0
    _: KW_ONLY
    dtype: Literal["int8", "uint8", "int16", "int4", "int32", "int64"] = "int8"
    axis: int = 0


Type = str | Quantized


def typed(kind: Type, shape: Shape = ()) -> Tensor:
    """A nameless tensor of this type."""
    if not isinstance(kind, Quantized):
        return Tensor("", DType(choice("dtype", kind, _PLAIN)), shape)
    dtype = DType(choice("dtype", kind.dtype, _QUANTIZABLE))
    scales, zeros = numbers("scale", kind.scale).ravel(), numbers("zero point", kind.zero_point)
    limits, (low, high) = np.finfo(np.float32), dtype.limits
    if not (scales.size and np.all((scales >= limits.tiny) & (scales <= limits.max))):
        raise UsageError(f"{kind.scale} cannot be a scale.", "Give a positive, finite float32.")
    if zeros.size not in (1, scales.size) or np.any(
        (zeros < low) | (zeros > high) | (zeros % 1 > 0)
    ):
        raise UsageError(
            f"{kind.zero_point} cannot be the zero point.",
            f"Give a whole number from {low} to {high}, or one for each scale.",
        )
    axis = kind.axis + len(shape) if kind.axis < 0 else kind.axis
    if scales.size > 1 and not (0 <= axis < len(shape) and shape[axis] == scales.size):
        raise UsageError(
            f"There are {scales.size} scales, which is not the size of axis {kind.axis}.",
            "Give one scale or, for weights, set `axis` to that of the output channels.",
        )
    return Tensor("", dtype, shape, Quantization.of(scales, zeros.astype(int).ravel(), axis))


def type_of(tensor: Tensor) -> Type:
    found = tensor.quantization
    if found is None or tensor.dtype not in _QUANTIZABLE:
        return tensor.dtype.value
    if found.per_channel:
        return Quantized(found.scales, found.zero_points, dtype=tensor.dtype.value, axis=found.axis)  # type: ignore[arg-type]
    return Quantized(found.scales[0], found.zero_points[0], dtype=tensor.dtype.value)  # type: ignore[arg-type]


def is_quantized(tensor: Tensor) -> bool:
    return isinstance(type_of(tensor), Quantized)


def holding(stored: ArrayLike, like: Tensor) -> Tensor:
    """A constant of the type of `like`, with these very elements."""
    return Tensor("", like.dtype, (), like.quantization).with_values(stored)


def indices(values: ArrayLike) -> Tensor:
    return holding(values, typed("int32"))


def constant(given: ArrayLike, kind: Type | None = None) -> Tensor:
    """Floats are real values, and are rounded to a quantised type. Integers are stored as given."""
    values = numbers("constant", given)
    like = typed(
        kind or {"f": "float32", "b": "bool"}.get(values.dtype.kind, "int32"), values.shape
    )
    if like.quantization and values.dtype.kind == "f":
        values = like.quantize(values.astype(np.float64))
    if not like.dtype.is_float:
        is_integer = like.dtype in _QUANTIZABLE
        low, high = like.dtype.limits if is_integer else (0, 1)
        if np.any((values < low) | (values > high)) or np.any(values % 1):
            raise UsageError(
                f"A constant does not fit in {like.dtype}: it would have to hold "
                f"{values.min():g} to {values.max():g}, as whole numbers.",
                "Give it a wider type or a larger scale.",
            )
    return holding(values, like)


def operand_for(given: ArrayLike, other: Tensor) -> Tensor:
    """Real values in the type of `other`. If that is quantised, they get a scale of their own."""
    kind = type_of(other)
    if not isinstance(kind, Quantized):
        return constant(given, kind)
    reals = numbers("constant", given).astype(np.float64)
    return constant(reals, symmetric(np.abs(reals).max(initial=0), kind))


def symmetric(largest: Array | float, like: Quantized) -> Quantized:
    """The type that just holds magnitudes up to `largest`."""
    low, high = DType(like.dtype).limits
    zero = (low + high + 1) // 2
    scale = np.where(largest, largest, 1) / (high - zero)
    return replace(like, scale=np.maximum(scale, np.finfo(np.float32).tiny), zero_point=zero)
