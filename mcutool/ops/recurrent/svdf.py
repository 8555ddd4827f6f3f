"""SVDF: a dense layer, each of whose results then passes through its own filter over time."""

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape
from mcutool.ir.graph.options import Activation, SVDFOptions
from mcutool.ir.program import Context, Kernel, Struct
from mcutool.ir.program.struct import Fixed, Input, Level, Output, Typed, Updated
from mcutool.ops import fixedpoint
from mcutool.ops.bounds import Bounds
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, Reference, maybe
from mcutool.ops.quantization import Range, scale_and_zero
from mcutool.ops.recurrent.activation import Nonlinearity
from mcutool.ops.recurrent.matrix import (
    FloatMatrix,
    Matrix,
    matrix_shape,
    require_shape,
    require_size,
)
from mcutool.ops.recurrent.state import writable_state
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import operator


class SvdfSizes(Struct):
    batches: int
    features: int
    units: int
    rank: int
    """How many filters add up to each unit."""
    memory: int
    """How many time steps each filter sees."""

    @classmethod
    def of(cls, layer: Layer) -> "SvdfSizes":
        source, rank = layer.input(0), layer.options_as(SVDFOptions).rank
        filters, features = matrix_shape(layer.input(1))
        _, memory = matrix_shape(layer.input(2))
        require(rank > 0 and filters % rank == 0, f"rank {rank} does not divide {filters} filters")
        require(source.rank == 2, f"its input must have 2 axes, not {source.rank}")
        batches, units = source.shape[0], filters // rank
        require_shape(source, batches, features)
        require_shape(layer.input(2), filters, memory)
        require_size(layer.optional_input(3), units)
        require_size(layer.input(4), batches * filters * memory)
        return cls(batches=batches, features=features, units=units, rank=rank, memory=memory)


class SvdfKernel(Kernel):
    source = "kernels/svdf.h"

    input: Input
    output: Output
    state: Typed[Updated]
    """Batches by filters by time, with the oldest first."""
    sizes: SvdfSizes

    def filter(self, context: Context, newest: Array, time_weights: Array) -> Array:
        """Moves the state on by one step, and gives each unit's sum over its filters and time."""
        state = context.read(self.state).reshape(*newest.shape, self.sizes.memory)
        state[...] = np.dstack([state[..., 1:], newest.astype(state.dtype)])
        return np.asarray((state * time_weights).reshape(*self.output.shape, -1).sum(axis=2))


class Svdf(SvdfKernel):
    """Int8, with time weights of the state's type."""

    feature: Matrix
    time: Matrix
    state_range: Range
    state_zero_point: Level
    output_range: Range
    output_zero_point: Level

    def simulate(self, context: Context) -> None:
        sums = fixedpoint.wrap(self.feature.times(context, context.read(self.input)))
        # The reference adds the zero point after it clamps, so the result may wrap.
        newest = self.state_range.apply(self.feature.scale.apply(sums)) + self.state_zero_point
        sums = self.filter(context, newest, context.read(self.time.weights).astype(np.int64))
        scaled = self.time.scale.apply(fixedpoint.wrap(self.time.biased(context, sums)))
        results = fixedpoint.wrap(scaled + self.output_zero_point)
        context.write(self.output, self.output_range.apply(results))

    def overflow(self) -> str | None:
        scale, zero, limits = self.feature.scale, self.state_zero_point, self.state_range
        features = self.feature.sum_bounds(Bounds.of(self.input))
        if how := features.overflow(scale.multiplier, scale.shift):
            return how
        low, high = (limits.apply(scale.apply(end)) + zero for end in (features.low, features.high))
        if low.min() < limits.low or high.max() > limits.high:
            return f"its state, once it has its zero point, could leave {self.state.dtype}"
        sums = self.time.sum_bounds(Bounds.between(low, high), self.sizes.rank)
        return sums.overflow(self.time.scale.multiplier, self.time.scale.shift)


class SvdfFloat(SvdfKernel):
    weight_type: Fixed[DType]
    feature: FloatMatrix
    time: FloatMatrix
    activation: Nonlinearity

    def simulate(self, context: Context) -> None:
        newest = self.feature.times(context, context.read(self.input))
        sums = self.filter(context, newest, self.time.real_weights(context))
        if self.time.bias is not None:
            sums += context.read(self.time.bias).ravel()
        context.write(self.output, self.activation.apply(sums))


def _shapes(layer: Layer) -> list[Shape]:
    sizes = SvdfSizes.of(layer)
    return [(sizes.batches, sizes.units)]


_FLOAT, _INT8, _INT16 = DType.FLOAT32, DType.INT8, DType.INT16


@operator(
    "SVDF",
    forms=(
        Form((_FLOAT, _FLOAT, _FLOAT, maybe(_FLOAT), _FLOAT), _FLOAT),
        Form((_FLOAT, _INT8, _INT8, maybe(_FLOAT), _FLOAT), _FLOAT, Reference.FORMULA),
        Form((_INT8, _INT8, _INT8, maybe(DType.INT32), _INT8), _INT8),
        Form((_INT8, _INT8, _INT16, maybe(DType.INT32), _INT16), _INT8),
    ),
    shapes=_shapes,
    macs=lambda layer: layer.input(0).shape[0] * (layer.input(1).size + layer.input(2).size),
    note="As in the reference, an int8 result is clamped only by its type, not by a fused ReLU.",
)
def lower_svdf(layer: Layer, emit: Emitter) -> None:
    source, features, times, state = (layer.input(index) for index in (0, 1, 2, 4))
    bias, sizes = layer.optional_input(3), SvdfSizes.of(layer)
    activation = layer.options_as(SVDFOptions).activation
    if not sizes.batches:
        return
    if source.dtype is DType.FLOAT32:
        emit(
            SvdfFloat(
                input=emit.view(source),
                output=emit.view(layer.output),
                state=writable_state(layer, state, emit),
                sizes=sizes,
                weight_type=features.dtype,
                feature=FloatMatrix.of(emit, features),
                time=FloatMatrix.of(emit, times, bias),
                activation=Nonlinearity.of(activation),
            )
        )
        return

    if activation in (Activation.TANH, Activation.SIGN_BIT):
        raise UnsupportedLayerError(f"the fused activation {activation.name} is not supported")
    state_scale, state_zero_point = scale_and_zero(state)
    output_scale, output_zero_point = scale_and_zero(layer.output)
    emit(
        Svdf(
            input=emit.view(source),
            output=emit.view(layer.output),
            state=writable_state(layer, state, emit),
            sizes=sizes,
            feature=Matrix.of(emit, features, None, source, state_scale),
            time=Matrix.of(emit, times, bias, state, output_scale, rows_per_sum=sizes.rank),
            state_range=Range.whole(state.dtype),
            state_zero_point=state_zero_point,
            output_range=Range.whole(layer.output.dtype),
            output_zero_point=output_zero_point,
        )
    )
