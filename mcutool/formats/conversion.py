"""Turns a circle file into a tflite file, and back.

It works on the file's own tables and not on a graph, so that what mcutool has no use for survives:
signatures, metadata, operator versions, and the options of operators that it cannot run.
"""

from typing import Any

import numpy as np

from mcutool.formats import schema
from mcutool.formats.attachments import with_attachments
from mcutool.formats.differences import obstacles
from mcutool.formats.files import Content, reporting_damage
from mcutool.formats.reader import read_bytes
from mcutool.formats.schema import Format
from mcutool.formats.signatures import first_signature
from mcutool.formats.writer import pack
from mcutool.support.errors import UnsupportedError

_OBSTACLES_SHOWN = 10
# LiteRT has no version 1 of these, which is the version that circle's exporters write.
_LEAST_VERSIONS = {schema.OPERATOR_CODES["BROADCAST_TO"]: 2}


def convert_bytes(content: Content, target: Format, subject: str = "The model") -> bytes:
    graph, source = read_bytes(content, subject, first_signature)
    if source is target:
        return bytes(content)
    with reporting_damage(content, subject):
        stored = schema.table("Model").GetRootAs(content)
        model = schema.table("ModelT").InitFromObj(stored)
        if found := list(dict.fromkeys(obstacles(graph, model, stored, target))):
            raise _refusal(subject, target, found)
        _gather_data(model, content)
        for code in model.operatorCodes or ():
            _spell_operator(code)
        if target is Format.TFLITE:
            _tidy_for_litert(model)
        converted = pack(model, target)
    return with_attachments(converted, graph.attachments)


def _refusal(subject: str, target: Format, found: list[str]) -> UnsupportedError:
    lines = found[:_OBSTACLES_SHOWN]
    if len(found) > len(lines):
        lines.append(f"and {len(found) - len(lines)} more")
    return UnsupportedError(
        f"{subject} has what {target.name.lower()} cannot say:"
        + "".join(f"\n  {line}" for line in lines),
        "mcutool takes either format as it is. For another runtime, export the model without "
        "these, or cut them off with `mcutool split`.",
    )


def _gather_data(model: Any, content: Content) -> None:
    """Brings in the data that lies after the tables, since its offsets would not hold."""
    for buffer in model.buffers or ():
        if buffer.offset > 1:
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
        buffer.offset = buffer.size = 0
    for operator in (each for graph in model.subgraphs for each in graph.operators or ()):
        offset, size = operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize
        if offset > 1:
            operator.customOptions = np.frombuffer(content, np.uint8, size, offset)
        operator.largeCustomOptionsOffset = operator.largeCustomOptionsSize = 0


def _spell_operator(stored: Any) -> None:
    """Fills in both codes, since old files have only the short one."""
    code = schema.operator_code(stored.deprecatedBuiltinCode, stored.builtinCode)
    stored.builtinCode, stored.deprecatedBuiltinCode = code, min(code, schema.EXTENDED_OPERATOR)
    stored.version = max(stored.version, _LEAST_VERSIONS.get(code, 1))


def _tidy_for_litert(model: Any) -> None:
    """Puts right what circle's runtimes overlook and LiteRT does not. No meaning changes."""
    buffers = model.buffers = model.buffers or [schema.table("BufferT")()]
    # LiteRT takes buffer 0 to be empty.
    moved = 0
    if buffers[0].data is not None and len(buffers[0].data):
        moved = len(buffers)
        buffers.append(buffers[0])
        buffers[0] = schema.table("BufferT")()
    for entry in model.metadata or ():
        entry.buffer = entry.buffer or moved
    for graph in model.subgraphs:
        lists = (graph.inputs, *(operator.outputs for operator in graph.operators or ()))
        computed = {index for indices in lists if indices is not None for index in indices}
        for index, tensor in enumerate(graph.tensors or ()):
            tensor.buffer = tensor.buffer or moved
            data = buffers[tensor.buffer].data
            # LiteRT would take a tensor with stale data for a constant.
            if (index in computed or tensor.isVariable) and data is not None and len(data):
                tensor.buffer = 0
            _tidy_quantization(tensor)


def _tidy_quantization(tensor: Any) -> None:
    stored = tensor.quantization
    if stored is None or stored.scale is None or not len(stored.scale):
        return
    if stored.zeroPoint is None or len(stored.zeroPoint) != len(stored.scale):
        # The reader has seen to it that they are all the same.
        given = () if stored.zeroPoint is None else stored.zeroPoint
        stored.zeroPoint = np.full(len(stored.scale), next(iter(given), 0), np.int64)
    if tensor.shape is not None and len(tensor.shape) == 1:
        stored.quantizedDimension = 0
