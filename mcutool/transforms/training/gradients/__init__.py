"""The backward pass, as ordinary layers. Each operator that has a gradient has one rule."""

from mcutool.transforms.training.gradients.backward import backward

__all__ = ["backward"]
