"""A node as its converter sees it, and the table of converters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import onnx

from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.ir.graph import Array, Shape
from mcutool.ops.refusal import InvalidLayerError, UnsupportedLayerError


class Environment(Protocol):
    """The graph round a node."""

    builder: OnnxBuilder

    def lookup(self, name: str) -> OnnxValue: ...

    def producer(self, name: str) -> onnx.NodeProto | None: ...

    def call(
        self, operator: str, inputs: Sequence[OnnxValue | None], attributes: Mapping[str, Any]
    ) -> OnnxValue:
        """Converts a standard operator that has one output."""

    def inline(
        self, graph: onnx.GraphProto, values: Mapping[str, OnnxValue], builder: OnnxBuilder
    ) -> list[OnnxValue]:
        """Converts a nested graph, for which `values` are its inputs and what it captures."""

    def graph_name(self, role: str) -> str:
        """One that no other nested graph has."""


@dataclass(frozen=True)
class Node:
    proto: onnx.NodeProto
    opset: int
    inputs: Sequence[OnnxValue | None]
    attributes: Mapping[str, Any]
    """With the defaults of the operator's schema."""
    shapes: Sequence[Shape | None]
    """Of the outputs, as far as the `onnx` package infers them."""
    needed: Sequence[bool]
    """Whether anything reads each output."""
    environment: Environment
    consumed: set[str] = field(default_factory=set)
    """An attribute that the converter never asks for, and that is not the default, is refused."""

    @property
    def x(self) -> OnnxValue:
        return self.input(0)

    @property
    def operands(self) -> list[OnnxValue]:
        return [each for each in self.inputs if each]

    @property
    def shape(self) -> Shape:
        """Of the first output, which may follow from the values of other inputs."""
        if self.shapes[0] is None:
            raise UnsupportedLayerError("the shape of its output depends on the data")
        return self.shapes[0]

    def input(self, index: int) -> OnnxValue:
        if (value := self.optional(index)) is None:
            raise InvalidLayerError(f"it lacks its input {index}")
        return value

    def optional(self, index: int) -> OnnxValue | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def constant(self, index: int, what: str) -> Array:
        if not self.input(index).is_constant:
            raise UnsupportedLayerError(f"its {what} must be constant")
        return self.input(index).array

    def listed(self, index: int, name: str) -> list[Any] | None:
        """What is an attribute in older opsets and an input in newer ones."""
        if self.optional(index) is None:
            given = self.get(name)
            return given if given is None or isinstance(given, list) else [given]
        return list(self.constant(index, name).ravel().tolist())

    def get(self, name: str, default: Any = None) -> Any:
        self.consumed.add(name)
        return self.attributes.get(name, default)

    def ignore(self, *names: str) -> None:
        self.consumed.update(names)

    def axis(self, rank: int | None = None, default: int = 0) -> int:
        return normalized(self.get("axis", default), self.x.rank if rank is None else rank)

    def needs(self, output: int) -> bool:
        return output < len(self.needed) and self.needed[output]


def normalized(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidLayerError(f"it names axis {axis} of a tensor that has {rank}")
    return axis % rank


Convert = Callable[[Node, OnnxBuilder], OnnxValue | Sequence[OnnxValue | None]]


@dataclass(frozen=True)
class NodeConverter:
    convert: Convert
    folds: bool
    """Whether ONNX's reference implementation stands in for it when all inputs are constant."""


CONVERTERS: dict[str, NodeConverter] = {}
"""By the operator's name, after its domain unless that is the standard one."""


def converts(*operators: str, folds: bool = True) -> Callable[[Convert], Convert]:
    def register(convert: Convert) -> Convert:
        CONVERTERS.update(dict.fromkeys(operators, NodeConverter(convert, folds)))
        return convert

    return register
