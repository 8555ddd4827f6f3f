"""The integer LSTM, with each time step as one assembler function."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.dsp.matrix import (
    Rows,
    biases_of,
    is_constant,
    tile_steps,
    weights_of,
    widening,
)
from mcutool.backend.variants.dsp.short_sums import has_short_scale, short_scale, sums_fit_a_word
from mcutool.backend.variants.packing import interleave
from mcutool.ir.graph import Array, DType
from mcutool.ir.program import Variant, View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import (
    Fixed,
    Input,
    Int16Table,
    Output,
    Scratch,
    Typed,
    Updated,
    WordTable,
)
from mcutool.ops.recurrent.lstm_inputs import LstmSizes
from mcutool.ops.recurrent.lstm_integer import Lstm, LstmUpdate
from mcutool.ops.recurrent.matrix import Matrix
from mcutool.ops.sigmoid import Sigmoid
from mcutool.targets.cpu import Feature

_FEWEST_STEPS_IN_TWOS = 4
"""Shorter sequences gain too little to pay for the scratch."""


class LstmDsp(Variant[Lstm]):
    replaces = Lstm
    needs = Feature.DSP
    source = "kernels/dsp/lstm.h"

    input: Typed[Input]
    output: Output
    hidden: Updated
    cell: Updated
    sizes: LstmSizes
    packed: WordTable
    curve: Int16Table
    tile: Scratch
    """The widened inputs and hidden state, and then what a first step leaves for a second."""
    lanes: Fixed[int]
    """How many time steps' inputs are multiplied together."""
    widen_input: Fixed[Assembly]
    widen_hidden: Fixed[Assembly]
    make_step: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Lstm) -> int | None:
        if not _applies(kernel):
            return None
        sizes = kernel.sizes
        from_input = (14 if _lanes(sizes) == 1 else 10) * tile_steps(sizes.features)
        each_cell = from_input + 14 * tile_steps(sizes.cells) + 210
        return sizes.timeline.batches * sizes.timeline.steps * sizes.cells * each_cell

    @classmethod
    def of(cls, kernel: Lstm) -> Self:
        sizes, dtype, lanes = kernel.sizes, kernel.input.dtype, _lanes(kernel.sizes)
        from_input = [gate.from_input for gate in kernel.gates]
        from_hidden = [gate.from_hidden for gate in kernel.gates]
        zero_point, largest = kernel.update.hidden_zero_point, -dtype.limits[0]
        input_rows = Rows.of(_by_cell([*map(weights_of, from_input)]), dtype, largest)
        # The hidden state loses its zero point as it is widened, so its rows need no bias.
        hidden_weights = _by_cell([*map(weights_of, from_hidden)])
        hidden_biases = _by_cell([biases_of(matrix, sizes.cells) for matrix in from_hidden])
        assert np.array_equal(hidden_biases, -zero_point * hidden_weights.sum(axis=1))
        hidden_rows = Rows.of(hidden_weights, dtype, largest + abs(zero_point))
        biases = _by_cell([biases_of(matrix, sizes.cells) for matrix in from_input])

        arguments = (
            *(sizes.features, sizes.cells, dtype.nbytes(), lanes),
            *(int(input_rows.blended), int(hidden_rows.blended)),
            *(number for matrix in from_input + from_hidden for number in _scale(matrix, dtype)),
            *_update_arguments(kernel.update),
        )
        vectors = lanes * tile_steps(sizes.features) + tile_steps(sizes.cells)
        return cls(
            input=kernel.input,
            output=kernel.output,
            hidden=kernel.hidden,
            cell=kernel.cell,
            sizes=sizes,
            packed=interleave(*input_rows.biased(biases), hidden_rows.words),
            curve=_whole_curve(kernel.update.gate_curves),
            tile=View.allocate("tile", DType.UINT32, (vectors + (lanes - 1) * 2 * sizes.cells,)),
            lanes=lanes,
            widen_input=widening(sizes.features, dtype, lanes),
            widen_hidden=widening(sizes.cells, dtype, zero_point=zero_point),
            make_step=Assembly(
                "kernels/dsp/lstm.inc", "mcu_lstm_step", "mcu_lstm_step_t", arguments
            ),
        )


def _applies(kernel: Lstm) -> bool:
    matrices = [matrix for gate in kernel.gates for matrix in (gate.from_input, gate.from_hidden)]
    if not all(map(is_constant, matrices)):
        return False
    return kernel.input.dtype is DType.INT8 or (
        kernel.update.hidden_zero_point == 0
        and all(
            sums_fit_a_word(weights_of(matrix), biases_of(matrix, kernel.sizes.cells))
            and has_short_scale(matrix.scale.multiplier, matrix.scale.shift)
            for matrix in matrices
        )
    )


def _lanes(sizes: LstmSizes) -> int:
    return 2 if sizes.timeline.steps >= _FEWEST_STEPS_IN_TWOS else 1


def _by_cell(gates: Sequence[Array]) -> Array:
    """Interleaves the gates' rows."""
    return np.stack(gates, axis=1).reshape(-1, *gates[0].shape[1:])


def _scale(matrix: Matrix, dtype: DType) -> tuple[int, ...]:
    scale = matrix.scale.multiplier, matrix.scale.shift
    return scale if dtype is DType.INT8 else tuple(map(int, short_scale(*scale)))


def _update_arguments(update: LstmUpdate) -> tuple[int, ...]:
    """The arguments of the macro `mcu_lstm_update`."""
    return (
        *(update.admitted_scale.multiplier, update.admitted_scale.shift),
        *(update.cell_range.low, update.cell_range.high),
        *(update.cell_curves.multiplier, update.cell_curves.shift),
        *(update.hidden_scale.multiplier, update.hidden_scale.shift, update.hidden_zero_point),
    )


def _whole_curve(sigmoid: Sigmoid) -> NDArray[np.int16]:
    """The table less a half, mirrored for negative arguments, and with a flat piece at each end.

    So a lookup needs neither the argument's magnitude nor a test for the table's end.
    """
    upper = np.append(sigmoid.table, sigmoid.table[-1]).astype(np.int64) - 2**15
    return np.concatenate([-upper[:0:-1], upper]).astype(np.int16)
