"""Int8 SVDF, with int8 or int16 state."""

from typing import Self

import numpy as np

from mcutool.backend.variants.dsp.matrix import (
    ROWS_AT_ONCE,
    Rows,
    biases_of,
    is_constant,
    tile_steps,
    weights_of,
    widening,
)
from mcutool.backend.variants.packing import bytes_to_words, interleave
from mcutool.ir.graph import DType
from mcutool.ir.program import Variant, View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output, Scratch, Updated, WordTable
from mcutool.ops.recurrent.svdf import Svdf, SvdfSizes
from mcutool.targets.cpu import Feature

_MACROS = "kernels/dsp/svdf.inc"


class SvdfDsp(Variant[Svdf]):
    replaces = Svdf
    needs = Feature.DSP
    source = "kernels/dsp/svdf.h"

    input: Input
    output: Output
    state: Updated
    sizes: SvdfSizes
    state_bytes: int
    """The size of one batch's state."""
    feature_packed: WordTable
    time_packed: WordTable
    tile: Scratch
    widen: Fixed[Assembly]
    features: Fixed[Assembly]
    time: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Svdf) -> int | None:
        if not (is_constant(kernel.feature) and is_constant(kernel.time)):
            return None
        sizes = kernel.sizes
        filters = sizes.units * sizes.rank
        features = -(-filters // ROWS_AT_ONCE) * (14 * tile_steps(sizes.features) + 55)
        return sizes.batches * (features + filters * (4 * sizes.memory + 8) + 18 * sizes.units)

    @classmethod
    def of(cls, kernel: Svdf) -> Self:
        sizes, feature, time = kernel.sizes, kernel.feature, kernel.time
        filters, element_bytes = sizes.units * sizes.rank, kernel.state.dtype.nbytes()
        rows = Rows.of(weights_of(feature), DType.INT8, largest_input=128)
        time_words = bytes_to_words(np.ascontiguousarray(time.weights.values()).view(np.uint8))
        feature_arguments = (
            *(sizes.features, filters, sizes.memory, element_bytes, int(rows.blended)),
            *(feature.scale.multiplier, feature.scale.shift, kernel.state_zero_point),
        )
        time_arguments = (
            *(sizes.units, sizes.rank, sizes.memory, element_bytes),
            *(time.scale.multiplier, time.scale.shift, kernel.output_zero_point),
        )
        return cls(
            input=kernel.input,
            output=kernel.output,
            state=kernel.state,
            sizes=sizes,
            state_bytes=filters * sizes.memory * element_bytes,
            feature_packed=interleave(*rows.biased(biases_of(feature, filters))),
            time_packed=interleave(
                biases_of(time, sizes.units), time_words.reshape(sizes.units, -1)
            ),
            tile=View.allocate("tile", DType.UINT32, (tile_steps(sizes.features),)),
            widen=widening(sizes.features, DType.INT8),
            features=Assembly(
                _MACROS, "mcu_svdf_features", "mcu_svdf_features_t", feature_arguments
            ),
            time=Assembly(_MACROS, "mcu_svdf_time", "mcu_svdf_time_t", time_arguments),
        )
