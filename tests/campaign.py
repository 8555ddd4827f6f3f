"""The three checks on as many random graphs as there is time for.

python -m tests.campaign --count 10000
"""

import argparse
import itertools
import traceback
from dataclasses import dataclass, replace
from unittest import mock

from mcutool.backend.compiler import compile_graph
from mcutool.backend.plan import Plan
from mcutool.backend.plan.placement import round_up
from mcutool.backend.plan.plan import ARENA_ALIGNMENT
from mcutool.backend.variants import registry
from mcutool.codegen.generate import generate_library
from mcutool.device.connection import infer_on
from mcutool.device.harness import open_emulator, open_host
from mcutool.device.toolchain import build_firmware, build_host
from mcutool.ir.graph import Graph
from mcutool.ir.program import Program
from mcutool.options.settings import Settings
from mcutool.sim.executor import Executor
from mcutool.targets.board import load_board
from tests.helpers.checks import SANITIZED, STRICT, assert_same
from tests.helpers.graphs import DTYPES, random_chain, random_graph
from tests.helpers.maker import Maker
from tests.helpers.needs import need_program
from tests.helpers.references import assert_matches_reference

BATCH = 50
"""Graphs that share one image, and so the time that compiling their kernels takes."""
GOALS = ("ram", "balanced", "ram", "speed", "ram")
_KIT = load_board("nrf52840")
BOARD = replace(_KIT, ram=replace(_KIT.ram, size=4 << 20), flash=replace(_KIT.flash, size=8 << 20))
_VIRT = load_board("riscv-virt")
RISCV_BOARD = replace(_VIRT, flash=replace(_VIRT.flash, size=8 << 20))


@dataclass(frozen=True)
class Case:
    seed: int
    graph: Graph
    sample: list
    plain: Plan
    tuned: Plan
    tuned_for_riscv: Plan
    expected: tuple


def prepare_case(seed):
    """Draws a graph, and checks the simulator against its reference."""
    m, dtype = Maker("campaign", seed), DTYPES[seed % len(DTYPES)]
    graph = random_chain(m, dtype) if seed % 7 == 0 else random_graph(m, dtype, 1 + seed % 3)
    sample, settings = m.inputs_for(graph)[0], Settings(optimize=GOALS[seed % len(GOALS)])
    with mock.patch.object(registry, "variants_for", return_value=()):
        plain = compile_graph(graph, settings=settings)
    expected = Executor(plain).invoke(sample)
    assert_matches_reference(graph, [sample], [expected])
    tuned = (compile_graph(graph, board.cpu, settings) for board in (BOARD, RISCV_BOARD))
    return Case(seed, graph, sample, plain, *tuned, expected)


def side_by_side(plans):
    """One plan that runs several in turn, each in its own part of the arena."""
    offsets, end = {}, 0
    for plan in plans:
        offsets |= {buffer: end + offset for buffer, offset in plan.offsets.items()}
        end += round_up(plan.arena_bytes, ARENA_ALIGNMENT)
    parts = ((p.program.inputs, p.program.outputs, p.program.body) for p in plans)
    program = Program(*(tuple(itertools.chain(*each)) for each in zip(*parts, strict=True)))
    return replace(plans[0], program=program, offsets=offsets, arena_bytes=end)


def on_host(library):
    return open_host(build_host(library, need_program("gcc"), STRICT + SANITIZED))


def on_emulator(library):
    return open_emulator(build_firmware(library, BOARD))


def on_riscv(library):
    return open_emulator(build_firmware(library, RISCV_BOARD))


def check_c(cases, plans, open_device):
    plan = side_by_side(plans)
    with open_device(generate_library(plan, "model")) as device:
        outputs = iter(infer_on(device, plan, [x for c in cases for x in c.sample]).outputs)
    for case in cases:
        actual = tuple(itertools.islice(outputs, len(case.expected)))
        yield from faults(case.seed, assert_same, case.graph, [actual], [case.expected])


def faults(what, check, *arguments):
    try:
        check(*arguments)
    except Exception:
        yield f"seed {what}: {traceback.format_exc()}"


def run_batch(seeds):
    """A description of each fault."""
    cases, found = [], []
    for seed in seeds:
        found += faults(seed, lambda seed=seed: cases.append(prepare_case(seed)))
    for plans, place in (
        ([c.plain for c in cases], on_host),
        ([c.tuned for c in cases], on_emulator),
        ([c.tuned_for_riscv for c in cases], on_riscv),
    ):
        found += faults(seeds, found.extend, check_c(cases, plans, place))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=BATCH)
    arguments = parser.parse_args()
    seeds, total = range(arguments.first, arguments.first + arguments.count), 0
    for start in range(0, len(seeds), BATCH):
        found = run_batch(seeds[start : start + BATCH])
        total += len(found)
        print(
            *found, f"{len(seeds[: start + BATCH]):,} graphs, {total} faults", sep="\n", flush=True
        )
    return int(total > 0)


if __name__ == "__main__":
    raise SystemExit(main())
