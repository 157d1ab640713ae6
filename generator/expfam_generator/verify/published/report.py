"""Verdicts on published cells, as errors for the card's author and as JSON."""

from collections.abc import Sequence
from typing import Any

from expfam_generator.card.model import Card
from expfam_generator.errors import CardError
from expfam_generator.verify.model import CellVerdict, Verdict
from expfam_generator.verify.published.text import as_line, as_text


def mismatches(card: Card, verdicts: Sequence[CellVerdict]) -> list[CardError]:
    """An error for each refuted cell with no erratum, and for each erratum that is not refuted."""
    keys = {(cell.source, cell.row): cell.key for cell in card.published}
    errors = []
    for verdict in verdicts:
        key = keys[verdict.source, verdict.row]
        if verdict.verdict is Verdict.REFUTED and verdict.erratum is None:
            errors.append(CardError.at(card, key, _undeclared(verdict)))
        elif verdict.verdict is not Verdict.REFUTED and verdict.erratum is not None:
            cause = (
                f"an erratum is declared, but the cell holds ({verdict.verdict.value}); "
                "check that it is copied as printed, or remove the erratum"
            )
            errors.append(CardError.at(card, f"{key}.erratum", cause))
    return errors


def _undeclared(verdict: CellVerdict) -> str:
    example = verdict.counterexample
    assert example is not None
    point = ", ".join(f"{as_text(name)} = {value}" for name, value in example.point.items())
    return (
        f"this cell of {verdict.source} is refuted\n"
        f"  printed:         {as_line(verdict.printed)}\n"
        f"  right:           {as_line(verdict.right)}\n"
        f"  counterexample:  at {point}: {example.printed} as printed, {example.right} in truth\n"
        "  If it is copied faithfully, the source is wrong. Declare that:\n"
        f"    {verdict.row}:\n"
        "      printed: <the cell, as it is now>\n"
        "      erratum: <a sentence on what is wrong>"
    )


def as_json(card: Card, verdict: CellVerdict) -> dict[str, Any]:
    """One cell as `verify --json` prints it, with formulas in the language of a card."""
    entry: dict[str, Any] = {
        "family": card.name,
        "row": verdict.row,
        "verdict": verdict.verdict.value,
        "published": True,
        "source": verdict.source,
        "printed": as_line(verdict.printed),
    }
    if (example := verdict.counterexample) is not None:
        point = {as_text(name): value for name, value in example.point.items()}
        entry["right"] = as_line(verdict.right)
        entry["counterexample"] = {
            "point": point,
            "printed": example.printed,
            "right": example.right,
        }
    if verdict.constant is not None:
        entry["constant"] = as_text(verdict.constant)
    if verdict.erratum is not None:
        entry["erratum"] = verdict.erratum
    return entry
