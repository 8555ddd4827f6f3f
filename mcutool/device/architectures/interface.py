"""What the package of an architecture defines."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from mcutool.targets.board import Board

if TYPE_CHECKING:
    from unicorn import Uc


class StackBound(NamedTuple):
    inference_bytes: int
    """From the call of NAME_invoke, with no interrupt."""
    firmware_bytes: int
    """From reset, with every exception handler entered at the deepest point."""


class EmulatedCore(Protocol):
    uc: "Uc"
    pc: int
    sp: int
    return_address: int
    """These three are Unicorn's numbers for the registers."""
    system_registers: Sequence[int]
    """The addresses of those that Unicorn lacks. Each must hold what is written to it."""
    can_hook_reads: bool
    """Whether Unicorn still runs its code correctly with a hook on reads of memory."""

    def reset(self, image: bytes, read: Callable[[int], int], fail: Callable[[str], None]) -> None:
        """`read` gives a system register, and `fail` reports a fault that Unicorn would miss."""

    def resume(self) -> None:
        """Runs until a hook stops it."""

    def pause(self) -> None:
        """Ends `resume` where it can go on from. A peripheral calls it, to wait for input."""

    def stack_top(self, image: bytes) -> int: ...

    def name_exception(self, number: int) -> str:
        """Says what happened, from Unicorn's number, and leaves the program counter there."""

    def count_instructions(self, code: bytes) -> int: ...


class ArchitectureSupport(Protocol):
    def core_flags(self, board: Board) -> tuple[str, ...]:
        """Select the board's core and floating point, in both clang and GCC."""

    def zig_target(self, board: Board) -> tuple[str, str]:
        """The same, as zig's -target and -mcpu."""

    def bound_stack(self, elf: bytes, board: Board, name: str) -> StackBound | None:
        """None if no bound can be read from the code. Generated code has one."""

    def emulate(self, board: Board) -> EmulatedCore: ...
