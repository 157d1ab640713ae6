"""The booklet in Typst, for machines without TeX. Its formulas are the LaTeX ones, converted."""

import re
from collections.abc import Sequence
from functools import lru_cache

from expfam_generator.templating import render
from expfam_generator.typeset.document import by_title, context
from expfam_generator.typeset.model import Page
from expfam_generator.typeset.text import breakable, mixed, typst_string

_WORDS = re.compile(r"\\text\{([^{}]*)\}|\\mathrm\{((?:[A-Za-z0-9]|\\_){2,})\}")
_SPACE = "#h(0.33em);"
# What tylax drops or spaces badly, and what it does well with instead.
_BEFORE = (
    (r"\\!", ""),
    (r"(?<!\\left)\\l(Vert|vert)", r"\\left\\l\1"),
    (r"(?<!\\right)\\r(Vert|vert)", r"\\right\\r\1"),
    (r"\{\}([-+])", r"\1\\;"),
    (r"\{-\}", r"\\ominus "),
)
_AFTER = (
    (r" '", "'"),
    (r"\bminus\.(o|circle)\b", r'class("normal", minus)'),
    (r"\bdif\b", "upright(d)"),
    (r"\b(log|exp|det|sin|cos|tan|sinh|cosh|tanh|arctan) \(", r"\1("),
    (r'(op\("\w+"\)) \(', r"\1("),
    (r"\bslash\b", r'class("normal", slash)'),
    (r"\bbar\.v\.double\b", r'class("normal", bar.v.double)'),
    (r"\btop\b", r'class("normal", top)'),
)


def document(pages: Sequence[Page]) -> str:
    """The booklet's source; a single page has no contents."""
    writers = {"text": _text, "label": _label, "math": formula}
    return render("booklet.typ.j2", **context(by_title(pages), **writers))


@lru_cache(maxsize=4096)
def formula(latex: str) -> str:
    """A LaTeX formula as Typst's, between dollar signs."""
    import tylax

    words: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        words.append((match[2] or match[1]).replace("\\", ""))
        return rf"\text{{W{len(words) - 1}}}"

    latex = _WORDS.sub(set_aside, latex)
    for pattern, replacement in _BEFORE:
        latex = re.sub(pattern, replacement, latex)
    options = tylax.L2TOptions(frac_to_slash=False, prefer_shorthands=False)
    converted: str = tylax.latex_to_typst(latex, options=options)
    for pattern, replacement in _AFTER:
        converted = re.sub(pattern, replacement, converted)

    def restore(match: re.Match[str]) -> str:
        """Typst would keep a space that the source has beside a word, so none is left."""
        word = words[int(match[1])]
        before, after = (_SPACE if end == " " else "" for end in (word[:1], word[-1:]))
        return f"{before}#word({typst_string(word.strip())});{after}"

    converted = re.sub(r" *#text\[W(\d+)\] *", restore, converted)
    return f"${converted.strip()}$"


def _text(text: str) -> str:
    return typst_string(breakable(text))


def _label(label: str) -> str:
    return "[" + "".join(f"#({part});" for part in mixed(label, typst_string, formula)) + "]"
