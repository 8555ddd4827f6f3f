"""Finds the layer that a user means by a number or a name."""

import difflib
import logging
from collections.abc import Iterable, Sequence

from mcutool.ir.graph import Graph, Layer
from mcutool.support.errors import UsageError

_SUGGESTIONS = 3

_log = logging.getLogger("mcutool")


def cut_after(graph: Graph, layer: int | str) -> int:
    """The number of a layer after which to cut."""
    number = layer_number(graph, layer)
    if number == len(graph.layers) - 1:
        raise UsageError(
            f"Nothing comes after {graph.layers[number].label}, which is the last.",
            "A cut falls after the layer that it names, so name an earlier one.",
        )
    return number


def layer_number(graph: Graph, layer: int | str) -> int:
    """Text that could be either is a number, since a name can always be given as its number."""
    if isinstance(layer, int):
        return _in_range(graph, layer)
    text = layer.strip()
    named = _named(graph.layers, layer) or _named(graph.layers, text)
    if text.isdecimal() and (int(text) < len(graph.layers) or not named):
        number = _in_range(graph, int(text))
        if named and number not in named:
            _log.warning(f"{text} is taken as a number, not as the name of layer {named[0]}.")
        return number
    first, *others = named or layers_named(graph, text)
    if others:
        raise UsageError(
            f"Several layers are named {text!r}: {', '.join(map(str, named))}.",
            "Give the number of the one that you mean.",
        )
    return first


def layers_named(graph: Graph, name: str) -> list[int]:
    """The numbers of the layers that write a tensor of this name: one at least."""
    if found := _named(graph.layers, name):
        return found
    for caller in graph.layers:
        for nested in (each for subgraph in caller.subgraphs for each in subgraph.walk()):
            if _named(nested.layers, name):
                raise UsageError(
                    f"{name!r} is inside the graph {nested.name!r}, which {caller.label} runs. "
                    "A loop, a branch or a subnet cannot be cut.",
                    "Cut before or after the layer that runs it.",
                )
    raise UsageError(
        f"The model has no layer named {name!r}.",
        f"The nearest names are {nearest(name, (layer.name for layer in graph.layers))}. "
        "`mcutool inspect` lists all, with their numbers.",
    )


def nearest(name: str, names: Iterable[str]) -> str:
    """Exporters' names are long, so one that contains `name` is nearer than one that is alike."""

    def distance(other: str) -> tuple[bool, float]:
        one, two = name.casefold(), other.casefold()
        return one not in two, -difflib.SequenceMatcher(None, one, two).ratio()

    return ", ".join(map(repr, sorted(dict.fromkeys(names), key=distance)[:_SUGGESTIONS]))


def _named(layers: Sequence[Layer], name: str) -> list[int]:
    return [
        number
        for number, layer in enumerate(layers)
        if name in (layer.name, layer.display_name)
        or any(name == tensor.name for tensor in layer.outputs)
    ]


def _in_range(graph: Graph, number: int) -> int:
    if not 0 <= number < len(graph.layers):
        raise UsageError(
            f"The model has no layer {number}: it has {len(graph.layers)}, numbered from 0.",
            "`mcutool inspect` lists them.",
        )
    return number
