"""What must hold between the values of any board.toml."""

import itertools
from collections.abc import Iterator

from mcutool.targets.architecture import CORTEX_M
from mcutool.targets.board.chips import CHIPS
from mcutool.targets.board.model import Board

_ALIGNMENT = 1024
"""Suits a vector table, and the emulator's pages."""
_STACK_ALIGNMENT = 16


def find_faults(board: Board) -> Iterator[str]:
    """A sentence for each."""
    if board.fpu not in board.cpu.fpus:
        choices = (f'fpu = "{fpu}"' if fpu else "no fpu key" for fpu in board.cpu.fpus)
        yield f"A {board.cpu.name} takes {' or '.join(choices)}."
    yield from _memory_faults(board)
    if board.uart.tx_pin and board.uart.tx_pin == board.uart.rx_pin:
        yield f"uart.tx_pin and uart.rx_pin are both {board.uart.tx_pin}."
    programming = board.programming
    if programming and programming.pin_reset and not programming.target.startswith("nrf52"):
        yield "programming.pin_reset has an effect only on an nRF52. Leave it out."
    if programming and board.architecture != CORTEX_M:
        yield "programming is for pyOCD, which cannot reach a RISC-V core. Leave it out."
    if board.renode and board.architecture != CORTEX_M:
        yield "renode is only for a Cortex-M. Leave it out."
    if board.renode and not board.renode.uart and not board.has_mailbox:
        yield 'renode.uart is missing. Give the platform\'s name for the UART, such as "usart3".'
    if not board.clock_hz and not board.has_mailbox:
        yield "clock_hz is missing."
        return
    if board.own_driver:
        return
    if chip_faults := CHIPS.get(board.chip):
        yield from chip_faults(board)
    else:
        yield (
            f"chip is {board.chip!r}, which has no driver. Choose among {', '.join(CHIPS)}, "
            f"or put your own {board.chip}.c beside this file."
        )


def _memory_faults(board: Board) -> Iterator[str]:
    flash, ram, system_space = board.flash, board.ram, board.architecture.system_space
    memories = [("flash", flash), ("ram", ram), *(("slower_ram", r) for r in board.slower_ram)]
    for key, value, multiple in (
        *((f"{key}.origin", memory.origin, _ALIGNMENT) for key, memory in memories),
        *((f"{key}.size", memory.size, _ALIGNMENT) for key, memory in memories),
        ("application_offset", board.application_offset, _ALIGNMENT),
        ("stack_bytes", board.stack_bytes, _STACK_ALIGNMENT),
    ):
        if value % multiple:
            yield f"{key} is {value:#x} ({value:,}), and must be a multiple of {multiple:,} bytes."
    for key, memory in memories:
        if (end := memory.end) > system_space:
            yield f"{key} ends at {end:#x}, past the core's own registers at {system_space:#x}."
    for (key, one), (other_key, other) in itertools.combinations(memories, 2):
        if one.origin < other.end and other.origin < one.end:
            yield (
                f"{key} ({one.origin:#x} to {one.end:#x}) "
                f"overlaps {other_key} ({other.origin:#x} to {other.end:#x})."
            )
    if board.application_offset >= flash.size:
        yield "application_offset leaves no flash. It counts from flash.origin."
    if board.stack_bytes >= ram.size:
        yield f"stack_bytes is {board.stack_bytes:,}, and ram.size only {ram.size:,} bytes."
