"""The types and offsets that the C API for training uses."""

from dataclasses import dataclass

from mcutool.backend.plan import Plan
from mcutool.codegen import csyntax
from mcutool.codegen.constants import ConstantPool
from mcutool.ir.graph.role import Role


@dataclass(frozen=True)
class TrainingEntry:
    target_type: str
    target_elements: int
    target_offset: int
    """An offset in the arena, as are those of the mode and the loss."""
    mode_offset: int
    loss_offset: int
    state_offset: int
    address: str
    """A C expression for the address of the training state."""
    checkpoint_bytes: int
    initial: str
    """The symbol of the state's initial value."""


def training_entry(plan: Plan, pool: ConstantPool) -> TrainingEntry | None:
    program, store = plan.program, plan.program.training_state
    if store is None:
        return None
    assert store.data is not None
    target, mode = program.port(Role.TRAINING_TARGET), program.port(Role.TRAINING_MODE)
    return TrainingEntry(
        target_type=csyntax.element_type(target.view.dtype),
        target_elements=target.view.size,
        target_offset=plan.address(target.view),
        mode_offset=plan.address(mode.view),
        loss_offset=plan.address(program.port(Role.TRAINING_LOSS).view),
        state_offset=plan.offsets[store],
        address=f"(uint8_t *)model->state + {plan.offsets[store]}",
        checkpoint_bytes=store.nbytes,
        initial=pool.symbol(
            store.data, "initial_checkpoint", "A header, and the untrained weights"
        ),
    )
