"""Checks compilers and emulators. Each runs as a process, where it may crash or hang."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mcutool import optional
from mcutool.device.checkup.finding import Finding, reinstall
from mcutool.device.harness import renode
from mcutool.support.processes import process_group
from mcutool.targets.architecture import ARCHITECTURES, CORTEX_M, RISCV
from mcutool.targets.board import Board

_SECONDS = 20.0
_PYTHON = (sys.executable, "-P")  # -P keeps the current folder's files from being imported.
_START_UNICORN = (
    "import capstone, unicorn as u; u.Uc(u.UC_ARCH_ARM, u.UC_MODE_THUMB).mem_map(0, 4096); "
    "print(u.__version__)"
)
_FIND_RP2040PY = "import importlib.metadata as m; print(m.version('rp2040py'))"
_APT = "Install your system's package (on Debian and Ubuntu: apt install {})."
_INSTALL_GCC = {
    ("linux", CORTEX_M): _APT.format("gcc-arm-none-eabi"),
    ("linux", RISCV): _APT.format("gcc-riscv64-unknown-elf"),
    ("darwin", CORTEX_M): "Run: brew install --cask gcc-arm-embedded",
}
_TOOLCHAINS = {CORTEX_M: "the Arm GNU Toolchain", RISCV: "a RISC-V GCC for bare metal"}
_QEMU = CORTEX_M.qemu
"""No shipped board needs another architecture's."""
_INSTALL_QEMU = {"linux": _APT.format(CORTEX_M.qemu_package), "darwin": "Run: brew install qemu"}


def compilers() -> Iterator[Finding]:
    clang = (*_PYTHON, "-m", "ziglang", "clang", "-dumpversion")
    yield _version("clang", clang, "built in, for every board and --on host", reinstall("ziglang"))
    for architecture in ARCHITECTURES:
        gcc = architecture.gcc
        otherwise = f"Install {_TOOLCHAINS[architecture]}, and add it to PATH."
        remedy = _INSTALL_GCC.get((sys.platform, architecture), otherwise)
        yield _version(gcc, (gcc, "-dumpversion"), f"optional, for --cc {gcc}", remedy)


def emulators(boards: Sequence[Board]) -> Iterator[Finding]:
    if optional.UNICORN.missing:
        unicorn = Finding("Unicorn", "missing", "for --on emulator", optional.REMEDY)
    else:
        command = (*_PYTHON, "-c", _START_UNICORN)
        unicorn = _version("Unicorn", command, "built in", reinstall("unicorn"))
    yield replace(unicorn, boards=_run_by("unicorn", boards))
    yield from _qemu({board.name: board.qemu.machine for board in boards if board.qemu})
    if names := _run_by("rp2040py", boards):
        command = (*_PYTHON, "-c", _FIND_RP2040PY)
        rp2040py = _version("rp2040py", command, "built in", reinstall("rp2040py"))
        yield replace(rp2040py, boards=names)
    if names := _run_by("renode", boards):
        yield replace(_renode(), boards=names)


def _run_by(emulator: str, boards: Sequence[Board]) -> tuple[str, ...]:
    return tuple(board.name for board in boards if board.emulator == emulator)


def _renode() -> Finding:
    found = renode.Installation.find()
    command, purpose = (renode.PROGRAM, "--version"), "optional, for --on emulator"
    return _version(
        "Renode", command, purpose, renode.INSTALL, found.environment if found else None
    )


def _qemu(machines: dict[str, str]) -> Iterator[Finding]:
    remedy = _INSTALL_QEMU.get(sys.platform, "Install QEMU, and add its folder to PATH.")
    found = _version("QEMU", (_QEMU, "--version"), "optional, for --on emulator", remedy)
    listing = _ask("QEMU", (_QEMU, "-machine", "help"), remedy) if found.status == "ok" else found
    if isinstance(listing, Finding):
        yield replace(listing, boards=tuple(machines))
        return
    known = re.findall(r"^\S+", listing, re.MULTILINE)
    lacking = tuple(name for name, machine in machines.items() if machine not in known)
    yield replace(found, boards=tuple(name for name in machines if name not in lacking))
    if lacking:
        detail = "this QEMU cannot emulate every board"
        yield Finding("QEMU machines", "missing", detail, "Install QEMU 7.2 or later.", lacking)


def _version(
    name: str,
    command: Sequence[str],
    purpose: str,
    remedy: str,
    environment: Mapping[str, str] | None = None,
) -> Finding:
    if shutil.which(command[0]) is None:
        return Finding(name, "missing", purpose, remedy)
    answer = _ask(name, command, remedy, environment)
    if isinstance(answer, Finding):
        return answer
    if version := re.search(r"\d+(\.\d+)*", answer):
        return Finding(name, "ok", f"{version[0]}, {purpose}")
    return Finding(name, "unusable", "it gave no version", remedy)


def _ask(
    name: str, command: Sequence[str], remedy: str, environment: Mapping[str, str] | None = None
) -> str | Finding:
    """What a command prints, or else why it failed."""
    try:
        with process_group() as group:
            done = subprocess.run(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_SECONDS,
                process_group=group,
            )
    except OSError as error:
        return Finding(name, "unusable", f"it cannot be started: {error.strerror}", remedy)
    except subprocess.TimeoutExpired:
        return Finding(name, "unusable", f"it gave no answer in {_SECONDS:g} s", remedy)
    if done.returncode == 0:
        return done.stdout
    last_line = done.stderr.strip().splitlines()[-1:]
    detail = ": ".join([f"it failed with status {done.returncode}", *last_line])
    return Finding(name, "unusable", detail, remedy)
