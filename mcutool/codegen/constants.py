"""The constant arrays of one model. Equal arrays are stored once."""

from dataclasses import dataclass

import numpy as np

from mcutool.codegen import csyntax
from mcutool.ir.graph import Array, DType
from mcutool.ir.program.buffers import WORD

_BYTES_PER_LINE = 16


@dataclass(frozen=True)
class Constant:
    symbol: str
    comment: str
    type: str
    count: int
    alignment: int
    lines: tuple[str, ...]


class ConstantPool:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._constants: dict[tuple[DType, int, bytes], Constant] = {}
        self.nbytes = 0

    @property
    def constants(self) -> tuple[Constant, ...]:
        return tuple(self._constants.values())

    def symbol(self, data: Array, name: str, alignment: int = WORD, over_read: int = 0) -> str:
        """The array that holds `data`, followed by `over_read` bytes or more."""
        padding = max(-(-over_read // data.itemsize), 1 - data.size)
        values = np.pad(data.ravel(), (0, padding))
        alignment = max(alignment, data.itemsize, WORD)
        key = DType.of(values), alignment, values.tobytes()
        if key not in self._constants:
            self.nbytes += values.nbytes
            self._constants[key] = Constant(
                f"{self._prefix}_{len(self._constants)}",
                csyntax.comment(name),
                csyntax.element_type(DType.of(values)),
                values.size,
                alignment,
                _lines(values),
            )
        return self._constants[key].symbol


def _lines(values: Array) -> tuple[str, ...]:
    match DType.of(values):
        case DType.FLOAT32:
            literals = list(map(csyntax.real, values.tolist()))
        case DType.UINT32 | DType.FLOAT16 | DType.BOOL:
            size = values.itemsize
            digits = values.view(f"u{size}").astype(f">u{size}").tobytes().hex(" ", size)
            literals = f"0x{digits}".replace(" ", " 0x").split()
        case _:
            literals = list(map(csyntax.integer, values.tolist()))
    width = max(_BYTES_PER_LINE // values.itemsize, 6)
    return tuple(", ".join(literals[at : at + width]) for at in range(0, len(literals), width))
