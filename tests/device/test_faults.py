"""A fault inside one layer of a model with state. QEMU's cores enter the real handler."""

import functools
import io
import re
import struct
from dataclasses import replace

import pytest
from elftools.elf.elffile import ELFFile

from mcutool.backend.compiler import compile_graph
from mcutool.codegen.generate import generate_library
from mcutool.device.harness import Timeouts, open_emulator
from mcutool.device.toolchain import build_firmware
from mcutool.options.settings import Settings
from mcutool.support.errors import BoardError
from mcutool.targets.architecture import CORTEX_M
from mcutool.targets.board import load_board
from mcutool.targets.cpu import GENERIC
from tests.helpers.builder import NamingBuilder
from tests.helpers.needs import need_program

HARMLESS, TRAP, WILD_READ, OVERFLOW, UNLESS_TRACED = range(5)

# The kernel of layer 1 misbehaves as the input says, but only once an inference has armed it.
SABOTAGE = f"""
static int action, is_armed, is_traced;

static uint32_t recurse(uint32_t depth)
{{
    volatile uint32_t local = depth;
    return depth ? recurse(depth - 1) + local : 0;
}}

__attribute__((noinline)) static mcu_status_t saboteur(const void *params, mcu_context_t *context)
{{
    switch (is_armed ? action : {HARMLESS}) {{
    case {UNLESS_TRACED}: if (is_traced) {{ break; }}
    case {TRAP}: __asm__ volatile("udf #0"); break;
    case {WILD_READ}: (void)*(volatile uint32_t *)0x70000000; break;
    case {OVERFLOW}: action = (int)recurse(100000); break;
    }}
    is_armed = 1;
    return KERNEL(params, context);
}}
"""


@functools.cache
def sabotaged(board, cc):
    builder = NamingBuilder()
    tensor = builder.input([1])
    for operator, name in (("NEG", "first"), ("ABS", "second"), ("SQUARE", "third")):
        tensor = builder.layer(operator, [tensor], name=name)
    plan = compile_graph(builder.finish(tensor), GENERIC, Settings(passes=False))
    library = generate_library(plan, "model")
    source = library.files["model.c"]
    kernel = re.search(r"\[1\] = \{\.kernel = (\w+)", source)[1]
    table, run = "static const mcu_step_t mcu_steps", "    mcu_resume("
    noting = "action = (int)*(float *)model_input(model, 0); is_traced = observer != NULL;\n"
    source = (
        source.replace(f"[1] = {{.kernel = {kernel}", "[1] = {.kernel = saboteur")
        .replace(table, SABOTAGE.replace("KERNEL", kernel) + table)
        .replace(run, noting + run)
    )
    library = replace(library, files={**library.files, "model.c": source}, has_state=True)
    return build_firmware(library, load_board(board), cc)


def fault_of(firmware, action):
    if firmware.board.qemu:
        need_program(CORTEX_M.qemu)
    with open_emulator(firmware, Timeouts(reply_seconds=0.1, attempts=300)) as device:
        device.infer([struct.pack("<f", HARMLESS)])
        with pytest.raises(BoardError) as caught:
            device.infer([struct.pack("<f", action)])
        assert device.infer([struct.pack("<f", -0.5)]).outputs == (struct.pack("<f", 0.25),)
    return caught.value.cause


def is_in_saboteur(firmware, message):
    symbols = ELFFile(io.BytesIO(firmware.files["firmware.elf"])).get_section_by_name(".symtab")
    (function,) = symbols.get_symbol_by_name("saboteur")
    address = int(re.search(r" at (0x\w+)", message)[1], 16)
    return 0 <= address - (function["st_value"] & ~1) < function["st_size"]


@pytest.fixture(
    params=[("microbit", "arm-none-eabi-gcc"), ("mps2-an386", None), ("nrf52", None)], ids=str
)
def firmware(request):
    board, cc = request.param
    return sabotaged(board, cc and need_program(cc))


@pytest.mark.parametrize(("action", "cause"), [(TRAP, "undefined"), (WILD_READ, "0x70000000")])
def test_a_fault_gives_its_address_and_layer(firmware, action, cause):
    message = fault_of(firmware, action)
    assert is_in_saboteur(firmware, message)
    assert message.endswith("It was in layer 1 (ABS 'second').")
    assert cause in message or firmware.board.cpu.name == "cortex-m0"  # That records no cause.


def test_a_stack_overflow_gives_its_layer(firmware):
    assert re.search(r"stack.* overflowed\. It was in layer 1 ", fault_of(firmware, OVERFLOW))


def test_a_fault_that_does_not_repeat_is_still_an_error():
    firmware = sabotaged("mps2-an386", None)
    message = fault_of(firmware, UNLESS_TRACED)
    assert is_in_saboteur(firmware, message)
    assert "layer is not known" in message
