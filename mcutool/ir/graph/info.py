"""A tensor as users see it."""

from dataclasses import dataclass

from mcutool.ir.graph.tensor import Tensor


@dataclass(frozen=True)
class TensorInfo:
    """A description of a tensor. If it is quantised, real = scale * (integer - zero point)."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    nbytes: int
    scales: tuple[float, ...]
    """Empty if it is not quantised, one for the whole tensor, or one for each channel."""
    zero_points: tuple[int, ...]
    open_axes: tuple[int, ...]
    """Axes whose size the exporter left open: to choose for an input, or to follow from data."""
    is_constant: bool
    is_variable: bool

    def __repr__(self) -> str:
        text = signature(self)
        if len(self.scales) > 1:
            text += f", {len(self.scales)} scales"
        elif self.scales:
            text += f", scale {self.scales[0]:.6g}, zero point {self.zero_points[0]}"
        return f"<TensorInfo {text}>"


def signature(tensor: TensorInfo) -> str:
    return f"{tensor.name!r} {tensor.dtype}{list(tensor.shape)}"


def tensor_info(tensor: Tensor) -> TensorInfo:
    quantization = tensor.quantization
    return TensorInfo(
        name=tensor.name,
        dtype=tensor.dtype.value,
        shape=tensor.shape,
        nbytes=tensor.nbytes,
        scales=quantization.scales if quantization else (),
        zero_points=quantization.zero_points if quantization else (),
        open_axes=tensor.open_axes,
        is_constant=tensor.is_constant,
        is_variable=tensor.is_variable,
    )
