"""Checks debug probes and serial ports, without talking to any chip."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcutool import optional
from mcutool.device.checkup.finding import Finding, failure, reinstall
from mcutool.targets.board import Board, UsbId

_SEGGER = 0x1366
_USB_NODES = Path("/dev/bus/usb")
_INSTALL_SEGGER = (
    'Install SEGGER\'s "J-Link Software and Documentation Pack", whose library pyOCD needs for '
    "the Nordic kits.\nIt must be for the same processor as your Python."
)
_INSTALL_LIBUSB = {
    "linux": "Install libusb (on Debian and Ubuntu: apt install libusb-1.0-0).\n"
    "In a container or WSL, pass the USB device through as well.",
    "darwin": "Run: brew install libusb",
}


def probes() -> Iterator[Finding]:
    """Those that pyOCD sees, and why it may not see others."""
    if optional.PYOCD.missing:
        yield Finding("pyOCD", "missing", "for flashing", optional.REMEDY)
        return
    seen = _probes_in_pyocd()
    yield from seen
    try:
        on_usb = _probes_on_usb()
    except Exception as error:
        remedy = _INSTALL_LIBUSB.get(sys.platform, reinstall("libusb-package"))
        yield failure("libusb", error, remedy)
        on_usb = []
    for usb_id, node in on_usb:
        if _is_forbidden(node):
            yield _needs_udev_rule(usb_id, node)
    has_j_link = any(usb_id.vendor == _SEGGER for usb_id, _ in on_usb) or _has_j_link_port()
    if has_j_link and not any("segger" in probe.detail.lower() for probe in seen):
        detail = "a J-Link is on USB, but pyOCD does not see it"
        yield Finding("SEGGER's library", "missing", detail, _INSTALL_SEGGER)


def ports(boards: Sequence[Board]) -> Iterator[Finding]:
    try:
        from serial.tools import list_ports

        found = sorted(list_ports.comports())
    except Exception as error:
        yield failure("pyserial", error, reinstall("pyserial"))
        return
    for port in found:
        served = tuple(each.name for each in boards if (port.vid, port.pid) in each.usb_ids)
        node = Path(port.device)
        if _is_forbidden(node):
            detail = f"{port.description}, which you may not open"
            yield Finding(port.device, "unusable", detail, _join_group(node), served)
        else:
            yield Finding(port.device, "ok", port.description, boards=served)
    if not found:
        yield Finding("port", "missing", "there is no serial port")


def _probes_in_pyocd() -> list[Finding]:
    try:
        from mcutool.device.flashing import find_probes

        found = find_probes()
    except Exception as error:
        remedy = f"Unplug each probe and plug it in again. If that fails:\n{reinstall('pyocd')}"
        return [failure("pyOCD", error, remedy)]
    if not found:
        remedy = "To test on hardware, plug in the board's debug port with a data cable."
        return [Finding("probe", "missing", "pyOCD sees none", remedy)]
    return [
        Finding(probe.id, "ok", f"{probe.description}, on {' and '.join(probe.ports)}")
        if probe.ports
        else Finding(probe.id, "ok", probe.description, "Name its serial port with --port.")
        for probe in found
    ]


def _probes_on_usb() -> list[tuple[UsbId, Path]]:
    """Each with its device node on Linux. Listing a device takes no permission."""
    import libusb_package
    from pyocd.probe.pydapaccess.interface.common import KNOWN_CMSIS_DAP_IDS
    from pyocd.probe.stlink.usb import STLinkUSBInterface as StLink

    known = {*KNOWN_CMSIS_DAP_IDS, *((StLink.USB_VID, each) for each in StLink.USB_PID_EP_MAP)}
    return [
        (UsbId(each.idVendor, each.idProduct), _USB_NODES / f"{each.bus:03}/{each.address:03}")
        for each in libusb_package.find(find_all=True)
        if each.idVendor == _SEGGER or (each.idVendor, each.idProduct) in known
    ]


def _has_j_link_port() -> bool:
    """A kit's serial port shows even where libusb does not work."""
    try:
        from serial.tools import list_ports

        return any(port.vid == _SEGGER for port in list_ports.comports())
    except Exception:
        return False  # `ports` reports this.


def _is_forbidden(node: Path) -> bool:
    # A Windows port is no file, and has no permissions to look at.
    return node.is_absolute() and os.path.lexists(node) and not os.access(node, os.R_OK | os.W_OK)


def _needs_udev_rule(usb_id: UsbId, node: Path) -> Finding:
    vendor, product = f"{usb_id.vendor:04x}", f"{usb_id.product:04x}"
    return Finding(
        f"USB {vendor}:{product}",
        "unusable",
        f"a probe at {node}, which you may not open",
        "To let every user open it, add this udev rule to /etc/udev/rules.d/50-probes.rules:\n"
        f'SUBSYSTEM=="usb", ATTR{{idVendor}}=="{vendor}", ATTR{{idProduct}}=="{product}", '
        'MODE="0666"\n'
        "Then run sudo udevadm control --reload, and plug the probe in again.",
    )


def _join_group(node: Path) -> str:
    if sys.platform == "win32":
        return "Ask an administrator for the right to open it."
    try:
        group = node.group()
    except KeyError:  # A container may have no name for its host's group.
        return f"Join the group that owns it, which has the number {node.stat().st_gid}."
    if group == "root":
        return "Give it to a group of yours, such as dialout, with a udev rule."
    return f"Run sudo usermod -aG {group} $USER, and log in again."
