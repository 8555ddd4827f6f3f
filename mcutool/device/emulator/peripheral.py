"""What the machine and its emulated peripherals know of each other."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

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
