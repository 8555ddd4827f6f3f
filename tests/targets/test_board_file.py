from dataclasses import replace

import pytest

from mcutool.support.errors import UsageError
from mcutool.targets.board import board_names, load_board
from mcutool.targets.board.model import pin_number
from tests.device.boards import own_board, with_offset

NUCLEO, H7 = "nucleo-f429zi", "nucleo-h753zi"


def test_each_shipped_board_says_how_it_was_checked():
    boards = list(map(load_board, board_names()))
    assert len(boards) >= 8
    assert all(board.emulator and board.checked and not board.own_driver for board in boards)


def test_pins_count_through_the_ports():
    assert pin_number(load_board("microbit-v2").uart.rx_pin) == 40
    assert pin_number(load_board(NUCLEO).uart.tx_pin) == 56


@pytest.mark.parametrize("name", ["nrf53", ""])
def test_an_unknown_board_lists_the_known_ones(name):
    with pytest.raises(UsageError, match=repr(name)) as caught:
        load_board(name)
    assert all(name in caught.value.remedy for name in board_names())


def test_a_folder_needs_a_board_file(tmp_path):
    with pytest.raises(UsageError, match=r"has no board\.toml"):
        load_board(tmp_path)


def test_a_name_means_the_shipped_board_and_a_path_the_users(tmp_path, monkeypatch):
    folder = own_board(tmp_path, "nrf52", ("115_200", "9600"), name="nrf52")
    monkeypatch.chdir(tmp_path)
    assert load_board("nrf52").uart.baud == 115_200
    for path in ("./nrf52", "nrf52/", "nrf52/board.toml", folder):
        assert (load_board(path).name, load_board(path).uart.baud) == ("nrf52", 9600)


def test_a_file_from_windows_in_any_case_is_the_same_board(tmp_path):
    edits = ('"cortex-m4"', '"Cortex-M4"'), ('"nrf52"', '"nRF52"'), ("P0.06", "p0_6")
    file = own_board(tmp_path, "nrf52", *edits) / "board.toml"
    file.write_text(file.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert replace(load_board(file), name="nrf52") == load_board("nrf52")


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "board.toml").write_text("format = 1", encoding="utf-16")
    with pytest.raises(UsageError, match="not UTF-8"):
        load_board(tmp_path)


@pytest.mark.parametrize(
    ("like", "edit", "message"),
    [
        ("nrf52", ("format = 1", "format = 3\ncores = 2"), "in format 3"),
        ("nrf52", ("format = 1", ""), "format is missing"),
        ("nrf52", ("0x8_0000", "512K"), "is not valid TOML"),
        ("nrf52", ("baud =", "baudrate ="), "uart.baudrate is not a known key. Did you mean baud?"),
        ("nrf52", ("format = 1", 'format = 1\nown_driver = "a.c"'), "own_driver is not a known"),
        ("nrf52", ("format = 1", "format = 1\nqemu = 1"), "qemu has 1, and needs a table"),
        ("nrf52", ("parts = [", "parts = 1 # "), "parts has 1, and needs a list"),
        ("nrf52", ("[ram]", "[RAM]"), "Did you mean ram?"),
        ("nrf52", ("target =", "taget ="), "Did you mean target?"),
        ("nrf52", ("baud =", "vendor = 1\nbaud ="), "The keys there are baud, tx_pin"),
        ("nrf52", ("parts =", "application_offset = 0\nparts ="), "above the first table"),
        ("nrf52", ("115_200", '"115200"'), "uart.baud has '115200', and needs a whole number"),
        ("nrf52", ("115_200", "true"), "uart.baud has True"),
        ("nrf52", ("0x8_0000", "0"), "flash.size has 0, and needs to be greater than 0"),
        ("nrf52", ('"P0.06"', "6"), 'uart.tx_pin has 6, and needs a pin\'s name, such as "P0.06"'),
        ("nrf52", ("1366:0105", "1366-0105"), "usb_ids has '1366-0105', and needs a vendor"),
        ("nrf52", ('"nrf52"', '"../nrf52"'), "chip has '../nrf52'"),
        ("nrf52", ('"nrf52"', '"samd21"'), "put your own samd21.c beside"),
        ("nrf52", ("cortex-m4", "generic"), "Choose among cortex-m0,"),
        ("nrf52", ("fpv4-sp-d16", "fpv5-d16"), 'takes no fpu key or fpu = "fpv4-sp-d16"'),
        ("nrf52", ("64_000_000", "64"), "clock_hz is 64, and must be 64000000"),
        ("nrf52", ("0x2000_0000", "0x7_0000"), "overlaps ram (0x70000 to 0x80000)"),
        ("nrf52", ("0x2000_0000", "0x2000_0008"), "must be a multiple of 1,024"),
        ("nrf52", ("0x0000_0000", "0x2_6000"), "set application_offset"),
        ("nrf52", ("2048", "2040"), "multiple of 16"),
        ("nrf52", ("0x1_0000", "1024"), "ram.size only 1,024"),
        ("nrf52", with_offset(0x8_0000), "leaves no flash"),
        ("nrf52", with_offset(0x400), "multiple of 4,096"),
        ("nrf52", ("P0.08", "P1.08"), "only P0.00 to P0.31"),
        ("nrf52", ("P0.08", "P0.32"), "names no pin"),
        ("nrf52", ("P0.08", "PA8"), "only P0.00 to P0.31"),
        ("nrf52", ("P0.08", "P0.6"), "are both P0.06"),
        ("nrf52", ('rx_pin = "P0.08"', ""), "uart.rx_pin is missing"),
        ("nrf52", ("baud =", "address = 0\nbaud ="), "uart.address has no effect"),
        ("nrf52", ("115_200", "112_500"), "the driver has only 1200, 2400"),
        ("microbit-v2", ("P1.08", "P1.10"), "only P0.00 to P1.09"),
        (NUCLEO, ("PD8", "PA9"), "USART3 has it on PB10 or PC10 or PD8"),
        (NUCLEO, ("= 39", "= 38"), "must be 39"),
        (NUCLEO, ("0x4000_4800", "0x4000_4900"), "0x40004800 (USART3)"),
        (NUCLEO, ("168_000_000", "180_000_000"), "from 48 to 168"),
        (NUCLEO, ("115_200", "4_000_000"), "can make is 2625000"),
        (NUCLEO, with_offset(0x1_4000), "must start a sector"),
        (NUCLEO, ("clock_hz = 168_000_000", ""), "clock_hz is missing"),
        (H7, ("400_000_000", "480_000_000"), "from 100 to 400"),
        (H7, ("0x2400_0000", "0x2001_0000"), "overlaps slower_ram (0x20010000 to 0x20090000)"),
        (H7, ("0x8_0000", "1000"), "slower_ram.size is 0x3e8"),
        (H7, ("[[slower_ram]]", "[slower_ram]"), "slower_ram has"),
        (H7, ("size = 0x8_0000", "sise = 0x8_0000"), "Did you mean size?"),
        (H7, ("platforms/cpus", "../cpus"), "needs a relative path"),
        (H7, ('uart = "usart3"', ""), "renode.uart is missing"),
        (H7, ('"usart3"', '"a\\"; quit"'), "renode.uart has"),
        (H7, ("platform =", "plaform ="), "Did you mean platform?"),
        ("riscv-virt", ("[ram]", '[renode]\nplatform = "a.repl"\n[ram]'), "only for a Cortex-M"),
        ("pico", ("125_000_000", "133_000_000"), "must be 125000000"),
        ("pico", ("[ram]", '[programming]\ntarget = "rp2040"\n[ram]'), "copied to a drive"),
        ("mps2-an386", ("0x2000_0000", "0xDFFF_0000"), "past the core's own registers"),
        ("mps2-an386", ("115_200", "3_000_000"), "can make is 1562500"),
        ("mps3-an547", ('fpu = "auto"', ""), 'takes fpu = "auto"'),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, like, edit, message):
    folder = own_board(tmp_path, like, edit)
    with pytest.raises(UsageError) as caught:
        load_board(folder)
    assert message in caught.value.cause
    assert str(folder / "board.toml") in caught.value.cause


def test_faults_are_reported_together(tmp_path):
    with pytest.raises(UsageError, match=r"(?s)stack_bytes.*uart\.baud"):
        load_board(own_board(tmp_path, "nrf52", ("2048", "2040"), ("115_200", "1")))
