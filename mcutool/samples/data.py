"""Samples, from whatever a caller passes for them."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from numpy.typing import ArrayLike

from mcutool.ir.graph import Array, Graph, Tensor
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.samples.collection import Samples
from mcutool.samples.reader import Reader
from mcutool.samples.recordings import Hop
from mcutool.support.errors import InferenceError
from mcutool.support.outputs import StrPath

Data = StrPath | Array | Mapping[str, ArrayLike] | Sequence[StrPath] | Sequence[Array]
"""Files, an array for each tensor, or arrays by key. An extra first axis means several samples."""


def paths_in(data: object) -> list[Path]:
    """Empty if `data` is not files."""
    items = data if isinstance(data, list | tuple) else [data]
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    return paths if len(paths) == len(items) else []


def read_data(data: Data, reader: Reader, besides: Sequence[Path] = ()) -> Samples:
    if isinstance(data, Mapping):
        samples = reader.from_mapping(data)
    elif paths := paths_in(data):
        samples = reader.from_files(paths, besides)
    else:
        samples = reader.from_arrays(
            cast(Sequence[Array], data if isinstance(data, Sequence) else [data])
        )
    return replace(samples, labels=reader.remembered.labels)


def gather_inputs(
    data: Data,
    graph: Graph,
    tensors: Sequence[Tensor],
    preprocessing: Preprocessing = AUTOMATIC,
    besides: Sequence[Path] = (),
    settings: Settings = DEFAULTS,
) -> Samples:
    """A folder's files are all samples, `besides` those that have another use."""
    reader = Reader(tensors, "in", preprocessing, graph.metadata, Hop.of(graph, settings))
    return read_data(data, reader, besides)


@contextlib.contextmanager
def explaining_random_inputs(is_random: bool) -> Iterator[None]:
    """Changes the remedy for a failed inference whose input the user did not choose."""
    try:
        yield
    except InferenceError as error:
        if not is_random:
            raise
        remedy = "Random samples do not suit this model. Give real ones with --input."
        raise InferenceError(error.cause, remedy) from error
