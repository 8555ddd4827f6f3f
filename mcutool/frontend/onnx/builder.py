"""NumPy-like operations on ONNX values, which add the layers that they need."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mcutool.frontend.checked_builder import CheckedBuilder
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.frontend.types import indices
from mcutool.ir.graph import Array, DType, Layer, Quantization, Shape, Tensor
from mcutool.ir.graph.options import (
    CastOptions,
    GatherOptions,
    Options,
    ReducerOptions,
    StridedSliceOptions,
)
from mcutool.ops.forms import QUANTIZED
from mcutool.ops.graph_builder import default_options
from mcutool.support import limits
from mcutool.transforms.axes import Order, inverse, permuted, with_last
from mcutool.transforms.passes.parts import is_per_channel

Term = OnnxValue | float | Array
"""A number or an array takes the type of the other operands."""

_USUAL_RANK = 4


class OnnxBuilder(CheckedBuilder):
    def add(self, layer: Layer) -> tuple[Tensor, ...]:
        limits.LAYERS.check(len(self.layers) + 1)  # One node may ask for any number.
        return super().add(layer)

    def arranged(
        self, value: OnnxValue, order: Sequence[int] | None = None, shape: Shape | None = None
    ) -> Tensor:
        """A tensor with the elements in `order`, by default the model's, and of any `shape`."""
        order = tuple(range(value.rank) if order is None else order)
        shape = permuted(value.shape, order) if shape is None else shape
        if value.is_constant:
            return self._constant(value, order, shape)
        tensor = value.tensor
        if not value.is_in(order):
            # Other runtimes transpose few axes.
            kept = [a for a in value.order if value.shape[a] != 1 or value.rank <= _USUAL_RANK]
            tensor = self.viewed(tensor, permuted(value.shape, kept))
            tensor = self.transpose(tensor, tuple(kept.index(a) for a in order if a in kept))
        return self.viewed(tensor, shape)

    def _constant(self, value: OnnxValue, order: Order, shape: Shape) -> Tensor:
        tensor = value.tensor
        if value.is_dequantized and tensor.dtype in QUANTIZED and not is_per_channel(tensor):
            stored = self._constant(replace(value, is_dequantized=False), order, shape)
            return self.convert(stored, Tensor("", DType.FLOAT32, ()))
        like = Tensor("", value.dtype, (), None if value.is_dequantized else tensor.quantization)
        return like.with_values(value.array.transpose(order).reshape(shape))

    def viewed(self, tensor: Tensor, shape: Shape) -> Tensor:
        return tensor if tensor.shape == shape else self.apply("RESHAPE", tensor, indices(shape))

    def stored(self, value: OnnxValue) -> Tensor:
        """With one axis for each of the model's, in the order that they have in memory."""
        return self.arranged(value, value.order)

    def reshape(self, value: OnnxValue, shape: Sequence[int]) -> OnnxValue:
        shape = tuple(value.size // -math.prod(shape) if size == -1 else size for size in shape)
        if math.prod(shape) != value.size:
            raise ValueError(f"{list(value.shape)} cannot be reshaped to {list(shape)}")
        before, after = value.orders_for(shape)
        if value.is_in(before):
            return replace(value, shape=shape, order=after)
        if value.is_constant:
            return OnnxValue.constant(value.array.reshape(shape))
        return OnnxValue(self.arranged(value, before), shape, after)

    def widened(self, value: OnnxValue, rank: int) -> OnnxValue:
        """With leading axes of one element, as broadcasting adds them."""
        more = rank - value.rank
        order = (*range(more), *(axis + more for axis in value.order))
        return replace(value, shape=(1,) * more + value.shape, order=order)

    def retyped(
        self, value: OnnxValue, dtype: DType, quantization: Quantization | None = None
    ) -> OnnxValue:
        """A cast, which takes no notice of scales."""
        tensor = value.tensor
        if (value.dtype, tensor.quantization) == (dtype, quantization) or value.is_dequantized:
            return value
        like = Tensor("", dtype, (), quantization)
        if value.is_constant:
            return OnnxValue.of(like.with_values(value.array))
        options = CastOptions(in_data_type=tensor.dtype, out_data_type=dtype)
        return replace(value, tensor=self.apply("CAST", tensor, options=options, like=like))

    def plain(self, value: OnnxValue) -> OnnxValue:
        """ONNX's arithmetic sees only the integers of a quantised tensor."""
        return self.retyped(value, value.dtype)

    def elementwise(
        self,
        operator: str,
        *terms: Term,
        options: Options | None = None,
        dtype: DType | None = None,
    ) -> OnnxValue:
        """Broadcasts as NumPy does. `dtype` is the result's, by default that of the last value."""
        usual = [each for each in terms if isinstance(each, OnnxValue)][-1].dtype
        values = [
            self.plain(each) if isinstance(each, OnnxValue) else OnnxValue.constant(each, usual)
            for each in terms
        ]
        shape = np.broadcast_shapes(*(each.shape for each in values))
        values = [self.widened(each, len(shape)) for each in values]
        lead = _leader(values)
        is_flat = lead.shape == shape and all(v.shape == shape or v.size == 1 for v in values)

        def operand(value: OnnxValue) -> Tensor:
            if is_flat and value.shape == shape:
                return self.arranged(value, lead.order, lead.tensor.shape)
            sizes = permuted(value.shape, lead.order)
            while sizes[:1] == (1,) and (value.is_constant or is_flat):
                sizes = sizes[1:]
            return self.arranged(value, lead.order, sizes)

        like = Tensor("", dtype or usual, ())
        options = options or default_options(operator)
        result = self.apply(operator, *map(operand, values), options=options, like=like)
        return OnnxValue(result, shape, lead.order)

    def along(
        self, operator: str, value: OnnxValue, axis: int, options: Options | None
    ) -> OnnxValue:
        """For an operator that works on the last axis."""
        order = with_last(value.order, axis % value.rank)
        result = self.apply(operator, self.arranged(value, order), options=options)
        return OnnxValue.of(result, order)

    def reduce(self, operator: str, value: OnnxValue, axes: Sequence[int]) -> OnnxValue:
        """The axes stay, with one element each."""
        places = indices(sorted({value.order.index(axis % value.rank) for axis in axes}))
        source, options = self.stored(self.plain(value)), ReducerOptions(keep_dims=True)
        return OnnxValue.of(self.apply(operator, source, places, options=options), value.order)

    def slice(self, value: OnnxValue, kept: Mapping[int, range]) -> OnnxValue:
        ranges = [kept.get(axis, range(value.shape[axis])) for axis in value.order]
        shape = permuted([len(each) for each in ranges], inverse(value.order))
        if not math.prod(shape):
            return OnnxValue.constant(np.zeros(shape), value.dtype)
        if all(each.step == 1 or len(each) == 1 for each in ranges):
            if shape == value.shape:
                return value
            return OnnxValue.of(self.crop(self.stored(value), dict(enumerate(ranges))), value.order)
        stops = [each[-1] + (1 if each.step > 0 else -1) for each in ranges]
        # A stop of -1 would count from the end.
        options = StridedSliceOptions(end_mask=sum((s < 0) << n for n, s in enumerate(stops)))
        steps = [each.step if len(each) > 1 else np.sign(each.step) for each in ranges]
        bounds = map(indices, ([each.start for each in ranges], stops, steps))
        result = self.apply("STRIDED_SLICE", self.stored(value), *bounds, options=options)
        return OnnxValue.of(result, value.order)

    def take(self, value: OnnxValue, chosen: OnnxValue | Array, axis: int) -> OnnxValue:
        """As `numpy.take`, for indices that are not negative."""
        shape = (*value.shape[:axis], *chosen.shape, *value.shape[axis + 1 :])
        if isinstance(chosen, OnnxValue):
            listed = self.arranged(chosen, shape=(chosen.size,))
        elif chosen.size < 2 or np.all(np.diff(chosen.ravel()) == 1):
            first = int(chosen.flat[0]) if chosen.size else 0
            return self.reshape(self.slice(value, {axis: range(first, first + chosen.size)}), shape)
        else:
            listed = indices(chosen.ravel())
        options = GatherOptions(axis=value.order.index(axis))
        result = self.apply("GATHER", self.stored(value), listed, options=options)
        return self.reshape(OnnxValue.of(result, value.order), shape)

    def concatenate(self, values: Sequence[OnnxValue], axis: int) -> OnnxValue:
        values = [each for each in values if each.size] or values[:1]
        if len(values) == 1:
            return values[0]
        if len({each.tensor.quantization for each in values}) > 1:
            values = list(map(self.plain, values))
        order = _leader(values).order
        parts = [self.arranged(each, order) for each in values]
        return OnnxValue.of(self.join(parts, order.index(axis % len(order))), order)


def _leader(values: Sequence[OnnxValue]) -> OnnxValue:
    """The operand whose order the others take. Among equals, one that a layer has chosen."""
    return max(values, key=lambda v: (not v.is_constant, v.size, v.order != tuple(range(v.rank))))
