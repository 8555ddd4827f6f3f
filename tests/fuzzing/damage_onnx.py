"""Damages an ONNX model one field at a time, so that it is still a sound protobuf."""

import numpy as np
import onnx
from onnx import numpy_helper

from mcutool.frontend.onnx.scope import claimed_operators
from tests.fuzzing.damage import changed, rearranged

_WORDS = b"", b"SAME_UPPER", b"VALID", b"reflect", b"wrap", b"linear", b"reverse", b"\xff"


def damage_onnx(content, random):
    model = onnx.load_from_string(content)
    for _ in range(random.choice((1, 1, 2)) if model.graph.node else 0):
        random.choice(_CHANGES)(model, random)
    return model.SerializeToString()


def _attribute(model, random):
    node = random.choice(model.graph.node)
    if not node.attribute:
        return
    attribute = random.choice(node.attribute)
    match random.choice((attribute.type,) * 4 + ("drop", "retype")):
        case attribute.INT:
            attribute.i = changed(attribute.i, random)
        case attribute.FLOAT:
            attribute.f = changed(attribute.f, random)
        case attribute.INTS:
            attribute.ints[:] = changed(np.array(attribute.ints, np.int64), random).tolist()
        case attribute.STRING:
            attribute.s = random.choice(_WORDS)
        case "retype":
            attribute.type = random.randrange(10)
        case _:
            node.attribute.remove(attribute)


def _constant(model, random):
    if not model.graph.initializer:
        return
    tensor = random.choice(model.graph.initializer)
    match random.choice(("values", "values", "shape", "type", "size")):
        case "values" if tensor.data_type in (tensor.FLOAT, tensor.INT64):
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
            values = changed(
                np.frombuffer(tensor.raw_data, dtype, len(tensor.raw_data) // 8), random
            )
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
        case "shape":
            tensor.dims[:] = rearranged(list(tensor.dims), random)
        case "type":
            tensor.data_type = random.randrange(26)
        case _:
            tensor.dims[:] = changed(np.array(tensor.dims, np.int64), random).tolist()


def _port(model, random):
    kind = random.choice(model.graph.input).type.tensor_type
    if random.random() < 0.3:
        kind.elem_type = random.randrange(26)
    else:
        axis = random.choice(kind.shape.dim)
        axis.dim_value = changed(axis.dim_value, random)


def _wiring(model, random):
    node, names = random.choice(model.graph.node), [each.name for each in model.graph.initializer]
    side = random.choice((node.input, node.input, node.output))
    if side and random.random() < 0.6:
        names += [name for each in model.graph.node for name in each.output]
        side[random.randrange(len(side))] = random.choice(["", *names])
    else:
        side[:] = rearranged(list(side), random)


def _operator(model, random):
    random.choice(model.graph.node).op_type = random.choice(claimed_operators())


def _opset(model, random):
    model.opset_import[0].version = random.choice((-1, 0, 7, 11, 12, 13, 18, 23, 2**31))


_CHANGES = (_attribute,) * 4 + (_constant,) * 3 + (_operator,) * 3 + (_port, _wiring, _opset)
