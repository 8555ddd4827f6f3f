"""How the page names layers and sizes, and ties together the marks that show one layer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mcutool.ir.graph import Origin, Shape
from mcutool.reports.text.layout import layer_number

KIB = 1024


@dataclass(frozen=True)
class Hover:
    """Pointing at a mark lights all that share one of its layers, and shows its details."""

    layers: tuple[Origin, ...]
    title: str
    details: tuple[str, ...]


def size(nbytes: int) -> str:
    for unit, name in ((KIB * KIB, "MiB"), (KIB, "KiB")):
        if nbytes >= unit:
            return f"{nbytes / unit:,.1f}".removesuffix(".0") + f" {name}"
    return f"{nbytes} B"


def shape(extents: Shape) -> str:
    return "\N{MULTIPLICATION SIGN}".join(map(str, extents)) or "scalar"


def numbers(origins: Iterable[Origin]) -> str:
    return "+".join(map(layer_number, origins))


def operators(origins: Iterable[Origin]) -> str:
    return " + ".join(origin.operator for origin in origins)


def layers(origins: Sequence[Origin]) -> str:
    """One or more, in a few words."""
    first, last = min(origins), max(origins)
    if len(origins) == 1:
        return f"layer {layer_number(first)} ({first.operator})"
    if len(origins) == 2:
        return f"layers {layer_number(first)} and {layer_number(last)} ({operators((first, last))})"
    if first.graph == last.graph and last.number - first.number + 1 == len(origins):
        return f"layers {layer_number(first)} to {layer_number(last)}"
    return f"layers {', '.join(map(layer_number, origins))}"
