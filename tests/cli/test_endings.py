"""However a command ends, it leaves no program running and gives no traceback."""

import os
import select
import signal
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

import mcutool
from mcutool.device.toolchain import zig
from mcutool.device.toolchain.workspace import open_workspace
from mcutool.targets.board import load_board

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and named pipes")

MCUTOOL = [sys.executable, "-m", "mcutool"]
SECONDS = 60


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_compilers_own_child_ends_with_the_command(example, tmp_path, name, status):
    """The child holds a pipe open for as long as it lives."""
    alive, compiler, temporary = tmp_path / "alive", tmp_path / "cc", tmp_path / "tmp"
    os.mkfifo(alive)
    temporary.mkdir()
    compiler.write_text(
        f"#!/bin/sh\ncase $1 in -dumpmachine|--version) echo arm-none-eabi; exit;; esac\n"
        f'(echo; sleep {2 * SECONDS}) > "{alive}" &\nwait\n'
    )
    compiler.chmod(0o700)
    with (
        os.fdopen(os.open(alive, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe,
        subprocess.Popen(
            [*MCUTOOL, "build", example, "--board", "nrf52", "--cc", compiler],
            cwd=tmp_path,
            env={**os.environ, "TMPDIR": str(temporary)},
            stderr=subprocess.PIPE,
            # A shell has its background jobs ignore Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as command,
    ):
        assert select.select([pipe], [], [], SECONDS)[0]
        command.send_signal(signal.Signals[name])
        assert (command.wait(SECONDS), command.stderr.read()) == (status, b"")
        while select.select([pipe], [], [], SECONDS)[0] and pipe.read():
            pass
        assert pipe.read() == b""
    assert name == "SIGKILL" or not list(temporary.glob("mcutool-*"))


def test_a_closed_pipe_loses_neither_the_verdict_nor_the_files(example, tmp_path):
    model = mcutool.load(example)
    np.save(tmp_path / "x.npy", np.zeros(model.inputs[0].shape, model.inputs[0].dtype))
    np.save(tmp_path / "y.npy", np.full(model.outputs[0].shape, 99, model.outputs[0].dtype))
    reader, writer = os.pipe()
    os.close(reader)
    options = ["--board", "nrf52", "--on", "sim", "--input", "x.npy", "--expect", "y.npy"]
    with os.fdopen(writer, "wb") as closed:
        done = subprocess.run(
            [*MCUTOOL, "test", example, *options, "--junit", "j.xml"],
            cwd=tmp_path,
            stdout=closed,
            stderr=subprocess.PIPE,
        )
    assert (done.returncode, done.stderr) == (1, b"")
    assert (tmp_path / "j.xml").exists()


@pytest.mark.parametrize("closed", [1, 2])
def test_a_closed_stream_changes_neither_the_status_nor_the_other_stream(tmp_path, closed):
    done = subprocess.run(
        [*MCUTOOL, "inspect", tmp_path / "absent.circle"],
        capture_output=True,
        preexec_fn=lambda: os.close(closed),
    )
    assert (done.returncode, done.stdout) == (2, b"")
    assert done.stderr.startswith(b"error: Cannot read") == (closed == 1)


def test_an_interruption_while_the_command_line_loads_gives_no_traceback(tmp_path):
    (tmp_path / "cyclopts.py").write_text("raise KeyboardInterrupt")
    done = subprocess.run([*MCUTOOL, "boards"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


def test_a_compiler_that_fills_the_disk_is_no_bug(cli, example, tmp_path):
    compiler = tmp_path / "cc"
    compiler.write_text("#!/bin/sh\necho 'error: IO failure: No space left on device'; exit 1")
    compiler.chmod(0o700)
    status, _, error = cli("build", example, "--board", "nrf52", "--cc", compiler)
    assert (status, "Free some space" in error, "bug" in error) == (3, True, False)


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda b: b[:-9], lambda b: b[:12] + b"x" + b[13:]]
)
def test_a_damaged_cache_entry_is_rebuilt(tmp_path, monkeypatch, damage):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(zig, "_build_compiler_rt", build := mock.Mock(return_value=b"the object"))
    board = load_board("microbit")
    assert [zig.compiler_rt(board) for _ in range(2)] == [b"the object"] * 2
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [zig.compiler_rt(board) for _ in range(2)] == [b"the object"] * 2
    assert build.call_count == 2


def test_a_damaged_entry_of_the_compilers_own_cache_is_cleared(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    (tmp_path / "zig").mkdir()
    (tmp_path / "zig" / "lib.a").touch()
    script = 'if ls "$ZIG_GLOBAL_CACHE_DIR/lib.a" 2>/dev/null; then exit 1; fi; echo linked > out'
    with open_workspace({}) as workspace:
        workspace.run("sh", "-c", script)
        assert workspace.read("out") == b"linked\n"
