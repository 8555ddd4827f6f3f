"""The examples do what their pages say, through to main.c on QEMU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.needs import need_program

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("name", "result"),
    [("keywords", "[2]  no 0.9"), ("gestures", "Accuracy: 10 of 10"), ("updates", "    PASS on")],
)
def test_the_commands_print_what_the_page_shows(name, result, tmp_path):
    for program in ("bash", "arm-none-eabi-gcc", "qemu-system-arm"):
        need_program(program)
    (tmp_path / "examples").symlink_to(EXAMPLES)
    page = (EXAMPLES / name / "README.md").read_text(encoding="utf-8")
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    (shown,) = re.findall(r"```text\n(.*?)```", page, re.DOTALL)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = subprocess.check_output(
        ["bash", "-ec", commands],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        text=True,
        timeout=300,
    )
    assert result in printed
    assert printed.endswith(shown)
