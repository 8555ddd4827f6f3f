"""Cuts a row into strips of pixels, for code that knows at assembly time what is padding."""

import itertools

from mcutool.ops.window import Axis


def alike_strips(x: Axis, pixels: int) -> tuple[int, ...]:
    """The row as counts of adjacent strips that are alike in width and in padding."""
    # The outputs at which a tap enters the input, or leaves it.
    changes = {
        min(max(-((tap * x.dilation - x.padding - edge) // x.stride), 0), x.output)
        for tap in range(x.taps)
        for edge in (0, x.input)
    }
    cuts = {
        cut for pixel in (0, x.output, *changes) for cut in (pixel // pixels, -(-pixel // pixels))
    }
    return tuple(end - start for start, end in itertools.pairwise(sorted(cuts)))
