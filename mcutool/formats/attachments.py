"""Labels and the like, which TensorFlow's metadata tools append to a model as a zip archive."""

import io
import struct
import zipfile
import zlib
from collections.abc import Mapping

from mcutool.support import limits
from mcutool.support.errors import ModelError

_END_RECORD, _END_RECORD_REACH = b"PK\5\6", 22 + 0xFFFF
"""It starts within so many bytes of an archive's end."""
# What zipfile and its decompressors raise on a damaged archive.
_ARCHIVE_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)


def read_attachments(content: memoryview, subject: str) -> dict[str, bytes]:
    if _END_RECORD not in bytes(content[-_END_RECORD_REACH:]):
        return {}
    try:
        try:
            archive = zipfile.ZipFile(io.BytesIO(content[-limits.ATTACHED_BYTES.most :]))
        except zipfile.BadZipFile:
            return {}
        with archive:
            entries = archive.infolist()
            limits.ATTACHED_BYTES.check(sum(entry.file_size for entry in entries), subject)
            return {entry.filename: archive.read(entry) for entry in entries}
    except _ARCHIVE_FAULTS as error:
        raise ModelError(
            f"{subject} has files attached that cannot be read: {error}.",
            "Copy or export the model again.",
        ) from error


def with_attachments(content: bytes, files: Mapping[str, bytes]) -> bytes:
    """They are stored unpacked, as TensorFlow's readers need, and with no date."""
    if not files:
        return content
    result = io.BytesIO(content)
    with zipfile.ZipFile(result, "a") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return result.getvalue()
