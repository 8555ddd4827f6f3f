"""The options that say how to read samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter, Token

from mcutool.options.preprocessing import Preprocessing
from mcutool.support.errors import UsageError


def _numbers(_: object, tokens: Sequence[Token]) -> tuple[float, ...]:
    text = tokens[-1].value
    try:
        return tuple(map(float, text.strip("[]() ").replace("..", ",").split(",")))
    except ValueError as error:
        raise UsageError(
            f"{text!r} is not a list of numbers.", "Write them with commas between, as in -1,1."
        ) from error


def _words(_: object, tokens: Sequence[Token]) -> tuple[str, ...]:
    return tuple(word.strip() for token in tokens for word in token.value.split(","))


_ONE_WORD = Parameter(n_tokens=1, json_list=False, show_default=False, allow_repeating=False)
_NUMBERS = Parameter(converter=_numbers, metavar="LIST", allow_leading_hyphen=True)
Numbers = Annotated[tuple[float, ...], _ONE_WORD, _NUMBERS]


@Parameter(name="*", group="Reading inputs")
@dataclass(frozen=True, kw_only=True)
class Reading(Preprocessing):
    """`Preprocessing`, with lists written as one word."""

    pixel_range: Annotated[tuple[float, float] | None, _ONE_WORD, _NUMBERS] = None
    mean: Numbers = ()
    std: Numbers = ()
    columns: Annotated[tuple[str, ...], _ONE_WORD, Parameter(converter=_words, metavar="LIST")] = ()


DEFAULT_READING = Reading()
