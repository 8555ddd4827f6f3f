"""Each preset gives its library's own values, which record.py wrote."""

import numpy as np
import pytest

import mcutool
from tests.frontend.features.record import CASES, HERE, sound


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("preset", ["tensorflow", "torchaudio", "librosa"])
def test_a_preset_gives_what_its_library_does(preset, case):
    """Recorded from TensorFlow 2.22, torchaudio 2.11 and librosa 0.11."""
    expected = np.load(HERE / f"{preset}.npz")[case]
    (actual,) = mcutool.compute_features([sound()], mcutool.Features(preset=preset, **CASES[case]))
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-6 * np.abs(expected).max())
