"""CUMSUM. Its kernels store every partial sum, where a reduction stores the last."""

from typing import Any

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape
from mcutool.ir.graph.options import CumsumOptions
from mcutool.ir.program import Context
from mcutool.ops.bounds import Bounds
from mcutool.ops.emitter import Emitter
from mcutool.ops.fixedpoint import rounding_shift, wrap
from mcutool.ops.forms import INDEX, QUANTIZED, Reference, uniform
from mcutool.ops.quantization import Scale, scale_ratio
from mcutool.ops.reduce.groups import Groups, MappingKernel, constant_axis
from mcutool.ops.reduce.rescaling import Rescaling
from mcutool.ops.refusal import require
from mcutool.ops.registry import operator

_FRACTION_BITS = 19
"""Kept by the first of the reference's two roundings."""


class Cumulative(MappingKernel):
    """Groups lie along one axis."""

    source = "kernels/cumulative.h"

    exclusive: bool
    reverse: bool

    def partial_sums(self, rows: Array) -> Array:
        order = -1 if self.reverse else 1
        sums = np.cumsum(np.pad(rows[:, ::order], [(0, 0), (1, 0)]), axis=1)
        return (sums[:, :-1] if self.exclusive else sums[:, 1:])[:, ::order]


class CumulativeSum(Cumulative):
    """On floats, or on plain integers, which wrap."""

    def simulate(self, context: Context) -> None:
        wide = np.float64 if self.input.dtype.is_float else np.int64
        self.write(context, self.partial_sums(self.rows(context).astype(wide)))


class QuantizedCumulativeSum(Cumulative):
    rescaling: Rescaling

    def simulate(self, context: Context) -> None:
        to, places = self.rescaling, 31 - _FRACTION_BITS
        sums = wrap(self.partial_sums(to.centre(self.rows(context))))
        fine = (sums * to.scale.multiplier + 2 ** (places - 1)) >> places
        steps = rounding_shift(fine, _FRACTION_BITS - to.scale.shift)
        self.write(context, to.range.apply(steps + to.zero_point))

    def overflow(self) -> str | None:
        terms = Bounds.of(self.input, self.rescaling.input_zero_point)
        return terms.summed(self.groups.size - self.exclusive).overflow()


def _shapes(layer: Layer) -> list[Shape]:
    constant_axis(layer)
    return [layer.input(0).shape]


@operator(
    "CUMSUM",
    forms=(
        *uniform(DType.FLOAT32, DType.INT8, then=(INDEX,)),
        *uniform(DType.INT32, DType.INT64, then=(INDEX,), reference=Reference.LITERT),
        *uniform(DType.UINT8, DType.INT16, then=(INDEX,), reference=Reference.FORMULA, steps=1),
    ),
    shapes=_shapes,
    note="Quantised sums round twice. They start from zero and go past 4095 steps, where TFLite "
    "Micro starts from minus the input's zero point and overflows.",
)
def lower_cumulative_sum(layer: Layer, emit: Emitter) -> None:
    source, options = emit.view(layer.input(0)), layer.options_as(CumsumOptions)
    common: dict[str, Any] = {
        "input": source,
        "output": emit.view(layer.output),
        "groups": Groups.of(source.shape, [constant_axis(layer)]),
        "exclusive": options.exclusive,
        "reverse": options.reverse,
    }
    if source.dtype not in QUANTIZED:
        emit(CumulativeSum(**common))
        return
    scale = Scale.of(scale_ratio(layer))
    require(scale.shift < _FRACTION_BITS, "its output scale is too small beside its input scale")
    emit(QuantizedCumulativeSum(**common, rescaling=Rescaling.of(layer, scale)))
