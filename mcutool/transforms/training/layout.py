"""Lays out all that training keeps from step to step."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import Array, DType, Graph, Shape, Tensor
from mcutool.ir.graph.role import Role
from mcutool.ir.graph.tensor import Store, StoredVariable
from mcutool.ir.program import checkpoint
from mcutool.ir.program.buffers import WORD
from mcutool.options.training import Training

_PROGRESS = 3
"""The steps in the present batch, and Adam's two corrections."""


@dataclass(frozen=True)
class StateLayout:
    """Views of one store, which is a checkpoint. Each group has the trained tensors in order."""

    store: Store
    weights: Mapping[Tensor, StoredVariable]
    """The trained weights, keyed by the constant from which each starts."""
    sums: Mapping[Tensor, Tensor]
    """The gradient sums of the present batch, keyed by the values of `weights`."""
    pending: StoredVariable
    corrections: StoredVariable
    all_weights: StoredVariable
    all_sums: StoredVariable
    moments: StoredVariable | None

    @classmethod
    def of(cls, model: Graph, trained: Sequence[Tensor], training: Training) -> "StateLayout":
        """`trained` are float32 constants."""
        values = [np.asarray(tensor.data, "<f4").tobytes() for tensor in trained]
        header = checkpoint.HEADER.pack(
            checkpoint.MAGIC, checkpoint.VERSION, _model_id(model, values, training)
        )
        count = sum(tensor.size for tensor in trained)
        has_moments = training.optimizer == "adam"
        words = _PROGRESS + count * (4 if has_moments else 2)
        store = Store(
            "training state",
            Role.TRAINING_STATE,
            len(header) + WORD * words + checkpoint.CHECKSUM.size,
            b"".join((header, bytes(WORD * _PROGRESS), *values)),
        )
        end = len(header)

        def take(name: str, shape: Shape, dtype: DType = DType.FLOAT32) -> StoredVariable:
            nonlocal end
            start, end = end, end + WORD * math.prod(shape)
            return StoredVariable(name, dtype, shape, is_variable=True, store=store, offset=start)

        pending, corrections = take("pending", (1,), DType.INT32), take("corrections", (2,))
        first = end
        weights = {tensor: take(tensor.name, tensor.shape) for tensor in trained}
        sums: dict[Tensor, Tensor] = {w: take(f"{w.name} (sum)", w.shape) for w in weights.values()}
        end = first
        return cls(
            store,
            weights,
            sums,
            pending,
            corrections,
            all_weights=take("weights", (count,)),
            all_sums=take("gradient sums", (count,)),
            moments=take("moments", (2, count)) if has_moments else None,
        )

    def initial(self) -> bytes:
        """The checkpoint from before the first step."""
        return checkpoint.sealed(self.store.initial.ljust(self.store.nbytes, b"\0"))

    def check(self, saved: bytes) -> bytes:
        """The checkpoint without any bytes that follow it. A torn or foreign one is refused."""
        return checkpoint.checked(saved, self.store.initial, self.store.nbytes)

    def weights_in(self, saved: bytes) -> dict[Tensor, Array]:
        """The trained values in a checkpoint."""
        saved = self.check(saved)
        return {
            start: np.frombuffer(saved, "<f4", kept.size, kept.offset).reshape(kept.shape)
            for start, kept in self.weights.items()
        }


def _model_id(model: Graph, trained: Sequence[bytes], training: Training) -> bytes:
    """A hash of the user's model, which is the same for every CPU and setting.

    Checkpoints that users hold depend on this recipe. It leaves the loss and the learning rate out,
    so that a run can go on with others.
    """
    digest = hashlib.sha256(f"{training.optimizer} {training.batch}".encode())
    for layer in (layer for graph in model.walk() for layer in graph.layers):
        digest.update(layer.kind.encode())
        for tensor in (*layer.operands, *layer.outputs):
            digest.update(np.array(tensor.shape, "<i8").tobytes())
            if tensor.data is not None:
                digest.update(tensor.data.tobytes())
            if scaling := tensor.quantization:
                digest.update(np.array((*scaling.scales, *scaling.zero_points), "<f8").tobytes())
    for values in trained:
        digest.update(values)
    return digest.digest()[: checkpoint.ID_BYTES]
