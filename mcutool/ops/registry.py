"""What mcutool knows of each operator. A family module declares its own with `@operator`."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from mcutool.ir.graph import Layer, Shape, Tensor
from mcutool.ir.graph.options import UnknownOptions
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.scale_rules import FREE, ScaleRule, Weighted

Lower = Callable[[Layer, Emitter], None]
InferShapes = Callable[[Layer], Sequence[Shape]]


@dataclass(frozen=True)
class Operator:
    name: str
    """The schema's name, or for a custom operator its own."""
    forms: tuple[Form, ...]
    shapes: InferShapes
    """The shapes of a layer's outputs. It rejects inputs and options that do not agree."""
    lower: Lower
    scales: ScaleRule
    macs: Callable[[Layer], int]
    elementwise: bool
    """Whether each output element depends only on the same element of the broadcast inputs."""
    custom: bool
    internal: bool
    """Whether only passes make it, so that it is in no file and no list for users."""
    note: str
    """For the manual: a limit or a meaning that the types do not show."""


_OPERATORS: dict[str, Operator] = {}


def operator(
    name: str,
    *,
    forms: Sequence[Form],
    shapes: InferShapes,
    scales: ScaleRule = FREE,
    macs: Callable[[Layer], int] = lambda _: 0,
    elementwise: bool = False,
    custom: bool = False,
    internal: bool = False,
    note: str = "",
) -> Callable[[Lower], Lower]:
    """Declares an operator; the decorated function turns one of its layers into kernel calls."""

    def register(lower: Lower) -> Lower:
        assert name not in _OPERATORS
        _OPERATORS[name] = Operator(
            name, tuple(forms), shapes, lower, scales, macs, elementwise, custom, internal, note
        )
        return lower

    return register


@functools.cache
def operators() -> Mapping[str, Operator]:
    """Every operator, by name. Importing the family modules is what registers them."""
    package = importlib.import_module(__package__)
    for module in pkgutil.walk_packages(package.__path__, f"{__package__}."):
        importlib.import_module(module.name)
    return dict(sorted(_OPERATORS.items()))


def find_operator(layer: Layer) -> Operator | None:
    found = operators().get(layer.kind)
    return found if found and found.custom == (layer.operator == "CUSTOM") else None


@functools.cache
def weighted_operators() -> Mapping[str, Weighted]:
    """Convolutions and dense layers, each with the places of its weights and its bias."""
    rules = {name: each.scales for name, each in operators().items()}
    return {name: rule for name, rule in rules.items() if isinstance(rule, Weighted)}


def refuse_encoded(tensor: Tensor) -> None:
    if tensor.encoding:
        raise UnsupportedLayerError(f"{tensor.label} is {tensor.encoding}")


def operator_for(layer: Layer) -> Operator:
    """The operator of `layer`, provided that it takes the layer's types."""
    found = find_operator(layer)
    if found is None:
        if layer.operator == "CUSTOM":
            raise UnsupportedLayerError("this custom operator is not supported without a --plugin")
        raise UnsupportedLayerError("this operator is not supported")
    if isinstance(layer.options, UnknownOptions):
        raise UnsupportedLayerError(f"its options, {layer.options.table}, are not understood")
    results = (tensor for graph in layer.subgraphs for tensor in graph.outputs)
    for tensor in (*layer.operands, *results):
        refuse_encoded(tensor)
    if not any(form.matches(layer) for form in found.forms):
        inputs = ", ".join(tensor.dtype if tensor else "none" for tensor in layer.inputs)
        outputs = ", ".join(tensor.dtype for tensor in layer.outputs)
        raise UnsupportedLayerError(f"the types {inputs} -> {outputs} are not supported")
    return found
