"""The stack's bound against a painted stack, and the guards against a model that strays."""

import random
import struct
from dataclasses import replace

import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.device.architectures.callgraph import UnboundedStackError, read_call_graph
from mcutool.device.architectures.cortex_m.stack import THUMB
from mcutool.device.architectures.cortex_m.thumb import read_routine
from mcutool.device.harness import Device, Timeouts, meter_inference, open_emulator
from mcutool.device.harness.debugger import Breakpoint
from mcutool.device.harness.digest import Digest
from mcutool.device.harness.emulated import UnicornTransport
from mcutool.device.harness.link import Link
from mcutool.device.toolchain import build_firmware
from mcutool.device.toolchain.firmware import firmware_for
from mcutool.ir.graph import DType
from mcutool.options.settings import Settings
from mcutool.support.errors import BoardError
from mcutool.targets.board import load_board
from mcutool.targets.cpu import find_cpu
from tests.backend.schedule import networks
from tests.device.models import toy
from tests.helpers import layers
from tests.helpers.maker import Maker

NRF52 = load_board("nrf52")
M0 = replace(NRF52, cpu=find_cpu("cortex-m0"), fpu=None)
# The FPU's registers, and three exceptions inside one another. The emulator takes none.
EXCEPTION_BYTES = {NRF52: 72 + 3 * 36, M0: 3 * 36}


def painted(firmware, inputs):
    """The deepest stack of an inference, and since reset. The emulated M4 runs an M0's code too."""
    on_m4 = replace(firmware, board=NRF52)
    with UnicornTransport(on_m4, Timeouts()) as transport:
        device = Device(Link(transport, Timeouts()), on_m4)
        device.infer(inputs)
        device.debug(inputs).run_to_failure([Breakpoint(0, 0, 0, 4, Digest(1, 0))])
        device.finish()
        stack = transport.machine._core.mem_read(NRF52.ram.origin, firmware.stack_bytes)
    at_power_on = random.Random(0).randbytes(NRF52.ram.size)
    untouched = next(index for index, byte in enumerate(stack) if byte != at_power_on[index])
    # The meter starts one call early, in the runner's binding.
    graph = read_call_graph(firmware.files["firmware.elf"], firmware.board, THUMB)
    binding = graph.functions[graph.by_name["invoke_model"]].frame_bytes
    return meter_inference(on_m4, inputs).stack_bytes - binding, len(stack) - untouched


def assert_bounds_are_true_and_close(firmware, inputs):
    inference, whole = painted(firmware, inputs)
    assert inference <= firmware.inference_stack_bytes <= 1.25 * inference + 128
    assert whole <= firmware.stack_bytes - EXCEPTION_BYTES[firmware.board] <= 1.25 * whole + 192


@pytest.mark.parametrize(
    ("board", "draw"),
    [
        (NRF52, lambda m: networks.bulging(m, networks.residual, height=12)),
        (NRF52, lambda m: layers.small_network(m, DType.FLOAT32)),
        (M0, layers.small_network),
    ],
    ids=["streamed", "float", "m0"],
)
def test_a_models_stack_stays_within_its_bounds(board, draw, cross_cc):
    m = Maker("stack")
    graph = draw(m)
    plan = compile_graph(graph, board.cpu, Settings(optimize="ram"))
    inputs = [values.tobytes() for values in m.inputs_for(graph)[0]]
    assert_bounds_are_true_and_close(firmware_for(plan, board, cross_cc), inputs)


def test_a_large_frame_behind_a_function_pointer_is_counted(cross_cc):
    preamble = """
        static int deep(int index)
        {
            volatile char frame[3000];
            frame[index] = 1;
            return frame[index];
        }
        static int (*volatile pointer)(int) = deep;
    """
    library = toy("*OUT(int, 0) = pointer(*IN(int, 0));", [4], [4], preamble)
    firmware = build_firmware(library, M0, cross_cc)
    inference, whole = painted(firmware, [bytes(4)])
    assert 3000 < inference <= firmware.inference_stack_bytes < 3200
    assert whole <= firmware.stack_bytes


def test_recursion_has_no_bound_and_gets_the_boards_allowance():
    preamble = "static int f(int n) { volatile int k = n; return n ? f(n - 1) + k : 0; }"
    firmware = build_firmware(toy("*OUT(int, 0) = f(*IN(int, 0));", [4], [4], preamble), NRF52)
    assert (firmware.inference_stack_bytes, firmware.stack_bytes) == (None, NRF52.stack_bytes)


def read(*halfwords):
    code = struct.pack(f"<{len(halfwords)}H", *halfwords)
    return read_routine(code, 0, [range(len(code))])


@pytest.mark.parametrize(
    ("halfwords", "frame_bytes"),
    [
        ((0xE92D, 0x4FF0), 36),  # push.w {r4-r11, lr}
        ((0xED2D, 0x8B10), 64),  # vpush {d8-d15}
        ((0xF84D, 0xED04), 4),  # str lr, [sp, #-4]!
        ((0xE96D, 0xCE04), 16),  # strd r12, lr, [sp, #-16]!
        ((0xF6AD, 0x3DB8), 3000),  # subw sp, sp, #3000
        ((0xF00F, 0xC005, 0xB084, 0xB004), 16),  # Helium's le; sub sp, #16; add sp, #16
    ],
)
def test_each_way_of_taking_stack_is_read(halfwords, frame_bytes):
    assert read(*halfwords).frame_bytes == frame_bytes


@pytest.mark.parametrize("halfword", [0x4685, 0x4485], ids=["mov sp, r0", "add sp, r0"])
def test_a_stack_pointer_that_follows_data_has_no_bound(halfword):
    with pytest.raises(UnboundedStackError):
        read(halfword)


def test_a_write_just_outside_the_arena_is_an_error():
    firmware = build_firmware(toy("model->arena[*IN(int, 0)] ^= 1;", inputs=[16]), NRF52)
    for outside in (-32, -1, 16, 47):
        with open_emulator(firmware) as device:
            for inside in (0, 15):
                device.infer([struct.pack("<i12x", inside)])
            with pytest.raises(BoardError, match="wrote outside its arena"):
                device.infer([struct.pack("<i12x", outside)])
