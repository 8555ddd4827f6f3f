"""The runner in firmware that a user's own compiler and flags build, reached by a pyserial URL."""

import re
import subprocess
from pathlib import Path

import pytest

import mcutool
from mcutool.cli import main
from mcutool.support.errors import BoardError, UsageError
from tests.helpers import layers
from tests.helpers.bridge import bridge, cortex_m4
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_program

MANUAL = (Path(__file__).parents[2] / "docs" / "testing.md").read_text(encoding="utf-8")

ARDUINO = """
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct {
    void begin(long) { puts("booting"); }
    int read()
    {
        pollfd input = {0, POLLIN, 0};
        uint8_t byte;
        if (poll(&input, 1, 0) == 0) { return -1; }
        if (::read(0, &byte, 1) != 1) { exit(0); }
        return byte;
    }
    void write(const uint8_t *data, size_t size) { fwrite(data, 1, size, stdout); fflush(stdout); }
} Serial;

void setup(), loop();
int main() { for (setup();; usleep(100)) { loop(); } }
"""

# For mps2-an386, with nothing of mcutool's start-up code or linker script.
BARE_METAL = """
#include "mcu_runner.h"

#define UART ((volatile uint32_t *)0x40004000)

static int read_byte(void)
{
    while (!(UART[1] & 2)) {}
    return UART[0] & 0xFF;
}

static void write_bytes(const uint8_t *data, size_t size)
{
    while (size--) {
        while (UART[1] & 1) {}
        UART[0] = *data++;
    }
}

void reset(void)
{
    static const mcu_runner_port_t port = {.read = read_byte, .write = write_bytes};
    UART[4] = 217;
    UART[2] = 3;
    mcu_runner_serve(&mcu_runner_model, &port);
}

__attribute__((section(".vectors"))) void *const vectors[] = {(void *)0x20010000, (void *)reset};
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "net.circle"
    save(layers.small_network(Maker(0)), path)
    return path


def generate(model, folder, *target):
    """Returns the files to compile."""
    arguments = ["generate", model, *target, "--name", "kws", "--runner", "-o", folder / "kws"]
    assert main(list(map(str, arguments))) == 0
    return sorted((folder / "kws").rglob("*.[cS]"))


@pytest.fixture(scope="module")
def sketch(model, tmp_path_factory):
    """The manual's Arduino example, as a program for this computer."""
    folder = tmp_path_factory.mktemp("sketch")
    units = generate(model, folder, "--cpu", "generic")
    (folder / "main.cpp").write_text(ARDUINO + re.search(r"```cpp\n(.*?)```", MANUAL, re.S)[1])
    need_program("g++")
    command = [need_program("gcc"), "-O1", "-Ikws", "main.cpp", *units, "-o", "sketch"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "sketch"


def test_a_polled_runner_in_cpp_passes(model, sketch):
    with bridge(sketch) as url:
        assert main(["test", str(model), "--cpu", "generic", "--port", url, "--no-flash"]) == 0


def test_firmware_of_other_options_is_stale(model, sketch):
    settings = mcutool.Settings(keep_inputs=True)
    with bridge(sketch) as url, pytest.raises(BoardError, match=r"(?s)stale.*generate --runner"):
        mcutool.test(model, cpu="generic", port=url, flash=False, settings=settings)


def test_a_blocking_runner_on_bare_metal_passes(model, tmp_path):
    units = generate(model, tmp_path, "--board", "mps2-an386")
    (tmp_path / "main.c").write_text(BARE_METAL)
    command = [
        *(need_program("arm-none-eabi-gcc"), "-mcpu=cortex-m4", "-Os", "-Ikws", "-nostartfiles"),
        "-Wl,-ereset,--section-start=.vectors=0,-Ttext=0x100,-Tdata=0x20000000",
    ]
    subprocess.run([*command, "main.c", *units, "-o", "own.elf"], cwd=tmp_path, check=True)
    with bridge(*cortex_m4(tmp_path / "own.elf")) as url:
        verdict = mcutool.test(model, board="mps2-an386", port=url, flash=False, samples=1)
    assert verdict.passed
    assert verdict.compared_layers


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"cpu": "cortex-m4"},
        {"cpu": "cortex-m4", "port": "loop://"},
        {"cpu": "cortex-m4", "board": "nrf52", "port": "loop://", "flash": False},
        {"cpu": "cortex-m4", "port": "loop://", "flash": False, "baud": 0},
        {"board": "nrf52", "on": "emulator", "baud": 9600},
    ],
    ids=str,
)
def test_options_that_do_not_go_together(model, arguments):
    with pytest.raises(UsageError):
        mcutool.test(model, **arguments)


def test_a_profile_needs_the_ports_counter(cli, model, sketch):
    with bridge(sketch) as url:
        status, _, err = cli("profile", model, "--cpu", "generic", "--port", url, "--no-flash")
    assert (status, "`cycles` function" in err) == (3, True)


def test_a_profile_of_own_firmware_claims_no_hardware_clock_or_size(cli, model, tmp_path):
    units = generate(model, tmp_path, "--cpu", "generic")
    counting = "port.cycles = [] { static uint32_t n; return n += 1000; }; mcu_runner_init"
    example = re.search(r"```cpp\n(.*?)```", MANUAL, re.S)[1]
    (tmp_path / "main.cpp").write_text(ARDUINO + example.replace("mcu_runner_init", counting))
    need_program("g++")
    command = [need_program("gcc"), "-Ikws", "main.cpp", *units, "-o", "sketch"]
    subprocess.run(command, cwd=tmp_path, check=True)

    def run(name, *words):
        with bridge(tmp_path / "sketch") as url:
            status, out, _ = cli(
                name, model, "--cpu", "generic", "--port", url, "--no-flash", *words
            )
        assert f"on the generic device at {url}" in out
        assert not re.search("hardware|board|measured", out)
        return status, out

    assert run("test")[0] == 0
    status, out = run("profile")
    assert (status, "at an unknown clock" in out, "Flash" in out) == (0, True, False)
    assert re.search(r"Time +1,000 +cycles, by the device's counter", out)
    status, out = run("profile", "--clock-hz", 500_000, "--max-ms", 1.5)
    assert (status, bool(re.search(r"Time +2.000 .*OVER 1.5 ms", out))) == (1, True)


@pytest.mark.parametrize(
    "arguments",
    [{"max_ms": 1}, {"max_ram": "1K"}, {"max_flash": 1}, {"clock_hz": 0}, {"flash": True}],
    ids=str,
)
def test_limits_that_own_firmware_cannot_be_held_to(model, arguments):
    with pytest.raises(UsageError):
        mcutool.profile(model, **{"cpu": "generic", "port": "loop://", "flash": False} | arguments)
