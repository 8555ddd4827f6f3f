"""Reads from RV32 machine code how much stack it takes, and where it may go next."""

import enum
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcutool.device.architectures.callgraph import Subroutine, UnboundedStackError

_ZERO, _RA, _SP = 0, 1, 2


class _Does(enum.Enum):
    ADD = enum.auto()
    """`first`, `second` and `immediate`."""
    SUBTRACT = enum.auto()
    ADD_TO_PC = enum.auto()
    """AUIPC, with its result as `immediate`."""
    JUMP = enum.auto()
    """To `first` plus `immediate`, and links in `to`. Branches count too."""
    OTHER = enum.auto()


class _Effect(NamedTuple):
    does: _Does
    to: int = _ZERO
    """The integer register that it writes."""
    first: int = _ZERO
    second: int = _ZERO
    immediate: int = 0


def instructions(code: bytes) -> Iterator[tuple[int, int]]:
    """The offset and the bits of each."""
    at = 0
    while at < len(code):
        size = 4 if code[at] & 3 == 3 else 2
        yield at, int.from_bytes(code[at : at + size], "little")
        at += size


def read_routine(flash: bytes, origin: int, spans: Iterable[range]) -> Subroutine:
    """`spans` are the addresses of its instructions, without the data among them."""
    frame_bytes, is_indirect = 0, False
    calls: set[int] = set()
    jumps: set[int] = set()
    # A large frame takes a register, which has just been set to a constant.
    known, previous = {_ZERO: 0}, _Effect(_Does.OTHER)
    for effect in _effects(flash, origin, spans):
        if effect.does is _Does.JUMP:
            # Any other register could have come by another path, with another address.
            is_far = previous.does is _Does.ADD_TO_PC and previous.to == effect.first
            if effect.first == _ZERO or is_far:
                target = (known[effect.first] + effect.immediate) % 2**32
                (calls if effect.to else jumps).add(target)
            elif (effect.to, effect.first) != (_ZERO, _RA):
                is_indirect = True
            known = {_ZERO: 0}
        elif effect.to == _SP:
            change = _result(effect, known | {_SP: 0})
            if change is None or (effect.first == _SP) == (effect.second == _SP):
                raise UnboundedStackError("the stack pointer moves by no constant")
            frame_bytes += max(-change, 0)
        elif effect.to != _ZERO:
            value = _result(effect, known)
            known.pop(effect.to, None)
            if value is not None:
                known[effect.to] = value
        previous = effect
    return Subroutine(frame_bytes, frozenset(calls), frozenset(jumps), is_indirect)


def _result(effect: _Effect, known: dict[int, int]) -> int | None:
    if effect.does is _Does.OTHER or not {effect.first, effect.second} <= known.keys():
        return None
    sign = -1 if effect.does is _Does.SUBTRACT else 1
    return known[effect.first] + sign * known[effect.second] + effect.immediate


def _effects(flash: bytes, origin: int, spans: Iterable[range]) -> Iterator[_Effect]:
    for span in spans:
        for offset, bits in instructions(flash[span.start - origin : span.stop - origin]):
            yield (_wide if bits & 3 == 3 else _compressed)(bits, span.start + offset)


def _field(bits: int, high: int, low: int) -> int:
    return bits >> low & (1 << high - low + 1) - 1


def _signed(bits: int, top: int, places: Iterable[int]) -> int:
    """An immediate whose bits lie from `top` down. `places` says where each goes, sign first."""
    sign, *others = places
    value = sum((bits >> top - 1 - i & 1) << place for i, place in enumerate(others))
    return value - ((bits >> top & 1) << sign)


def upper_immediate(bits: int) -> int:
    return _signed(bits, 31, range(31, 11, -1))


def lower_immediate(bits: int) -> int:
    return _signed(bits, 31, range(11, -1, -1))


def _wide(bits: int, address: int) -> _Effect:
    to, first, second = _field(bits, 11, 7), _field(bits, 19, 15), _field(bits, 24, 20)
    match _field(bits, 6, 0), _field(bits, 14, 12), _field(bits, 31, 25):
        case 0x37, _, _:  # LUI
            return _Effect(_Does.ADD, to, immediate=upper_immediate(bits))
        case 0x17, _, _:  # AUIPC
            return _Effect(_Does.ADD_TO_PC, to, immediate=address + upper_immediate(bits))
        case 0x13, 0, _:  # ADDI
            return _Effect(_Does.ADD, to, first, immediate=lower_immediate(bits))
        case 0x33, 0, 0:
            return _Effect(_Does.ADD, to, first, second)
        case 0x33, 0, 0x20:
            return _Effect(_Does.SUBTRACT, to, first, second)
        case 0x6F, _, _:  # JAL
            offset = _signed(bits, 31, (20, *range(10, 0, -1), 11, *range(19, 11, -1)))
            return _Effect(_Does.JUMP, to, immediate=address + offset)
        case 0x67, _, _:  # JALR
            return _Effect(_Does.JUMP, to, first, immediate=lower_immediate(bits))
        case 0x63, _, _:  # Branches
            offset = _signed(bits, 31, (12, *range(10, 4, -1)))
            offset += _field(bits, 11, 8) << 1 | _field(bits, 7, 7) << 11
            return _Effect(_Does.JUMP, immediate=address + offset)
        case 0x53, _, kind if kind >> 2 not in (0x14, 0x18, 0x1C):  # Those three write integers.
            return _Effect(_Does.OTHER)
        case ((0x07 | 0x23 | 0x27 | 0x43 | 0x47 | 0x4B | 0x4F), _, _):  # Stores, and more floats.
            return _Effect(_Does.OTHER)
    return _Effect(_Does.OTHER, to)


def _compressed(bits: int, address: int) -> _Effect:
    to, second = _field(bits, 11, 7), _field(bits, 6, 2)
    small = second - (_field(bits, 12, 12) << 5)
    match _field(bits, 1, 0), _field(bits, 15, 13):
        case 0, (0 | 2):  # C.ADDI4SPN, C.LW
            return _Effect(_Does.OTHER, 8 + _field(bits, 4, 2))
        case 1, 0:  # C.ADDI
            return _Effect(_Does.ADD, to, to, immediate=small)
        case 1, (1 | 5 as kind):  # C.JAL, C.J
            offset = _signed(bits, 12, (11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5))
            return _Effect(_Does.JUMP, _RA if kind == 1 else _ZERO, immediate=address + offset)
        case 1, 2:  # C.LI
            return _Effect(_Does.ADD, to, immediate=small)
        case 1, 3 if to == _SP:  # C.ADDI16SP
            amount = _signed(bits & ~0xF80, 12, (9, 0, 0, 0, 0, 0, 4, 6, 8, 7, 5))
            return _Effect(_Does.ADD, to, to, immediate=amount)
        case 1, 3:  # C.LUI
            return _Effect(_Does.ADD, to, immediate=small << 12)
        case 1, 4:  # Arithmetic
            return _Effect(_Does.OTHER, 8 + _field(bits, 9, 7))
        case 1, (6 | 7):  # C.BEQZ, C.BNEZ
            offset = _signed(bits & ~0x380, 12, (8, 4, 3, 0, 0, 0, 7, 6, 2, 1, 5))
            return _Effect(_Does.JUMP, immediate=address + offset)
        case 2, (0 | 2):  # C.SLLI, C.LWSP
            return _Effect(_Does.OTHER, to)
        case 2, 4 if second:  # C.ADD, C.MV
            return _Effect(_Does.ADD, to, to if _field(bits, 12, 12) else _ZERO, second)
        case 2, 4 if to:  # C.JALR, C.JR
            return _Effect(_Does.JUMP, _RA if _field(bits, 12, 12) else _ZERO, to)
    return _Effect(_Does.OTHER)
