"""The commands and C of the README and the tutorials, with stand-ins for what training makes."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np

import mcutool
from tests.frontend.onnx.models import Writer, reference
from tests.helpers.needs import need_program

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "tutorial.md"


def blocks(language, text):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def run_line(cli, line):
    """What it printed."""
    if line.startswith("mcutool "):
        status, out, error = cli(*shlex.split(line)[1:])
    else:
        done = subprocess.run(
            line, shell=True, input="", capture_output=True, text=True, check=False, timeout=120
        )
        status, out, error = done.returncode, done.stdout, done.stderr
    assert status == 0, f"{line}\n{out}{error}"
    return out


def save_what_training_would(example):
    shutil.copy(example, "digits.tflite")
    samples, (image,) = np.load(example.with_name("samples.npz")), mcutool.load(example).inputs
    steps = samples["in0"][:, 0].astype(np.float32) - image.zero_points[0]
    np.save("images.npy", image.scales[0] * steps)
    np.save("answers.npy", samples["labels"])


def test_the_steps_after_training(cli, example):
    for program in ("cc", "arm-none-eabi-gcc"):
        need_program(program)
    steps = PAGE.read_text(encoding="utf-8").partition("\n## 3. ")[2]
    save_what_training_would(example)
    Path("main.c").write_text(*blocks("c", steps))

    lines = "".join(blocks("sh", steps)).replace("\\\n", "").splitlines()
    printed = "".join(run_line(cli, line) for line in lines)

    _, verdict, answer = blocks("text", steps)
    assert verdict in printed
    assert answer.partition(",")[0] in printed
    assert Path("classify.elf").is_file()


def test_the_steps_after_exporting_from_pytorch(cli):
    """With the network that the page trains, written as the exporter would."""
    random, w = np.random.default_rng(0), Writer()
    x = w(
        "Conv",
        w.input((1, 1, 8, 8)),
        w.constant(random.normal(size=(8, 1, 3, 3)), "features.0.weight"),
    )
    x = w("MaxPool", w("Relu", x), kernel_shape=[2, 2], strides=[2, 2])
    content = w.bytes(w("Gemm", w("Reshape", x, [1, 72]), random.normal(size=(10, 72)), transB=1))
    Path("digits.onnx").write_bytes(content)
    images = random.random((4, 1, 8, 8), np.float32)
    scores = np.concatenate([reference(content, [each[None]])[0] for each in images])
    for name, values in {"images": images, "answers": scores.argmax(1), "scores": scores}.items():
        np.save(f"{name}.npy", values)
    (commands,) = blocks("sh", PAGE.with_name("pytorch.md").read_text(encoding="utf-8"))
    results = [cli(*shlex.split(line)[1:]) for line in commands.splitlines()]
    assert [error for status, _, error in results if status] == []
    assert "features.0" in results[0][1]
    assert "100" in results[1][1]


def save_a_gesture_network(is_retrained):
    """It tells which axis is pushed. Retrained, it has the classes the other way round."""
    random, w, size = np.random.default_rng(is_retrained), Writer(), 1 + is_retrained
    filters = np.vstack([np.eye(3), -np.ones((1, 3))])[..., None].repeat(5, axis=2) * size / 5
    x = w("Relu", w("Conv", w.input((1, 3, 64)), filters))
    x = w("GlobalAveragePool", w("MaxPool", x, kernel_shape=[2], strides=[2]))
    order = np.arange(4)[:: -1 if is_retrained else 1]
    scores = w("Softmax", w("Gemm", w("Flatten", x), np.eye(4)[order] * 8, transB=1))
    Path("float.onnx").write_bytes(w.bytes(scores))
    pushes, pushed = np.vstack([np.eye(3), -np.ones((1, 3)) / 3]), np.arange(24) % 4
    np.save("samples.npy", random.normal(pushes[pushed, None], 0.3, (24, 64, 3)).astype("float32"))
    np.save("classes.npy", order[pushed])
    Path("log.csv").write_text("time_ms,ax,ay,az,label\n" + "0,4096,0,0,x\n" * 64)


def test_the_readmes_journey(cli, monkeypatch):
    for program in ("cmake", "arm-none-eabi-gcc", "qemu-system-arm"):
        need_program(program)
    monkeypatch.setenv("CLONE", str(ROOT))
    journey = (ROOT / "README.md").read_text(encoding="utf-8").partition("## From PyTorch")[2]
    making, running, *_ = blocks("sh", journey)
    printed = ""
    for line in (making + running).splitlines():
        if line.startswith("python $CLONE/examples/gestures/train.py"):
            save_a_gesture_network(is_retrained="--seed" in line)
        elif line and not line.startswith("#"):
            printed += run_line(cli, line)

    assert printed.count("PASS on the emulated") == 4
    assert printed.count("removed at build time") == 3  # The update does not repeat the list.
    assert printed.endswith("loaded weights.bin\ntap at 1280 ms\n")
    as_shipped = running.splitlines()[-1].replace(" weights.bin", "")
    assert run_line(cli, as_shipped) == "still at 1280 ms\n"
