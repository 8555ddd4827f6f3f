"""The options that say how to read samples."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from mcutool.options.preprocessing import (
    AUTOMATIC,
    AudioLength,
    Background,
    ChannelOrder,
    Decimal,
    Layout,
    Preprocessing,
    RawType,
    Resize,
    Values,
)
from mcutool.support.errors import UsageError


@Parameter(name="*", group="Reading inputs")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """The command line's spelling of `Preprocessing`.

    Parameters
    ----------
    values
        What the numbers in an array or a table are. Pixels go from 0 to 255.
    pixel_range
        The real values of black and white, such as 0,1 or -1,1 or 0,255.
    mean
        Subtracted from pixels in that range: one number, or 0.485,0.456,0.406.
    std
        Divides pixels after that.
    resize
        How an image gets the input's size.
    channel_order
        The order of colours that the model takes.
    layout
        Whether channels are last or first, if the shape does not tell.
    background
        What shows through transparent pixels, and fills padding.
    audio_length
        For a sound of another length: refuse it, cut or pad it, or make several samples.
    audio_peak
        The real value of a full-scale sound, such as 32768.
    decimal
        A table's decimal mark, if its numbers do not tell.
    header_rows
        How many rows of a table, not counting blank ones, are above its numbers.
    columns
        The columns of a table to read, such as 2-65 or ax,ay,az.
    raw_type
        The elements of a .bin file. By default they are the input's own.
    """

    values: Values | None = None
    pixel_range: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    mean: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    std: str | None = None
    resize: Resize = AUTOMATIC.resize
    channel_order: ChannelOrder = AUTOMATIC.channel_order
    layout: Layout | None = None
    background: Background = AUTOMATIC.background
    audio_length: AudioLength = AUTOMATIC.audio_length
    audio_peak: float | None = None
    decimal: Decimal | None = None
    header_rows: int | None = None
    columns: str | None = None
    raw_type: RawType | None = None

    def preprocessing(self) -> Preprocessing:
        parsed: dict[str, Any] = {
            "pixel_range": _numbers(self.pixel_range) or None,
            "mean": _numbers(self.mean),
            "std": _numbers(self.std),
            "columns": tuple(map(str.strip, self.columns.split(","))) if self.columns else (),
        }
        return Preprocessing(**(asdict(self) | parsed))


DEFAULT_READING = Reading()


def _numbers(text: str | None) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.strip("[]() ").replace("..", ",").split(","))) if text else ()
    except ValueError as error:
        raise UsageError(
            f"{text!r} is not a list of numbers.", "Write them with commas between, as in -1,1."
        ) from error
