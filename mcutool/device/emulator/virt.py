"""The peripherals of QEMU's RISC-V machine virt that the firmware uses."""

import enum

from mcutool.device.emulator.peripheral import Flash, Latch, Register, SerialLine

_RECEIVED, _SENT = 0x01, 0x60
_DIVISOR_ACCESS = 0x80


class _VirtAddress(enum.IntEnum):
    CLINT_MTIME = 0x0200_BFF8
    PLIC_UART_PRIORITY = 0x0C00_0028
    PLIC_ENABLE = 0x0C00_2000
    PLIC_CLAIM = 0x0C20_0004
    UART_DATA = 0x1000_0000
    UART_IER = 0x1000_0001
    UART_FCR = 0x1000_0002
    UART_LCR = 0x1000_0003
    UART_LSR = 0x1000_0005


class _Uart16550:
    """A 16550 that moves bytes in no time, at any rate."""

    def __init__(self, line: SerialLine) -> None:
        self._line, self._control = line, Latch()

    def registers(self) -> dict[int, Register]:
        return {
            _VirtAddress.UART_DATA: Register(self._receive, self._transmit),
            _VirtAddress.UART_IER: Register(write=self._enable_interrupts),
            _VirtAddress.UART_FCR: Register(),
            _VirtAddress.UART_LCR: self._control.register(),
            _VirtAddress.UART_LSR: Register(
                read=lambda: _SENT | _RECEIVED * bool(self._line.received)
            ),
        }

    @property
    def _is_setting_rate(self) -> bool:
        return bool(self._control.value & _DIVISOR_ACCESS)

    def _receive(self) -> int:
        return self._line.received.popleft() if self._line.received else 0

    def _transmit(self, value: int) -> None:
        if not self._is_setting_rate:
            self._line.transmit(bytes([value & 0xFF]))

    def _enable_interrupts(self, value: int) -> None:
        """The driver asks for an interrupt just before it sleeps."""
        if value & _RECEIVED and not self._is_setting_rate and not self._line.received:
            self._line.wait()


def virt_registers(line: SerialLine, flash: Flash) -> dict[int, Register]:
    inert = (
        _VirtAddress.CLINT_MTIME,
        _VirtAddress.PLIC_UART_PRIORITY,
        _VirtAddress.PLIC_ENABLE,
        _VirtAddress.PLIC_CLAIM,
    )
    return {**{address: Register() for address in inert}, **_Uart16550(line).registers()}
