"""The macros and accessors of each input and output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.codegen import csyntax
from mcutool.codegen.blob import BlobBuilder
from mcutool.ir.graph import DType, Quantization, Tensor
from mcutool.ir.program import Port, Storage
from mcutool.ops.row_input import ReadRows

_CONVERTIBLE = (DType.INT8, DType.UINT8, DType.INT16, DType.UINT16)
"""A float holds each of their values, and each half between two, exactly."""
_UNSCALED = Quantization((1.0,), (0,))


@dataclass(frozen=True)
class PortEntry:
    index: int
    comment: str
    prefix: str
    """The prefix of its macros' names."""
    macros: tuple[tuple[str, str], ...]
    """The last word of each macro's name, and its value."""
    address: str
    shape_statements: tuple[str, ...]
    """The C statements that return its shape."""
    conversion: str | None
    """The template of the function between its elements and real values, if there is one."""
    limits: tuple[int, int] | None
    """The range of its element type, if it is quantised."""
    scale: str
    zero_point: str
    """As C expressions."""
    model_parameter: str
    """What its conversion takes first, to reach those two."""
    blob_offsets: tuple[int, int] | None
    """Where an updatable model has them."""


@dataclass(frozen=True)
class Side:
    """The inputs, or the outputs."""

    word: str
    bound_type: str
    """The C type that a bound buffer points to."""
    first_slot: int
    """The index of its first buffer among all that the caller binds."""
    ports: tuple[PortEntry, ...]


def sides_of(plan: Plan, name: str, blob: BlobBuilder | None) -> tuple[Side, Side]:
    def side(word: str, bound_type: str, first_slot: int, ports: Sequence[Port]) -> Side:
        entries = []
        for index, port in enumerate(ports):
            entry = _entry(plan, port, name.upper(), word, index, first_slot)
            entries.append(_with_scale_in_blob(entry, port, name, word, blob) if blob else entry)
        return Side(word, bound_type, first_slot, tuple(entries))

    inputs, outputs = plan.program.model_inputs, plan.program.model_outputs
    return side("input", "const void", 0, inputs), side("output", "void", len(inputs), outputs)


def _entry(plan: Plan, port: Port, macro: str, word: str, index: int, first_slot: int) -> PortEntry:
    tensor, dtype = port.tensor, port.tensor.dtype
    macros = {
        "NAME": csyntax.string(tensor.name),
        "TYPE": csyntax.element_type(dtype),
        "RANK": str(port.extents.size if port.extents else tensor.rank),
        **({} if port.extents else {"SHAPE": _extents(tensor)}),
        "ELEMENTS": str(port.view.size),
        "BYTES": str(port.view.nbytes),
        **_rows(plan, port),
        **_scaling(_quantization(tensor)),
    }
    is_scaled = dtype in _CONVERTIBLE and not _quantization(tensor).per_channel
    form = "scaled" if is_scaled else "float" if dtype is DType.FLOAT32 else None
    prefix = f"{macro}_{word.upper()}_{index}"
    return PortEntry(
        index=index,
        comment=f"{'up to ' if port.extents else ''}{tensor.describe()}",
        prefix=prefix,
        macros=tuple(macros.items()),
        address=_address(plan, port, first_slot + index),
        shape_statements=_shape_statements(plan, port),
        conversion=form and f"library/conversions/{form}_{word}.h.j2",
        limits=dtype.limits if is_scaled else None,
        scale=f"{prefix}_SCALE",
        zero_point=f"{prefix}_ZERO_POINT",
        model_parameter="",
        blob_offsets=None,
    )


def _with_scale_in_blob(
    entry: PortEntry, port: Port, name: str, word: str, blob: BlobBuilder
) -> PortEntry:
    """The same port, with its scale and zero point in the blob. A scale per channel counts as 0."""
    quantization = _quantization(port.tensor)
    scale = 0 if quantization.per_channel else quantization.scales[0]
    zero = quantization.zero_points[0]
    return replace(
        entry,
        macros=tuple(each for each in entry.macros if each[0] not in ("SCALE", "ZERO_POINT")),
        scale=f"{name}_{word}_scale(model, {entry.index})",
        zero_point=f"{name}_{word}_zero_point(model, {entry.index})",
        model_parameter=f"const {name}_t *model, " if entry.limits else "",
        blob_offsets=(
            blob.add(np.array([scale], np.float32)),
            blob.add(np.array([zero]).astype(np.int32)),
        ),
    )


def _rows(plan: Plan, port: Port) -> dict[str, str]:
    for kernel in (step.kernel for step in plan.program.steps):
        if isinstance(kernel, ReadRows) and kernel.input == port.view:
            sizes = kernel.rows, kernel.row_bytes, kernel.rows_a_call
            return dict(zip(("ROWS", "ROW_BYTES", "ROWS_AT_ONCE"), map(str, sizes), strict=True))
    return {}


def _address(plan: Plan, port: Port, slot: int) -> str:
    if port.view.buffer.storage is Storage.SUPPLIED:
        return "NULL"
    if plan.program.external:
        return f"model->buffers[{slot}]"
    return f"model->arena + {plan.address(port.view)}"


def _shape_statements(plan: Plan, port: Port) -> tuple[str, ...]:
    if port.extents:
        return (f"return (const void *)(model->arena + {plan.address(port.extents)});",)
    return f"static const int32_t shape[] = {_extents(port.tensor)};", "return shape;"


def _extents(tensor: Tensor) -> str:
    return csyntax.initializer(map(str, tensor.shape or (1,)))


def _quantization(tensor: Tensor) -> Quantization:
    # Converters leave a scale on some float tensors, where it means nothing.
    return _UNSCALED if tensor.dtype.is_float else tensor.quantization or _UNSCALED


def _scaling(quantization: Quantization) -> dict[str, str]:
    if quantization.per_channel:
        return {}
    return {
        "SCALE": csyntax.real(quantization.scales[0]),
        "ZERO_POINT": f"({csyntax.integer(quantization.zero_points[0])})",
    }
