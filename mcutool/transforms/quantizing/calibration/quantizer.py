"""Quantises a float graph from samples, to the types and the size that were asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from mcutool.ir.graph import DType, Graph
from mcutool.ir.graph.squash import inline_subnets
from mcutool.ir.program.status import KernelError
from mcutool.ops.forms import QUANTIZED
from mcutool.options.settings import Settings
from mcutool.support.errors import DoesNotFitError, InferenceError, UsageError
from mcutool.transforms.quantizing.calibration.extremes import Extremes
from mcutool.transforms.quantizing.calibration.finishing import with_custom_options
from mcutool.transforms.quantizing.calibration.preparing import float_graph, has_sizes_from_data
from mcutool.transforms.quantizing.calibration.ranges import groups_of, types_of
from mcutool.transforms.quantizing.calibration.recipes import Calibration
from mcutool.transforms.quantizing.calibration.trial import Dataset
from mcutool.transforms.quantizing.calibration.widths import narrowed_like
from mcutool.transforms.quantizing.integers import to_integers
from mcutool.transforms.quantizing.types import floats

_INT4_SHARE = 0.71
"""The least part of the weights that is int4 when that is asked for."""


@dataclass(frozen=True)
class Goal:
    weights: DType
    activations: DType
    flash_budget: int | None
    constant_bytes: Callable[[Graph], int]
    """What an integer graph takes of that budget."""
    like: Graph | None = None
    """The network as it was quantised before it was retrained. It says which layers are int4."""


def require_float(graph: Graph) -> None:
    tensors = [t for each in graph.walk() for t in each.tensors() if not t.is_constant]
    if any(t.is_quantized and t.dtype in QUANTIZED for t in tensors) or not floats(tensors):
        raise UsageError(
            "The model's activations are integers already.", "Give the float model instead."
        )
    if not graph.inputs:
        raise UsageError("The model has no inputs to calibrate with.", "Give a model that has.")


def quantize_graph(graph: Graph, data: Dataset, goal: Goal, settings: Settings) -> Graph:
    prepared = float_graph(graph, goal.activations, settings)
    try:
        if has_sizes_from_data(prepared):
            return _with_integer_ports(graph, prepared, data, goal)
        if goal.like is None:
            result = _within_budget(Calibration(prepared, data, goal.activations), goal)
        else:
            narrow = narrowed_like(prepared, goal.like)
            result = Calibration(prepared, data, goal.activations).quantize(narrow)
        return with_custom_options(result, graph)
    except KernelError as error:
        raise InferenceError(
            f"On these samples, the float model stops: {error.status.meaning}.",
            "`mcutool run` names the layer.",
        ) from error


def _within_budget(calibration: Calibration, goal: Goal) -> Graph:
    total = calibration.weight_count()
    count = math.ceil(total * _INT4_SHARE) if goal.weights is DType.INT4 else 0
    if goal.flash_budget is None:
        return calibration.quantize(calibration.narrowed(count))
    for make in (calibration.draft, calibration.quantize):
        while True:
            result = make(narrow := calibration.narrowed(count))
            if (excess := goal.constant_bytes(result) - goal.flash_budget) <= 0:
                break
            if count >= total:
                raise _over_budget(goal.flash_budget + excess, goal.flash_budget)
            count = max(count, calibration.weight_count(narrow)) + 2 * excess
    return result


def _with_integer_ports(graph: Graph, prepared: Graph, data: Dataset, goal: Goal) -> Graph:
    """`prepared` has layers that no file can say, so those of `graph` stay as they are."""
    groups = groups_of(prepared, Extremes(prepared, data), goal.activations)
    types = types_of(prepared, groups, goal.activations)
    inputs, outputs = (list(map(types.get, side)) for side in (prepared.inputs, prepared.outputs))
    result = to_integers(inline_subnets(graph), {}, inputs=inputs, outputs=outputs)
    if goal.flash_budget is not None and (size := goal.constant_bytes(result)) > goal.flash_budget:
        raise _over_budget(size, goal.flash_budget)
    return result


def _over_budget(size: int, budget: int) -> DoesNotFitError:
    return DoesNotFitError(
        f"With all the int4 weights that it can have, the model has {size:,} bytes of constants, "
        f"and its budget is {budget:,}.",
        f"Raise --flash-budget to {size}, or train a smaller model.",
    )
