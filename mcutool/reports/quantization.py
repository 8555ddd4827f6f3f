"""What quantising a model cost, and what it saved."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.backend.plan.usage import flash_usage
from mcutool.ir.graph import Array, Graph, Origin, Tensor
from mcutool.ops.registry import weighted_operators
from mcutool.reports.comparison.difference import Difference
from mcutool.support.documents import json_document
from mcutool.support.errors import InputError

_JSON_FORMAT = 1
_COLLAPSED = 0.5
"""A relative error of this much leaves little of an output."""
_NOTICEABLE = 0.05
_ROUNDING_STEPS = 2
_WORTH_KEEPING = 0.5
"""The least part of the float model's accuracy that the quantised one must have."""
_LEAST_RIGHT_SAMPLES = 20
"""With fewer, a fall in accuracy may be chance."""


@dataclass(frozen=True)
class ModelCost:
    """What the planner expects a model to take. `profile` measures the whole firmware."""

    constant_bytes: int
    """Flash for weights and tables. The kernels' code comes on top."""
    ram_bytes: int
    """The arena and the state."""
    estimated_cycles: int
    """With each loop's body counted once."""
    accuracy: float | None = None
    """On the samples that were set aside, if `expect` gave their classes."""


@dataclass(frozen=True)
class QuantizationReport:
    """A quantised model beside the float one, on samples that calibration did not use."""

    model: str
    cpu: str
    calibration_samples: int
    test_samples: int
    errors: tuple[float, ...]
    """For each output: the root mean square of the differences, over that of the float values."""
    agreement: float | None
    """The share of samples that keep their top class, if an output has classes."""
    before: ModelCost
    after: ModelCost
    int8_weights: int
    int4_weights: int
    """How many weights of convolutions and dense layers have each type."""
    float_layers: tuple[Origin, ...]
    """The layers that stay float, between conversions."""

    def to_json(self) -> str:
        return json_document(_JSON_FORMAT, asdict(self))


def cost_of(plan: Plan, accuracy: float | None = None) -> ModelCost:
    return ModelCost(flash_usage(plan).nbytes, plan.ram_bytes, plan.estimated_cycles, accuracy)


def count_weights(graph: Graph, dtype: str) -> int:
    rules = weighted_operators()
    layers = (layer for each in graph.walk() for layer in each.layers if layer.operator in rules)
    weights = {layer.input(rules[layer.operator].weights) for layer in layers}
    return sum(each.size for each in weights if each.is_constant and each.dtype == dtype)


def float_layers(graph: Graph) -> tuple[Origin, ...]:
    origins = {
        origin
        for each in graph.walk()
        for layer in each.layers
        if layer.operator not in ("QUANTIZE", "DEQUANTIZE")
        and any(tensor.dtype.is_float for tensor in (*layer.operands, *layer.outputs))
        for origin in layer.origins
    }
    return tuple(sorted(origins))


def checked_error(tensor: Tensor, wanted: Array, found: Array) -> float:
    """An output's relative error. It refuses one that no longer follows the model's inputs."""
    difference = Difference.between(wanted, found)
    if tensor.quantization is None:
        return difference.relative
    spread = np.inf if wanted.dtype == object else np.sqrt(wanted.var(0, dtype=float).mean())
    exceeds_signal = difference.rms > max(spread, _ROUNDING_STEPS * tensor.quantization.scales[0])
    if difference.relative > (_NOTICEABLE if exceeds_signal else _COLLAPSED):
        raise _collapse(f"{tensor.label} is off by {difference.relative:.0%}")
    return difference.relative


def check_accuracy(accuracies: Sequence[float | None], samples: int) -> None:
    before, after = accuracies
    if before is None or after is None or before * samples < _LEAST_RIGHT_SAMPLES:
        return
    if after < before * _WORTH_KEEPING:
        raise _collapse(f"its accuracy falls from {before:.0%} to {after:.0%}")


def _collapse(sign: str) -> InputError:
    return InputError(
        f"The quantised model has collapsed, and is not written: on samples set aside, {sign}.",
        "Look for outliers among the samples, and scale inputs of very different sizes alike. "
        "Otherwise try --activations int16, with int8 weights.",
    )
