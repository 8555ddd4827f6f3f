"""The peripherals of an nRF52 that the firmware uses."""

import enum

from mcutool.emulator.peripheral import Latch, Register, SerialLine

_PIN_COUNT = 32
_UART_ENABLED = 4


class Address(enum.IntEnum):
    """Named PERIPHERAL_REGISTER, as in Nordic's SVD files."""

    CLOCK_TASKS_HFCLKSTART = 0x4000_0000
    CLOCK_EVENTS_HFCLKSTARTED = 0x4000_0100
    UART0_TASKS_STARTRX = 0x4000_2000
    UART0_TASKS_STARTTX = 0x4000_2008
    UART0_EVENTS_RXDRDY = 0x4000_2108
    UART0_EVENTS_TXDRDY = 0x4000_211C
    UART0_ENABLE = 0x4000_2500
    UART0_PSELTXD = 0x4000_250C
    UART0_PSELRXD = 0x4000_2514
    UART0_RXD = 0x4000_2518
    UART0_TXD = 0x4000_251C
    UART0_BAUDRATE = 0x4000_2524
    NVMC_ICACHECNF = 0x4001_E540
    P0_OUTSET = 0x5000_0508
    P0_PIN_CNF = 0x5000_0700


class _Uart:
    """Moves bytes in no time, once it is enabled and started. Its receiver never overruns."""

    def __init__(self, line: SerialLine) -> None:
        self._line = line
        self._enable, self._start_rx, self._start_tx = Latch(), Latch(), Latch()
        self._sent = Latch()

    def registers(self) -> dict[int, Register]:
        return {
            Address.UART0_TASKS_STARTRX: Register(write=self._start_rx.set),
            Address.UART0_TASKS_STARTTX: Register(write=self._start_tx.set),
            Address.UART0_EVENTS_RXDRDY: Register(read=self._poll),
            Address.UART0_EVENTS_TXDRDY: self._sent.register(),
            Address.UART0_ENABLE: self._enable.register(),
            Address.UART0_PSELTXD: Latch().register(),
            Address.UART0_PSELRXD: Latch().register(),
            Address.UART0_RXD: Register(read=self._receive),
            Address.UART0_TXD: Register(write=self._transmit),
            Address.UART0_BAUDRATE: Latch().register(),
        }

    def _is_running(self, start: Latch) -> bool:
        return self._enable.value == _UART_ENABLED and start.value != 0

    def _poll(self) -> int:
        if self._line.received and self._is_running(self._start_rx):
            return 1
        self._line.wait()
        return 0

    def _receive(self) -> int:
        return self._line.received.popleft() if self._line.received else 0

    def _transmit(self, value: int) -> None:
        if self._is_running(self._start_tx):
            self._line.transmit(bytes([value & 0xFF]))
            self._sent.set(1)


def nrf52_registers(line: SerialLine) -> dict[int, Register]:
    crystal_started = Latch()
    return {
        Address.CLOCK_TASKS_HFCLKSTART: Register(write=crystal_started.set),
        Address.CLOCK_EVENTS_HFCLKSTARTED: crystal_started.register(),
        Address.NVMC_ICACHECNF: Latch().register(),
        Address.P0_OUTSET: Latch().register(),
        **{Address.P0_PIN_CNF + 4 * pin: Latch().register() for pin in range(_PIN_COUNT)},
        **_Uart(line).registers(),
    }
