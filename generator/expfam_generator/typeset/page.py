"""Put a derivation and its verdicts together as one page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from expfam_generator.derive.model import Derivation
from expfam_generator.typeset.cells import Cells
from expfam_generator.typeset.errata import erratum
from expfam_generator.typeset.formula.letters import function_letters
from expfam_generator.typeset.formula.lines import COLUMN
from expfam_generator.typeset.formula.measure import height
from expfam_generator.typeset.glossary import glossary
from expfam_generator.typeset.model import Page, Row
from expfam_generator.typeset.plot import figure
from expfam_generator.typeset.rows import GROUPS, RESTATES, row_of
from expfam_generator.typeset.summary import summary
from expfam_generator.verify.model import CellVerdict, Report, Verdict

__all__ = ["Page", "build_page"]

# Where several sources print one cell, the first of these verdicts is shown.
_PUBLISHED = {
    Verdict.REFUTED: "corrected",
    Verdict.UP_TO_CONSTANT: "up to C",
    Verdict.CHECKED: "checked",
    Verdict.PROVED: "proved",
    Verdict.BLANK: "filled in",
}
# The templates' measures, in em: the sheet, the column of published verdicts, a row's padding, and
# the title and the key, which every card has.
_SHEET_WIDTH, _SHEET_HEIGHT, _PUBLISHED_WIDTH, _PADDING, _FURNITURE = 52, 75, 4, 0.6, 18
_STRETCHES = (1.0, 1.05, 1.1, 1.15, 1.2, 1.3, 1.4, 1.5)


def build_page(derivation: Derivation, report: Report) -> Page:
    """The flash card of a verified family."""
    cells = Cells(derivation)
    page = _page(cells, report)
    # Only the finished rows show which functions are printed, and so which letters they take.
    functions = function_letters(set(cells.written))
    if functions & cells.notation.letters:
        page = _page(Cells(derivation, functions), report)
    return page


def _page(cells: Cells, report: Report) -> Page:
    card = cells.card
    keys = [key for group in GROUPS for key in group]
    refuted = [cell for cell in report.published if cell.verdict is Verdict.REFUTED]
    refuted.sort(key=lambda cell: keys.index(cell.row))
    errata = tuple(erratum(cells, cell, *row_of(cells, cell.row)) for cell in refuted)
    footnotes = sum(1 + 0.8 * len(entry.printed) for entry in errata)
    for stretch in _STRETCHES:
        spare = 0 if report.published else _PUBLISHED_WIDTH
        cells.column = COLUMN + spare + _SHEET_WIDTH * (stretch - 1)
        cells.written.clear()
        rows = tuple(_rows(cells, report, refuted))
        if _FURNITURE + sum(map(_height, rows)) + footnotes <= _SHEET_HEIGHT * stretch:
            break
    return Page(
        name=card.name,
        stem=card.stem,
        title=card.title or card.name,
        notes=card.notes,
        arguments=(
            *((v.name, cells.printer.write(v.symbol)) for v in card.variables),
            *[("d", "d")] * card.is_given_dimension,
        ),
        stretch=stretch,
        glossary=glossary(set(cells.written), cells.notation),
        rows=rows,
        figure=figure(replace(cells.derived, card=cells.notation.renamed_card())),
        sources=tuple(dict.fromkeys(cell.source for cell in report.published)),
        errata=errata,
        summary=summary(cells),
    )


def _rows(cells: Cells, report: Report, refuted: Sequence[CellVerdict]) -> Iterator[Row]:
    for group in GROUPS:
        contents = {key: lines for key in group if (lines := row_of(cells, key)[1])}
        for index, (key, lines) in enumerate(contents.items()):
            marks = tuple(number for number, cell in enumerate(refuted, 1) if cell.row == key)
            verified = _verified(RESTATES.get(key, key), report)
            published = _published(key, report.published)
            yield Row(key, group[key][0], lines, index == 0, verified, published, marks)


def _height(row: Row) -> float:
    return _PADDING + sum(map(height, row.lines)) + 0.3 * (len(row.lines) - 1)


def _verified(key: str, report: Report) -> str:
    """The verdict on the formula itself, which comes before any on the emitted code."""
    verdict = next((check.verdict for check in report.checks if check.row == key), None)
    return verdict.value if verdict in (Verdict.PROVED, Verdict.CHECKED) else ""


def _published(key: str, published: Sequence[CellVerdict]) -> str:
    verdicts = {cell.verdict for cell in published if cell.row == key}
    return next((word for verdict, word in _PUBLISHED.items() if verdict in verdicts), "")
