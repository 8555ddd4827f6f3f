"""What the machine and its emulated peripherals know of each other."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from unicorn import UC_PROT_ALL, Uc

from mcutool.targets.board import Uart


@dataclass(frozen=True)
class Register:
    """A memory-mapped word. By default it reads as zero and ignores writes."""

    read: Callable[[], int] = lambda: 0
    write: Callable[[int], None] = lambda value: None


@dataclass
class Latch:
    """A register that holds what was written to it."""

    value: int = 0

    def set(self, value: int) -> None:
        self.value = value

    def register(self) -> Register:
        return Register(lambda: self.value, self.set)


@dataclass(frozen=True)
class SerialLine:
    """The outside world, as a UART sees it."""

    transmit: Callable[[bytes], object]
    wait: Callable[[], None]
    """Pauses the core until there is more input. A Cortex-M repeats the read that called this."""
    wiring: Uart
    """The pins that the line reaches, and the rate at its other end."""
    fail: Callable[[str], None]
    """Ends the run, with the reason."""
    received: deque[int] = field(default_factory=deque)


class Flash:
    """The memory that a flash controller changes. Unlike a chip's, a write may also set bits."""

    def __init__(self, core: Uc, addresses: range) -> None:
        self._core, self._addresses = core, addresses
        self._is_writable = False

    def allow_writes(self) -> None:
        """From now on, since changing the protection for each word would be slow."""
        if not self._is_writable:
            self._core.mem_protect(self._addresses.start, len(self._addresses), UC_PROT_ALL)
            self._is_writable = True

    def erase(self, address: int, size: int) -> None:
        if address in self._addresses:
            self._core.mem_write(address, b"\xff" * size)
