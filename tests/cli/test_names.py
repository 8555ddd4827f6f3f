"""Names stay text, in what commands print and write."""

import logging
from pathlib import Path

import numpy as np
import pytest

from mcutool.cli.terminal import showing_warnings
from mcutool.codegen import csyntax
from mcutool.formats.writer import write_bytes
from mcutool.ir.graph import DType, Origin
from tests.frontend.onnx.models import Writer
from tests.helpers.builder import NamingBuilder

NAME = "../имя*/ \"'\\??/\n#error\x1b[2J[/red]<b>\u202e${x};@,"


def circle_bytes():
    builder = NamingBuilder(NAME)
    value = builder.input((1, 3), name=NAME)
    for number in range(3):
        constant = builder.constant([1, 2, 3], DType.FLOAT32, name=f"{NAME}c{number}")
        value = builder.layer("ADD", [value, constant], name=f"{NAME}{number}")
    return write_bytes(builder.finish(value))


def onnx_bytes():
    w = Writer(prefix=NAME)
    value = w.input((1, 3))
    for number in range(3):
        value = w("Tanh", w("Add", value, np.float32([1, 2, 3]), name=f"/{NAME}{number}/Add"))
    return w.bytes(value)


@pytest.fixture(params=[circle_bytes, onnx_bytes])
def model(cli, request):
    file = Path("a b 模型", "m '$(x)' [red],@.circle")
    file = file.with_suffix(".onnx") if request.param is onnx_bytes else file
    file.parent.mkdir()
    file.write_bytes(request.param())
    np.save("x.npy", np.zeros((1, 3), np.float32))
    Path("labels.txt").write_text("\x1b[2J\n[/red]\n\u202eимя\n", encoding="utf-8")
    return file


@pytest.mark.parametrize(
    "command",
    [
        "inspect",
        "inspect --json",
        "run --input x.npy --trace t.npz",
        "run --input x.npy --labels labels.txt",
        "test --board nrf52 --on sim --junit j.xml",
        "generate --cpu cortex-m4 --format cmake -o out",
        "generate --cpu cortex-m4 --format arduino -o out",
        "generate --cpu cortex-m4 --updatable -o out",
        "report --board nrf52 -o page.html",
        "split --at 0 -o out",
        "split --at 0 --squash out.circle",
    ],
)
def test_no_name_reaches_the_terminal_or_a_file_as_it_is(cli, model, command):
    verb, *options = command.split()
    status, *texts = cli(verb, model, *options)
    assert status == 0, texts
    written = (each for each in Path().rglob("*") if each.is_file())
    data = (".circle", ".onnx", ".npy", ".npz", ".txt")
    texts += [each.read_text(encoding="utf-8") for each in written if each.suffix not in data]
    for text in texts:
        assert not any(code in text for code in ("\x1b", "\u202e", "\n#error\\", "\n#error_"))
    for page in Path().glob("*.html"):
        assert "[/red]<b>" not in page.read_text(encoding="utf-8")


def test_a_comment_keeps_any_script_and_nothing_that_acts():
    assert csyntax.comment("имя/模型 नाम */??/\\\n\u202e\udcff") == "имя/模型 नाम _/__/____"


def test_a_custom_operators_name_cannot_add_a_line_to_a_message():
    assert "\n" not in str(Origin(NAME, 0, NAME, NAME))


def test_warnings_spell_out_control_codes(capsys):
    with showing_warnings():
        logging.Logger("alone").warning("имя\x1b[2J")
    assert capsys.readouterr().err == "имя\\x1b[2J\n"
