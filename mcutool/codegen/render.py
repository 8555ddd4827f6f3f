"""Fills the jinja2 templates. They format finished data and decide nothing."""

import jinja2

from mcutool.codegen import csyntax
from mcutool.support.resources import TEMPLATES

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, *parts: str, **values: object) -> str:
    """Each of `parts` fills blocks of `template`, and opens with `{% extends beneath.pop() %}`."""
    *beneath, top = template, *parts
    return _ENVIRONMENT.get_template(top).render(values, beneath=beneath)


def render_c(template: str, *parts: str, **values: object) -> str:
    """The same, with the lines that users' names have made too long wrapped."""
    return csyntax.wrap_long_lines(render(template, *parts, **values))
