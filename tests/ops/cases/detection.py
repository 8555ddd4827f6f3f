"""Scores often tie, and boxes on a grid often overlap by exactly the limit."""

from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper

from mcutool.ir.graph import DType, Graph, Layer, Quantization, Tensor
from mcutool.ir.graph.custom import DetectionOptions, SuppressionByClassOptions
from mcutool.ops.forms import choices
from tests.helpers.needs import need_module
from tests.helpers.oracles import run_litert
from tests.ops.cases import case, formula
from tests.ops.cases.signal import add

FLOAT, INT32 = DType.FLOAT32, DType.INT32


def fractions(m, shape, is_coarse):
    tensor = m.source(shape, FLOAT, None, 0, 1)
    if is_coarse:
        m.samples[tensor] = np.round(m.samples[tensor] * 4) / 4
    return tensor


def number(m, *options):
    return m.constant(m.choice(*options), FLOAT)


def with_outputs(m, operator, inputs, *likes):
    name = f"{operator.lower()}_{len(m.layers)}"
    outputs = tuple(replace(like, name=f"{name}:{n}") for n, like in enumerate(likes))
    return m.add(Layer(operator, tuple(inputs), outputs))


@case("TOPK_V2")
def top_k(m, operator, form):
    dtype, shape = form.inputs[0], (*m.shape(0, 2), m.integer(1, 20))
    source = m.source(shape, dtype, None, *m.choice((), (0, 3)))
    if dtype.is_float and m.flip():
        m.samples[source] = m.samples[source].round()
    count = m.ints(m.integer(1, shape[-1]))
    return with_outputs(m, operator, [source, count], source, Tensor("", INT32, ()))


@case("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def soft_suppression(m, operator, form):
    count, indices = m.integer(1, 40), Tensor("", INT32, ())
    boxes, scores = fractions(m, (count, 4), m.flip()), fractions(m, (count,), m.flip())
    inputs = [boxes, scores, m.ints(m.integer(1, 12)), number(m, 0.25, 0.5, 1), number(m, -1, 0.5)]
    if operator.endswith("V4"):
        return with_outputs(m, operator, inputs, indices, indices)
    return with_outputs(m, operator, [*inputs, number(m, 0, 0.5)], indices, scores, indices)


@case("MCUTOOL_SUPPRESSION_BY_CLASS")
def suppression_by_class(m, operator, form):
    batches, classes, count = m.integer(1, 2), m.integer(1, 3), m.integer(1, 30)
    options = SuppressionByClassOptions(boxes_per_class=m.integer(1, 9), center_point_box=m.flip())
    boxes = fractions(m, (batches, count, 4), m.flip())
    scores = fractions(m, (batches, classes, count), m.flip())
    limits = number(m, 0, 0.25, 0.5), number(m, -1, 0.5)
    return add(m, options, [boxes, scores, *limits], DType.INT64, INT32)


@formula("MCUTOOL_SUPPRESSION_BY_CLASS")
def onnx_suppression(layer, boxes, scores, *limits):
    values = boxes, scores, np.int64(layer.options.boxes_per_class), *limits
    given = {f"in{n}": np.atleast_1d(each) for n, each in enumerate(values)}
    is_centred = int(layer.options.center_point_box)
    graph = helper.make_graph(
        [helper.make_node("NonMaxSuppression", given, ["rows"], center_point_box=is_centred)],
        "suppression",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in given.items()
        ],
        [helper.make_tensor_value_info("rows", TensorProto.INT64, None)],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 11)])
    session = need_module("onnxruntime").InferenceSession(model.SerializeToString())
    (rows,) = session.run(None, given)
    return np.pad(rows, ((0, layer.outputs[0].shape[0] - len(rows)), (0, 0))), [len(rows)]


@case("TFLite_Detection_PostProcess")
def post_process(m, operator, form):
    count, classes = m.integer(1, 30), m.integer(1, 4)
    codes, scores, anchors = (m.choice(*choices(slot)) for slot in form.inputs)
    is_plain = form.reference.name == "FORMULA"  # A formula is for one layer, with no mask.
    is_coarse = not scores.is_float or m.flip()
    options = DetectionOptions(
        max_detections=m.integer(1, 8),
        # LiteRT orders several classes of equal score as it may.
        max_classes_per_detection=1 if is_coarse else m.integer(1, classes),
        num_classes=classes,
        nms_score_threshold=m.choice(0.0, 0.5, 0.75),
        nms_iou_threshold=m.choice(0.125, 0.25, 0.5),
        y_scale=10.0,
        x_scale=8.0,
        h_scale=5.0,
        w_scale=4.0,
        detections_per_class=m.integer(1, 5),
        use_regular_nms=m.flip(),
    )
    shape = 1, count, classes + m.integer(0, 1)
    inputs = [
        m.source((1, count, m.choice(4, 6)), codes),
        fractions(m, shape, is_coarse)
        if scores.is_float
        else m.source(shape, scores, Quantization.of(1 / 8, 2), 0, 10),
        m.constant(m.values((count, 4), FLOAT, 0.2, 0.8), FLOAT)
        if anchors.is_float
        else m.constant(m.values((count, 4), anchors, 30, 110), anchors, Quantization.of(0.01, 9)),
    ]
    *found, total = add(m, options, inputs, *[FLOAT] * 4)
    if is_plain:
        return *found, total
    # LiteRT leaves the rest unwritten.
    each_box = 1 if options.use_regular_nms else options.max_classes_per_detection
    boxes, zero = np.arange(found[1].size) // each_box, number(m, 0)
    places = (m.constant(boxes.reshape(-1, *[1] * (t.rank - 2)), FLOAT) for t in found)
    masks = (m.layer("LESS", [each, total], dtype=DType.BOOL) for each in places)
    pairs = zip(masks, found, strict=True)
    return *(m.layer("SELECT_V2", [*each, zero], dtype=FLOAT) for each in pairs), total


@formula("TFLite_Detection_PostProcess")
def post_process_in_float(layer, *stored):
    pairs = list(zip(layer.inputs, stored, strict=True))
    reals = [t.dequantize(x).astype(np.float32) if t.is_quantized else x for t, x in pairs]
    inputs = tuple(Tensor(t.name, FLOAT, t.shape) for t in layer.inputs)
    graph = Graph("main", inputs, layer.outputs, (replace(layer, inputs=inputs),))
    ((*found, total),) = run_litert(graph, [reals])
    each_box = 1 if layer.options.use_regular_nms else layer.options.max_classes_per_detection
    for each in found:
        each[0, int(total[0]) * each_box :] = 0
    return *found, total
