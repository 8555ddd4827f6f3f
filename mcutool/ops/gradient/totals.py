"""What gradient operators share: each adds its results to totals.

A layer's last inputs say where those are, one for each total. State there is added to in place.
None stands for the next of the layer's outputs, which starts from zero.
"""

from collections.abc import Callable

from mcutool.ir.graph import Array, DType, Layer, Shape
from mcutool.ir.graph.options import Options
from mcutool.ir.program import Context, View
from mcutool.ops.copy import fill, scalar
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, maybe
from mcutool.ops.registry import Lower, operator


class TotalsOptions(Options):
    shapes: tuple[Shape, ...] = ()
    """The shape of each total."""


def _shapes(layer: Layer) -> list[Shape]:
    shapes = layer.options_as(TotalsOptions).shapes
    places = layer.inputs[-len(shapes) :]
    return [shape for shape, state in zip(shapes, places, strict=True) if state is None]


def gradient_operator(name: str) -> Callable[[Lower], Lower]:
    form = Form((maybe(DType.FLOAT32),), DType.FLOAT32, variadic=True)
    return operator(name, forms=[form], shapes=_shapes, internal=True)


def open_totals(layer: Layer, emit: Emitter) -> list[View]:
    """The layer's totals, ready to be added to."""
    for tensor in layer.outputs:
        fill(emit, scalar(0, DType.FLOAT32), emit.view(tensor))
    outputs, count = iter(layer.outputs), len(layer.options_as(TotalsOptions).shapes)
    return [emit.view(state or next(outputs)) for state in layer.inputs[-count:]]


def add_to(context: Context, total: View, values: Array) -> None:
    context.write(total, context.read(total) + values.reshape(total.shape))
