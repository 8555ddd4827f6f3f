"""What the command line says about itself."""

import re
import shlex
import subprocess
from importlib import metadata

import pytest

from mcutool.cli.commands import COMMANDS, app
from tests.helpers.needs import need_program

NAMES = [command.__name__.replace("_", "-") for command in COMMANDS]


@pytest.mark.parametrize("command", NAMES)
def test_help_has_an_example_that_parses(cli, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "200")
    status, out, _ = cli(command, "--help")
    examples = re.findall(r"`(mcutool [^`>]*)", app[command].help.partition("Example")[2])
    own = [example.strip() for example in examples if example.split()[1] == command]
    assert status == 0
    assert own
    for example in own:
        assert example in out
        function, _, _ = app.parse_args(shlex.split(example)[1:])
        assert function.__name__ == command.replace("-", "_")


@pytest.mark.parametrize("command", NAMES)
def test_every_option_is_explained(command):
    options = app[command].assemble_argument_collection(parse_docstring=True)
    assert [each.name for each in options if each.show and not each.parameter.help] == []


def test_version(cli):
    assert cli("--version")[:2] == (0, f"{metadata.version('mcutool')}\n")


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("ZSH", "ZSH_CUSTOM", "ZDOTDIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_a_completion_script_knows_every_command(cli, home, shell):
    assert cli("--install-completion", shell)[0] == 0
    (script,) = home.rglob("completions/*")
    assert [command for command in NAMES if command not in script.read_text()] == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ins", "inspect"), ("generate --ram", "--ram-budget"), ("test --on e", "emulator")],
)
def test_bash_completes(cli, home, typed, offered):
    assert cli("--install-completion", "bash")[0] == 0
    press_tab = f"""
        source ~/.bashrc
        COMP_WORDS=(mcutool {typed}) COMP_CWORD={len(typed.split())}
        $(complete -p mcutool | sed 's/.*-F //')
        echo "${{COMPREPLY[@]}}"
    """
    output = subprocess.check_output([need_program("bash"), "-c", press_tab], text=True)
    assert output.split() == [offered]


def test_a_home_that_cannot_be_written_gets_a_message(cli, home):
    (home / ".config").touch()
    status, _, error = cli("--install-completion", "fish")
    assert status == 2
    assert ".config" in error


@pytest.mark.parametrize(
    ("flag", "group", "field"),
    [("--no-flash", "connection", "flash"), ("--no-passes", "compilation", "passes")],
)
def test_a_negative_flag_turns_its_field_off(flag, group, field):
    _, bound, _ = app.parse_args(["run", "model.circle", flag])
    assert getattr(bound.arguments[group], field) is False
