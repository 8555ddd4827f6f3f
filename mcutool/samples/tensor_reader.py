"""Reads one tensor's samples, from arrays and from every kind of file that holds one tensor."""

from dataclasses import replace
from pathlib import Path

from mcutool.ir.graph import Array
from mcutool.samples.arrays import read_raw
from mcutool.samples.collection import Samples, side_by_side
from mcutool.samples.converter import Converter
from mcutool.samples.files import FileKind, kind_of
from mcutool.samples.notes import Notes
from mcutool.samples.recordings import Hop, Windows, windows_by_columns
from mcutool.samples.remembered import Preparation
from mcutool.samples.shapes import holds_samples, stack
from mcutool.samples.tables import read_table
from mcutool.support.errors import InputError


class TensorReader:
    """Holds later files to the sample rate and the headings of the first."""

    def __init__(
        self,
        converter: Converter,
        notes: Notes,
        hop: Hop | None,
        headings: tuple[str, ...],
        is_input: bool,
    ) -> None:
        """`headings` are those that the model remembers."""
        self.tensor, self._options = converter.tensor, converter.options
        self._converter, self._notes, self._hop, self._is_input = converter, notes, hop, is_input
        self._rate, self._rate_source = self._options.sample_rate, ""
        self._headings, self._headings_source = list(headings), "the model's own table"

    def preparation(self) -> Preparation:
        """How the samples so far were read."""
        is_float_sound = self._rate and self.tensor.dtype.is_float
        peak = self._options.audio_peak or (1 if is_float_sound else None)
        options, whole_numbers = (
            replace(self._options, audio_peak=peak),
            self._converter.whole_numbers,
        )
        return Preparation(options, self._rate, whole_numbers, tuple(self._headings))

    def from_array(self, array: Array, source: str) -> Samples:
        """An array is a recording only where windows were asked for, and it is not samples."""
        if array.ndim in (1, 2) and not holds_samples(array, self.tensor):
            rows = array[:, None] if array.ndim == 1 else array
            if (log := self._windows().get(rows.shape[1])) and log.is_asked_for:
                return self._cut(rows, log, source)
        return self._numbers(array, source)

    def from_file(self, path: Path) -> Samples:
        """Of any kind but NumPy's, which may hold several tensors."""
        source = repr(str(path))
        match kind_of(path):
            case FileKind.IMAGE:
                return self._image(path, source)
            case FileKind.AUDIO:
                return self._sound(path, source)
            case FileKind.TABLE:
                return self._table(path, source)
        return self.from_array(read_raw(path, self.tensor, self._options, self._notes), source)

    def _windows(self) -> dict[int, Windows]:
        return windows_by_columns(self.tensor, self._options, self._hop)

    def _image(self, path: Path, source: str) -> Samples:
        from mcutool.samples.images import read_image  # Most runs do not need its library.

        brightness = read_image(path, self.tensor, self._options, self._notes)
        return Samples((self._converter.pixels(brightness, source)[None],), is_single=True)

    def _sound(self, path: Path, source: str) -> Samples:
        from mcutool.samples.audio import read_audio  # Likewise.

        sound, rate = read_audio(path, self.tensor, self._options, self._notes, self._windows())
        if self._rate is None:
            self._rate, self._rate_source = rate, source
        if rate != self._rate:
            raise InputError(
                f"{source} is at {rate:,} Hz, and {self._rate_source} at {self._rate:,} Hz.",
                "Give the rate that the model was trained on, as in --sample-rate 16000.",
            )
        clips = stack(self._converter.real(sound, source), self.tensor, source)
        return Samples((clips,), sound.shape == self.tensor.shape, is_recording=True)

    def _table(self, path: Path, source: str) -> Samples:
        tensor = self.tensor
        logs = {
            n: each for n, each in self._windows().items() if self._is_input and each.suits_a_log
        }
        rows, headings = read_table(path, tensor, self._options, self._notes, logs)
        if headings:
            rows = self._in_first_order(rows, headings, source)
        if log := logs.get(rows.shape[1]):
            return self._cut(rows, log, source)
        shape = tensor.shape if rows.size == tensor.size else (-1, *tensor.shape)
        return self._numbers(rows.reshape(shape), source)

    def _in_first_order(self, rows: Array, headings: list[str], source: str) -> Array:
        """A table's columns, in the order of the first table that had headings."""
        if not self._headings:
            self._headings, self._headings_source = headings, source
        first = self._headings
        if headings == first:
            return rows
        if sorted(headings) != sorted(set(first)) or len(headings) != len(first):
            raise InputError(
                f"{source} has the columns {headings[:8]}, "
                f"and {self._headings_source} has {first[:8]}.",
                "Give them the same headings, or take columns by number, as in --columns 1-3.",
            )
        return rows[:, [headings.index(heading) for heading in first]]

    def _cut(self, rows: Array, log: Windows, source: str) -> Samples:
        windows, spans = log.cut(rows, source), log.spans(len(rows))
        if len(rows) > log.length:
            self._notes.say(
                f"A log is cut into windows of {log.seen:,} rows, one every {log.step:,} "
                f"({'--hop' if self._hop else '--window-step'})."
            )
        if spans[-1].stop < len(rows):
            spare = len(rows) - spans[-1].stop
            self._notes.say(
                f"The last {spare:,} rows of {source} fill no window, and are left out."
            )
        samples = self._numbers(windows[0] if len(windows) == 1 else windows, source)
        return replace(samples, spans=spans, rows=len(rows), is_recording=True)

    def _numbers(self, array: Array, source: str) -> Samples:
        tensor = self.tensor
        if array.dtype.kind not in "biuf":
            raise InputError(
                f"{tensor.name!r} is {tensor.dtype}, "
                f"which cannot hold the given {array.dtype} values in {source}.",
                "Give numbers.",
            )
        converted = self._converter.numbers(stack(array, tensor, source), source)
        is_single = array.ndim <= tensor.rank and array.size == tensor.size
        return side_by_side([Samples((converted,), is_single)])  # It refuses an empty array.
