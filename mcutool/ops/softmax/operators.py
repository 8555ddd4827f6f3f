"""SOFTMAX and LOG_SOFTMAX.

The reference fixes the output's scale, and at that scale its arithmetic is followed to the last
bit. Other quantisers choose their own scales, which get more precise tables.
"""

import math
from typing import Any

import numpy as np

from mcutool.ir.graph import DType, Layer
from mcutool.ir.graph.options import SoftmaxOptions
from mcutool.ir.program import Kernel
from mcutool.ops.arguments import same_shape
from mcutool.ops.emitter import Emitter
from mcutool.ops.fixedexp import ARGUMENT_BITS
from mcutool.ops.forms import Form, Reference, uniform
from mcutool.ops.interpolation import interpolation_table
from mcutool.ops.quantization import Range, Scale, scale_and_zero
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import FixedRange
from mcutool.ops.softmax.exponentials import Exponentials, reference_reach
from mcutool.ops.softmax.kernels import (
    GAIN_BITS,
    InterpolatedSoftmax,
    LogSoftmax,
    Softmax,
    SoftmaxFloat,
)

_LONGEST_INTERPOLATED_ROW = 2**16
"""A longer one could overflow the reference's sum."""
_LOG_BITS = 30
"""Shared between the integer and fractional parts of a logarithm, in steps of the output."""


def _rows(layer: Layer, emit: Emitter) -> dict[str, Any]:
    """The fields that all the kernels have."""
    *leading, depth = layer.output.shape or (1,)
    source, result = emit.view(layer.input(0)), emit.view(layer.output)
    return {"input": source, "output": result, "rows": math.prod(leading), "depth": depth}


def _is_near(scale: float, usual: float) -> bool:
    """The reference reads an int16 scale this close to the usual one as being equal to it."""
    return math.isclose(scale, usual, rel_tol=1e-3)


@operator(
    "SOFTMAX",
    forms=(
        *uniform(DType.FLOAT32, DType.INT8, DType.INT16),
        Form((DType.INT8,), DType.INT16),
        *uniform(DType.UINT8, reference=Reference.LITERT),
    ),
    shapes=same_shape,
    note="An output scale that the reference does not have, such as 1/255, is met within a step "
    "of the formula. As in the reference, 1/32767 counts as 1/32768.",
    scales=FixedRange(0, 1),
)
def lower_softmax(layer: Layer, emit: Emitter) -> None:
    beta, rows = layer.options_as(SoftmaxOptions).beta, _rows(layer, emit)
    require(math.isfinite(beta), "its beta is not finite")
    if layer.output.dtype.is_float:
        emit(SoftmaxFloat(**rows, beta=beta, logarithmic=False))
    elif beta < 0:
        raise UnsupportedLayerError("a quantised softmax must not have a negative beta")
    else:
        emit(_quantized_softmax(layer, rows, beta * scale_and_zero(layer.input(0))[0]))


def _quantized_softmax(layer: Layer, rows: dict[str, Any], step: float) -> Kernel:
    source, result = layer.input(0).dtype, layer.output.dtype
    (scale, zero_point), (low, high) = scale_and_zero(layer.output), result.limits
    usual = 1 / (high - low + 1)
    if source is DType.INT16:
        if (
            _is_near(scale, 2**-15)
            and not zero_point
            and rows["depth"] <= _LONGEST_INTERPOLATED_ROW
        ):
            return _interpolated(rows, step)
        exponentials = Exponentials.precise(step, source)
    elif zero_point == low and (
        _is_near(scale, usual) if result is DType.INT16 else scale == usual
    ):
        scale, exponentials = usual, Exponentials.as_reference(step)
    else:
        exponentials = Exponentials.precise(step, source)
    bits = math.ceil(-math.log2(scale))
    require(bits <= GAIN_BITS, "its output scale is too small for a probability")
    return Softmax(
        **rows,
        exponentials=exponentials,
        zero_point=zero_point,
        range=Range.whole(result),
        gain=round(2.0 ** (GAIN_BITS - bits) / scale),
        output_bits=bits,
    )


def _interpolated(rows: dict[str, Any], step: float) -> InterpolatedSoftmax:
    span = 2**16 - 1
    return InterpolatedSoftmax(
        **rows,
        scale=Scale.of(step / (10 / span)),
        exponentials=interpolation_table(np.exp, 10 / span, 32767, 2 / span),
        reciprocals=interpolation_table(
            lambda x: 1 / (1 + x).astype(np.float32), 1 / span, -32768, 2 / span
        ),
    )


@operator(
    "LOG_SOFTMAX",
    forms=(
        *uniform(DType.FLOAT32, DType.INT8),
        *uniform(DType.UINT8, reference=Reference.LITERT),
        *uniform(DType.INT16, reference=Reference.FORMULA, steps=1),
    ),
    shapes=same_shape,
    note="Any output scale but an 8-bit 1/16 is met in fixed point, within a step of the formula.",
    scales=FixedRange(-255 / 16, 1 / 16),
)
def lower_log_softmax(layer: Layer, emit: Emitter) -> None:
    dtype, rows = layer.output.dtype, _rows(layer, emit)
    if dtype.is_float:
        emit(SoftmaxFloat(**rows, beta=1.0, logarithmic=True))
        return
    step, (scale, zero_point) = scale_and_zero(layer.input(0))[0], scale_and_zero(layer.output)
    (low, high), fraction_bits = dtype.limits, _LOG_BITS - 8 * dtype.nbytes()
    fine_steps = 2**fraction_bits / scale
    if dtype is not DType.INT16 and (scale, zero_point) == (1 / 16, high):
        exponentials, reach = Exponentials.as_reference(step), reference_reach(step)
    else:
        exponentials, reach = Exponentials.precise(step, dtype), high - low
    emit(
        LogSoftmax(
            **rows,
            exponentials=exponentials,
            zero_point=zero_point,
            range=Range.whole(dtype),
            # At the cap, a distance of one already gives the least output.
            distance_scale=Scale.of(min(step * fine_steps, 2**_LOG_BITS - 1)),
            log_scale=Scale.of(fine_steps / 2**ARGUMENT_BITS),
            fraction_bits=fraction_bits,
            reach=reach,
        )
    )
