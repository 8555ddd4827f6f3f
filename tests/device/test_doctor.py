"""`mcutool doctor`, on computers that are made up."""

import os
import sys
from types import SimpleNamespace

import pytest
from serial.tools.list_ports_common import ListPortInfo

import mcutool
from mcutool.device.checkup import attached, programs
from mcutool.device.flashing import Probe
from mcutool.targets.board import load_board
from tests.helpers.needs import need_program

J_LINK = (0x1366, 0x1015)
QEMU_BOARDS = [load_board("microbit"), load_board("mps3-an547")]
posix = pytest.mark.skipif(os.name != "posix", reason="needs shell scripts and file groups")


@pytest.fixture(autouse=True)
def computer(monkeypatch, tmp_path):
    """Lists of what is attached, and of the files that the user may not open."""
    made = SimpleNamespace(probes=[], usb=[], ports=[], forbidden=[])
    monkeypatch.setattr("mcutool.device.flashing.find_probes", lambda: made.probes)
    monkeypatch.setattr("libusb_package.find", lambda find_all: made.usb)
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: made.ports)
    monkeypatch.setattr(attached, "_USB_NODES", tmp_path)
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda path, *a, **k: path not in made.forbidden and access(path, *a, **k)
    )
    return made


def usb_device(vendor, product):
    return SimpleNamespace(idVendor=vendor, idProduct=product, bus=1, address=7)


def usb_port(device, vendor, product):
    port = ListPortInfo(str(device), skip_link_detection=True)
    port.vid, port.pid = vendor, product
    return port


def statuses(findings):
    return {each.name: each.status for each in findings}


def fake_qemu(script, folder, monkeypatch):
    program = folder / "qemu-system-arm"
    program.write_text(script)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return list(programs.emulators(QEMU_BOARDS))[1:]


def test_real_programs_are_found_and_serve_every_board():
    need_program("qemu-system-arm"), need_program("arm-none-eabi-gcc")
    need_program("riscv64-unknown-elf-gcc"), need_program("renode")
    found = mcutool.doctor()
    assert statuses(found.compilers + found.emulators) == dict.fromkeys(
        [
            "clang",
            "arm-none-eabi-gcc",
            "riscv64-unknown-elf-gcc",
            "Unicorn",
            "QEMU",
            "rp2040py",
            "Renode",
        ],
        "ok",
    )
    served = [name for each in found.emulators for name in each.boards]
    assert sorted(served) == [board.name for board in mcutool.boards()]


@pytest.mark.parametrize(
    ("system", "advice"), [("linux", "apt install qemu"), ("darwin", "brew install qemu")]
)
def test_a_bare_computer_is_told_what_to_install(cli, monkeypatch, tmp_path, system, advice):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(programs, "sys", SimpleNamespace(platform=system))
    status, out, err = cli("doctor")
    assert (status, err) == (0, "")
    for words in (advice, "Needed for microbit", "renode-cli", "pyOCD sees none", "no serial port"):
        assert words in out
    assert "SEGGER" not in out


@posix
@pytest.mark.parametrize(
    ("script", "detail"),
    [
        ("#!/bin/sh\nprintf 'no libfdt\\377' >&2; exit 127", "status 127: no libfdt"),
        ("#!/bin/sh\nkill -KILL $$", "status -9"),
        ("#!/bin/sh\n", "no version"),
        ("\0", "cannot be started"),
        ("#!/bin/sh\nexec /bin/sleep 60", "no answer in 0.5 s"),
        ('#!/bin/sh\n[ "$1" = --version ] && echo 9.0', "status 1"),
    ],
)
def test_a_broken_program_is_a_finding(tmp_path, monkeypatch, script, detail):
    monkeypatch.setattr(programs, "_PYTHON", ("absent",))
    if "sleep" in script:
        monkeypatch.setattr(programs, "_SECONDS", 0.5)
    (qemu,) = fake_qemu(script, tmp_path, monkeypatch)
    assert (qemu.status, qemu.boards) == ("unusable", ("microbit", "mps3-an547"))
    assert detail in qemu.detail


@posix
def test_an_old_qemu_serves_only_the_boards_that_it_knows(tmp_path, monkeypatch):
    script = "#!/bin/sh\necho 'QEMU emulator version 4.2.1'; echo 'microbit  BBC micro:bit'"
    qemu, lacking = fake_qemu(script, tmp_path, monkeypatch)
    assert (qemu.status, qemu.boards) == ("ok", ("microbit",))
    assert (lacking.status, lacking.boards) == ("missing", ("mps3-an547",))


@pytest.mark.parametrize("shown_by", ["usb", "ports"])
def test_a_j_link_that_pyocd_misses_needs_seggers_library(computer, shown_by):
    device = usb_device(*J_LINK) if shown_by == "usb" else usb_port("COM3", *J_LINK)
    getattr(computer, shown_by).append(device)
    computer.probes.append(Probe("0240", "Arm DAPLink", ()))
    assert statuses(attached.probes()) == {"0240": "ok", "SEGGER's library": "missing"}
    computer.probes.append(Probe("682", "Segger J-Link OB", ("COM3",)))
    assert statuses(attached.probes()) == {"0240": "ok", "682": "ok"}


@pytest.mark.parametrize(
    ("ids", "is_probe"), [((0x0D28, 0x0204), True), ((0x0483, 0x374B), True), ((1, 2), False)]
)
def test_a_forbidden_probe_gets_its_udev_rule(computer, tmp_path, ids, is_probe):
    node = tmp_path / "001" / "007"
    node.parent.mkdir()
    node.touch()
    computer.usb.append(usb_device(*ids))
    assert statuses(attached.probes()) == {"probe": "missing"}
    computer.forbidden.append(node)
    rule = 'ATTR{{idVendor}}=="{:04x}", ATTR{{idProduct}}=="{:04x}"'.format(*ids)
    assert any(rule in each.remedy for each in attached.probes()) == is_probe


@posix
def test_a_forbidden_port_names_its_group(computer, tmp_path, monkeypatch):
    node = tmp_path / "ttyACM0"
    node.touch()
    computer.ports.append(usb_port(node, *J_LINK))
    boards = [load_board("nrf52"), load_board("microbit")]
    (port,) = attached.ports(boards)
    assert (port.status, port.boards, port.remedy) == ("ok", ("nrf52",), "")
    computer.forbidden.append(node)
    monkeypatch.setattr("grp.getgrgid", lambda _: SimpleNamespace(gr_name="dialout"))
    (port,) = attached.ports(boards)
    assert port.status == "unusable"
    assert "usermod -aG dialout" in port.remedy


def test_libraries_that_do_not_import_are_findings(monkeypatch):
    for module in ("mcutool.device.flashing", "libusb_package", "serial.tools"):
        monkeypatch.setitem(sys.modules, module, None)
    findings = [*attached.probes(), *attached.ports([])]
    assert statuses(findings) == dict.fromkeys(["pyOCD", "libusb", "pyserial"], "unusable")
    assert all(each.remedy for each in findings)
