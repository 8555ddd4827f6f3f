"""The numbers and layouts of docs/protocol.md."""

import enum
import struct

from mcutool.harness.frame import PACKET_BYTES
from mcutool.toolchain.sources import BUILD_ID_BYTES

VERSION = 1
REPLY_FLAG = 0x80


class Command(enum.IntEnum):
    HELLO = 1
    RESET = 2
    WRITE = 3
    INVOKE = 4
    READ = 5
    TIME_STEPS = 6


class Status(enum.IntEnum):
    DONE = 0
    RUNNING = 1
    NO_SESSION = 2
    BAD_REQUEST = 3
    BROKEN_GUARD = 4


REQUEST_HEADER = struct.Struct("<BB")  # command, sequence
REPLY_HEADER = struct.Struct("<BBB")  # command with REPLY_FLAG, sequence, status
GREETING = struct.Struct(f"<B{BUILD_ID_BYTES}sB")  # version, build id, the model's init status
LOCATION = struct.Struct("<HI")  # tensor index, offset
WORD = struct.Struct("<I")  # a step's number, or a count of cycles

WRITE_BYTES = PACKET_BYTES - REQUEST_HEADER.size - LOCATION.size
READ_BYTES = PACKET_BYTES - REPLY_HEADER.size
