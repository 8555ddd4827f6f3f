"""The types that a model can be quantised to."""

from typing import Literal, get_args

from mcutool.support.errors import UsageError

WeightType = Literal["int8", "int4"]
ActivationType = Literal["int8", "int16"]


def check_types(weights: WeightType, activations: ActivationType, has_budget: bool) -> None:
    for name, given, kind in (
        ("weights", weights, WeightType),
        ("activations", activations, ActivationType),
    ):
        if given not in get_args(kind):
            choices = " or ".join(get_args(kind))
            raise UsageError(f"The {name} cannot be {given!r}.", f"Choose {choices}.")
    if activations == "int16" and (weights == "int4" or has_budget):
        raise UsageError(
            "int4 weights need int8 activations: other runtimes refuse or misread them with int16.",
            "Leave out --activations int16, or else --weights int4 and --flash-budget.",
        )
