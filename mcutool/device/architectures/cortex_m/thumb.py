"""Reads from Thumb machine code how much stack it takes, and where it may go next."""

import re
from collections.abc import Iterable, Iterator

from mcutool.device.architectures.callgraph import Subroutine, UnboundedStackError

_WORD_BYTES = 4
_REGISTER_BYTES = {"d": 8, "q": 16}
_FIRST_WIDE_HALFWORD = 0xE800
_PADDING = b"\xd4\xd4"
"""What lld puts between functions. It reads as a conditional branch, which none ends with."""
_CONDITION = r"(?:eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?(?:\.w)?"
_NUMBER = r"(0x[0-9a-f]+|\d+)"

_PUSH = re.compile(r"(?:v?push\S* |v?stmdb\S* sp!, )\{(.*)\}")
_LOWERING = re.compile(
    rf"sub\S* sp, (?:sp, )?#{_NUMBER}$|\S+ .*\[sp(?:, |\], )#-{_NUMBER}(?:\]!)?$"
)
_RAISING = re.compile(r"add\S* sp, (?:sp, )?#[^-]")
_ADD_REGISTER = re.compile(r"add sp, (?:sp, )?(r\d)$")
_OTHER_CHANGE = re.compile(r"(?!str|stm|ldm|vldm|vstm|cmp)\S+ sp,")
_LITERAL = re.compile(rf"ldr (r\d), \[pc, #{_NUMBER}\]")
_SMALL_CONSTANT = re.compile(r"movs (r\d), #|lsls (r\d), \2, #")
_DIRECT = re.compile(rf"(?:(bl)|b){_CONDITION} #{_NUMBER}")
_INDIRECT = re.compile(rf"blx{_CONDITION} [^#]|bx{_CONDITION} (?!lr)")


def read_routine(flash: bytes, origin: int, spans: Iterable[range]) -> Subroutine:
    """`spans` are the addresses of its instructions, without the data among them."""
    frame_bytes, is_indirect = 0, False
    calls: set[int] = set()
    jumps: set[int] = set()
    # Thumb-1 makes a large frame by adding a register, which it has just set to a constant.
    lowerings: dict[str, int] = {}
    for address, text in (each for span in spans for each in _disassemble(flash, origin, span)):
        if match := _DIRECT.match(text):
            (calls if match[1] else jumps).add(int(match[2], 0))
        elif _INDIRECT.match(text):
            is_indirect = True
        elif match := _LITERAL.match(text):
            at = (address + 4) // _WORD_BYTES * _WORD_BYTES + int(match[2], 0) - origin
            value = int.from_bytes(flash[at : at + _WORD_BYTES], "little", signed=True)
            lowerings[match[1]] = max(-value, 0)
        elif match := _SMALL_CONSTANT.match(text):
            if match[1]:
                lowerings[match[1]] = 0
        elif (match := _ADD_REGISTER.match(text)) and match[1] in lowerings:
            frame_bytes += lowerings[match[1]]
        else:
            frame_bytes += _pushed_bytes(text)
            lowerings.pop(text.partition(" ")[2].partition(",")[0], None)
    return Subroutine(frame_bytes, frozenset(calls), frozenset(jumps), is_indirect)


def _pushed_bytes(text: str) -> int:
    if match := _PUSH.match(text):
        return sum(_REGISTER_BYTES.get(name[0], _WORD_BYTES) for name in match[1].split(", "))
    if match := _LOWERING.match(text):
        return int(match[1] or match[2], 0)
    if _OTHER_CHANGE.match(text) and not _RAISING.match(text):
        raise UnboundedStackError(text)
    return 0


def _disassemble(flash: bytes, origin: int, span: range) -> Iterator[tuple[int, str]]:
    try:
        import capstone
    except ModuleNotFoundError as error:  # It has no wheel for Windows on Arm.
        raise UnboundedStackError("there is no disassembler") from error

    decoder = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
    position, stop = span.start, span.stop
    while stop > position and flash.endswith(_PADDING, 0, stop - origin):
        stop -= len(_PADDING)
    while position < stop:
        code = flash[position - origin : stop - origin]
        for address, size, mnemonic, operands in decoder.disasm_lite(code, position):
            yield address, f"{mnemonic} {operands}"
            position = address + size
        # Capstone stops at Helium's instructions, none of which calls or moves the stack pointer.
        halfword = int.from_bytes(flash[position - origin : position - origin + 2], "little")
        position += 4 if halfword >= _FIRST_WIDE_HALFWORD else 2
