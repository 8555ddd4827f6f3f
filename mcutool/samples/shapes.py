"""Which shapes of array suit a tensor."""

from mcutool.ir.graph import Array, Shape, Tensor
from mcutool.options.preprocessing import Layout
from mcutool.support.errors import InputError

_CHANNEL_COUNTS = (1, 3, 4)


def essential(shape: Shape) -> Shape:
    return tuple(extent for extent in shape if extent != 1)


def holds_samples(array: Array, tensor: Tensor) -> bool:
    """Axes of size 1 may be left out or added, and a sample may be flat. Nothing is transposed."""
    return _is_sample(array.shape, tensor) or (
        array.ndim > 0 and _is_sample(array.shape[1:], tensor)
    )


def _is_sample(shape: Shape, tensor: Tensor) -> bool:
    return essential(shape) in (essential(tensor.shape), essential((tensor.size,)))


def stack(array: Array, tensor: Tensor, source: str) -> Array:
    if holds_samples(array, tensor):
        return array.reshape(1 if _is_sample(array.shape, tensor) else len(array), *tensor.shape)
    cause = (
        f"{tensor.name!r} has the shape {list(tensor.shape)}, "
        f"but was given {list(array.shape)} in {source}."
    )
    wanted = sorted(essential(tensor.shape))
    if wanted in (sorted(essential(shape)) for shape in (array.shape, array.shape[1:])):
        raise InputError(
            cause,
            "Its axes are in another order. Save the samples transposed, or see whether "
            "--channels-last should be given or left out: it moves the model's axes, not theirs.",
        )
    raise InputError(
        cause,
        "Give one sample of that shape, or several along an extra first axis."
        + (" --window-step cuts a long recording." if array.size > tensor.size else "")
        + (" --shape chooses the sizes that the model leaves open." if tensor.open_axes else ""),
    )


def picture_layouts(
    tensor: Tensor, wanted: Layout | None = None
) -> dict[Layout, tuple[int, int, int]]:
    """The height, width and channels in each layout under which a tensor could be one picture."""
    if tensor.rank < 2 or essential(tensor.shape[:-3]) or len(essential(tensor.shape)) < 2:
        return {}
    first, second, third = (1, *tensor.shape)[-3:]
    layouts: dict[Layout, tuple[int, int, int]] = {
        "nhwc": (first, second, third),
        "nchw": (second, third, first),
    }
    return {
        layout: sizes
        for layout, sizes in layouts.items()
        if sizes[2] in _CHANNEL_COUNTS and min(sizes[:2]) > 1 and wanted in (None, layout)
    }


def picture_layout(tensor: Tensor, wanted: Layout | None) -> tuple[Layout, tuple[int, int, int]]:
    layouts = picture_layouts(tensor, wanted)
    if len(layouts) > 1:
        raise InputError(
            f"{tensor.name!r} is {tensor.describe()}, whose channels could be first or last.",
            "Add --layout nchw or --layout nhwc.",
        )
    if not layouts:
        raise InputError(
            f"{tensor.name!r} is {tensor.describe()}, which is not one {wanted or 'whole'} image.",
            "Images need a height, a width and 1, 3 or 4 channels. Give others as .npy or CSV.",
        )
    return layouts.popitem()
