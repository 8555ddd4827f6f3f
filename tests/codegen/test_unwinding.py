"""A debugger can walk the stack from any instruction of the assembly."""

import bisect
import functools
import re
import subprocess

import pytest
from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile

from mcutool.backend.variants.registry import variants
from mcutool.targets.cpu import Feature
from tests.backend.variants.bench import Bench
from tests.backend.variants.cases import calls_for
from tests.helpers.firmware import arm_compiler, m4
from tests.helpers.needs import need_program

CORES = {
    Feature.THUMB1: ("-mcpu=cortex-m0", "-mthumb"),
    Feature.DSP: m4("soft"),
    Feature.FPU: m4("hard"),
    Feature.MVE: ("-mcpu=cortex-m55", "-mthumb", "-mfloat-abi=hard"),
}
DWARF_NUMBERS = {"sl": 10, "fp": 11, "lr": 14} | {f"r{n}": n for n in range(4, 12)}
CONDITION = "(?:eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)"


@functools.cache
def assembly(needs):
    calls = [(v, call) for v in variants() if v.needs == needs for call in calls_for(v)[::8]]
    return Bench(calls).library.files["bench_kernels.S"]


def link(folder, needs, compiler, *flags):
    (folder / "kernels.S").write_text(assembly(needs))
    command = [*arm_compiler(compiler), *CORES[needs], *flags, "-c", "kernels.S"]
    subprocess.run(command, cwd=folder, check=True)
    routines = (f"--defsym=__aeabi_unwind_cpp_pr{number}=0" for number in (0, 1))
    command = [need_program("arm-none-eabi-ld"), "-e0", *routines, "kernels.o"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "a.out"


def instructions_of(image):
    """By address: the mnemonic, the operands and the next address."""
    command = [need_program("arm-none-eabi-objdump"), "-d", "-Mreg-names-std", image]
    listing = subprocess.check_output(command, text=True)
    found = re.findall(r"^ +(\w+):\t([0-9a-f ]+)\t(\w+)\S*\t?([^\t\n]*)", listing, re.MULTILINE)
    return {
        int(at, 16): (name, operands, int(at, 16) + 2 * len(code.split()))
        for at, code, name, operands in found
    }


def pushed_bytes(name, operands):
    """How far an instruction lowers sp."""
    if name in ("push", "pop", "vpush", "vpop") or operands.startswith("sp!"):
        span = re.search(r"d(\d+)-d(\d+)", operands)
        size = 8 * (int(span[2]) - int(span[1]) + 1) if span else 4 * len(listed(operands))
        return size if name in ("push", "vpush", "stmdb") else -size
    if match := re.fullmatch(r"sp, (?:sp, )?#(\d+)", operands):
        return int(match[1]) * (1 if name.startswith("sub") else -1)
    assert not re.search(r"^sp,|\[sp.*!|\[sp\],", operands) or name[:3] in ("ldm", "stm")
    return 0


def listed(operands):
    return operands.partition("{")[2].rstrip("}").split(", ")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("needs", CORES, ids=str)
def test_the_frame_is_described_at_every_instruction(tmp_path, needs, compiler):
    image = link(tmp_path, needs, compiler)
    with image.open("rb") as file:
        elf = ELFFile(file)
        assert not [s for s in elf.iter_sections() if s.name.startswith((".eh_", ".ARM.ex"))]
        frames = [each for each in elf.get_dwarf_info().CFI_entries() if isinstance(each, FDE)]
        rows = {row["pc"] & ~1: row for frame in frames for row in frame.get_decoded().table}
        starts = {frame["initial_location"] & ~1 for frame in frames}
        symbols = elf.get_section_by_name(".symtab").iter_symbols()
        entries = {each["st_value"] & ~1 for each in symbols if each["st_info"].type == "STT_FUNC"}
    assert entries
    assert entries <= starts

    code, addresses = instructions_of(image), sorted(rows)
    pending, seen = [(start, 0) for start in starts], set()
    while pending:
        at, depth = state = pending.pop()
        if state in seen:
            continue
        seen.add(state)
        name, operands, following = code[at]
        row = rows[addresses[bisect.bisect(addresses, at) - 1]]
        assert (row["cfa"].reg, row["cfa"].offset) == (13, depth), (hex(at), name, operands)
        depth += pushed_bytes(name, operands)
        if name in ("push", "stmdb") and "lr" in operands:
            saved = {DWARF_NUMBERS.get(r): 4 * i - depth for i, r in enumerate(listed(operands))}
            assert all(rows[following][n].arg == offset for n, offset in saved.items() if n)
        if re.fullmatch(f"bl?{CONDITION}?|cbn?z|le|letp|wls|wlstp", name):
            target = int(re.search(r"(\w+) <", operands)[1], 16)
            pending.append((target, 0 if name == "bl" and target in starts else depth))
        if operands.endswith("pc}"):
            assert depth == 0
        elif name not in ("b", "bx"):
            pending.append((following, depth))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("needs", CORES, ids=str)
def test_exception_tables_are_written_on_request(tmp_path, needs, compiler):
    image = link(
        tmp_path, needs, compiler, "-g", "-DMCU_UNWIND_TABLES", '-DMCU_CODE_SECTION=".fast"'
    )
    tables = subprocess.check_output(
        [need_program("arm-none-eabi-readelf"), "-u", image], text=True
    )
    assert re.search(r"pop \{.*r14\}", tables)
