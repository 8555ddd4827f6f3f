"""Rewrites the integer layers that only mcutool runs, for a file that LiteRT is to run."""

from dataclasses import replace

from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.tensor import constant
from mcutool.ops.scale_rules import Weighted
from mcutool.transforms.quantizing.conversions import fold_conversions
from mcutool.transforms.quantizing.standard import is_standard
from mcutool.transforms.quantizing.types import IntegerType, rule_of
from mcutool.transforms.quantizing.weights import real_constant, with_real_weights


def standardize(graph: Graph) -> Graph:
    """Each becomes several standard integer layers, or failing that a float one."""
    if not all(is_standard(layer) for each in graph.walk() for layer in each.layers):
        graph = fold_conversions(_Unfolder(graph).graph, standard=True)
    return with_real_weights(graph)


class _Unfolder:
    """Puts such layers back between conversions."""

    def __init__(self, graph: Graph) -> None:
        self._ports = graph.ports
        self._layers: list[Layer] = []
        self._symmetric: dict[Tensor, Tensor] = {}
        for layer in graph.map_nested(lambda nested: _Unfolder(nested).graph).layers:
            if is_standard(layer) or layer.has_effects or layer.operator == "CUSTOM":
                self._layers.append(layer)
            else:
                self._unfold(layer)
        self.graph = replace(graph, layers=tuple(self._layers))

    def _unfold(self, layer: Layer) -> None:
        reals = {t: self._real(t, layer) for t in layer.operands if t.is_quantized}
        if layer.operator == "QUANTIZE":
            self._write(reals.get(layer.input(0), layer.input(0)), layer.output, layer)
        elif layer.operator == "DEQUANTIZE":
            self._layers.append(layer.reading(self._symmetric))
        else:
            outputs = tuple(_float(t) if t.is_quantized else t for t in layer.outputs)
            self._layers.append(replace(layer.reading(reals), outputs=outputs))
            for real, result in zip(outputs, layer.outputs, strict=True):
                if real is not result:
                    self._write(real, result, layer)

    def _add(self, operator: str, result: Tensor, origin: Layer, *inputs: Tensor) -> Tensor:
        self._layers.append(Layer(operator, inputs, (result,), origins=origin.origins))
        return result

    def _real(self, tensor: Tensor, layer: Layer) -> Tensor:
        rule, found = rule_of(layer), IntegerType.of(tensor)
        if isinstance(rule, Weighted) and tensor is layer.input(rule.weights):
            return tensor
        if tensor.is_constant and (found is None or _is_offset(found)):
            return real_constant(tensor)
        return self._add("DEQUANTIZE", _float(tensor), layer, self._symmetric.get(tensor, tensor))

    def _write(self, real: Tensor, result: Tensor, layer: Layer) -> None:
        """int16 with a zero point becomes symmetric, and is clamped where it would saturate."""
        found = IntegerType.of(result)
        if found and _is_offset(found) and result not in self._ports:
            low, high = found.interval
            operator, bound = ("MAXIMUM", low) if high > -low else ("MINIMUM", high)
            real = self._add(operator, _float(real), layer, real, constant(bound, DType.FLOAT32))
            self._symmetric[result] = IntegerType.covering(low, high, DType.INT16).tensor(result)
        self._add("QUANTIZE", self._symmetric.get(result, result), layer, real)


def _is_offset(found: IntegerType) -> bool:
    return found.dtype is DType.INT16 and found.zero_point != 0


def _float(tensor: Tensor) -> Tensor:
    return Tensor(tensor.name, DType.FLOAT32, tensor.shape)
