"""Calls a declaration's Python, and checks all that it gives."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import Array, Graph, Layer, Shape
from mcutool.ir.graph.info import tensor_info
from mcutool.ir.graph.options import CustomOptions
from mcutool.ir.program import Program
from mcutool.ir.program.context import Heap
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.user_function import Implementation, Simulate, UserCall
from mcutool.plugins.declarations import CustomLayer, CustomOperator, ExternalLayer
from mcutool.plugins.loading import blaming, fault
from mcutool.support.errors import UnsupportedError
from mcutool.support.limits import LARGEST_TENSOR


@dataclass(frozen=True, eq=False)
class Custom(Implementation):
    declaration: CustomOperator

    def shapes(self, layer: Layer) -> Sequence[Shape]:
        author = self.function.author
        if any(tensor.is_variable for tensor in layer.operands):
            raise UnsupportedLayerError(f"it has state, which {author} cannot update")
        with blaming(author, f"in `shapes` for {layer.label}"):
            try:
                given = self.declaration.shapes(_describe(layer))
            except ValueError as error:
                raise UnsupportedLayerError(f"{author} refuses it: {error}") from error
        try:
            shapes = [tuple(map(operator.index, shape)) for shape in given]
            if len(shapes) == len(layer.outputs) and all(n >= 0 for s in shapes for n in s):
                return shapes
        except TypeError:
            pass
        wanted = f"a list with a shape for each output, of which it has {len(layer.outputs)}"
        raise fault(author, f"gives {given!r} from `shapes` for {layer.label}, not {wanted}.")

    def call(self, layer: Layer) -> UserCall:
        author, described = self.function.author, _describe(layer)
        with blaming(author, f"in `scratch_bytes` for {layer.label}"):
            scratch_bytes = self.declaration.scratch_bytes(described)
        with blaming(author, f"in `parameters` for {layer.label}"):
            parameters = memoryview(self.declaration.parameters(described)).tobytes()
        simulate = _checked(lambda x: self.declaration.simulate(described, x), author, layer)
        return UserCall(simulate, _size(scratch_bytes, author, layer), parameters)


@dataclass(frozen=True, eq=False)
class External(Implementation):
    declaration: ExternalLayer
    subnet: Graph
    lower: Callable[[Graph], Program]

    def shapes(self, layer: Layer) -> Sequence[Shape]:
        for given, taken in zip(layer.operands, self.subnet.inputs, strict=True):
            if given.shape != taken.shape:
                raise UnsupportedLayerError(
                    f"it is external, so {given.label} must stay {taken.describe()}"
                )
        return [tensor.shape for tensor in self.subnet.outputs]

    def call(self, layer: Layer) -> UserCall:
        author, own = self.function.author, self.declaration.simulate
        simulate = self._run_subnet if own is None else _checked(own, author, layer)
        return UserCall(simulate, _size(self.declaration.scratch_bytes, author, layer))

    @functools.cached_property
    def _program(self) -> Program:
        """Made on first use: the other engine may have operators that mcutool lacks."""
        program = self.lower(self.subnet)
        for port, declared in zip(program.outputs, self.subnet.outputs, strict=True):
            if port.extents or port.view.shape != declared.shape:
                raise UnsupportedError(
                    f"The output {declared.label} of an external layer has no fixed shape.",
                    "Cut the model where the file gives every tensor's final shape.",
                )
        return program

    def _run_subnet(self, inputs: Sequence[Array]) -> Sequence[Array]:
        program, context = self._program, Heap()
        for port, values in zip(program.inputs, inputs, strict=True):
            context.write(port.view, values)
        number = 0
        while number < len(program.steps):
            context.jump = None
            program.steps[number].kernel.simulate(context)
            number = number + 1 if context.jump is None else program.labels[context.jump]
        return [context.read(port.view) for port in program.outputs]


def _describe(layer: Layer) -> CustomLayer:
    inputs, outputs = (tuple(map(tensor_info, side)) for side in (layer.operands, layer.outputs))
    return CustomLayer(layer.name, inputs, outputs, layer.options_as(CustomOptions).data)


def _size(given: object, author: str, layer: Layer) -> int:
    if isinstance(given, int | np.integer) and 0 <= given <= LARGEST_TENSOR:
        return int(given)
    wanted = f"an integer from 0 to {LARGEST_TENSOR:,}"
    raise fault(author, f"gives {given!r} as `scratch_bytes` for {layer.label}, not {wanted}.")


def _checked(simulate: Simulate, author: str, layer: Layer) -> Simulate:
    """Nothing is cast or broadcast, since either could hide a mistake."""
    wanted = f"[{', '.join(tensor.describe() for tensor in layer.outputs)}]"

    def run(inputs: Sequence[Array]) -> Sequence[Array]:
        with blaming(author, f"in `simulate` for {layer.label}"):
            results = simulate(inputs)
        if (given := _spell(results)) != wanted:
            problem = f"gives {given} from `simulate` for {layer.label}, not the list {wanted}."
            raise fault(author, problem)
        return results

    return run


def _spell(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype}{list(value.shape)}"
    return type(value).__name__
