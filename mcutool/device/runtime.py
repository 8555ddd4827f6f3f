"""Runs samples in any of the four places, through one interface."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from mcutool.backend.plan import Plan
from mcutool.device.target import Target
from mcutool.ir.graph import Array, Tensor
from mcutool.ir.program import Boundary
from mcutool.samples.arrays import safe_keys, stack_samples
from mcutool.samples.collection import Samples
from mcutool.samples.reader import Reader
from mcutool.sim.executor import Executor
from mcutool.support.errors import InputError
from mcutool.support.progress import with_progress

Outputs = tuple[Array, ...]


class Runtime(Protocol):
    def reset(self) -> None: ...
    def invoke(self, inputs: Sequence[Array]) -> Outputs: ...
    def save_checkpoint(self) -> bytes: ...
    def restore_checkpoint(self, checkpoint: bytes, /) -> None: ...


@contextlib.contextmanager
def open_runtime(target: Target, plan: Plan) -> Iterator[Runtime]:
    """Builds and starts whatever the place needs."""
    if target.on == "sim":
        yield Executor(plan)
        return
    # The compilers' drivers and the emulator take long to import.
    from mcutool.device.connection import open_device
    from mcutool.device.inference import DeviceRuntime

    with open_device(target, plan) as device:
        yield DeviceRuntime(device, plan)


def run_samples(target: Target, plan: Plan, samples: Samples) -> Outputs:
    """An array for each output, whose first axis counts the samples."""
    if target.on == "host" and not plan.program.user_functions:
        from mcutool.device.inference import infer_on_host

        return _gather(infer_on_host(plan, target.cc, samples), len(samples))
    with open_runtime(target, plan) as runtime:
        return _gather(_run(runtime.invoke, runtime.reset, samples), len(samples))


def _run(
    invoke: Callable[[Sequence[Array]], Outputs], reset: Callable[[], None], samples: Samples
) -> Iterator[Outputs]:
    for number in range(len(samples)):
        if number in samples.starts:
            reset()
        yield invoke(samples[number])


def _gather(results: Iterator[Outputs], count: int) -> Outputs:
    rows = [row for _, row in zip(with_progress("Running", range(count)), results, strict=True)]
    return tuple(map(stack_samples, zip(*rows, strict=True)))


def trace_samples(plan: Plan, samples: Samples) -> tuple[Outputs, dict[str, Array]]:
    """The outputs and the layers. Each round of a loop counts as another layer."""
    executor = Executor(plan)
    records: list[dict[tuple[Tensor, int], Array]] = []

    def infer(inputs: Sequence[Array]) -> Outputs:
        pairs = zip(plan.program.inputs, inputs, strict=True)
        record = {(port.tensor, 1): values for port, values in pairs}
        runs = Counter(tensor for tensor, _ in record)
        records.append(record)

        def observe(boundary: Boundary) -> None:
            for port in boundary.ports if boundary.is_end else ():
                runs[port.tensor] += 1
                record[port.tensor, runs[port.tensor]] = executor.value_of(port)

        return executor.invoke(inputs, observe)

    outputs = _gather(_run(infer, executor.reset, samples), len(samples))
    keys = list(dict.fromkeys(key for record in records for key in record))
    names = safe_keys(tensor.name for tensor, _ in keys)
    arrays = (_with_gaps([record.get(key) for record in records]) for key in keys)
    return outputs, dict(zip(names, arrays, strict=True))


def _with_gaps(arrays: Sequence[Array | None]) -> Array:
    """A sample that took another branch gets an empty array."""
    present = [np.asarray(array) for array in arrays if array is not None]
    if len(present) == len(arrays):
        return stack_samples(present)
    empty = np.empty((0,) * max(present[0].ndim, 1), present[0].dtype)
    return stack_samples([empty if array is None else np.atleast_1d(array) for array in arrays])


def one_sample(inputs: Sequence[ArrayLike], plan: Plan) -> Sequence[Array]:
    samples = Reader(plan.program.input_tensors).from_arrays(inputs)
    if len(samples) > 1:
        raise InputError(
            f"invoke takes one sample, not {len(samples)}.", "Use mcutool.run for several."
        )
    return samples[0]
