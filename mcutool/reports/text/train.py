"""What `mcutool train` prints."""

from pathlib import Path
from typing import TYPE_CHECKING

from mcutool.reports.text.layout import count

if TYPE_CHECKING:
    from mcutool.device.training import Trained

_PLACES = {
    "sim": "in the simulator",
    "host": "on this computer",
    "emulator": "on the emulated board",
    "board": "on the board",
}
_LOSSES = {"cross-entropy": "cross-entropy", "mse": "mean squared error"}
_OPTIMIZERS = {"adam": "Adam", "sgd": "SGD"}


def progress(run: "Trained") -> list[str]:
    if not run.epochs:
        return _setup(run)
    epoch = run.epochs[-1]
    line = f"Epoch {epoch.number:>3}  {_figures(epoch.loss, epoch.accuracy)}"
    if epoch.validation_loss is not None:
        line += f"    validation {_figures(epoch.validation_loss, epoch.validation_accuracy)}"
    return [line]


def summary(run: "Trained", output: Path, *, has_validation: bool) -> list[str]:
    lines = [f"Wrote {output}."]
    if run.accuracy is not None:
        lines.append(
            f"Its accuracy on the {'validation' if has_validation else 'training'} data is "
            f"{run.accuracy:.1%} in the simulator, and was {run.accuracy_before:.1%}."
        )
    return lines


def _setup(run: "Trained") -> list[str]:
    training = run.training
    return [
        f"Training {'the biases of ' * training.biases_only}{', '.join(map(str, run.layers))} "
        f"{_PLACES[run.on]}, with {count(run.samples, 'sample')}.",
        f"The loss is {_LOSSES[training.loss]}, with {_OPTIMIZERS[training.optimizer]} "
        f"at {training.learning_rate:g} and a batch of {training.batch}.",
        f"It takes {run.arena_bytes:,} bytes of arena and {run.state_bytes:,} of state.",
    ]


def _figures(loss: float, accuracy: float | None) -> str:
    return f"loss {loss:#9.4g}" + ("" if accuracy is None else f"  accuracy {accuracy:6.1%}")
