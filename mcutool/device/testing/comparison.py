"""Runs samples on a device beside the simulator."""

import logging
from collections.abc import Container, Iterator, Sequence

from mcutool.backend.plan import Plan
from mcutool.device import harness
from mcutool.device.inference import infer_on, outputs_of, stopped_on_device
from mcutool.device.target import Target
from mcutool.device.testing.layerwise import LayerChecker
from mcutool.device.testing.mismatches import Mismatch, compare_outputs
from mcutool.device.testing.verdict import Timing
from mcutool.device.toolchain import Firmware
from mcutool.ir.graph import Array, Layer
from mcutool.sim.executor import Executor
from mcutool.sim.stimulus import Sample
from mcutool.sim.trace import trace

_ORDINARY_SAMPLES = 2
"""The two invokes call the very same kernels, and sending an input takes most of a board's time.
The second sample shows that state is kept."""

_log = logging.getLogger("mcutool")


class DeviceComparison:
    def __init__(
        self, device: harness.Device, target: Target, plan: Plan, starts: Container[int]
    ) -> None:
        """`starts` has the numbers of the samples that start from fresh state."""
        self._starts = starts
        self._device, self._target, self._plan = device, target, plan
        self._checker = LayerChecker(plan)
        self._executor = Executor(plan)
        self._agreed: list[tuple[Sample, tuple[Array, ...]]] = []
        """The first few samples, for as long as they passed, with the simulator's outputs."""
        self.mismatches: list[Mismatch] = []
        self.layers_run: set[Layer] = set()
        self.timing: Timing | None = None
        self.stack_bytes: int | None = None

    @property
    def stack_bound_bytes(self) -> int | None:
        build = self._device.build
        if isinstance(build, Firmware) and build.inference_stack_bytes is not None:
            return build.stack_bytes
        return None

    def compare(self, number: int, sample: Sample) -> tuple[Array, ...] | None:
        """Compares each layer and output. Gives no outputs if a wrong layer stopped the model."""
        if number in self._starts:
            self._device.reset()
            self._executor.reset()
        expected = trace(self._executor, sample)
        self.layers_run.update(result.layer for result in expected.results)
        debugger = self._device.debug(_as_bytes(sample))
        if first := self._checker.first_mismatch(debugger, expected, number):
            self.mismatches.append(first)
        try:
            outputs = outputs_of(self._plan, self._device.finish())
        except harness.ModelStatusError as error:
            if not self.mismatches:
                raise stopped_on_device(error) from error
            if self.mismatches == [first]:
                _log.warning(f"Sample {number}: {stopped_on_device(error).cause}")
            return None
        ports = self._plan.program.outputs
        self.mismatches += compare_outputs(ports, outputs, expected.outputs, number, "output")
        if not self.mismatches and number < _ORDINARY_SAMPLES:
            self._agreed.append((sample, expected.outputs))
        return outputs

    def run_ordinary_invoke(self, is_update: bool = False) -> None:
        """Checks and measures the function that an application calls, from a fresh state."""
        if not self._agreed:
            return
        counts = list(self._repeat_agreed_samples())
        # The meter starts the image afresh, with the weights that are linked in.
        if counts or not is_update:
            self.timing = self._time(max(counts, default=None))

    def _repeat_agreed_samples(self) -> Iterator[int]:
        ports = self._plan.program.outputs
        for number, (sample, expected) in enumerate(self._agreed):
            if number in self._starts:
                self._device.reset()
            self._device.stack_use()
            answer = infer_on(self._device, self._plan, sample)
            if (used := self._device.stack_use()) is not None:
                self.stack_bytes = max(used, self.stack_bytes or 0)
            self.mismatches += compare_outputs(
                ports, answer.outputs, expected, number, "ordinary invoke"
            )
            if answer.cycles is not None:
                yield answer.cycles

    def _time(self, count: int | None) -> Timing | None:
        build = self._device.build
        if self._target.on == "board":
            cycles = count, _milliseconds(count, self._device.clock_hz)
            return None if count is None else Timing("measured", None, *cycles)
        if count is not None:
            return Timing("instructions", count, None, None)
        if not isinstance(build, Firmware) or build.board.emulator != "unicorn":
            return None
        tally = harness.meter_inference(build, _as_bytes(self._agreed[0][0]))
        if tally.cycles is None:
            return Timing("instructions", tally.instructions.total(), None, None)
        modelled = tally.cycles.total()
        milliseconds = _milliseconds(modelled, build.board.clock_hz)
        return Timing("modelled", tally.instructions.total(), modelled, milliseconds)


def _milliseconds(cycles: int | None, clock_hz: int | None) -> float | None:
    return 1000 * cycles / clock_hz if cycles is not None and clock_hz else None


def _as_bytes(sample: Sequence[Array]) -> list[bytes]:
    return [values.tobytes() for values in sample]
