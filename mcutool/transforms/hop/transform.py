"""`--hop N`: each call appends N frames to the window, and gives the whole window's answer."""

from collections.abc import Mapping

import numpy as np

from mcutool.ir.graph import Array, Graph, Layer, Tensor
from mcutool.options.settings import Settings
from mcutool.support.errors import UsageError
from mcutool.transforms.evaluation import evaluate
from mcutool.transforms.hop.rebuild import Rebuilder
from mcutool.transforms.hop.reuse import Motion, Motions, Reuse, find_motions, plan_reuse
from mcutool.transforms.passes.dead import remove_dead_layers
from mcutool.transforms.passes.pipeline import run_passes, simplify_views

_CHOICES = 4
"""How many ways to keep less are planned, where RAM is short."""
_DEPTHS_TRIED = 48


def hop_forms(graph: Graph, settings: Settings) -> list[Graph]:
    """Equivalent graphs: the one that computes least and, if RAM matters, some that keep less."""
    inputs = _sliding_inputs(graph, settings)
    if not inputs:
        return [graph]
    motions, at_rest = _with_frames_at_rest(graph, inputs)
    choices = [plan_reuse(graph, motions, len(graph.layers))]
    if settings.optimize == "ram" or settings.ram_budget is not None:
        choices += _smaller(graph, motions, choices[0])
    forms = (Rebuilder(motions, each, at_rest).rebuild(graph) for each in choices)
    return [run_passes(each, [simplify_views, remove_dead_layers]) for each in forms]


def _sliding_inputs(graph: Graph, settings: Settings) -> dict[Tensor, Motion]:
    """The first input, and any other that is as long on the time axis."""
    if settings.hop is None:
        return {}
    if not graph.inputs:
        raise UsageError("The model has no input to slide.", "Leave out --hop.")
    first = graph.inputs[0]
    axis = settings.time_axis_for(first.rank)
    if not 0 <= axis < first.rank or settings.hop > first.shape[axis]:
        longest = max(range(first.rank), key=first.shape.__getitem__, default=0)
        raise UsageError(
            f"The input {first.label} is {first.describe()}, so axis {axis} has no "
            f"{settings.hop} frames to move on.",
            f"Give a smaller --hop, or another axis, such as --time-axis {longest}.",
        )
    count = first.shape[axis]
    if count == 1 and settings.time_axis is None:
        raise UsageError(
            f"The input {first.label} is {first.describe()}, and axis {axis} has only one frame.",
            "Say which is time with --time-axis.",
        )
    alike = (tensor for tensor in graph.inputs if tensor.shape[axis : axis + 1] == (count,))
    return dict.fromkeys(
        alike if settings.hop < count else (), Motion(axis, settings.hop, range(count))
    )


def _with_frames_at_rest(
    graph: Graph, inputs: Mapping[Tensor, Motion], whole: tuple[Layer, ...] = ()
) -> tuple[Motions, dict[Tensor, Array]]:
    """The steady frames of a window of zeros are all alike, so a reset needs just one of each."""
    motions = find_motions(graph, inputs, whole)
    zeros = (
        t.quantization.zero_points[0] if t.quantization and t.is_quantized else 0 for t in inputs
    )
    values = {
        t: t.with_values(np.full(t.shape, zero)) for t, zero in zip(inputs, zeros, strict=True)
    }
    for layer in motions.layers:
        if (results := evaluate(layer.reading(values))) is None:
            # It stops with an error on zeros, so it has no frame to start from.
            return _with_frames_at_rest(graph, inputs, (*whole, layer))
        values[layer.output] = layer.output.with_values(results[0])
    frames = {
        t: values[t].values().take(m.steady.start, m.axis) for t, m in motions.tensors.items()
    }
    return motions, frames


def _smaller(graph: Graph, motions: Motions, fastest: Reuse) -> list[Reuse]:
    """Some of the choices that no other beats in both state and work, down to the smallest."""
    depths = range(0, len(graph.layers), -(-len(graph.layers) // _DEPTHS_TRIED) or 1)
    tried = [plan_reuse(graph, motions, depth) for depth in depths]
    front = [fastest]
    for each in sorted(tried, key=lambda each: (each.work, each.state_bytes)):
        if each.state_bytes < front[-1].state_bytes:
            front.append(each)
    places = np.unique(np.linspace(0, len(front) - 1, _CHOICES).round().astype(int))
    return [front[place] for place in places if place]
