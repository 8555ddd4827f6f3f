"""Collects the kernel calls that operators lower to."""

from mcutool.graph import Layer, Tensor
from mcutool.program import Boundary, Kernel, Port, Step, View


class Emitter:
    """Gives each tensor its memory, and appends calls to a program's body."""

    def __init__(self) -> None:
        self.body: list[Step | Boundary] = []
        self._views: dict[Tensor, View] = {}
        self._layer: Layer | None = None

    def __call__(self, kernel: Kernel) -> None:
        self.body.append(Step(kernel, kernel, self._layer.origins if self._layer else ()))

    def view(self, tensor: Tensor) -> View:
        """Where `tensor` is kept. It gets a buffer of its own unless `bind` came first."""
        if tensor not in self._views:
            if tensor.data is None:
                self.bind(tensor, View.allocate(tensor.name, tensor.dtype, tensor.shape))
            else:
                self.bind(tensor, View.constant(tensor.name, tensor.data))
        return self._views[tensor]

    def optional_view(self, tensor: Tensor | None) -> View | None:
        return None if tensor is None else self.view(tensor)

    def bind(self, tensor: Tensor, view: View) -> None:
        """Makes `tensor` another name for memory that already holds its elements."""
        self._views[tensor] = view.reshape(tensor.shape)

    def ports(self, tensors: tuple[Tensor, ...]) -> tuple[Port, ...]:
        return tuple(Port(tensor, self.view(tensor)) for tensor in tensors)

    def begin(self, layer: Layer) -> None:
        self._layer = layer
        self.body.append(Boundary(layer, False, self.ports(layer.operands)))

    def end(self, layer: Layer) -> None:
        self.body.append(Boundary(layer, True, self.ports(layer.outputs)))
        self._layer = None
