"""Whole runs over a bad line. The real runner is in this process, so nothing waits."""

import ctypes
import random
import subprocess

import mcutool
from mcutool.codegen.runner import ServedModel, portable_runner, translation_units
from mcutool.device.harness import Device, Timeouts, connect, frame
from mcutool.device.harness.emulated import UnicornTransport
from mcutool.device.harness.link import Link
from mcutool.device.harness.protocol import Command
from mcutool.device.toolchain import OwnFirmware
from mcutool.ir.graph import DType
from tests.device.models import RUNNING_SUM, assert_sums_correctly
from tests.helpers import recurrent
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_program

GLUE = b"""
#include <string.h>
#include "mcu_runner.h"

static const uint8_t *next, *end;
static uint8_t *out;

static int read_byte(void) { return next < end ? *next++ : -1; }
static void write_bytes(const uint8_t *data, size_t size) { memcpy(out, data, size); out += size; }

void start(void)
{
    const mcu_runner_port_t port = {.read = read_byte, .write = write_bytes};
    mcu_runner_init(&mcu_runner_model, &port);
}

int exchange(const uint8_t *request, int size, uint8_t *reply)
{
    next = request, end = request + size, out = reply;
    mcu_runner_poll();
    return (int)(out - reply);
}
"""


class NoisyTransport:
    """Changes one byte in a thousand, in both directions."""

    name = "the noisy line"

    def __init__(self, runner):
        self.corrupted = 0
        self._runner = runner
        self._random = random.Random(0)
        self._unread = b""

    def send(self, data):
        reply = ctypes.create_string_buffer(256)
        size = self._runner.exchange(self._corrupt(data), len(data), reply)
        self._unread += self._corrupt(reply.raw[:size])

    def receive(self):
        data, self._unread = self._unread, b""
        return data

    def _corrupt(self, data):
        hits = [index for index in range(len(data)) if self._random.random() < 0.001]
        self.corrupted += len(hits)
        damaged = bytearray(data)
        for index in hits:
            damaged[index] ^= self._random.randrange(1, 256)
        return bytes(damaged)


def test_a_thousand_inferences_of_a_stateful_model_give_no_wrong_result(tmp_path):
    model = ServedModel.of(RUNNING_SUM)
    files = {name: text.encode() for name, text in RUNNING_SUM.files.items()}
    files |= portable_runner(RUNNING_SUM, model) | {"glue.c": GLUE}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    command = [need_program("gcc"), "-O1", "-shared", "-fPIC", "-o", "runner.so"]
    subprocess.run([*command, *translation_units(files)], cwd=tmp_path, check=True)
    runner = ctypes.CDLL(str(tmp_path / "runner.so"))
    runner.start()

    wire = NoisyTransport(runner)
    assert_sums_correctly(Device(Link(wire, Timeouts()), OwnFirmware(model, 0, None)), count=1000)
    assert wire.corrupted > 1000


def test_a_check_of_layers_outlasts_a_restart_a_late_hello_and_lost_replies(
    tmp_path, monkeypatch, caplog
):
    sent = []

    class UnrulyTransport(UnicornTransport):
        def send(self, data):
            sent.append(data)
            commands = [frame.Decoder().feed(each)[0][0] for each in dict.fromkeys(sent)]
            if commands[-1] == Command.CHECK and sent.count(data) == 1:
                if commands.count(Command.CHECK) == 2:
                    self.power_cycle()
                elif commands.count(Command.CHECK) == 5:
                    super().send(sent[0])
            super().send(data * 2)

        def receive(self):
            data = super().receive()
            return data if len(sent) % 5 else b""

    m = Maker(0)
    inputs = recurrent.svdf_inputs(
        m, m.source((1, 8), DType.FLOAT32), *[DType.FLOAT32] * 2, memory=4
    )
    model = save(m.finish(recurrent.svdf(m, inputs)), tmp_path / "svdf.circle")
    monkeypatch.setitem(connect._EMULATORS, "unicorn", UnrulyTransport)
    verdict = mcutool.test(model, board="nrf52", on="emulator")
    assert verdict.passed
    assert verdict.compared_layers
    assert caplog.text.count("restarted") == 2
