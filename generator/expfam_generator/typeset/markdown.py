"""Reference pages, in Markdown with GitHub's math."""

import re
from collections.abc import Sequence

from expfam_generator.templating import render
from expfam_generator.typeset.document import context
from expfam_generator.typeset.model import Lines, Page
from expfam_generator.typeset.text import markdown_text, mixed


def catalog(pages: Sequence[Page]) -> str:
    """An index of the families, and each one's flash card as a table."""
    return _render("catalog.md.j2", pages)


def errata(pages: Sequence[Page]) -> str:
    """The published cells that are wrong."""
    return _render("errata.md.j2", pages)


def _render(template: str, pages: Sequence[Page]) -> str:
    return render(template, **context(pages, text=markdown_text, label=_label, cell=_cell))


def _math(latex: str) -> str:
    """GitHub refuses \\operatorname, and takes < and > for HTML."""
    latex = re.sub(r"\\operatorname(\{\w+\})", r"\\mathop{\\mathrm\1}", latex)
    return "$`" + latex.replace("<", r"\lt ").replace(">", r"\gt ").strip() + "`$"


def _cell(lines: Lines) -> str:
    return "<br>".join(_math(rf"\displaystyle {line}") for line in lines)


def _label(label: str) -> str:
    return "".join(mixed(label, str, _math))
