"""What training adds to a model."""

from dataclasses import dataclass, replace

from mcutool.backend.compiler import compile_graph, plan_to_fit
from mcutool.backend.plan import Plan
from mcutool.backend.trainable import plan_training
from mcutool.codegen.generate import generate_library
from mcutool.codegen.runner import FIRMWARE_NAME
from mcutool.ir.graph import Graph, Origin
from mcutool.options.settings import Settings
from mcutool.options.training import Training
from mcutool.targets.board import Board
from mcutool.targets.cpu import Cpu


@dataclass(frozen=True)
class TrainingCost:
    """What training adds to the same model, compiled for inference alone."""

    layers: tuple[Origin, ...]
    """Those that are trained."""
    parameters: int
    arena_bytes: int
    state_bytes: int
    constant_bytes: int
    checkpoint_bytes: int


def plan_with_cost(
    graph: Graph, training: Training | None, cpu: Cpu, board: Board | None, settings: Settings
) -> tuple[Plan, TrainingCost | None]:
    if training is None:
        return plan_to_fit(graph, cpu, board, settings).accept(), None
    trainable, plan = plan_training(graph, training, cpu, board, settings)
    plain = compile_graph(graph, cpu, replace(settings, ram_budget=None))
    after, before = (generate_library(p, FIRMWARE_NAME).constant_bytes for p in (plan, plain))
    return plan, TrainingCost(
        layers=trainable.layers,
        parameters=trainable.layout.all_weights.size,
        arena_bytes=plan.arena_bytes - plain.arena_bytes,
        state_bytes=plan.state_bytes - plain.state_bytes,
        constant_bytes=after - before,
        checkpoint_bytes=trainable.layout.store.nbytes,
    )
