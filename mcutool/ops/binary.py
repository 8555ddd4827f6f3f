"""Elementwise operators of two operands, which broadcast."""

import abc
from dataclasses import dataclass

import numpy as np

from mcutool.graph import Array, DType, Layer, Shape
from mcutool.graph.options import ActivatedOptions
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import uniform
from mcutool.ops.quantization import FloatRange, Range, Scale, scale_and_zero
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.registry import operator
from mcutool.ops.walk import Walk, broadcast_shape
from mcutool.program import Kernel, Machine, View
from mcutool.program.struct import Input, Output

_HEADROOM_BITS = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Binary(Kernel):
    source = "kernels/binary.h"

    left: Input
    right: Input
    output: Output
    walk: Walk

    @abc.abstractmethod
    def combine(self, left: Array, right: Array) -> Array: ...

    def simulate(self, machine: Machine) -> None:
        left = machine.read(self.left).ravel()[self.walk.indices(0)]
        right = machine.read(self.right).ravel()[self.walk.indices(1)]
        machine.write(self.output, self.combine(left, right).reshape(self.output.shape))

    def in_place(self) -> tuple[View, ...]:
        return tuple(view for view in (self.left, self.right) if view.size == self.output.size)


@dataclass(frozen=True, eq=False, kw_only=True)
class AddFloat(Binary):
    range: FloatRange

    def combine(self, left: Array, right: Array) -> Array:
        return self.range.apply(left + right)


@dataclass(frozen=True, eq=False, kw_only=True)
class Add(Binary):
    """Brings both operands to one fine scale, adds them, and rescales the sum."""

    headroom_bits: int
    left_zero_point: int
    left_scale: Scale
    right_zero_point: int
    right_scale: Scale
    output_zero_point: int
    output_scale: Scale
    range: Range

    def combine(self, left: Array, right: Array) -> Array:
        fine_left = (left.astype(np.int64) - self.left_zero_point) << self.headroom_bits
        fine_right = (right.astype(np.int64) - self.right_zero_point) << self.headroom_bits
        total = self.left_scale.apply(fine_left) + self.right_scale.apply(fine_right)
        return self.range.apply(self.output_scale.apply(total) + self.output_zero_point)


def _shapes(layer: Layer) -> list[Shape]:
    return [broadcast_shape(layer.input(0).shape, layer.input(1).shape)]


@operator("ADD", forms=uniform(DType.FLOAT32, DType.INT8, inputs=2), shapes=_shapes)
def lower_add(layer: Layer, emit: Emitter) -> None:
    left, right, output = map(emit.view, (*layer.operands, layer.output))
    walk = Walk.broadcasting(left.shape, right.shape)
    activation = layer.options_as(ActivatedOptions).activation
    if output.dtype is DType.FLOAT32:
        bounds = FloatRange.of(activation)
        emit(AddFloat(left=left, right=right, output=output, walk=walk, range=bounds))
        return
    (left_scale, left_zero), (right_scale, right_zero) = map(scale_and_zero, layer.operands)
    output_scale, output_zero = scale_and_zero(layer.output)
    common = 2 * max(left_scale, right_scale)
    if common >= output_scale * 2**_HEADROOM_BITS:
        raise UnsupportedLayerError("its output scale is too small beside its input scales")
    emit(
        Add(
            left=left,
            right=right,
            output=output,
            walk=walk,
            headroom_bits=_HEADROOM_BITS,
            left_zero_point=left_zero,
            left_scale=Scale.of(left_scale / common),
            right_zero_point=right_zero,
            right_scale=Scale.of(right_scale / common),
            output_zero_point=output_zero,
            output_scale=Scale.of(common / (output_scale * 2**_HEADROOM_BITS)),
            range=Range.of(activation, layer.output),
        )
    )
