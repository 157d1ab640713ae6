"""The one Jinja environment. An undefined name is an error, and nothing is escaped implicitly."""

from functools import cache
from pathlib import Path

import jinja2

TEMPLATES = Path(__file__).parent / "templates"


@cache
def _environment(python: bool) -> jinja2.Environment:
    """Jinja's own delimiters for Python; otherwise ones that leave `{{`, `{%` and `{#` alone."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    if python:
        return environment
    return environment.overlay(
        variable_start_string="<<",
        variable_end_string=">>",
        block_start_string="<%",
        block_end_string="%>",
        comment_start_string="<#",
        comment_end_string="#>",
    )


def render(template_name: str, /, **context: object) -> str:
    """Fill a file of `templates/`.

    A `.py.j2` file uses `{{ value }}` and `{% statement %}`. The others, whose languages are full
    of braces, use `<< value >>`, `<% statement %>` and `<# comment #>`.
    """
    environment = _environment(template_name.endswith(".py.j2"))
    return environment.get_template(template_name).render(context)
