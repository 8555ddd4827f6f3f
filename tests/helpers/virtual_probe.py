"""A debug probe for the real pyOCD, which answers for a chip's debug and access ports."""

import functools
from collections import defaultdict

from pyocd.core.exceptions import ProbeDisconnected, TransferFaultError
from pyocd.probe.debug_probe import DebugProbe

from tests.helpers.debugged_nrf52 import ROM_TABLE

DP_IDR, DP_CTRL_STAT, DP_TARGETID = 0x0, 0x4, 0x24
SECOND_PORT = 1 << 24
POWER_REQUESTS = 0x5000_0000
CSW, TAR, DRW, BASE, IDR = 0x00, 0x04, 0x0C, 0xF8, 0xFC
SIZE_MASK, WORD_SIZE, DEVICE_ENABLED = 7, 2, 1 << 6


def _deferrable(read):
    """pyOCD may ask for a function that gives the value later."""

    @functools.wraps(read)
    def wrapper(self, *arguments, now=True):
        value = read(self, *arguments)
        return value if now else lambda: value

    return wrapper


class VirtualProbe(DebugProbe):
    """Like pyOCD's own probes, an instance lasts for one session."""

    kits = ()
    vendor_name, product_name = "Virtual", "probe"
    supported_wire_protocols = (DebugProbe.Protocol.DEFAULT, DebugProbe.Protocol.SWD)
    capabilities = frozenset(
        {
            DebugProbe.Capability.BANKED_DP_REGISTERS,
            DebugProbe.Capability.MANAGED_AP_SELECTION,
            DebugProbe.Capability.MANAGED_DPBANKSEL,
        }
    )
    unique_id = wire_protocol = None
    is_open = False

    @classmethod
    def get_all_connected_probes(cls, unique_id=None, is_explicit=False):
        return [cls(kit) for kit in cls.kits if kit.is_plugged_in and kit.has_driver]

    def __init__(self, kit):
        super().__init__()
        self.unique_id, self._kit = kit.id, kit
        self._dp, self._ap = defaultdict(int), defaultdict(int)

    def open(self):
        self.is_open, self._kit.open_probe = True, self

    def close(self):
        self.is_open = False

    def connect(self, protocol=None):
        self.wire_protocol = DebugProbe.Protocol.SWD

    def disconnect(self):
        self.wire_protocol = None

    def set_clock(self, frequency):
        pass

    def assert_reset(self, asserted):
        """The pin is not wired."""

    def is_reset_asserted(self):
        return False

    def power_down(self):
        """As a dip in the chip's power does. The debugger must ask for power again."""
        self._dp.clear()

    @property
    def _chip(self):
        if not self._kit.is_plugged_in:
            raise ProbeDisconnected("no such device")
        return self._kit.chip

    @_deferrable
    def read_dp(self, address):
        requests = self._dp[DP_CTRL_STAT] & POWER_REQUESTS
        return {
            DP_IDR: 0x2BA0_1477,
            DP_CTRL_STAT: requests | requests << 1,
            DP_TARGETID: self._kit.chip.target_id,
        }.get(address, 0)

    def write_dp(self, address, value):
        self._dp[address] = value

    @_deferrable
    def read_ap(self, address):
        chip = self._chip
        if address == DRW:
            return chip.read(self._next_address())
        if address >= SECOND_PORT:
            return chip.read_port(address)
        if chip.is_locked and chip.lock_hides_port:
            return 0x2300_0000 if address == IDR else 0
        return {
            IDR: 0x2477_0011,
            BASE: ROM_TABLE | 3,
            CSW: self._ap[CSW] & ~SIZE_MASK | WORD_SIZE | DEVICE_ENABLED,
        }.get(address, 0)

    def write_ap(self, address, value):
        chip, self._ap[address] = self._chip, value
        if address == DRW:
            chip.write(self._next_address(), value % 2**32)
        elif address >= SECOND_PORT:
            chip.write_port(address, value)

    @_deferrable
    def read_ap_multiple(self, address, count=1):
        return [self.read_ap(address) for _ in range(count)]

    def write_ap_multiple(self, address, values):
        for value in values:
            self.write_ap(address, value)

    def _next_address(self):
        """Of a whole word. pyOCD takes a smaller value from its own byte lanes."""
        if self._chip.is_locked or not self._dp[DP_CTRL_STAT] & POWER_REQUESTS:
            raise TransferFaultError
        address = self._ap[TAR]
        self._ap[TAR] += 4
        return address & ~3
