"""The layers round a Fourier transform are fused only where that keeps their meaning."""

import numpy as np

from mcutool.ir.graph import DType
from mcutool.ir.graph.options import FullyConnectedOptions, WeightsFormat
from tests.helpers.checks import simulate
from tests.helpers.maker import Maker


def test_a_filter_bank_with_shuffled_weights_keeps_their_order():
    m, real = Maker(0), DType.FLOAT32
    bins = m.layer("RFFT2D", [m.source((2, 1, 8), real), m.ints([1, 8])], dtype=DType.COMPLEX64)
    magnitudes, bank = m.layer("COMPLEX_ABS", [bins], dtype=real), m.values((16, 5), real)
    options = FullyConnectedOptions(weights_format=WeightsFormat.SHUFFLED_16X1_FLOAT32)
    shuffled = m.constant(bank.T.reshape(bank.shape), real)
    graph = m.finish(m.layer("FULLY_CONNECTED", [magnitudes, shuffled], options))
    signal = np.random.default_rng(0).standard_normal((2, 1, 8), np.float32)
    ((bands,),) = simulate(graph, [[signal]])
    np.testing.assert_allclose(bands, np.abs(np.fft.rfft(signal[:, 0])) @ bank.T, 1e-4, 1e-3)
