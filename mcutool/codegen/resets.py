"""What a model's reset function fills its state with."""

from dataclasses import dataclass

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.codegen.constants import ConstantPool


@dataclass(frozen=True)
class Reset:
    offset: int
    nbytes: int
    value: int
    pattern: str | None
    """The array to repeat in place of `value`, if the bytes are not all alike."""
    pattern_bytes: int


def resets_of(plan: Plan, pool: ConstantPool) -> list[Reset]:
    resets = []
    for buffer in plan.reset_state:
        values = np.frombuffer(buffer.reset_pattern, np.uint8)
        comment = f"Each frame of {buffer.label}, after a reset"
        symbol = pool.symbol(values, "frame_at_rest", comment) if values.size > 1 else None
        resets.append(
            Reset(plan.offsets[buffer], buffer.nbytes, int(values[0]), symbol, values.size)
        )
    return resets
