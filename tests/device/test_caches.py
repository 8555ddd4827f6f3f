"""What the start-up code does with CCR. No emulator has caches, so these watch its writes."""

import itertools
import re
import subprocess
from dataclasses import replace

import pytest

from mcutool.device.harness import open_emulator
from mcutool.device.toolchain import build_firmware
from mcutool.device.toolchain.firmware import ELF
from mcutool.targets.architecture import CORTEX_M
from mcutool.targets.board import Qemu, Region, load_board
from mcutool.targets.cpu import find_cpu
from mcutool.targets.pyocd_targets import load_target
from tests.device.models import RUNNING_SUM, assert_sums_correctly, running_sum_firmware
from tests.device.registers import Registers, start
from tests.helpers.needs import need_program

CCR, CLIDR, CCSIDR, ICIALLU, DCISW = (
    0xE000_E000 + at for at in (0xD14, 0xD78, 0xD80, 0xF50, 0xF60)
)
DTCMCR = 0xE000_EF94
UNALIGN_TRP, DC, IC, LOB = 1 << 3, 1 << 16, 1 << 17, 1 << 19
BOTH_CACHES = {CLIDR: 0x0900_0003, CCSIDR: 0xF00F_E019}  # 16 KB of data, in 128 sets


class Core(Registers):
    def __init__(self, words):
        super().__init__(words)
        self.invalidated = []

    def write(self, address, value):
        if address in (ICIALLU, DCISW):
            assert not self.words[CCR] & (DC if address == DCISW else IC)
            self.invalidated.append((address, value))
        super().write(address, value)


@pytest.fixture(scope="module")
def m7():
    board = replace(load_board("mps2-an386"), cpu=find_cpu("cortex-m7"), fpu="fpv5-d16")
    return build_firmware(RUNNING_SUM, replace(board, qemu=Qemu("mps2-an500")))


def test_a_cortex_m7_invalidates_each_cache_and_then_turns_it_on(m7):
    core = Core(BOTH_CACHES)
    start(core, m7)
    assert core.words[CCR] == DC | IC
    lines = itertools.product(range(4), range(128))
    assert set(core.invalidated) == {(ICIALLU, 0), *((DCISW, w << 30 | s << 5) for w, s in lines)}


@pytest.mark.parametrize("words", [{CCR: 0}, BOTH_CACHES | {CCR: DC | IC}], ids=["absent", "on"])
def test_caches_that_are_absent_or_on_are_left_alone(m7, words):
    core = Core(words)
    start(core, m7)
    assert (core.words[CCR], core.invalidated) == (words[CCR], [])


@pytest.mark.parametrize(
    ("dtcmcr", "origin", "caches"),
    [(0x41, 0x2000_0000, DC | IC), (0x40, 0x2000_0000, IC), (0x41, 0x2400_0000, IC)],
    ids=["in DTCM", "DTCM is off", "elsewhere"],
)
def test_a_mailbox_stays_out_of_the_data_cache(dtcmcr, origin, caches):
    core = Core(BOTH_CACHES | {DTCMCR: dtcmcr})
    board = replace(load_target("stm32h743xx"), ram=Region(origin, 0x2_0000))
    start(core, build_firmware(RUNNING_SUM, board))
    assert core.words[CCR] == caches


def test_a_cortex_m7_answers_in_qemu(m7):
    need_program(CORTEX_M.qemu)
    with open_emulator(m7) as device:
        assert_sums_correctly(device, 1)


def test_a_bootloaders_trap_of_unaligned_accesses_is_cleared():
    core, board = Core({CCR: UNALIGN_TRP}), load_board("mps2-an386")
    start(core, build_firmware(RUNNING_SUM, replace(board, application_offset=0x4000)))
    assert core.words[CCR] == 0


def test_a_cortex_m55_turns_its_loop_cache_on(tmp_path):
    (tmp_path / ELF).write_bytes(running_sum_firmware("mps3-an547", None).files[ELF])
    command = [
        need_program(CORTEX_M.qemu),
        "-machine",
        "mps3-an547",
        "-kernel",
        ELF,
        "-display",
        "none",
    ]
    command += [
        "-monitor",
        "none",
        "-serial",
        "none",
        "-trace",
        "nvic_sysreg_write",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as qemu:
        # The image writes to the NVIC as it goes to sleep, to wait for a request.
        trace = "".join(itertools.takewhile(lambda line: "addr 0x104 " not in line, qemu.stderr))
        qemu.kill()
    (written,) = re.findall(r"addr 0xd14 data (0x\w+)", trace)
    assert int(written, 16) & LOB
