"""The booklet in Typst, for machines without TeX. Its formulas are the LaTeX ones, converted."""

from collections.abc import Sequence

from expfam_generator.templating import render
from expfam_generator.typeset.document import by_title, context
from expfam_generator.typeset.formula.typst import translated
from expfam_generator.typeset.model import Page
from expfam_generator.typeset.text import breakable, mixed, typst_string


def document(pages: Sequence[Page], study: bool = False) -> str:
    """The booklet's source, or a single page alone. A `study` edition has no verdicts."""
    writers = {"text": _text, "label": _label, "math": translated}
    return render("booklet.typ.j2", **context(by_title(pages), study, **writers))


def _text(text: str) -> str:
    return typst_string(breakable(text))


def _label(label: str) -> str:
    return "[" + "".join(f"#({part});" for part in mixed(label, typst_string, translated)) + "]"
