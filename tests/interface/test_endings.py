"""However a command ends, it leaves no program running and gives no traceback."""

import os
import select
import signal
import subprocess
import sys

import numpy as np
import pytest

import mcutool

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
