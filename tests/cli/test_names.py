"""Names stay text, in what commands print and write."""

import logging
from pathlib import Path

import numpy as np
import pytest

from mcutool.cli.terminal import showing_warnings
from mcutool.codegen import csyntax
from mcutool.formats.writer import write_bytes
from mcutool.ir.graph import DType, Origin
from tests.helpers.builder import NamingBuilder

NAME = "../имя*/ \"'\\??/\n#error\x1b[2J[/red]<b>\u202e${x};@,"


@pytest.fixture
def model(cli):
    builder = NamingBuilder(NAME)
    value = builder.input((1, 3), name=NAME)
    for number in range(3):
        constant = builder.constant([1, 2, 3], DType.FLOAT32, name=f"{NAME}c{number}")
        value = builder.layer("ADD", [value, constant], name=f"{NAME}{number}")
    file = Path("a b 模型", "m '$(x)' [red],@.circle")
    file.parent.mkdir()
    file.write_bytes(write_bytes(builder.finish(value)))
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
        "split --at 0 -o out",
        "split --at 0 --squash out.circle",
    ],
)
def test_no_name_reaches_the_terminal_or_a_file_as_it_is(cli, model, command):
    verb, *options = command.split()
    status, *texts = cli(verb, model, *options)
    assert status == 0, texts
    written = (each for each in Path().rglob("*") if each.is_file())
    data = (".circle", ".npy", ".npz", ".txt")
    texts += [each.read_text(encoding="utf-8") for each in written if each.suffix not in data]
    for text in texts:
        assert not any(code in text for code in ("\x1b", "\u202e", "\n#error\\", "\n#error_"))


def test_a_comment_keeps_any_script_and_nothing_that_acts():
    assert csyntax.comment("имя/模型 नाम */??/\\\n\u202e\udcff") == "имя/模型 नाम _/__/____"


def test_a_custom_operators_name_cannot_add_a_line_to_a_message():
    assert "\n" not in str(Origin(NAME, 0, NAME, NAME))


def test_warnings_spell_out_control_codes(capsys):
    with showing_warnings():
        logging.Logger("alone").warning("имя\x1b[2J")
    assert capsys.readouterr().err == "имя\\x1b[2J\n"
