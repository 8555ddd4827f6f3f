"""The choices that change what is compiled."""

from dataclasses import dataclass
from typing import Literal, get_args

from mcutool.errors import UsageError

Optimize = Literal["speed", "balanced", "ram"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to compile a model.

    Parameters
    ----------
    optimize
        What to favour. `ram` gives up tuned kernels whose scratch would enlarge the arena.
    ram_budget
        The most bytes that the arena and the model's state may take together.
    """

    optimize: Optimize = "balanced"
    ram_budget: int | None = None

    def __post_init__(self) -> None:
        if self.optimize not in get_args(Optimize):
            choices = ", ".join(get_args(Optimize))
            raise UsageError(f"Cannot optimize for {self.optimize!r}.", f"Choose among {choices}.")
        if self.ram_budget is not None and self.ram_budget < 0:
            raise UsageError("The RAM budget is negative.", "Give it as a number of bytes.")


DEFAULTS = Settings()
