"""The numbers and layouts of docs/protocol.md."""

import enum
import struct

from mcutool.codegen.runner import ID_BYTES
from mcutool.device.harness.frame import PACKET_BYTES

VERSION = 1
REPLY_FLAG = 0x80
SEQUENCES = 2**32


class Command(enum.IntEnum):
    HELLO = 1
    RESET = 2
    WRITE = 3
    INVOKE = 4
    READ = 5
    TIME_STEPS = 6
    TRACE = 7
    DEBUG = 8
    CHECK = 9
    PEEK = 10
    FINISH = 11
    STACK = 12
    STORE = 13
    LOAD = 14


class ReplyStatus(enum.IntEnum):
    DONE = 0
    RUNNING = 1
    NO_SESSION = 2
    BAD_REQUEST = 3
    BROKEN_GUARD = 4
    FAULT = 5


REQUEST_HEADER = struct.Struct("<BI")  # command, sequence
REPLY_HEADER = struct.Struct("<BIB")  # command with REPLY_FLAG, sequence, status
GREETING = struct.Struct(f"<B{ID_BYTES}s{ID_BYTES}sB")  # version, source id, build id, init status
FAULT = struct.Struct("<4I")  # instruction, cause, address, one more than the traced step
LOCATION = struct.Struct("<HI")  # tensor index, offset
BREAKPOINT = struct.Struct("<HIHBI")  # step, position, size with SAME_CALL, scale, digest
SAME_CALL = 0x8000
PEEK = struct.Struct("<IB")  # position, size
PART = struct.Struct("<II")  # a blob's size, offset
WORD = struct.Struct("<I")  # a step's number, or a count of cycles

WRITE_BYTES = PACKET_BYTES - REQUEST_HEADER.size - LOCATION.size
STORE_BYTES = PACKET_BYTES - REQUEST_HEADER.size - PART.size
READ_BYTES = PACKET_BYTES - REPLY_HEADER.size
BREAKPOINTS_AT_ONCE = (PACKET_BYTES - REQUEST_HEADER.size) // BREAKPOINT.size
