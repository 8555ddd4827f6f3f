"""Counts the targets built into pyOCD for which the image of a small model links.

    python -m benchmarks.targets

Aliases that make the same image are linked once, and a process compiles the runner once a core.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pyocd.target.builtin import BUILTIN_TARGETS

import mcutool
from mcutool.backend.compiler import plan_to_fit
from mcutool.device.toolchain.firmware import firmware_for
from mcutool.frontend.model import graph_of
from mcutool.options.settings import DEFAULTS
from mcutool.support.errors import DoesNotFitError, McutoolError
from mcutool.targets.board import Board
from mcutool.targets.board.families import traits_of
from mcutool.targets.pyocd_targets import load_target

_LINKS = "an image links"


@cache
def _model() -> mcutool.Model:
    """A dense int8 layer, so that the core's tuned kernel is linked."""
    random, builder = np.random.default_rng(0), mcutool.ModelBuilder("small")
    x = builder.dense(builder.input((1, 16)), random.standard_normal((4, 16)), weight_layout="OI")
    samples = random.standard_normal((128, 1, 16)).astype(np.float32)
    with TemporaryDirectory() as folder:
        mcutool.quantize(builder.finish(x), samples, file := Path(folder, "small.circle"))
        return mcutool.load(file)


def _link(board: Board) -> str:
    try:
        firmware_for(
            plan_to_fit(graph_of(_model()), board.cpu, board, DEFAULTS).accept(), board, None
        )
    except DoesNotFitError:
        return "the model and the runner do not fit"
    return _LINKS


def main() -> None:
    names: dict[str, list[str]] = defaultdict(list)
    linked: dict[object, str] = {}
    for name in sorted(BUILTIN_TARGETS):
        try:
            board = load_target(name)
            image = replace(board, name="", programming=None), traits_of(board)
            outcome = linked[image] = linked.get(image) or _link(board)
        except McutoolError as error:
            outcome = error.cause.partition(": ")[2].rstrip(".") or error.cause
        names[outcome].append(name)
    print(f"An image links for {len(names.pop(_LINKS))} of {len(BUILTIN_TARGETS)} targets.")
    for outcome, each in sorted(names.items(), key=lambda item: -len(item[1])):
        print(f"{len(each):4}  {outcome}: {' '.join(each)}")


if __name__ == "__main__":
    main()
