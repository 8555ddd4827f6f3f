"""For each operator, a function that adds one random layer of a given form to a Maker."""

import importlib
import pkgutil

_CASES = {}


def case(*operators):
    """The function takes a Maker, the operator's name and a Form, and returns the output."""

    def register(function):
        _CASES.update(dict.fromkeys(operators, function))
        return function

    return register


def case_for(operator):
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    return _CASES[operator]
