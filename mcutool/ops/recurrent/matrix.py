"""The matrix-vector products that recurrent kernels are made of."""

import numpy as np

from mcutool.ir.graph import Array, Shape, Tensor
from mcutool.ir.program import Context, Struct, View
from mcutool.ir.program.struct import FloatTable, Input, Learned, OptionalInput
from mcutool.ops import fixedpoint
from mcutool.ops.bounds import Bounds
from mcutool.ops.emitter import Emitter
from mcutool.ops.quantization import Scale, channel_quantization, quantization_of, scale_and_zero
from mcutool.ops.refusal import UnsupportedLayerError, require


class Matrix(Struct):
    """Integer weights, and what takes their sums of products to the scale of a result."""

    weights: Input
    bias: Learned[OptionalInput]
    """The vector's zero point is folded in, so the products are of integers as they are stored."""
    scale: Scale

    @classmethod
    def of(
        cls,
        emit: Emitter,
        weights: Tensor,
        bias: Tensor | None,
        vector: Tensor,
        result_scale: float,
        *,
        wide: bool = False,
        rows_per_sum: int = 1,
    ) -> "Matrix":
        """`vector` is the tensor whose rows the weights multiply. `wide` sums have 64 bits."""
        vector_scale, zero_point = scale_and_zero(vector)
        require_symmetric(weights)
        # The reference works in float32 here.
        with np.errstate(all="ignore"):
            product = np.float32(vector_scale) * np.float32(scale_and_zero(weights)[0])
            scale = Scale.of(float(product / np.float32(result_scale)))
        require(
            not wide or scale.shift <= fixedpoint.LARGEST_WIDE_SHIFT,
            f"the scale of {weights.name!r} is too large",
        )
        if not zero_point:
            return cls(weights=emit.view(weights), bias=emit.optional_view(bias), scale=scale)
        rows = _constant(weights).reshape(weights.shape[0] // rows_per_sum, -1)
        folded = -zero_point * rows.sum(axis=1, dtype=np.int64)
        if bias is not None:
            folded += _constant(bias).ravel()
        # Sums wrap, so a bias that wraps still gives the reference's sum.
        table = View.constant(f"{weights.name} (bias)", folded if wide else folded.astype(np.int32))
        return cls(weights=emit.view(weights), bias=table, scale=scale)

    def times(self, context: Context, vectors: Array) -> Array:
        """The biased sums of products with each row of `vectors`."""
        return self.biased(context, vectors.astype(np.int64) @ context.read(self.weights).T)

    def biased(self, context: Context, sums: Array) -> Array:
        return sums if self.bias is None else sums + context.read(self.bias).ravel()

    def sum_bounds(self, vector: Bounds, rows_per_sum: int = 1) -> Bounds:
        return vector.weighted(self.weights).in_groups(rows_per_sum).biased(self.bias)


class FloatMatrix(Struct):
    """Weights that multiply floats. They may be stored as integers, with a scale for each row."""

    weights: OptionalInput
    """A matrix that is left out is all zeros."""
    bias: Learned[OptionalInput]
    scales: Learned[FloatTable]
    per_row: bool

    @classmethod
    def of(cls, emit: Emitter, weights: Tensor | None, bias: Tensor | None = None) -> "FloatMatrix":
        scales: tuple[float, ...] = (1.0,)
        if weights is not None and not weights.dtype.is_float:
            require_symmetric(weights)
            scales = channel_quantization(weights, 0).scales
        return cls(
            weights=emit.optional_view(weights),
            bias=emit.optional_view(bias),
            scales=np.array(scales, np.float32),
            per_row=len(scales) > 1,
        )

    def real_weights(self, context: Context) -> Array:
        assert self.weights is not None
        rows = context.read(self.weights).reshape(self.weights.shape[0], -1)
        return rows * self.scales.astype(np.float64)[:, None]

    def times(self, context: Context, vectors: Array) -> Array:
        """The biased sums of products with each row of `vectors`."""
        sums = vectors @ self.real_weights(context).T
        return np.asarray(sums if self.bias is None else sums + context.read(self.bias).ravel())


def matrix_shape(weights: Tensor) -> Shape:
    require(weights.rank == 2, f"{weights.name!r} must have 2 axes, not {weights.rank}")
    require(weights.size > 0, f"{weights.name!r} is empty")
    return weights.shape


def require_shape(tensor: Tensor | None, *shape: int) -> None:
    if tensor is not None:
        require(tensor.shape == shape, f"{tensor.label} must have the shape {list(shape)}")


def require_size(tensor: Tensor | None, size: int) -> None:
    if tensor is not None:
        require(tensor.size == size, f"{tensor.label} must have {size} elements")


def require_symmetric(weights: Tensor) -> None:
    if any(quantization_of(weights).zero_points):
        raise UnsupportedLayerError(f"its weights {weights.name!r} have a zero point")


def _constant(tensor: Tensor) -> Array:
    if tensor.data is None:
        raise UnsupportedLayerError(f"{tensor.label} must be a constant in an integer layer")
    return tensor.data
