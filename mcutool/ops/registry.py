"""What mcutool knows of each operator. A family module declares its own with `@operator`."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from mcutool.graph import DType, Layer, Shape
from mcutool.ops.emitter import Emitter
from mcutool.ops.refusal import UnsupportedLayerError

Lower = Callable[[Layer, Emitter], None]
InferShapes = Callable[[Layer], Sequence[Shape]]


@dataclass(frozen=True)
class Form:
    """One combination of types that an operator takes."""

    inputs: tuple[DType, ...]
    output: DType
    optional: int = 0
    """How many of the last inputs may be left out."""

    def matches(self, layer: Layer) -> bool:
        required = len(self.inputs) - self.optional
        given = [layer.optional_input(index) for index in range(len(self.inputs))]
        return (
            len(layer.inputs) <= len(self.inputs)
            and None not in given[:required]
            and all(t is None or t.dtype is d for t, d in zip(given, self.inputs, strict=True))
            and [tensor.dtype for tensor in layer.outputs] == [self.output]
        )

    def __str__(self) -> str:
        return f"{', '.join(self.inputs)} -> {self.output}"


def uniform(*dtypes: DType, inputs: int = 1) -> tuple[Form, ...]:
    """Forms in which every input and the output have the same type."""
    return tuple(Form((dtype,) * inputs, dtype) for dtype in dtypes)


@dataclass(frozen=True)
class Operator:
    name: str
    forms: tuple[Form, ...]
    shapes: InferShapes
    """The shapes of a layer's outputs. It rejects inputs and options that do not agree."""
    lower: Lower
    macs: Callable[[Layer], int]


_OPERATORS: dict[str, Operator] = {}


def operator(
    name: str,
    *,
    forms: Sequence[Form],
    shapes: InferShapes,
    macs: Callable[[Layer], int] = lambda _: 0,
) -> Callable[[Lower], Lower]:
    """Declares an operator; the decorated function turns one of its layers into kernel calls."""

    def register(lower: Lower) -> Lower:
        assert name not in _OPERATORS
        _OPERATORS[name] = Operator(name, tuple(forms), shapes, lower, macs)
        return lower

    return register


@functools.cache
def operators() -> Mapping[str, Operator]:
    """Every operator, by name. Importing the family modules is what registers them."""
    package = importlib.import_module(__package__)
    for module in pkgutil.iter_modules(package.__path__, f"{__package__}."):
        importlib.import_module(module.name)
    return dict(sorted(_OPERATORS.items()))


def operator_for(layer: Layer) -> Operator:
    """The operator of `layer`, provided that it takes the layer's types."""
    found = operators().get(layer.operator)
    if found is None:
        kind = "custom operator" if layer.operator == "CUSTOM" else "operator"
        raise UnsupportedLayerError(f"this {kind} is not supported")
    for tensor in layer.operands:
        if tensor.encoding:
            raise UnsupportedLayerError(f"{tensor.name!r} is {tensor.encoding}")
    if not any(form.matches(layer) for form in found.forms):
        inputs = ", ".join(tensor.dtype if tensor else "none" for tensor in layer.inputs)
        outputs = ", ".join(tensor.dtype for tensor in layer.outputs)
        raise UnsupportedLayerError(f"the types {inputs} -> {outputs} are not supported")
    return found
