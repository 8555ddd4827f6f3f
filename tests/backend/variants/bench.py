"""Runs many calls of variants in one image, and compares each with the simulator."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mcutool.backend.plan.placement import round_up
from mcutool.codegen.generate import generate_library
from mcutool.device.harness import meter_inference, open_emulator
from mcutool.device.toolchain import build_firmware
from mcutool.ir.graph import DType, Tensor
from mcutool.ir.program import Buffer, Kernel, Port, Program, Step, Storage, View
from mcutool.ir.program.context import ALL_ROWS
from mcutool.ir.program.struct import Access, OptionalInt32Table
from mcutool.ops.forms import FLOAT_TOLERANCE
from mcutool.ops.registry import operators
from mcutool.sim.executor import Executor
from mcutool.targets.board import load_board
from tests.helpers.plans import checked_placement

NAME = "bench"
_GUARD_BYTES = 5
"""Between operands. Being odd, it also leaves them at every alignment that they allow."""

_FENCE_BYTES = 32

_SELECT_ROWS = """
#include "bench.h"
#include "bench_kernels.h"

typedef struct {
    int32_t first;
    int32_t end;
    const int32_t *fences;
} mcu_select_rows_t;

static mcu_status_t mcu_select_rows(const mcu_select_rows_t *p, mcu_context_t *context)
{
    context->first_row = p->first;
    context->end_row = p->end;
#ifdef BENCH_FENCES
    /* An Armv8-M MPU faults where two regions overlap. The first covers all memory. */
    volatile uint32_t *const mpu = (volatile uint32_t *)0xE000ED94; /* CTRL, RNR, RBAR, RLAR */
    mpu[0] = mpu[1] = mpu[2] = 0;
    mpu[3] = 0xDFFFFFE1;
    for (uint32_t region = 1; region <= 3; region++) {
        const uint32_t fence = (uint32_t)context->base[MCU_SPACE_ARENA] + p->fences[region - 1];
        mpu[1] = region;
        mpu[2] = fence;
        mpu[3] = fence | (p->fences[region - 1] != 0);
    }
    *(volatile uint32_t *)0xE000EDC0 = 0x44; /* MAIR0: normal memory */
    mpu[0] = 1;
    __asm__ volatile("dsb; isb" ::: "memory");
#endif
    return MCU_STATUS_OK;
}
"""


class SelectRows(Kernel):
    source = "runtime/interpreter.h"

    first: int
    end: int
    fences: OptionalInt32Table = None
    """Where three blocks of the arena start that the next call must not touch, or zeros."""

    def simulate(self, machine):
        machine.rows = range(self.first, self.end)


@dataclass(frozen=True)
class Call:
    """A kernel over buffers of its own, which the bench moves and fills.

    To test it in place, make its output a view of its input's buffer.
    """

    kernel: Kernel
    label: object = None
    """What a failure prints."""
    rows: range | None = None
    """The output rows to ask for, if not all."""
    values: Mapping[Buffer, np.ndarray] = field(default_factory=dict)
    """What some buffers hold in the first sample, in place of random values."""


def _moved(struct, places):
    """With every view of a buffer in `places` moved into the view that it maps to."""

    def move(view):
        place = places.get(view.buffer)
        return (
            replace(view, buffer=place.buffer, offset=place.offset + view.offset) if place else view
        )

    return struct.with_views(move)


def _layout(calls, guard_bytes, is_fenced):
    """One buffer for all operands, and the part of it that each one's own buffer becomes."""
    spans, end = {}, 0
    for variant, call in calls:
        for operand in call.kernel.operands():
            view = operand.view
            if not view.is_constant and view.buffer not in spans:
                start = round_up(end + guard_bytes, max(variant.alignment, view.dtype.nbytes()))
                if is_fenced:
                    start += (
                        -(start + view.buffer.nbytes + _allowed(variant, operand)) % _FENCE_BYTES
                    )
                spans[view.buffer], end = (view.dtype, start), start + view.buffer.nbytes
                end += is_fenced * (_allowed(variant, operand) + _FENCE_BYTES)
    whole = Buffer("operands", Storage.ARENA, end + guard_bytes, alignment=16)
    places = {
        buffer: View(whole, dtype, (buffer.nbytes // dtype.nbytes(),), start)
        for buffer, (dtype, start) in spans.items()
    }
    return View(whole, DType.UINT8, (whole.nbytes,)), places


def _allowed(variant, operand):
    return variant.over_read if operand.is_read else 0


def _fences(variant, call, places):
    operands = (each for each in call.kernel.operands() if not each.view.is_constant)
    ends = {places[o.view.buffer].offset + o.view.buffer.nbytes for o in operands}
    return np.resize(np.int32([round_up(end, _FENCE_BYTES) for end in sorted(ends)]), 3)


def _elements(memory, view):
    return memory[view.offset : view.offset + view.nbytes].view(view.dtype.numpy)


class Bench:
    """All operands are one input and one output, so a write outside the rows asked for shows."""

    def __init__(self, calls, guard_bytes=_GUARD_BYTES, is_fenced=False):
        """`calls` has pairs of a variant and a `Call`. Fences need -DBENCH_FENCES and Armv8-M."""
        self._calls = [call for _, call in calls]
        self._whole, self.places = _layout(calls, guard_bytes, is_fenced)
        steps = []
        for variant, call in calls:
            asked = call.rows or ALL_ROWS
            fences = _fences(variant, call, self.places) if is_fenced else None
            select = SelectRows(first=asked.start, end=min(asked.stop, 2**31 - 1), fences=fences)
            placed = _moved(call.kernel, self.places)
            assert variant.cycles(placed) is not None, call.label
            steps += [Step(select, select, ()), Step(placed, variant.of(placed), ())]
        if is_fenced:
            lifting = SelectRows(first=0, end=0, fences=np.zeros(3, np.int32))
            steps.append(Step(lifting, lifting, ()))
        ports = (Port(Tensor("operands", DType.UINT8, self._whole.shape), self._whole),)
        self.plan = checked_placement(Program(ports, ports, tuple(steps)))
        operators()  # A header may name the structs of other operators, which this imports.
        library = generate_library(self.plan, NAME)
        source = _SELECT_ROWS + library.files[f"{NAME}.c"]
        header = library.files[f"{NAME}.h"].replace("aligned(16)", f"aligned({_FENCE_BYTES})")
        files = {**library.files, f"{NAME}.c": source, f"{NAME}.h": header}
        self.library = replace(library, files=files)

    def samples(self):
        """Random values, and then each end of the integers, which give the largest sums."""
        random = np.random.default_rng(0)
        for end in (None, 0, 1):
            memory = random.integers(0, 256, self._whole.size, np.uint8)
            for place in self.places.values():
                if place.dtype.is_float:
                    _elements(memory, place)[:] = random.normal(size=place.size)
                elif end is not None:
                    _elements(memory, place)[:] = place.dtype.limits[end]
            for call in self._calls if end is None else ():
                for buffer, values in call.values.items():
                    _elements(memory, self.places[buffer])[:] = np.ravel(values)
            yield memory

    def run_in_unicorn(self, cc=None, board="nrf52840"):
        with open_emulator(build_firmware(self.library, load_board(board), cc)) as device:
            return [device.infer([sample.tobytes()]).outputs[0] for sample in self.samples()]

    def cycles(self):
        """The modelled cycles of each call on a Cortex-M4."""
        firmware = build_firmware(self.library, load_board("nrf52840"))
        by_step = meter_inference(firmware, [next(self.samples()).tobytes()]).cycles
        return [by_step[2 * number + 1] for number in range(len(self._calls))]

    def assert_matches_simulator(self, results):
        """`results` has the bytes of all operands after each sample."""
        for sample, result in zip(self.samples(), results, strict=True):
            (expected,) = Executor(self.plan).invoke([sample])
            actual = np.frombuffer(result, np.uint8)
            for call in self._calls:
                for operand in call.kernel.operands():
                    if operand.access & Access.WRITE:
                        place = self.places[operand.view.buffer]
                        have, want = _elements(actual, place), _elements(expected, place)
                        _assert_same(have, want, str(call.label))
                        want[:] = have
            np.testing.assert_array_equal(actual, expected, "an input or a guard was overwritten")


def _assert_same(have, want, label):
    if want.dtype.kind == "f":
        # A clamped infinity would make any error tolerable.
        largest = np.abs(want[np.abs(want) < np.finfo(np.float32).max]).max(initial=1)
        np.testing.assert_allclose(have, want, 0, FLOAT_TOLERANCE * largest, err_msg=label)
    else:
        np.testing.assert_array_equal(have, want, label)
