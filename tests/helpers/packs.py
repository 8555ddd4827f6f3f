"""A CMSIS pack for an imaginary chip, which has the flash controller of an STM32L4."""

import subprocess
import zipfile

from pyocd.target.pack.cmsis_pack import CmsisPack

from mcutool.device.toolchain.zig import ZIG

UNLOCKED_MARK = 0x4000_0000
"""The pack's unlock sequence, which a real one might erase the chip in, writes 1 here."""

_DESCRIPTION = f"""\
<package schemaVersion="1.7.7">
  <vendor>Acme</vendor><name>AC1_DFP</name><description>Chips</description><url/>
  <releases><release version="1.0.0">First</release></releases>
  <devices><family Dfamily="AC1" Dvendor="Acme:999">
    <processor Dcore="Cortex-M4" Dfpu="SP_FPU" Dendian="Little-endian"/>
    <debug __ap="0"/>
    <sequences><sequence name="DebugDeviceUnlock">
      <block>Write32({UNLOCKED_MARK:#x}, 1);</block>
    </sequence></sequences>
    <memory name="Flash" access="rx" start="0x08000000" size="0x100000" default="1" startup="1"/>
    <memory name="SRAM2" access="rwx" start="0x10000000" size="0x8000" default="0"/>
    <algorithm name="flash.FLM" start="0x08000000" size="0x100000" default="1"/>
    <subFamily DsubFamily="Large">
      <memory name="SRAM1" access="rwx" start="0x20000000" size="0x18000" default="1"/>
      <device Dname="AC176RGTx"/><device Dname="AC176RGYx"/>
    </subFamily>
    <device Dname="AC176CBTx">
      <memory name="SRAM1" access="rwx" start="0x20000000" size="0x4000" default="1"/>
    </device>
  </family></devices>
</package>
"""
_ALGORITHM = """\
#define CR (*(volatile unsigned *)0x40022014)
const struct {
    unsigned short version;
    char name[128];
    unsigned short kind;
    unsigned start, size, page, reserved, erased, program_ms, erase_ms, sectors[4];
} FlashDevice __attribute__((section("DevDscr"))) = {
    0x101, "AC1", 1, 0x08000000, 0x100000, 1024, 0, 0xFF, 500, 500, {2048, 0, ~0u, ~0u}};
int unused = 1;
int Init(void) { return 0; }
int UnInit(void) { return 0; }
int EraseSector(unsigned address) { CR = 0x10002 | (address & 0xFFFFF) / 2048 << 3; return 0; }
int ProgramPage(volatile unsigned *to, unsigned size, const unsigned *from)
{
    for (unsigned i = 0; i < size / 4; i++) to[i] = from[i];
    return 0;
}
"""
_SCRIPT = """\
SECTIONS {
    PrgCode 0 : { *(.text*) . = ALIGN(4); }
    PrgData : { *(.data*) }
    DevDscr : { *(DevDscr) }
    /DISCARD/ : { *(.ARM.exidx*) }
}
"""


def pack_devices(folder):
    (folder / "flash.c").write_text(_ALGORITHM)
    (folder / "flash.ld").write_text(_SCRIPT)
    for command in (
        "clang --target=thumbv7em-none-eabi -Os -c flash.c",
        "ld.lld -T flash.ld -e Init flash.o -o flash.FLM",
    ):
        subprocess.run([ZIG, *command.split()], cwd=folder, check=True)
    with zipfile.ZipFile(folder / "acme.pack", "w") as pack:
        pack.writestr("Acme.AC1_DFP.pdsc", _DESCRIPTION)
        pack.write(folder / "flash.FLM", "flash.FLM")
    return CmsisPack(str(folder / "acme.pack")).devices
