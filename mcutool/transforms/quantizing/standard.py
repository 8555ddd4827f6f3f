"""Which integer layers TFLite's specification has. mcutool runs more than other runtimes do."""

from mcutool.ir.graph import DType, Layer
from mcutool.ops.forms import Reference
from mcutool.ops.registry import find_operator
from mcutool.ops.scale_rules import FixedRange, SameAsInput, Weighted
from mcutool.transforms.passes.parts import is_per_channel
from mcutool.transforms.quantizing.types import IntegerType

_NOT_IN_LITERT = {
    *(
        (name, dtype)
        for name in ("ADD_N", "CUMSUM", "ZEROS_LIKE")
        for dtype in (DType.INT8, DType.INT16)
    ),
    ("PRELU", DType.INT16),
    ("SQUARED_DIFFERENCE", DType.INT16),
}
"""Forms that only TFLite Micro has, or has right."""
_RESCALING = ("MEAN", "RELU")
COMPARISONS = ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")


def is_standard(layer: Layer) -> bool:
    """Whether LiteRT runs the layer, and gives the right answer."""
    operator = find_operator(layer)
    tensors = (*layer.operands, *layer.outputs)
    types = [found for tensor in tensors if (found := IntegerType.of(tensor))]
    if operator is None or all(t.is_constant or not t.is_quantized for t in tensors):
        return True
    if any(each.dtype is DType.INT16 and each.zero_point for each in types):
        return False
    if isinstance(rule := operator.scales, Weighted):
        weights = layer.input(rule.weights)
        is_uint8 = weights.dtype is DType.UINT8
        return weights.dtype is not DType.INT16 and not (is_uint8 and is_per_channel(weights))
    if not types:
        return True
    forms = (form for form in operator.forms if form.matches(layer))
    if all(form.reference is Reference.FORMULA for form in forms):
        # An operator that only circle has loses no runtime by any of its forms.
        return all(form.reference is Reference.FORMULA for form in operator.forms)
    if (layer.operator, types[0].dtype) in _NOT_IN_LITERT:
        return False
    if isinstance(rule, FixedRange):
        return types[-1] == IntegerType.fixed(rule, types[-1].dtype)
    if isinstance(rule, SameAsInput):
        return layer.operator in _RESCALING or len(set(types)) == 1
    if layer.operator in COMPARISONS:
        return all(each.scale < 1 for each in types)
    # A quotient that rounds to zero comes out wrong, which a reciprocal does not.
    return layer.operator != "DIV" or (layer.input(0).is_constant and layer.input(0).size == 1)
