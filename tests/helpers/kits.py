"""Development kits that pyOCD and pyserial find as they would real ones.

    with attached(Kit()) as (kit,):
        mcutool.test(model, board="nrf52")

For pytest in a subprocess, put `conftest_with_kits("1", "2")` in its conftest.py.
"""

import contextlib
from pathlib import Path
from unittest import mock

import serial
from pyocd.probe import aggregator
from serial.tools.list_ports_common import ListPortInfo

from mcutool.targets.board import load_board
from tests.helpers.debugged_nrf52 import DebuggedNrf52
from tests.helpers.virtual_probe import VirtualProbe


class Kit:
    """An nRF52 behind a probe with a serial port. By default, its silicon locks itself."""

    def __init__(self, probe_id="682000001", board="nrf52", part=None, is_recent=True):
        self.id, self.port = probe_id, f"kit://{probe_id}"
        self.board = load_board(board)
        self.unread = bytearray()
        part = part or int(self.board.programming.target.removeprefix("nrf"), 16)
        self.chip = DebuggedNrf52(self.board, part, is_recent, self.unread.extend)
        self.has_driver = self.has_port = True
        self.unplug_after_words = None

    @property
    def is_plugged_in(self):
        return self.unplug_after_words is None or self.chip.written_words < self.unplug_after_words

    def listed_port(self):
        port, usb_id = ListPortInfo(self.port, skip_link_detection=True), self.board.usb_ids[0]
        port.vid, port.pid, port.serial_number = usb_id.vendor, usb_id.product, self.id.zfill(12)
        return port


class BareKit:
    """Any chip of `debugged_chips`, on a probe with no serial port."""

    has_driver, has_port = True, False

    def __init__(self, chip, probe_id="P1"):
        self.id, self.chip = probe_id, chip
        self.is_plugged_in, self.open_probe = True, None


@contextlib.contextmanager
def attached(*kits):
    """Makes these the only probes and serial ports that this process sees."""

    def list_ports():
        return [kit.listed_port() for kit in kits if kit.is_plugged_in and kit.has_port]

    with (
        mock.patch.dict(aggregator.PROBE_CLASSES, {"virtual": VirtualProbe}, clear=True),
        mock.patch.object(VirtualProbe, "kits", kits),
        mock.patch("serial.tools.list_ports.comports", list_ports),
        mock.patch.object(
            serial, "protocol_handler_packages", [*serial.protocol_handler_packages, __package__]
        ),
    ):
        try:
            yield kits
        finally:
            for kit in kits:
                kit.chip.close()


def conftest_with_kits(*probe_ids):
    """Each process that loads it, an xdist worker too, gets kits of its own as `KITS`."""
    return f"""\
import sys

sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from tests.helpers.kits import Kit, attached

attachment = attached(*map(Kit, {probe_ids!r}))
KITS = attachment.__enter__()
"""
