"""Operators that are a straight line on each side of zero: the rectifiers, ABS and NEG.

On quantised integers they are one rescaling with two factors, which requantising shares. Plain
integers and bools have no scale, and wrap instead of saturating, so they have their own kernel.
"""

import enum

import numpy as np

from mcutool.ir.graph import Array, DType, Layer
from mcutool.ir.graph.options import Activation, LeakyReluOptions
from mcutool.ir.program import Struct
from mcutool.ir.program.struct import Fixed, Level
from mcutool.ops.bounds import Bounds
from mcutool.ops.emitter import Emitter
from mcutool.ops.fixedpoint import rescale, wrap
from mcutool.ops.forms import QUANTIZED, Form, Reference, uniform
from mcutool.ops.quantization import (
    Range,
    Scale,
    require_same_quantization,
    scale_and_zero,
    scale_ratio,
)
from mcutool.ops.scale_rules import SAME_AS_INPUT
from mcutool.ops.unary.floats import Curve, MapFloat
from mcutool.ops.unary.mapping import MapKernel, unary_operator
from mcutool.ops.unary.tables import emit_lookup


class Ramp(Struct):
    input_zero_point: Level
    above: Scale
    below: Scale
    below_sign: int
    """Applied after `below`, which rounds differently from a negative factor."""
    output_zero_point: Level
    range: Range
    negates_above: Fixed[bool] = False
    negates_below: Fixed[bool] = False
    """Whether each factor is negative. A scale is only its size, as a blob's bounds require."""

    def apply(self, values: Array) -> Array:
        centred = wrap(values.astype(np.int64) - self.input_zero_point)
        above, below = (
            rescale(centred, -scale.multiplier if negates else scale.multiplier, scale.shift)
            for scale, negates in (
                (self.above, self.negates_above),
                (self.below, self.negates_below),
            )
        )
        scaled = np.where(centred < 0, self.below_sign * below, above)
        return self.range.apply(wrap(scaled + self.output_zero_point))

    def overflow(self, taken: DType) -> str | None:
        """How an input of that type could wrap, if one could."""
        low, high = (limit - self.input_zero_point for limit in taken.limits)
        sides = (Bounds.between(0, high), self.above), (Bounds.between(low, 0), self.below)
        found = (side.overflow(s.multiplier, s.shift, "an input") for side, s in sides)
        return next(filter(None, found), None)


class MapRamp(MapKernel):
    ramp: Ramp

    def apply(self, values: Array) -> Array:
        return self.ramp.apply(values)

    def overflow(self) -> str | None:
        return self.ramp.overflow(self.input.dtype)


def emit_ramp(
    layer: Layer,
    emit: Emitter,
    above: float,
    below: float,
    below_sign: int = 1,
    activation: Activation = Activation.NONE,
) -> None:
    """The factors are in steps of the output for each step of the input."""
    source, result = layer.input(0), layer.output
    ramp = Ramp(
        input_zero_point=scale_and_zero(source)[1],
        above=Scale.of(abs(above)),
        below=Scale.of(abs(below)),
        below_sign=below_sign,
        output_zero_point=scale_and_zero(result)[1],
        range=Range.of(activation, result),
        negates_above=above < 0,
        negates_below=below < 0,
    )
    if source.dtype.nbytes() == result.dtype.nbytes() == 1:
        emit_lookup(layer, emit, ramp.apply, ramp.overflow(source.dtype))
    else:
        emit(MapRamp.over(layer, emit, ramp=ramp))


class IntegerMap(enum.Enum):
    ABS = enum.auto()
    NEG = enum.auto()
    SQUARE = enum.auto()
    NOT = enum.auto()


class MapInteger(MapKernel):
    function: Fixed[IntegerMap]

    def apply(self, values: Array) -> Array:
        functions = {
            IntegerMap.ABS: np.abs,
            IntegerMap.NEG: np.negative,
            IntegerMap.SQUARE: np.square,
            IntegerMap.NOT: np.logical_not,
        }
        return np.asarray(functions[self.function](values))


def is_plain_integer(layer: Layer) -> bool:
    tensors = layer.input(0), layer.output
    return not layer.output.dtype.is_float and all(t.quantization is None for t in tensors)


_SIGNED = (DType.FLOAT32, DType.INT8, DType.INT16)
_RECTIFIER_FORMS = (*uniform(*_SIGNED), *uniform(DType.UINT8, reference=Reference.LITERT))


@unary_operator("RELU", *_RECTIFIER_FORMS, scales=SAME_AS_INPUT)
@unary_operator(
    "RELU6",
    *_RECTIFIER_FORMS,
    note="If the output has another scale than the input, it is rescaled as in LiteRT. "
    "TFLite Micro ignores that scale.",
    scales=SAME_AS_INPUT,
)
@unary_operator(
    "RELU_N1_TO_1",
    *uniform(DType.FLOAT32, DType.INT8, DType.UINT8, reference=Reference.LITERT),
    *uniform(DType.INT16, reference=Reference.FORMULA, steps=1),
    note="int16 rounds twice, as RELU does.",
    scales=SAME_AS_INPUT,
)
def lower_rectifier(layer: Layer, emit: Emitter) -> None:
    if layer.output.dtype.is_float:
        emit(MapFloat.over(layer, emit, curve=Curve[layer.kind]))
    else:
        emit_ramp(
            layer, emit, scale_ratio(layer), scale_ratio(layer), activation=Activation[layer.kind]
        )


@unary_operator("LEAKY_RELU", *_RECTIFIER_FORMS)
def lower_leaky_relu(layer: Layer, emit: Emitter) -> None:
    slope = float(np.float32(layer.options_as(LeakyReluOptions).alpha))  # as a file stores it
    if layer.output.dtype.is_float:
        emit(MapFloat.over(layer, emit, curve=Curve.LEAKY_RELU, slope=slope))
    else:
        emit_ramp(
            layer, emit, scale_ratio(layer), scale_ratio(layer, abs(slope)), -1 if slope < 0 else 1
        )


_SIGN_NOTE = "Integers without a scale wrap. Quantised ones round twice when rescaled."


@unary_operator(
    "ABS",
    *uniform(*_SIGNED),
    *uniform(DType.INT32, reference=Reference.LITERT),
    *uniform(DType.UINT8, reference=Reference.FORMULA, steps=1),
    *uniform(DType.INT64, reference=Reference.FORMULA),
    note=_SIGN_NOTE,
)
@unary_operator(
    "NEG",
    *uniform(DType.FLOAT32),
    *uniform(DType.INT32, DType.INT64, reference=Reference.LITERT),
    *uniform(*QUANTIZED, reference=Reference.FORMULA, steps=1),
    note=f"{_SIGN_NOTE} LiteRT ignores their scales and zero points.",
)
def lower_sign_change(layer: Layer, emit: Emitter) -> None:
    if layer.output.dtype.is_float:
        emit(MapFloat.over(layer, emit, curve=Curve[layer.kind]))
    elif is_plain_integer(layer) or layer.output.dtype is DType.INT64:
        require_same_quantization(layer.input(0), layer.output)
        emit(MapInteger.over(layer, emit, function=IntegerMap[layer.kind]))
    else:
        factor = scale_ratio(layer)
        emit_ramp(layer, emit, factor if layer.kind == "ABS" else -factor, -factor)


@unary_operator("LOGICAL_NOT", Form((DType.BOOL,), DType.BOOL))
def lower_logical_not(layer: Layer, emit: Emitter) -> None:
    emit(MapInteger.over(layer, emit, function=IntegerMap.NOT))
