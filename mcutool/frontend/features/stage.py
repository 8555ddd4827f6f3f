"""What each kind of features must say, and the float layers that several use."""

import abc

from numpy.typing import ArrayLike

from mcutool.frontend.checked_builder import CheckedBuilder
from mcutool.frontend.types import constant
from mcutool.ir.graph import Tensor
from mcutool.ops.graph_builder import default_options
from mcutool.options.features import Features


class FeatureStage(abc.ABC):
    def __init__(self, features: Features) -> None:
        self.features = features

    @abc.abstractmethod
    def input_for(self, port: Tensor) -> Tensor:
        """The raw input that gives as many features as a model's input takes."""

    @abc.abstractmethod
    def input_like(self, shape: tuple[int, ...]) -> Tensor:
        """The raw input for one signal of this shape, without a batch."""

    @abc.abstractmethod
    def add(self, b: CheckedBuilder, signal: Tensor) -> Tensor:
        """Adds its layers. The result has a batch of 1 and two more axes."""

    @property
    def is_transposed(self) -> bool:
        """Whether a model whose shape does not tell takes the result's last two axes swapped."""
        return False


def with_number(b: CheckedBuilder, operator: str, x: Tensor, values: ArrayLike) -> Tensor:
    return b.apply(operator, x, constant(values, "float32"), options=default_options(operator))
