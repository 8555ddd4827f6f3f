"""The custom operator MedianFilter: the median of a sliding window, along the last axis.

Beyond both ends of a row, the signal is taken to be zero.
"""

import struct
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import mcutool


def window(layer: mcutool.CustomLayer) -> int:
    return int(layer.options["window"])


def shapes(layer: mcutool.CustomLayer) -> list[tuple[int, ...]]:
    (x,), (y,) = layer.inputs, layer.outputs
    if (x.dtype, y.dtype) != ("int8", "int8") or len(x.scales) != 1:
        raise ValueError("it must be int8, with one scale")
    if (x.scales, x.zero_points) != (y.scales, y.zero_points):
        raise ValueError("its input and output must be quantised alike")
    if window(layer) < 1 or window(layer) % 2 == 0:
        raise ValueError("its window must be odd and positive")
    return [x.shape]


def simulate(
    layer: mcutool.CustomLayer, inputs: Sequence[NDArray[np.int8]]
) -> list[NDArray[np.int8]]:
    (x,) = inputs
    edges = [(0, 0)] * (x.ndim - 1) + [(window(layer) // 2,) * 2]
    padded = np.pad(x, edges, constant_values=layer.inputs[0].zero_points[0])
    windows = sliding_window_view(padded, window(layer), axis=-1)
    return [np.median(windows, axis=-1).astype(np.int8)]


def parameters(layer: mcutool.CustomLayer) -> bytes:
    """A median_parameters_t."""
    (x,) = layer.inputs
    return struct.pack("<4i", x.nbytes // x.shape[-1], x.shape[-1], window(layer), x.zero_points[0])


MEDIAN = mcutool.CustomOperator(
    name="MedianFilter",
    function="median_filter",
    sources=["median.c"],
    shapes=shapes,
    simulate=simulate,
    scratch_bytes=window,
    parameters=parameters,
)
