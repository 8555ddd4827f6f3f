"""The parameters that take a quantised input to the scale of a quantised output."""

import numpy as np

from mcutool.ir.graph import Array, Layer
from mcutool.ir.program import Struct, View
from mcutool.ir.program.struct import Level
from mcutool.ops.bounds import Bounds
from mcutool.ops.fixedpoint import wrap
from mcutool.ops.quantization import Range, Scale, scale_and_zero


class Rescaling(Struct):
    input_zero_point: Level
    scale: Scale
    """Each kernel applies it in its own way."""
    zero_point: Level
    range: Range

    @classmethod
    def of(cls, layer: Layer, scale: Scale) -> "Rescaling":
        return cls(
            input_zero_point=scale_and_zero(layer.input(0))[1],
            scale=scale,
            zero_point=scale_and_zero(layer.output)[1],
            range=Range.whole(layer.output.dtype),
        )

    def centre(self, values: Array) -> Array:
        return values.astype(np.int64) - self.input_zero_point

    def sum_overflow(self, terms: View, count: int) -> str | None:
        """For a sum of `count` values of the type of `terms`, to which the scale is applied."""
        sums = Bounds.of(terms, self.input_zero_point).summed(count)
        return sums.overflow(self.scale.multiplier, self.scale.shift)

    def finish(self, steps: Array) -> Array:
        return self.range.apply(wrap(steps + self.zero_point))
