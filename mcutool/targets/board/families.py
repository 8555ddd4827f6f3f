"""What pyOCD does not say of its targets: the core, and what the chip asks of an image.

Each table is searched in order, for a pattern that matches the start of a target's name.
"""

import re
from collections.abc import Mapping
from typing import TypeVar

from mcutool.targets.board.model import Board

_T = TypeVar("_T")

_CORES = {
    r"nrf51|stm32f0|lpc11|w7500": ("cortex-m0", None),
    r"ke1[57]|kl|kv1|kw[034]|k32l|lpc8|stm32l0|cy8c6|rp2040|air001|ytm32b1l": (
        "cortex-m0plus",
        None,
    ),
    r"hc32(l|f0|f1|m1)": ("cortex-m0plus", None),
    r"stm32f1|lpc17|max32600|air32": ("cortex-m3", None),
    r"kw24|k20": ("cortex-m4", None),
    r"ke18|k[268]|k32w|nrf52|stm32[fl]4|lpc4|lpc54|max32|m4|hc32|ama3": (
        "cortex-m4",
        "fpv4-sp-d16",
    ),
    r"stm32[fh]7": ("cortex-m7", "fpv5-d16"),
    r"m2": ("cortex-m23", None),
    r"musca": ("cortex-m3", None),  # Its first Cortex-M33 may lack the DSP extension.
    r"nrf91|nrf54|lpc55|rp2350|ytm32b1m": ("cortex-m33", "fpv5-sp-d16"),
}
"""Of the built-in targets, and the one that boots where there are two. A pack names its own."""

_NEAREST = {
    **{name: name for name in (f"cortex-m{each}" for each in ("0", "0plus", "3", "4", "7", "23"))},
    "cortex-m1": "cortex-m0",
    "sc000": "cortex-m0",
    "sc300": "cortex-m3",
}
_WITH_OPTIONAL_DSP = ("star-mc1", *(f"cortex-m{each}" for each in ("33", "35p", "52", "55", "85")))

_HEADER = "its boot ROM starts only an image with a header that mcutool does not write"
_OBSTACLES = {
    r"cortex_m$|kinetis$|cy8c64_sysap": "it names no one chip",
    r"mimxrt|s32k3|cc32|rtl8762|s5js|ncs36510": _HEADER,
    r"cy8c64": "its boot ROM starts only a signed image",
    r"rp2040_core1": "that core does not start at reset",
}

_TRAITS = {
    r"rp2040": ("BOOT2",),
    r"rp235": ("IMAGE_DEFINITION",),
    r"lpc(?!55)": ("VECTOR_CHECKSUM",),
    r"m?kl28": ("FLASH_SECURITY", "KL28_WDOG"),
    r"k32w0[0-9]2": ("FLASH_SECURITY", "K32W_WDOG"),
    r"m?ke1|s32k1": ("FLASH_SECURITY", "WDOG32"),
    r"m?kl[0-4]|m?kw(0|[234][01569]z|3)|k32l2b": ("FLASH_SECURITY", "COP"),
    r"m?k(l8|v|w2|s2|[0-9][0-9][df])": ("FLASH_SECURITY", "WDOG16"),
    r"mk|s9k|skea|k32l": ("FLASH_SECURITY",),
    r"nrf52": ("NRF52_LOCK",),
    r"nrf53": ("NRF53_LOCK",),
    r"nrf54lm": ("NRF54LM_LOCK",),
    r"nrf54l": ("NRF54L_LOCK",),
    r"nrf91": ("NRF91_LOCK",),
}
"""The firmware has each as a macro, after MCU_BOARD_HAS_."""


def core_of(target: str) -> tuple[str, str | None] | None:
    """The CPU and FPU of a built-in target."""
    return _find(_CORES, target)


def obstacle_of(target: str) -> str | None:
    """Why a chip would not start an image."""
    return _find(_OBSTACLES, target)


def traits_of(board: Board) -> tuple[str, ...]:
    """What mcutool's own drivers must do for the chip to boot, keep running and stay open."""
    if board.has_drive:
        return ("BOOT2",)
    if not board.has_mailbox:
        return ()
    target = board.programming.target if board.programming else ""
    return ("MAILBOX", *(_find(_TRAITS, target) or ()))


def vectors_offset(board: Board) -> int:
    """How far into the image the vector table is."""
    return 256 if "BOOT2" in traits_of(board) else 0


def cpu_for(core: str, has_dsp: bool, has_float_helium: bool) -> str | None:
    """The CPU whose code a core runs. `core` is its name in a pack, or in pyOCD."""
    name = core.lower().removeprefix("securcore ").replace("+", "plus")
    if name in _WITH_OPTIONAL_DSP:
        return "cortex-m55" if has_float_helium else "cortex-m33" if has_dsp else "cortex-m3"
    return _NEAREST.get(name)


def _find(table: Mapping[str, _T], target: str) -> _T | None:
    return next((value for pattern, value in table.items() if re.match(pattern, target)), None)
