"""The header's bounds hold for a user's own build, and are not far above it."""

import re

import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.backend.variants.registry import variants
from mcutool.codegen import csyntax, stack
from mcutool.codegen.generate import generate_library
from mcutool.frontend.model import graph_of
from mcutool.options.settings import Settings
from mcutool.targets.board import load_board
from tests.codegen.test_updatable import network
from tests.helpers.needs import need_program
from tests.stack_survey import linked


@pytest.mark.parametrize(
    ("board", "is_gcc", "level", "is_updatable"),
    [
        ("nrf52840", True, "-O0", True),
        ("nrf52840", True, "-O1", False),
        ("nrf52840", True, "-O3", True),
        ("nrf52840", False, "-O3", False),
        ("microbit", True, "-O3", False),
        ("riscv-virt", False, "-O0", False),
        ("riscv-virt", True, "-O1", True),
    ],
)
def test_the_call_graph_stays_within_the_headers_bound(board, is_gcc, level, is_updatable):
    board = load_board(board)
    need_program(board.architecture.gcc)
    plan = compile_graph(graph_of(network()), board.cpu, Settings(updatable=is_updatable))
    library = generate_library(plan, "model")
    macro = "MODEL_STACK_BYTES_AT_O0" if level == "-O0" else "MODEL_STACK_BYTES"
    bound = int(re.search(rf"{macro} (\d+)", library.files["model.h"])[1])
    assert bound / 5 < linked(library, board, is_gcc, level)[1] <= bound


def test_every_variant_has_been_surveyed():
    """If not, run `python -m tests.stack_survey`."""
    assert {csyntax.identifier(each) for each in variants()} <= stack._surveyed().keys()
