"""How an operator declines a layer."""


class LayerError(Exception):
    """Raised with a reason that completes "layer 3 (CONV_2D 'name'): ..."."""


class UnsupportedLayerError(LayerError):
    """The layer makes sense, but mcutool cannot run it exactly."""


class InvalidLayerError(LayerError):
    """The layer contradicts itself, so no runtime could run it."""


def require(condition: object, reason: str) -> None:
    """Rejects a layer that is not well formed."""
    if not condition:
        raise InvalidLayerError(reason)
