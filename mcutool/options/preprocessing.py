"""How files and arrays become a model's inputs."""

import math
from dataclasses import dataclass
from typing import Literal

from mcutool.options.checks import require_choice, require_list
from mcutool.support.errors import UsageError

Values = Literal["real", "quantized", "pixels"]
Resize = Literal["stretch", "crop", "pad", "never"]
ChannelOrder = Literal["rgb", "bgr"]
Layout = Literal["nhwc", "nchw"]
Background = Literal["white", "black"]
AudioLength = Literal["exact", "fit", "split"]
Decimal = Literal["point", "comma"]
RawType = Literal["int8", "uint8", "int16", "int32", "float32", "float64"]

WHITE = 255
_CHOICES = {
    "values": Values,
    "resize": Resize,
    "channel_order": ChannelOrder,
    "layout": Layout,
    "background": Background,
    "audio_length": AudioLength,
    "decimal": Decimal,
    "raw_type": RawType,
}


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """Options for reading samples. What is left as None follows from the file and the model."""

    values: Values | None = None
    """What the numbers in an array or a table are. Pixels go from 0 to 255."""
    pixel_range: tuple[float, float] | None = None
    """The real values of black and white, such as 0,1 or -1,1 or 0,255."""
    mean: tuple[float, ...] = ()
    """Subtracted from pixels once they are in their range: one number, or one for each channel."""
    std: tuple[float, ...] = ()
    """Divides pixels after that."""
    resize: Resize | None = None
    """How an image gets the input's size. Unless the model says, it is stretched."""
    channel_order: ChannelOrder | None = None
    """The order of colours that the model takes. Unless the model says, it is RGB."""
    layout: Layout | None = None
    """Whether channels are last or first, if the shape does not tell."""
    background: Background | None = None
    """What shows through transparent pixels, and fills padding. Unless the model says, white."""
    window_step: int | None = None
    """The rows, or frames of sound, from one window of a long recording to the next."""
    sample_rate: int | None = None
    """The rate in Hz that the model takes. Sounds are resampled to it."""
    audio_length: AudioLength | None = None
    """For a sound of another length: refuse it, cut or pad it, or make several samples."""
    audio_peak: float | None = None
    """The real value of a full-scale sound, such as 32768."""
    decimal: Decimal | None = None
    """A table's decimal mark, if its numbers do not tell."""
    header_rows: int | None = None
    """How many rows of a table, not counting blank ones, are above its numbers."""
    columns: tuple[str, ...] = ()
    """The columns of a table to read: headings, numbers from 1, or ranges such as 2-65."""
    raw_type: RawType | None = None
    """The elements of a .bin file. By default they are the input's own."""

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) is not None:
                require_choice(name, given, choices)
        for name in ("mean", "std", "columns"):
            require_list(name, getattr(self, name))
        ends = self.pixel_range
        if ends is not None and (len(ends) != 2 or ends[0] == ends[1]):
            raise UsageError(
                f"{list(ends)} is not a pixel range.", "Give black and white, such as 0,1 or -1,1."
            )
        scales = (*self.std, *(() if self.audio_peak is None else (self.audio_peak,)))
        numbers = (*(ends or ()), *self.mean, *scales)
        if not all(map(math.isfinite, numbers)) or min(scales, default=1) <= 0:
            raise UsageError(
                "A pixel range, mean, deviation or audio peak is out of bounds.",
                "Give finite numbers, and keep --std and --audio-peak above 0.",
            )
        if self.header_rows is not None and self.header_rows < 0:
            raise UsageError("The count of header rows is negative.", "Give 0 or more.")
        if any(each is not None and each < 1 for each in (self.window_step, self.sample_rate)):
            raise UsageError("A window's step or a sample rate is too low.", "Give 1 or more.")
        if not ends and max((*self.mean, *self.std), default=0) > 1:
            raise UsageError(
                "A mean or deviation above 1 is unusual for pixels from 0 to 1.",
                "Add the range that it applies to, such as --pixel-range 0,255.",
            )

    @property
    def scales_pixels(self) -> bool:
        """Whether it says which real values pixels have."""
        return bool(self.pixel_range or self.mean or self.std)


AUTOMATIC = Preprocessing()
