import io
import itertools
import re
import struct

import pytest
from elftools.elf.elffile import ELFFile

from mcutool.device.architectures.cortex_m import core as cortex_m
from mcutool.device.emulator import machine
from mcutool.device.emulator.peripheral import Latch, Register
from mcutool.device.harness import Timeouts, open_emulator
from mcutool.device.toolchain import build_firmware
from mcutool.support.errors import BoardError
from mcutool.targets.board import load_board
from tests.device.models import SAMPLE_BYTES, running_sum_firmware, toy

NRF52 = load_board("nrf52")
READ, WRITE, JUMP, UNDEFINED, SUPERVISOR_CALL, SLEEP, HANG, RECURSE = range(8)


@pytest.fixture(scope="module")
def faulty():
    body = f"""
        const uint32_t argument = IN(uint32_t, 0)[1];
        switch (IN(uint32_t, 0)[0]) {{
        case {READ}: model->state = *(volatile uint32_t *)argument; break;
        case {WRITE}: *(volatile uint32_t *)argument = 1; break;
        case {JUMP}: ((void (*)(void))argument)(); break;
        case {UNDEFINED}: __asm__ volatile("udf #0"); break;
        case {SUPERVISOR_CALL}: __asm__ volatile("svc #0"); break;
        case {SLEEP}: __asm__ volatile("wfi"); break;
        case {HANG}: for (;;) {{}}
        case {RECURSE}: model->state = recurse(argument); break;
        }}
    """
    recurse = """
        static uint32_t recurse(uint32_t depth)
        {
            volatile uint32_t local = depth;
            return depth ? recurse(depth - 1) + local : 0;
        }
    """
    return build_firmware(toy(body, inputs=[8], preamble=recurse), NRF52)


def fault_of(firmware, action, argument=0, **timeouts) -> str:
    with (
        open_emulator(firmware, Timeouts(**timeouts)) as device,
        pytest.raises(BoardError) as caught,
    ):
        device.infer([struct.pack("<2I", action, argument)])
    return caught.value.cause


def is_in_invoke(firmware, message: str) -> bool:
    symbols = ELFFile(io.BytesIO(firmware.files["firmware.elf"])).get_section_by_name(".symtab")
    (invoke,) = symbols.get_symbol_by_name("toy_invoke")
    address = int(re.search(r"stopped at (0x\w+)", message)[1], 16)
    return 0 <= address - (invoke["st_value"] & ~1) < invoke["st_size"]


@pytest.mark.parametrize(
    ("action", "argument", "cause"),
    [
        (READ, NRF52.ram.end, "a read from 0x20010000"),
        (READ, NRF52.flash.end, "a read from 0x00080000"),
        (WRITE, NRF52.ram.end, "a write to 0x20010000"),
        (WRITE, 0, "a write to flash at 0x00000000"),
        (WRITE, 0x4000_2304, "0x40002304, a register that is not emulated"),
        (UNDEFINED, 0, "an undefined instruction"),
        (SUPERVISOR_CALL, 0, "an exception"),
        (SLEEP, 0, "went to sleep"),
    ],
)
def test_a_fault_gives_its_cause_and_address(faulty, action, argument, cause):
    message = fault_of(faulty, action, argument)
    assert cause in message
    assert is_in_invoke(faulty, message)


def test_a_wild_jump_gives_its_target(faulty):
    assert "a jump to 0x30000000" in fault_of(faulty, JUMP, 0x3000_0001)


def test_a_hang_gives_its_address(faulty):
    message = fault_of(faulty, HANG, inference_seconds=1)
    assert "still busy after 1 s" in message
    assert is_in_invoke(faulty, message)


def test_a_stack_overflow_faults_before_it_reaches_data(faulty):
    assert "stack of 2,048 bytes overflowed" in fault_of(faulty, RECURSE, 1000)


def test_the_emulator_reports_no_cycles():
    with open_emulator(running_sum_firmware("nrf52", None)) as device:
        assert device.infer([b"", bytes(SAMPLE_BYTES)]).cycles is None


def replace_registers(monkeypatch, registers):
    chip = machine._CHIPS["nrf52"]
    monkeypatch.setitem(machine._CHIPS, "nrf52", lambda *parts: chip(*parts) | registers)


def test_a_counter_that_runs_is_reported_across_its_wrap(monkeypatch):
    step = 0x7000_0001
    ticks = itertools.count(step=step)
    counter = {cortex_m.DWT_CYCCNT: Register(read=lambda: next(ticks) % 2**32)}
    replace_registers(monkeypatch, counter)
    with open_emulator(running_sum_firmware("nrf52", None)) as device:
        assert [device.infer([b"", bytes(SAMPLE_BYTES)]).cycles for _ in range(3)] == [step] * 3


def test_a_counter_that_a_debugger_stopped_is_started_again(monkeypatch):
    registers = {at: Latch().register() for at in (cortex_m.DCB_DEMCR, cortex_m.DWT_CTRL)}
    switches = list(registers.values())
    ticks = itertools.count()
    registers[cortex_m.DWT_CYCCNT] = Register(
        read=lambda: next(ticks) if all(switch.read() for switch in switches) else 0
    )
    replace_registers(monkeypatch, registers)
    with open_emulator(running_sum_firmware("nrf52", None)) as device:
        for switch in switches:
            switch.write(0)
            assert device.infer([b"", bytes(SAMPLE_BYTES)]).cycles == 1
