"""LaTeX files. Each compiles alone, with pdflatex and TeX Live's recommended packages."""

import re
from collections.abc import Sequence

from expfam_generator.templating import render
from expfam_generator.typeset.document import by_title, context
from expfam_generator.typeset.model import Page, Stroke
from expfam_generator.typeset.text import breakable, latex_text, mixed


def flash_card(page: Page) -> str:
    """One family on one page."""
    return _render("flash_card.tex.j2", [page])


def booklet(pages: Sequence[Page]) -> dict[str, str]:
    """The booklet of all pages, and its errata alone, by file name."""
    return {name: _render(f"{name}.j2", pages) for name in ("booklet.tex", "errata.tex")}


def document(pages: Sequence[Page], study: bool = False) -> str:
    """The booklet's source, or a single page alone. A `study` edition has no verdicts."""
    return _render("booklet.tex.j2" if pages[1:] else "flash_card.tex.j2", pages, study)


def _render(template: str, pages: Sequence[Page], study: bool = False) -> str:
    writers = {
        "text": lambda text: latex_text(breakable(text)),
        "label": _label,
        "math": _math,
        "path": _path,
        "bookmark": _bookmark,
    }
    return render(template, **context(by_title(pages), study, **writers))


def _label(label: str) -> str:
    return "".join(mixed(label, _spaced, lambda formula: f"${formula}$"))


def _spaced(text: str) -> str:
    return re.sub(r"\S.*\S|\S", lambda words: latex_text(words[0]), text)


def _math(latex: str) -> str:
    """A matrix gets room between its rows. The layout's brackets bring no gap to take back."""
    return latex.replace(r" \\ ", r" \\[3pt] ").replace(r"\!\left", r"\left")


def _path(stroke: Stroke) -> str:
    """PDF's own drawing operators, since no drawing package is sure to be installed."""
    points = [f"{x:g} {y:g}" for x, y in stroke.points]
    dash = " ".join(f"{length:g}" for length in stroke.dash)
    moves = " ".join(f"{point} l" for point in points[1:] or points)
    return f"{stroke.width:g} w [{dash}] 0 d {points[0]} m {moves}"


def _bookmark(text: str) -> str:
    """A PDF string in UTF-16, which needs no escapes."""
    return f"<FEFF{text.encode('utf-16-be', 'replace').hex().upper()}>"
