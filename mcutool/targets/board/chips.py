"""What each driver in firmware/chips/ needs of a board.toml, and what its chip cannot do."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from mcutool.targets.architecture import CORTEX_M, RISCV, Architecture
from mcutool.targets.board.model import Board, pin_number
from mcutool.targets.cpu import CPUS

_MHZ = 1_000_000
_BAUD_TOLERANCE = 0.02
_VIRT_UART_HZ = 3_686_400

NORDIC_BAUDS = (
    *(1200, 2400, 4800, 9600, 14_400, 19_200, 28_800, 38_400, 57_600, 76_800),
    *(115_200, 230_400, 250_000, 460_800, 921_600, 1_000_000),
)
_NRF52_PIN_COUNTS = {"nrf52": 32, "nrf52832": 32, "nrf52833": 42}
"""By pyOCD's name, where there are fewer than the nRF52840's 48."""


@dataclass(frozen=True)
class Usart:
    name: str
    interrupt: int
    clock_divisor: int
    """Of its bus, as the driver sets it."""
    tx_pins: tuple[str, ...]
    rx_pins: tuple[str, ...]


STM32F4_USARTS = {
    0x4001_1000: Usart("USART1", 37, 2, ("PA9", "PB6"), ("PA10", "PB7")),
    0x4000_4400: Usart("USART2", 38, 4, ("PA2", "PD5"), ("PA3", "PD6")),
    0x4000_4800: Usart("USART3", 39, 4, ("PB10", "PC10", "PD8"), ("PB11", "PC11", "PD9")),
    0x4001_1400: Usart("USART6", 71, 2, ("PC6", "PG14"), ("PC7", "PG9")),
}


STM32H7_USARTS = {
    0x4001_1000: Usart("USART1", 37, 4, ("PA9", "PB6"), ("PA10", "PB7")),
    0x4000_4400: Usart("USART2", 38, 4, ("PA2", "PD5"), ("PA3", "PD6")),
    0x4000_4800: Usart("USART3", 39, 4, ("PB10", "PC10", "PD8"), ("PB11", "PC11", "PD9")),
}


def _nrf51(board: Board) -> Iterator[str]:
    yield from _uart_keys(board, "tx_pin", "rx_pin", "interrupt")
    yield from _fixed(board, "cpu", board.cpu.name, "cortex-m0")
    yield from _fixed(board, "clock_hz", board.clock_hz, 16 * _MHZ)
    yield from _fixed(board, "uart.interrupt", board.uart.interrupt, 2)
    yield from _nordic(board, pin_count=32)


def _nrf52(board: Board) -> Iterator[str]:
    yield from _uart_keys(board, "tx_pin", "rx_pin")
    yield from _fixed(board, "cpu", board.cpu.name, "cortex-m4")
    yield from _fixed(board, "clock_hz", board.clock_hz, 64 * _MHZ)
    target = board.programming.target if board.programming else ""
    yield from _nordic(board, _NRF52_PIN_COUNTS.get(target, 48))
    if board.application_offset % 4096:
        yield "application_offset must be a multiple of 4,096, since flash is erased by the page."


def _nordic(board: Board, pin_count: int) -> Iterator[str]:
    yield from _flash_origin(board, 0)
    if not 0x2000_0000 <= board.ram.origin <= 0x2004_0000 - board.ram.size:
        yield f"ram must lie between 0x20000000 and 0x20040000 on the {board.chip}."
    for key, name in (("tx_pin", board.uart.tx_pin), ("rx_pin", board.uart.rx_pin)):
        if name and (pin_number(name) >= pin_count or not name[1].isdigit()):
            port, pin = divmod(pin_count - 1, 32)
            yield f"uart.{key} is {name}, and this chip has only P0.00 to P{port}.{pin:02}."
    if board.uart.baud not in NORDIC_BAUDS:
        rates = ", ".join(map(str, NORDIC_BAUDS))
        yield f"uart.baud is {board.uart.baud}, and the driver has only {rates}."


def _stm32f4(board: Board) -> Iterator[str]:
    yield from _uart_keys(board, "tx_pin", "rx_pin", "address", "interrupt")
    yield from _fixed(board, "cpu", board.cpu.name, "cortex-m4")
    yield from _flash_origin(board, 0x0800_0000)
    if board.clock_hz not in range(48 * _MHZ, 168 * _MHZ + 1, _MHZ):
        yield f"clock_hz is {board.clock_hz:,}, and the driver makes whole MHz from 48 to 168."
    offset = board.application_offset
    if offset % (0x4000 if offset <= 0x1_0000 else 0x2_0000):
        yield "application_offset must start a sector: 16, 32, 48, 64 or a multiple of 128 KB."
    yield from _stm32_usart(board, STM32F4_USARTS)


def _stm32h7(board: Board) -> Iterator[str]:
    yield from _uart_keys(board, "tx_pin", "rx_pin", "address", "interrupt")
    yield from _fixed(board, "cpu", board.cpu.name, "cortex-m7")
    yield from _flash_origin(board, 0x0800_0000)
    if board.clock_hz not in range(100 * _MHZ, 400 * _MHZ + 1, 2 * _MHZ):
        yield f"clock_hz is {board.clock_hz:,}, and the driver makes even MHz from 100 to 400."
    if board.application_offset % 0x2_0000:
        yield "application_offset must start a sector: a multiple of 128 KB."
    yield from _stm32_usart(board, STM32H7_USARTS)


def _stm32_usart(board: Board, usarts: Mapping[int, Usart]) -> Iterator[str]:
    uart = board.uart
    if uart.address is None:
        return
    if (usart := usarts.get(uart.address)) is None:
        known = ", ".join(f"{at:#x} ({each.name})" for at, each in usarts.items())
        yield f"uart.address is {uart.address:#x}. Choose among {known}."
        return
    yield from _fixed(board, f"uart.interrupt of {usart.name}", uart.interrupt, usart.interrupt)
    for key, name, pins in (
        ("tx_pin", uart.tx_pin, usart.tx_pins),
        ("rx_pin", uart.rx_pin, usart.rx_pins),
    ):
        if name and name not in pins:
            yield f"uart.{key} is {name}, and {usart.name} has it on {' or '.join(pins)}."
    yield from _divided_baud(uart.baud, board.clock_hz // usart.clock_divisor, divisor_bits=16)


def _rp2040(board: Board) -> Iterator[str]:
    yield from _uart_keys(board)
    yield from _fixed(board, "cpu", board.cpu.name, "cortex-m0plus")
    yield from _fixed(board, "clock_hz", board.clock_hz, 125 * _MHZ)
    yield from _fixed(board, "application_offset", board.application_offset, 0)
    yield from _flash_origin(board, 0x1000_0000)
    if board.programming:
        yield "programming has no effect on the rp2040 driver, whose image is copied to a drive."


def _mailbox(board: Board) -> Iterator[str]:
    yield from _uart_keys(board)
    yield from _architecture(board, CORTEX_M)
    if board.clock_hz:
        yield "clock_hz has no effect on the mailbox driver, which sets no clock. Leave it out."
    if board.qemu:
        yield "QEMU cannot reach a mailbox. Leave out qemu, or name a platform under renode."
    if not (board.programming or board.renode):
        yield "programming is missing, and nothing else can reach the mailbox."


def _cmsdk(board: Board) -> Iterator[str]:
    yield from _uart_keys(board, "address", "interrupt", optional="clock_hz")
    yield from _architecture(board, CORTEX_M)
    uart = board.uart
    if uart.address is not None and (uart.address % 4096 or uart.address < 0x4000_0000):
        yield f"uart.address is {uart.address:#x}, and must be a 4 KB page from 0x40000000 up."
    yield from _divided_baud(uart.baud, uart.clock_hz or board.clock_hz, divisor_bits=20)


def _virt(board: Board) -> Iterator[str]:
    yield from _uart_keys(board)
    yield from _architecture(board, RISCV)
    yield from _fixed(board, "clock_hz", board.clock_hz, 10 * _MHZ)
    yield from _flash_origin(board, 0x8000_0000)
    if board.ram.origin < board.flash.origin:
        yield "ram must lie above flash on the virt."
    if any(value % 4096 for value in (board.flash.size, board.ram.origin, board.ram.size)):
        yield "flash and ram must be whole pages of 4,096 bytes on the virt."
    yield from _divided_baud(board.uart.baud, _VIRT_UART_HZ, divisor_bits=20)


def _architecture(board: Board, only: Architecture) -> Iterator[str]:
    if board.architecture != only:
        cores = ", ".join(cpu.name for cpu in CPUS if cpu.architecture == only)
        yield f"cpu is {board.cpu.name}, and the {board.chip} driver takes one of {cores}."


def _uart_keys(board: Board, *needed: str, optional: str = "") -> Iterator[str]:
    given = {key for key, value in vars(board.uart).items() if value is not None}
    for key in sorted(set(needed) - given):
        yield f"uart.{key} is missing, and the {board.chip} driver needs it."
    for key in sorted(given - {"baud", optional, *needed}):
        yield f"uart.{key} has no effect on the {board.chip} driver. Leave it out."


def _fixed(board: Board, key: str, given: object, only: object) -> Iterator[str]:
    if given not in (only, None):
        yield f"{key} is {given}, and must be {only} on the {board.chip}."


def _flash_origin(board: Board, origin: int) -> Iterator[str]:
    if board.flash.origin != origin:
        yield (
            f"flash.origin must be {origin:#x} on the {board.chip}. "
            "To start after a bootloader, set application_offset."
        )


def _divided_baud(baud: int, clock_hz: int, divisor_bits: int) -> Iterator[str]:
    """For a UART that divides its clock by a whole number, of 16 or more."""
    nearest = clock_hz / min(max(round(clock_hz / baud), 16), 2**divisor_bits - 1)
    if abs(nearest / baud - 1) > _BAUD_TOLERANCE:
        yield f"uart.baud is {baud}, and the nearest that this UART can make is {nearest:.0f}."


CHIPS: Mapping[str, Callable[[Board], Iterator[str]]] = {
    "cmsdk": _cmsdk,
    "mailbox": _mailbox,
    "nrf51": _nrf51,
    "nrf52": _nrf52,
    "rp2040": _rp2040,
    "stm32f4": _stm32f4,
    "stm32h7": _stm32h7,
    "virt": _virt,
}
