"""The peripherals of an nRF52 that the firmware uses."""

import enum

from mcutool.device.emulator.peripheral import Flash, Latch, Register, SerialLine

_PIN_COUNT = 32
_PAGE_BYTES = 4096
_UART_ENABLED = 4
_DISCONNECTED = 0xFFFF_FFFF
_BAUDRATE_AT_RESET = 0x0400_0000
_BAUD_PER_UNIT = 16e6 / 2**32
_BAUD_TOLERANCE = 0.025
"""Half of the 5% by which the two ends of a line may differ."""


class Address(enum.IntEnum):
    """Named PERIPHERAL_REGISTER, as in Nordic's SVD files."""

    FICR_CODEPAGESIZE = 0x1000_0010
    UICR_NRFFW = 0x1000_1014
    UICR_APPROTECT = 0x1000_1208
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
    NVMC_READY = 0x4001_E400
    NVMC_CONFIG = 0x4001_E504
    NVMC_ERASEPAGE = 0x4001_E508
    NVMC_ICACHECNF = 0x4001_E540
    P0_OUTSET = 0x5000_0508
    P0_PIN_CNF = 0x5000_0700
    P1_OUTSET = 0x5000_0808
    P1_PIN_CNF = 0x5000_0A00


class _Uart:
    """Moves bytes in no time, once it is enabled and started. Its receiver never overruns."""

    def __init__(self, line: SerialLine) -> None:
        self._line = line
        self._enable, self._start_rx, self._start_tx = Latch(), Latch(), Latch()
        self._sent = Latch()
        self._tx_pin, self._rx_pin = Latch(_DISCONNECTED), Latch(_DISCONNECTED)
        self._rate = Latch(_BAUDRATE_AT_RESET)

    def registers(self) -> dict[int, Register]:
        return {
            Address.UART0_TASKS_STARTRX: Register(write=self._start_rx.set),
            Address.UART0_TASKS_STARTTX: Register(write=self._start_tx.set),
            Address.UART0_EVENTS_RXDRDY: Register(read=self._poll),
            Address.UART0_EVENTS_TXDRDY: self._sent.register(),
            Address.UART0_ENABLE: self._enable.register(),
            Address.UART0_PSELTXD: self._tx_pin.register(),
            Address.UART0_PSELRXD: self._rx_pin.register(),
            Address.UART0_RXD: Register(read=self._receive),
            Address.UART0_TXD: Register(write=self._transmit),
            Address.UART0_BAUDRATE: self._rate.register(),
        }

    def _is_running(self, start: Latch) -> bool:
        return self._enable.value == _UART_ENABLED and start.value != 0

    def _reaches_line(self, signal: str, selected: Latch, wired: str | None) -> bool:
        """On a board, a wrong setting gives silence or noise. Here it ends the run."""
        baud, expected = self._rate.value * _BAUD_PER_UNIT, self._line.wiring.baud
        if wired is not None and _pin_name(selected.value) != wired:
            self._line.fail(
                f"its UART has {signal} on {_pin_name(selected.value)}, "
                f"and the board's is wired to {wired}"
            )
        elif abs(baud / expected - 1) > _BAUD_TOLERANCE:
            self._line.fail(f"its UART runs at {baud:,.0f} baud, and the board's at {expected:,}")
        else:
            return True
        return False

    def _poll(self) -> int:
        if self._line.received and self._is_running(self._start_rx):
            return int(self._reaches_line("RX", self._rx_pin, self._line.wiring.rx_pin))
        self._line.wait()
        return 0

    def _receive(self) -> int:
        return self._line.received.popleft() if self._line.received else 0

    def _transmit(self, value: int) -> None:
        wired = self._line.wiring.tx_pin
        if self._is_running(self._start_tx) and self._reaches_line("TX", self._tx_pin, wired):
            self._line.transmit(bytes([value & 0xFF]))
            self._sent.set(1)


def _pin_name(selection: int) -> str:
    port, pin = divmod(selection, _PIN_COUNT)
    return f"P{port}.{pin:02}" if port < 2 else "no pin"


def _flash_controller(flash: Flash) -> dict[int, Register]:
    return {
        Address.FICR_CODEPAGESIZE: Register(read=lambda: _PAGE_BYTES),
        Address.UICR_NRFFW: Register(read=lambda: 0xFFFF_FFFF),  # Erased: there is no bootloader.
        Address.NVMC_READY: Register(read=lambda: 1),
        Address.NVMC_CONFIG: Register(write=lambda _: flash.allow_writes()),
        Address.NVMC_ERASEPAGE: Register(write=lambda page: flash.erase(page, _PAGE_BYTES)),
    }


def nrf52_registers(line: SerialLine, flash: Flash) -> dict[int, Register]:
    crystal_started = Latch()
    return {
        Address.UICR_APPROTECT: Register(read=lambda: 0xFFFF_FFFF),  # Erased.
        Address.CLOCK_TASKS_HFCLKSTART: Register(write=crystal_started.set),
        Address.CLOCK_EVENTS_HFCLKSTARTED: crystal_started.register(),
        Address.NVMC_ICACHECNF: Latch().register(),
        Address.P0_OUTSET: Latch().register(),
        Address.P1_OUTSET: Latch().register(),
        **{
            port + 4 * pin: Latch().register()
            for port in (Address.P0_PIN_CNF, Address.P1_PIN_CNF)
            for pin in range(_PIN_COUNT)
        },
        **_flash_controller(flash),
        **_Uart(line).registers(),
    }
