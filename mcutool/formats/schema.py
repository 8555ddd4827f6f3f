"""Names and numbers from Samsung's circle bindings, which read tflite files too."""

import enum
from collections.abc import Mapping
from typing import Any

from circle_schema.v0_10 import circle

from mcutool.ir.graph import Array, DType


class Format(enum.Enum):
    """The value is the identifier in bytes 4 to 7 of a file."""

    CIRCLE = b"CIR0"
    TFLITE = b"TFL3"


def module(name: str) -> Any:
    """The generated module of a table or an enumeration."""
    return getattr(circle, name)


def table(name: str) -> Any:
    """A generated class. One whose name ends in T is the mutable form, for writing."""
    return getattr(module(name.removesuffix("T")), name)


def _codes(enumeration: str) -> Mapping[str, int]:
    return {name: code for name, code in vars(table(enumeration)).items() if name[0] != "_"}


OPERATOR_CODES = _codes("BuiltinOperator")
OPERATOR_NAMES = {code: name for name, code in OPERATOR_CODES.items()}
OPTIONS_CODES = _codes("BuiltinOptions")
OPTIONS_NAMES = {code: name for name, code in OPTIONS_CODES.items()}
DTYPE_CODES = {
    DType[name]: code for name, code in _codes("TensorType").items() if name in DType.__members__
}
TYPE_NAMES = {code: name for name, code in _codes("TensorType").items()}
_DTYPES = {code: dtype for dtype, code in DTYPE_CODES.items()}

EXACT_FLOATS = "mcutool_exact_floats"
"""The metadata entry that stands for `Graph.exact_floats`."""
PORT_METADATA = "TFLITE_METADATA"
"""The entry in which TensorFlow's metadata tools describe each input and output."""
RUNTIME_VERSION = "min_runtime_version"
"""The entry that says which LiteRT has all the model's operators."""
NUMBERED_METADATA = frozenset(
    {
        "OfflineMemoryAllocation",
        "COMPRESSION_METADATA",
        "CIRCLE_TRAINING",
        "ONE_source_table",
        "ONE_op_table",
        "ONE_execution_plan_table",
        "model_control_dependencies",
    }
)
"""Entries that refer to tensors or layers by number, which writing a graph does not preserve."""
TENSOR_STORAGE_SLOT = 10
"""A tensor's compression type in circle, and the number of an external buffer in tflite."""

EXTENDED_OPERATOR = 127
"""In an operator's one-byte code, this says that the real code is in the four-byte field."""


def operator_code(short: int, long: int) -> int:
    """Old files have only the one-byte code, where circle's own operators are negative."""
    return short if short < 0 else long or short


def dtype_of(code: int) -> DType:
    return _DTYPES.get(code, DType.UNKNOWN)


def numbers(vector: Array | int) -> list[Any]:
    """The bindings give 0 for a vector that is absent."""
    return [] if isinstance(vector, int) else list(vector.tolist())


def text(stored: bytes | None) -> str:
    return (stored or b"").decode(errors="replace")


def has_slot(stored: Any, slot: int) -> bool:
    """For a field that the bindings do not know, by its place in its table."""
    return bool(stored._tab.Offset(4 + 2 * slot))
