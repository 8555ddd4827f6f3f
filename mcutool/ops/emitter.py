"""Collects the kernel calls that operators lower to."""

import abc
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Graph, Layer, Shape, Tensor
from mcutool.ir.graph.role import Role
from mcutool.ir.graph.tensor import History, StoredVariable
from mcutool.ir.program import Boundary, Buffer, Kernel, Label, Port, Step, Storage, View


class Emitter(abc.ABC):
    """Gives each tensor its memory, and appends calls to a program's body."""

    def __init__(self, max_iterations: int) -> None:
        self.max_iterations = max_iterations
        self.body: list[Step | Boundary | Label] = []
        self.extents: dict[Tensor, View] = {}
        """Where to find the actual shape of each output whose size depends on data."""
        self._views: dict[Tensor, View] = {}
        self._shared: dict[object, View] = {}
        self._open_layers: list[Layer] = []

    def __call__(self, kernel: Kernel) -> None:
        origins = self._open_layers[-1].origins if self._open_layers else ()
        self.body.append(Step(kernel, kernel, origins))

    @abc.abstractmethod
    def graph(self, graph: Graph) -> None:
        """Lowers a graph's layers here. Bind its inputs first."""

    def view(self, tensor: Tensor) -> View:
        """Where `tensor` is kept. It gets a buffer of its own unless `bind` came first."""
        if tensor not in self._views:
            self._views[tensor] = (
                self._in_store(tensor) if isinstance(tensor, StoredVariable) else _new_view(tensor)
            )
        return self._views[tensor]

    def _in_store(self, tensor: StoredVariable) -> View:
        store = tensor.store
        initial = np.frombuffer(store.initial, np.uint8)
        new = Buffer(store.name, Storage.STATE, store.nbytes, data=initial, role=store.role)
        whole = self.shared(store, View(new, DType.UINT8, (store.nbytes,)))
        return View(whole.buffer, tensor.dtype, tensor.shape, tensor.offset)

    def optional_view(self, tensor: Tensor | None) -> View | None:
        return None if tensor is None else self.view(tensor)

    def bind(self, tensor: Tensor, view: View) -> None:
        """Makes `tensor` another name for memory that already holds its elements."""
        self._views[tensor] = view.reshape(tensor.shape)

    def temporary(self, role: str, dtype: DType, shape: Shape) -> View:
        """Arena memory that passes values from one of a layer's calls to another."""
        return View.allocate(f"{self._open_layers[-1].name} ({role})", dtype, shape)

    def shared(self, key: object, new: View) -> View:
        """The view that all layers know by `key`, which is `new` for the first to ask."""
        return self._shared.setdefault(key, new)

    def ports(self, tensors: Iterable[Tensor]) -> tuple[Port, ...]:
        return tuple(Port(t, self.view(t), self.extents.get(t)) for t in tensors)

    def begin(self, layer: Layer) -> None:
        self._open_layers.append(layer)
        self.body.append(Boundary(layer, False, self.ports(_observable(layer.operands))))

    def end(self) -> None:
        layer = self._open_layers.pop()
        self.body.append(Boundary(layer, True, self.ports(_observable(layer.outputs))))


def _observable(tensors: Iterable[Tensor]) -> list[Tensor]:
    return [
        tensor
        for tensor in tensors
        if not tensor.dtype.is_opaque and tensor.dtype is not DType.COMPLEX64
    ]


def _new_view(tensor: Tensor) -> View:
    if tensor.data is not None:
        stored = View.constant(tensor.name, tensor.data)
        return replace(stored, dtype=tensor.dtype, shape=tensor.shape)
    if not tensor.is_variable:
        return View.allocate(tensor.name, tensor.dtype, tensor.shape)
    state = View.allocate(tensor.name, tensor.dtype, tensor.shape, Storage.STATE)
    if isinstance(tensor, History):
        buffer = replace(state.buffer, role=Role.HISTORY, reset_pattern=tensor.pattern)
        return replace(state, buffer=buffer)
    if tensor.quantization and tensor.dtype.nbytes() == 1:
        # A reset leaves the integer that stands for zero.
        zero = tensor.quantization.zero_points[0] & 0xFF
        return replace(state, buffer=replace(state.buffer, reset_pattern=bytes([zero])))
    return state
