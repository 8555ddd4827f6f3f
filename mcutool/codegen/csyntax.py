"""Spells names, types, numbers and comments in C."""

import enum
import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from mcutool.ir.graph import DType

_COMMENT_LIMIT = 160


def identifier(kind: type) -> str:
    """`ConvFloat` is `mcu_conv_float`, and `DType` is `mcu_dtype`."""
    return "mcu_" + re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", kind.__name__).lower()


def type_name(kind: type) -> str:
    return f"{identifier(kind)}_t"


def enumerator(member: enum.Enum) -> str:
    return f"{identifier(type(member)).upper()}_{member.name}"


def element_type(dtype: DType) -> str:
    bits = {DType.FLOAT16: "uint16_t", DType.BOOL: "uint8_t", DType.INT4: "uint8_t"}
    return {DType.FLOAT32: "float", DType.FLOAT64: "double", **bits}.get(dtype, f"{dtype}_t")


def scalar(value: Any) -> str:
    """An enumerator, a truth value or an integer."""
    if isinstance(value, enum.Enum):
        return enumerator(value)
    return str(value).lower() if isinstance(value, bool) else integer(int(value))


def initializer(items: Iterable[str]) -> str:
    return f"{{{', '.join(items)}}}"


def integer(value: int) -> str:
    # C has no negative literals, and the negation of these does not fit their type.
    return {-(2**31): "INT32_MIN", -(2**63): "INT64_MIN"}.get(value, str(value))


def real(value: float) -> str:
    """The shortest literal that reads back as the same float32."""
    single = np.float32(value)
    if math.isnan(single):
        return "MCU_NAN"
    if math.isinf(single):
        return "MCU_INFINITY" if single > 0 else "-MCU_INFINITY"
    return f"{single!s}f"


def string(text: str) -> str:
    """A literal of the text's UTF-8 bytes. None can end it, form a trigraph or open a comment."""
    escaped = re.sub(rb'[^ -~]|["\\?*]', lambda byte: b"\\%03o" % byte[0][0], text.encode())
    return f'"{escaped.decode()}"'


def comment(text: str) -> str:
    """Users' text, in any script, less what could end a comment, form a trigraph or hide code."""
    plain = "".join(c if c.isprintable() and c not in '*?\\"^`' else "_" for c in text)
    return plain if len(plain) <= _COMMENT_LIMIT else f"{plain[: _COMMENT_LIMIT - 3]}..."
