"""Labels as users save them."""

import numpy as np
import pytest

from mcutool.ir.graph import DType, Quantization, Tensor
from mcutool.options.preprocessing import AUTOMATIC
from mcutool.samples.examples import read_examples
from mcutool.support.errors import InputError

INPUT = Tensor("image", DType.INT8, (1, 2, 2, 1), Quantization.of(0.5, -1))
OUTPUT = Tensor("scores", DType.INT8, (1, 3), Quantization.of(1 / 256, -128))
X = np.arange(16.0).reshape(4, 4) / 2
CLASSES = np.array([2, 0, 1, 2])
ONE_HOT = np.eye(3)[CLASSES]


def read(data, output=OUTPUT):
    return read_examples(data, [INPUT], output, AUTOMATIC)


@pytest.mark.parametrize(
    "labels",
    [
        *(CLASSES.astype(kind) for kind in ("i8", "u1", "i1", "f4", ">i2")),
        CLASSES[:, np.newaxis],
        CLASSES.tolist(),
        *(ONE_HOT.astype(kind) for kind in ("f8", "f2", "i1", "?")),
        ONE_HOT[:, np.newaxis],
    ],
)
def test_every_spelling_of_classes_gives_the_same_targets(labels):
    examples = read({"x": X, "y": labels, "notes": [1]})
    assert examples.is_one_hot
    assert examples.targets[:, 0].tolist() == ONE_HOT.tolist()
    assert examples.samples[1][0].tolist() == [[[[3], [4]], [[5], [6]]]]


def test_outputs_in_the_models_own_type_are_dequantised():
    examples = read({"x": X, "y": np.full((4, 3), -64, np.int8)})
    assert examples.targets.ravel().tolist() == [0.25] * 12


def test_whole_numbers_for_a_single_output_are_values_and_not_classes():
    examples = read({"x": X, "y": CLASSES}, Tensor("price", DType.FLOAT32, (1, 1)))
    assert not examples.is_one_hot
    assert examples.targets.ravel().tolist() == [2, 0, 1, 2]


def test_one_sample_needs_no_first_axis():
    assert read({"x": X[0], "y": 1}).targets.tolist() == [[[0, 1, 0]]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": X}, "no 'y'"),
        ({"y": CLASSES}, "no 'x'"),
        ({"x": X, "y": CLASSES[:3]}, r"\[3\], and there are 4 samples"),
        ({"x": X, "y": CLASSES + 1}, "is 3 for sample 0, and the output 'scores' has 3 classes"),
        ({"x": X, "y": CLASSES - 1}, "is -1 for sample 1"),
        ({"x": X, "y": CLASSES / 2}, "is 0.5 for sample 2"),
        ({"x": X, "y": np.eye(4)}, "does not match the output 'scores'"),
        ({"x": X, "y": list("abca")}, "each class as its number"),
        ({"x": X, "y": [0, 1, np.nan, 2]}, "NaN or an infinity in sample 2"),
        ({"x": X, "y": ONE_HOT * 1e300}, "NaN or an infinity in sample 0"),
        ({"x": X[:0], "y": CLASSES[:0]}, "at least one"),
        ({"x": X[:, :3], "y": CLASSES}, "'image' has the shape"),
    ],
)
def test_data_that_does_not_suit_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        read(data)
