"""Tells a run that has diverged from one that has only wandered a little."""

import math
from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import Array
from mcutool.options.training import Loss

_LOSS_GROWTH = 2
_LOSS_SLACK = 0.1
"""The rise to ignore, as a share of the loss of guessing. A tiny loss may well double."""
_ACCURACY_DROP = 0.1


@dataclass(frozen=True)
class Score:
    loss: float
    accuracy: float | None

    def __str__(self) -> str:
        accuracy = "" if self.accuracy is None else f"an accuracy of {self.accuracy:.1%} and "
        return f"{accuracy}a loss of {self.loss:.4g}"


def guessing_loss(loss: Loss, targets: Array) -> float:
    """The loss of a model that ignores its input. `targets` are by sample, row and class."""
    if loss == "cross-entropy":
        return math.log(targets.shape[-1])
    return float(np.var(targets, axis=0, dtype=np.float64).mean())


def has_diverged(before: Score, after: Score, guessing: float) -> bool:
    has_grown = after.loss > _LOSS_GROWTH * before.loss + _LOSS_SLACK * guessing
    if before.accuracy is None or after.accuracy is None:
        return has_grown
    has_dropped = after.accuracy < before.accuracy - _ACCURACY_DROP and after.loss > before.loss
    return has_dropped or (has_grown and after.accuracy <= before.accuracy)
