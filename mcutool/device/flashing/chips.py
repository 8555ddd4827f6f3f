"""Tells which chip a probe is wired to. pyOCD does not check the target that it is given."""

from dataclasses import dataclass

from pyocd.core import exceptions
from pyocd.coresight.core_ids import CortexMExtension
from pyocd.coresight.coresight_target import CoreSightTarget
from pyocd.coresight.cortex_m import CortexM
from pyocd.target.family import target_nRF52

from mcutool.support.errors import BoardError
from mcutool.targets.board import Board
from mcutool.targets.board.families import cpu_for

_NRF51_FICR_CODEPAGESIZE = 0x1000_0010
_NRF51_FICR_CODESIZE = 0x1000_0014
_NRF52_FICR_INFO_PART = 0x1000_0100
_STM32_DBGMCU_IDCODE = 0xE004_2000
_STM32F4_FLASH_SIZE = 0x1FFF_7A20  # Kilobytes, in the upper half of the word.
_STM32H7_DBGMCU_IDC, _STM32H7_FLASH_SIZE = 0x5C00_1000, 0x1FF1_E880


@dataclass(frozen=True)
class _IdRegister:
    """A register that identifies a chip, and the value that it must hold."""

    address: int
    value: int
    mask: int = 0xFFFF_FFFF

    def matches(self, target: CoreSightTarget) -> bool:
        try:
            return bool(target.read32(self.address) & self.mask == self.value)
        except exceptions.TransferFaultError:
            return False


_STM32F42X = _IdRegister(_STM32_DBGMCU_IDCODE, 0x419, 0xFFF)


def _stm32f42x(kilobytes: int) -> tuple[_IdRegister, ...]:
    return _STM32F42X, _IdRegister(_STM32F4_FLASH_SIZE, kilobytes << 16, 0xFFFF_0000)


_ID_REGISTERS = {
    **{
        f"nrf{part:x}": (_IdRegister(_NRF52_FICR_INFO_PART, part),)
        for part in (0x52805, 0x52810, 0x52811, 0x52820, 0x52832, 0x52833, 0x52840)
    },
    "nrf51822": (
        _IdRegister(_NRF51_FICR_CODEPAGESIZE, 1024),
        _IdRegister(_NRF51_FICR_CODESIZE, 256),
    ),
    "stm32f429xg": _stm32f42x(1024),
    "stm32f429xi": _stm32f42x(2048),
    "stm32h743xx": (  # Or an STM32H753, which adds a cryptographic unit.
        _IdRegister(_STM32H7_DBGMCU_IDC, 0x450, 0xFFF),
        _IdRegister(_STM32H7_FLASH_SIZE, 2048, 0xFFFF),
    ),
}
# The STM32F439 is an F429 with a cryptographic unit, and has the same ids.
_SAME_AS = {
    "nrf51": "nrf51822",
    "nrf52": "nrf52832",
    "stm32f439xg": "stm32f429xg",
    "stm32f439xi": "stm32f429xi",
}


def can_identify(board: Board) -> bool:
    return all(part in _ID_REGISTERS for part in _parts(board))


def is_locked_nrf52(target: CoreSightTarget) -> bool:
    """Asks Nordic's control port, which answers when nothing else does."""
    port = target.aps.get(target_nRF52.CTRL_AP_NUM)
    return bool(
        port is not None
        and port.idr & ~target_nRF52.CTRL_IDR_VERSION_MASK == target_nRF52.CTRL_IDR_EXPECTED
        and port.read_reg(target_nRF52.CTRL_AP_APPROTECTSTATUS)
        == target_nRF52.CTRL_AP_APPROTECTSTATUS_ENABLED
    )


def takes_nrf52(board: Board) -> bool:
    return any(part.startswith("nrf52") for part in _parts(board))


def check_chip(target: CoreSightTarget, board: Board) -> str:
    """Returns the chip's name if the board's image may go on it."""
    if not target.cores:
        raise wrong_chip("a locked or sleeping chip, which shows no core", board)
    core = target.selected_core.name
    if not can_identify(board):
        _check_core(target.selected_core, board)
        return _parts(board)[0]
    takes_f42x = any(_STM32F42X in _ID_REGISTERS[part] for part in _parts(board))
    if takes_f42x and _STM32F42X.matches(target):
        target.halt()  # While its firmware sleeps, only the core's own registers read true.
    for part, registers in _ID_REGISTERS.items():
        if all(each.matches(target) for each in registers):
            if part not in _parts(board):
                raise wrong_chip(f"an {part}", board)
            return part
    raise wrong_chip(f"an unknown or read-protected chip with a {core}", board)


def _check_core(core: CortexM, board: Board) -> None:
    """An image may leave a core's optional extensions unused."""
    has_dsp, has_helium = (
        each in core.extensions for each in (CortexMExtension.DSP, CortexMExtension.MVE_FP)
    )
    options = (False, False), (has_dsp, False), (has_dsp, has_helium)
    if board.cpu.name not in {cpu_for(core.name, *each) for each in options}:
        raise wrong_chip(f"a chip with a {core.name}", board)
    if board.fpu and not core.has_fpu:
        raise wrong_chip(f"a chip whose {core.name} has no FPU", board)


def wrong_chip(found: str, board: Board) -> BoardError:
    return BoardError(
        f"The probe is wired to {found}, but the image for {board.name} needs "
        f"{' or '.join(_parts(board))}. It was not programmed.",
        "Name the right chip with --board or --target, or the right probe with --probe.",
    )


def _parts(board: Board) -> list[str]:
    assert board.programming is not None
    names = board.programming.target, *board.programming.parts
    return list(dict.fromkeys(_SAME_AS.get(name, name) for name in names))
