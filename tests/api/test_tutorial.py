"""The tutorial's own commands and C, with the example in place of the model that Keras makes."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np

import mcutool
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
