"""The booklet's table of families by support, which is also its table of contents."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from expfam_generator.typeset.formula.measure import width
from expfam_generator.typeset.model import Lines, Page

#: The heading of each kind of support, in the table's order.
SUPPORTS = {
    "finite": "Finitely many whole numbers",
    "integers": "Infinitely many whole numbers",
    "interval": "An interval",
    "half-line": "A half-line",
    "atoms": "Real numbers, with a point mass",
    "line": "The real line",
    "directions": "A circle or a sphere",
    "integer vectors": "Vectors of whole numbers",
    "simplex": "A simplex",
    "vectors": "Real vectors",
    "complex": "Complex numbers and vectors",
    "matrices": "Matrices",
    "parts": "Several parts",
}

# The measures of two columns to a page, in pt: the type, a line, the padding of an entry and a
# heading; and the widths of a family's name, its t and its prior.
_FONT, _LINE, _PADDING, _HEADING = 8, 9, 2.5, 17
_WIDTHS = (94, 76, 61)
# A short table is one column, in larger type.
_LARGE_FONT, _LARGE_WIDTHS = 10, (196, 164, 130)
# A column has room for 700 pt. The engines shrink one that is taller, and up to this height the
# type stays above 7 pt.
_COLUMN = 790
# A block of t that must shrink by more than this to fit its cell cannot be read.
_MOST_SHRINK = 1.4


@dataclass(frozen=True)
class Entry:
    """One family. Pages are counted from the first card."""

    support: str
    name: str
    page: int
    statistic: Lines  # empty if t is too long for the table
    prior: str
    prior_page: int | None  # None if the prior's card is not in the booklet


#: Entries under their headings.
Column = list[tuple[str, list[Entry]]]


@dataclass(frozen=True)
class Table:
    """The columns of each page, with the size of the type and the widths of the cells in pt."""

    sheets: list[list[Column]]
    font: int
    widths: tuple[int, int, int]


def table(pages: Sequence[Page]) -> Table:
    """On as few pages as stay legible, in columns that are about equally tall."""
    numbers = {page.title: number for number, page in enumerate(pages, 1)}
    entries = [_entry(page, number, numbers) for number, page in enumerate(pages, 1)]
    entries.sort(key=lambda entry: list(SUPPORTS).index(entry.support))
    firsts = {entry.support: entry for entry in reversed(entries)}
    heights = [_height(entry) + _HEADING * (firsts[entry.support] is entry) for entry in entries]
    total = sum(heights)
    short = total * _LARGE_FONT / _FONT <= _COLUMN
    count = 1 if short else 2 * math.ceil(total / (2 * _COLUMN))
    columns: list[dict[str, list[Entry]]] = [{} for _ in range(count)]
    for entry, height, bottom in zip(entries, heights, accumulate(heights), strict=True):
        column = columns[int((bottom - height / 2) / total * count)]
        column.setdefault(entry.support, []).append(entry)
    headed = [
        [
            (SUPPORTS[support] + ", continued" * (group[0] is not firsts[support]), group)
            for support, group in column.items()
        ]
        for column in columns
    ]
    if short:
        return Table([headed], _LARGE_FONT, _LARGE_WIDTHS)
    return Table([headed[start : start + 2] for start in range(0, count, 2)], _FONT, _WIDTHS)


def _entry(page: Page, number: int, numbers: dict[str, int]) -> Entry:
    summary = page.summary
    blocks = (*(f"{block}," for block in summary.statistic[:-1]), summary.statistic[-1])
    legible = _FONT * max(map(width, blocks)) <= _MOST_SHRINK * _WIDTHS[1]
    return Entry(
        support=summary.support,
        name=_short(page.title),
        page=number,
        statistic=blocks if legible else (),
        prior=_short(summary.prior),
        prior_page=numbers.get(summary.prior),
    )


def _short(title: str) -> str:
    return re.sub(r" distribution(?![^ ,])", "", title)


def _height(entry: Entry) -> float:
    """An estimate, with a letter taken for half as wide as the type is high."""
    ems = (len(entry.name) / 2, sum(map(width, entry.statistic)), len(entry.prior) / 2)
    lines = max(math.ceil(_FONT * em / room) for em, room in zip(ems, _WIDTHS, strict=True))
    return _PADDING + _LINE * lines
