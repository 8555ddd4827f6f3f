"""What a model's reset function fills its state with."""

from dataclasses import dataclass

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.codegen.blob import BlobBuilder
from mcutool.codegen.constants import ConstantPool


@dataclass(frozen=True)
class Reset:
    offset: int
    nbytes: int
    value: int
    pattern: str | None
    """The array to repeat in place of `value`, if the bytes are not all alike or may change."""
    pattern_bytes: int


def resets_of(plan: Plan, pool: ConstantPool, blob: BlobBuilder | None) -> list[Reset]:
    resets = []
    for buffer in plan.reset_state:
        values, pattern = np.frombuffer(buffer.reset_pattern, np.uint8), None
        if blob:
            pattern = f"model->weights + {blob.add(values)}"
        elif np.ptp(values):
            pattern = pool.symbol(values, "frame_at_rest", f"Each frame of {buffer.label}, at rest")
        resets.append(
            Reset(plan.offsets[buffer], buffer.nbytes, int(values[0]), pattern, values.size)
        )
    return resets
