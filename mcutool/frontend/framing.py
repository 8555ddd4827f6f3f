"""The layers of a short-time Fourier transform, as `tf.signal` exports them."""

import math

import numpy as np

from mcutool.frontend.checked_builder import CheckedBuilder
from mcutool.frontend.types import constant, indices, typed
from mcutool.ir.graph import Array, DType, Tensor
from mcutool.ir.graph.options import GatherOptions, MulOptions


def frames_of(b: CheckedBuilder, signal: Tensor, size: int, step: int) -> Tensor:
    """Each whole frame along the last axis, which becomes two."""
    *rows, samples = signal.shape
    count, block = (samples - size) // step + 1, math.gcd(size, step)
    used = b.crop(signal, {len(rows): range(samples - samples % block)})
    blocks = b.apply("RESHAPE", used, indices((*rows, samples // block, block)))
    chosen = step // block * np.arange(count)[:, None] + np.arange(size // block)
    gathered = b.apply("GATHER", blocks, indices(chosen), options=GatherOptions(axis=len(rows)))
    return b.apply("RESHAPE", gathered, indices((*rows, count, size)))


def transform(b: CheckedBuilder, frames: Tensor, window: Array | None, length: int) -> Tensor:
    """The complex bins of each row, which is windowed and then padded or cut to `length`."""
    *rows, size = frames.shape
    if window is not None:
        frames = b.apply("MUL", frames, constant(window, "float32"), options=MulOptions())
    flat = b.apply("RESHAPE", frames, indices((*rows, 1, size)))
    bins = b.apply("RFFT2D", flat, indices((1, length)), like=Tensor("", DType.COMPLEX64, ()))
    return b.apply("RESHAPE", bins, indices((*rows, length // 2 + 1)))


def part_of(b: CheckedBuilder, operator: str, bins: Tensor) -> Tensor:
    """REAL, IMAG or COMPLEX_ABS."""
    return b.apply(operator, bins, like=typed("float32"))
