"""Random networks under random options: the reference, the simulator, and the C on emulated cores.

python -m tests.campaign --count 100000 --emulate-every 6
"""

import argparse
import itertools
import logging
import re
import traceback
from collections import Counter
from dataclasses import dataclass, replace

import mcutool
from mcutool.backend.compiler import compile_graph
from mcutool.backend.plan import Plan
from mcutool.backend.plan.placement import round_up
from mcutool.backend.plan.plan import ARENA_ALIGNMENT
from mcutool.codegen.generate import generate_library
from mcutool.device.harness import open_emulator, open_host
from mcutool.device.inference import infer_on
from mcutool.device.toolchain import build_firmware, build_host
from mcutool.ir.program import Program, Storage
from mcutool.sim.executor import Executor
from mcutool.targets.board import Qemu, load_board
from mcutool.targets.cpu import Feature, find_cpu
from tests.backend.variants.qemu import board_for
from tests.helpers.checks import SANITIZED, STRICT, assert_same
from tests.helpers.combinations import Combination, draw_combination
from tests.helpers.needs import need_program

BATCH = 50
"""Graphs that share a CPU and an image, and so the time that compiling their kernels takes."""
_KIT = load_board("nrf52840")
BOARD = replace(_KIT, ram=replace(_KIT.ram, size=4 << 20), flash=replace(_KIT.flash, size=8 << 20))
_VIRT = load_board("riscv-virt")
_RISCV = replace(_VIRT, flash=replace(_VIRT.flash, size=8 << 20))
BOARDS = {
    "cortex-m4": BOARD,
    **{cpu: replace(_RISCV, cpu=find_cpu(cpu)) for cpu in ("rv32imc", "rv32imac", "rv32imafc")},
    "cortex-m0": board_for(Feature.THUMB1),
    "cortex-m7": replace(
        load_board("mps2-an386"), cpu=find_cpu("cortex-m7"), qemu=Qemu("mps2-an500"), fpu="fpv5-d16"
    ),
    "cortex-m33": load_board("mps2-an505"),
    "cortex-m55": load_board("mps3-an547"),
    "generic": None,
}
CPUS = (*BOARDS, *["cortex-m4"] * 5, "cortex-m55", "cortex-m0", "rv32imc")
"""Those with more kernels of their own come up more often. Their number is prime."""
_REMEDIES = "--max-slice", "--row-input", "--hop", "--time-axis", "--updatable"


@dataclass(frozen=True)
class Case:
    seed: int
    drawn: Combination
    plan: Plan
    outputs: list
    """The simulator's, for each call."""


def simulated_case(seed, cpu, updatable, tally):
    """None if its options are refused, which must be by name."""
    drawn = draw_combination(seed, updatable)
    try:
        plan = compile_graph(drawn.graph, cpu, drawn.settings)
    except mcutool.McutoolError as error:
        named = [each for each in _REMEDIES if each in f"{error.cause} {error.remedy}"]
        assert named, "it is refused, and no option is named"
        tally[f"refused, naming {named[0]}"] += 1
        return None
    executor = Executor(plan)
    outputs = [executor.invoke(call) for call in drawn.calls]
    assert_same(drawn.graph, outputs, drawn.expected)
    tally.update(("simulated", *drawn.traits), layers=len(drawn.graph.layers))
    return Case(seed, drawn, plan, outputs)


def side_by_side(plans):
    """One plan that runs several in turn, each in its own part of the arena and the state."""
    offsets, ends = {}, Counter()
    for plan in plans:
        offsets |= {buffer: ends[buffer.storage] + at for buffer, at in plan.offsets.items()}
        ends[Storage.ARENA] += round_up(plan.arena_bytes, ARENA_ALIGNMENT)
        ends[Storage.STATE] += round_up(plan.state_bytes, ARENA_ALIGNMENT)
    parts = ((p.program.inputs, p.program.outputs, p.program.body) for p in plans)
    program = Program(*(tuple(itertools.chain(*each)) for each in zip(*parts, strict=True)))
    sizes = {"arena_bytes": ends[Storage.ARENA], "state_bytes": ends[Storage.STATE]}
    return replace(plans[0], program=program, offsets=offsets, **sizes)


def on_host(library):
    return open_host(build_host(library, need_program("gcc"), STRICT + SANITIZED))


def on_emulator(library, board=BOARD):
    return open_emulator(build_firmware(library, board))


def pausing(library):
    """The same library, whose invoke goes slice by slice."""
    loop = """int status;
    while ((status = model_invoke_slice(model)) == MCU_STATUS_UNFINISHED) {}
    return status;"""
    body = r"(?<=int model_invoke\(model_t \*model\)\n{\n    )return .*;"
    source, count = re.subn(body, loop, library.files["model.c"])
    assert count == 1
    return replace(library, files={**library.files, "model.c": source})


def check_c(cases, cpu, pauses, tally):
    # A library asks for the rows of one input only: its first.
    by_rows = [case for case in cases if case.drawn.settings.row_input]
    cases = by_rows[:1] + [case for case in cases if not case.drawn.settings.row_input]
    plan, board = side_by_side([case.plan for case in cases]), BOARDS[cpu]
    library = generate_library(plan, "model")
    if pauses:
        library = pausing(library)
    with on_emulator(library, board) if board else on_host(library) as device:
        for call in range(max(len(case.outputs) for case in cases)):
            turns = [call % len(case.outputs) for case in cases]
            inputs = [x for c, at in zip(cases, turns, strict=True) for x in c.drawn.calls[at]]
            outputs = iter(infer_on(device, plan, inputs).outputs)
            for case, at in zip(cases, turns, strict=True):
                actual = tuple(itertools.islice(outputs, len(case.outputs[at])))
                yield from faults(
                    case.seed, assert_same, case.drawn.graph, [actual], [case.outputs[at]]
                )
    tally.update({"emulated" if board else "on the host": len(cases), f"C for {cpu}": len(cases)})
    tally["C that pauses between slices"] += len(cases) * pauses


def faults(what, check, *arguments):
    try:
        check(*arguments)
    except Exception:
        yield f"seed {what}: {traceback.format_exc()}"


def run_batch(seeds, runs_c, tally):
    """A description of each fault."""
    number, cases, found = seeds[0] // BATCH, [], []
    cpu, updatable = CPUS[number % len(CPUS)], number % 5 == 4

    def add_case(seed):
        cases.extend(filter(None, [simulated_case(seed, find_cpu(cpu), updatable, tally)]))

    for seed in seeds:
        found += faults(seed, add_case, seed)
    if runs_c:
        found += faults(seeds, found.extend, check_c(cases, cpu, number % 3 != 0, tally))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=BATCH)
    parser.add_argument("--emulate-every", type=int, default=1, help="of the batches")
    arguments, tally = parser.parse_args(), Counter()
    logging.disable(logging.WARNING)
    seeds = range(arguments.first, arguments.first + arguments.count)
    for start in range(0, len(seeds), BATCH):
        batch = seeds[start : start + BATCH]
        found = run_batch(batch, batch[0] // BATCH % arguments.emulate_every == 0, tally)
        tally.update(drawn=len(batch), faults=len(found))
        print(*found, dict(sorted(tally.items())), sep="\n", flush=True)
    return int(tally["faults"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
