"""Reads the .part files of ONE's circle-partitioner, which assign layers to backends."""

import configparser
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mcutool.formats.schema import OPERATOR_CODES
from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.samples.text import read_lines
from mcutool.support.errors import UsageError
from mcutool.transforms.splitting.cutting import working_layers
from mcutool.transforms.splitting.naming import layers_named, nearest

_SECTIONS = ("partition", "opcode", "opname")
_KEYS = ("backends", "default", "comply")
_ALL_OTHERS = "_"
_FORM = (
    "A .part file has a [partition] section with backends=, default= and comply=opcode or opname, "
    "then an [OPCODE] or [OPNAME] section with lines such as CONV_2D=npu."
)


@dataclass(frozen=True)
class Assignment:
    backend: str
    layers: tuple[int, ...]


def read_partition(path: Path, graph: Graph) -> list[Assignment]:
    """The parts that the file asks for, in an order in which they can run."""
    sections = _read_sections(path)
    head = {key.lower(): value for key, value in sections.get("partition", {}).items()}
    for key in (*head, *_KEYS):
        if key not in _KEYS or not head.get(key):
            fault = "has no value for" if key in _KEYS else "has the unknown key"
            raise UsageError(f"[partition] in {str(path)!r} {fault} {key!r}.", _FORM)
    comply = head["comply"].lower()
    if comply not in _SECTIONS[1:]:
        raise UsageError(f"{str(path)!r} says comply={head['comply']}.", _FORM)
    if comply not in sections and len(sections) > 1:
        raise UsageError(f"{str(path)!r} has no [{comply.upper()}] section to comply with.", _FORM)
    rules = dict(sections.get(comply, {}))
    backends = [name for each in head["backends"].split(",") if (name := each.strip())]
    for backend in (head["default"], *rules.values()):
        if backend not in backends:
            raise UsageError(
                f"{str(path)!r} uses the backend {backend!r}, which is not among its backends.",
                f"Use one of {', '.join(map(repr, backends))}, or add it to backends=.",
            )
    default = rules.pop(_ALL_OTHERS, head["default"])
    select = _layers_of_operator if comply == "opcode" else layers_named
    chosen: dict[int, str] = {}
    for key, backend in rules.items():
        for number in select(graph, key):
            if chosen.setdefault(number, backend) != backend:
                raise UsageError(
                    f"{str(path)!r} gives {graph.layers[number].label} "
                    f"to both {chosen[number]!r} and {backend!r}.",
                    "Remove one of those lines.",
                )
    return in_running_order(graph, [chosen.get(n, default) for n in range(len(graph.layers))])


def in_running_order(graph: Graph, backends: Sequence[str]) -> list[Assignment]:
    """Each part takes all the layers of one backend that need nothing from a later part."""
    working = working_layers(graph)
    waiting = {number: layer for number, layer in enumerate(graph.layers) if layer in working}
    parts = []
    while waiting:
        backend = backends[min(waiting)]
        left: dict[int, Layer] = {}
        missing, effects_wait = set[Tensor](), False
        for number, layer in waiting.items():
            is_ready = missing.isdisjoint(layer.operands) and not (
                layer.has_effects and effects_wait
            )
            if backends[number] != backend or not is_ready:
                left[number] = layer
                missing.update(layer.outputs)
                effects_wait |= layer.has_effects
        parts.append(Assignment(backend, tuple(n for n in waiting if n not in left)))
        waiting = left
    return parts or [Assignment(backends[0], tuple(range(len(backends))))]


def _layers_of_operator(graph: Graph, operator: str) -> list[int]:
    """The layers of an operator. There may be none, since a file can serve several models."""
    kinds = [layer.kind for layer in graph.layers]
    if operator not in kinds and operator.upper() not in OPERATOR_CODES:
        raise UsageError(
            f"There is no operator {operator!r}.",
            f"The nearest names are {nearest(operator, (*kinds, *OPERATOR_CODES))}.",
        )
    return [
        number
        for number, layer in enumerate(graph.layers)
        if operator == layer.kind or operator.upper() == layer.operator
    ]


def _read_sections(path: Path) -> Mapping[str, Mapping[str, str]]:
    # Layers' names have colons, semicolons and capitals in them.
    parser = configparser.ConfigParser(delimiters=("=",), interpolation=None, default_section="")
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        parser.read_file(map(str.strip, read_lines(path)), str(path))
    except OSError as error:
        raise UsageError(
            f"Cannot read {str(path)!r}: {error.strerror}.", "Check the path of the .part file."
        ) from error
    except configparser.Error as error:
        raise UsageError(f"{str(path)!r} is not a .part file. {error}", _FORM) from error
    sections = {}
    for name in parser.sections():
        key = name.strip().lower()
        if key not in _SECTIONS or key in sections:
            raise UsageError(f"{str(path)!r} has an unknown or second section [{name}].", _FORM)
        sections[key] = dict(parser[name])
    return sections
