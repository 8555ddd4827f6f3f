"""Gives two models the same samples, in the same order of inputs and outputs."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mcutool.frontend.model import Model, as_model, graph_of
from mcutool.ir.graph import Array, Graph, Tensor
from mcutool.ir.program import Program
from mcutool.options.preprocessing import Preprocessing
from mcutool.options.settings import Settings
from mcutool.reports.comparison.exposing import in_type_of
from mcutool.samples.collection import Samples
from mcutool.samples.data import Data, gather_inputs
from mcutool.samples.shapes import essential
from mcutool.samples.values import dequantize
from mcutool.support.errors import InputError, UsageError

_log = logging.getLogger("mcutool")


def pair_graphs(a: Model, b: Model) -> tuple[Graph, Graph]:
    """B's ports take A's order, where they have the same names."""
    first, second = graph_of(_laid_out_as(a, b)), graph_of(_laid_out_as(b, a))
    inputs = _in_order_of(first.inputs, second.inputs)
    outputs = _in_order_of(first.outputs, second.outputs)
    return first, replace(second, inputs=inputs, outputs=outputs, signatures=())


def _laid_out_as(model: Model, other: Model) -> Model:
    """ONNX has channels first, where a converter's tflite file has them last."""

    def shapes(of: Model) -> list[tuple[int, ...]]:
        return [essential(each.shape) for each in of.inputs]

    if model.format == "onnx" and other.format != "onnx" and shapes(model) != shapes(other):
        moved = as_model(model, Settings(channels_last=True))
        if shapes(moved) == shapes(other):
            _log.warning(f"{model.name!r} takes its channels last here, as {other.name!r} does.")
            return moved
    return model


def _in_order_of(wanted: Sequence[Tensor], ports: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    named = {tensor.name: tensor for tensor in ports}
    if len(named) == len(ports) and sorted(named) == sorted(tensor.name for tensor in wanted):
        return tuple(named[tensor.name] for tensor in wanted)
    return ports


def require_like_ports(a: Program, b: Program) -> None:
    for side, *ports in (("inputs", a.inputs, b.inputs), ("outputs", a.outputs, b.outputs)):
        first, second = ([essential(port.tensor.shape) for port in each] for each in ports)
        if first != second:
            lists = (", ".join(port.tensor.describe() for port in each) for each in ports)
            raise UsageError(
                f"The models' {side} differ in number or shape: {' against '.join(lists)}.",
                "Compare two forms of the same network. `mcutool inspect` shows their ports.",
            )


def read_for_both(
    data: Data,
    graphs: Sequence[Graph],
    inputs: Sequence[Sequence[Tensor]],
    preprocessing: Preprocessing,
    besides: Sequence[Path],
    settings: Settings,
) -> tuple[Samples, Samples]:
    """Samples for A and for B that stand for the same real values.

    B's reading counts, unless only A's inputs are quantised: their type and range tell what whole
    numbers mean. The other model keeps its own reading, which is not rounded, if the two agree.
    """
    is_quantized = [any(tensor.is_quantized for tensor in each) for each in inputs]
    lead, other = (0, 1) if is_quantized == [True, False] else (1, 0)
    # What either model remembers of how samples are prepared holds for both.
    graph = replace(graphs[lead], metadata={**graphs[other].metadata, **graphs[lead].metadata})
    leading = gather_inputs(data, graph, inputs[lead], preprocessing, besides, settings)
    following = None
    with contextlib.suppress(InputError):
        own = gather_inputs(data, graph, inputs[other], preprocessing, besides, settings)
        if all(map(_agree, leading.arrays, inputs[lead], own.arrays, inputs[other])):
            following = own
    if following is None:
        _log.warning(
            f"Both models get the samples as {'AB'[lead]} reads them, "
            "so the rounding of its inputs is not in the errors."
        )
        arrays = tuple(map(_converted, leading.arrays, inputs[lead], inputs[other]))
        following = replace(leading, arrays=arrays)
    return (leading, following) if lead == 0 else (following, leading)


def _converted(samples: Array, source: Tensor, to: Tensor) -> Array:
    return np.stack([in_type_of(to, dequantize(each, source)) for each in samples])


def _agree(leading: Array, lead: Tensor, following: Array, other: Tensor) -> bool:
    """Whether they differ by no more than clipping, and a step of each type."""
    if len(leading) != len(following):
        return False
    step = sum(max(t.quantization.scales) for t in (lead, other) if t.quantization)
    for ours, theirs in zip(leading, following, strict=True):
        # Each goes through the other's type, so that both are clipped alike.
        first = dequantize(in_type_of(other, dequantize(ours, lead)), other)
        second = dequantize(in_type_of(lead, dequantize(theirs, other)), lead)
        if not np.allclose(first.ravel(), second.ravel(), atol=2 * step, equal_nan=True):
            return False
    return True
