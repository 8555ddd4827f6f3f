"""Runs a plan's generated C: on this computer, the emulated board or a real one."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from mcutool import harness
from mcutool.api.fitting import FIRMWARE_NAME, firmware_for
from mcutool.api.target import Answer, Target
from mcutool.board import Board
from mcutool.codegen.generate import generate_library
from mcutool.errors import BoardError
from mcutool.graph import Array
from mcutool.plan import Plan
from mcutool.program.status import Status
from mcutool.sim.executor import actual_part, stopped
from mcutool.toolchain import Firmware, build_host


def open_device(target: Target, plan: Plan) -> contextlib.AbstractContextManager[harness.Device]:
    if target.on == "host":
        return harness.open_host(build_host(generate_library(plan, FIRMWARE_NAME), target.cc))
    assert target.board is not None
    if target.on == "emulator":
        return harness.open_emulator(firmware_for(plan, target.board, target.cc))
    ports = [target.port] if target.port else _attached_ports(target.board)
    return _open_first_that_answers(firmware_for(plan, target.board, target.cc), ports)


def infer_on(device: harness.Device, plan: Plan, inputs: Sequence[Array]) -> Answer:
    try:
        inference = device.infer([values.tobytes() for values in inputs])
    except harness.ModelStatusError as error:
        raise stopped(Status(error.status), "the generated C") from error
    program = plan.program
    results = [
        np.frombuffer(data, view.dtype.numpy).reshape(view.shape)
        for data, view in zip(inference.outputs, program.results, strict=True)
    ]
    shapes = iter(results[len(program.outputs) :])
    outputs = (
        actual_part(values, next(shapes)) if port.extents else values
        for port, values in zip(program.outputs, results, strict=False)
    )
    return Answer(tuple(outputs), inference.cycles)


def _attached_ports(board: Board) -> list[str]:
    if ports := harness.find_ports(board):
        return ports
    raise BoardError(
        f"No {board.name} board is attached.",
        "Plug it in, name its serial port with --port, or use --on emulator.",
    )


@contextlib.contextmanager
def _open_first_that_answers(firmware: Firmware, ports: Sequence[str]) -> Iterator[harness.Device]:
    """A kit may have several serial ports, of which one reaches the chip."""
    failures = []
    with contextlib.ExitStack() as stack:
        for port in ports:
            try:
                device = stack.enter_context(harness.open_port(firmware, port))
            except BoardError as error:
                failures.append(error)
            else:
                yield device
                return
    remedies = dict.fromkeys(failure.remedy for failure in failures)
    raise BoardError("\n".join(failure.cause for failure in failures), "\n".join(remedies))
