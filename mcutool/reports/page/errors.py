"""Draws each layer's error, as `compare` found it."""

import math
from dataclasses import dataclass

from mcutool.reports.comparison.result import Comparison, LayerComparison
from mcutool.reports.page.render import environment
from mcutool.reports.text.comparison import share, subject

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 1190, 12, 250
_MOST_LABELS = 40
_DECADES = 4
"""The most that the axis spans. It is logarithmic, since errors grow from layer to layer."""


@dataclass(frozen=True)
class _ErrorColumn:
    layer: LayerComparison
    x: float
    """Of its middle."""
    own_y: float
    total_y: float
    label: str


def render_errors(result: Comparison) -> str:
    errors = [e for layer in result.layers for e in (layer.own_error, layer.relative_error)]
    powers = [math.log10(error) for error in errors if 0 < error < math.inf] or [-1]
    high = math.ceil(max(powers))
    low = max(math.ceil(min(powers)) - 1, high - _DECADES)

    def height_of(error: float) -> float:
        power = min(max(math.log10(error), low), high) if error else low
        return _BOTTOM - (_BOTTOM - _TOP) * (power - low) / (high - low)

    pitch = (_RIGHT - _LEFT) / max(len(result.layers), 1)
    every = math.ceil(len(result.layers) / _MOST_LABELS)
    columns = [
        _ErrorColumn(
            layer,
            _LEFT + (place + 0.5) * pitch,
            height_of(layer.own_error),
            height_of(layer.relative_error),
            "" if place % every else str(layer.b.number) if layer.b else "in",
        )
        for place, layer in enumerate(result.layers)
    ]
    template = environment().get_template("errors.html.j2")
    return template.render(
        result=result,
        worst=result.worst,
        columns=columns,
        ticks=[(height_of(10.0**n), f"{10.0 ** (n + 2):g}%") for n in range(low, high + 1)],
        pitch=pitch,
        bar=min(0.7 * pitch, 48),
        left=_LEFT,
        right=_RIGHT,
        top=_TOP,
        bottom=_BOTTOM,
        share=share,
        subject=subject,
    )
