"""The commands without the packages that have no wheel for Windows on Arm."""

import subprocess
import sys

import pytest

from tests.helpers.needs import need_program

WITHOUT = """
import runpy, sys
sys.modules.update(dict.fromkeys(["capstone", "libusb_package", "pyocd", "unicorn"]))
runpy.run_module("mcutool", run_name="__main__")
"""


def command(*arguments):
    words = [sys.executable, "-c", WITHOUT, *arguments]
    done = subprocess.run(words, capture_output=True, text=True)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize(
    "words",
    [
        "build --board nrf52 -o OUT",
        "generate --board nrf52 --runner -o OUT",
        "report --board nrf52 -o OUT.html",
        "test --board mps2-an386 --samples 1",
    ],
)
def test_what_does_not_need_them_works(example, tmp_path, words):
    need_program("qemu-system-arm")
    name, *options = (word.replace("OUT", str(tmp_path / "out")) for word in words.split())
    status, printed = command(name, example, *options)
    assert status == 0, printed


@pytest.mark.parametrize(("name", "remedy"), [("test", "--on host"), ("flash", "--no-flash")])
def test_what_needs_them_says_so(example, name, remedy):
    place = ["--on", "emulator"] if name == "test" else []
    status, printed = command(name, example, "--board", "nrf52", *place)
    assert status == 3
    assert "mcutool[native]" in printed
    assert remedy in printed


def test_doctor_says_how_to_get_them():
    assert "mcutool[native]" in command("doctor")[1]
