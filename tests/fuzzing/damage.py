"""Damages model files: by their bytes, or one field of the schema at a time."""

import copy
import math

import numpy as np

from mcutool.formats import payload, schema
from mcutool.formats.schema import Format
from mcutool.formats.writer import pack
from mcutool.ops.registry import operators

_INTEGERS = (0, 1, -1, 2, -2, 3, 4, 5, 9, 31, 127, -128, 255, 2**15, 2**16, 2**31 - 1, -(2**31))
_FLOATS = (0.0, -1.0, 1e-45, 1e-20, 1e-7, 1e4, 1e20, 3e38, math.inf, -math.inf, math.nan)
_UNUSED = {"min", "max", "description", "version", "hasRank", "mutatingVariableInputs"}
_OPERATOR_CODES = [code for name, code in schema.OPERATOR_CODES.items() if name in operators()]
# How many times more often than others a field is chosen.
_WEIGHTS = {"shape": 4, "data": 3, "scale": 3, "inputs": 2, "builtinOptions": 4}


def damage(content, random):
    """`random` is a `random.Random`. Few changes of bytes get past the reader, so most are not."""
    kinds = {truncate: 1, change_bytes: 3, change_field: 10, change_throughout: 10}
    return random.choices(list(kinds), list(kinds.values()))[0](content, random)


def truncate(content, random):
    return content[: random.randrange(len(content))]


def change_bytes(content, random):
    copied = bytearray(content)
    for _ in range(random.choice((1, 1, 2, 8))):
        # Writers put the tables at one end or the other, and the weights between.
        at = random.randrange(min(len(content), 4096)) * random.choice((1, -1))
        copied[at] = random.choice((0, 255, copied[at] ^ 1 << random.randrange(8)))
    return bytes(copied)


def change_field(content, random):
    """The result is a sound flatbuffer."""
    model = unpack(content)
    fields = list(_fields(model))
    table, name, _ = random.choices(fields, [weight for *_, weight in fields])[0]
    old = getattr(table, name)
    if name == "customOptions" and bytes(old[:4]) == b"MCSQ":
        inner = damage(bytes(payload.unwrap(memoryview(old))), random)
        new = np.frombuffer(payload.wrap(inner), np.uint8)
    elif name == "data" and len(old) % 4 == 0:
        new = changed(old.view(np.int32), random).view(np.uint8)  # Such as axes and paddings.
    else:
        new = changed(old, random)
    setattr(table, name, new)
    try:
        return pack(model, Format(content[4:8]))
    except TypeError:  # The field is too narrow for the number.
        return change_field(content, random)


def change_throughout(content, random):
    """Changes a size, a rank, a type or an operator wherever it is, so that tensors still agree."""
    model = unpack(content)
    tensors = [tensor for graph in model.subgraphs for tensor in graph.tensors or ()]
    chosen = random.choice(tensors)
    shape, dtype = _shape(chosen), chosen.type
    match random.choice(("size", "size", "rank", "type", "operator", "operator")):
        case "size":
            old, new = random.choice(shape or [1]), random.choice((0, 0, 1, 2, 2**31 - 1))
            for tensor in tensors:
                _reshape(model, tensor, [new if size == old else size for size in _shape(tensor)])
        case "rank":
            new = rearranged(shape, random)
            for tensor in (tensor for tensor in tensors if _shape(tensor) == shape):
                _reshape(model, tensor, new)
        case "type":
            new = random.choice(list(schema.TYPE_NAMES))
            for tensor in (tensor for tensor in tensors if tensor.type == dtype):
                tensor.type = new
                _reshape(model, tensor, _shape(tensor))
        case "operator" if model.operatorCodes:
            code = random.choice(model.operatorCodes)
            code.deprecatedBuiltinCode, code.builtinCode = 0, random.choice(_OPERATOR_CODES)
    if random.random() < 0.7:
        for graph in model.subgraphs:
            for index in (index for layer in graph.operators or () for index in layer.outputs):
                graph.tensors[index].shape = None  # The compiler then infers it.
    return pack(model, Format(content[4:8]))


def _shape(tensor):
    return [] if tensor.shape is None else list(map(int, tensor.shape))


def _reshape(model, tensor, shape):
    """A constant gets as many bytes as it now needs, within reason."""
    tensor.shape, nbytes = shape, schema.dtype_of(tensor.type).nbytes(math.prod(shape))
    data = model.buffers[tensor.buffer].data
    if data is not None and nbytes < 1 << 20:
        tensor.buffer = len(model.buffers)
        model.buffers.append(schema.table("BufferT")())
        model.buffers[-1].data = np.resize(data, nbytes)


def unpack(content):
    return schema.table("ModelT").InitFromPackedBuf(content)


def _fields(table, weight=1):
    for name, value in vars(table).items():
        if value is None or name in _UNUSED:
            continue
        own = weight * _WEIGHTS.get(name, 1)
        yield table, name, own
        for member in value if isinstance(value, list) else [value]:
            if hasattr(member, "Pack"):
                yield from _fields(member, own)


def changed(value, random):
    match value:
        case bool():
            return not value
        case int():
            return random.choice((value + 1, value - 1, value * 2, random.choice(_INTEGERS)))
        case float():
            return random.choice(_FLOATS)
        case np.ndarray() if value.size and random.random() < 0.7:
            copied = value.copy()
            at = random.choice((random.randrange(value.size),) * 3 + (slice(None),))
            choices = (changed(value.flat[0].item(), random), changed(value[-1].item(), random))
            copied[at] = np.array(random.choice(choices)).astype(value.dtype)
            return copied
        case np.ndarray():
            return np.array(rearranged(value.tolist(), random), value.dtype)
        case list():
            return rearranged(value, random)
        case _:
            return None


def rearranged(items, random):
    at = random.randrange(len(items) + 1)
    return random.choice(
        (
            [],
            items[:at] + items[at + 1 :],
            items[:at] + copy.deepcopy(items[at - 1 : at]) + items[at:],
            items[::-1],
        )
    )


def damage_tree(value, random):
    """Changes one member of what JSON or FlexBuffers hold, at any depth."""
    if isinstance(value, dict | list) and value and random.random() < 0.9:
        copied = copy.copy(value)
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copied[key] = damage_tree(value[key], random)
        if random.random() < 0.05:
            del copied[key]
        return copied
    others = None, True, -1, 0.5, 2**40, 1e308, math.nan, "", "rgb", [], [1], [[0, 1]], {}
    return random.choice((changed(value, random), random.choice(others)))
