"""The metadata in which a model remembers how its samples are prepared."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, get_args

from mcutool.ir.graph import Graph
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing, Values
from mcutool.support.errors import ModelError, UnsupportedError, UsageError

KEY = "mcutool_samples"
_FORMAT = 1
_PIXEL_SCALING = ("pixel_range", "mean", "std")
_OF_THE_MODEL = (
    *_PIXEL_SCALING,
    *("resize", "channel_order", "layout", "background", "audio_length", "audio_peak"),
)
"""The other options describe a file, and the next file may differ."""


@dataclass(frozen=True)
class Preparation:
    """Of one input."""

    options: Preprocessing = AUTOMATIC
    sample_rate: int | None = None
    whole_numbers: Values | None = None
    """What they meant, where the type of an array or a table did not tell."""
    headings: tuple[str, ...] = ()
    """Those of a table's columns, in the model's order."""

    def overridden_by(self, given: Preprocessing) -> Preprocessing:
        """The user's options count first. Those for scaling pixels count together."""
        unset = (name for name in _OF_THE_MODEL if getattr(given, name) == getattr(AUTOMATIC, name))
        kept = (name for name in unset if not (given.scales_pixels and name in _PIXEL_SCALING))
        given = replace(given, sample_rate=given.sample_rate or self.sample_rate)
        return replace(given, **{name: getattr(self.options, name) for name in kept})


@dataclass(frozen=True)
class Remembered:
    """By tensors' names, so that it says nothing of those that a part of the model has instead."""

    inputs: Mapping[str, Preparation] = field(default_factory=dict)
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, metadata: Mapping[str, bytes]) -> Self:
        if KEY not in metadata:
            return cls()
        try:
            stored = json.loads(bytes(metadata[KEY]))
            if stored["format"] != _FORMAT:
                raise UnsupportedError(
                    f"The model's metadata {KEY} is of a later format.", "Upgrade mcutool."
                )
            labels = {name: tuple(map(str, each)) for name, each in stored["labels"].items()}
            return cls({name: _parsed(**each) for name, each in stored["inputs"].items()}, labels)
        except (
            ValueError,
            TypeError,
            KeyError,
            AttributeError,
            RecursionError,
            UsageError,
        ) as error:
            raise ModelError(
                f"The model's metadata {KEY} is damaged.",
                "Write the model again, with the command that made it.",
            ) from error

    def written_to(self, graph: Graph) -> Graph:
        return replace(graph, metadata={**graph.metadata, KEY: self.to_bytes()})

    def to_bytes(self) -> bytes:
        inputs = {
            name: {option: getattr(each.options, option) for option in _OF_THE_MODEL}
            | {"sample_rate": each.sample_rate, "whole_numbers": each.whole_numbers}
            | {"headings": each.headings}
            for name, each in self.inputs.items()
        }
        return json.dumps({"format": _FORMAT, "inputs": inputs, "labels": self.labels}).encode()


def _parsed(
    sample_rate: int | None,
    whole_numbers: Values | None,
    headings: Sequence[str] = (),
    **stored: Any,
) -> Preparation:
    is_rate = sample_rate is None or (isinstance(sample_rate, int) and sample_rate > 0)
    if whole_numbers not in (None, *get_args(Values)) or not is_rate:
        raise ValueError(stored)
    options: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    return Preparation(
        Preprocessing(**options), sample_rate, whole_numbers, tuple(map(str, headings))
    )
