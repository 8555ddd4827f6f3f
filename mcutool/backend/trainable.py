"""Plans a model for training."""

from dataclasses import replace

from mcutool.backend.compiler import plan_to_fit
from mcutool.backend.plan import Plan
from mcutool.ir.graph import Graph
from mcutool.options.settings import Settings
from mcutool.options.training import Training
from mcutool.support.errors import DoesNotFitError, UsageError
from mcutool.targets.board import Board
from mcutool.targets.cpu import Cpu
from mcutool.transforms.prepare import prepare
from mcutool.transforms.training.transform import Trainable, make_trainable


def plan_training(
    graph: Graph, training: Training, cpu: Cpu, board: Board | None, settings: Settings
) -> tuple[Trainable, Plan]:
    if settings.hop or settings.row_input:
        raise UsageError("Training takes whole inputs.", "Leave out --hop and --row-input.")
    if settings.updatable:
        raise UsageError(
            "A model that trains changes its own weights, and checkpoints replace them.",
            "Leave out --updatable.",
        )
    trainable = make_trainable(graph, prepare(graph, replace(settings, passes=False)), training)
    try:
        # Shapes and plugins have done their work.
        rest = replace(settings, shapes={}, plugins=(), external=())
        return trainable, plan_to_fit(trainable.graph, cpu, board, rest).accept()
    except DoesNotFitError as error:
        raise DoesNotFitError(
            f"{error.cause}\nTraining {', '.join(map(str, trainable.layers))} keeps "
            f"{trainable.layout.store.nbytes:,} bytes of state.",
            "Train fewer layers or --biases-only, or use --optimizer sgd, which keeps half of what "
            f"Adam does. {error.remedy}",
        ) from error
