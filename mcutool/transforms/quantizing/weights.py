"""Gives a layer whose weights are integers already the types that integer kernels take."""

from dataclasses import replace

import numpy as np

from mcutool.ir.graph import Array, DType, Graph, Layer, Quantization, Tensor
from mcutool.ops.quantization import quantization_of
from mcutool.ops.scale_rules import Weighted, bias_scales
from mcutool.transforms.passes.parts import with_input
from mcutool.transforms.quantizing.types import IntegerType, floats, reals_of


def kernel_weights(weights: Tensor, width: DType) -> Tensor | None:
    """The same real values, in the type for activations of `width`. None if there is none.

    They are symmetric, as the tuned kernels need, unless that takes a ninth bit. They are then
    uint8, as the layer's activations must be too.
    """
    if not (weights.is_constant and weights.is_quantized):
        return None
    found = quantization_of(weights)
    if not any(found.zero_points) and weights.dtype in (DType.INT4, DType.INT8):
        return weights
    steps = weights.values().astype(np.int64) - weights.scales_and_zeros()[1]
    symmetric = Quantization.of(found.scales, 0, found.axis)
    for dtype in (DType.INT8, width):
        if _fits(steps, dtype):
            return replace(weights, dtype=dtype, quantization=symmetric).with_values(steps)
    if weights.dtype not in (DType.INT8, DType.UINT8):
        return None
    shift = -weights.dtype.limits[0]
    unsigned = Quantization.of(found.scales, np.add(found.zero_points, shift), found.axis)
    values = weights.values().astype(np.int64) + shift
    return replace(weights, dtype=DType.UINT8, quantization=unsigned).with_values(values)


def with_integer_bias(layer: Layer, rule: Weighted) -> Layer | None:
    """None if the bias does not fit in the sums."""
    source, weights = layer.input(rule.source), layer.input(rule.weights)
    # Some runtimes' convolutions cannot do without one.
    zeros = np.zeros(weights.shape[rule.channel_axis])
    given = layer.optional_input(rule.bias) or Tensor(f"{layer.name} (bias)", DType.FLOAT32, ())
    if given is layer.optional_input(rule.bias) and not given.is_constant:
        return None
    bias = integer_bias(given if given.is_constant else given.with_values(zeros), source, weights)
    return with_input(layer, rule.bias, bias) if bias else None


def integer_bias(bias: Tensor, source: Tensor, weights: Tensor) -> Tensor | None:
    scales = bias_scales(quantization_of(source), quantization_of(weights))
    dtype = DType.INT64 if source.dtype is DType.INT16 else DType.INT32
    steps = np.rint(reals_of(bias).ravel() / scales)
    if not _fits(steps, dtype):
        return None
    return Tensor(bias.name, dtype, (), Quantization.of(scales)).with_values(steps)


def for_weights(activations: IntegerType, weights: Tensor) -> IntegerType:
    """The same values, unsigned if the weights are."""
    if weights.dtype is not DType.UINT8:
        return activations
    return replace(activations, dtype=DType.UINT8, zero_point=activations.zero_point + 128)


def with_real_weights(graph: Graph) -> Graph:
    """LiteRT would round the input of a float layer with integer weights, or refuse the layer."""
    reals: dict[Tensor, Tensor] = {}

    def widened(layer: Layer) -> Layer:
        is_float = layer.operator != "CUSTOM" and floats(layer.operands) and floats(layer.outputs)
        for tensor in layer.operands if is_float else ():
            is_small = tensor.is_quantized or tensor.dtype is DType.FLOAT16
            if tensor.is_constant and is_small and tensor not in reals:
                reals[tensor] = real_constant(tensor)
        return layer.reading(reals) if is_float else layer

    nested = graph.map_nested(with_real_weights)
    return replace(nested, layers=tuple(map(widened, nested.layers)))


def real_constant(tensor: Tensor) -> Tensor:
    return Tensor(tensor.name, DType.FLOAT32, ()).with_values(reals_of(tensor))


def _fits(steps: Array, dtype: DType) -> bool:
    low, high = dtype.limits
    return bool(np.all((low <= steps) & (steps <= high)))
