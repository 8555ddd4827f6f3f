"""The metadata in which a model remembers how its samples are prepared."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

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
_USUAL = Preprocessing(resize="stretch", channel_order="rgb", background="white")
"""For what neither the user nor the model says."""


@dataclass(frozen=True)
class Preparation:
    """Of one input."""

    options: Preprocessing = _USUAL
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
        content = bytes(metadata[KEY])
        try:
            if json.loads(content)["format"] != _FORMAT:
                raise UnsupportedError(
                    f"The model's metadata {KEY} is of a later format.", "Upgrade mcutool."
                )
            stored = _validated(content)
        except (ValueError, TypeError, KeyError, RecursionError, UsageError) as error:
            raise ModelError(
                f"The model's metadata {KEY} is damaged.",
                "Write the model again, with the command that made it.",
            ) from error
        return cls(
            {name: each.preparation() for name, each in stored.inputs.items()}, stored.labels
        )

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


@dataclass(frozen=True, kw_only=True)
class _StoredInput(Preprocessing):
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    whole_numbers: Values | None
    headings: tuple[str, ...] = ()

    def preparation(self) -> Preparation:
        stored = {name: getattr(self, name) for name in _OF_THE_MODEL}
        options = replace(_USUAL, **{name: value for name, value in stored.items() if value})
        return Preparation(options, self.sample_rate, self.whole_numbers, self.headings)


@dataclass(frozen=True)
class _Stored:
    inputs: dict[str, _StoredInput]
    labels: dict[str, tuple[str, ...]]


def _validated(content: bytes) -> _Stored:
    from pydantic import TypeAdapter  # Slow to import, and most models have no such metadata.

    return TypeAdapter(_Stored).validate_json(content, strict=True)
