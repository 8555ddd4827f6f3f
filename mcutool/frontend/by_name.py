"""Layers of any operator, from the schema's names for it and for its options."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields, replace
from typing import Any

from mcutool.formats.custom_options import CUSTOM_TABLES, mapped_fields
from mcutool.frontend.arguments import choice, integers
from mcutool.frontend.types import Type, is_quantized, typed
from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.ir.graph.options import CustomOptions, Options
from mcutool.ops.forms import QUANTIZED, choices
from mcutool.ops.graph_builder import options_table
from mcutool.ops.registry import operators
from mcutool.ops.scale_rules import FixedRange, SameAsInput
from mcutool.support.errors import UsageError


def result_type(operator: str, source: Tensor, given: Type | None) -> Tensor:
    """A tensor of the type that the user gave, or else of the one that goes without saying."""
    if given is not None:
        return typed(given)
    rule = operators()[operator].scales
    if not is_quantized(source) or isinstance(rule, SameAsInput):
        return source
    if isinstance(rule, FixedRange) and source.dtype in QUANTIZED:
        return Tensor("", source.dtype, (), rule.quantization(source.dtype))
    raise UsageError(
        f"A quantised {operator} needs to be told the scale of its output.",
        "Give `dtype=mcutool.Quantized(scale, zero_point)`.",
    )


def layer_of(
    name: str,
    inputs: Sequence[Tensor | None],
    outputs: Sequence[Tensor],
    given: Mapping[str, object],
) -> Layer:
    """With no `outputs`, the layer gets one of the type that its inputs call for."""
    known = {name: each for name, each in operators().items() if not each.internal}
    operator = known[choice("operator", name, known)]
    layer = Layer(name, tuple(inputs), tuple(outputs))
    if operator.custom:
        layer = replace(layer, operator="CUSTOM", options=CustomOptions(name=name))
    if not outputs:
        layer = replace(layer, outputs=_natural_outputs(layer))
    return replace(layer, options=_options(layer, given) or layer.options)


def _natural_outputs(layer: Layer) -> tuple[Tensor, ...]:
    forms = operators()[layer.kind].forms
    if not any(any(choices(form.output)) for form in forms):
        return ()
    plain = map(typed, ("bool", "int32", "float32", "resource"))
    # The data is seldom a constant, where indices and weights mostly are.
    sources = sorted(layer.operands, key=lambda tensor: tensor.is_constant)
    if layer.operator in ("ARG_MAX", "ARG_MIN", "SHAPE"):
        sources = []
    for like in (*sources, *plain):
        typed_layer = replace(layer, outputs=(like,))
        if any(form.matches(typed_layer) for form in forms):
            return (result_type(layer.kind, like, None),)
    return layer.operands[:1]


def _options(layer: Layer, given: Mapping[str, object]) -> Options | None:
    name = layer.kind
    if name in CUSTOM_TABLES:
        return _mapped_options(name, given)
    table: Any = options_table(name)
    defaults = {
        "fused_activation_function" if each.name == "activation" else each.name: each
        for each in (fields(table) if table else ())
        if each.metadata.get("stored", True)
    }
    values = {key: value for key, value in _implied(layer).items() if key in defaults}
    for key, value in given.items():
        field = defaults[choice(f"{name} option", key, defaults)]
        values[field.name] = _option(key, value, field.default)
    if missing := [key for key in defaults if key.endswith("subgraph") and key not in given]:
        raise UsageError(f"{name} lacks the option {missing[0]!r}.", "Give a Model for it.")
    return table(**values) if table else None


def _mapped_options(name: str, given: Mapping[str, object]) -> Options:
    known, values = mapped_fields(CUSTOM_TABLES[name]), dict[str, Any]()
    for key, value in given.items():
        field: Any = known[choice(f"{name} option", key, known)]
        values[field.name] = _option(key, value, field.type())
    for key, field in known.items():
        if key not in given and field.default is MISSING:
            raise UsageError(f"{name} lacks the option {key!r}.", "Give a number for it.")
    return CUSTOM_TABLES[name](**values)


def _implied(layer: Layer) -> dict[str, object]:
    """The options that only repeat what the tensors say."""
    implied: dict[str, object] = {"values_count": len(layer.inputs), "pot_scale_int16": False}
    for tensor in layer.operands[:1]:
        implied["in_data_type"] = tensor.dtype
    for tensor in layer.outputs[:1]:
        implied |= dict.fromkeys(("output_type", "out_type", "out_data_type"), tensor.dtype)
    return implied


def _option(key: str, value: Any, default: object) -> object:
    if isinstance(default, enum.Enum):
        members = type(default).__members__
        return members[choice(key, str(value).upper(), members)]
    if key.endswith("subgraph"):
        kinds: tuple[type, ...] = (Graph,)
    elif default is None:
        return integers(key, value, -(2**31))
    elif type(default) is int:
        return integers(key, [value], -(2**31))[0]
    else:
        kinds = (float, int) if isinstance(default, float) else (type(default),)
    if not isinstance(value, kinds):
        wanted = "Model" if kinds == (Graph,) else kinds[0].__name__
        raise UsageError(f"The option {key!r} cannot be {value!r}.", f"Give a Python {wanted}.")
    return value
