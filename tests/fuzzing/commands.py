"""Takes a file through the commands. Each must work, or refuse it as exit status 2 does."""

import contextlib

import numpy as np

import mcutool
from mcutool.support.errors import McutoolError

SETTINGS = mcutool.Settings(max_iterations=20)
"""Damage can make a loop endless, which only this limit ends."""


@contextlib.contextmanager
def may_refuse():
    try:
        yield
    except McutoolError as error:
        if error.exit_status != 2:
            raise


def _sample(tensor):
    """Real values where the input is quantised, so that its scale is used too."""
    return np.full(tensor.shape, 0.5) if tensor.scales else np.ones(tensor.shape, tensor.dtype)


def try_commands(content, folder, cpu="cortex-m4", name="model.circle"):
    """Returns whether the model ran. `folder` must be empty."""
    path = folder / name
    path.write_bytes(content)
    with may_refuse():
        mcutool.convert(path, folder / "converted.tflite")
    with may_refuse():
        model = mcutool.load(path)
        with may_refuse():
            mcutool.inspect(model)
        with may_refuse():
            mcutool.split(model, folder / "parts", parts=2)
        compiled = mcutool.compile(model, cpu=cpu, settings=SETTINGS)
        compiled.generate(folder / "library")
        compiled.simulator().invoke(*map(_sample, compiled.inputs))
        return True
    return False
