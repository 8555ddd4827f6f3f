"""Int8 dense layers, one pixel at a time and with no scratch."""

from typing import Self

from mcutool.backend.variants.convolution import is_dense
from mcutool.backend.variants.packing import has_nibbles, pad_to
from mcutool.backend.variants.rv32.filters import (
    FilteredConv,
    Filters,
    channel_blocks,
    flat_weights,
    folded_biases,
)
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed
from mcutool.ops.conv import Conv

_MOST_CHANNELS = 16


class DenseRv32(FilteredConv):
    source = "kernels/rv32/dense.h"

    run: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        if not is_dense(kernel):
            return None
        window, size = kernel.window, _block_size(kernel)
        block = 20 + 17 * size + window.input_channels * (2 + 3 * size)
        return window.output_pixels * (60 + -(-window.output_channels // size) * block)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        size, nibbles = _block_size(kernel), has_nibbles(kernel)
        blocks = channel_blocks(kernel.window.output_channels, size)
        weights, biases = flat_weights(kernel)[blocks].swapaxes(1, 2), folded_biases(kernel)[blocks]
        if nibbles:
            # The loop takes 16 times the odd channel's sum, with its bias, from the even one's.
            weights = pad_to(weights, 2, -1)
            weights = 16 * weights[..., 1::2] + weights[..., ::2] + 8
            biases[:, : size - 1 : 2] += 16 * biases[:, 1::2]
        arguments = size, int(nibbles)
        return cls.over(
            kernel,
            filters=Filters.in_blocks(kernel, blocks, biases, weights),
            run=Assembly("kernels/rv32/pixel.inc", "mcu_rv32_dense", "mcu_rv32_dense_t", arguments),
        )


def _block_size(kernel: Conv) -> int:
    """As many blocks as are needed, and then as few repeated channels as can be."""
    channels = kernel.window.output_channels
    size = -(-channels // -(-channels // _MOST_CHANNELS))
    return min(size + size % 2, channels) if has_nibbles(kernel) else size
