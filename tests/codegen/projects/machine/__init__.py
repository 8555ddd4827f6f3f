"""A bare-metal project for QEMU's Arm boards."""

import subprocess
from pathlib import Path

from mcutool.targets.architecture import CORTEX_M
from tests.helpers.needs import need_program

MACHINE = Path(__file__).parent


def run_on(machine, folder, *arguments):
    """Links with GCC and its C library, runs the image, and returns the status of `main`."""
    layout = "-Wl,-ereset,--section-start=.vectors=0,-Ttext=0x100,-Tdata=0x20000000,-znoexecstack"
    link = [need_program("arm-none-eabi-gcc"), "-nostartfiles", layout, *arguments]
    subprocess.run(link, cwd=folder, check=True)
    qemu = [need_program(CORTEX_M.qemu), "-machine", machine, "-kernel", "a.out", "-semihosting"]
    quiet = "-display", "none", "-monitor", "none", "-serial", "none"
    return subprocess.run([*qemu, *quiet], cwd=folder, timeout=60).returncode
