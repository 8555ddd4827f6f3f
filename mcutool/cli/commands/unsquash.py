"""`mcutool unsquash`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.cli.options import ModelFile
from mcutool.cli.terminal import show


def unsquash(model: ModelFile, /, output: Annotated[Path, Parameter(alias="-o")]) -> None:
    """Put back the layers that `split --squash` made into one.

    Example: `mcutool unsquash squashed.circle -o flat.circle`

    Parameters
    ----------
    output
        The circle file to write.
    """
    mcutool.unsquash(model, output)
    show(f"Wrote {output}")
