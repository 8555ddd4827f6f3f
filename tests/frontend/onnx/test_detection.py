import numpy as np
import pytest
from onnx import parser

import mcutool

BOXES = np.float32([[[0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3]]])


def suppression(ending=""):
    text = f"""<ir_version: 8, opset_import: ["" : 13]>
    main (float[1, 3, 4] boxes, float[1, 1, 3] scores) => (int64[n, m] {"y" if ending else "rows"})
    <int64[1] most = {{9223372036854775807}}, float[1] half = {{0.5}}>
    {{ rows = NonMaxSuppression(boxes, scores, most, half, half) {ending} }}"""
    return mcutool.load(parser.parse_model(text).SerializeToString())


@pytest.mark.parametrize("on", ["sim", "host"])
def test_the_rows_are_as_many_as_were_found_even_from_a_converted_file(tmp_path, on):
    mcutool.save(suppression(), tmp_path / "m.circle")
    scores = np.float32([[[[0.6, 0.9, 0.7]]], [[[0.6, 0.6, 0]]], [[[0, 0, 0]]]])
    (rows,) = mcutool.run(tmp_path / "m.circle", [np.stack([BOXES] * 3), scores], on=on)
    assert [each.tolist() for each in rows] == [[[0, 0, 1], [0, 0, 2]], [[0, 0, 0]], []]


def test_a_node_that_would_read_the_padding_is_refused():
    with pytest.raises(mcutool.UnsupportedError, match="size of 'rows' depends on the data"):
        suppression("y = Transpose(rows)")
