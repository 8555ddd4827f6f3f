"""The combinations of types that operators take, and what defines the right answer for each."""

import enum
from dataclasses import dataclass
from itertools import zip_longest

from mcutool.ir.graph import DType, Layer

Slot = DType | tuple[DType | None, ...]
"""The type of one input, or a choice of types, among which None means that it may be left out."""

INDEX: Slot = (DType.INT32, DType.INT64)
QUANTIZED = (DType.INT8, DType.UINT8, DType.INT16)
STORABLE = (DType.FLOAT32, *QUANTIZED, DType.INT32, DType.INT64, DType.BOOL)
"""The types that a tensor in the arena can have."""

FLOAT_TOLERANCE = 1e-5
"""How far a layer's floats may be from the reference's: this much of the tensor's largest
magnitude, or of 1 if that is larger."""


class Reference(enum.Enum):
    """What the tests compare a form with: the first of these that runs it correctly."""

    TFLM = "TFLite Micro"
    LITERT = "LiteRT"
    FORMULA = "formula"


def choices(slot: Slot) -> tuple[DType | None, ...]:
    return slot if isinstance(slot, tuple) else (slot,)


def maybe(slot: Slot) -> Slot:
    return (*choices(slot), None)


@dataclass(frozen=True)
class Form:
    inputs: tuple[Slot, ...]
    output: Slot
    """The type of every output."""
    reference: Reference = Reference.TFLM
    steps: int = 0
    """How far an integer result may be from the reference's."""
    variadic: bool = False
    """Whether the last input may repeat."""

    def matches(self, layer: Layer) -> bool:
        repeats = max(len(layer.inputs) - len(self.inputs), 0) if self.variadic else 0
        slots = self.inputs + self.inputs[-1:] * repeats
        return all(
            (tensor and tensor.dtype) in choices(slot or (None,))
            for tensor, slot in zip_longest(layer.inputs, slots)
        ) and all(tensor.dtype in choices(self.output) for tensor in layer.outputs)

    def __str__(self) -> str:
        inputs = [*map(_describe, self.inputs), *(["..."] if self.variadic else [])]
        return f"{', '.join(inputs) or 'nothing'} -> {_describe(self.output)}"


def _describe(slot: Slot) -> str:
    present = [dtype for dtype in choices(slot) if dtype]
    text = "any" if set(present) >= set(STORABLE) else "/".join(present) or "nothing"
    return f"[{text}]" if present and None in choices(slot) else text


def uniform(
    *dtypes: DType,
    inputs: int = 1,
    then: tuple[Slot, ...] = (),
    reference: Reference = Reference.TFLM,
    steps: int = 0,
    variadic: bool = False,
) -> tuple[Form, ...]:
    """Forms whose first `inputs` inputs have the type of their output, and `then` follow."""
    return tuple(Form((d,) * inputs + then, d, reference, steps, variadic) for d in dtypes)
