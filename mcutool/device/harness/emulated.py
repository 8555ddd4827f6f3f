"""A wire to the built-in emulator."""

import io
from typing import TYPE_CHECKING

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from mcutool.device.harness.faults import FaultError
from mcutool.device.harness.link import Timeouts
from mcutool.device.harness.protocol import WORD
from mcutool.device.toolchain import Firmware
from mcutool.device.toolchain.firmware import ELF
from mcutool.optional import UNICORN
from mcutool.support.errors import BoardError

if TYPE_CHECKING:
    from mcutool.device.emulator import EmulatedSerial


class EmulatorWire:
    """The emulator knows more of a fault than the firmware could, so this is the fault handler."""

    def __init__(self, firmware: Firmware, timeouts: Timeouts) -> None:
        self.name = f"the emulated {firmware.board.name}"
        self._firmware = firmware
        self._timeouts = timeouts
        self.port = self._power_on()

    def send(self, data: bytes) -> None:
        try:
            self.port.write(data)
        except BoardError as error:
            traced_step = self._read_word("mcu_traced_step")
            self.port.close()
            self.port = self._power_on()
            raise FaultError(error.cause, error.remedy, traced_step) from error

    def receive(self) -> bytes:
        return self.port.read(self.port.in_waiting)

    def close(self) -> None:
        self.port.close()

    def _power_on(self) -> "EmulatedSerial":
        UNICORN.require()
        from mcutool.device.emulator import EmulatedSerial

        board, image = self._firmware.board, self._firmware.image
        return EmulatedSerial(board, image, self._timeouts.inference_seconds)

    def _read_word(self, name: str) -> int:
        table = ELFFile(io.BytesIO(self._firmware.files[ELF])).get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        (symbol,) = table.get_symbol_by_name(name) or []
        return int.from_bytes(self.port.machine.peek(symbol["st_value"], WORD.size), "little")
