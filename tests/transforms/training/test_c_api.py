"""Training as `generate` and `build` give it."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import mcutool
from mcutool import Settings, Training
from mcutool.backend.compiler import plan_to_fit
from mcutool.backend.trainable import plan_training
from mcutool.device.harness import meter_inference
from mcutool.device.toolchain.firmware import firmware_for
from mcutool.frontend.model import graph_of
from mcutool.targets.board import load_board
from tests.helpers.builder import NamingBuilder
from tests.helpers.checks import SANITIZED, STRICT
from tests.helpers.maker import save
from tests.helpers.needs import need_corpus, need_program
from tests.transforms.training.pupil import FLOAT, Pupil, dense


@pytest.mark.parametrize(
    ("optimizer", "rate", "flags"), [("adam", 0.2, []), ("sgd", 2.0, ["--external-io"])]
)
def test_a_c_caller_trains_saves_and_resumes(cli, optimizer, rate, flags):
    graph = dense(beta=1)
    options = "--train-last", 1, "--batch", 4, "--optimizer", optimizer, "--lr", rate, *flags
    model = save(graph, Path("net.circle"))
    status, out, _ = cli("generate", model, "--cpu", "generic", "-o", "net", *options)
    assert status == 0
    assert "It trains 15 parameters" in out
    sources = Path(__file__).with_name("caller.c"), "net/net.c"
    subprocess.run([need_program("gcc"), *STRICT, *SANITIZED, "-Inet", *sources], check=True)
    foreign = Pupil(dense(), batch=4, optimizer=optimizer).save()
    saved = subprocess.run(["./a.out"], input=foreign, stdout=subprocess.PIPE, check=True).stdout

    pupil = Pupil(graph, batch=4, optimizer=optimizer, learning_rate=rate)
    for step in range(120):
        pupil.step(np.where(np.arange(4) == step % 3, 1, 0.25), step % 3)
    in_c = pupil.trainable.layout.weights_in(saved).values()
    for actual, expected in zip(in_c, pupil.weights(), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_inference_carries_nothing_of_training(example, tmp_path):
    result = mcutool.generate(example, tmp_path, cpu="cortex-m4")
    assert result.state_bytes == 0
    for file in result.files:
        text = (tmp_path / file).read_text()
        assert not any(word in text for word in ("checkpoint", "gradient", "train_step"))


def test_a_build_reports_what_training_adds(cli, example):
    status, out, _ = cli("build", example, "--board", "nrf52", "-o", "out", "--train-last", 1)
    assert status == 0
    report = json.loads(Path("out/report.json").read_text())
    plain, added = mcutool.compile(example, board="nrf52"), report["training"]
    assert (added["parameters"], added["checkpoint_bytes"]) == (2570, 32 + 16 * 2570)
    assert added["arena_bytes"] == report["arena_bytes"] - plain.arena_bytes
    assert f"{report['state_bytes']:,} B of state" in out
    assert f"changes the arena by {added['arena_bytes']:+,} B" in out


def test_options_for_training_need_layers_to_train(cli, example):
    status, _, err = cli("generate", example, "--cpu", "generic", "-o", "out", "--lr", 0.1)
    assert status == 2
    assert "--train-last" in err


def test_state_that_does_not_fit_is_refused_and_biases_alone_do(tmp_path):
    b = NamingBuilder()
    weights, bias = b.constant(np.ones((50, 100)), FLOAT), b.constant(np.ones(50), FLOAT)
    graph = b.finish(b.layer("FULLY_CONNECTED", [b.input((1, 100)), weights, bias], name="wide"))
    model, out = save(graph, tmp_path / "wide.circle"), tmp_path / "out"
    with pytest.raises(mcutool.DoesNotFitError, match=r"'wide'\) keeps 80,832 bytes of state"):
        mcutool.generate(model, out, board="nrf52", training=Training())
    assert not out.exists()
    result = mcutool.generate(model, out, board="nrf52", training=Training(biases_only=True))
    assert result.state_bytes == 32 + 16 * 50


def test_a_step_of_keyword_spotting_on_nrf52_costs_little_more_than_an_inference():
    graph, board = graph_of(need_corpus() / "mlperf" / "kws.circle"), load_board("nrf52")
    features = np.random.default_rng(0).bytes(490)

    def cycles(plan, *more):
        return meter_inference(firmware_for(plan, board, None), [features, *more]).cycles.total()

    # With a batch of one, every step also runs Adam.
    _, plan = plan_training(graph, Training(batch=1), board.cpu, board, Settings())
    step, inference = (
        cycles(plan, bytes(4), b"\1"),
        cycles(plan_to_fit(graph, board.cpu, board, Settings()).accept()),
    )
    print(f"{step:,} modelled cycles a step, and {inference:,} an inference")
    assert inference < step <= 1.2 * inference
