"""Spells names, types, numbers and comments in C."""

import enum
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mcutool.ir.graph import DType

_COLUMNS = 120
_LONG_LINE = re.compile(rf"^.{{{_COLUMNS + 1},}}", re.MULTILINE)
_UNBREAKABLE = re.compile(r'"[^"]*"|/\*.{,40}?\*/ ?')
"""Strings, and short comments with the argument that they name."""
_BREAKS = (" && ", " || ", ", ", " = ", " : ", " ", "(")
"""Where a line of code may end, best first."""
_INLINE_COLUMNS = 96
"""The longest nested initialiser that stays on one line."""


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


def designated(member: str, lines: Sequence[str], cast: str = "") -> list[str]:
    """The lines that initialise a member from `lines`, each of which ends with a comma."""
    inline = f".{member} = {cast}{{{' '.join(lines).removesuffix(',')}}},"
    if len(inline) <= _INLINE_COLUMNS:
        return [inline]
    return [f".{member} = {cast}{{", *(f"    {line}" for line in lines), "},"]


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
    return " ".join(string_pieces(text))


def string_pieces(text: str) -> list[str]:
    """Adjacent literals of UTF-8 bytes. No byte can end one, form a trigraph or open a comment."""
    data = text.encode(errors="replace")
    escaped = re.sub(rb'[^ -~]|["\\?*]', lambda byte: b"\\%03o" % byte[0][0], data).decode()
    # A piece ends after a space if it can, and never inside an escape.
    pieces = re.findall(r".{1,100}$|.{1,99} |.{1,97}(?<!\\)(?<!\\.)(?<!\\..)", escaped)
    return [f'"{piece}"' for piece in pieces or [""]]


def comment(text: str) -> str:
    """Users' text, in any script, less what could end a comment, form a trigraph or hide code."""
    return "".join(c if c.isprintable() and c not in '*?\\"^`' else "_" for c in text)


def wrap_long_lines(source: str) -> str:
    return _LONG_LINE.sub(lambda line: _wrap(line[0]), source)


def _wrap(line: str) -> str:
    code = line.lstrip()
    indent = line.removesuffix(code)
    if leader := {"/*": " * ", "* ": "* ", "//": "// "}.get(code[:2]):
        text = line.removesuffix(" */")
        width, hanging = _COLUMNS - len(" */"), indent + leader
        wrapped = textwrap.fill(text, width, subsequent_indent=hanging, break_on_hyphens=False)
        return wrapped + line.removeprefix(text)
    lines, indent = [], f"{indent}    "
    while len(line) > _COLUMNS:
        room = _UNBREAKABLE.sub(lambda part: "_" * len(part[0]), line)[: _COLUMNS - 2]
        ends = (room.rfind(each, len(indent) + 1) + len(each) for each in _BREAKS)
        if not (end := next((end for end in ends if end > len(indent) + 1), 0)):
            break
        lines.append(line[:end].rstrip())
        line = indent + line[end:]
    return (" \\\n" if code.startswith("#") else "\n").join([*lines, line])
