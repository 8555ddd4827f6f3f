"""Operators that apply a curve, such as TANH or SQRT.

A quantised one follows the reference's own arithmetic wherever that is right for its scales and
zero points. For all others, its table comes from the curve's formula.
"""

import math
from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import Array, DType, Layer
from mcutool.ir.graph.options import GeluOptions
from mcutool.ir.graph.rounding import round_away
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, Reference, uniform
from mcutool.ops.interpolation import interpolation_table
from mcutool.ops.quantization import scale_and_zero
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.scale_rules import FixedRange
from mcutool.ops.sigmoid import Sigmoid
from mcutool.ops.unary import recipes
from mcutool.ops.unary.floats import Curve, MapFloat
from mcutool.ops.unary.mapping import unary_operator
from mcutool.ops.unary.polyline import EVERY_INT16, emit_polyline
from mcutool.ops.unary.ramps import IntegerMap, MapInteger, is_plain_integer
from mcutool.ops.unary.roots import MapRoot, emit_sign_check, truncated_root
from mcutool.ops.unary.tables import MapInterpolated, MapSigmoid, emit_lookup

_INTERPOLATED = (Curve.EXP, Curve.GELU, Curve.GELU_TANH, Curve.LOG, Curve.RSQRT)
"""The curves that LiteRT interpolates for int16."""
_SIGMOID_INT8_OUTPUTS = {Curve.LOGISTIC: (-8, -128), Curve.TANH: (-7, 0)}
"""The scale, as a power of two, and the zero point that the reference assumes."""


def _is_near_power_of_two(scale: float, exponent: int) -> bool:
    return abs(math.log2(scale) - exponent) < 1e-3


@dataclass(frozen=True)
class _QuantizedCurve:
    curve: Curve
    dtype: DType
    scale: float
    zero_point: int
    output_scale: float
    output_zero_point: int

    def reals(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return (values - self.zero_point).astype(np.float32) * np.float32(self.scale)

    def unrounded(self, values: Array) -> Array:
        """The formula's outputs. Where it has none, as for a negative logarithm, the least."""
        steps = self.curve.exact(self.reals(values)) / self.output_scale
        return np.where(np.isnan(steps), -np.inf, steps) + self.output_zero_point

    def byte_results(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            steps = self._byte_steps(values)
        return np.where(np.isnan(steps), -np.inf, steps) + self.output_zero_point

    def _byte_steps(self, values: Array) -> Array:
        curve, centred = self.curve, values - self.zero_point
        scale, output_scale = self.scale, self.output_scale
        if curve is Curve.HARD_SWISH and scale < 128 * output_scale:
            return recipes.hard_swish(centred, scale, output_scale)
        if self.dtype is DType.INT8:
            if curve is Curve.RSQRT and 2**-30 < math.sqrt(scale) * output_scale < 2**10:
                return recipes.rsqrt(centred, scale, output_scale)
            if curve is Curve.SQRT:
                return truncated_root(centred, scale, output_scale)
            usual = _SIGMOID_INT8_OUTPUTS.get(curve)
            if usual and self._gives(*usual) and 2**-28 <= scale < 8:
                return recipes.sigmoid_int8(curve, centred, scale)
        results = recipes.in_float32(curve, self.reals(values))
        return round_away(results * (1 / np.float32(output_scale)))

    def _gives(self, exponent: int, zero_point: int) -> bool:
        near = _is_near_power_of_two(self.output_scale, exponent)
        return near and self.output_zero_point == zero_point

    def sigmoid(self) -> Sigmoid | None:
        """The reference's int16 LOGISTIC or TANH, if it serves."""
        if self.curve not in _SIGMOID_INT8_OUTPUTS or self.zero_point or not self._gives(-15, 0):
            return None
        for exponent in (-12, -11) if self.curve is Curve.TANH else (-12,):
            if _is_near_power_of_two(self.scale, exponent):
                return Sigmoid.of(2.0**exponent)
        sigmoid = Sigmoid.of(self.scale)
        return sigmoid if sigmoid.multiplier < 2**15 else None

    def interpolated(self) -> Array | None:
        """The reference's int16 table, if it has one."""
        if self.curve not in _INTERPOLATED or self.zero_point or self.output_zero_point:
            return None
        return interpolation_table(self._with_limit_below_zero, self.scale, 0, self.output_scale)

    def _with_limit_below_zero(self, x: Array) -> Array:
        results = recipes.in_float32(self.curve, x)
        if self.curve not in (Curve.LOG, Curve.RSQRT):
            return results
        least, greatest = self.dtype.limits
        limit = least if self.curve is Curve.LOG else greatest
        return np.where(x > 0, results, limit * self.output_scale)


def _emit_curve(layer: Layer, emit: Emitter, curve: Curve) -> None:
    source, dtype = layer.input(0), layer.output.dtype
    if dtype.is_float:
        emit(MapFloat.over(layer, emit, curve=curve))
        return
    quantized = _QuantizedCurve(
        curve, dtype, *scale_and_zero(source), *scale_and_zero(layer.output)
    )
    if curve in (Curve.SQRT, Curve.RSQRT):
        emit_sign_check(source, emit)
    if dtype is not DType.INT16:
        emit_lookup(layer, emit, quantized.byte_results)
    elif curve is Curve.SQRT and not quantized.zero_point and not quantized.output_zero_point:
        emit(MapRoot.over(layer, emit, scale=quantized.scale, output_scale=quantized.output_scale))
    elif sigmoid := quantized.sigmoid():
        emit(MapSigmoid.over(layer, emit, is_tanh=curve is Curve.TANH, sigmoid=sigmoid))
    elif (table := quantized.interpolated()) is not None:
        emit(MapInterpolated.over(layer, emit, table=table))
    else:
        emit_polyline(layer, emit, quantized.unrounded(EVERY_INT16))


def _forms(*references: Reference) -> list[Form]:
    """From the references for float32, int8, uint8 and int16."""
    dtypes = DType.FLOAT32, DType.INT8, DType.UINT8, DType.INT16
    return [
        Form((dtype,), dtype, reference, steps=int(reference is _FORMULA and dtype is DType.INT16))
        for dtype, reference in zip(dtypes, references, strict=True)
    ]


_TFLM, _LITERT, _FORMULA = Reference.TFLM, Reference.LITERT, Reference.FORMULA
_FLOAT_ONLY_IN_TFLM = _forms(_TFLM, _FORMULA, _FORMULA, _FORMULA)
_PIECES = "int16 is interpolated, to less than a step from the exact value."
_SIGMOID = "An output scale or zero point other than the usual one is honoured, by the formula."
_ROOT = "A quantised input below zero stops the model with a status."


@unary_operator("CEIL", *_FLOAT_ONLY_IN_TFLM, note=_PIECES)
@unary_operator("COS", *_FLOAT_ONLY_IN_TFLM, note=_PIECES)
@unary_operator("ELU", *_forms(_TFLM, _TFLM, _FORMULA, _FORMULA), note=_PIECES)
@unary_operator("EXP", *_forms(_TFLM, _LITERT, _FORMULA, _LITERT))
@unary_operator("FLOOR", *_FLOAT_ONLY_IN_TFLM, note=_PIECES)
@unary_operator("HARD_SWISH", *_forms(_TFLM, _TFLM, _LITERT, _FORMULA), note=_PIECES)
@unary_operator(
    "LOG",
    *_forms(_TFLM, _LITERT, _FORMULA, _LITERT),
    note="A quantised input of zero or less gives the least output.",
)
@unary_operator(
    "LOGISTIC", *_forms(_TFLM, _TFLM, _LITERT, _TFLM), note=_SIGMOID, scales=FixedRange(0, 1)
)
@unary_operator("ROUND", *_FLOAT_ONLY_IN_TFLM, note=f"Halves go to the even neighbour. {_PIECES}")
@unary_operator("RSQRT", *_forms(_TFLM, _TFLM, _FORMULA, _LITERT), note=_ROOT)
@unary_operator("SIN", *_FLOAT_ONLY_IN_TFLM, note=_PIECES)
@unary_operator(
    "SQRT",
    *_forms(_TFLM, _LITERT, _FORMULA, _LITERT),
    note=f"int8 and int16 round down, as in LiteRT. {_ROOT}",
)
@unary_operator(
    "TANH", *_forms(_TFLM, _TFLM, _LITERT, _TFLM), note=_SIGMOID, scales=FixedRange(-1, 1)
)
def lower_curve(layer: Layer, emit: Emitter) -> None:
    _emit_curve(layer, emit, Curve[layer.kind])


@unary_operator(
    "GELU",
    *uniform(DType.FLOAT32, DType.INT8, DType.UINT8, reference=_LITERT),
    *uniform(DType.INT16, reference=_LITERT, steps=1),
    note="LiteRT's int16 table depends on the last bit of its maths library.",
)
def lower_gelu(layer: Layer, emit: Emitter) -> None:
    approximate = layer.options_as(GeluOptions).approximate
    _emit_curve(layer, emit, Curve.GELU_TANH if approximate else Curve.GELU)


@unary_operator(
    "SQUARE",
    *_FLOAT_ONLY_IN_TFLM,
    *uniform(DType.INT32, DType.INT64, reference=_FORMULA),
    note=f"Integers without a scale wrap. {_PIECES}",
)
def lower_square(layer: Layer, emit: Emitter) -> None:
    if is_plain_integer(layer):
        emit(MapInteger.over(layer, emit, function=IntegerMap.SQUARE))
    elif layer.output.dtype in (DType.INT32, DType.INT64):
        raise UnsupportedLayerError(f"it takes {layer.output.dtype} only without a scale")
    else:
        _emit_curve(layer, emit, Curve.SQUARE)
