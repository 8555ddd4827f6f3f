"""The options that add training to what is generated or built."""

from dataclasses import dataclass, field
from typing import Annotated

from cyclopts import Parameter

from mcutool.options.training import Training


@Parameter(name="*", group="Training")
@dataclass(frozen=True, kw_only=True)
class TrainingOptions(Training):
    """`Training`, where the command line spells a field differently."""

    last: Annotated[int, Parameter(name="--train-last")] = field()
    """Add a C API that trains this many layers: the last ones that have weights."""
    learning_rate: Annotated[float, Parameter(name="--lr")] = Training.learning_rate
