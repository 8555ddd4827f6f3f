"""Finds where TensorFlow's converter has spelled `array[i] = row`, as in a Keras RNN's loop.

It writes a CONCATENATION of the rows before `i`, the new row, and the rows from `i + 1` on. Taken
literally, every round would copy the whole array several times.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.options import ActivatedOptions, Activation, ConcatenationOptions
from mcutool.ops.quantization import have_same_quantization

Producers = Mapping[Tensor, Layer]


@dataclass(frozen=True)
class RowWrite:
    array: Tensor
    row: Tensor
    index: Tensor


def find_row_write(layer: Layer, producers: Producers) -> RowWrite | None:
    if not _is_join(layer) or len(layer.operands) != 3:
        return None
    first, row, last = layer.operands
    head, tail = producers.get(first), producers.get(last)
    if not (head and tail and head.operator == tail.operator == "SLICE"):
        return None
    if len(head.operands) != 3 or len(tail.operands) != 3:
        return None
    array = head.input(0)
    index, following = _leading(head.input(2), -1, producers), _leading(tail.input(1), 0, producers)
    matches = (
        tail.input(0) is array
        and _is_all(head.input(1), 0)
        and _is_all(tail.input(2), -1)
        and following is not None
        and _predecessor(following, producers) is index
        and all(
            each.dtype is array.dtype and have_same_quantization(each, layer.output)
            for each in (array, row, layer.output)
        )
    )
    return RowWrite(array, row, index) if matches and index else None


def _is_plain(layer: Layer) -> bool:
    return layer.options_as(ActivatedOptions).activation is Activation.NONE


def _is_join(layer: Layer) -> bool:
    return (
        layer.operator == "CONCATENATION"
        and len(layer.outputs) == 1
        and layer.options_as(ConcatenationOptions).axis == 0
        and _is_plain(layer)
    )


def _is_all(tensor: Tensor, value: int) -> bool:
    return tensor.is_constant and bool((tensor.values() == value).all())


def _leading(vector: Tensor, others: int, producers: Producers) -> Tensor | None:
    """The int32 scalar that is the vector's first element, if all the rest are `others`."""
    join = producers.get(vector)
    if not (join and _is_join(join) and join.operands):
        return None
    first, *rest = join.operands
    reshape = producers.get(first)
    if not (reshape and reshape.operator == "RESHAPE" and all(_is_all(t, others) for t in rest)):
        return None
    scalar = reshape.input(0)
    return scalar if scalar.dtype is DType.INT32 and scalar.shape == () else None


def _predecessor(scalar: Tensor, producers: Producers) -> Tensor | None:
    add = producers.get(scalar)
    if not (add and add.operator == "ADD" and len(add.operands) == 2 and _is_plain(add)):
        return None
    return add.input(0) if _is_all(add.input(1), 1) and not scalar.quantization else None
