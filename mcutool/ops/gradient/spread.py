"""The gradient of whatever only moves, repeats or adds up elements."""

import numpy as np

from mcutool.ir.graph import Layer, Shape
from mcutool.ir.program import Context, Kernel
from mcutool.ir.program.struct import Input, Updated
from mcutool.ops.emitter import Emitter
from mcutool.ops.gradient.totals import TotalsOptions, add_to, gradient_operator, open_totals
from mcutool.ops.walk import Strides, Walk


class Spread(Kernel):
    """Adds a multiple of array 0 of the walk to array 1, which may visit an element many times."""

    source = "kernels/gradient/spread.h"

    gradient: Input
    total: Updated
    walk: Walk
    total_start: int
    factor: float

    def simulate(self, context: Context) -> None:
        terms = context.read(self.gradient).ravel()[self.walk.indices(0)]
        sums = np.bincount(self.total_start + self.walk.indices(1), terms, self.total.size)
        add_to(context, self.total, self.factor * sums)


class SpreadOptions(TotalsOptions):
    extents: Shape = ()
    gradient_strides: Strides = ()
    total_strides: Strides = ()
    total_start: int = 0
    factor: float = 1.0


@gradient_operator("SPREAD_GRADIENT")
def lower_spread(layer: Layer, emit: Emitter) -> None:
    options, (total,) = layer.options_as(SpreadOptions), open_totals(layer, emit)
    if all(options.extents):
        emit(
            Spread(
                gradient=emit.view(layer.input(0)),
                total=total,
                walk=Walk.of(options.extents, [options.gradient_strides, options.total_strides]),
                total_start=options.total_start,
                factor=options.factor,
            )
        )
