import functools
import re

import pytest
from pyocd.debug.svd.loader import SVDFile
from pyocd.target import TARGET

from mcutool.board import Region, board_names, load_board
from mcutool.emulator.nrf52 import Address
from mcutool.errors import UsageError
from mcutool.resources import FIRMWARE

SVD_FILES = ["nrf52.svd", "nrf52840.svd"]


@functools.cache
def svd_addresses(file: str) -> dict[str, int]:
    """By PERIPHERAL_REGISTER, with an array under the name of its first element."""
    svd = SVDFile.from_builtin(file)
    svd.load()
    return {
        f"{peripheral.name}_{register.name}".replace("PSEL_", "PSEL").removesuffix("[0]"): (
            peripheral.base_address + register.address_offset
        )
        for peripheral in svd.device.peripherals
        for register in peripheral.registers
    }


@pytest.mark.parametrize(
    ("chip", "file"), [("nrf51", "nrf51.svd"), *(("nrf52", file) for file in SVD_FILES)]
)
def test_the_driver_uses_nordics_addresses(chip, file):
    driver = "".join((FIRMWARE / "chips" / name).read_text() for name in ("nrf5.h", f"{chip}.c"))
    defined = re.findall(r"#define (\w+)\S* MCU_REGISTER\((0x[0-9A-F]+)", driver)
    assert len(defined) == driver.count("MCU_REGISTER(")
    # The nRF51's file calls its only port GPIO.
    known = {name.replace("GPIO_", "P0_"): at for name, at in svd_addresses(file).items()}
    known["APPROTECT_DISABLE"] = 0x4000_0558  # From nrfx: pyOCD's files predate it.
    assert {(name, int(address, 16)) for name, address in defined} <= known.items()


@pytest.mark.parametrize("file", SVD_FILES)
def test_the_emulator_uses_nordics_addresses(file):
    assert {(address.name, address.value) for address in Address} <= svd_addresses(file).items()


@pytest.mark.parametrize(("name", "target"), [("nrf52", "nrf52832"), ("nrf52840", "nrf52840")])
def test_memories_match_pyocds_maps(name, target):
    board = load_board(name)
    regions = [Region(region.start, region.length) for region in TARGET[target].MEMORY_MAP]
    assert board.flash in regions
    assert board.ram in regions


def test_an_unknown_board_lists_the_known_ones():
    with pytest.raises(UsageError, match="nrf53") as caught:
        load_board("nrf53")
    assert all(name in caught.value.remedy for name in board_names())
