"""Runs many calls of one variant in one image, and compares each with the simulator."""

from dataclasses import dataclass, replace

import numpy as np

from mcutool.board import load_board
from mcutool.codegen.generate import generate_library
from mcutool.graph import DType, Tensor
from mcutool.harness import open_emulator
from mcutool.plan import plan_memory
from mcutool.program import Kernel, Port, Program, Step, View
from mcutool.program.machine import ALL_ROWS
from mcutool.sim.executor import Executor
from mcutool.toolchain import build_firmware

_NAME = "bench"
_GUARD_BYTES = 5
"""Between operands. Being odd, it also leaves them at every alignment."""

_SELECT_ROWS = """
#include "mcu/runtime/interpreter.h"

typedef struct {
    int32_t first;
    int32_t end;
} mcu_select_rows_t;

static mcu_status_t mcu_select_rows(const mcu_select_rows_t *p, mcu_context_t *context)
{
    context->first_row = p->first;
    context->end_row = p->end;
    return MCU_STATUS_OK;
}
"""


@dataclass(frozen=True, eq=False, kw_only=True)
class SelectRows(Kernel):
    source = "runtime/interpreter.h"

    first: int
    end: int

    def simulate(self, machine):
        machine.rows = range(self.first, self.end)


def _side_by_side(name, views):
    """One buffer, and a place in it for each view."""
    ends = np.cumsum([_GUARD_BYTES + view.nbytes for view in views]).tolist()
    whole = View.allocate(name, DType.INT8, (ends[-1] + _GUARD_BYTES,))
    parts = [
        replace(view, buffer=whole.buffer, offset=end - view.nbytes)
        for view, end in zip(views, ends, strict=True)
    ]
    return Port(Tensor(name, whole.dtype, whole.shape), whole), parts


class Bench:
    """The outputs are also an input, so a write outside the rows asked for shows."""

    def __init__(self, variant, kernels, rows=None):
        sources, inputs = _side_by_side("inputs", [kernel.input for kernel in kernels])
        results, self._outputs = _side_by_side("outputs", [kernel.output for kernel in kernels])
        steps = []
        for index, kernel in enumerate(kernels):
            assert variant.cycles(kernel) is not None
            asked = (rows and rows[index]) or ALL_ROWS
            select = SelectRows(first=asked.start, end=min(asked.stop, 2**31 - 1))
            placed = replace(kernel, input=inputs[index], output=self._outputs[index])
            steps += [Step(select, select, ()), Step(placed, variant.of(placed), ())]
        self.plan = plan_memory(Program((sources, results), (sources, results), tuple(steps)))
        library = generate_library(self.plan, _NAME)
        source = _SELECT_ROWS + library.files[f"{_NAME}.c"]
        self.library = replace(library, files={**library.files, f"{_NAME}.c": source})

    def samples(self):
        """Random inputs, and then each end of int8, which give the largest sums."""
        random = np.random.default_rng(0)
        inputs, outputs = (
            random.integers(-128, 128, port.view.size, np.int8) for port in self.plan.program.inputs
        )
        for values in (inputs, np.full_like(inputs, -128), np.full_like(inputs, 127)):
            yield values, outputs

    def assert_matches_simulator(self, cc, labels):
        with open_emulator(build_firmware(self.library, load_board("nrf52840"), cc)) as device:
            for sample in self.samples():
                expected = Executor(self.plan).invoke(sample)
                answer = device.infer([values.tobytes() for values in sample])
                actual = [np.frombuffer(data, np.int8) for data in answer.outputs]
                for view, label in zip(self._outputs, labels, strict=True):
                    part = slice(view.offset - _GUARD_BYTES, view.offset + view.nbytes)
                    np.testing.assert_array_equal(actual[1][part], expected[1][part], str(label))
                np.testing.assert_array_equal(np.hstack(actual), np.hstack(expected))
