"""Runs a plan's generated C: on this computer, the emulated board or a real one."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.codegen.generate import generate_library
from mcutool.codegen.runner import FIRMWARE_NAME, ServedModel, served_model
from mcutool.device import flashing, harness
from mcutool.device.flashing import drive
from mcutool.device.target import Target
from mcutool.device.toolchain import Firmware, OwnFirmware, build_host
from mcutool.device.toolchain.firmware import firmware_for
from mcutool.device.toolchain.host import build_batch
from mcutool.ir.graph import Array
from mcutool.ir.program.status import Status
from mcutool.options.device import DeviceOptions, Where
from mcutool.samples.reader import Samples
from mcutool.sim.executor import StoppedError, actual_part
from mcutool.support.errors import BoardError, InferenceError
from mcutool.support.outputs import StrPath
from mcutool.targets.board import Board, load_board

_USUAL_BAUD = 115_200
_SLOW_RESET_CLOCK_HZ = 2_000_000
_RP2040PY_CLOCK_HZ = 2_000_000
"""About as fast as it runs."""

_log = logging.getLogger("mcutool")


@dataclass(frozen=True)
class Answer:
    outputs: tuple[Array, ...]
    cycles: int | None


@dataclass(frozen=True)
class DeviceRuntime:
    """Gives a device the interface of the simulator."""

    device: harness.Device
    plan: Plan

    def reset(self) -> None:
        self.device.reset()

    def invoke(self, inputs: Sequence[Array]) -> tuple[Array, ...]:
        return infer_on(self.device, self.plan, inputs).outputs

    def save_checkpoint(self) -> bytes:
        return self.device.save_checkpoint()

    def restore_checkpoint(self, checkpoint: bytes) -> None:
        self.device.restore_checkpoint(checkpoint)


def choose_place(board: StrPath, on: Where | None, device: DeviceOptions) -> Where:
    """Unless told where, tests run on an attached board, else its emulator, else the simulator.

    A kit shows by its serial port, so that a computer with none never loads pyOCD or scans USB.
    """
    if on or device.get("port") or device.get("probe"):
        return on or "board"
    loaded = load_board(board)
    if harness.find_ports(loaded) or (loaded.has_mailbox and not loaded.emulator):
        return "board"
    if loaded.has_drive and drive.find_drives():
        return "board"
    return "emulator" if loaded.emulator else "sim"


def open_device(target: Target, plan: Plan) -> contextlib.AbstractContextManager[harness.Device]:
    if target.on == "host":
        return harness.open_host(build_host(generate_library(plan, FIRMWARE_NAME), target.cc))
    if target.on == "board" and not target.flash:
        return _open_without_flashing(target, plan, served_model(plan))
    assert target.board is not None
    return open_firmware(target, plan, firmware_for(plan, target.board, target.cc))


def open_firmware(
    target: Target, plan: Plan, firmware: Firmware
) -> contextlib.AbstractContextManager[harness.Device]:
    """Connects to the emulator or to a board, which is flashed first unless the target says no."""
    if target.on == "emulator":
        return harness.open_emulator(firmware, _timeouts(target, plan))
    if not target.flash:
        return _open_without_flashing(target, plan, firmware.model)
    if firmware.board.has_mailbox:
        return _open_mailbox(target, plan, firmware)
    if firmware.board.has_drive:
        return _open_first_that_answers(firmware, _copy(target, firmware), _timeouts(target, plan))
    flasher = flashing.find_flasher(firmware.board, target.probe, target.port)
    ports = _ports(target, firmware.board, flasher)
    if flasher and firmware.board.programming:
        flasher.program(firmware.board, firmware.image, _erasing(target))
    else:
        lack = (
            f"no probe is part of the port {target.port}, and --probe names none"
            if firmware.board.programming
            else "its board.toml has no [programming] table"
        )
        _log.warning(f"The board is not flashed, so it must already hold this build: {lack}.")
    return _open_first_that_answers(firmware, ports, _timeouts(target, plan))


def infer_on(device: harness.Device, plan: Plan, inputs: Sequence[Array]) -> Answer:
    try:
        inference = device.infer([values.tobytes() for values in inputs])
    except harness.ModelStatusError as error:
        raise stopped_on_device(error) from error
    return Answer(outputs_of(plan, inference), inference.cycles)


def infer_on_host(plan: Plan, cc: str | None, samples: Samples) -> Iterator[tuple[Array, ...]]:
    """The outputs of each sample in turn. It is for models without users' C, which may print."""
    program = build_batch(generate_library(plan, FIRMWARE_NAME), cc)
    requests = (
        (number in samples.starts, [values.tobytes() for values in samples[number]])
        for number in range(len(samples))
    )
    try:
        for inference in harness.infer_in_batch(program, requests):
            yield outputs_of(plan, inference)
    except harness.ModelStatusError as error:
        raise stopped_on_device(error) from error


def stopped_on_device(error: harness.ModelStatusError) -> InferenceError:
    if (own := error.status - Status.USER_FUNCTION.value) >= 0:
        return InferenceError(
            f"The model stopped with status {error.status} in the generated C: "
            f"a C function of yours returned {own or 'a status outside 0 to 127'}.",
            "Check that function: it must return 0 when it succeeds.",
        )
    return StoppedError(Status(error.status), "the generated C")


def outputs_of(plan: Plan, inference: harness.Inference) -> tuple[Array, ...]:
    program = plan.program
    results = [
        np.frombuffer(data, view.dtype.numpy).reshape(view.shape)
        for data, view in zip(inference.outputs, program.results, strict=True)
    ]
    shapes = iter(results[len(program.outputs) :])
    return tuple(
        actual_part(values, next(shapes)) if port.extents else values
        for port, values in zip(program.outputs, results, strict=False)
    )


def _open_without_flashing(
    target: Target, plan: Plan, model: ServedModel
) -> contextlib.AbstractContextManager[harness.Device]:
    """Whoever compiled the firmware, it must come from the same generated sources."""
    board = target.board
    if board is None:
        assert target.port is not None
        firmware = OwnFirmware(model, target.baud or _USUAL_BAUD, None)
        return harness.open_port(firmware, target.port, _timeouts(target, plan))
    if board.has_mailbox:
        return _open_mailbox(target, plan, OwnFirmware(model, board.uart.baud, None))
    if board.has_drive:
        drive.refuse_probe_options(board, target.probe, target.recover)
    flasher = flashing.find_flasher(board, target.probe, target.port) if target.probe else None
    ports = _ports(target, board, flasher)
    firmware = OwnFirmware(model, target.baud or board.uart.baud, board.clock_hz)
    return _open_first_that_answers(firmware, ports, _timeouts(target, plan))


def _open_mailbox(
    target: Target, plan: Plan, build: Firmware | OwnFirmware
) -> contextlib.AbstractContextManager[harness.Device]:
    assert target.board is not None
    probe = flashing.choose_probe(target.board, target.probe)
    if isinstance(build, Firmware):
        probe.program(target.board, build.image, _erasing(target))
    timeouts = harness.Timeouts.allowing(plan.estimated_cycles, _SLOW_RESET_CLOCK_HZ)
    return probe.open_mailbox(build, target.board, timeouts, target.recover)


def _copy(target: Target, firmware: Firmware) -> Sequence[str]:
    """Flashes a board through its drive, and returns the ports on which it may answer."""
    board = firmware.board
    drive.refuse_probe_options(board, target.probe, target.recover)
    port = drive.listed_port(board, target.port) if target.port else None
    if target.port and not port:
        _log.warning(
            "The board is not flashed, so it must already hold this build: "
            f"{target.port} is not a USB port of a {board.name}."
        )
        return [target.port]
    return drive.copy_to_drive(firmware, port).ports


def _erasing(target: Target) -> flashing.Erasing:
    return flashing.Erasing(target.recover, target.overwrite_bootloader, target.slot_bytes)


def _timeouts(target: Target, plan: Plan) -> harness.Timeouts:
    clock_hz = target.board.clock_hz if target.board else None
    if target.on == "emulator" and target.board and target.board.emulator == "rp2040py":
        clock_hz = _RP2040PY_CLOCK_HZ
    return harness.Timeouts.allowing(plan.estimated_cycles, clock_hz)


def _ports(target: Target, board: Board, probe: flashing.Flasher | None) -> Sequence[str]:
    if target.port:
        return [target.port]
    if ports := probe.ports if probe else harness.find_ports(board):
        return ports
    if probe is None:
        raise flashing.no_board(board)
    raise BoardError(
        f"The probe {probe.id} has no serial port of its own.",
        f"Name the board's with --port, together with --probe {probe.id}.",
    )


@contextlib.contextmanager
def _open_first_that_answers(
    firmware: Firmware | OwnFirmware, ports: Sequence[str], timeouts: harness.Timeouts
) -> Iterator[harness.Device]:
    """A kit may have several serial ports, of which one reaches the chip."""
    failures = []
    with contextlib.ExitStack() as stack:
        for port in ports:
            try:
                device = stack.enter_context(harness.open_port(firmware, port, timeouts))
            except BoardError as error:
                failures.append(error)
            else:
                yield device
                return
    remedies = dict.fromkeys(failure.remedy for failure in failures)
    raise BoardError("\n".join(failure.cause for failure in failures), "\n".join(remedies))
