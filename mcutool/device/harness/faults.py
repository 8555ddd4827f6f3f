"""Puts into words what a core's fault handler reports."""

from mcutool.device.harness.protocol import FAULT
from mcutool.support.errors import BoardError

# Bits of the Configurable Fault Status Register, from the Armv7-M and Armv8-M manuals.
_STACK_OVERFLOW = 1 << 4 | 1 << 12 | 1 << 20  # MSTKERR, STKERR, STKOF
_ADDRESS_IS_VALID = 1 << 15  # BFARVALID
_CAUSES = {
    1 << 0 | 1 << 8: "a jump to where there is no code",  # IACCVIOL, IBUSERR
    1 << 1: "an access that the MPU forbids",  # DACCVIOL
    1 << 9: "an access that the bus refused",  # PRECISERR
    1 << 10: "a write, a little earlier, that the bus refused",  # IMPRECISERR
    1 << 16: "an undefined instruction",  # UNDEFINSTR
    1 << 17: "a jump out of Thumb state",  # INVSTATE
    1 << 19: "an instruction for an FPU that is off or absent",  # NOCP
    1 << 24: "an unaligned access",  # UNALIGNED
    1 << 25: "a division by zero",  # DIVBYZERO
}


class FaultError(BoardError):
    """The firmware faulted, and the board has been reset."""

    def __init__(self, cause: str, remedy: str, traced_step: int) -> None:
        """`traced_step` is as the runner holds it: one more than the number, or 0."""
        super().__init__(cause, remedy)
        self.step = traced_step - 1 if traced_step else None


def read_fault(name: str, report: bytes) -> FaultError:
    instruction, cause, address, traced_step = FAULT.unpack(report)
    if cause & _STACK_OVERFLOW:
        # The core could not save the instruction's address.
        return FaultError(
            f"A hard fault stopped {name}: its stack overflowed.",
            "In your own firmware, give it more stack. "
            "If mcutool built the image, please report this as a bug.",
            traced_step,
        )
    text = f"A hard fault stopped {name} at {instruction:#010x}"
    if causes := [words for bits, words in _CAUSES.items() if cause & bits]:
        text += f": {' and '.join(causes)}"
    if cause & _ADDRESS_IS_VALID:
        text += f", to {address:#010x}"
    return FaultError(
        f"{text}.",
        "The linker's map (firmware.map, from `mcutool build`) shows the function at that address. "
        "If the code is as mcutool generated it, please report this as a bug.",
        traced_step,
    )
