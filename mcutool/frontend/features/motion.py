"""Scaling and spectra for each axis of a motion sensor, from its int16 counts."""

from mcutool.frontend import framing
from mcutool.frontend.checked_builder import CheckedBuilder
from mcutool.frontend.features.presets import hann
from mcutool.frontend.features.stage import FeatureStage, with_number
from mcutool.frontend.types import indices, typed
from mcutool.ir.graph import Tensor
from mcutool.support.errors import UsageError


class ScaleStage(FeatureStage):
    """The input is [1, readings, axes], as a sensor delivers them."""

    def input_for(self, port: Tensor) -> Tensor:
        axes = max(len(self.features.scale), len(self.features.offset))
        if axes == 1:
            # There are more readings than axes.
            axes = min((size for size in port.shape if 1 < size < port.size), default=1)
        return self._input(port, port.size // axes, axes, port.size % axes)

    def input_like(self, shape: tuple[int, ...]) -> Tensor:
        if len(shape) != 2:
            raise UsageError(
                f"Readings cannot have the shape {list(shape)}.", "Give a row for each."
            )
        return typed("int16", (1, *shape))

    def _input(self, port: Tensor, readings: int, axes: int, rest: int) -> Tensor:
        if rest or not axes:
            raise UsageError(
                f"The model takes {port.describe()}, which these features cannot fill.",
                "Give the options with which it was trained.",
            )
        return self.input_like((readings, axes))

    def add(self, b: CheckedBuilder, signal: Tensor) -> Tensor:
        features, axes = self.features, signal.shape[-1]
        if not {len(features.scale), len(features.offset)} <= {1, axes}:
            raise UsageError(
                f"The sensor has {axes} axes.", "Give one scale and offset, or one for each axis."
            )
        b.begin(None, "scaled")
        counts = b.apply("CAST", signal, like=typed("float32"))
        x = with_number(b, "MUL", counts, features.scale)
        return b.named(with_number(b, "ADD", x, features.offset) if any(features.offset) else x)


class SpectraStage(ScaleStage):
    """The magnitudes of each axis under a Hann window: [1, axes, bins]."""

    def input_for(self, port: Tensor) -> Tensor:
        assert self.features.frame
        bins = (self.features.fft or self.features.frame) // 2 + 1
        return self._input(port, self.features.frame, *divmod(port.size, bins))

    def add(self, b: CheckedBuilder, signal: Tensor) -> Tensor:
        frame, fft = signal.shape[1], self.features.fft
        if frame != self.features.frame or (fft or frame) < frame:
            raise UsageError(
                f"There are {frame} readings, for a frame of {self.features.frame}.",
                "Give one frame of them, and a transform that is at least as long.",
            )
        scaled = super().add(b, signal)
        b.begin(None, "spectra")
        bins = framing.transform(
            b, b.apply("TRANSPOSE", scaled, indices((0, 2, 1))), hann(frame), fft or frame
        )
        return b.named(framing.part_of(b, "COMPLEX_ABS", bins))
