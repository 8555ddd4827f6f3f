"""A generated C library, held in memory."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    """The sources of one model, and the sizes that a caller of its C API needs."""

    name: str
    """The prefix of the C API, and the stem of its header."""
    files: Mapping[str, str]
    """Text by relative POSIX path. Each .c and .S file compiles with the root as include path."""
    input_bytes: tuple[int, ...]
    output_bytes: tuple[int, ...]
    arena_bytes: int
    constant_bytes: int
    """Weights and tables: a lower bound on flash that is known before compiling."""
