"""A question for each row of a flash card, as HTML with the formulas that Anki's MathJax reads."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from expfam_generator.typeset.cells import NATURAL, SOURCE
from expfam_generator.typeset.document import WORDS
from expfam_generator.typeset.model import Page, Row
from expfam_generator.typeset.text import mixed, one_line

# What is asked of each row, and the rows that its front shows beside the density. A family can be
# written with many choices of t and theta, so a question that depends on the choice states it.
_QUESTIONS = {
    "pdf": ("What is the density?", "source_domain"),
    "let": ("What do the abbreviations on its card stand for?", ""),
    "support": ("What is the support?", ""),
    "t": ("Which sufficient statistic goes with these natural parameters?", "source_to_natural"),
    "k": ("What is the carrier measure, up to a constant?", "t"),
    "F": ("What is the log normalizer?", "t k source_to_natural"),
    "mean": ("What is the mean?", ""),
    "variance": ("What is the variance?", ""),
    "kl": ("What is the KL divergence between two members?", ""),
    "mle": ("What is the maximum likelihood estimate from a sample?", ""),
    "source_domain": ("What values can the source parameters take?", ""),
    "natural_domain": ("What values can the natural parameters take?", "t source_to_natural"),
    "expectation_domain": ("What values can the expectation parameters take?", "t"),
    "source_to_natural": ("What are the natural parameters, from the source ones?", "t"),
    "natural_to_source": ("What are the source parameters, from the natural ones?", "t k"),
    "source_to_expectation": ("What are the expectation parameters, from the source ones?", "t"),
    "expectation_to_source": ("What are the source parameters, from the expectation ones?", "t"),
    "natural_to_expectation": ("Which map takes natural to expectation parameters?", ""),
    "expectation_to_natural": ("Which map takes expectation to natural parameters?", ""),
    "grad_F": ("What is the gradient of the log normalizer?", "F"),
    "hess_F": ("What is the Hessian of the log normalizer?", "t F source_to_natural"),
    "G": ("What is the convex conjugate of the log normalizer?", "t F"),
    "grad_G": ("What is the gradient of the log normalizer's convex conjugate?", "t F"),
    "fisher": ("What is the Fisher information, in the source parameters?", ""),
    "fisher_rao": ("What is the Fisher–Rao distance between two members?", ""),
    "entropy": ("What is the entropy?", ""),
    "prior": ("What is the conjugate prior, and how does a sample update it?", ""),
}
_ALWAYS = ("pdf", "let", "support")
# How an answer names another row. It names a conversion by its label.
_MENTIONS = {
    "t": r"\bt\b",
    "k": r"\bk\b",
    "F": r"(?<!nabla )(?<!\^\{2\})\bF\(",
    "G": r"(?<!nabla )\bG\(",
    "grad_F": r"\\nabla F\b",
    "grad_G": r"\\nabla G\b",
    "hess_F": r"\\nabla\^\{2\}F\(",
    "source_to_natural": re.escape(f"{NATURAL}({SOURCE})"),
}
_SEPARATOR = r",\quad "

STYLE = """\
.card { font: 18px/1.4 Georgia, serif; text-align: left; max-width: 60em; margin: 1em auto;
  padding: 0 0.6em; }
@media (max-width: 600px) { .card { font-size: 14px; } }
.family { font-size: 1.3em; font-weight: bold; color: #1f3a5f; }
.nightMode .family { color: #9cc0f0; }
.label, .remark { font-size: 0.8em; opacity: 0.7; margin-top: 0.7em; }
.question { font-weight: bold; margin-top: 1em; }
.call { font: 0.8em monospace; opacity: 0.7; }
.lines { overflow-x: auto; overflow-y: hidden; }
.part { display: inline-block; margin: 0.25em 1em 0.25em 0; }
"""


@dataclass(frozen=True)
class Question:
    """The two sides of one note."""

    row: str
    front: str
    back: str


def questions(page: Page) -> list[Question]:
    """One for each row, in the card's order."""
    rows = {row.key: row for row in page.rows}
    symbols = ", ".join(f"{_text(name)}={_math(symbol)}" for name, symbol in page.arguments)
    heading = _div("family", _text(page.title)) + _div("call", f"{_text(page.name)}({symbols})")
    notation = _words(f"{page.glossary} {WORDS['introduction']}".strip())
    foot = f'<details class="remark"><summary>Notation</summary>{notation}</details>'
    found = []
    for row in page.rows:
        asked, needs = _QUESTIONS.get(row.key, (f"{row.label}?", "t"))
        given = [rows[key] for key in (*_ALWAYS, *needs.split()) if key in rows and key != row.key]
        front = heading + "".join(map(_labelled, given)) + _div("question", _words(asked))
        mentioned = _mentioned(row, [other for other in page.rows if other not in given])
        back = _lines(row.lines) + "".join(map(_labelled, mentioned))
        # The notes may give an answer away, so they are on a back.
        if row.key == "pdf" and page.notes:
            back += _div("remark", _text(page.notes))
        found.append(Question(row.key, front, back + foot))
    return found


def _mentioned(answer: Row, rows: Sequence[Row]) -> list[Row]:
    """The rows that an answer refers to, and those that they do, so that the note is complete."""
    found = [answer]
    for row in found:
        text = " ".join(row.lines)
        found += [other for other in rows if other not in found and _is_named(other, text)]
    return found[1:]


def _is_named(row: Row, latex: str) -> bool:
    if row.label.startswith("$") and row.label.strip("$") in latex:
        return True
    return row.key in _MENTIONS and re.search(_MENTIONS[row.key], latex) is not None


def _div(kind: str, content: str) -> str:
    return f'<div class="{kind}">{content}</div>\n'


def _labelled(row: Row) -> str:
    return _div("label", _words(row.label)) + _lines(row.lines)


def _lines(lines: Iterable[str]) -> str:
    """Each statement is a formula of its own, so that a line can wrap on a narrow screen."""
    parts = ((_math(rf"\displaystyle {part}") for part in _statements(line)) for line in lines)
    spans = (" ".join(f'<span class="part">{part}</span>' for part in line) for line in parts)
    return _div("lines", "<br>".join(spans))


def _statements(line: str) -> list[str]:
    statements, start = [], 0
    for separator in re.finditer(re.escape(_SEPARATOR), line):
        before = line[start : separator.start()]
        pairs = ("{", "}"), (r"\left", r"\right"), (r"\begin", r"\end")
        if all(before.count(opening) == before.count(closing) for opening, closing in pairs):
            statements.append(before + ",")
            start = separator.end()
    return [*statements, line[start:]]


def _words(words: str) -> str:
    """Our own words, with formulas between dollar signs."""
    return "".join(mixed(words, html.escape, _math))


def _math(latex: str) -> str:
    """Two braces side by side would be Anki's own syntax, and TeX ignores a space between them."""
    return r"\(" + html.escape(re.sub(r"([{}])(?=\1)", r"\1 ", latex), quote=False) + r"\)"


def _text(text: str) -> str:
    """A card's text, in which nothing is markup to the browser, to Anki or to MathJax.

    Anki's tags and MathJax's delimiters do not match across an element. An entity would not do:
    MathJax reads it decoded, and Anki's editor decodes it.
    """
    return re.sub(r"[\\$\[\]{}]", r"<span>\g<0></span>", html.escape(one_line(text), quote=False))
