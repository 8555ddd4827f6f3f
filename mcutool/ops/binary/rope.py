"""Rotary position embedding: x * cos + (-second half, first half) * sin, along the last axis."""

from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.options import RopeMode, RoPEOptions
from mcutool.ir.program import View
from mcutool.ops.binary.base import broadcast_shapes
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.real import Reals, combine_reals
from mcutool.ops.copy import Copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import QUANTIZED, Reference, uniform
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import operator
from mcutool.ops.strided import Strided


def _shapes(layer: Layer) -> list[Shape]:
    shape = layer.input(0).shape
    require(shape and shape[-1] % 2 == 0, "the last axis of its input must have an even size")
    require(broadcast_shapes(layer) == [shape], "its tables must broadcast to its input's shape")
    return [shape]


def _swap_halves(source: View, result: View) -> Copy:
    halves = (*source.shape[:-1], 2, source.shape[-1] // 2)
    swapped = Strided.of(source, halves).select(len(halves) - 2, range(1, -1, -1))
    return Copy.between(swapped, Strided.of(result, halves))


@operator(
    "ROPE",
    forms=[
        *uniform(DType.FLOAT32, inputs=3, reference=Reference.FORMULA),
        *uniform(*QUANTIZED, inputs=3, reference=Reference.FORMULA, steps=1),
    ],
    shapes=_shapes,
    note="GPT_NEOX only. The tables broadcast. Quantised forms are computed in float32.",
)
def lower_rope(layer: Layer, emit: Emitter) -> None:
    mode = layer.options_as(RoPEOptions).mode
    if mode is not RopeMode.GPT_NEOX:
        raise UnsupportedLayerError(f"the mode {mode.name} is not supported")
    source, sines, cosines, output = (Reals.of(t, emit) for t in (*layer.operands, layer.output))
    shape = layer.output.shape
    signs = Reals(View.constant("signs", np.repeat(np.array([-1, 1], np.float32), shape[-1] // 2)))
    swapped = replace(source, view=emit.temporary("swapped", source.view.dtype, shape))
    turned, across, along = (Reals.temporary(r, shape, emit) for r in ("turned", "sin", "cos"))
    emit(_swap_halves(source.view, swapped.view))
    emit(combine_reals(Arithmetic.MUL, swapped, signs, turned))
    emit(combine_reals(Arithmetic.MUL, turned, sines, across))
    emit(combine_reals(Arithmetic.MUL, source, cosines, along))
    emit(combine_reals(Arithmetic.ADD, along, across, output))
