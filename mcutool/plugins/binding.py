"""Replaces the layers that users' functions run. Later stages see one more operator."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from mcutool.formats.custom_options import custom_bytes
from mcutool.ir.graph import DType, Graph, Layer, short_name
from mcutool.ir.graph.custom import StatefulOptions
from mcutool.ir.graph.options import CustomOptions
from mcutool.ir.graph.squash import subnet_of
from mcutool.ir.program import Program
from mcutool.ir.program.kernel import UserFunction
from mcutool.ops.user_function import Implementation, UserOptions
from mcutool.options.settings import Settings
from mcutool.plugins.declarations import CustomOperator, ExternalLayer
from mcutool.plugins.implementations import Custom, External
from mcutool.plugins.loading import Declared, fault, load_plugins
from mcutool.support.errors import PluginError, UnsupportedError, UsageError

_SYMBOL = re.compile(r"(?!mcu_|(params|context)$)[A-Za-z_][A-Za-z0-9_]*")
"""A C name that the generated code does not use where it calls the function."""


def bind_user_functions(
    graph: Graph, settings: Settings, lower: Callable[[Graph], Program]
) -> Graph:
    """`lower` is for the subnets of external layers, which the simulator may have to run."""
    sources = tuple(map(Path, settings.sources))
    operators: dict[str, Implementation] = {}
    externals: dict[int, tuple[Declared, ExternalLayer]] = {}
    for each in load_plugins(settings.plugins):
        extension = each.extension
        if isinstance(extension, CustomOperator):
            if earlier := operators.get(extension.name):
                raise _twice(f"the operator {extension.name!r}", earlier.function.author, each)
            function = _function(extension.function, each, sources)
            operators[extension.name] = Custom(function, extension)
        elif (number := _find_squashed(graph, extension.layer)) in externals:
            raise _twice(f"layer {number}", externals[number][0].author, each)
        else:
            externals[number] = each, extension
    for key in settings.external:
        plain = ExternalLayer(layer=key)
        externals.setdefault(
            _find_squashed(graph, key), (Declared(plain, f"the option --external {key}"), plain)
        )

    graph = _with_operators(graph, operators) if operators else graph
    layers = list(graph.layers)
    for number, (each, declaration) in externals.items():
        function = _function(declaration.function or f"external_layer_{number}", each, sources)
        external = External(function, declaration, _stateless_subnet(layers[number]), lower)
        layers[number] = _bound(layers[number], external)
    return replace(graph, layers=tuple(layers))


def names_external_layers(settings: Settings) -> bool:
    declared = (each.extension for each in load_plugins(settings.plugins))
    return bool(settings.external) or any(isinstance(each, ExternalLayer) for each in declared)


def _function(symbol: str, declared: Declared, sources: Iterable[Path]) -> UserFunction:
    if not _SYMBOL.fullmatch(str(symbol)):
        raise fault(declared.author, f"gives {symbol!r}, which cannot name its C function.")
    return UserFunction(symbol, declared.author, (*declared.sources, *sources))


def _twice(what: str, first: str, second: Declared) -> PluginError:
    return PluginError(
        f"There are two declarations of {what}: by {first} and by {second.author}.", "Keep one."
    )


def _bound(layer: Layer, implementation: Implementation) -> Layer:
    data = custom_bytes(layer.options_as(CustomOptions))
    return replace(layer, options=UserOptions(data=data, implementation=implementation))


def _with_operators(graph: Graph, operators: Mapping[str, Implementation]) -> Graph:
    written = {*graph.inputs, *(tensor for layer in graph.layers for tensor in layer.outputs)}

    def bind(layer: Layer) -> Layer:
        if layer.operator != "CUSTOM" or layer.kind not in operators:
            return layer.map_subgraphs(lambda nested: _with_operators(nested, operators))
        for tensor in layer.operands:
            if tensor not in written and not (tensor.is_constant or tensor.is_variable):
                raise UnsupportedError(
                    f"Nothing writes {tensor.label}, an input of {layer.label}.",
                    "If that is working memory, export without it and declare `scratch_bytes`.",
                )
        return _bound(layer, operators[layer.kind])

    return replace(graph, layers=tuple(map(bind, graph.layers)))


def _find_squashed(graph: Graph, key: int | str) -> int:
    squashed = {number: layer for number, layer in enumerate(graph.layers) if subnet_of(layer)}
    found = [n for n in squashed if str(n) == str(key)]
    found = found or [n for n, layer in squashed.items() if layer.name == key]
    if len(found) == 1:
        return found[0]
    choices = ", ".join(f"{n} ({short_name(layer.name)!r})" for n, layer in squashed.items())
    raise UsageError(
        f"{key!r} does not name one squashed layer, and only such a layer can be external.",
        f"Choose among {choices}." if choices else "Make one with `mcutool split --squash`.",
    )


def _stateless_subnet(layer: Layer) -> Graph:
    subnet = subnet_of(layer)
    assert subnet is not None
    for graph in subnet.walk():
        held = [t.label for t in graph.tensors() if t.is_variable or t.dtype is DType.RESOURCE]
        held += (each.label for each in graph.layers if isinstance(each.options, StatefulOptions))
        if held:
            raise UnsupportedError(
                f"The subnet of {layer.label} keeps state in {held[0]}, "
                "which resetting the model could not clear in another engine.",
                "Cut the model so that layers with state stay outside the external layer.",
            )
    return subnet
