"""TFLite_Detection_PostProcess, the last layer of a single-shot detector."""

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape, Tensor
from mcutool.ir.graph.custom import DetectionOptions
from mcutool.ir.program import Context, Kernel, Struct
from mcutool.ir.program.struct import Fixed, Input, Learned, Level, Output, Scratch
from mcutool.ops.arguments import mapped_options
from mcutool.ops.detection.boxes import descending, from_centres, suppress
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, Reference
from mcutool.ops.quantization import scale_and_zero
from mcutool.ops.refusal import require
from mcutool.ops.registry import operator


class RealTable(Struct):
    """A row for each anchor, of floats or of quantised integers."""

    values: Input
    width: int
    scale: Learned[float]
    zero_point: Level

    @classmethod
    def of(cls, tensor: Tensor, emit: Emitter) -> "RealTable":
        scale, zero_point = (1.0, 0) if tensor.dtype.is_float else scale_and_zero(tensor)
        width = tensor.shape[-1]
        return cls(values=emit.view(tensor), width=width, scale=scale, zero_point=zero_point)

    def read(self, context: Context) -> Array:
        rows = context.read(self.values).reshape(-1, self.width).astype(np.float32)
        return (rows - self.zero_point) * np.float32(self.scale)


class DetectBoxes(Kernel):
    """The C decodes only the boxes that it considers, and dequantises only what it reads."""

    source = "kernels/detection/post_process.h"

    encodings: RealTable
    predictions: RealTable
    anchors: RealTable
    encoding_type: Fixed[DType]
    prediction_type: Fixed[DType]
    anchor_type: Fixed[DType]
    is_by_class: Fixed[bool]
    boxes: Output
    classes: Output
    scores: Output
    count: Output
    taken: Scratch
    """The boxes that have been taken, of one class or of all."""
    ranks: Scratch
    """Unless it works by class, each anchor's best score as an integer of the same order."""
    anchor_count: int
    class_count: int
    most: int
    most_taken: int
    classes_per_box: int
    least_score: float
    most_overlap: float
    y_scale: float
    x_scale: float
    h_scale: float
    w_scale: float

    def simulate(self, context: Context) -> None:
        scales = np.array([self.y_scale, self.x_scale, self.h_scale, self.w_scale], np.float32)
        offsets, anchors = self.encodings.read(context)[:, :4] / scales, self.anchors.read(context)
        centres, sizes = anchors[:, :2], anchors[:, 2:]
        boxes = from_centres(offsets[:, :2] * sizes + centres, np.exp(offsets[:, 2:]) * sizes)
        scores = self.predictions.read(context)[:, -self.class_count :]
        found = (self._by_class if self.is_by_class else self._by_best_class)(boxes, scores)
        for view in (self.boxes, self.classes, self.scores):
            context.write(view, 0)
        for number, (anchor, classes) in enumerate(found):
            first = number * (1 if self.is_by_class else self.classes_per_box)
            places = slice(first, first + len(classes))
            context.read(self.boxes)[0, places] = boxes[anchor]
            context.read(self.classes)[0, places] = classes
            context.read(self.scores)[0, places] = scores[anchor, classes]
        context.write(self.count, len(found))

    def _suppress(self, boxes: Array, scores: Array) -> list[int]:
        passes = scores >= self.least_score
        return suppress(boxes, scores, passes, self.most_overlap, self.most_taken)

    def _by_class(self, boxes: Array, scores: Array) -> list[tuple[int, list[int]]]:
        found = [(a, [n]) for n, each in enumerate(scores.T) for a in self._suppress(boxes, each)]
        return sorted(found, key=lambda each: -scores[each].item())[: self.most]

    def _by_best_class(self, boxes: Array, scores: Array) -> list[tuple[int, list[int]]]:
        classes = descending(scores)[:, : self.classes_per_box]
        best = np.take_along_axis(scores, classes[:, :1], 1).ravel()
        return [(anchor, classes[anchor].tolist()) for anchor in self._suppress(boxes, best)]


def _shapes(layer: Layer) -> list[Shape]:
    options = mapped_options(layer, DetectionOptions)
    encodings, predictions, anchors = layer.operands
    require(anchors.shape[1:] == (4,) and anchors.size, "its anchors must be rows of four")
    for tensor in (encodings, predictions):
        is_by_anchor = tensor.shape[:-1] == (1, anchors.shape[0])
        require(is_by_anchor, f"{tensor.label} must have a batch of 1, and a row for each anchor")
    require(encodings.shape[-1] >= 4, "each box needs four numbers")
    require(
        options.num_classes > 0 and predictions.shape[-1] - options.num_classes in (0, 1),
        f"its scores are not for {options.num_classes} classes, with or without a background",
    )
    limits = options.max_detections, options.max_classes_per_detection
    require(min(limits) > 0, "its limits must be positive")
    room = limits[0] * limits[1]
    return [(1, room, 4), (1, room), (1, room), (1,)]


_ANY = (DType.FLOAT32, DType.UINT8, DType.INT8)


@operator(
    DetectionOptions.name,
    forms=[
        Form((DType.FLOAT32,) * 3, DType.FLOAT32, Reference.LITERT),
        Form((DType.UINT8,) * 3, DType.FLOAT32, Reference.LITERT),
        Form((_ANY,) * 3, DType.FLOAT32, Reference.FORMULA),
    ],
    shapes=_shapes,
    custom=True,
    note="Fast and regular. Among equal scores, regular takes the lower class first, and both then "
    "take the lower anchor. Outputs past the count are zero. Boxes are decoded in float32.",
)
def lower_post_process(layer: Layer, emit: Emitter) -> None:
    options, anchor_count = mapped_options(layer, DetectionOptions), layer.input(2).shape[0]
    most, is_by_class = options.max_detections, options.use_regular_nms
    most_taken = min(most, options.detections_per_class if is_by_class else most, anchor_count)
    require(most_taken > 0, "its limits must be positive")
    require(0 < options.nms_iou_threshold <= 1, "its limit on overlap must be above 0, up to 1")
    encodings, predictions, anchors = (RealTable.of(each, emit) for each in layer.operands)
    boxes, classes, scores, count = map(emit.view, layer.outputs)
    emit(
        DetectBoxes(
            encodings=encodings,
            predictions=predictions,
            anchors=anchors,
            encoding_type=encodings.values.dtype,
            prediction_type=predictions.values.dtype,
            anchor_type=anchors.values.dtype,
            is_by_class=is_by_class,
            boxes=boxes,
            classes=classes,
            scores=scores,
            count=count,
            taken=emit.temporary("boxes", DType.FLOAT32, (most_taken, 4)),
            ranks=emit.temporary("ranks", DType.INT32, (1 if is_by_class else anchor_count,)),
            anchor_count=anchor_count,
            class_count=options.num_classes,
            most=most,
            most_taken=most_taken,
            classes_per_box=options.max_classes_per_detection,
            least_score=options.nms_score_threshold,
            most_overlap=options.nms_iou_threshold,
            y_scale=options.y_scale,
            x_scale=options.x_scale,
            h_scale=options.h_scale,
            w_scale=options.w_scale,
        )
    )
