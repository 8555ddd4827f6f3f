"""Runs a plan's generated C on arrays, where the harness knows only bytes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.codegen.generate import generate_library
from mcutool.codegen.runner import FIRMWARE_NAME
from mcutool.device import harness
from mcutool.device.toolchain.host import build_batch
from mcutool.ir.graph import Array
from mcutool.ir.program.status import Status
from mcutool.samples.collection import Samples
from mcutool.sim.executor import StoppedError, actual_part
from mcutool.support.errors import InferenceError


@dataclass(frozen=True)
class Answer:
    outputs: tuple[Array, ...]
    cycles: int | None


@dataclass(frozen=True)
class DeviceRuntime:
    """Gives a device the interface of the simulator."""

    device: harness.Device
    plan: Plan

    def reset(self) -> None:
        self.device.reset()

    def invoke(self, inputs: Sequence[Array]) -> tuple[Array, ...]:
        return infer_on(self.device, self.plan, inputs).outputs

    def save_checkpoint(self) -> bytes:
        return self.device.save_checkpoint()

    def restore_checkpoint(self, checkpoint: bytes) -> None:
        self.device.restore_checkpoint(checkpoint)


def infer_on(device: harness.Device, plan: Plan, inputs: Sequence[Array]) -> Answer:
    try:
        inference = device.infer([values.tobytes() for values in inputs])
    except harness.ModelStatusError as error:
        raise stopped_on_device(error) from error
    return Answer(outputs_of(plan, inference), inference.cycles)


def infer_on_host(plan: Plan, cc: str | None, samples: Samples) -> Iterator[tuple[Array, ...]]:
    """The outputs of each sample in turn. It is for models without users' C, which may print."""
    program = build_batch(generate_library(plan, FIRMWARE_NAME), cc)
    requests = (
        (number in samples.starts, [values.tobytes() for values in samples[number]])
        for number in range(len(samples))
    )
    try:
        for inference in harness.infer_in_batch(program, requests):
            yield outputs_of(plan, inference)
    except harness.ModelStatusError as error:
        raise stopped_on_device(error) from error


def stopped_on_device(error: harness.ModelStatusError) -> InferenceError:
    if (own := error.status - Status.USER_FUNCTION.value) >= 0:
        return InferenceError(
            f"The model stopped with status {error.status} in the generated C: "
            f"a C function of yours returned {own or 'a status outside 0 to 127'}.",
            "Check that function: it must return 0 when it succeeds.",
        )
    return StoppedError(Status(error.status), "the generated C")


def outputs_of(plan: Plan, inference: harness.Inference) -> tuple[Array, ...]:
    program = plan.program
    results = [
        np.frombuffer(data, view.dtype.numpy).reshape(view.shape)
        for data, view in zip(inference.outputs, program.results, strict=True)
    ]
    shapes = iter(results[len(program.outputs) :])
    return tuple(
        actual_part(values, next(shapes)) if port.extents else values
        for port, values in zip(program.outputs, results, strict=False)
    )
