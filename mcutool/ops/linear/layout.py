"""Puts operands in the order that a kernel reads, and its results in the order of the layer."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from numpy.lib.stride_tricks import as_strided

from mcutool.ir.graph.storage import pack
from mcutool.ir.program import View
from mcutool.ops.copy import copy, densified
from mcutool.ops.emitter import Emitter
from mcutool.ops.strided import Strided


def arranged(emit: Emitter, source: Strided, role: str) -> View:
    """The elements of `source` as a dense array. A constant is rearranged in flash, at no cost."""
    if source.is_whole or not source.view.is_constant:
        return densified(emit, source, role)
    flat, dtype = source.view.values().ravel(), source.view.dtype
    steps = [stride * flat.itemsize for stride in source.strides]
    values = as_strided(flat[source.start :], source.shape, steps, writeable=False)
    data = pack(values, dtype)
    return replace(View.constant(source.view.buffer.name, data), dtype=dtype, shape=source.shape)


@contextlib.contextmanager
def staged(emit: Emitter, result: Strided) -> Iterator[View]:
    """A dense array for a kernel to write, which is then moved to `result` if it is elsewhere."""
    if result.is_whole:
        yield result.view
    else:
        dense = emit.temporary("staging", result.view.dtype, result.shape)
        yield dense
        copy(emit, Strided.of(dense), result)
