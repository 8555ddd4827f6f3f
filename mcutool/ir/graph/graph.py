"""Layers, and graphs of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from mcutool.ir.graph.dtype import DType
from mcutool.ir.graph.options import CustomOptions, Options
from mcutool.ir.graph.tensor import Tensor, short_name
from mcutool.support.outputs import printable

OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True, order=True)
class Origin:
    """A layer of the user's model, as `mcutool inspect` numbers and names it."""

    graph: str
    """The name of the nested graph that holds it; empty for the main graph."""
    number: int
    operator: str
    name: str

    def __str__(self) -> str:
        place = f" of graph {self.graph!r}" if self.graph else ""
        return f"layer {self.number}{place} ({printable(self.operator)} {short_name(self.name)!r})"


@dataclass(frozen=True, eq=False)
class Layer:
    """One use of an operator."""

    operator: str
    """The schema's name for it, such as CONV_2D."""
    inputs: tuple[Tensor | None, ...]
    """None stands for an optional input that is left out."""
    outputs: tuple[Tensor, ...]
    options: Options | None = None
    origins: tuple[Origin, ...] = ()
    """The user's layers that this one stands for: several, once passes have merged them."""
    intermediates: tuple[Tensor, ...] = ()
    """Hold no data; they carry the quantisation of values inside an LSTM."""
    version: int = 1
    """The operator's version in the file. Other runtimes choose their kernel by it."""

    @property
    def kind(self) -> str:
        """The operator's name; for a custom operator, the one that its author gave it."""
        return self.options.name if isinstance(self.options, CustomOptions) else self.operator

    @property
    def name(self) -> str:
        """Model files name only tensors, so a layer goes by its first output."""
        return self.outputs[0].name if self.outputs else self.kind.lower()

    @property
    def display_name(self) -> str:
        """Differs from `name` where an ONNX module writes an output, whose name must stay."""
        return self.origins[0].name if len(self.origins) == 1 else self.name

    @property
    def label(self) -> str:
        return " + ".join(map(str, self.origins)) or f"{self.kind} {short_name(self.name)!r}"

    @property
    def output(self) -> Tensor:
        (only,) = self.outputs
        return only

    @property
    def operands(self) -> tuple[Tensor, ...]:
        """The inputs that are present."""
        return tuple(tensor for tensor in self.inputs if tensor is not None)

    @property
    def subgraphs(self) -> tuple["Graph", ...]:
        values = vars(self.options).values() if self.options else ()
        return tuple(value for value in values if isinstance(value, Graph))

    @property
    def has_effects(self) -> bool:
        """Whether it may use or change state, so that it cannot be dropped, merged or moved."""
        return (
            (self.operator == "CUSTOM" and not self.options_as(CustomOptions).is_pure)
            or not self.outputs
            or bool(self.subgraphs)
            or any(t.is_variable or t.dtype is DType.RESOURCE for t in self.operands + self.outputs)
        )

    def map_subgraphs(self, change: Callable[["Graph"], "Graph"]) -> "Layer":
        if self.options is None or not self.subgraphs:
            return self
        nested = {k: change(v) for k, v in vars(self.options).items() if isinstance(v, Graph)}
        return replace(self, options=replace(self.options, **nested))

    def reading(self, others: Mapping[Tensor, Tensor]) -> "Layer":
        """The same layer, with other tensors in the place of some inputs."""
        return replace(self, inputs=tuple(t and others.get(t, t) for t in self.inputs))

    def input(self, index: int) -> Tensor:
        """An input that the operator requires."""
        tensor = self.inputs[index]
        assert tensor is not None
        return tensor

    def optional_input(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def options_as(self, kind: type[OptionsT]) -> OptionsT:
        """The options, or their defaults where the file has none."""
        return self.options if isinstance(self.options, kind) else kind()


@dataclass(frozen=True)
class Signature:
    """A named entry point of a model file."""

    name: str
    inputs: tuple[str | None, ...]
    """Its name for each input of its graph, or None for one that it leaves out."""
    outputs: tuple[str | None, ...]
    graph: "Graph | None" = None
    """None stands for the main graph, which holds the signature."""


@dataclass(frozen=True, eq=False)
class Graph:
    """Layers in execution order. Each tensor is written by one layer at most."""

    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    layers: tuple[Layer, ...]
    exact_floats: bool = False
    """Whether passes must round floats as the layers do, even if nothing here quantises them."""
    signatures: tuple[Signature, ...] = ()
    metadata: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    attachments: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Files appended to the model, such as labels. Only a main graph has these last three."""

    @property
    def ports(self) -> tuple[Tensor, ...]:
        return (*self.inputs, *self.outputs)

    def tensors(self) -> tuple[Tensor, ...]:
        """Every tensor once, in order of first mention."""
        mentioned = list(self.inputs)
        for layer in self.layers:
            mentioned += (*layer.operands, *layer.intermediates, *layer.outputs)
        return tuple(dict.fromkeys((*mentioned, *self.outputs)))

    def map_nested(self, change: Callable[["Graph"], "Graph"]) -> "Graph":
        """Changes the graphs that this one's layers run."""
        return replace(self, layers=tuple(layer.map_subgraphs(change) for layer in self.layers))

    def walk(self) -> Iterator["Graph"]:
        """This graph, then each graph nested in it at any depth, once."""
        graphs, seen = [self], {self}
        for graph in graphs:
            yield graph
            for nested in (nested for layer in graph.layers for nested in layer.subgraphs):
                if nested not in seen:
                    seen.add(nested)
                    graphs.append(nested)


def number_layers(layers: Iterable[Layer], graph_name: str = "") -> tuple[Layer, ...]:
    """Makes each layer its own origin. `graph_name` is empty for the main graph."""
    return tuple(
        replace(layer, origins=(Origin(graph_name, number, layer.kind, layer.name),))
        for number, layer in enumerate(layers)
    )
