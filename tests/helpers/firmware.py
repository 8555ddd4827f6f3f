"""A user's own bare-metal project around generated folders, built strictly and run in Unicorn."""

import subprocess

import numpy as np
import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const, riscv_const

from mcutool.device.toolchain.zig import CLANG_HEADERS, ZIG
from mcutool.support.resources import FIRMWARE
from tests.helpers.checks import STRICT, assert_same, simulate
from tests.helpers.needs import need_program

CLANG = (ZIG, "clang", "-nostdinc", "-isystem", CLANG_HEADERS, "-ffreestanding")
RV32 = ("--target=riscv32", "-march=rv32imfc", "-mabi=ilp32f")
_RAM, _BYTES = 0x20000000, 1 << 20
_RETURN = 0x100

_SCRIPT = f"""
ENTRY(run)
SECTIONS {{
    .text 0x1000 : {{ *(.text*) }}
    .rodata : {{ *(.rodata* .srodata*) }}
    .far : {{ *(.far) }}
    .other : {{ *(.other) }}
    . = {_RAM};
    .fast : {{ *(.fast) }}
    .data : {{ *(.data* .sdata*) }}
    .bss : {{ *(.bss* .sbss*) }}
    /DISCARD/ : {{ *(.ARM.exidx*) }}
}}
"""

_MAIN = """
%(includes)s

/* Each inference takes its inputs from here, and then appends its outputs. */
uint8_t tape[32768];
static uint8_t *next;

static void move(void *to, const void *from, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        ((uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    }
    next += bytes;
}

#define CHECK(condition) if (!(condition)) return __LINE__
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

int run(void);
int run(void)
{
    next = tape;
    %(body)s
    return 0;
}
"""


def m4(abi):
    fpu = () if abi == "soft" else ("-mfpu=fpv4-sp-d16",)
    return "-mcpu=cortex-m4", "-mthumb", f"-mfloat-abi={abi}", *fpu


def arm_compiler(name):
    if name == "gcc":
        return (need_program("arm-none-eabi-gcc"),)
    return (*CLANG, "--target=arm-none-eabi", "-fshort-enums")


class Project:
    """Runs models in turn in one arena, which it fills with junk before each inference."""

    def __init__(self, folder, models, arena_bytes):
        """`models` has a graph and its samples by name. `arena_bytes` is an expression in C."""
        self.folder, self._models = folder, models
        first = next(iter(models)).upper()
        body = [f"static {first}_ALIGNED uint8_t arena[{arena_bytes}];"]
        for name in models:
            body += [
                f"static {name}_t {name};",
                f"CHECK(!{name}_init(&{name}, arena, sizeof arena));",
            ]
        for name, graph, _ in self._turns():
            body.append("for (size_t i = 0; i < sizeof arena; i++) arena[i] = (uint8_t)(i * 7);")
            for i in range(len(graph.inputs)):
                body.append(
                    f"move({name}_input(&{name}, {i}), next, {name.upper()}_INPUT_{i}_BYTES);"
                )
            body.append(f"CHECK(!{name}_invoke(&{name}));")
            for i in range(len(graph.outputs)):
                body.append(
                    f"move(next, {name}_output(&{name}, {i}), {name.upper()}_OUTPUT_{i}_BYTES);"
                )
        includes = "\n".join(f'#include "{name}.h"' for name in models)
        (folder / "main.c").write_text(_MAIN % {"includes": includes, "body": "\n".join(body)})
        (folder / "link.ld").write_text(_SCRIPT)

    def _turns(self):
        for samples in zip(*(samples for _, samples in self._models.values()), strict=True):
            for (name, (graph, _)), sample in zip(self._models.items(), samples, strict=True):
                yield name, graph, sample

    def _call(self, *command):
        subprocess.run(command, cwd=self.folder, check=True)

    def _compile(self, *command):
        """Objects go side by side, and every folder is on the include path."""
        units = sorted(self.folder.rglob("*.[cS]"))
        paths = [f"-I{folder}" for folder in dict.fromkeys(unit.parent for unit in units)]
        self._call(*command, *STRICT, *paths, "-c", *units)
        return [f"{unit.stem}.o" for unit in units]

    def check_on_m4(self, compiler, abi, *flags):
        objects = self._compile(*arm_compiler(compiler), *m4(abi), *flags)
        options = "-nostartfiles", "-Tlink.ld", "-Wl,--gc-sections,-z,noexecstack"
        self._call(*arm_compiler("gcc"), *m4(abi), *options, *objects, "-o", "image.elf")
        core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        core.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        core.reg_write(arm_const.UC_ARM_REG_SP, _RAM + _BYTES)
        core.reg_write(arm_const.UC_ARM_REG_LR, _RETURN | 1)
        self._check(core, arm_const.UC_ARM_REG_PC, arm_const.UC_ARM_REG_R0)

    def check_on_rv32(self, *flags):
        objects = self._compile(*CLANG, *RV32, *flags)
        self._call(*CLANG, *RV32, "-c", FIRMWARE / "startup" / "mcu_memory.c")
        self._call(ZIG, "ld.lld", "-Tlink.ld", *objects, "mcu_memory.o", "-o", "image.elf")
        core = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        core.reg_write(riscv_const.UC_RISCV_REG_MSTATUS, 1 << 13)  # Turns the FPU on.
        core.reg_write(riscv_const.UC_RISCV_REG_SP, _RAM + _BYTES)
        core.reg_write(riscv_const.UC_RISCV_REG_RA, _RETURN)
        self._check(core, riscv_const.UC_RISCV_REG_PC, riscv_const.UC_RISCV_REG_A0)

    def symbols(self):
        """The name, size and section of each function and variable in the image."""
        with (self.folder / "image.elf").open("rb") as file:
            elf = ELFFile(file)
            return [
                (each.name, each["st_size"], elf.get_section(each["st_shndx"]).name)
                for each in elf.get_section_by_name(".symtab").iter_symbols()
                if each["st_info"]["type"] in ("STT_FUNC", "STT_OBJECT")
            ]

    def _check(self, core, counter, result):
        """Each model must give what it gives alone in the simulator. Flash cannot be written."""
        core.mem_map(0, _BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        core.mem_map(_RAM, _BYTES)
        with (self.folder / "image.elf").open("rb") as file:
            elf = ELFFile(file)
            for segment in elf.iter_segments("PT_LOAD"):
                core.mem_write(segment["p_vaddr"], segment.data())
            (tape,) = elf.get_section_by_name(".symtab").get_symbol_by_name("tape")
            entry, address = elf["e_entry"], tape["st_value"]
        places = {name: [] for name in self._models}
        for name, graph, sample in self._turns():
            inputs = b"".join(array.tobytes() for array in sample)
            core.mem_write(address, inputs)
            sizes = [len(inputs), *(tensor.nbytes for tensor in graph.outputs)]
            *starts, address = (address + np.cumsum(sizes)).tolist()
            places[name].append(list(zip(starts, graph.outputs, strict=True)))

        core.emu_start(entry, _RETURN, timeout=60 * unicorn.UC_SECOND_SCALE)
        assert (core.reg_read(counter), core.reg_read(result)) == (_RETURN, 0)

        def read(start, tensor):
            data = core.mem_read(start, tensor.nbytes)
            return np.frombuffer(data, tensor.dtype.numpy).reshape(tensor.shape)

        for name, (graph, samples) in self._models.items():
            actual = [[read(*place) for place in outputs] for outputs in places[name]]
            assert_same(graph, actual, simulate(graph, samples))
