"""Reads an image as a tensor's brightness values, with options that a `Preparation` completed."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mcutool.ir.graph import Array, Tensor
from mcutool.options.preprocessing import WHITE, Layout, Preprocessing, Resize
from mcutool.samples.notes import Notes
from mcutool.samples.shapes import essential, picture_layout
from mcutool.support import limits
from mcutool.support.errors import InputError

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_DEEP_WHITE = 0xFFFF
_FILTER = Image.Resampling.BILINEAR
_RESIZING: dict[Resize | None, str] = {
    "stretch": "stretched",
    "crop": "scaled and cropped",
    "pad": "scaled and padded",
}


def read_image(path: Path, tensor: Tensor, options: Preprocessing, notes: Notes) -> Array:
    """One sample, from 0 for black to 1 for white."""
    image = _open(path)
    layout, (height, width, channels) = _frame(image, path, tensor, options)
    order = "BGR" if options.channel_order == "bgr" else "RGB"
    colours = "grey" if channels == 1 else order + "A" * (channels - 3)
    notes.say(f"{tensor.name!r}: images are read as {width}x{height} {colours}, {layout.upper()}.")
    if image.has_transparency_data and channels != 4:
        notes.say(f"Transparent pixels show a {options.background} --background.")
    image, white = _in_mode(image, _MODES[channels], options)
    if image.size != (width, height):
        if options.resize == "never":
            raise InputError(
                f"{str(path)!r} is {image.width}x{image.height} pixels, "
                f"and {tensor.name!r} takes {width}x{height}.",
                "Resize it, or choose --resize stretch, crop or pad.",
            )
        notes.say(f"Images of other sizes are {_RESIZING[options.resize]}, bilinearly (--resize).")
        image = _resized(image, (width, height), white, options)
    pixels = np.atleast_3d(np.asarray(image, np.float64) / white)
    if pixels.shape[2] < channels:
        pixels = np.dstack([pixels, pixels, pixels, np.ones_like(pixels)][:channels])
    if order == "BGR" and channels > 1:
        pixels = pixels[..., [2, 1, 0, 3][:channels]]
    return (np.moveaxis(pixels, 2, 0) if layout == "nchw" else pixels).reshape(tensor.shape)


def picture_and_view(
    path: Path, tensor: Tensor, options: Preprocessing
) -> tuple[Image.Image, tuple[float, float, float, float]]:
    """The picture in RGB, and the left, top, width and height of what the tensor shows of it."""
    image = _open(path)
    _, (height, width, _) = _frame(image, path, tensor, options)
    across, down = image.width / width, image.height / height
    if options.resize in ("crop", "pad"):
        across = down = (min if options.resize == "crop" else max)(across, down)
    wide, high = width * across, height * down
    shown, white = _in_mode(image, "RGB", options)
    if white != WHITE:
        shown = shown.point(lambda level: level * (WHITE / white)).convert("RGB")
    return shown, ((image.width - wide) / 2, (image.height - high) / 2, wide, high)


def _open(path: Path) -> Image.Image:
    remedy = "Save it again as one PNG or JPEG picture."
    try:
        # Pillow warns only of sizes that are refused here.
        quietly = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
        with quietly, Image.open(path) as file:
            limits.PIXELS.check(file.width * file.height, repr(str(path)))
            # A camera's JPEG may carry a preview as a second frame.
            if getattr(file, "n_frames", 1) > 1 and file.format != "MPO":
                raise InputError(f"{str(path)!r} has several frames.", remedy)
            image = ImageOps.exif_transpose(file)
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the image {str(path)!r}: {error}.", remedy) from error
    is_wide = image.mode == "I" and (np.asarray(image) >> 16).any()
    if image.mode in ("F", "LAB") or is_wide:
        raise InputError(f"{str(path)!r} is not an 8-bit or 16-bit grey or RGB image.", remedy)
    return image


def _frame(
    image: Image.Image, path: Path, tensor: Tensor, options: Preprocessing
) -> tuple[Layout, tuple[int, int, int]]:
    if len(essential(tensor.shape)) > 1:
        return picture_layout(tensor, options.layout)
    # A flat input has no height or width to resize to.
    channels, rest = divmod(tensor.size, image.width * image.height)
    if rest or channels not in _MODES:
        raise InputError(
            f"{str(path)!r} is {image.width}x{image.height} pixels, "
            f"and {tensor.name!r} is a flat {tensor.describe()}.",
            f"Resize the image so that its pixels times its channels make {tensor.size}.",
        )
    return options.layout or "nhwc", (image.height, image.width, channels)


def _in_mode(image: Image.Image, mode: str, options: Preprocessing) -> tuple[Image.Image, int]:
    """The image and its value of white. 16-bit grey stays grey, as Pillow would clip it."""
    if image.mode.startswith("I"):
        levels = np.array(image, np.float32)
        if image.has_transparency_data:
            backdrop = _DEEP_WHITE * (options.background == "white")
            levels[levels == image.info["transparency"]] = backdrop
        return Image.fromarray(levels), _DEEP_WHITE
    if image.has_transparency_data and mode != "RGBA":
        under = Image.new("RGBA", image.size, options.background)
        image = Image.alpha_composite(under, image.convert("RGBA"))
    return image.convert(mode), WHITE


def _resized(
    image: Image.Image, size: tuple[int, int], white: int, options: Preprocessing
) -> Image.Image:
    if options.resize == "crop":
        return ImageOps.fit(image, size, _FILTER)
    if options.resize == "pad":
        fill = white * (options.background == "white") if image.mode == "F" else options.background
        return ImageOps.pad(image, size, _FILTER, fill)
    return image.resize(size, _FILTER)
