"""Every way to tile a convolution, whichever the cost model would choose."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from mcutool.backend.variants.dsp.conv import ConvDsp, LeanConvDsp, TiledConv
from mcutool.backend.variants.dsp.tiling import Tiling
from mcutool.ir.graph.options import Padding
from mcutool.ops.window import Axis
from tests.backend.variants.bench import Bench, Call
from tests.backend.variants.convolutions import POINT, layer, same


def streamed(case, rows, held):
    window = replace(case.window, input_rows_held=case.window.y.taps + 1, output_rows_held=held)
    return replace(case, window=window, rows=rows)


CASES = [
    *(layer(same(2, 2), same(7, taps), 9 - taps, 3) for taps in range(2, 9)),
    *(layer(same(2, 2), same(13, taps, stride=2), 3 * taps, 3) for taps in (4, 5)),
    layer(same(5, 3, stride=2), same(19, 3, stride=2), 3, 4),
    layer(same(5, 4), Axis.of(14, 5, 1, 1, Padding.VALID), 1, 2),
    layer(same(2, 3), same(5, 3), 21, 2),
    layer(same(7, 3), POINT, 13, 5),
    layer(POINT, same(11, 3, dilation=4), 6, 2),
    layer(same(3, 2), same(7, 3), 6, 6, groups=2),
    layer(POINT, same(6, 2, stride=2), 15, 6, groups=3),
    streamed(layer(same(12, 1), same(5, 1), 70, 3), range(1, 10), held=6),
    streamed(layer(same(9, 2), same(3, 2, stride=2), 2, 2), range(1, 6), held=3),
]


def forced(tiling):
    return SimpleNamespace(
        alignment=ConvDsp.alignment,
        over_read=ConvDsp.over_read,
        cycles=ConvDsp.cycles,
        of=lambda kernel: ConvDsp(tiled=TiledConv.of(kernel, tiling)),
    )


@pytest.mark.parametrize("nibbles", [False, True], ids=["int8", "int4"])
@pytest.mark.parametrize("relu", [False, True], ids=["any", "relu"])
def test_every_tiling_matches_the_simulator(nibbles, relu):
    bench = Bench(
        [
            (
                forced(tiling),
                Call(
                    replace(case, seed=seed, nibbles=nibbles, relu=relu).kernel(), tiling, case.rows
                ),
            )
            for case in CASES
            for seed, tiling in enumerate(Tiling.choices(case.window, case.groups, 4))
        ]
    )
    bench.assert_matches_simulator(bench.run_in_unicorn())


def test_the_lean_variant_halves_the_tile():
    kernel = layer(same(8, 1), same(8, 1), 256, 16).kernel()
    assert [each.of(kernel).tiled.tile.nbytes for each in (ConvDsp, LeanConvDsp)] == [2048, 1024]


def test_adjacent_windows_share_their_columns():
    kernel = layer(same(8, 3), same(8, 3), 32, 32).kernel()
    assert ConvDsp.of(kernel).tiled.tile.nbytes == 3 * (4 + 2) * 32 * 2
