"""Put a derivation and its verdicts together as one page."""

from collections.abc import Sequence

from expfam_generator.derive.model import Derivation
from expfam_generator.typeset.errata import erratum
from expfam_generator.typeset.model import Page, Row
from expfam_generator.typeset.plot import figure
from expfam_generator.typeset.rows import GROUPS, RESTATES, Cells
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


def build_page(derivation: Derivation, report: Report) -> Page:
    """The flash card of a verified family."""
    card, cells = derivation.card, Cells(derivation)
    labels = {key: label for group in GROUPS for key, (label, _) in group.items()}
    refuted = [cell for cell in report.published if cell.verdict is Verdict.REFUTED]
    refuted.sort(key=lambda cell: list(labels).index(cell.row))
    rows = {}
    for group in GROUPS:
        contents = {key: lines for key, (_, write) in group.items() if (lines := write(cells))}
        for index, (key, lines) in enumerate(contents.items()):
            marks = tuple(number for number, cell in enumerate(refuted, 1) if cell.row == key)
            verified = _verified(RESTATES.get(key, key), report)
            published = _published(key, report.published)
            rows[key] = Row(key, labels[key], lines, index == 0, verified, published, marks)
    return Page(
        name=card.name,
        stem=card.stem,
        title=card.title or card.name,
        notes=card.notes,
        rows=tuple(rows.values()),
        figure=figure(derivation),
        sources=tuple(dict.fromkeys(cell.source for cell in report.published)),
        errata=tuple(erratum(cells, cell, rows[cell.row]) for cell in refuted),
    )


def _verified(key: str, report: Report) -> str:
    """The verdict on the formula itself, which comes before any on the emitted code."""
    verdict = next((check.verdict for check in report.checks if check.row == key), None)
    return verdict.value if verdict in (Verdict.PROVED, Verdict.CHECKED) else ""


def _published(key: str, published: Sequence[CellVerdict]) -> str:
    verdicts = {cell.verdict for cell in published if cell.row == key}
    return next((word for verdict, word in _PUBLISHED.items() if verdict in verdicts), "")
