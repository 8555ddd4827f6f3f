"""Lays out what `run` found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mcutool.ir.graph import short_name
from mcutool.reports.text.layout import share_of

if TYPE_CHECKING:
    from mcutool.ir.graph.info import TensorInfo
    from mcutool.reports.evaluation import Evaluation


def values(tensors: Sequence[TensorInfo], result: Evaluation) -> Iterator[str]:
    import numpy as np

    for index, (tensor, arrays) in enumerate(zip(tensors, result.real_outputs, strict=True)):
        kind = f"{tensor.dtype}{list(tensor.shape)}{', as real values' if tensor.scales else ''}"
        yield f"out{index}  {short_name(tensor.name)}  {kind}"
        for name, array in zip(result.samples, arrays, strict=True):
            text = np.array2string(
                np.squeeze(array), max_line_width=100, formatter={"float_kind": "{:.6g}".format}
            )
            lines = text.split("\n")
            yield from [f"{name}  {text}"] if len(lines) == 1 else [name, *lines]


def summary(result: Evaluation) -> Iterator[str]:
    total = len(result.samples)
    for name, share in (("Accuracy", result.accuracy), ("Agreement", result.agreement)):
        if share is not None:
            yield f"{name}: {share_of(share, total)}"
    for index, difference in enumerate(result.largest_differences or ()):
        yield f"out{index} differs from what is expected by at most {difference:.6g}"
