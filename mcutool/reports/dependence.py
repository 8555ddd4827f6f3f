"""How much of a model's flash and time it owes to its particular weights."""

from dataclasses import dataclass

from mcutool.backend.compiler import with_every_channel
from mcutool.backend.plan import Plan
from mcutool.backend.plan.usage import flash_usage
from mcutool.transforms.passes.channels import LIVE_CHANNELS

_MUCH = 1.1


@dataclass(frozen=True)
class WeightDependence:
    """What the same network takes once retraining brings its dead channels to life."""

    constant_bytes: int
    arena_bytes: int
    cycles_ratio: float
    """To the cycles that it takes now, by the planner's estimate."""


def dependence_of(plan: Plan) -> WeightDependence | None:
    """None unless that is at least a tenth more."""
    if not plan.derivation or not _drops_channels(plan):
        return None
    full = with_every_channel(plan)
    constants = flash_usage(full).nbytes
    cycles_ratio = full.estimated_cycles / max(plan.estimated_cycles, 1)
    if max(constants / max(flash_usage(plan).nbytes, 1), cycles_ratio) < _MUCH:
        return None
    return WeightDependence(constants, full.arena_bytes, cycles_ratio)


def _drops_channels(plan: Plan) -> bool:
    buffers = (operand.view.buffer for step in plan.program.steps for operand in step.operands)
    return any(LIVE_CHANNELS in buffer.name for buffer in buffers)
