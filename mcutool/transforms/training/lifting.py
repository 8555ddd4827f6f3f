"""Splits a model into frozen layers, which stay as they are, and a head that computes in float."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcutool.ir.graph import Array, DType, Graph, Layer, Origin, Tensor
from mcutool.ir.graph.options import ActivatedOptions, Activation
from mcutool.ir.graph.tensor import unpack_int4
from mcutool.ops.quantization import scale_and_zero
from mcutool.transforms.training.selection import downstream, widens_a_constant

_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")
_CHANNEL_AXES = {"FULLY_CONNECTED": 0, "CONV_2D": 0, "DEPTHWISE_CONV_2D": 3}
"""Of the weights of layers whose float kernels read them at any width."""


@dataclass(frozen=True)
class Lifted:
    frozen: tuple[Layer, ...]
    """They end with those that make floats of what the head reads."""
    head: tuple[Layer, ...]
    output: Tensor
    """The model's, in float."""
    trained: tuple[Tensor, ...]
    """Float constants. Each belongs to one layer, even if the file shared it among several."""


def lift(graph: Graph, chosen: Mapping[Layer, Sequence[Tensor]]) -> Lifted:
    reached = downstream(graph, chosen)
    lifter = _Lifter(graph, reached)
    for layer in reached:
        lifter.add(layer, chosen.get(layer, ()))
    frozen = (*(layer for layer in graph.layers if layer not in reached), *lifter.entrances)
    return Lifted(frozen, tuple(lifter.head), lifter.floats[graph.outputs[0]], (*lifter.trained,))


class _Lifter:
    def __init__(self, graph: Graph, reached: Sequence[Layer]) -> None:
        self.entrances: list[Layer] = []
        self.head: list[Layer] = []
        self.trained: list[Tensor] = []
        self.floats: dict[Tensor, Tensor] = {}
        self._stored = {x.output: x.input(0) for x in graph.layers if widens_a_constant(x)}
        self._made = {tensor for layer in reached for tensor in layer.outputs}
        products = [at for at, layer in enumerate(reached) if layer.operator in _CHANNEL_AXES]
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
        is_product = layer.operator in _CHANNEL_AXES
        if is_product and index == 1 and layer.input(0) not in self._made:
            return layer.input(index)  # No gradient passes through these, so they stay small.
        if is_small or (is_product and index == 2):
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
            and layer.operator in (*_CHANNEL_AXES, "ADD")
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
    assert constant.data is not None
    stored = unpack_int4(constant.data) if constant.dtype is DType.INT4 else constant.data
    values = stored.ravel()[: constant.size].reshape(constant.shape).astype(np.float64)
    if constant.dtype.is_float:
        return values.astype(np.float32)
    is_integer_product = layer.operator in _CHANNEL_AXES and layer.input(0).is_quantized
    if is_integer_product and index == 2:
        # Kernels add a bias to their sums, whatever scale the file gives it.
        weights = layer.input(1).quantization
        assert weights is not None
        scales = np.array(weights.scales) * scale_and_zero(layer.input(0))[0]
        return np.asarray(values * scales, np.float32)
    scaling = constant.quantization
    assert scaling is not None
    axis = _CHANNEL_AXES[layer.operator] if is_integer_product else scaling.axis
    along = [-1 if each == axis else 1 for each in range(constant.rank)]
    real = (values - np.reshape(scaling.zero_points, along)) * np.reshape(scaling.scales, along)
    return np.asarray(real, np.float32)
