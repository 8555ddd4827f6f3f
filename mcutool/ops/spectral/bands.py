"""Products with a matrix that stores only the run of each row that is not zero."""

import numpy as np

from mcutool.ir.graph import Array, DType, Layer
from mcutool.ir.program import Context, Kernel, Struct
from mcutool.ir.program.struct import FloatTable, Input, Int32Table, Output
from mcutool.ops.arguments import declared_shape
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, maybe
from mcutool.ops.registry import operator


class Bands(Struct):
    count: int
    spans: Int32Table
    """The first column of each row's run, and the one after its last."""
    weights: FloatTable
    bias: FloatTable

    @classmethod
    def of(cls, matrix: Array, bias: Array | None) -> "Bands":
        used = [np.flatnonzero(row) for row in matrix]
        spans = np.array([(u[0], u[-1] + 1) if u.size else (0, 0) for u in used], np.int32)
        runs = [row[first:stop] for row, (first, stop) in zip(matrix, spans, strict=True)]
        weights = np.concatenate([[], *runs]).astype(np.float32)
        bias = np.zeros(len(matrix), np.float32) if bias is None else bias.ravel()
        return cls(count=len(matrix), spans=spans, weights=weights, bias=bias)

    @property
    def cycles(self) -> int:
        return 20 * self.count + 9 * self.weights.size

    def apply(self, rows: Array) -> Array:
        sums, done = np.zeros((len(rows), self.count), np.float32), 0
        for band, (first, stop) in enumerate(self.spans.tolist()):
            if stop > first:
                products = rows[:, first:stop] * self.weights[done : done + stop - first]
                sums[:, band] = np.add.accumulate(products, axis=1)[:, -1]
                done += stop - first
        return np.asarray(sums + self.bias)


NO_BANDS = Bands.of(np.zeros((0, 0)), None)


class BandProduct(Kernel):
    source = "kernels/bands.h"

    input: Input
    output: Output
    bands: Bands
    rows: int
    depth: int

    def plain_cycles(self) -> int:
        return self.rows * self.bands.cycles

    def simulate(self, context: Context) -> None:
        results = self.bands.apply(context.read(self.input).reshape(self.rows, self.depth))
        context.write(self.output, results.reshape(self.output.shape))


def bands_of(layer: Layer) -> Bands:
    """Of a FULLY_CONNECTED layer whose weights are constant."""
    bias = layer.optional_input(2)
    return Bands.of(layer.input(1).values(), bias.values() if bias else None)


@operator(
    "BAND_PRODUCT",
    forms=[Form((DType.FLOAT32, DType.FLOAT32, maybe(DType.FLOAT32)), DType.FLOAT32)],
    shapes=declared_shape,
    macs=lambda layer: layer.output.size * layer.input(1).shape[1],
    internal=True,
)
def lower_band_product(layer: Layer, emit: Emitter) -> None:
    """It has the inputs and options of FULLY_CONNECTED, and no activation."""
    source, depth = emit.view(layer.input(0)), layer.input(1).shape[1]
    result, rows = emit.view(layer.output), source.size // depth
    emit(BandProduct(input=source, output=result, bands=bands_of(layer), rows=rows, depth=depth))
