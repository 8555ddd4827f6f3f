"""Samples as users save them."""

import numpy as np
import pytest

from mcutool.ir.graph import DType, Quantization, Tensor
from mcutool.samples.reader import Reader
from mcutool.support.errors import InputError

IMAGE = Tensor("image", DType.INT8, (1, 2, 3, 1), Quantization.of(0.5, -1))
GAIN = Tensor("gain", DType.FLOAT32, ())
PIXELS = np.arange(24, dtype=np.int8).reshape(4, 1, 2, 3, 1)


@pytest.mark.parametrize(
    "array",
    [
        PIXELS,
        PIXELS.reshape(4, 2, 3, 1),
        PIXELS.reshape(4, 2, 3),
        PIXELS.reshape(4, 6),
        (PIXELS + 1) * 0.5,
        ((PIXELS + 1) * 0.5).astype(">f4"),
        np.asfortranarray(PIXELS),
    ],
)
def test_equivalent_arrays_give_the_same_samples(array):
    samples = Reader([IMAGE]).from_arrays([array])
    assert not samples.is_single
    assert samples.arrays[0].tobytes() == PIXELS.tobytes()
    assert samples.arrays[0].shape == PIXELS.shape


def test_one_sample_has_an_extra_axis_only_if_it_was_given_one():
    assert Reader([IMAGE]).from_arrays([PIXELS[0]]).is_single
    assert not Reader([IMAGE]).from_arrays([PIXELS[:1]]).is_single


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (PIXELS.reshape(4, 3, 2), r"has the shape \[1, 2, 3, 1\], but was given \[4, 3, 2\]"),
        (PIXELS.astype(np.int32) * 100, r"from 0 to 2300, which is too far.*\nScale them"),
        (PIXELS.astype(str), "cannot hold"),
        (PIXELS.astype(np.int64), "could be real values or already quantised"),
        (PIXELS * np.nan, "NaN"),
        (PIXELS[:0], "at least one"),
    ],
)
def test_arrays_that_do_not_suit_are_explained(array, message):
    with pytest.raises(InputError, match=message):
        Reader([IMAGE]).from_arrays([array])


def test_files_join_in_order_by_position_or_name(tmp_path):
    np.savez(tmp_path / "a.npz", in0=PIXELS[:2], in1=[0.0, 1.0], labels=[7, 7])
    np.savez_compressed(tmp_path / "b.npz", gain=2.0, image=PIXELS[2])
    np.save(tmp_path / "c.npy", PIXELS[3])
    np.save(tmp_path / "d.npy", 3)
    images, gains = Reader([IMAGE, GAIN]).from_files(sorted(tmp_path.iterdir())).arrays
    np.testing.assert_array_equal(images, PIXELS)
    assert gains.tolist() == [0, 1, 2, 3]


def test_a_missing_key_is_named(tmp_path):
    np.savez(tmp_path / "a.npz", in0=PIXELS, x=1)
    with pytest.raises(InputError, match=r"nothing for 'gain'.*\['in0', 'x'\]"):
        Reader([IMAGE, GAIN]).from_files([tmp_path / "a.npz"])


@pytest.mark.parametrize("keep", [0, 3, 100])
def test_a_cut_file_is_refused(tmp_path, keep):
    path = tmp_path / "a.npz"
    np.savez(path, in0=PIXELS)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match="not a whole NumPy file"):
        Reader([IMAGE]).from_files([path])


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]))
    with pytest.raises(InputError, match="NumPy file of numbers"):
        Reader([IMAGE]).from_files([tmp_path / "a.npy"])
