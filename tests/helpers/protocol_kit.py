"""The serial port kit://ID of an attached kit. pyserial finds this module by its name."""

import serial

from tests.helpers.virtual_probe import VirtualProbe


class Serial(serial.SerialBase):
    def open(self):
        (self._kit,) = (kit for kit in VirtualProbe.kits if kit.port == self.port)
        self._kit.unread.clear()
        self.is_open = True

    def close(self):
        self.is_open = False

    @property
    def in_waiting(self):
        return len(self._kit.unread)

    def read(self, size=1):
        data = bytes(self._kit.unread[:size])
        del self._kit.unread[:size]
        return data

    def write(self, data):
        if not self._kit.is_plugged_in:
            raise serial.SerialException("no such device")
        self._kit.chip.receive(bytes(data))
        return len(data)

    def _reconfigure_port(self):
        pass
