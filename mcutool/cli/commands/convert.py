"""`mcutool convert`."""

from pathlib import Path

import mcutool
from mcutool.cli.options import ModelFile
from mcutool.cli.terminal import show


def convert(model: ModelFile, output: Path, /, *, subnet: str | None = None) -> None:
    """Write a circle model as tflite, or a tflite model as circle.

    Example: `mcutool convert model.circle model.tflite`

    Parameters
    ----------
    output
        The file to write. It ends in .circle or .tflite, which says the format.
    subnet
        Write only what this squashed layer carries: a number or a name from `mcutool inspect`.
    """
    mcutool.convert(model, output, subnet=subnet)
    show(f"Wrote {output}")
