"""Tells which inputs and outputs have their channels first, from how the model uses them."""

import itertools
from collections.abc import Callable, Sequence

import onnx

from mcutool.ir.graph import Shape
from mcutool.transforms.components import connected_to

_CHANNELS_FIRST = frozenset(
    """AveragePool BatchNormalization Conv ConvTranspose DepthToSpace GlobalAveragePool
    GlobalMaxPool GroupNormalization InstanceNormalization LRN MaxPool QLinearAveragePool
    QLinearConv QLinearGlobalAveragePool SpaceToDepth""".split()  # noqa: SIM905
)
_MOVE_AXES = frozenset(
    """Attention ConstantOfShape Einsum GRU Gemm If LSTM Loop MatMul QGemm QLinearMatMul RNN Shape
    Size Transpose""".split()  # noqa: SIM905
)
_MAY_MOVE_AXES = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Gather", "ArgMax", "ArgMin")


def channels_first(
    nodes: Sequence[onnx.NodeProto], shape_of: Callable[[str], Shape | None]
) -> set[str]:
    """The tensors whose second axis a convolution, a pool or a norm takes for its channels.

    `shape_of` gives None for a constant. A series that goes straight to a recurrent layer, or that
    the model transposes itself, has its channels last already.
    """
    found = [
        name
        for node in nodes
        if node.op_type in _CHANNELS_FIRST
        for name in (*node.input[:1], *node.output[:1])
    ]
    links = [
        (source, result)
        for node in nodes
        if node.op_type not in _MOVE_AXES
        for source, result in itertools.product(node.input, node.output)
        if _keeps_channels(node, shape_of(source), shape_of(result))
    ]
    return {name for name in connected_to(found, links) if len(shape_of(name) or ()) > 2}


def _keeps_channels(node: onnx.NodeProto, before: Shape | None, after: Shape | None) -> bool:
    if before is None or after is None or min(len(before), len(after)) < 3:
        return False
    if node.op_type in _MAY_MOVE_AXES or len(before) != len(after):
        return before[:2] == after[:2]
    return True
