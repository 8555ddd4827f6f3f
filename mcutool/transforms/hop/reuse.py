"""Works out which frames of each tensor a call must compute, and which it can keep.

When the window moves on, a tensor's frames move down by its shift. A frame keeps its value only if
it is steady: if no padding at the window's ends has reached it, in this layer or an earlier one.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.ops.accumulate import Finish
from mcutool.ops.history import finish_of
from mcutool.ops.registry import operator_for
from mcutool.transforms.axes import reach
from mcutool.transforms.hop.slides import Sliding, sliding_of
from mcutool.transforms.passes.parts import VIEWS

_NOT_WORTH_KEEPING = (*VIEWS, "SLICE", "STRIDED_SLICE", "PAD", "PADV2")
"""Their inputs are kept instead, and may have other readers."""
_RUNNING_SUM_SHARE = 0.65
"""It adds frames more slowly than a tuned kernel, so it pays only below this share of them."""


@dataclass(frozen=True)
class Motion:
    axis: int
    shift: int
    steady: range

    @property
    def newest(self) -> range:
        """The steady frames that the last call did not have."""
        return self.steady[-self.shift :]


@dataclass(frozen=True)
class RunningSum:
    finish: Finish
    entering: range
    leaving: range
    edges: tuple[range, ...]


@dataclass(frozen=True)
class Motions:
    """What slides in a graph."""

    tensors: Mapping[Tensor, Motion]
    layers: Mapping[Layer, Sliding]
    sums: Mapping[Layer, RunningSum]


def find_motions(graph: Graph, inputs: Mapping[Tensor, Motion], whole: Container[Layer]) -> Motions:
    """The layers in `whole` are always computed whole."""
    tensors, layers, sums = dict(inputs), {}, {}
    for layer in graph.layers:
        moving = [tensors[each] for each in layer.operands if each in tensors]
        if layer in whole or len({each.shift for each in moving}) != 1:
            continue
        sliding = sliding_of(layer, {t: tensors[t].axis for t in layer.operands if t in tensors})
        if sliding and (motion := _motion_after(sliding, moving)):
            tensors[layer.output], layers[layer] = motion, sliding
        elif found := _running_sum(layer, tensors):
            sums[layer] = found
    return Motions(tensors, layers, sums)


def _motion_after(sliding: Sliding, inputs: Iterable[Motion]) -> Motion | None:
    """None if no frame can be kept, as where the hop is not a multiple of a stride."""
    window, inputs = sliding.window, list(inputs)
    shift, rest = divmod(inputs[0].shift, window.stride)
    first = max(each.steady.start for each in inputs) + window.padding
    last = min(each.steady.stop for each in inputs) + window.padding - reach(window)
    steady = range(
        max(-(-first // window.stride), 0), min(last // window.stride + 1, window.output)
    )
    return Motion(sliding.axis, shift, steady) if not rest and len(steady) > shift else None


def _running_sum(layer: Layer, tensors: Mapping[Tensor, Motion]) -> RunningSum | None:
    if layer.operator not in ("MEAN", "SUM", "AVERAGE_POOL_2D") or layer.input(0) not in tensors:
        return None
    source, motion = layer.input(0), tensors[layer.input(0)]
    count, steady = source.shape[motion.axis], motion.steady
    is_cheaper = count - len(steady) + 2 * motion.shift < _RUNNING_SUM_SHARE * count
    finish = finish_of(layer) if is_cheaper else None
    if finish is None or math.prod(source.shape[motion.axis + 1 :]) % finish.channels:
        return None
    edges = tuple(filter(None, (range(steady.start), range(steady.stop, count))))
    return RunningSum(finish, motion.newest, steady[: motion.shift], edges)


@dataclass(frozen=True)
class Reuse:
    """One choice of what to keep."""

    computed: Mapping[Tensor, list[range]]
    """The frames that each call computes, of the tensors that it does not compute whole."""
    kept: Mapping[Tensor, range]
    sums: Mapping[Layer, RunningSum]
    state_bytes: int
    work: int
    """A rough count of operations."""


def plan_reuse(graph: Graph, motions: Motions, depth: int) -> Reuse:
    """Keeps frames in the first `depth` layers. Needs flow from the outputs back to the inputs."""
    needed: defaultdict[Tensor, set[int]] = defaultdict(set)
    computed, kept, sums, work = {}, {}, {}, 0

    def need_whole(tensors: Iterable[Tensor]) -> None:
        for tensor in filter(motions.tensors.__contains__, tensors):
            needed[tensor].update(range(tensor.shape[motions.tensors[tensor].axis]))

    def settle(tensor: Tensor, may_keep: bool) -> list[range]:
        motion, frames = motions.tensors[tensor], needed[tensor]
        old = range(motion.steady.start, motion.newest.start)
        if may_keep and (reusable := frames.intersection(old)):
            kept[tensor] = range(min(reusable), motion.steady.stop)
            frames = (frames - reusable).union(motion.newest)
        return _runs(frames)

    need_whole(graph.outputs)
    for number, layer in reversed(list(enumerate(graph.layers))):
        whole_work = operator_for(layer).macs(layer) + sum(t.size for t in layer.outputs)
        if number < depth and (sliding := motions.layers.get(layer)):
            runs = computed[layer.output] = settle(
                layer.output, layer.operator not in _NOT_WORTH_KEEPING
            )
            for tensor in filter(motions.tensors.__contains__, layer.operands):
                needed[tensor].update(*(sliding.excerpt(run).reads for run in runs))
            work += whole_work * sum(map(len, runs)) // sliding.window.output
        elif number < depth and (found := motions.sums.get(layer)):
            sums[layer] = found
            needed[layer.input(0)].update(found.entering, found.leaving, *found.edges)
        else:
            need_whole(layer.operands)
            work += whole_work
    for tensor in filter(motions.tensors.__contains__, graph.inputs):
        settle(tensor, may_keep=True)
    sizes = (t.nbytes // t.shape[motions.tensors[t].axis] * len(f) for t, f in kept.items())
    return Reuse(computed, kept, sums, sum(sizes), work)


def _runs(frames: set[int]) -> list[range]:
    starts = sorted(frame for frame in frames if frame - 1 not in frames)
    stops = sorted(frame + 1 for frame in frames if frame + 1 not in frames)
    return list(map(range, starts, stops))
