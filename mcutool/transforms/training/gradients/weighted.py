"""The rules of layers that have weights."""

from dataclasses import replace

from mcutool.ir.graph import Layer, Tensor
from mcutool.ir.graph.options import (
    BatchMatMulOptions,
    FullyConnectedOptions,
    GRUOptions,
    WeightsFormat,
)
from mcutool.ops.gradient.gru import GruGradientOptions
from mcutool.ops.gradient.spread import SpreadOptions
from mcutool.ops.gradient.windows import ConvGradientOptions, Factor
from mcutool.ops.linear.convolution import conv_window, depthwise_window
from mcutool.ops.linear.matrix import matrix_window
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.transforms.training.gradients.activations import before_activation
from mcutool.transforms.training.gradients.tape import Rule, Tape


def _product(layer: Layer, tape: Tape, options: ConvGradientOptions) -> None:
    source, weights, bias = layer.input(0), layer.input(1), layer.optional_input(2)
    gradient = before_activation(layer, tape)
    if bias and tape.wants(bias):
        by_channel = SpreadOptions(
            extents=(gradient.size // bias.size, bias.size),
            gradient_strides=(bias.size, 1),
            total_strides=(0, 1),
        )
        tape.accumulate([bias], "SPREAD_GRADIENT", [gradient], by_channel)
    # The weights go first, so that the input may be dead by the time that its gradient is made.
    for factor, one, other in (Factor.WEIGHTS, weights, source), (Factor.INPUT, source, weights):
        if tape.wants(one):
            tape.accumulate(
                [one], "CONV_GRADIENT", [gradient, other], replace(options, factor=factor)
            )


def dense(layer: Layer, tape: Tape) -> None:
    layout = layer.options_as(FullyConnectedOptions).weights_format
    if layout is not WeightsFormat.DEFAULT:
        raise UnsupportedLayerError(f"the weights format {layout.name} has no gradient")
    units, depth = layer.input(1).shape
    window = matrix_window(1, layer.input(0).size // depth, depth, units)
    _product(layer, tape, ConvGradientOptions(window=window))


def convolution(layer: Layer, tape: Tape) -> None:
    window = conv_window(layer)
    groups = window.input_channels // layer.input(1).shape[3]
    _product(layer, tape, ConvGradientOptions(window=window, groups=groups))


def depthwise(layer: Layer, tape: Tape) -> None:
    window = depthwise_window(layer)
    options = ConvGradientOptions(window=window, groups=window.input_channels, is_depthwise=True)
    _product(layer, tape, options)


def matrix_product(layer: Layer, tape: Tape) -> None:
    gradient, options = tape.gradients[layer.output], layer.options_as(BatchMatMulOptions)
    left, right = layer.operands

    def give(side: Tensor, is_adjoint: bool, factors: list[Tensor], turned: list[bool]) -> None:
        if is_adjoint:  # The transpose of a product is that of the transposes, in the other order.
            factors, turned = factors[::-1], [not each for each in turned[::-1]]
        if tape.wants(side):
            adjoints = BatchMatMulOptions(adjoint_lhs=turned[0], adjoint_rhs=turned[1])
            tape.give(side, tape.layer("BATCH_MATMUL", factors, adjoints))

    give(left, options.adjoint_lhs, [gradient, right], [False, not options.adjoint_rhs])
    give(right, options.adjoint_rhs, [left, gradient], [not options.adjoint_lhs, False])


def gru(layer: Layer, tape: Tape) -> None:
    wanted = tuple(index for index, tensor in enumerate(layer.inputs) if tape.wants(tensor))
    options = GruGradientOptions(
        wanted=wanted, return_sequences=layer.options_as(GRUOptions).return_sequences
    )
    inputs = *layer.inputs, tape.gradients[layer.output]
    tape.accumulate([layer.input(index) for index in wanted], "GRU_GRADIENT", inputs, options)


RULES: dict[str, Rule] = {
    "BATCH_MATMUL": matrix_product,
    "CONV_2D": convolution,
    "DEPTHWISE_CONV_2D": depthwise,
    "FULLY_CONNECTED": dense,
    "GRU": gru,
}
