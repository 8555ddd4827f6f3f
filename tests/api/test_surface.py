"""Rules for the public names, which can never change once they are released."""

import dataclasses
import inspect
import pkgutil
import typing
from collections import defaultdict

import pytest

import mcutool
from mcutool.options.sizes import OptionalSize

PUBLIC = {name: getattr(mcutool, name) for name in mcutool.__all__}
CLASSES = [each for each in PUBLIC.values() if inspect.isclass(each)]
FUNCTIONS = [each for each in PUBLIC.values() if inspect.isfunction(each)]
METHODS = [
    method
    for kind in CLASSES
    for name, method in inspect.getmembers(kind, inspect.isfunction)
    if not name.startswith("_")
]


def types_in(hint):
    if isinstance(hint, type):
        yield hint
    for part in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from types_in(part)


def test_every_public_name_is_explained():
    # A dataclass with no docstring is given its own signature as one.
    named = {each.__name__: each.__doc__ for each in CLASSES + FUNCTIONS}
    bare = [name for name, text in named.items() if not text or text.startswith(f"{name}(")]
    assert bare == []


def test_no_private_type_is_taken_or_given():
    records = filter(dataclasses.is_dataclass, CLASSES)
    hints = [
        h for each in (*FUNCTIONS, *METHODS, *records) for h in typing.get_type_hints(each).values()
    ]
    own = {kind for kind in types_in(hints) if kind.__module__.startswith("mcutool")}
    assert mcutool.TensorInfo in own
    assert own - set(CLASSES) == {OptionalSize}  # Takes and gives plain values.


def test_no_module_has_a_public_name():
    """Once it is imported, it would take the place of the function."""
    assert {module.name for module in pkgutil.iter_modules(mcutool.__path__)}.isdisjoint(PUBLIC)


def test_results_are_frozen():
    records = filter(dataclasses.is_dataclass, CLASSES)
    assert [kind for kind in records if not kind.__dataclass_params__.frozen] == []


@pytest.mark.parametrize("function", FUNCTIONS + METHODS, ids=lambda each: each.__qualname__)
def test_options_are_keywords(function):
    options = [
        p for p in inspect.signature(function).parameters.values() if p.default is not p.empty
    ]
    assert [option.name for option in options if option.kind is not option.KEYWORD_ONLY] == []


def test_an_option_has_one_default_everywhere():
    defaults = defaultdict(set)
    for function in FUNCTIONS + METHODS:
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.default is not parameter.empty:
                defaults[name].add(repr(parameter.default))
    # `run` simulates unless told otherwise, where `test` and `profile` look for a board.
    assert [name for name, values in defaults.items() if len(values) > 1] == ["on"]
