"""The least and the greatest values that a graph's float tensors take, over some samples."""

import math
from collections import Counter

import numpy as np

from mcutool.ir.graph import Array, DType, Graph, Layer, Tensor
from mcutool.support.errors import InputError
from mcutool.transforms.quantizing.calibration.batches import Values
from mcutool.transforms.quantizing.calibration.trial import Dataset, run_batches
from mcutool.transforms.quantizing.types import Interval

_TAIL = 9
"""How many of the samples that reach furthest tell how far others will."""
_THINNING = 0.6
"""Most tails thin out faster beyond those samples than among them."""


class Extremes:
    def __init__(self, graph: Graph, data: Dataset) -> None:
        self.channels: dict[Tensor, Array] = {}
        """The greatest magnitude for each index of the last axis."""
        self.least_peaks: dict[Tensor, float] = {}
        """For each softmax, by its result: the least of its rows' largest inputs."""
        self._tails: dict[Tensor, Array] = {}
        """How far the furthest samples reach, below zero and above, in rising order."""
        self._counts: Counter[Tensor] = Counter()
        self._parameters = {t for each in graph.walk() if each is not graph for t in each.inputs}
        for tensor, values in zip(graph.inputs, data.arrays, strict=True):
            self._note(tensor, values)
        for _ in run_batches(graph, data, watch=self._watch):
            pass

    def __contains__(self, tensor: Tensor) -> bool:
        return tensor in self.channels

    def expected(self, tensor: Tensor, dtype: DType) -> Interval:
        """The range, with the headroom that gives other samples the least squared error.

        The samples' peaks are taken to have an exponential tail. Widening then pays until the
        clipping that it saves equals the rounding that it adds. A large tensor gets none.
        """
        tails, steps = self._tails[tensor], dtype.limits[1] - dtype.limits[0]
        span, ends = float(np.maximum(tails[:, -1], 0).sum()), []
        for tail in tails[:, -min(max(self._counts[tensor] // 3, 2), _TAIL) :].tolist():
            decay = _THINNING * (sum(tail) - len(tail) * tail[0]) / max(len(tail) - 1, 1)
            is_open = tail[-1] > 0 and 0 < decay < math.inf and tail[-1] > tail[-2]
            odds = (
                12 * steps**2 * decay / span / self._counts[tensor] / tensor.size if is_open else 0
            )
            ends.append(tail[-1] + (decay * math.log(odds) if odds > 1 else 0))
        return -ends[0], ends[1]

    def _watch(self, layer: Layer, values: Values) -> None:
        for tensor, each in values.items():
            if tensor in layer.outputs or tensor.is_variable or tensor in self._parameters:
                self._note(tensor, each)
        if layer.operator == "SOFTMAX" and layer.input(0) in values and layer.output.rank:
            peak = float(values[layer.input(0)].max(-1).min())
            self.least_peaks[layer.output] = min(self.least_peaks.get(layer.output, peak), peak)

    def _note(self, tensor: Tensor, values: Array) -> None:
        if tensor.dtype is not DType.FLOAT32 or not tensor.size:
            return
        rows = values.reshape(len(values), -1)
        reaches = np.stack([-rows.min(1), rows.max(1)])
        if np.isnan(reaches).any():
            raise InputError(
                f"On these samples, the float model's {tensor.label} is NaN.",
                "Check that they are scaled as in training.",
            )
        earlier = self._tails.get(tensor, reaches[:, :0])
        self._tails[tensor] = np.sort(np.concatenate([earlier, reaches], axis=1))[:, -_TAIL:]
        self._counts[tensor] += len(rows)
        peaks = np.maximum(-rows.min(0), rows.max(0)).reshape(-1, *tensor.shape[-1:] or (1,)).max(0)
        self.channels[tensor] = np.maximum(peaks, self.channels.get(tensor, 0))
