"""What the signal operators have in common."""

import functools

from mcutool.ir.graph import Layer
from mcutool.ops.refusal import require
from mcutool.ops.registry import operator

signal_operator = functools.partial(operator, custom=True)


def vector_size(layer: Layer, index: int = 0) -> int:
    tensor = layer.input(index)
    require(tensor.rank == 1 and tensor.size, f"{tensor.label} must have one axis, and elements")
    return tensor.size


def row_size(layer: Layer) -> int:
    tensor = layer.input(0)
    require(tensor.rank and tensor.size, f"{tensor.label} must have an axis, and elements")
    return tensor.shape[-1]


def checked_shift(bits: int, what: str) -> int:
    require(0 <= bits < 32, f"its {what} must be from 0 to 31")
    return bits
