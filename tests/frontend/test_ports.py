"""--channels-last for circle and tflite models."""

import numpy as np
import pytest

import mcutool

LAST = mcutool.Settings(channels_last=True)


def network(layout, channels):
    weights = np.random.default_rng(0).standard_normal((4, channels, 3, 3))
    b = mcutool.ModelBuilder("image", layout=layout)
    x = b.input((1, channels, 5, 5) if layout == "NCHW" else (1, 5, 5, channels))
    return b.finish(b.activation(b.conv2d(b.add(x, 1), weights, filter_layout="OIHW"), "tanh"))


@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_ports_get_their_channels_last_unless_they_have(layout, channels, tmp_path):
    image = np.random.default_rng(1).standard_normal((1, 5, 5, channels), np.float32)
    expected = mcutool.run(network("NHWC", channels), image)
    mcutool.save(network(layout, channels), tmp_path / "first.circle")
    mcutool.convert(tmp_path / "first.circle", tmp_path / "last.circle", settings=LAST)
    for name in ("first.circle", "last.circle"):
        actual = mcutool.run(tmp_path / name, image, settings=LAST)
        np.testing.assert_allclose(actual, expected, atol=1e-6)
