from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mcutool
from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType
from mcutool.ir.graph.custom import DetectionOptions
from mcutool.samples.remembered import Preparation, Remembered
from tests.helpers.builder import NamingBuilder
from tests.helpers.maker import save
from tests.ops.cases.signal import add

FLOAT = DType.FLOAT32
PIXELS = "--pixel-range", "0,1"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A detector whose two anchors score each channel's mean, and a green picture."""
    monkeypatch.chdir(tmp_path)
    b = NamingBuilder()
    means = b.layer("MEAN", [b.input((1, 8, 8, 3)), b.constant([1, 2], DType.INT32)])
    scores = b.layer("MUL", [means, b.constant([[[1], [0.4]]], FLOAT)])
    anchors = b.constant([[0.5, 0.375, 0.5, 0.25], [0.1, 0.9, 0.1, 0.1]], FLOAT)
    options = DetectionOptions(
        max_detections=3,
        max_classes_per_detection=1,
        num_classes=3,
        nms_score_threshold=0.1,
        nms_iou_threshold=0.5,
        **dict.fromkeys(("y_scale", "x_scale", "h_scale", "w_scale"), 1.0),
    )
    found = add(b, options, [b.constant(np.zeros((1, 2, 4)), FLOAT), scores, anchors], *[FLOAT] * 4)
    save(b.finish(*found[::-1]), Path("detector.circle"))
    Image.new("RGB", (800, 400), (0, 255, 0)).save("field.png")


@pytest.mark.parametrize(
    ("resize", "sides"),
    [
        ("stretch", (200, 100, 400, 300)),
        ("crop", (300, 100, 400, 300)),
        ("pad", (200, 0, 400, 400)),
    ],
)
def test_a_box_lands_where_the_model_saw_it(resize, sides):
    reading = mcutool.Preprocessing(pixel_range=(0, 1), resize=resize)
    (box,) = mcutool.draw_boxes(
        "detector.circle", "field.png", "out.png", min_score=0.45, preprocessing=reading
    )
    assert (box.index, box.left, box.top, box.right, box.bottom) == (1, *sides)
    with Image.open("out.png") as drawn:
        assert drawn.getpixel((sides[0], 250)) != (0, 255, 0)
        assert drawn.getpixel((sides[0] - 2, 250)) == drawn.getpixel((350, 250)) == (0, 255, 0)


@pytest.mark.parametrize(("resize", "left"), [(None, 300), ("stretch", 200)])
def test_the_remembered_resizing_places_a_box_unless_another_is_given(resize, left):
    graph, cropped = graph_of("detector.circle"), mcutool.Preprocessing(resize="crop")
    known = Remembered({graph.inputs[0].name: Preparation(cropped)})
    save(known.written_to(graph), Path("cropping.circle"))
    reading = mcutool.Preprocessing(pixel_range=(0, 1), resize=resize)
    (box,) = mcutool.draw_boxes("cropping.circle", "field.png", "out.png", preprocessing=reading)
    assert box.left == left


def test_run_draws_and_lists_labels_as_plain_text(cli):
    Path("labels.txt").write_text("red\n[b]grass\u202e\nblue\n", "utf-8")
    command = "run", "detector.circle", "--input", "field.png", "--labels", "labels.txt", *PIXELS
    for least, count in ((0.5, 1), (0.2, 2)):  # The second replaces the first.
        status, output, error = cli(*command, "--draw", "out.png", "--min-score", least)
        assert status == 0, error
        assert output.count("[b]grass\\u202e") == count


@pytest.mark.parametrize("name", ["field.png", "holiday.png"])
def test_no_picture_of_the_users_is_replaced(cli, name):
    before = Path("field.png").read_bytes()
    Path(name).write_bytes(before)
    status, *_ = cli("run", "detector.circle", "--input", "field.png", "--draw", name, *PIXELS)
    assert status != 0
    assert Path(name).read_bytes() == before


def test_a_model_with_no_boxes_is_refused():
    b = mcutool.ModelBuilder("m")
    with pytest.raises(mcutool.UsageError, match="which of its outputs are boxes"):
        mcutool.draw_boxes(b.finish(b.softmax(b.input((1, 8, 8, 3)))), "field.png", "out.png")
