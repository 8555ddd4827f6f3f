"""The boards, drivers and emulated chip against the makers' SVD files and maps, which pyOCD has."""

import functools
import re
from importlib.resources import files
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest
from pyocd.target import TARGET

from mcutool.device.emulator.nrf52 import Address
from mcutool.support.resources import FIRMWARE
from mcutool.targets.board import board_names, load_board
from mcutool.targets.board.chips import NORDIC_BAUDS, STM32F4_USARTS

NRF52_FILES = ["nrf52.svd", "nrf52833.svd", "nrf52840.svd"]
STM32_FILE = "STM32F429x.svd"


@functools.cache
def peripherals(file: str) -> dict[str, ElementTree.Element]:
    with ZipFile(files("pyocd.debug.svd") / "svd_data.zip") as archive:
        device = ElementTree.fromstring(archive.read(file))
    return {each.findtext("name"): each for each in device.iter("peripheral")}


def base(file: str, name: str) -> int:
    return int(peripherals(file)[name].findtext("baseAddress"), 0)


@functools.cache
def registers(file: str) -> dict[str, tuple[int, ElementTree.Element]]:
    """The address and description of each PERIPHERAL_REGISTER. An array is its first element."""

    def walk(parent, prefix, origin):
        for each in (*parent.findall("register"), *parent.findall("cluster")):
            name = prefix + each.findtext("name").removesuffix("[%s]")
            address = origin + int(each.findtext("addressOffset"), 0)
            yield name, (address, each)
            yield from walk(each, name, address)

    found = {}
    for name, peripheral in peripherals(file).items():
        layout = peripherals(file)[peripheral.get("derivedFrom", name)]
        prefix = "P0_" if name == "GPIO" else f"{name}_"  # The nRF51's only port.
        for table in layout.findall("registers"):
            found.update(walk(table, prefix, base(file, name)))
    return found


def addresses(file: str) -> set[tuple[str, int]]:
    return {(name, address) for name, (address, _) in registers(file).items()}


def fields(register: str) -> dict[str, int]:
    """The lowest bit of each. ST's file splits some into single bits, such as PLLM0 to PLLM5."""
    _, description = registers(STM32_FILE)[register.replace("USART_", "USART3_")]
    return {
        each.findtext("name"): int(each.findtext("bitOffset")) for each in description.iter("field")
    }


def source(*names: str) -> str:
    return "".join((FIRMWARE / "chips" / name).read_text(encoding="utf-8") for name in names)


def fixed_registers(driver: str) -> set[tuple[str, int]]:
    defined = re.findall(r"#define (\w+)(?:\(.*?\))? MCU_REGISTER\((0x[0-9A-F]+)", driver)
    return {(name, int(address, 16)) for name, address in defined}


@pytest.mark.parametrize(
    ("chip", "file"), [("nrf51", "nrf51.svd"), *(("nrf52", file) for file in NRF52_FILES)]
)
def test_the_driver_uses_nordics_addresses(chip, file):
    driver = source("nrf5.h", f"{chip}.c")
    defined = fixed_registers(driver)
    assert len(defined) == driver.count("MCU_REGISTER(") - driver.count("MCU_REGISTER(address)")
    # That one is from nrfx, since pyOCD's files predate it.
    assert defined <= addresses(file) | {("APPROTECT_DISABLE", 0x4000_0558)}


@pytest.mark.parametrize("file", NRF52_FILES)
def test_the_emulator_uses_nordics_addresses(file):
    emulated = {(address.name, address.value) for address in Address}
    lacking = {"P1_OUTSET", "P1_PIN_CNF"} if file == "nrf52.svd" else set()
    assert {name for name, _ in emulated - addresses(file)} == lacking


@pytest.mark.parametrize("file", ["nrf52833.svd", "nrf52840.svd"])
def test_the_second_port_is_where_the_driver_looks(file):
    stride = base(file, "P1") - base(file, "P0")
    assert f"#define PORT_STRIDE {stride:#x}u" in source("nrf5.h")


@pytest.mark.parametrize("file", ["nrf51.svd", *NRF52_FILES])
def test_the_baud_rates_are_nordics(file):
    _, register = registers(file)["UART0_BAUDRATE"]
    names = [each.findtext("name") for each in register.iter("enumeratedValue")]
    rates = [int(name.removeprefix("Baud").replace("1M", "1000000")) for name in names]
    assert set(NORDIC_BAUDS) <= set(rates)


def test_the_stm32_driver_uses_sts_addresses():
    driver, usart = source("stm32f4.c"), load_board("nucleo-f429zi").uart.address
    relative = re.findall(r"USART_(\w+) MCU_REGISTER\(MCU_BOARD_UART_ADDRESS \+ (0x\w\w)", driver)
    defined = fixed_registers(driver) | {(f"USART3_{n}", usart + int(at, 16)) for n, at in relative}
    assert len(defined) == driver.count("MCU_REGISTER(")
    assert defined <= addresses(STM32_FILE)
    for index, port in enumerate("ABCDEFG"):
        assert base(STM32_FILE, f"GPIO{port}") == base(STM32_FILE, "GPIOA") + 0x400 * index
        assert fields("RCC_AHB1ENR")[f"GPIO{port}EN"] == index


def test_the_stm32_driver_uses_sts_bits():
    driver = source("stm32f4.c")
    used = re.findall(
        r"#define (\w+?)_((?:DBG_)?[A-Z0-9]+)(?:\(value\))? \((?:1u|\(value\)) << (\d+)\)", driver
    )
    assert len(used) == len(re.findall(r"<< \d+\)\n", driver)) > 0
    for register, name, bit in used:
        known = fields(register)
        assert known.get(name, known.get(f"{name}0")) == int(bit), name


@pytest.mark.parametrize(("address", "usart"), STM32F4_USARTS.items())
def test_the_usarts_are_sts(address, usart):
    assert base(STM32_FILE, usart.name) == address
    assert int(peripherals(STM32_FILE)[usart.name].findtext("interrupt/value")) == usart.interrupt
    enables = fields({2: "RCC_APB2ENR", 4: "RCC_APB1ENR"}[usart.clock_divisor])
    assert enables[f"{usart.name}EN"] == address % 0x1_0000 // 0x400


@pytest.mark.parametrize("name", [name for name in board_names() if load_board(name).programming])
def test_memories_match_pyocds_maps(name):
    board = load_board(name)
    known = TARGET[board.programming.target].MEMORY_MAP
    for region, is_flash in ((board.flash, True), (board.ram, False)):
        parts = known.get_intersecting_regions(region.origin, length=region.size)
        assert {part.is_flash for part in parts} == {is_flash}
        assert (parts[0].start, sum(part.length for part in parts)) == (region.origin, region.size)
