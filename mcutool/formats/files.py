"""Opens a model file, tells its format, and turns damage in it into an error for users."""

import contextlib
import mmap
import struct
from collections.abc import Iterator
from pathlib import Path

from mcutool.formats import compression, payload
from mcutool.formats.schema import Format
from mcutool.support import limits
from mcutool.support.errors import ModelError

Content = bytes | mmap.mmap | memoryview

_MAPPED_FROM_BYTES = 16 << 20
"""A smaller file is copied, since a mapped one is locked on Windows, and elsewhere would change the
loaded model if it were exported again."""
_EXPORT_AGAIN = "Copy or export the model again."
_CONVERT = "Give a .circle, .tflite or .onnx file, from Samsung ONE, TensorFlow or PyTorch."
_LOOK_ALIKES = {
    b"\x89HDF": "a Keras or HDF5 file",
    b"PK\x03\x04": "a zip archive, such as a Keras, PyTorch or NumPy file",
    b"\x1f\x8b": "a gzip archive",
    b"version https://git-lfs": "a Git LFS pointer (run `git lfs pull`)",
}
# What the flatbuffers library raises on following an offset out of the file.
_WILD_READS = (struct.error, IndexError, OverflowError, TypeError, ValueError)


class DamageError(Exception):
    """The file contradicts itself. The text completes "the model is damaged: ..."."""


def map_file(path: Path) -> Content:
    subject = repr(str(path))
    try:
        with path.open("rb") as file:
            if (size := path.stat().st_size) == 0:
                raise ModelError(f"{subject} is empty.", _EXPORT_AGAIN)
            limits.FILE_BYTES.check(size, subject)
            if size < _MAPPED_FROM_BYTES:
                return file.read()
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise ModelError(
            f"Cannot read the model {subject}: {error.strerror}.",
            "Check the path, and that it is a .circle, .tflite or .onnx file that you may read.",
        ) from error


@contextlib.contextmanager
def reporting_damage(content: Content, subject: str) -> Iterator[None]:
    try:
        yield
    except payload.NewerPayloadError as error:
        raise ModelError(
            f"{subject} is from a newer mcutool: {error}.",
            "Upgrade mcutool, or unsquash the model with the one that wrote it.",
        ) from error
    except (DamageError, payload.PayloadError, compression.CompressionError) as error:
        raise ModelError(f"{subject} is damaged: {error}.", _EXPORT_AGAIN) from error
    except _WILD_READS as error:
        raise ModelError(
            f"{subject} is truncated or damaged: its {len(content):,} bytes are not a whole model.",
            _EXPORT_AGAIN,
        ) from error


def identify(content: Content, subject: str) -> Format:
    for file_format in Format:
        if content[4:8] == file_format.value:
            return file_format
    for start, what in _LOOK_ALIKES.items():
        if content[: len(start)] == start:
            raise ModelError(f"{subject} is not a circle or tflite model, but {what}.", _CONVERT)
    raise ModelError(
        f"{subject} is not a circle or tflite model: bytes 4 to 7 are not CIR0 or TFL3.", _CONVERT
    )
