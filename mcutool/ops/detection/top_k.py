"""TOPK_V2."""

import numpy as np

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.program import Context, Kernel
from mcutool.ir.program.struct import Input, Output, Typed
from mcutool.ops.arguments import require_outputs
from mcutool.ops.detection.boxes import descending
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import QUANTIZED, Form, Reference
from mcutool.ops.movement.rules import one_int, unscaled
from mcutool.ops.refusal import require
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import SAME_AS_INPUT


class TopK(Kernel):
    source = "kernels/detection/top_k.h"

    input: Typed[Input]
    values: Output
    indices: Output
    rows: int
    size: int
    count: int

    def plain_cycles(self) -> int:
        return 12 * self.input.size * self.count

    def simulate(self, context: Context) -> None:
        values = context.read(self.input)
        best = descending(values)[..., : self.count]
        context.write(self.values, np.take_along_axis(values, best, -1))
        context.write(self.indices, best)


def _shapes(layer: Layer) -> list[Shape]:
    shape, count = layer.input(0).shape, one_int(layer, 1, "count")
    require(shape and 0 <= count <= shape[-1], f"{list(shape)} has no rows of {count} or more")
    return [(*shape[:-1], count)] * 2


@operator(
    "TOPK_V2",
    forms=[
        Form((dtype, DType.INT32), tuple(dict.fromkeys((dtype, DType.INT32))), Reference.LITERT)
        for dtype in (DType.FLOAT32, *QUANTIZED, DType.INT32, DType.INT64)
    ],
    shapes=_shapes,
    scales=SAME_AS_INPUT,
    note="The count must be constant. Equal values keep their order, and NaN comes last.",
)
def lower_top_k(layer: Layer, emit: Emitter) -> None:
    source, (values, indices) = layer.input(0), layer.outputs
    require_outputs(layer, source.dtype, DType.INT32)
    emit(
        TopK(
            input=unscaled(emit, source, values),
            values=emit.view(values),
            indices=emit.view(indices),
            rows=source.size // source.shape[-1],
            size=source.shape[-1],
            count=values.shape[-1],
        )
    )
