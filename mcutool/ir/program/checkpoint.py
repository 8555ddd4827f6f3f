"""A checkpoint's bytes, as docs/formats.md lays them out.

They are also the live state of training, so saving one copies nothing.
"""

import struct
import zlib

from mcutool.support.errors import InputError

MAGIC = b"MCUT"
VERSION = 1
ID_BYTES = 8
HEADER = struct.Struct(f"<4sI{ID_BYTES}s")
"""The magic, the version and the model's id."""
CHECKSUM = struct.Struct("<I")


def sealed(state: bytes) -> bytes:
    """`state` with its last four bytes set to the checksum of the rest."""
    body = state[: -CHECKSUM.size]
    return body + CHECKSUM.pack(zlib.crc32(body))


def checked(given: bytes, header: bytes, nbytes: int) -> bytes:
    """The checkpoint with which `given` begins, if it is whole and has the same header."""
    if len(given) < HEADER.size + CHECKSUM.size or not given.startswith(MAGIC):
        raise InputError("This is not a checkpoint.", "Give the bytes that saving one returned.")
    _, version, model_id = HEADER.unpack_from(given)
    if version != VERSION:
        raise InputError(
            f"The checkpoint has version {version}, and this mcutool reads version {VERSION}.",
            "Use the mcutool that generated the code which saved it.",
        )
    if model_id != HEADER.unpack_from(header)[2]:
        raise InputError(
            "The checkpoint is of another model, or of other layers, optimiser or batch.",
            "Give the model and the training options with which it was saved.",
        )
    if len(given) < nbytes:
        raise InputError(
            f"The checkpoint is cut short, at {len(given):,} of {nbytes:,} bytes.",
            "Give all of it, or an earlier one.",
        )
    saved = given[:nbytes]
    if saved != sealed(saved):
        raise InputError("The checkpoint is damaged: its checksum is wrong.", "Use an earlier one.")
    return saved
