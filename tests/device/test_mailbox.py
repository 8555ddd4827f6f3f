"""Both sides of the mailbox under garbage, and the probe-only firmware in Renode."""

import functools
import itertools
import random
import struct
import time

import pytest

import mcutool
from mcutool.device.harness import Device, Timeouts
from mcutool.device.harness.link import Link
from mcutool.device.harness.mailbox import (
    MAGIC,
    MAILBOX_BYTES,
    REPLY_BYTES,
    REQUEST_BYTES,
    MailboxTransport,
    UnreachableError,
)
from mcutool.device.image import symbol_extent
from mcutool.device.toolchain import build_firmware
from mcutool.support.errors import BoardError
from mcutool.targets.pyocd_targets import load_target
from tests.device.models import RUNNING_SUM, assert_sums_correctly
from tests.helpers.debugged_chips import Kl25z, Stm32l475
from tests.helpers.needs import need_program

HASTY = Timeouts(reply_seconds=0.002, attempts=5, inference_seconds=0.01)
PERSISTENT = Timeouts(reply_seconds=0.005, attempts=400, inference_seconds=2)
KINDS = pytest.mark.parametrize("kind", [Kl25z, Stm32l475], ids=lambda kind: kind.target)


@functools.cache
def firmware_of(kind):
    return build_firmware(RUNNING_SUM, load_target(kind.target))


def garbage_word(dice):
    edges = 0, 1, 63, 64, 65, 255, 256, 2**31, 2**32 - 1
    return struct.pack("<I", dice.choice([*edges, dice.randrange(80), dice.getrandbits(32)]))


class Memory:
    """Of a chip that holds the image. The host may write only inside the mailbox."""

    def __init__(self, kind):
        self.firmware, self.chip = firmware_of(kind), kind()
        self.chip.flash[: len(self.firmware.image)] = list(self.firmware.image)
        self.chip.reset()
        self.before_access = lambda: None

    def read(self, address, size):
        self.before_access()
        words = map(self.chip.read, range(address, address + size, 4))
        return struct.pack(f"<{size // 4}I", *words)

    def write(self, address, data):
        self.before_access()
        self.put(address - self.chip.mailbox, data)

    def put(self, offset, data):
        assert 0 <= offset <= MAILBOX_BYTES - len(data)
        start = self.chip.mailbox - self.chip.ram_origin + offset
        self.chip.ram[start : start + len(data)] = list(data)

    def content(self):
        start = self.chip.mailbox - self.chip.ram_origin
        return bytes(self.chip.ram[start : start + MAILBOX_BYTES])

    def transport(self, timeouts=PERSISTENT):
        return MailboxTransport("the chip", self, self.firmware.board, timeouts)

    def device(self):
        return Device(Link(self.transport(), PERSISTENT), self.firmware)


@KINDS
def test_both_sides_agree_on_where_it_is(kind):
    memory = Memory(kind)
    start = memory.chip.mailbox
    assert symbol_extent(memory.firmware.elf, "mcu_mailbox") == range(start, start + MAILBOX_BYTES)


@KINDS
def test_the_firmware_takes_any_garbage_and_stays_inside_its_slots(kind):
    memory, dice = Memory(kind), random.Random(1)
    chip, device = memory.chip, memory.device()
    elf, origin = memory.firmware.elf, chip.ram_origin
    arena, end = symbol_extent(elf, "guarded"), symbol_extent(elf, "mcu_bss_end").start

    def others():
        return bytes(chip.ram[arena.start - origin : arena.stop - origin]), bytes(
            chip.ram[end - origin :]
        )

    before = others()
    for _ in range(300):
        memory.put(0, dice.randbytes(MAILBOX_BYTES))
        memory.put(REQUEST_BYTES, garbage_word(dice))
        memory.put(REPLY_BYTES, garbage_word(dice))
        chip.run()
        magic, _, request_bytes = struct.unpack_from("<3I", memory.content())
        assert (chip.has_crashed, magic, request_bytes) == (False, MAGIC, 0)
    assert others() == before
    assert_sums_correctly(device)


@pytest.mark.parametrize("seed", range(4))
def test_garbage_in_the_middle_of_a_run_changes_no_result(seed, monkeypatch):
    # A stale HELLO ends the session, and timing decides how many come during one request.
    monkeypatch.setattr("mcutool.device.harness.session.MOST_RESTARTS", 100)
    memory, dice, earlier, blows = Memory(Stm32l475), random.Random(seed), [], []

    def fail():
        raise UnreachableError("no ACK")

    kinds_of_harm = (
        lambda: memory.put(dice.choice([0, REQUEST_BYTES, REPLY_BYTES]), garbage_word(dice)),
        lambda: memory.put(dice.randrange(MAILBOX_BYTES), dice.randbytes(1)),
        lambda: memory.put(0, dice.randbytes(MAILBOX_BYTES)),
        lambda: memory.put(0, dice.choice(earlier)),  # Frames that are whole, but stale.
        fail,
    )

    def harm():
        earlier.append(memory.content())
        if dice.random() < 0.15:
            blows.append(dice.choice(kinds_of_harm))
            blows[-1]()

    memory.before_access = harm
    assert_sums_correctly(memory.device())
    assert set(blows) == set(kinds_of_harm)


@pytest.mark.parametrize("seed", range(20))
def test_the_host_takes_any_garbage_and_ends_with_an_error(seed):
    memory, dice = Memory(Kl25z), random.Random(seed)
    memory.chip.is_halted = True

    def scramble():
        header = struct.pack("<I", MAGIC) if dice.random() < 0.9 else garbage_word(dice)
        memory.put(0, dice.randbytes(MAILBOX_BYTES))
        memory.put(0, header + b"".join(garbage_word(dice) for _ in range(3)))

    memory.before_access = scramble
    with pytest.raises(BoardError, match=r"No answer came|No runner answers"):
        Device(Link(memory.transport(HASTY), HASTY), memory.firmware)


@pytest.mark.parametrize("top", [0, 0x1FFF_EFFC, 0x2000_0002, 0x2000_2FFC, 0x4002_0000, 2**32 - 1])
def test_the_host_follows_no_first_vector_out_of_ram(top):
    memory = Memory(Kl25z)
    memory.chip.flash[:4] = list(struct.pack("<I", top))
    with pytest.raises(BoardError, match="holds other firmware"):
        memory.transport(HASTY)


def test_a_clock_that_stands_still_or_jumps_is_not_reported(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    memory = Memory(Stm32l475)
    transport = memory.transport()
    memory.chip.is_halted = True
    assert transport.time_clock() is None
    counts = itertools.cycle([0] * 6 + [2**31] * 12)  # Each reading takes six accesses.
    memory.before_access = lambda: memory.put(4, struct.pack("<I", next(counts)))
    assert transport.time_clock() is None


def test_the_probe_only_firmware_passes_in_renode(example, tmp_path):
    need_program("renode")
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare" / "board.toml").write_text("""
        format = 2
        chip = "mailbox"
        cpu = "cortex-m33"
        fpu = "fpv5-sp-d16"
        flash = { origin = 0x0800_0000, size = 0x8_0000 }
        ram = { origin = 0x2000_0000, size = 0x3_0000 }
        renode = { platform = "platforms/cpus/stm32l552.repl" }
    """)
    verdict = mcutool.test(example, board=tmp_path / "bare", samples=1)
    assert (verdict.on, verdict.passed, verdict.timing.method) == ("emulator", True, "instructions")
