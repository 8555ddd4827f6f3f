"""What `compare` found."""

from dataclasses import asdict, dataclass, field
from typing import Literal

from mcutool.ir.graph import Origin
from mcutool.reports.evaluation import Evaluation
from mcutool.support.documents import json_document

_JSON_FORMAT = 1


@dataclass(frozen=True)
class OutputComparison:
    """How an output of B differs from A's, in real values, over all samples."""

    name: str
    rms_error: float
    largest_error: float
    relative_error: float
    """`rms_error` as a share of the root mean square of A's values."""


@dataclass(frozen=True)
class LayerComparison:
    """How a result of one of B's layers differs from its match in A, in real values."""

    name: str
    """Of B's tensor."""
    a: Origin | None
    b: Origin | None
    """The layers that write it. Both are None for an input of the models."""
    matched_by: Literal["name", "order"]
    rms_error: float
    largest_error: float
    relative_error: float
    """As in `OutputComparison`. All three include the error of earlier layers."""
    own_error: float
    """The relative error when A's layer is given the very inputs that B's had."""


@dataclass(frozen=True)
class Comparison:
    """Model B, judged against model A on the same samples."""

    a: str
    b: str
    samples: int
    layer_samples: int
    """How many of them the layers were compared on."""
    outputs: tuple[OutputComparison, ...]
    agreement: float | None
    """The share of samples to which both give the same class, if the models have classes."""
    layers: tuple[LayerComparison, ...] = field(repr=False)
    """In B's order."""
    unmatched_a: tuple[Origin, ...] = field(repr=False)
    unmatched_b: tuple[Origin, ...] = field(repr=False)
    """Layers with no match. Any error of theirs counts as that of the next layer with one."""
    evaluations: tuple[Evaluation, Evaluation] = field(repr=False)
    """A's and B's, with their outputs and accuracy."""

    @property
    def worst(self) -> LayerComparison | None:
        """The layer with the largest `own_error`, unless none has any."""
        losing = (layer for layer in self.layers if layer.own_error > 0)
        return max(losing, key=lambda layer: layer.own_error, default=None)

    def to_json(self) -> str:
        fields = {
            "a": self.a,
            "b": self.b,
            "samples": self.samples,
            "layer_samples": self.layer_samples,
            "accuracy_a": self.evaluations[0].accuracy,
            "accuracy_b": self.evaluations[1].accuracy,
            "agreement": self.agreement,
            "worst": self.layers.index(self.worst) if self.worst else None,
        }
        lists = {
            name: [asdict(each) for each in getattr(self, name)]
            for name in ("outputs", "layers", "unmatched_a", "unmatched_b")
        }
        return json_document(_JSON_FORMAT, fields | lists)
