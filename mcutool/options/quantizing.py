"""The types that a model can be quantised to."""

from typing import Literal

from mcutool.options.checks import require_choice
from mcutool.support.errors import UsageError

WeightType = Literal["int8", "int4"]
ActivationType = Literal["int8", "int16"]


def check_types(weights: WeightType, activations: ActivationType, has_budget: bool) -> None:
    require_choice("weights", weights, WeightType)
    require_choice("activations", activations, ActivationType)
    if activations == "int16" and (weights == "int4" or has_budget):
        raise UsageError(
            "int4 weights need int8 activations: other runtimes refuse or misread them with int16.",
            "Leave out --activations int16, or else --weights int4 and --flash-budget.",
        )
