"""What a model's header and API say of each input and output."""

from collections.abc import Iterable
from dataclasses import dataclass

from mcutool.codegen import csyntax
from mcutool.graph import DType, Quantization, Tensor
from mcutool.plan import Plan
from mcutool.program import Port

_CONVERTIBLE = (DType.INT8, DType.UINT8, DType.INT16, DType.UINT16)
"""A float holds each of their values, and each half between two, exactly."""
_UNSCALED = Quantization((1.0,), (0,))


@dataclass(frozen=True)
class PortEntry:
    comment: str
    macros: tuple[tuple[str, str], ...]
    """The last word of each macro's name, and its value."""
    offset: int | None
    """Where it is in the arena, unless it is the caller's."""
    extents: str
    shape_offset: int | None
    """Where the shape is in the arena, if it depends on data."""
    is_float: bool
    limits: tuple[int, int] | None
    """Its least and greatest element, if the header converts between these and real values."""


def port_entries(plan: Plan, ports: Iterable[Port]) -> list[PortEntry]:
    return [_entry(plan, port) for port in ports]


def _entry(plan: Plan, port: Port) -> PortEntry:
    tensor, dtype = port.tensor, port.tensor.dtype
    extents = csyntax.initializer(map(str, tensor.shape or (1,)))
    macros = {
        "NAME": csyntax.string(tensor.name),
        "TYPE": csyntax.element_type(dtype),
        "RANK": str(port.extents.size if port.extents else tensor.rank),
        **({} if port.extents else {"SHAPE": extents}),
        "ELEMENTS": str(port.view.size),
        "BYTES": str(port.view.nbytes),
        **_scaling(_quantization(tensor)),
    }
    is_convertible = dtype in _CONVERTIBLE and not _quantization(tensor).per_channel
    return PortEntry(
        comment=f"{'up to ' if port.extents else ''}{tensor.describe()}",
        macros=tuple(macros.items()),
        offset=None if plan.program.external else plan.address(port.view),
        extents=extents,
        shape_offset=plan.address(port.extents) if port.extents else None,
        is_float=dtype is DType.FLOAT32,
        limits=dtype.limits if is_convertible else None,
    )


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
