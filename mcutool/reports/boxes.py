"""What a detector found, as data, as text and on its picture."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from mcutool.support.outputs import printable

_COLOURS = ("#ffd60a", "#4cc9f0", "#ff8fa3", "#80ed99", "#ffa94d", "#d0bfff")
_LEAST_SIDE = 480
"""Smaller pictures are enlarged, so that the labels can be read."""
_LONGEST_LABEL = 48


@dataclass(frozen=True)
class Detection:
    """A box. Its sides are in the pixels of the picture, and may lie outside it."""

    index: int
    """The number of its class."""
    label: str
    score: float
    left: float
    top: float
    right: float
    bottom: float

    @property
    def caption(self) -> str:
        return f"{printable(self.label[:_LONGEST_LABEL])} {self.score:.2f}"

    def __str__(self) -> str:
        corners = f"({self.left:.0f}, {self.top:.0f}) to ({self.right:.0f}, {self.bottom:.0f})"
        return f"{self.caption}: {corners}"


def drawn(picture: Image.Image, detections: Sequence[Detection]) -> bytes:
    """A PNG file. The best box is on top."""
    zoom = -(-_LEAST_SIDE // max(picture.size))
    width, height = picture.width * zoom, picture.height * zoom
    canvas = picture.resize((width, height), Image.Resampling.NEAREST)
    pen, line = ImageDraw.Draw(canvas), max(width, height) // 200
    font = ImageFont.load_default(7 * line)
    for each in sorted(detections, key=lambda each: each.score):
        left, right = sorted(min(max(x * zoom, 0), width - 1) for x in (each.left, each.right))
        top, bottom = sorted(min(max(y * zoom, 0), height - 1) for y in (each.top, each.bottom))
        colour, corner = _COLOURS[each.index % len(_COLOURS)], (left + line, top + line)
        pen.rectangle((left, top, right, bottom), outline=colour, width=line)
        pen.rectangle((left, top, *pen.textbbox(corner, each.caption, font)[2:]), colour)
        pen.text(corner, each.caption, "black", font)
    file, marks = io.BytesIO(), PngImagePlugin.PngInfo()
    marks.add_text("Software", "mcutool")
    canvas.save(file, "PNG", pnginfo=marks)
    return file.getvalue()
