"""A converter for each ONNX operator. A module here registers its own, and needs no listing."""

import functools
import importlib
import pkgutil
from collections.abc import Mapping

from mcutool.frontend.onnx.node import CONVERTERS, NodeConverter


@functools.cache
def converters() -> Mapping[str, NodeConverter]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return CONVERTERS
