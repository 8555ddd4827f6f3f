"""The choices that say what is trained, and how."""

from dataclasses import dataclass
from typing import Literal

from mcutool.options.checks import require_choice
from mcutool.support.errors import UsageError

Loss = Literal["cross-entropy", "mse"]
Optimizer = Literal["adam", "sgd"]

_RATES = 1e-12, 1000.0
_LARGEST_BATCH = 65_536


@dataclass(frozen=True, kw_only=True)
class Training:
    """What to train on the device, and how.

    Parameters
    ----------
    last
        How many layers to train: the last ones that have weights.
    biases_only
        Train only their biases, so that their weights stay in flash.
    loss
        `mse` is the mean squared error, whose target is a real value for each of the output's.
    one_hot
        A target for cross-entropy is a probability for each class, and not a class's number.
    optimizer
        `sgd` has no momentum, and so takes less RAM.
    learning_rate
        The size of an update.
    batch
        How many steps make one update, which follows the mean of their gradients.
    """

    last: int = 1
    biases_only: bool = False
    loss: Loss = "cross-entropy"
    one_hot: bool = False
    optimizer: Optimizer = "adam"
    learning_rate: float = 0.001
    batch: int = 8

    def __post_init__(self) -> None:
        require_choice("loss", self.loss, Loss)
        require_choice("optimizer", self.optimizer, Optimizer)
        if self.last < 1:
            raise UsageError(f"Cannot train the last {self.last} layers.", "Give 1 or more.")
        if not _RATES[0] <= self.learning_rate <= _RATES[1]:
            raise UsageError(
                f"The learning rate {self.learning_rate} is out of range.",
                f"Give {_RATES[0]:g} to {_RATES[1]:g}, such as 0.001.",
            )
        if not 1 <= self.batch <= _LARGEST_BATCH:
            raise UsageError(
                f"A batch of {self.batch} is out of range.", f"Give 1 to {_LARGEST_BATCH:,}."
            )
