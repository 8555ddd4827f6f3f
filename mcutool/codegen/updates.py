"""The part of an updatable library that loads blobs, and the blob that it starts with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcutool.codegen import csyntax
from mcutool.codegen.blob import HEADER
from mcutool.codegen.constants import Constant, constant_of
from mcutool.codegen.layout import BlobLayout
from mcutool.codegen.ports import Side
from mcutool.codegen.resets import Reset
from mcutool.codegen.steps import StepTable
from mcutool.ir.program.buffers import WORD


@dataclass(frozen=True)
class BlobEntry:
    layout: BlobLayout
    content: bytes
    alignment: int
    symbol: str
    bounds: tuple[dict[str, str], ...]
    header: str
    """The initialiser of the words that every blob starts with."""

    @property
    def constant(self) -> Constant:
        comment = "The blob that the model starts with. Nothing else depends on what was learned"
        values = np.frombuffer(self.content, np.uint32)
        return constant_of(values, self.symbol, comment, self.alignment)


def blob_entry(
    table: StepTable, sides: Sequence[Side], resets: Sequence[Reset]
) -> BlobEntry | None:
    """Once all of the model's values have their places."""
    if (blob := table.learned) is None:
        return None
    ports = [(p.comment, p.address, p.blob_offsets) for side in sides for p in side.ports]
    layout = BlobLayout.of(table, (ports, [replace(each, value=0) for each in resets]))
    content = blob.sealed(bytes.fromhex(layout.id))
    words = np.frombuffer(content[: HEADER.size - WORD], np.uint32)
    bounds = dict.fromkeys(blob.bounds)
    return BlobEntry(
        layout=layout,
        content=content,
        alignment=blob.alignment,
        symbol=f"mcu{table.tag}_initial_weights",
        bounds=tuple({k: csyntax.integer(v) for k, v in vars(each).items()} for each in bounds),
        header=csyntax.initializer(f"{word:#010x}u" for word in words),
    )
