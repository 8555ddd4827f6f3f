"""What the pytest fixture `board` gives."""

import contextlib
import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from mcutool.backend.plan import Plan
from mcutool.device import harness
from mcutool.device.connection import open_firmware
from mcutool.device.inference import infer_on
from mcutool.device.runtime import one_sample
from mcutool.device.target import Target
from mcutool.device.toolchain import Firmware
from mcutool.device.toolchain.firmware import firmware_for
from mcutool.frontend.model import Model, as_model, file_of, graph_of
from mcutool.ir.graph import Array
from mcutool.options.device import Where
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.sim.compare import differing
from mcutool.sim.executor import Executor
from mcutool.support.errors import InferenceError, UsageError
from mcutool.support.outputs import StrPath

Builds = dict[Hashable, tuple[Plan, Firmware]]


@dataclass(frozen=True)
class _Loaded:
    plan: Plan
    device: harness.Device
    simulator: Executor
    unsimulated: list[list[Array]] = field(default_factory=list)
    """Samples that the board's state has seen and the simulator's has not. Simulating is slow."""


class BoardUnderTest:
    """A board, real or emulated, for the length of one test. Get one from the `board` fixture."""

    def __init__(self, target: Target, builds: Builds, connection: contextlib.ExitStack) -> None:
        assert target.board is not None
        self.name: str = target.board.name
        self.on: Where = target.on
        """It is "board" only where a debug probe flashes a chip."""
        self.probe: str | None = target.probe
        self.cycles: int | None = None
        """Of the last inference, from the core's own counter. None unless hardware counted it."""
        self._target = target
        self._board = target.board
        self._builds = builds
        self._connection = connection
        self._loaded: _Loaded | None = None

    def load(self, model: Model | StrPath, *, settings: Settings = DEFAULTS) -> Model:
        """Builds the model's firmware and starts it with a clear state, in place of any other."""
        self._loaded = self.cycles = None
        self._connection.close()
        loaded = as_model(model, settings)
        key = (model if isinstance(model, Model) else _identity(loaded), repr(settings))
        # The key cannot tell whether a user's own code has changed.
        if key not in self._builds or settings.plugins or settings.sources:
            graph = graph_of(loaded)
            plan = self._target.compile(graph, settings)
            self._builds[key] = plan, firmware_for(plan, self._board, None)
        plan, firmware = self._builds[key]
        device = self._connection.enter_context(open_firmware(self._target, plan, firmware))
        self._loaded = _Loaded(plan, device, Executor(plan))
        return loaded

    def invoke(self, *inputs: ArrayLike) -> tuple[Array, ...]:
        """One inference, on an array for each input. Returns an array for each output."""
        loaded, self.cycles = self._require_model(), None
        sample = one_sample(inputs, loaded.plan)
        if loaded.plan.state_bytes:
            loaded.unsimulated.append([values.copy() for values in sample])
        answer = infer_on(loaded.device, loaded.plan, sample)
        self.cycles = answer.cycles if self.on == "board" else None
        return answer.outputs

    def check(self, *inputs: ArrayLike) -> tuple[Array, ...]:
        """As `invoke`, and fails the test unless the simulator gives the same outputs."""
        __tracebackhide__ = True
        loaded = self._require_model()
        while loaded.unsimulated:
            with contextlib.suppress(InferenceError):  # The board has reported it already.
                loaded.simulator.invoke(loaded.unsimulated.pop(0))
        actual = self.invoke(*inputs)
        loaded.unsimulated.clear()
        expected = loaded.simulator.invoke(one_sample(inputs, loaded.plan))
        for port, have, want in zip(loaded.plan.program.outputs, actual, expected, strict=True):
            if difference := _difference(have, want):
                place = "board" if self.on == "board" else "emulator"
                raise AssertionError(
                    f"{port.tensor.label} on the {self.name} {place} differs from the simulator: "
                    f"{difference}.\n`mcutool test` names the first layer that differs."
                )
        return actual

    def reset(self) -> None:
        """Clears recurrent state and variables."""
        loaded = self._require_model()
        loaded.device.reset()
        loaded.simulator.reset()
        loaded.unsimulated.clear()

    def _require_model(self) -> _Loaded:
        if self._loaded is None:
            raise UsageError("The board holds no model yet.", "Call board.load(MODEL) first.")
        return self._loaded


def _identity(model: Model) -> Hashable:
    """A test may write another model to the same path, or other weights beside an ONNX file."""
    file = file_of(model)
    assert file is not None
    contents = file.content, *(path.read_bytes() for path in file.side_files)
    return tuple(hashlib.sha256(each).digest() for each in contents)


def _difference(actual: Array, expected: Array) -> str | None:
    if actual.shape != expected.shape:
        return f"its shape is {list(actual.shape)}, not {list(expected.shape)}"
    wrong = np.argwhere(differing(actual, expected))
    if not len(wrong):
        return None
    first = tuple(wrong[0].tolist())
    return (
        f"{len(wrong):,} of {expected.size:,} values, "
        f"of which {list(first)} is {actual[first]}, not {expected[first]}"
    )
