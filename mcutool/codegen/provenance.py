"""What a library was generated from, as its header records it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata

from mcutool.codegen import csyntax
from mcutool.frontend.model import Model, ModelFile, file_of, graph_of, with_port_settings
from mcutool.options.settings import Settings
from mcutool.options.training import Training
from mcutool.targets.board import Board
from mcutool.targets.cpu import Cpu


@dataclass(frozen=True)
class Fact:
    label: str
    macro: str
    """Its name, less the model's prefix."""
    comment: str
    literal: str


Provenance = tuple[Fact, ...]


def provenance_of(
    model: Model, target: Board | Cpu, settings: Settings, training: Training | None = None
) -> Provenance:
    """It holds no folder and no time, so that every machine generates the same bytes."""
    file, signatures = file_of(model), graph_of(model).signatures
    kind = "cpu" if isinstance(target, Cpu) else "board" if target.folder else "target"
    options = [f"--{kind} {target.name}"]
    if len(signatures) > 1:
        options += [f"--signature {each.name}" for each in signatures if each.graph is None]
    options += [
        *with_port_settings(model, settings).flags(),
        *(_training_flags(training) if training else ()),
    ]
    facts = (
        ("mcutool", "MCUTOOL_VERSION", metadata.version("mcutool")),
        ("Model", "MODEL_FILE", file.path.name if file and file.path else ""),
        ("SHA-256", "MODEL_SHA256", _digest(file) if file else ""),
        ("Options", "OPTIONS", " ".join(options)),
    )
    return tuple(
        Fact(label, macro, csyntax.comment(text) or "(no file)", csyntax.string(text))
        for label, macro, text in facts
    )


def _digest(file: ModelFile) -> str:
    """Of the file, followed by any files that hold its weights."""
    digest = hashlib.sha256(file.content)
    for path in file.side_files:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _training_flags(training: Training) -> Iterator[str]:
    yield f"--train-last {training.last} --loss {training.loss} --optimizer {training.optimizer}"
    yield f"--lr {training.learning_rate} --batch {training.batch}"
    yield from ["--biases-only"] * training.biases_only + ["--one-hot"] * training.one_hot
