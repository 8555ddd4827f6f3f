"""Finds the stack that each kernel takes under GCC and clang, and rewrites the table of allowances.

python -m tests.stack_survey               # all, which takes ten minutes
python -m tests.stack_survey SignByFours   # only these variants
"""

import functools
import itertools
import sys
from collections import defaultdict
from dataclasses import replace
from unittest import mock

from mcutool.backend.compiler import compile_graph
from mcutool.backend.variants import registry
from mcutool.codegen import csyntax, stack
from mcutool.codegen.generate import generate_library
from mcutool.codegen.table import Table
from mcutool.device.architectures import SUPPORT
from mcutool.device.architectures.callgraph import read_call_graph
from mcutool.device.architectures.cortex_m.stack import THUMB
from mcutool.device.architectures.riscv.stack import RV32
from mcutool.device.toolchain import cross
from mcutool.device.toolchain.firmware import link_firmware
from mcutool.ops.registry import operators
from mcutool.options.settings import Settings
from mcutool.targets.architecture import RISCV
from mcutool.targets.board import load_board
from tests.backend.variants.bench import Bench
from tests.backend.variants.cases import calls_for
from tests.backend.variants.qemu import board_for
from tests.helpers.maker import Maker
from tests.ops.cases import add_case

LEVELS = ("-O0", "-Og", "-O2", "-Os")
BOARDS = ("nrf52840", "microbit", "riscv-virt")


def linked(library, board, is_gcc, level):
    """The call graph of the library's firmware, and the product's own bound for an inference."""
    support, seen = SUPPORT[board.architecture], []
    bound_stack = support.bound_stack

    def noting(elf, *arguments):
        seen.append(elf)
        return bound_stack(elf, *arguments)

    with (
        mock.patch.object(cross, "_FIRMWARE_FLAGS", (*cross._FIRMWARE_FLAGS, level)),
        mock.patch.object(support, "bound_stack", noting),
    ):
        firmware = link_firmware(library, board, board.architecture.gcc if is_gcc else None)
    isa = RV32 if board.architecture is RISCV else THUMB
    return read_call_graph(seen[0], board, isa), firmware.inference_stack_bytes


def step_depths(graph):
    """For each entry of the table of steps. A kernel calls only the addresses that it takes."""
    taken = defaultdict(set)
    for address, function in graph.pointers.items():
        taken[graph.function_at(address)].add(function)

    @functools.cache
    def depth(address, targets):
        function, targets = graph.functions[address], targets | taken[address]
        below = [depth(each, targets) for each in function.callees]
        below += [depth(each, frozenset()) for each in targets if function.calls_through_pointer]
        return function.frame_bytes + max(below, default=0)

    table = graph.objects["mcu_steps"]
    return [depth(graph.pointers[at], frozenset()) for at in table if at in graph.pointers]


def plain_kernels():
    """One plan with each operator in each form."""
    m, outputs = Maker("stack"), []
    for name, operator in operators().items():
        for form in () if operator.internal else operator.forms:
            outputs += add_case(m, name, form)
    with mock.patch.object(registry, "variants", return_value=()):
        plan = compile_graph(m.finish(*outputs), settings=Settings(passes=False))
    return plan, generate_library(plan, "model")


def builds(only):
    if not only:
        plain = plain_kernels()
        yield from ((load_board(name), *plain) for name in BOARDS)
    variants = [each for each in registry.variants() if not only or each.__name__ in only]
    for needs in dict.fromkeys(each.needs for each in variants):
        family = [each for each in variants if each.needs == needs]
        bench = Bench([(each, call) for each in family for call in calls_for(each)[::2]])
        boards = [board_for(needs)] if needs else map(load_board, BOARDS)
        yield from ((board, bench.plan, bench.library) for board in boards)


def main(only):
    deepest = defaultdict(lambda: [0, 0])
    for board, plan, library in builds(only):
        names = [csyntax.identifier(type(each.routine)) for each in Table.of(plan.program).entries]
        ample = replace(board, stack_bytes=1024)
        for is_gcc, level in itertools.product((True, False), LEVELS):
            graph, _ = linked(library, ample, is_gcc, level)
            for name, depth in zip(names, step_depths(graph), strict=True):
                deepest[name][level == "-O0"] = max(deepest[name][level == "-O0"], depth)
            print(board.name, len(names), "gcc" if is_gcc else "clang", level, flush=True)
    deepest.pop("mcu_select_rows")
    table = (stack._surveyed() if only else {}) | deepest
    rows = (f"{name} = {sizes}\n" for name, sizes in sorted(table.items()))
    stack.SURVEY.write_text(
        "# The deepest stack of each kernel, in bytes: optimised, and at -O0.\n"
        f"# Written by `python -m tests.stack_survey`.\n{''.join(rows)}"
    )


if __name__ == "__main__":
    main(sys.argv[1:])
