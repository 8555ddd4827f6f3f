"""Puts operands in the order that a kernel reads, and its results in the order of the layer."""

from dataclasses import dataclass, replace

from numpy.lib.stride_tricks import as_strided

from mcutool.graph import DType, Shape
from mcutool.graph.tensor import pack_int4
from mcutool.ops.copy import Copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.walk import Strides, Walk, broadcast_strides, dense_strides
from mcutool.program import View


@dataclass(frozen=True)
class Region:
    """Some elements of a view, in the order of a strided walk from the element `start`."""

    view: View
    shape: Shape
    strides: Strides
    start: int = 0

    @classmethod
    def transposed(cls, view: View, order: Shape) -> "Region":
        strides = dense_strides(view.shape)
        return cls(view, tuple(view.shape[a] for a in order), tuple(strides[a] for a in order))

    def read(self, emit: Emitter, role: str) -> View:
        """The elements as a dense array. Only those computed at run time cost a step."""
        if self._is_dense and self.view.dtype is not DType.INT4:
            return self.view.part(self.start, self.shape)
        if self.view.is_constant:
            return self._constant()
        dense = emit.temporary(role, self.view.dtype, self.shape)
        walk = Walk.of(self.shape, [self.strides, dense_strides(self.shape)])
        emit(replace(Copy.whole(self.view, dense), walk=walk, input_start=self.start))
        return dense

    def staging(self, emit: Emitter) -> View:
        """Where to make the elements as a dense array, for `write` to put in place."""
        if self._is_dense:
            return self.view.part(self.start, self.shape)
        return emit.temporary("staging", self.view.dtype, self.shape)

    def write(self, emit: Emitter, dense: View) -> None:
        """`dense` is repeated along the leading axes that it lacks."""
        if dense.buffer is not self.view.buffer:
            walk = Walk.of(
                self.shape, [broadcast_strides(dense.shape, len(self.shape)), self.strides]
            )
            emit(replace(Copy.whole(dense, self.view), walk=walk, output_start=self.start))

    @property
    def _is_dense(self) -> bool:
        axes = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return all(size == 1 or stride == dense for size, stride, dense in axes)

    def _constant(self) -> View:
        flat = self.view.values().ravel()
        steps = [stride * flat.itemsize for stride in self.strides]
        values = as_strided(flat[self.start :], self.shape, steps, writeable=False)
        data = pack_int4(values) if self.view.dtype is DType.INT4 else values
        stored = View.constant(self.view.buffer.name, data)
        return replace(stored, dtype=self.view.dtype, shape=self.shape)


def fill(emit: Emitter, result: View, pattern: View) -> None:
    """Repeats `pattern` all through `result`."""
    shape = result.size // pattern.size, pattern.size
    Region(result, shape, dense_strides(shape)).write(emit, pattern.reshape(shape[1:]))
