"""Splits a model into frozen layers, which stay as they are, and a head that computes in float."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcutool.ir.graph import Array, DType, Graph, Layer, Origin, Tensor
from mcutool.ir.graph.options import ActivatedOptions, Activation
from mcutool.ops.quantization import quantization_of, scale_and_zero
from mcutool.ops.registry import weighted_operators
from mcutool.ops.scale_rules import bias_scales
from mcutool.support.errors import UnsupportedError
from mcutool.transforms.training.selection import downstream, widens_a_constant

_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")


@dataclass(frozen=True)
class Lifted:
    frozen: tuple[Layer, ...]
    """The layers that stay as they are, then those that dequantise the head's inputs."""
    head: tuple[Layer, ...]
    output: Tensor
    """The model's, in float."""
    trained: tuple[Tensor, ...]
    """Float constants. Each belongs to one layer, even if the file shared it among several."""


def lift(graph: Graph, chosen: Mapping[Layer, Sequence[Tensor]]) -> Lifted:
    reached = downstream(graph, chosen)
    _require_leading_to_output(graph, reached)
    lifter = _Lifter(graph, reached)
    for layer in reached:
        lifter.add(layer, chosen.get(layer, ()))
    frozen = (*(layer for layer in graph.layers if layer not in reached), *lifter.entrances)
    return Lifted(frozen, tuple(lifter.head), lifter.floats[graph.outputs[0]], (*lifter.trained,))


def _require_leading_to_output(graph: Graph, reached: Sequence[Layer]) -> None:
    """A layer that is there for its effect on state cannot move behind the frozen ones."""
    needed = set(graph.outputs)
    for layer in reversed(reached):
        if needed.isdisjoint(layer.outputs):
            raise UnsupportedError(
                f"The layers to train feed state, through {layer.label}.",
                "Train fewer layers, so that all come after those that update state.",
            )
        needed.update(layer.operands)


class _Lifter:
    def __init__(self, graph: Graph, reached: Sequence[Layer]) -> None:
        self.entrances: list[Layer] = []
        self.head: list[Layer] = []
        self.trained: list[Tensor] = []
        self.floats: dict[Tensor, Tensor] = {}
        self._stored = {x.output: x.input(0) for x in graph.layers if widens_a_constant(x)}
        self._made = {tensor for layer in reached for tensor in layer.outputs}
        products = [
            at for at, layer in enumerate(reached) if layer.operator in weighted_operators()
        ]
        self._hidden = set(reached[: max(products, default=0)])

    def add(self, layer: Layer, trained: Sequence[Tensor]) -> None:
        if layer.operator in _CONVERSIONS:
            self.floats[layer.output] = self.floats[layer.input(0)]
            return
        inputs = tuple(
            tensor and self._input(layer, index, tensor in trained)
            for index, tensor in enumerate(layer.inputs)
        )
        self.floats |= {t: _as_float(t) if t.is_quantized else t for t in layer.outputs}
        outputs = tuple(self.floats[tensor] for tensor in layer.outputs)
        self.head.append(replace(self._with_its_clamp(layer), inputs=inputs, outputs=outputs))

    def _input(self, layer: Layer, index: int, is_trained: bool) -> Tensor:
        tensor = self._stored.get(layer.input(index), layer.input(index))
        if not tensor.is_constant:
            return self._activation(tensor, layer.origins)
        is_small = tensor.is_quantized or tensor.dtype is DType.FLOAT16
        if is_trained:
            self.trained.append(_as_float(tensor, _real_values(layer, index, tensor)))
            return self.trained[-1]
        rule = weighted_operators().get(layer.operator)
        if rule and index == rule.weights and layer.input(rule.source) not in self._made:
            return layer.input(index)  # No gradient passes through these, so they stay small.
        if is_small or (rule and index == rule.bias):
            return _as_float(tensor, _real_values(layer, index, tensor))
        return tensor

    def _activation(self, tensor: Tensor, origins: tuple[Origin, ...]) -> Tensor:
        if tensor not in self.floats and tensor.is_quantized:
            self.floats[tensor] = _as_float(tensor)
            self.entrances.append(
                Layer("DEQUANTIZE", (tensor,), (self.floats[tensor],), origins=origins)
            )
        return self.floats.get(tensor, tensor)

    def _with_its_clamp(self, layer: Layer) -> Layer:
        """Some quantisers drop a RELU, because a range that starts at zero does its work."""
        options, result = layer.options, layer.outputs[0]
        if (
            isinstance(options, ActivatedOptions)
            and options.activation is Activation.NONE
            and layer.operator in (*weighted_operators(), "ADD")
            and layer in self._hidden
            and result.is_quantized
            and scale_and_zero(result)[1] == result.dtype.limits[0]
        ):
            return replace(layer, options=replace(options, activation=Activation.RELU))
        return layer


def _as_float(tensor: Tensor, data: Array | None = None) -> Tensor:
    name = tensor.name if data is not None else f"{tensor.name} (float)"
    return Tensor(name, DType.FLOAT32, tensor.shape, data=data)


def _real_values(layer: Layer, index: int, constant: Tensor) -> Array:
    values, rule = constant.values(), weighted_operators().get(layer.operator)
    if constant.dtype.is_float:
        return values.astype(np.float32)
    if rule and layer.input(rule.source).is_quantized:
        source, weights = (quantization_of(layer.input(at)) for at in (rule.source, rule.weights))
        if index == rule.bias:
            return np.asarray(values * bias_scales(source, weights), np.float32)
        # Integer kernels give the scales to the output channels, whichever axis the file names.
        along_channels = replace(quantization_of(constant), axis=rule.channel_axis)
        constant = replace(constant, quantization=along_channels)
    return constant.dequantize(values).astype(np.float32)
