"""What must hold between the values of any board.toml."""

from collections.abc import Iterator

from mcutool.targets.board.chips import CHIPS, pin_number
from mcutool.targets.board.schema import BoardFile
from mcutool.targets.cpu import CPUS, GENERIC

_ALIGNMENT = 1024
"""Suits a vector table, and the emulator's pages."""
_STACK_ALIGNMENT = 16
_SYSTEM_SPACE = 0xE000_0000
_FPUS: dict[str, tuple[str | None, ...]] = {
    "cortex-m4": (None, "fpv4-sp-d16"),
    "cortex-m7": (None, "fpv5-sp-d16", "fpv5-d16"),
    "cortex-m33": (None, "fpv5-sp-d16"),
    "cortex-m55": ("auto",),  # Its kernels use Helium, which software floating point turns off.
}


def find_faults(board: BoardFile, has_own_driver: bool) -> Iterator[str]:
    """A sentence for each."""
    yield from _core_faults(board)
    yield from _memory_faults(board)
    yield from _pin_faults(board)
    programming = board.programming
    if programming and programming.pin_reset and not programming.target.startswith("nrf52"):
        yield "programming.pin_reset has an effect only on an nRF52. Leave it out."
    if has_own_driver:
        return
    if chip_faults := CHIPS.get(board.chip.lower()):
        yield from chip_faults(board)
    else:
        yield (
            f"chip is {board.chip!r}, which has no driver. Choose among {', '.join(CHIPS)}, "
            f"or put your own {board.chip}.c beside this file."
        )


def _core_faults(board: BoardFile) -> Iterator[str]:
    cores = [cpu.name for cpu in CPUS if cpu is not GENERIC]
    fpus = _FPUS.get(board.cpu, (None,))
    if board.cpu not in cores:
        yield f"cpu is {board.cpu!r}. Choose among {', '.join(cores)}."
    elif board.fpu not in fpus:
        choices = " or ".join(f'fpu = "{fpu}"' if fpu else "no fpu key" for fpu in fpus)
        yield f"A {board.cpu} takes {choices}."


def _memory_faults(board: BoardFile) -> Iterator[str]:
    flash, ram = board.flash, board.ram
    for key, value, multiple in (
        ("flash.origin", flash.origin, _ALIGNMENT),
        ("flash.size", flash.size, _ALIGNMENT),
        ("ram.origin", ram.origin, _ALIGNMENT),
        ("ram.size", ram.size, _ALIGNMENT),
        ("application_offset", board.application_offset, _ALIGNMENT),
        ("stack_bytes", board.stack_bytes, _STACK_ALIGNMENT),
    ):
        if value % multiple:
            yield f"{key} is {value:#x} ({value:,}), and must be a multiple of {multiple:,} bytes."
    flash_end, ram_end = flash.origin + flash.size, ram.origin + ram.size
    for key, end in (("flash", flash_end), ("ram", ram_end)):
        if end > _SYSTEM_SPACE:
            yield f"{key} ends at {end:#x}, past the core's own registers at {_SYSTEM_SPACE:#x}."
    if flash.origin < ram_end and ram.origin < flash_end:
        yield (
            f"flash ({flash.origin:#x} to {flash_end:#x}) "
            f"overlaps ram ({ram.origin:#x} to {ram_end:#x})."
        )
    if board.application_offset >= flash.size:
        yield "application_offset leaves no flash. It counts from flash.origin."
    if board.stack_bytes >= ram.size:
        yield f"stack_bytes is {board.stack_bytes:,}, and ram.size only {ram.size:,} bytes."


def _pin_faults(board: BoardFile) -> Iterator[str]:
    tx, rx = board.uart.tx_pin, board.uart.rx_pin
    for key, name in (("tx_pin", tx), ("rx_pin", rx)):
        if name is not None and pin_number(name) is None:
            yield f'uart.{key} is {name!r}, which names no pin. Write it as "P0.06" or "PD8".'
    if pin_number(tx) is not None and pin_number(tx) == pin_number(rx):
        yield f"uart.tx_pin and uart.rx_pin are both {tx}."
