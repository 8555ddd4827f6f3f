import io
import random
import shutil
import struct
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from intelhex import IntelHex

from mcutool.codegen.runner import translation_units
from mcutool.device.harness import open_emulator
from mcutool.device.toolchain import build_firmware, objects, sources
from mcutool.device.toolchain.cross import find_cross_compiler
from mcutool.device.toolchain.workspace import open_workspace
from mcutool.device.toolchain.zig import CLANG_HEADERS
from mcutool.support.errors import DoesNotFitError, ToolchainError
from mcutool.targets.board import load_board
from tests.device.boards import QUICK_BOARDS
from tests.device.models import (
    MULTIPLY_ADD,
    RUNNING_SUM,
    STRICT_WARNINGS,
    assert_sums_correctly,
    running_sum_firmware,
    toy,
)
from tests.helpers.needs import need_program

NRF52 = load_board("nrf52")
WIDE_ARITHMETIC = toy(
    """
    const int64_t a = IN(int64_t, 0)[0], b = IN(int64_t, 0)[1];
    OUT(int64_t, 0)[0] = a / b;
    OUT(int64_t, 0)[1] = (int64_t)(float)a;
    """,
    inputs=[16],
    outputs=[16],
)


@pytest.mark.parametrize("board", QUICK_BOARDS)
@pytest.mark.parametrize("is_gcc", [False, True], ids=["clang", "gcc"])
def test_the_image_boots_and_answers(board, is_gcc):
    cc = load_board(board).architecture.gcc if is_gcc else None
    if cc:
        need_program(cc)
    if load_board(board).qemu:
        need_program("qemu-system-arm")
    with open_emulator(running_sum_firmware(board, cc)) as device:
        assert_sums_correctly(device)


def test_the_files_and_figures_agree(cross_cc):
    firmware = running_sum_firmware("nrf52", cross_cc)
    records = IntelHex(io.StringIO(firmware.files["firmware.hex"].decode()))
    assert records.minaddr() == NRF52.flash.origin
    assert records.tobinstr() == firmware.files["firmware.bin"]
    assert firmware.flash_bytes == len(firmware.image)
    assert 0 < firmware.ram_bytes - firmware.stack_bytes - RUNNING_SUM.arena_bytes < 288
    assert struct.unpack_from("<I", firmware.image) == (NRF52.ram.origin + firmware.stack_bytes,)
    assert b"toy_invoke" in firmware.files["firmware.map"]
    assert {"src/toy.c", "runner/mcu_runner.c", "runner/firmware.ld"} <= firmware.files.keys()


def test_parallel_builds_in_another_folder_are_identical(cross_cc, tmp_path, monkeypatch):
    expected = running_sum_firmware("nrf52", cross_cc)
    folder = tmp_path / "with spaces"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr("mcutool.device.toolchain.objects._cache", {})
    with ThreadPoolExecutor() as pool:
        builds = [pool.submit(build_firmware, RUNNING_SUM, NRF52, cross_cc) for _ in range(2)]
    assert [build.result() for build in builds] == [expected, expected]
    assert not list(folder.iterdir())


def test_objects_of_earlier_builds_never_change_an_image(monkeypatch):
    running_sum_firmware("nrf52", None)
    slower = replace(NRF52, uart=replace(NRF52.uart, baud=9600))
    after_others = [build_firmware(RUNNING_SUM, slower) for _ in range(2)]
    monkeypatch.setattr("mcutool.device.toolchain.objects._cache", {})
    assert after_others == [build_firmware(RUNNING_SUM, slower)] * 2


def test_an_object_depends_on_every_header_that_its_unit_reaches():
    files = {"r/a.c": b'#include "b.h"', "r/b.h": b'#include "b.h"\n#include "c.h"', "r/c.h": b""}
    assert objects.with_includes("r/a.c", files | {"r/d.h": b"other"}) == tuple(files.values())
    del files["r/c.h"]
    assert objects.with_includes("r/a.c", files) is None


def test_the_build_id_follows_sources_board_and_compiler():
    need_program("arm-none-eabi-gcc")
    edited = replace(RUNNING_SUM, files={**RUNNING_SUM.files, "weights.inc": "1,"})
    builds = [
        running_sum_firmware("nrf52", None),
        running_sum_firmware("nrf52840", None),
        running_sum_firmware("nrf52", "arm-none-eabi-gcc"),
        build_firmware(edited, NRF52),
    ]
    assert len({build.build_id for build in builds}) == len(builds)


def test_support_routines_are_linked_only_on_demand_and_leave_no_path(cross_cc):
    support = find_cross_compiler(NRF52, cross_cc).support_name.encode()
    assert support not in running_sum_firmware("nrf52", cross_cc).files["firmware.map"]

    firmware = build_firmware(WIDE_ARITHMETIC, NRF52, cross_cc)
    assert support in firmware.files["firmware.map"]
    for path in (b"/" + support, tempfile.gettempdir().encode(), CLANG_HEADERS.encode()):
        assert not [name for name, content in firmware.files.items() if path in content]
    with open_emulator(firmware) as device:
        (output,) = device.infer([struct.pack("<2q", -(3**35), 7)]).outputs
    assert struct.unpack("<2q", output) == (-(3**35 // 7), int(np.float32(-(3**35))))


def test_floats_round_after_every_operation(cross_cc):
    samples = np.random.default_rng(0).normal(size=(40, 3)).astype("<f4")
    with open_emulator(build_firmware(MULTIPLY_ADD, NRF52, cross_cc)) as device:
        for sample in samples:
            a, b, c = sample
            assert device.infer([sample.tobytes()]).outputs == ((a * b + c).tobytes(),)


def test_memory_functions_at_any_alignment_and_overlap(cross_cc):
    library = toy(
        """
        const size_t to = IN(uint8_t, 0)[0], from = IN(uint8_t, 0)[1], size = IN(uint8_t, 0)[2];
        __builtin_memcpy(OUT(uint8_t, 0), IN(uint8_t, 1), TOY_INPUT_1_BYTES);
        __builtin_memmove(OUT(uint8_t, 0) + to, OUT(uint8_t, 0) + from, size);
        __builtin_memset(OUT(uint8_t, 0) + 24 + to, 0xA5, size);
        *OUT(uint8_t, 1) = __builtin_memcmp(IN(uint8_t, 1) + to, IN(uint8_t, 1) + from, size) < 0;
        """,
        inputs=[3, 47],
        outputs=[47, 1],
    )
    generator = random.Random(0)
    with open_emulator(build_firmware(library, NRF52, cross_cc)) as device:
        for _ in range(50):
            to, start, size = (generator.randrange(12) for _ in range(3))
            data = generator.randbytes(47)
            expected = bytearray(data)
            expected[to : to + size] = data[start : start + size]
            expected[24 + to : 24 + to + size] = b"\xa5" * size
            is_less = data[to : to + size] < data[start : start + size]
            outputs = device.infer([bytes([to, start, size]), data]).outputs
            assert outputs == (expected, bytes([is_less]))


def test_assembly_in_a_subfolder_is_built(cross_cc):
    assembly = """
        #include "kernels/answer.inc"
        .syntax unified
        .global answer
        .thumb_func
        answer: movs r0, #ANSWER
        bx lr
    """
    library = toy("*OUT(int, 0) = answer();", outputs=[4], preamble="int answer(void);")
    files = {"kernels/answer.S": assembly, "kernels/answer.inc": "#define ANSWER 42\n"}
    library = replace(library, files={**library.files, **files})
    with open_emulator(build_firmware(library, NRF52, cross_cc)) as device:
        assert device.infer([]).outputs == (struct.pack("<i", 42),)


def test_the_firmware_compiles_without_warnings(cross_cc):
    compiler = find_cross_compiler(NRF52, cross_cc)
    files, *_ = sources.bind(RUNNING_SUM, sources.board_runner(NRF52), ())
    with open_workspace(files) as workspace:
        units = translation_units(files)
        for unit in units:
            workspace.run(*compiler.compile, *compiler.flags, *STRICT_WARNINGS, "-c", unit)


@pytest.mark.parametrize("name", ["microbit", "mps2-an505", "nucleo-f429zi"])
def test_the_other_drivers_compile_without_warnings(name, cross_cc):
    board = load_board(name)
    compiler, driver = find_cross_compiler(board, cross_cc), f"runner/{board.chip}.c"
    with open_workspace(sources.board_runner(board)) as workspace:
        workspace.run(*compiler.compile, *compiler.flags, *STRICT_WARNINGS, "-c", driver)


def test_a_60_kb_arena_fits_the_nrf52():
    library = toy("*OUT(uint8_t, 0) = 7;", inputs=[60 * 1024 - 16], outputs=[1])
    assert build_firmware(library, NRF52).ram_bytes <= NRF52.ram.size


def test_a_misfit_that_only_linking_shows_is_measured(cross_cc):
    library = toy(
        "*OUT(char, 0) = table[*IN(int, 0)] + scratch[0];",
        inputs=[4],
        outputs=[1],
        preamble="static const char table[600000] = {1, 2}; static volatile char scratch[70000];",
    )
    message = r"(?s)needs 60\d,\d+ bytes of flash.*needs 7[01],\d+ bytes of RAM.*--board nrf52840"
    with pytest.raises(DoesNotFitError, match=message):
        build_firmware(library, NRF52, cross_cc)


def test_compiler_faults_name_their_cause():
    with pytest.raises(ToolchainError, match="'no-such-cc' was not found"):
        build_firmware(RUNNING_SUM, NRF52, "no-such-cc")
    with pytest.raises(ToolchainError, match=r"toy\.c.*misspelt"):
        build_firmware(toy("misspelt = 1;"), NRF52)


def test_the_compiler_can_be_a_relative_path_with_spaces(tmp_path, monkeypatch):
    need_program("arm-none-eabi-gcc")
    (tmp_path / "my tools").mkdir()
    (tmp_path / "my tools" / "cc").symlink_to(shutil.which("arm-none-eabi-gcc"))
    monkeypatch.chdir(tmp_path)
    expected = running_sum_firmware("nrf52", "arm-none-eabi-gcc")
    assert build_firmware(RUNNING_SUM, NRF52, "my tools/cc") == expected
