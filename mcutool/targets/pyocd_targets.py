"""Makes a board of any Cortex-M that pyOCD knows, built in or from a CMSIS pack."""

import difflib
import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

from pyocd.core.memory_map import MemoryMap, MemoryRegion, MemoryType
from pyocd.core.session import Session
from pyocd.probe.debug_probe import DebugProbe
from pyocd.target import TARGET, normalise_target_type_name
from pyocd.target.builtin import BUILTIN_TARGETS
from pyocd.target.pack.cmsis_pack import CmsisPackDevice
from pyocd.target.pack.pack_target import PackTargets
from pyocd.tools.lists import StubProbe

from mcutool.support.errors import UsageError
from mcutool.targets.board import Board, Programming, Region, families
from mcutool.targets.board.model import FORMAT, NAME_PATTERN
from mcutool.targets.cpu import find_cpu

_SRAM, _PERIPHERALS = 0x2000_0000, 0x4000_0000
"""Where those parts of every Cortex-M's address space start."""
_GRAIN = 1024
_SMALL_RAM_BYTES, _SMALL_STACK_BYTES = 8192, 1024
_NAMES_SHOWN = 12
_OWN_FIRMWARE = (
    "Add the runner to firmware of your own with `mcutool generate --cpu CPU --runner`, "
    "and test it with --cpu and --port."
)

# pyOCD logs failures that it also raises, and warns of much that mcutool does on purpose.
logging.getLogger("pyocd").addHandler(logging.NullHandler())


def isolated_session(probe: DebugProbe | None, **options: object) -> Session:
    """It takes no settings from its surroundings, and unless told so erases only sectors."""
    defaults = {
        "no_config": True,
        "user_script": os.devnull,  # `no_config` does not cover pyocd_user.py.
        "project_dir": str(Path.cwd()),  # A session changes to this folder.
        "auto_unlock": False,
        "chip_erase": "sector",
        "jlink.power": False,  # Otherwise each session switches a supply pin on and off.
    }
    return Session(probe, options=defaults | options)


def load_target(given: str) -> Board:
    """A board with the mailbox driver. It needs no probe to be attached."""
    if not re.fullmatch(NAME_PATTERN, given, re.ASCII):
        raise UsageError(f"{given!r} is no chip's name.", "See `pyocd list --targets`.")
    name = target = normalise_target_type_name(given)
    if name in BUILTIN_TARGETS:
        core = families.core_of(name)
    else:
        device = _find_in_packs(name)
        PackTargets.populate_device(device)
        target, core = normalise_target_type_name(device.part_number), _core_of(device)
    if obstacle := families.obstacle_of(target):
        raise _unusable(name, obstacle)
    if target not in TARGET:
        raise _unusable(name, "pyOCD cannot read its pack")
    memories = isolated_session(StubProbe(), target_override=target).target.memory_map
    if (flash := _boot_flash(memories)) is None:
        raise _unusable(name, "pyOCD knows of no flash that it boots from")
    if core is None:
        raise _unusable(name, "mcutool does not know its core")
    cpu = find_cpu(core[0])
    if not (rams := _rams(memories, splits_buses=core[0] not in ("cortex-m0", "cortex-m0plus"))):
        raise _unusable(name, "pyOCD knows of no RAM in it")
    return Board(
        format=FORMAT,
        name=name,
        chip="mailbox",
        cpu=cpu,
        fpu=core[1],
        stack_bytes=_SMALL_STACK_BYTES if rams[0].size <= _SMALL_RAM_BYTES else Board.stack_bytes,
        flash=flash,
        ram=rams[0],
        slower_ram=tuple(rams[1:]),
        programming=Programming(target),
    )


def _find_in_packs(name: str) -> CmsisPackDevice:
    """A pack may list a chip once for each package, as STM32L476RGTx. Any of those will do."""
    devices = {
        normalise_target_type_name(device.part_number): device
        for device in PackTargets.get_installed_targets(name_filter=name.partition("_")[0])
    }
    if name in devices:
        return devices[name]
    longer = sorted(each for each in devices if each.startswith(name))
    if len({_core_and_memories(devices[each]) for each in longer}) == 1:
        return devices[longer[0]]
    if longer:
        raise UsageError(
            f"Several chips could be meant by {name}.",
            f"Give --target one of {', '.join(longer[:_NAMES_SHOWN])}"
            f"{' and so on' * (len(longer) > _NAMES_SHOWN)}.",
        )
    near = difflib.get_close_matches(name, [*BUILTIN_TARGETS, *devices], cutoff=0.7)
    raise UsageError(
        f"pyOCD has no target called {name}, built in or in an installed CMSIS pack.",
        f"Install its pack with `pyocd pack install {name}`."
        + (f" Or did you mean {' or '.join(near)}?" if near else ""),
    )


def _core_and_memories(device: CmsisPackDevice) -> object:
    return _core_of(device), tuple((each.start, each.length) for each in device.memory_map)


def _core_of(device: CmsisPackDevice) -> tuple[str, str | None] | None:
    """Of the first processor. pyOCD reads its options from the pack, and does not publish them."""
    if not (processors := device._info.processors):
        return None
    options = processors[0].attrib
    fpu = options.get("Dfpu", "NO_FPU")
    has_helium = options.get("Dmve") == "FP_MVE" and fpu == "DP_FPU"
    cpu = families.cpu_for(options.get("Dcore", ""), options.get("Ddsp") == "DSP", has_helium)
    if cpu is None:
        return None
    fpus = find_cpu(cpu).fpus  # None, then single precision, then double.
    if fpu in ("NO_FPU", "0"):
        return cpu, fpus[0]
    return cpu, fpus[-1] if fpu == "DP_FPU" else fpus[:2][-1]


def _boot_flash(memories: MemoryMap) -> Region | None:
    regions = list(memories.iter_matching_regions(type=MemoryType.FLASH))
    boot = next((each for each in regions if each.is_boot_memory), None)
    if boot is None:
        return None
    rest = (each for each in regions if each.start > boot.start and each.is_default)
    return next(iter(_joined([boot, *rest])), None)


def _rams(memories: MemoryMap, splits_buses: bool) -> list[Region]:
    """The usual RAM, and then any that is larger. A smaller one may be an unmarked alias of it."""
    regions = [
        each
        for each in memories.iter_matching_regions(type=MemoryType.RAM)
        if each.start < _PERIPHERALS and each.is_powered_on_boot and not each.alias
    ]
    regions = [each for each in regions if each.is_default] or regions
    # An unaligned access cannot span the code bus and the system bus.
    rams = _joined(regions, _SRAM if splits_buses else None)
    if not rams:
        return []
    usual = max(rams, key=lambda each: (each.origin <= _SRAM < each.end, each.size))
    return [usual, *(each for each in rams if each.size > usual.size)]


def _joined(regions: Iterable[MemoryRegion], boundary: int | None = None) -> list[Region]:
    """Those that touch become one, except at `boundary`. Each is cut to whole kilobytes."""
    spans: list[tuple[int, int]] = []
    for start, end in sorted((each.start, each.end + 1) for each in regions):
        if spans and start <= spans[-1][1]:
            start, earlier_end = spans.pop()
            end = max(end, earlier_end)
        spans.append((start, end))
    if boundary is not None:
        spans = [
            part
            for start, end in spans
            for part in ((start, min(end, boundary)), (max(start, boundary), end))
        ]
    spans = [(start + -start % _GRAIN, end - end % _GRAIN) for start, end in spans]
    return [Region(start, end - start) for start, end in spans if end > start]


def _unusable(name: str, reason: str) -> UsageError:
    return UsageError(f"mcutool cannot make an image for {name}: {reason}.", _OWN_FIRMWARE)
