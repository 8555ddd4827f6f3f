"""The two loops of an updatable int8 layer, and the words of its table that choose between them.

Most layers follow and end in a ReLU, with both zero points at -128, and factors under a half. The
usual loop has all that in its code. The general one loads its format, and takes any weights.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.packing import Channels, bytes_to_words
from mcutool.ir.program.kernel import Assembly
from mcutool.ops.conv import Conv

USUAL_ZERO_POINT = -128
USUAL_FORMAT = USUAL_ZERO_POINT, -128, 127, 0
LOADED_FORMAT = 128, -128, 127, 1
"""Both as `mcu_output_format` takes them."""
_GENERAL_OUTPUT_CYCLES, _UNBLENDING_SHARE = 19, 12
"""What the general loop adds: for each output, and as one part in so many of the whole."""


def general_channels(kernel: Conv) -> Channels:
    return replace(Channels.of(kernel), output_format=LOADED_FORMAT, is_general=True)


def at_worst(kernel: Conv, cycles: int) -> int:
    """An estimate for any weights, from the one for the usual loop."""
    if not kernel.is_updatable:
        return cycles
    outputs = math.prod(kernel.window.output_shape)
    return cycles + cycles // _UNBLENDING_SHARE + _GENERAL_OUTPUT_CYCLES * outputs


def one_or_either(loops: Sequence[Assembly], table_argument: int = 2) -> Assembly:
    """The only loop, or a function that chooses between the usual one and the general one."""
    if len(loops) == 1:
        return loops[0]
    source = "kernels/dsp/requantize.inc"
    return Assembly(source, "mcu_either_format", loops[0].signature, (table_argument, *loops))


def headed(
    kernel: Conv, usual: NDArray[np.uint32] | None, general: NDArray[np.uint32], groups: int = 1
) -> NDArray[np.uint32]:
    """The usual loop's table, if the layer has one, or else the general one's."""
    assert usual is None or usual.size == general.size
    to = kernel.requantization
    levels = np.array([to.zero_point, to.range.low, to.range.high, kernel.input_zero_point])
    head = np.array([usual is None, *bytes_to_words(levels)], np.uint32)
    rows = (general if usual is None else usual).reshape(groups, -1)
    return np.hstack([np.tile(head, (groups, 1)), rows]).ravel()


def has_usual_format(kernel: Conv, pads_in_code: bool = False) -> bool:
    is_padded_alike = not pads_in_code or kernel.input_zero_point == USUAL_ZERO_POINT
    return is_padded_alike and Channels.of(kernel).output_format == USUAL_FORMAT


def with_formats(
    kernel: Conv, words: NDArray[np.uint32], pads_in_code: bool
) -> tuple[NDArray[np.uint32], list[tuple[int, tuple[int, ...]]]]:
    """For loops that share a table: it, and each one's input zero point and output format."""
    if not kernel.is_updatable:
        return words, [(kernel.input_zero_point, Channels.of(kernel).output_format)]
    usual = words if has_usual_format(kernel, pads_in_code) else None
    formats = [(USUAL_ZERO_POINT, each) for each in (USUAL_FORMAT, LOADED_FORMAT)]
    return headed(kernel, usual, words), [*formats]
