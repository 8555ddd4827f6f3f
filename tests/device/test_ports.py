import errno
import os
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from mcutool.device.harness import Timeouts, find_ports, open_port
from mcutool.support.errors import BoardError
from mcutool.targets.board import load_board
from tests.device.models import assert_sums_correctly, running_sum_firmware
from tests.device.server import serve_board

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX devices")


@pytest.fixture
def firmware():
    return running_sum_firmware("nrf52", None)


def test_each_connection_starts_from_a_fresh_state(firmware):
    with serve_board(firmware.board, firmware.image) as url:
        for _ in range(2):
            with open_port(firmware, url) as device:
                assert_sums_correctly(device)


@pytest.mark.filterwarnings("ignore:set(Daemon|Name):DeprecationWarning")  # In pyserial.
def test_an_rfc2217_server_is_given_the_baud_rate(firmware):
    with (
        serial.serial_for_url("loop://", baudrate=9600) as line,
        serve_board(firmware.board, firmware.image, line) as url,
        open_port(firmware, url) as device,
    ):
        assert line.baudrate == firmware.board.uart.baud
        assert_sums_correctly(device)


def test_stale_firmware_is_refused(firmware):
    other = running_sum_firmware("nrf52840", None)
    with (
        serve_board(other.board, other.image) as url,
        pytest.raises(BoardError, match=f"stale.*{other.build_id}.*{firmware.build_id}"),
        open_port(firmware, url),
    ):
        pass


def test_an_echo_is_not_an_answer(firmware):
    with (
        pytest.raises(BoardError, match="No answer came from the device on loop://"),
        open_port(firmware, "loop://", Timeouts(reply_seconds=0.01)),
    ):
        pass


@posix_only
def test_a_missing_port(firmware, tmp_path):
    missing = str(tmp_path / "ttyACM0")
    with pytest.raises(BoardError, match="There is no port"), open_port(firmware, missing):
        pass


def test_an_unknown_kind_of_url(firmware):
    with pytest.raises(BoardError, match="cannot be opened"), open_port(firmware, "pigeon://"):
        pass


@posix_only
def test_a_busy_port(firmware):
    controller, terminal = os.openpty()
    with (
        os.fdopen(controller),
        os.fdopen(terminal),
        serial.Serial(os.ttyname(terminal), exclusive=True) as holder,
        pytest.raises(BoardError, match="is busy"),
        open_port(firmware, holder.port),
    ):
        pass


@posix_only
def test_a_forbidden_port(firmware, tmp_path):
    path = tmp_path / "ttyACM0"
    # No file's mode would keep root out.
    refusal = PermissionError(errno.EACCES, "Permission denied")
    with (
        mock.patch.object(os, "open", side_effect=refusal),
        pytest.raises(BoardError, match=r"(?s)not permitted.*dialout"),
        open_port(firmware, str(path)),
    ):
        pass


@posix_only
def test_a_port_that_vanishes(firmware):
    controller, terminal = os.openpty()

    def unplug_at_the_first_request():
        os.read(controller, 1)
        os.close(controller)

    with os.fdopen(terminal), ThreadPoolExecutor() as pool:
        pool.submit(unplug_at_the_first_request)
        with (
            pytest.raises(BoardError, match=r"connection to the device on .* was lost"),
            open_port(firmware, os.ttyname(terminal)),
        ):
            pass


def test_kits_are_found_by_usb_id(monkeypatch):
    def port(name, vendor, product):
        info = ListPortInfo(name, skip_link_detection=True)
        info.vid, info.pid = vendor, product
        return info

    attached = [
        port("COM10", 0x1366, 0x1051),
        port("COM1", None, None),
        port("COM2", 0x0403, 0x1015),
        port("COM9", 0x1366, 0x1015),
    ]
    monkeypatch.setattr(list_ports, "comports", lambda: attached)
    assert find_ports(load_board("nrf52")) == ["COM9", "COM10"]
