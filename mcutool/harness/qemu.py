"""Runs an image in QEMU, with the board's first UART on the process's standard streams."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from mcutool.errors import ToolchainError
from mcutool.harness.link import Timeouts
from mcutool.harness.process import ProcessWire
from mcutool.toolchain import Firmware
from mcutool.toolchain.firmware import ELF
from mcutool.toolchain.workspace import open_workspace

PROGRAM = "qemu-system-arm"
_ICOUNT_SHIFT = 7
INSTRUCTION_SECONDS = 2**_ICOUNT_SHIFT * 1e-9
"""Of virtual time. It is over two ticks of each board's timer, so that ticks round to a count."""


@contextmanager
def open_qemu(firmware: Firmware, timeouts: Timeouts) -> Iterator[ProcessWire]:
    board, program = firmware.board, shutil.which(PROGRAM)
    assert board.qemu is not None
    if program is None:
        raise ToolchainError(
            f"Emulating the {board.name} board needs {PROGRAM}, which was not found.",
            "Install QEMU 7.2 or later (on Debian, the package qemu-system-arm).",
        )
    command = [
        *(program, "-machine", board.qemu.machine, "-kernel", ELF),
        *(word for setting in board.qemu.globals for word in ("-global", setting)),
        *("-icount", f"shift={_ICOUNT_SHIFT}", "-display", "none", "-monitor", "none"),
        *("-chardev", "stdio,id=uart,signal=off", "-serial", "chardev:uart"),
    ]
    name = f"the emulated {board.name}"
    with (
        open_workspace({ELF: firmware.files[ELF]}) as workspace,
        ProcessWire(name, command, workspace.folder, timeouts, ends_with_input=False) as wire,
    ):
        yield wire
