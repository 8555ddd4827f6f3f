"""The calls that each variant is tested on.

Each module here marks functions with `@calls_of(SomeVariant)`. Such a function yields `Call`s, the
same ones on every run. They all go into one image, with about 150 KB for their operands.
"""

import functools
import importlib
import pkgutil

_MAKERS = {}


def calls_of(*variants):
    """The function is given the variant, so that one can serve several."""

    def register(maker):
        for variant in variants:
            _MAKERS.setdefault(variant, []).append(maker)
        return maker

    return register


@functools.cache
def calls_for(variant):
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return [call for maker in _MAKERS[variant] for call in maker(variant)]
