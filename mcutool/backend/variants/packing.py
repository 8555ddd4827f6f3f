"""Puts a convolution's constants in the forms that variants of every family take."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mcutool.ir.graph import Array, DType, storage
from mcutool.ir.program.buffers import WORD
from mcutool.ops.conv import Conv, IntegerConvolution

LEAST_MULTIPLIER = 2**30
"""The least that can be doubled as requantize.inc describes."""
VANISHING_SHIFT = 32
"""Rounds every sum to zero. It stands for a multiplier of zero, which cannot be encoded."""


@dataclass(frozen=True)
class Channels:
    """The constants of each output channel, as int64 arrays with the channel first."""

    weights: Array
    biases: Array
    """With the input's zero point folded in, so that inputs are multiplied as they stand."""
    multipliers: Array
    """Doubled; requantize.inc says why."""
    right_shifts: Array
    output_format: tuple[int, ...]
    """The arguments of the macro `mcu_output_format`."""
    nibbles: bool
    """Whether the weights are stored two to a byte."""
    is_general: bool = False
    """Whether to pack them in the form that suits any weights, though these may allow a faster."""

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        weights = kernel.weights.values().astype(np.int64)
        biases = plain_biases(kernel) - kernel.input_zero_point * weights.sum(axis=(1, 2, 3))
        to, (multipliers, shifts) = kernel.requantization, channel_scales(kernel)
        assert np.all((multipliers == 0) | (multipliers >= LEAST_MULTIPLIER))
        right_shifts = np.where(multipliers == 0, VANISHING_SHIFT, -shifts)
        unshifted = int(right_shifts.min() < 1)
        output_format = to.zero_point, to.range.low, to.range.high, unshifted
        return cls(
            weights, biases, 2 * multipliers, right_shifts, output_format, has_nibbles(kernel)
        )


def plain_biases(kernel: IntegerConvolution) -> Array:
    """One for each output channel, in a new int64 array."""
    if kernel.bias is None:
        return np.zeros(kernel.window.output_channels, np.int64)
    return kernel.bias.values().ravel().astype(np.int64)


def channel_scales(kernel: IntegerConvolution) -> tuple[Array, Array]:
    """A multiplier and a shift for each output channel, as int64."""
    to, channels = kernel.requantization, kernel.window.output_channels
    return (
        np.resize(to.multipliers, channels).astype(np.int64),
        np.resize(to.shifts, channels).astype(np.int64),
    )


def has_nibbles(kernel: Conv) -> bool:
    return kernel.weights.dtype is DType.INT4


def pad_to(values: Array, multiple: int, axis: int) -> Array:
    """Appends zeros along an axis until its length is a multiple."""
    shape = list(values.shape)
    shape[axis] = -shape[axis] % multiple
    return np.concatenate([values, np.zeros(shape, values.dtype)], axis)


def in_groups(values: Array, size: int) -> Array:
    """Splits the first axis into groups, and fills the last group with zeros."""
    return pad_to(values, size, 0).reshape(-1, size, *values.shape[1:])


def bytes_to_words(values: Array) -> Array:
    """Packs the low bytes along the last axis, four to a word."""
    return np.ascontiguousarray(pad_to(values, WORD, -1), np.uint8).view("<u4")


def halves_to_words(values: Array) -> Array:
    """Packs the low halves of a last axis of two."""
    return np.asarray(values[..., 0] & 0xFFFF | (values[..., 1] & 0xFFFF) << 16)


def nibbles_to_bytes(values: Array) -> Array:
    """Packs the low four bits along the last axis, with the first of each two in the low half."""
    even = pad_to(values, 2, -1)
    return storage.pack(even, DType.INT4).reshape(*values.shape[:-1], -1)


def interleave(*columns: Array) -> NDArray[np.uint32]:
    """Interleaves arrays of words by their first axis. Values wrap, as the sums do."""
    return np.hstack([part.reshape(len(part), -1).astype(np.uint32) for part in columns]).ravel()
