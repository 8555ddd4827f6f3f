"""Twins of a model: the same architecture, with other weights, scales and zero points."""

from dataclasses import replace

import numpy as np

from mcutool.frontend.model import Model, graph_of
from mcutool.ir.graph import DType
from mcutool.ops.registry import operators
from mcutool.ops.scale_rules import FixedRange
from mcutool.transforms.substitution import substituted

_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")


def retrained(model, seed):
    return Model(f"twin{seed}", model.format, retrained_graph(graph_of(model), seed), None)


def retrained_graph(graph, seed):
    """Odd seeds also move the zero points, and some layers get factors above a half."""
    random = np.random.default_rng(seed)
    changes = _rescaled(graph, random, moves_zero_points=seed % 2)
    for layer in (each for each in graph.layers if each.operator in _WEIGHTED):
        source, weights, *rest = layer.inputs
        if layer.operator == "TRANSPOSE_CONV":
            source, *rest = rest
        if weights.is_constant and weights not in changes:
            changes[weights] = _other_weights(weights, random, 40 if seed % 4 == 3 else 1)
            for bias in (each for each in rest if each and each.is_constant):
                source = changes.get(source, source)
                changes[bias] = _other_bias(bias, source, changes[weights], random)
    return substituted(graph, changes)


def _rescaled(graph, random, moves_zero_points):
    """Tensors that shared a quantisation still do, as a converter would have it."""
    fixed = {
        layer.output.quantization
        for layer in graph.layers
        if isinstance(operators()[layer.operator].scales, FixedRange)
    }
    changed, changes = {}, {}
    for tensor in graph.tensors():
        old = tensor.quantization
        if tensor.is_quantized and not tensor.is_constant and old not in fixed:
            zero_points = old.zero_points
            if moves_zero_points and tensor.dtype.nbytes() == 1:
                zero_points = (int(random.integers(*tensor.dtype.limits)),)
            scales = (float(np.float32(old.scales[0] * random.uniform(0.5, 2))),)
            new = changed.setdefault(old, replace(old, scales=scales, zero_points=zero_points))
            changes[tensor] = replace(tensor, quantization=new)
    return changes


def _other_weights(weights, random, gain):
    if weights.dtype.is_float:
        return weights.with_values(random.normal(0, weights.values().std(), weights.shape))
    (low, high), old = weights.dtype.limits, weights.quantization
    values = random.normal((low + high) / 2, (high - low) / 6, weights.shape)
    scales = np.float32(np.mean(old.scales) * gain * random.uniform(0.3, 1.5, len(old.scales)))
    scaled = replace(weights, quantization=replace(old, scales=tuple(scales.tolist())))
    return scaled.with_values(values.round().clip(low + (gain == 1), high))


def _other_bias(bias, source, weights, random):
    if bias.dtype not in (DType.INT32, DType.INT64):
        return bias.with_values(random.normal(0, 0.1, bias.shape))
    scales = np.float32(source.quantization.scales[0]) * np.float32(weights.quantization.scales)
    old = bias.quantization or weights.quantization
    new = replace(old, scales=tuple(scales.tolist()), zero_points=(0,) * len(scales))
    return replace(bias, quantization=new).with_values(random.integers(-2000, 2000, bias.shape))
