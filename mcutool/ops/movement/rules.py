"""What the operators that move elements have in common."""

import functools
from collections.abc import Sequence

from mcutool.ir.graph import DType, Layer, Shape, Tensor
from mcutool.ir.program import View
from mcutool.ops.arguments import constant_ints
from mcutool.ops.copy import copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import STORABLE, Form, Reference, Slot
from mcutool.ops.quantization import require_same_quantization
from mcutool.ops.refusal import require
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import SAME_AS_INPUT
from mcutool.ops.strided import Strided

FLOAT_AND_INT8 = (DType.FLOAT32, DType.INT8)
UP_TO_INT16 = (*FLOAT_AND_INT8, DType.INT16)
UP_TO_INT32 = (*UP_TO_INT16, DType.INT32)
DATA = None
"""In the inputs of `any_type`, one that has the type of the output."""

movement_operator = functools.partial(operator, scales=SAME_AS_INPUT)


def any_type(
    *inputs: Slot | None,
    micro: Sequence[DType] = (),
    neither: Sequence[DType] = (),
    variadic: bool = False,
) -> list[Form]:
    """A form for each type. TFLite Micro runs `micro`, and LiteRT the rest but for `neither`."""
    references = dict.fromkeys(STORABLE, Reference.LITERT)
    references |= dict.fromkeys(micro, Reference.TFLM) | dict.fromkeys(neither, Reference.FORMULA)
    return [
        Form(tuple(slot or dtype for slot in inputs), dtype, reference, variadic=variadic)
        for dtype, reference in references.items()
    ]


def per_axis(layer: Layer, index: int, what: str, rank: int) -> tuple[int, ...]:
    values = constant_ints(layer, index, what)
    require(len(values) == rank, f"its {what} has {len(values)} entries, not {rank}")
    return values


def one_int(layer: Layer, index: int, what: str) -> int:
    return per_axis(layer, index, what, 1)[0]


def extents(layer: Layer, index: int, what: str) -> Shape:
    values = constant_ints(layer, index, what)
    require(min(values, default=0) >= 0, f"its {what}, {list(values)}, has a negative entry")
    return values


def with_extents(shape: Shape, axis: int, *new: int) -> Shape:
    """`shape` with any number of axes in the place of one."""
    return (*shape[:axis], *new, *shape[axis + 1 :])


def unscaled(emit: Emitter, source: Tensor, result: Tensor) -> View:
    """The view of `source`, provided that its elements will mean the same in `result`."""
    before, after = source.quantization, result.quantization
    if (
        before
        and after
        and (before.scales, before.zero_points) != (after.scales, after.zero_points)
    ):
        require_same_quantization(source, result)
    return emit.view(source)


def first_input(layer: Layer, emit: Emitter) -> Strided:
    return Strided.of(unscaled(emit, layer.input(0), layer.output))


def produce(emit: Emitter, source: Strided, result: Tensor) -> None:
    """Gives `result` the elements of `source` in order, with no call if none of them moves.

    A part is copied even if it is contiguous: as a view it would keep the whole alive, and might
    not be aligned.
    """
    if source.is_whole:
        emit.bind(result, source.view)
    else:
        copy(emit, source, emit.view(result))
