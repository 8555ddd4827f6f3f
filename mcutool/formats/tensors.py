"""Reads one tensor of a circle or tflite file."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mcutool.formats import schema
from mcutool.formats.files import DamageError
from mcutool.formats.schema import Format, numbers
from mcutool.ir.graph import Array, DType, Quantization, Tensor
from mcutool.ir.graph.size import check_rank


def read_tensor(
    stored: Any,
    name: str,
    is_computed: bool,
    file_format: Format,
    buffer: Callable[[int], Array | None],
) -> Tensor:
    """Data is ignored if `is_computed` says that it gets its value at run time."""
    dtype, shape = schema.dtype_of(stored.Type()), tuple(numbers(stored.ShapeAsNumpy()))
    check_rank(name, len(shape))
    signature = numbers(stored.ShapeSignatureAsNumpy())
    encoding = _encoding(stored, file_format)
    is_variable = stored.IsVariable() and not is_computed
    data = None if is_computed or is_variable else buffer(stored.Buffer())
    if data is None and not (is_computed or is_variable) and (encoding or 0 in shape):
        data = np.zeros(0, np.uint8)
    is_plain = not (encoding or dtype.is_opaque or dtype.is_packed)
    if data is not None and is_plain and data.nbytes == dtype.nbytes(math.prod(shape)):
        data = data.view(dtype.numpy).reshape(shape)
    return Tensor(
        name,
        dtype,
        shape,
        # A scale means nothing for a truth value.
        None if dtype is DType.BOOL else _quantization(stored.Quantization()),
        data,
        is_variable,
        open_axes=tuple(axis for axis, size in enumerate(signature[: len(shape)]) if size < 0),
        encoding=encoding,
    )


def _encoding(stored: Any, file_format: Format) -> str | None:
    if stored.Sparsity() is not None:
        return "sparse"
    if stored.Quantization() is not None and stored.Quantization().DetailsType():
        return "quantised in blocks or by a custom scheme"
    if file_format is Format.CIRCLE:
        return "compressed" if stored.CompressionType() else None
    return "stored in another file" if schema.has_slot(stored, schema.TENSOR_STORAGE_SLOT) else None


def _quantization(stored: Any) -> Quantization | None:
    if stored is None or not stored.ScaleLength():
        return None
    scales, zero_points = stored.ScaleAsNumpy(), numbers(stored.ZeroPointAsNumpy()) or [0]
    if len(zero_points) != len(scales):
        if len(set(zero_points)) > 1:
            raise DamageError(
                f"a tensor has {len(scales)} scales and {len(zero_points)} zero points"
            )
        zero_points = zero_points[:1]
    # The axis is checked by the operators that use it: real files get it wrong on biases.
    return Quantization.of(scales, zero_points, stored.QuantizedDimension())
