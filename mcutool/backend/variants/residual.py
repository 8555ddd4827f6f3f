"""Fuses a convolution with the ADD that follows it, where the CPU then runs the two faster."""

import itertools
from collections import Counter
from dataclasses import fields, replace

from mcutool.backend.variants.registry import estimates
from mcutool.ir.graph import DType
from mcutool.ir.program import Boundary, Buffer, Item, Kernel, Program, Step, Storage
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add
from mcutool.ops.conv import Conv
from mcutool.ops.conv_add import Addition, ConvAdd
from mcutool.targets.cpu import Cpu

_PORTABLE_ADD_CYCLES = 100
"""The cycles that the plain ADD kernel takes for each element."""


def fuse_residuals(program: Program, cpu: Cpu, allow_costly: bool = False) -> Program:
    """The convolution's own result is then never stored, so observers no longer see it."""
    uses = Counter(operand.view.buffer for step in program.steps for operand in step.operands)
    uses.update(view.buffer for view in program.results)
    body: list[Item | None] = list(program.body)
    hidden: set[Buffer] = set()
    # A label between two steps keeps them apart, since a jump could run the second alone.
    places = [at for at, item in enumerate(body) if not isinstance(item, Boundary)]
    for before, at in itertools.pairwise(places):
        first, second = body[before], body[at]
        if not (isinstance(first, Step) and isinstance(second, Step)):
            continue
        conv, add = first.kernel, second.kernel
        if type(conv) is not Conv or type(add) is not Add or uses[conv.output.buffer] != 2:
            continue
        fused = _fused(conv, add)
        if fused and _is_faster(fused, conv, cpu, allow_costly):
            origins = tuple(dict.fromkeys(first.origins + second.origins))
            body[before], body[at] = None, Step(fused, fused, origins)
            hidden.add(conv.output.buffer)
    return replace(program, body=tuple(_without(hidden, item) for item in body if item))


def _fused(conv: Conv, add: Add) -> ConvAdd | None:
    result = conv.output
    sides = [(add.left, add.left_term), (add.right, add.right_term)]
    if add.right.buffer is result.buffer:
        sides.reverse()
    (operand, result_term), (addend, addend_term) = sides
    if (
        add.operation is not Arithmetic.ADD
        or result.buffer.storage is not Storage.ARENA
        or operand.reshape((operand.size,)) != result.reshape((result.size,))
        or any((v.dtype, v.size) != (DType.INT8, result.size) for v in (result, addend, add.output))
        or add.output.buffer is conv.input.buffer
    ):
        return None
    parameters = {field.name: getattr(conv, field.name) for field in fields(conv)}
    parameters["output"] = add.output.reshape(result.shape)
    return ConvAdd(
        **parameters,
        addend=addend.reshape(result.shape),
        addend_rows_held=conv.window.output_rows_held,
        addition=Addition(
            result_term=result_term,
            addend_term=addend_term,
            scale=add.output_scale,
            zero_point=add.output_zero_point,
            range=add.range,
        ),
    )


def _is_faster(fused: ConvAdd, conv: Conv, cpu: Cpu, allow_costly: bool) -> bool:
    def least(kernel: Kernel) -> int | None:
        return min(estimates(kernel, cpu, allow_costly).values(), default=None)

    together, convolution = least(fused), least(conv)
    if together is None or convolution is None:
        return False
    return together < convolution + (least(fused.add) or _PORTABLE_ADD_CYCLES * conv.output.size)


def _without(hidden: set[Buffer], item: Item) -> Item:
    if not isinstance(item, Boundary):
        return item
    return replace(item, ports=tuple(p for p in item.ports if p.view.buffer not in hidden))
