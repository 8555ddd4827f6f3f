"""The options that add training to what is generated or built."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from mcutool.options.training import Loss, Optimizer, Training
from mcutool.support.errors import UsageError


@Parameter(name="*", group="Training")
@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The command line's spelling of `Training`.

    Parameters
    ----------
    train_last
        Add a C API that trains this many layers: the last ones that have weights.
    biases_only
        Train only their biases, so that their weights stay in flash.
    loss
        What to minimise. `mse` is the mean squared error.
    one_hot
        A target for cross-entropy is a probability for each class, and not a class's number.
    optimizer
        `sgd` takes half the RAM.
    lr
        The learning rate.
    batch
        How many steps make one update.
    """

    train_last: Annotated[int | None, Parameter(show_default=False)] = None
    biases_only: bool = False
    loss: Loss = Training.loss
    one_hot: bool = False
    optimizer: Optimizer = Training.optimizer
    lr: float = Training.learning_rate
    batch: int = Training.batch

    def training(self) -> Training | None:
        if self.train_last is None:
            if self != NO_TRAINING:
                raise UsageError(
                    "There are options for training, but no layers to train.",
                    "Add --train-last 1, or another number of layers.",
                )
            return None
        return Training(
            last=self.train_last,
            biases_only=self.biases_only,
            loss=self.loss,
            one_hot=self.one_hot,
            optimizer=self.optimizer,
            learning_rate=self.lr,
            batch=self.batch,
        )


NO_TRAINING = TrainingOptions()
