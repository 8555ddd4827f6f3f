"""What an updatable library's blobs must agree with, and the file that tells `pack` of it."""

import enum
import hashlib
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple, Self, get_type_hints

import pydantic

from mcutool.codegen.blob import ID_BYTES
from mcutool.codegen.interface import Interface
from mcutool.codegen.runtime import joined_sources
from mcutool.codegen.steps import StepTable
from mcutool.ir.graph import Layer
from mcutool.ir.program.kernel import Assembly
from mcutool.options.settings import Settings
from mcutool.support.errors import ModelError, UsageError

SUFFIX = ".layout.json"
SAME_COMMANDS = (
    "Only weights and scales may change. Make the model with the same commands as the library's, "
    "add-features included. With int4 weights, give that model to `quantize --like`. "
    "For another network, generate a new library."
)
_FORMAT = 1
_USERS_FILES = ("plugins", "sources")
_AGAIN = "Generate the library again from its model, with the same mcutool and options."


@dataclass(frozen=True)
class LayoutPart:
    name: str
    structure: str
    """Equal in any model that may replace this one."""


@dataclass(frozen=True)
class BlobLayout:
    id: str
    """A hash of the code, and of all else that is not in the blob. No name goes into it."""
    mcutool: str
    cpu: str
    options: dict[str, Any]
    layers: tuple[LayoutPart, ...]
    steps: tuple[LayoutPart, ...]
    interface: Interface = field(default_factory=Interface)

    @classmethod
    def of(cls, table: StepTable, rest: object) -> Self:
        """`rest` is what the API's functions hold, such as addresses."""
        plan, version = table.plan, metadata.version("mcutool")
        assert plan.derivation is not None and table.learned is not None
        named = zip(table.layout.entries, table.entries, strict=True)
        steps = tuple(LayoutPart(entry.description, step.digest) for entry, step in named)
        code = version, joined_sources(_sources(table)), [each.structure for each in steps]
        facts = code, rest, plan.arena_bytes, table.learned.nbytes
        settings = plan.derivation.settings
        layers = (layer for graph in plan.derivation.graph.walk() for layer in graph.layers)
        return cls(
            id=hashlib.sha256(repr(facts).encode()).digest()[:ID_BYTES].hex(),
            mcutool=version,
            cpu=plan.derivation.cpu.name,
            options={name: getattr(settings, name) for name in _stored_options()},
            layers=tuple(map(_layer, layers)),
            steps=steps,
            interface=Interface.of(plan.derivation.graph),
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > _FORMAT:
                raise UsageError(f"{str(path)!r} is of a later format.", "Upgrade mcutool.")
            layout = pydantic.TypeAdapter(cls).validate_python(stored)
            kinds: dict[str, Any] = get_type_hints(Settings) | {"ram_budget": int | None}
            for name in filter(layout.options.__contains__, _stored_options()):
                pydantic.TypeAdapter(kinds[name]).validate_python(layout.options[name], strict=True)
            if not layout.settings(Settings()).updatable:
                raise ValueError(layout.options)
        except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
            raise UsageError(f"Cannot read the layout {str(path)!r}.", _AGAIN) from error
        return layout

    def to_json(self) -> str:
        stored = pydantic.TypeAdapter(BlobLayout).dump_python(self, mode="json")
        return json.dumps({"format": _FORMAT, **stored}, indent=2) + "\n"

    def settings(self, given: Settings) -> Settings:
        """The library's own, with the plugins of `given`."""
        return replace(Settings(**self.options), plugins=given.plugins, sources=given.sources)

    def require_same(self, other: "BlobLayout", model: str) -> None:
        """Names the first layer of `model` that keeps its blob from suiting this layout."""
        start = f"{model!r} does not match the library"
        if other.id == self.id:
            if moved := next(self.interface.differences(other.interface), None):
                raise ModelError(
                    f"{start}: {moved}.",
                    "The firmware would misread it. Export and quantise it as the library's "
                    "model was, or generate a new library.",
                )
            return
        if found := _first_difference(self.layers, other.layers):
            ours, theirs, name = found
            raise ModelError(
                f"{start}, from {name} on.\n"
                f"    The library has {ours.structure if ours else 'no more layers'}\n"
                f"    The model has   {theirs.structure if theirs else 'no more layers'}",
                SAME_COMMANDS,
            )
        if other.mcutool != self.mcutool:
            raise ModelError(
                f"{start}, which mcutool {self.mcutool} generated. This is {other.mcutool}.",
                f"Pack with that release: pip install mcutool=={self.mcutool}",
            )
        if found := _first_difference(self.steps, other.steps):
            raise ModelError(
                f"{start} at {found.name}: its scales, or a constant "
                "such as a shape or an index, need other code than the library has.",
                "Convert and quantise both models in the same way, or generate a new library.",
            )
        raise ModelError(
            f"{start}, whose inputs, outputs or kernels are not the same.",
            "Pack with the very mcutool that generated the library.",
        )


def _stored_options() -> list[str]:
    return [each.name for each in fields(Settings) if each.name not in _USERS_FILES]


def _sources(table: StepTable) -> Iterator[str]:
    for entry in table.layout.entries:
        yield entry.routine.source
        arguments = (each for _, each in entry.routine.constant_arguments())
        for assembly in (each for each in arguments if isinstance(each, Assembly)):
            yield from (each.source for each in assembly.with_callees())


def _layer(layer: Layer) -> LayoutPart:
    inputs = ", ".join(each.describe() for each in layer.operands)
    outputs = ", ".join(each.describe() for each in layer.outputs)
    options = (f"{name} {value}" for name, value in _plain_options(layer))
    name = " + ".join(map(str, layer.origins)) or f"the layer {layer.name!r}"
    return LayoutPart(name, "; ".join([f"{layer.kind} of {inputs} to {outputs}", *options]))


def _plain_options(layer: Layer) -> Iterator[tuple[str, object]]:
    for name, value in vars(layer.options).items() if layer.options else ():
        if isinstance(value, int | float | enum.Enum):
            yield name, value.name if isinstance(value, enum.Enum) else value


class _Difference(NamedTuple):
    ours: LayoutPart | None
    theirs: LayoutPart | None
    name: str


def _first_difference(
    ours: Sequence[LayoutPart], theirs: Sequence[LayoutPart]
) -> _Difference | None:
    for one, other in itertools.zip_longest(ours, theirs):
        if not (one and other and one.structure == other.structure):
            return _Difference(one, other, (other or one).name)
    return None
