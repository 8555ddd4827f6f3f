"""For each operator, a function that adds one random layer of a given form to a Maker."""

import functools
import importlib
import pkgutil

_CASES, _FORMULAS = {}, {}


def _registering(table, operators):
    def register(function):
        assert table.keys().isdisjoint(operators)
        table.update(dict.fromkeys(operators, function))
        return function

    return register


def case(*operators):
    """The function takes a Maker, an operator's name and a Form, and returns its outputs."""
    return _registering(_CASES, operators)


def formula(*operators):
    """The definition, for forms that no other runtime has. It shares no code with the product.

    The function takes the layer and the values of its inputs, and returns the output or outputs.
    """
    return _registering(_FORMULAS, operators)


@functools.cache
def _load():
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(module.name)


def _as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def add_case(m, operator, form):
    _load()
    return _as_tuple(_CASES[operator](m, operator, form))


def apply_formula(layer, inputs):
    _load()
    return _as_tuple(_FORMULAS[layer.kind](layer, *inputs))
