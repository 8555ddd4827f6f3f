"""Turns float layers into integer ones, given a type for each tensor and integers for weights.

A layer stays float, between conversions, if a tensor of it has no type or no kernel takes them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import AddOptions, SubOptions
from mcutool.ops.scale_rules import FixedRange, SameAsInput, Weighted
from mcutool.transforms.evaluation import can_lower
from mcutool.transforms.passes.dead import remove_dead_layers
from mcutool.transforms.passes.parts import view
from mcutool.transforms.quantizing.recurrent import RECURRENT, integer_cell
from mcutool.transforms.quantizing.types import (
    HUGE,
    IntegerType,
    computed_floats,
    floats,
    interval_of,
    reals_of,
    rule_of,
    selects,
)
from mcutool.transforms.quantizing.weights import for_weights, kernel_weights, with_integer_bias
from mcutool.transforms.substitution import rewired

Types = Mapping[Tensor, IntegerType]
Ports = Sequence[IntegerType | None]
"""A type for each input or output, or None for one that stays as it is."""

_NEVER = ("CAST", "USER_FUNCTION", "DEQUANTIZE", "QUANTIZE")
_CARRIERS = ("IF", "WHILE", "CALL_ONCE", "READ_VARIABLE", "ASSIGN_VARIABLE")
_NEAR = 0.99


def to_integers(
    graph: Graph,
    types: Types,
    *,
    inputs: Ports | None = None,
    outputs: Ports | None = None,
    allows: Callable[[Layer], bool] = lambda _: True,
) -> Graph:
    """`types` are for float tensors. A constant that has none gets the finest that holds it.

    It makes only the integer layers that `allows` approves of.
    """
    converter = _IntegerRewriter(types, allows)
    first = tuple(map(converter.give, graph.inputs, inputs or [None] * len(graph.inputs)))
    for layer in graph.layers:
        converter.add(layer)
    last = tuple(map(converter.result, graph.outputs, outputs or [None] * len(graph.outputs)))
    # An output keeps its name, so the float that it is converted from needs another.
    namesakes = {
        old: replace(old, name=f"{old.name} ({old.dtype})")
        for old, new in zip(graph.outputs, last, strict=True)
        if new is not old and old not in first
    }
    layers = tuple(rewired(each, namesakes, namesakes) for each in converter.layers)
    return remove_dead_layers(replace(graph, inputs=first, outputs=last, layers=layers))


class _IntegerRewriter:
    def __init__(self, types: Types, allows: Callable[[Layer], bool]) -> None:
        self.layers: list[Layer] = []
        self._types, self._allows = types, allows
        self._integers: dict[Tensor, Tensor] = {}
        """For a float tensor that is no longer written, the one that is written in its place."""
        self._converted: dict[tuple[Tensor, IntegerType | None], Tensor] = {}
        self._current: Layer | None = None

    def give(self, port: Tensor, wanted: IntegerType | None) -> Tensor:
        return self._integers.setdefault(port, wanted.tensor(port)) if wanted else port

    def result(self, port: Tensor, wanted: IntegerType | None) -> Tensor:
        return self._read(port, wanted, port.name)

    def add(self, layer: Layer) -> None:
        self._current = layer
        source = layer.optional_input(0)
        if layer.operator == "DEQUANTIZE" and source and IntegerType.of(source):
            self._integers[layer.output] = source
        elif layer.operator == "QUANTIZE" and source and source in self._integers:
            self._requantize(self._integers[source], layer.output)
        elif found := next(filter(self._runs, self._candidates(layer)), None):
            self._place(layer, found)
        else:
            self._append(layer.reading({t: self._read(t, None) for t in floats(layer.operands)}))

    def _append(self, layer: Layer) -> None:
        origins = layer.origins or (self._current.origins if self._current else ())
        self.layers.append(replace(layer, origins=origins))

    def _requantize(self, source: Tensor, result: Tensor) -> None:
        is_same = IntegerType.of(source) == IntegerType.of(result)
        self._append(view(source, result) if is_same else Layer("QUANTIZE", (source,), (result,)))

    def _type(self, tensor: Tensor) -> IntegerType | None:
        if written := self._integers.get(tensor):
            found = IntegerType.of(written)
            return found and found.signed()
        return self._types.get(tensor)

    def _read(self, tensor: Tensor, wanted: IntegerType | None, name: str | None = None) -> Tensor:
        """The values of `tensor` in that type, or else as they were."""
        written = self._integers.get(tensor, tensor)
        if wanted == IntegerType.of(written) or (wanted is None and written is tensor):
            return written
        if (tensor, wanted) not in self._converted:
            name = name or f"{tensor.name} ({wanted.dtype if wanted else tensor.dtype})"
            new = wanted.tensor(written, name) if wanted else replace(tensor, name=name)
            if not new.is_constant:
                self._append(Layer("QUANTIZE" if wanted else "DEQUANTIZE", (written,), (new,)))
            self._converted[tensor, wanted] = new
        return self._converted[tensor, wanted]

    def _place(self, old: Layer, new: Layer) -> None:
        """`new` has the right types, but its operands are not yet the tensors that are written."""
        inputs = list(new.inputs)
        for place, (before, after) in enumerate(zip(old.inputs, new.inputs, strict=False)):
            is_stored = after is None or after.is_constant or after.is_variable
            if before and after and before is not after and not is_stored:
                inputs[place] = self._read(before, IntegerType.of(after))
        outputs, rescaled = list(new.outputs), []
        for place, (before, after) in enumerate(zip(old.outputs, new.outputs, strict=True)):
            if before is not after:
                self._integers[before] = after
                if IntegerType.of(after) != self._types[before]:
                    outputs[place] = replace(after, name=f"{after.name} (unscaled)")
                    self._integers[before] = self._types[before].tensor(before)
                    rescaled.append((outputs[place], self._integers[before]))
        self._append(replace(new, inputs=tuple(inputs), outputs=tuple(outputs)))
        for source, result in rescaled:
            self._requantize(source, result)

    def _runs(self, layer: Layer) -> bool:
        if layer.has_effects and layer.operator not in RECURRENT:
            return self._allows(layer)  # It means nothing apart from its graph, and takes any type.
        return self._allows(layer) and can_lower(layer)

    def _candidates(self, layer: Layer) -> Iterator[Layer]:
        """Integer forms of the layer, from the cheapest on."""
        sources, results = computed_floats(layer), floats(layer.outputs)
        if layer.has_effects:
            yield from filter(None, [self._with_effects(layer)])
            return
        if layer.operator in _NEVER or not floats(layer.operands):
            return
        if not (all(map(self._type, sources)) and all(t in self._types for t in results)):
            return
        if not results and not any(t in self._integers for t in sources):
            return
        known = filter(None, map(self._type, floats((*layer.operands, *results))))
        is_wide = any(each.dtype is DType.INT16 for each in known)
        for width in (DType.INT16,) if is_wide else (DType.INT8, DType.INT16):
            yield from self._forms(_with_general_scales(layer, width), width)

    def _with_effects(self, layer: Layer) -> Layer | None:
        """What crosses into a nested graph or a variable must have one type on both sides."""
        nested = (port for graph in layer.subgraphs for port in graph.ports)
        crossing = floats((*layer.operands, *layer.outputs, *nested))
        if layer.operator in RECURRENT:
            return integer_cell(layer, self._types)
        if layer.operator not in _CARRIERS or not all(t in self._types for t in crossing):
            return None
        retyped = self._retyped(layer, {tensor: self._types[tensor] for tensor in crossing})
        return retyped.map_subgraphs(self._nested)

    def _nested(self, graph: Graph) -> Graph:
        inputs, outputs = (list(map(self._types.get, s)) for s in (graph.inputs, graph.outputs))
        return to_integers(graph, self._types, inputs=inputs, outputs=outputs, allows=self._allows)

    def _forms(self, layer: Layer, width: DType) -> Iterator[Layer]:
        rule, sources = rule_of(layer), floats(layer.operands)
        wanted = {t: self._types[t].at(width) for t in floats(layer.outputs)}
        given = {t: self._operand_type(t, width) for t in sources if self._is_plain(t, layer)}
        if isinstance(rule, Weighted):
            yield from self._weighted(layer, rule, given | wanted, width)
        elif selects(layer):
            # Whatever lies outside the result's range may as well be clipped first.
            shared = next(iter((wanted if len(wanted) == 1 else given).values()))
            yield self._retyped(layer, dict.fromkeys((*given, *wanted), shared))
        else:
            yield self._retyped(layer, given | wanted)
            if isinstance(rule, SameAsInput) and width is DType.INT16:
                yield self._retyped(layer, given | {layer.output: given[sources[0]]})
            elif isinstance(rule, FixedRange):
                fixed = IntegerType.fixed(rule, width)
                if _serves(fixed, wanted[layer.output]):
                    yield self._retyped(layer, given | {layer.output: fixed})

    def _is_plain(self, tensor: Tensor, layer: Layer) -> bool:
        """Whether it is anything but weights or a bias."""
        rule = rule_of(layer)
        return not isinstance(rule, Weighted) or tensor is layer.input(rule.source)

    def _operand_type(self, tensor: Tensor, width: DType) -> IntegerType:
        if found := self._type(tensor):
            return found.at(width)
        return IntegerType.covering(*interval_of(reals_of(tensor).clip(-HUGE, HUGE)), width)

    def _weighted(
        self, layer: Layer, rule: Weighted, types: Types, width: DType
    ) -> Iterator[Layer]:
        stored = layer.input(rule.weights)
        if weights := kernel_weights(self._integers.get(stored, stored), width):
            types = {tensor: for_weights(each, weights) for tensor, each in types.items()}
            retyped = self._retyped(layer, types).reading({stored: weights})
            yield from filter(None, [with_integer_bias(retyped, rule)])

    def _retyped(self, layer: Layer, types: Types) -> Layer:
        new = {t: each.tensor(self._integers.get(t, t), t.name) for t, each in types.items()}
        return rewired(layer, new, new)


def _serves(fixed: IntegerType, wanted: IntegerType) -> bool:
    """Whether a result may be made in the operator's fixed type, and then be rescaled."""
    # Only LOG_SOFTMAX, whose range ends at zero, can go below that range.
    is_clipped = fixed.zero_point == fixed.dtype.limits[1] and wanted.scale > fixed.scale
    return fixed.dtype is DType.INT16 or (fixed.scale * _NEAR <= wanted.scale and not is_clipped)


def _with_general_scales(layer: Layer, width: DType) -> Layer:
    """Otherwise LiteRT takes another kernel if the int16 scales happen to be powers of two."""
    if width is DType.INT16 and isinstance(layer.options, AddOptions | SubOptions):
        return replace(layer, options=replace(layer.options, pot_scale_int16=False))
    return layer
