"""The rules of sums, products, means and pools."""

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.options import ReducerOptions
from mcutool.ops.gradient.spread import SpreadOptions
from mcutool.ops.gradient.windows import WindowGradientOptions
from mcutool.ops.pool import pool_window
from mcutool.ops.reduce.operators import reduced_axes
from mcutool.ops.walk import broadcast_strides, dense_strides
from mcutool.transforms.training.gradients.activations import before_activation
from mcutool.transforms.training.gradients.tape import Rule, Tape


def add(layer: Layer, tape: Tape) -> None:
    gradient = before_activation(layer, tape)
    for term in layer.operands:
        tape.give(term, gradient)


def subtract(layer: Layer, tape: Tape) -> None:
    gradient = before_activation(layer, tape)
    tape.give(layer.input(0), gradient)
    tape.give(layer.input(1), gradient, -1)


def multiply(layer: Layer, tape: Tape) -> None:
    gradient = before_activation(layer, tape)
    for factor, other in (layer.operands, layer.operands[::-1]):
        if tape.wants(factor):
            tape.give(factor, tape.layer("MUL", [gradient, other]))


def _kept_shape(layer: Layer) -> Shape:
    """A reduction's output shape, with the reduced axes kept at size 1."""
    axes = reduced_axes(layer)
    return tuple(1 if axis in axes else extent for axis, extent in enumerate(layer.input(0).shape))


def reduction(layer: Layer, tape: Tape) -> None:
    source, kept = layer.input(0), _kept_shape(layer)
    options = SpreadOptions(
        extents=source.shape,
        gradient_strides=broadcast_strides(kept, source.rank),
        total_strides=dense_strides(source.shape),
        factor=layer.output.size / max(source.size, 1) if layer.operator == "MEAN" else 1,
    )
    tape.accumulate([source], "SPREAD_GRADIENT", [tape.gradients[layer.output]], options)


def extreme(layer: Layer, tape: Tape) -> None:
    """Elements that tie share the gradient evenly."""
    source, kept = layer.input(0), _kept_shape(layer)
    is_extreme = tape.layer("EQUAL", [source, tape.reshaped(layer.output, kept)], dtype=DType.BOOL)
    winners = tape.layer("CAST", [is_extreme])
    ties = tape.layer("SUM", [winners, layer.input(1)], ReducerOptions(keep_dims=True))
    shares = tape.layer("DIV", [tape.reshaped(tape.gradients[layer.output], kept), ties])
    tape.give(source, tape.layer("MUL", [winners, shares]))


def pool(layer: Layer, tape: Tape) -> None:
    source, options = layer.input(0), WindowGradientOptions(window=pool_window(layer))
    inputs = before_activation(layer, tape), source if layer.operator == "MAX_POOL_2D" else None
    tape.accumulate([source], "POOL_GRADIENT", inputs, options)


RULES: dict[str, Rule] = {
    "ADD": add,
    "ADD_N": add,
    "AVERAGE_POOL_2D": pool,
    "MAX_POOL_2D": pool,
    "MEAN": reduction,
    "MUL": multiply,
    "REDUCE_MAX": extreme,
    "REDUCE_MIN": extreme,
    "SUB": subtract,
    "SUM": reduction,
}
