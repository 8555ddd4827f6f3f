"""Writes the graph of one call, from a choice of what to keep."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcutool.ir.graph import Array, DType, Graph, Layer, Shape, Tensor
from mcutool.ir.graph.options import ConcatenationOptions
from mcutool.ir.graph.tensor import History, constant
from mcutool.ir.program.buffers import WORD
from mcutool.ops.graph_builder import GraphBuilder
from mcutool.ops.history import HistoryPartOptions, RunningSumOptions
from mcutool.transforms.axes import resized
from mcutool.transforms.hop.reuse import Motions, Reuse, RunningSum


@dataclass(frozen=True)
class _Part:
    """Some frames of a tensor."""

    frames: range
    tensor: Tensor
    is_history: bool = False


class Rebuilder(GraphBuilder):
    def __init__(self, motions: Motions, reuse: Reuse, at_rest: Mapping[Tensor, Array]) -> None:
        """`at_rest` has a steady frame of each tensor, for a window of zeros."""
        super().__init__()
        self._motions, self._reuse, self._at_rest = motions, reuse, at_rest
        self._parts: dict[Tensor, list[_Part]] = {}
        self._fetched: dict[tuple[Tensor, range], Tensor] = {}

    def rebuild(self, graph: Graph) -> Graph:
        inputs = tuple(self._input(tensor, graph) for tensor in graph.inputs)
        for layer in graph.layers:
            self.origins = layer.origins
            if layer in self._reuse.sums:
                self._running_sum(layer, self._reuse.sums[layer])
            elif layer.outputs and layer.outputs[0] in self._reuse.computed:
                runs = self._reuse.computed[layer.output]
                self._keep(layer.output, [self._excerpt(layer, run) for run in runs])
            else:
                self.append(layer.reading({t: self._whole(t) for t in layer.operands}))
        self.origins = ()
        for tensor in dict.fromkeys(filter(self._parts.__contains__, graph.outputs)):
            self.append(Layer("RESHAPE", (self._whole(tensor), constant(tensor.shape)), (tensor,)))
        return replace(graph, inputs=inputs, layers=tuple(self.layers))

    def _input(self, tensor: Tensor, graph: Graph) -> Tensor:
        if (motion := self._motions.tensors.get(tensor)) is None:
            return tensor
        self.origins = next((each.origins for each in graph.layers if tensor in each.operands), ())
        port = replace(tensor, shape=resized(tensor.shape, motion.axis, motion.shift))
        self._keep(tensor, [_Part(motion.newest, port)])
        return port

    def _excerpt(self, layer: Layer, frames: range) -> _Part:
        excerpt = self._motions.layers[layer].excerpt(frames)
        given = {t: self._fetch(t, excerpt.reads) for t in layer.operands if t in self._parts}
        result = self._like(layer.output, excerpt.makes)
        self.append(replace(excerpt.layer.reading(given), outputs=(result,)))
        return _Part(frames, self._crop(layer.output, _Part(excerpt.makes, result), frames))

    def _keep(self, tensor: Tensor, parts: list[_Part]) -> None:
        self._parts[tensor] = parts
        if (frames := self._reuse.kept.get(tensor)) is None:
            return
        motion = self._motions.tensors[tensor]
        new = self._time_first(self._fetch(tensor, motion.newest), motion.axis)
        shape = resized(tensor.shape, motion.axis, len(frames))
        if math.prod(shape[: motion.axis]) > 1:
            shape = (len(frames), *new.shape[1:])
        history = _history(tensor, shape, self._at_rest[tensor])
        held = replace(self._like(tensor, frames), shape=shape)
        self.append(Layer("SHIFT_IN", (history, new), (held,), origins=self.origins))
        parts.insert(0, _Part(frames, held, is_history=True))

    def _time_first(self, tensor: Tensor, axis: int) -> Tensor:
        """A history's frames must each be one run of bytes."""
        if math.prod(tensor.shape[:axis]) == 1:
            return tensor
        order = (axis, *(each for each in range(tensor.rank) if each != axis))
        return self.apply("TRANSPOSE", tensor, constant(order))

    def _whole(self, tensor: Tensor) -> Tensor:
        if tensor not in self._parts:
            return tensor
        return self._fetch(tensor, range(tensor.shape[self._motions.tensors[tensor].axis]))

    def _fetch(self, tensor: Tensor, frames: range) -> Tensor:
        """Joins the frames from the parts that have them, taking as few parts as it can."""
        if (tensor, frames) not in self._fetched:
            pieces, frame = [], frames.start
            while frame < frames.stop:
                having = (part for part in self._parts[tensor] if frame in part.frames)
                part = max(having, key=lambda each: min(each.frames.stop, frames.stop))
                stop = min(part.frames.stop, frames.stop)
                pieces.append(self._crop(tensor, part, range(frame, stop)))
                frame = stop
            if len(pieces) > 1:
                options = ConcatenationOptions(axis=self._motions.tensors[tensor].axis)
                like = self._like(tensor, frames)
                pieces = [self.apply("CONCATENATION", *pieces, options=options, like=like)]
            self._fetched[tensor, frames] = pieces[0]
        return self._fetched[tensor, frames]

    def _crop(self, tensor: Tensor, part: _Part, frames: range) -> Tensor:
        axis, like = self._motions.tensors[tensor].axis, self._like(tensor, frames)
        first = frames.start - part.frames.start
        if part.is_history and math.prod(tensor.shape[:axis]) > 1:
            held = self._slice(part.tensor, 0, first, len(frames), like)
            order = (*range(1, axis + 1), 0, *range(axis + 1, tensor.rank))
            return self.apply("TRANSPOSE", held, constant(order))
        if frames == part.frames:
            return part.tensor
        start = first * math.prod(tensor.shape[axis + 1 :])
        # Tuned kernels load whole words.
        if part.is_history and tensor.dtype.nbytes(start) % WORD == 0:
            options = HistoryPartOptions(start=start)
            return self.append(
                Layer("HISTORY_PART", (part.tensor,), (like,), options, self.origins)
            )[0]
        return self._slice(part.tensor, axis, first, len(frames), like)

    def _slice(self, source: Tensor, axis: int, first: int, count: int, like: Tensor) -> Tensor:
        begins, sizes = resized((0,) * source.rank, axis, first), resized(source.shape, axis, count)
        return self.apply("SLICE", source, constant(begins), constant(sizes), like=like)

    def _like(self, tensor: Tensor, frames: range) -> Tensor:
        name = f"{tensor.name} (frames {frames.start} to {frames.stop - 1})"
        shape = resized(tensor.shape, self._motions.tensors[tensor].axis, len(frames))
        return Tensor(name, tensor.dtype, shape, tensor.quantization)

    def _running_sum(self, layer: Layer, found: RunningSum) -> None:
        source, channels = layer.input(0), found.finish.channels
        motion = self._motions.tensors[source]
        frame = self._at_rest[source].reshape(-1, channels).sum(axis=0, dtype=np.int64)
        first = (frame * (len(motion.steady) - motion.shift)).astype(np.int32)
        totals = _history(Tensor(layer.name, DType.INT32, ()), (channels,), first)
        runs: Sequence[range] = (found.entering, found.leaving, *found.edges)
        inputs = totals, *(self._fetch(source, run) for run in runs)
        options = RunningSumOptions(finish=found.finish)
        self.append(replace(layer, operator="RUNNING_SUM", inputs=inputs, options=options))


def _history(like: Tensor, shape: Shape, frame: Array) -> History:
    name, pattern = f"{like.name} (history)", frame.tobytes()
    return History(name, like.dtype, shape, like.quantization, is_variable=True, pattern=pattern)
