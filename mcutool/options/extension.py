"""The base of what users declare. It is apart from them so that settings need no NumPy."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.options.checks import require_list


@dataclass(frozen=True, kw_only=True)
class Extension:
    """Something that a C function of yours computes: a `CustomOperator` or an `ExternalLayer`.

    Parameters
    ----------
    sources
        The C files or folders that define the function. In a plugin file, a relative path starts
        at that file's folder.
    """

    sources: Sequence[str | os.PathLike[str]] = ()

    def __post_init__(self) -> None:
        require_list("sources", self.sources)
