"""Packets on a byte stream: the counterpart of firmware/runner/mcu_frame.c."""

import zlib

from cobs import cobs

WIRE_BYTES = 64
_CRC_BYTES = 4
_DELIMITER = b"\0"
PACKET_BYTES = WIRE_BYTES - 2 * len(_DELIMITER) - 1 - _CRC_BYTES  # COBS adds one byte.


def encode(packet: bytes) -> bytes:
    # The leading delimiter cuts off any noise that came before.
    return _DELIMITER + bytes(cobs.encode(packet + _crc(packet))) + _DELIMITER


class Decoder:
    """Finds the valid packets in a stream that arrives in pieces, and drops all else."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[bytes]:
        *frames, partial = (self._partial + data).split(_DELIMITER)
        self._partial = partial[:WIRE_BYTES]  # Any longer, and it is noise.
        return [packet for frame in frames if (packet := _decode(frame))]


def _decode(frame: bytes) -> bytes | None:
    try:
        checked: bytes = cobs.decode(frame)
    except cobs.DecodeError:
        return None
    packet, crc = checked[:-_CRC_BYTES], checked[-_CRC_BYTES:]
    return packet if crc == _crc(packet) else None


def _crc(packet: bytes) -> bytes:
    return zlib.crc32(packet).to_bytes(_CRC_BYTES, "little")
