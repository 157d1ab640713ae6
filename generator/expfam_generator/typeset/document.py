"""What the LaTeX, Typst and Markdown documents share: their words, colours and lists."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace

from expfam_generator.typeset import contents, theory
from expfam_generator.typeset.model import Erratum, Page

#: Named colours, as hexadecimal RGB. The three of the plots are Okabe and Ito's, for colour-blind
#: readers.
COLOURS = {
    "accent": "1F3A5F",
    "muted": "666666",
    "hairline": "D9D9D9",
    "proved": "1B6B3A",
    "corrected": "B3261E",
    "first": "0072B2",
    "second": "D55E00",
    "third": "009E73",
}

WORDS = {
    "title": "Exponential families",
    "subtitle": "Verified flash cards",
    "study": "Flash cards for study",
    "theory": "The theory",
    "coordinates": "Three coordinate systems",
    "families": "The families by support",
    "table_key": (
        "The number is the page of the card, which explains the symbols. Every family has the "
        "conjugate prior of page i. The table names it where the card does, as a law of the source "
        "parameters."
    ),
    "long_statistic": "see the card",
    "errata_page": "The errata begin on page",
    "introduction": (
        r"Each family has the density $f(x) = \exp(\langle t(x), \boldsymbol{\Theta}\rangle"
        r" - F(\boldsymbol{\Theta}) + k(x))$. Its members are named by source parameters "
        r"$\boldsymbol{\Lambda}$, by natural parameters $\boldsymbol{\Theta}$, or by expectation "
        r"parameters $\mathbf{H} = \mathbb{E}[t(x)]$. $G$ is the convex conjugate of $F$. "
        r"Every formula is derived from $F$, $t$ and $k$, and then verified."
    ),
    "key": "Proved: shown symbolically. Checked: confirmed numerically, at high precision.",
    "source_key": "Published: the verdict on the same cell as printed in",
    "errata": (
        "Each published cell below differs from the derived formula at the point given. "
        "Values are rounded."
    ),
    "no_errata": "No published cell was refuted.",
}

# The part of the width of a page that a column of verdicts takes.
_VERDICT_SHARE = 0.07

# The end of a citation that points into the work, as in "..., section 5".
_PLACE = re.compile(r", (?=(?:section|chapter|table|equation|eq\.|page|p\.|§) ?\(?\d)", re.I)


def by_title(pages: Sequence[Page]) -> list[Page]:
    """In the alphabetical order of a table of contents."""
    return sorted(pages, key=lambda page: unicodedata.normalize("NFKD", page.title).casefold())


def colour_of(verdict: str) -> str:
    """The name of the colour in which a verdict is set."""
    return verdict if verdict in COLOURS else "muted"


def errata_by_source(pages: Sequence[Page]) -> dict[str, list[tuple[Page, str, Erratum]]]:
    """Every erratum with its page and its place in the source, under the source's title."""
    sources: dict[str, list[tuple[Page, str, Erratum]]] = {}
    for page in pages:
        for erratum in page.errata:
            title, *place = _PLACE.split(erratum.source, maxsplit=1)
            sources.setdefault(title, []).append((page, "".join(place), erratum))
    return sources


def _for_study(page: Page) -> Page:
    """Without verdicts and errata. The formulas gain their room, so the sheet can be smaller."""
    rows = tuple(replace(row, verified="", published="", errata=()) for row in page.rows)
    stretch = max(1, round(page.stretch - _VERDICT_SHARE * (1 + bool(page.sources)), 2))
    return replace(page, rows=rows, stretch=stretch, sources=(), errata=())


def context(
    pages: Sequence[Page], study: bool, /, **writers: Callable[..., str]
) -> dict[str, object]:
    """What every template is given, with the functions that write its language."""
    pages = [_for_study(page) for page in pages] if study else pages
    return {
        "pages": pages,
        "study": study,
        "theory": theory,
        "table": contents.table(pages),
        "errata": errata_by_source(pages),
        "colours": COLOURS,
        "words": WORDS,
        "colour_of": colour_of,
        "sentence": sentence,
        **writers,
    }


def sentence(text: str) -> str:
    """With a full stop, unless it has one."""
    return text if not text or re.search(r"[.!?]\W*$", text) else text + "."
