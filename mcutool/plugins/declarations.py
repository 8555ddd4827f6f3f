"""What a plugin declares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from flatbuffers import flexbuffers

from mcutool.ir.graph import Array
from mcutool.ir.graph.info import TensorInfo
from mcutool.options.extension import Extension


@dataclass(frozen=True)
class CustomLayer:
    """One use of a custom operator in a model."""

    name: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    """Their types and quantisation are the file's. So are their shapes, until `shapes` has run."""
    option_bytes: bytes
    """The layer's custom options, as the file stores them."""

    @property
    def options(self) -> Any:
        """The same, read as a FlexBuffer. TensorFlow's converter writes a map of attributes."""
        return flexbuffers.Loads(self.option_bytes) if self.option_bytes else {}


@dataclass(frozen=True, kw_only=True)
class CustomOperator(Extension):
    """An operator of your own. Each of its Python functions first takes the layer.

    Parameters
    ----------
    name
        The operator's name in the model, as `inspect` shows it.
    function
        The name of the C function.
    shapes
        Gives the shape of each output. It raises ValueError for a layer that it cannot take.
    simulate
        Takes an array for each input, and gives one for each output, of that output's type.
    scratch_bytes
        Gives how much of the arena the C function may use during a call.
    parameters
        Gives constant bytes for the C function, such as sizes and zero points.
    """

    name: str
    function: str
    shapes: Callable[[CustomLayer], Sequence[Sequence[int]]]
    simulate: Callable[[CustomLayer, Sequence[Array]], Sequence[Array]]
    scratch_bytes: Callable[[CustomLayer], int] = lambda _: 0
    parameters: Callable[[CustomLayer], bytes] = lambda _: b""


@dataclass(frozen=True, kw_only=True)
class ExternalLayer(Extension):
    """A squashed layer that another engine runs.

    Parameters
    ----------
    layer
        Its number or name, from `inspect`.
    function
        The name of the C function. By default it is external_layer_N, for layer number N.
    simulate
        Takes an array for each input, and gives one for each output. By default, the simulator
        runs the layer's own subnet.
    scratch_bytes
        How much of the arena the C function may use during a call.
    """

    layer: int | str
    function: str | None = None
    simulate: Callable[[Sequence[Array]], Sequence[Array]] | None = None
    scratch_bytes: int = 0
