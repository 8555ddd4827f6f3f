"""The constant arrays of one model. Equal arrays are stored once."""

from dataclasses import dataclass

import numpy as np

from mcutool.codegen import csyntax
from mcutool.codegen.naming import Symbols
from mcutool.ir.graph import Array, DType
from mcutool.ir.program.buffers import WORD


@dataclass(frozen=True)
class Constant:
    symbol: str
    comment: str
    type: str
    count: int
    alignment: int
    lines: tuple[str, ...]


class ConstantPool:
    def __init__(self, prefix: str, symbols: Symbols) -> None:
        self._prefix, self._symbols = prefix, symbols
        self._constants: dict[tuple[DType, int, bytes], Constant] = {}
        self.nbytes = 0

    @property
    def constants(self) -> tuple[Constant, ...]:
        return tuple(self._constants.values())

    def symbol(
        self, data: Array, name: str, comment: str, alignment: int = WORD, over_read: int = 0
    ) -> str:
        """The array of `data` and `over_read` bytes or more after it. Its first use names it."""
        padding = max(-(-over_read // data.itemsize), 1 - data.size)
        values = np.pad(data.ravel(), (0, padding))
        alignment = max(alignment, data.itemsize, WORD)
        key = DType.of(values), alignment, values.tobytes()
        if key not in self._constants:
            self.nbytes += values.nbytes
            symbol = self._symbols.claim(self._prefix, name)
            self._constants[key] = constant_of(values, symbol, comment, alignment)
        return self._constants[key].symbol


def constant_of(values: Array, symbol: str, comment: str, alignment: int) -> Constant:
    kind = csyntax.element_type(DType.of(values))
    return Constant(symbol, csyntax.comment(comment), kind, values.size, alignment, _lines(values))


def _lines(values: Array) -> tuple[str, ...]:
    match DType.of(values):
        case DType.FLOAT32:
            literals = list(map(csyntax.real, values.tolist()))
        case DType.UINT32 | DType.UINT64 | DType.FLOAT16 | DType.BOOL:
            size = values.itemsize
            digits = values.view(f"u{size}").astype(f">u{size}").tobytes().hex(" ", size)
            literals = f"0x{digits}".replace(" ", " 0x").split()
        case _:
            literals = list(map(csyntax.integer, values.tolist()))
    # The count depends only on the type, so that a changed value changes one line of a diff.
    width = {1: 16, 2: 12, 4: 8 if values.dtype.kind != "f" else 5, 8: 4}[values.itemsize]
    return tuple(", ".join(literals[at : at + width]) for at in range(0, len(literals), width))
