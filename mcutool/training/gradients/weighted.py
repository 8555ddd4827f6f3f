"""The rules of layers that have weights."""

from dataclasses import replace

from mcutool.graph import Layer
from mcutool.graph.options import FullyConnectedOptions, WeightsFormat
from mcutool.ops.gradient.spread import SpreadOptions
from mcutool.ops.gradient.windows import ConvGradientOptions, Factor
from mcutool.ops.linear.convolution import conv_window, depthwise_window
from mcutool.ops.linear.matrix import matrix_window
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.training.gradients.activations import before_activation
from mcutool.training.gradients.tape import Rule, Tape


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


RULES: dict[str, Rule] = {
    "CONV_2D": convolution,
    "DEPTHWISE_CONV_2D": depthwise,
    "FULLY_CONNECTED": dense,
}
