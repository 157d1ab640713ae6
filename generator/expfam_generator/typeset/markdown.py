"""Reference pages, in Markdown with GitHub's math.

GitHub gives up on a page after some hundreds of formulas, so each family has a page of its own.
"""

import re
from collections.abc import Callable, Sequence
from urllib.parse import quote

from expfam_generator.templating import render
from expfam_generator.typeset.document import context
from expfam_generator.typeset.model import Lines, Page
from expfam_generator.typeset.text import markdown_text, mixed


def catalog(pages: Sequence[Page]) -> str:
    """An index of the families, with their densities."""
    return _render("catalog.md.j2", pages)


def flash_cards(pages: Sequence[Page]) -> dict[str, str]:
    """Each family's card as a table, by its path from the folder of the index and the errata."""
    return {_path(page): _render("card.md.j2", [page]) for page in pages}


def errata(pages: Sequence[Page]) -> str:
    """The published cells that are wrong."""
    return _render("errata.md.j2", pages)


def _render(template: str, pages: Sequence[Page]) -> str:
    writers: dict[str, Callable[..., str]] = {
        "text": markdown_text,
        "label": _label,
        "cell": _cell,
        "link": lambda page: quote(_path(page)),
    }
    return render(template, **context(pages, False, **writers))


def _path(page: Page) -> str:
    return f"flash-cards/{page.stem}.md"


def _math(latex: str) -> str:
    """GitHub refuses \\operatorname, and takes < and > for HTML."""
    latex = re.sub(r"\\operatorname(\{\w+\})", r"\\mathop{\\mathrm\1}", latex)
    return "$`" + latex.replace("<", r"\lt ").replace(">", r"\gt ").strip() + "`$"


def _cell(lines: Lines) -> str:
    return " <br> ".join(_math(rf"\displaystyle {line}") for line in lines)


def _label(label: str) -> str:
    return "".join(mixed(label, str, _math))
