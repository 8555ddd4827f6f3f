"""The tutorial's own commands and C, with the example in place of the model that Keras makes."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np

import mcutool
from tests.frontend.onnx.models import Writer, reference
from tests.helpers.needs import need_program

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


def blocks(language, text):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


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

    printed = ""
    for line in "".join(blocks("sh", steps)).replace("\\\n", "").splitlines():
        if line.startswith("mcutool "):
            status, out, error = cli(*shlex.split(line)[1:])
        else:
            done = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
            status, out, error = done.returncode, done.stdout, done.stderr
        assert status == 0, f"{line}\n{error}"
        printed += out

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
