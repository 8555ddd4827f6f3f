"""`mcutool train` over the serial protocol."""

import runpy

import numpy as np
import pytest

import mcutool
from mcutool.device.harness import connect, frame
from mcutool.device.harness.emulated import UnicornTransport
from mcutool.device.harness.protocol import Command
from tests.helpers.kits import Kit, attached
from tests.helpers.needs import need_module

EMULATED = {"on": "emulator", "board": "nrf52"}
HEADER_WORDS = 7


@pytest.fixture
def train(example, tmp_path):
    """On ten inverted digits. Gives the run and its last checkpoint."""
    samples = np.load(example.with_name("samples.npz"))
    data = {"x": ~samples["in0"][:10], "y": samples["labels"][:10]}

    def run(**options):
        saved = tmp_path / "state"
        trained = mcutool.train(
            example, data, tmp_path / "out.circle", last=1, checkpoint=saved, **options
        )
        return trained, saved.read_bytes()

    return run


def weights_in(checkpoint):
    return np.frombuffer(checkpoint, "<f4", 10 * 256 + 10, 4 * HEADER_WORDS)


def test_fifty_steps_on_the_emulated_nrf52_track_the_simulator(train):
    (wanted, simulated), (found, emulated) = (
        train(epochs=5, batch=2, learning_rate=0.01, **place) for place in ({}, EMULATED)
    )
    losses = [epoch.loss for epoch in wanted.epochs]
    assert losses[-1] < losses[0] / 2
    assert [epoch.loss for epoch in found.epochs] == pytest.approx(losses, rel=1e-4)
    assert weights_in(emulated) == pytest.approx(weights_in(simulated), abs=1e-5)


def test_a_bad_link_neither_repeats_a_step_nor_loses_one(train, monkeypatch, caplog):
    sent, commands = {}, []

    class UnrulyTransport(UnicornTransport):
        def send(self, data):
            if data not in sent:
                sent[data] = command = frame.Decoder().feed(data)[0][0]
                commands.append(command)
                moment = command, commands.count(command)
                # In an epoch, while a checkpoint is restored, and while one is saved.
                if moment in ((Command.INVOKE, 4), (Command.WRITE, 2), (Command.READ, 22)):
                    self.power_cycle()
                elif moment == (Command.INVOKE, 25):
                    # A late HELLO ends the session, and leaves the trained weights in place.
                    super().send(next(iter(sent)))
                elif moment == (Command.INVOKE, 2):
                    super().send(data)
                    self.receive()
                    return
            super().send(data)

    options = {"epochs": 2, "biases_only": True, "batch": 3, **EMULATED}
    wanted = train(**options)
    monkeypatch.setitem(connect._EMULATORS, "unicorn", UnrulyTransport)
    assert train(**options) == wanted
    assert caplog.text.count("restarted") == 4


def test_a_board_is_flashed_and_forgets_an_earlier_run(train):
    options = {"epochs": 1, "biases_only": True, "batch": 3, "board": "nrf52"}
    with attached(Kit()):
        first = train(on="board", **options)
        assert train(on="board", flash=False, **options) == first
    assert first[0].epochs[0].loss == pytest.approx(train(**options)[0].epochs[0].loss, rel=1e-4)


def test_the_example_recovers_from_drift_on_the_emulated_nrf52(example, tmp_path):
    need_module("sklearn")
    runpy.run_path(example.with_name("drift.py"))["main"](tmp_path)

    def part(name, count):
        return {key: values[:count] for key, values in np.load(tmp_path / f"{name}.npz").items()}

    def accuracy(model, data):
        return mcutool.evaluate(model, data, expect=data).accuracy

    # A seventh of the steps of the manual's run, to save time.
    held_out, tuned = part("inverted-held-out", 100), tmp_path / "tuned.circle"
    options = {"last": 1, "epochs": 1, "learning_rate": 0.03, "validation": held_out}
    run = mcutool.train(example, part("inverted", 600), tuned, **options, **EMULATED)
    lost = accuracy(example, part("plain-held-out", 100)) - run.accuracy_before
    assert lost > 0.9
    assert accuracy(tuned, held_out) - run.accuracy_before > lost / 2
