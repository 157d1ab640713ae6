"""Check the formulas that a card quotes from a source against those derived from the card.

formulas, estimates, sets   a judge for each kind of row
points, compare, witness    the search for a counterexample
report, text                verdicts as errors and as JSON, in the language of a card
"""

from dataclasses import replace

from mpmath import mp

from expfam_generator.card.cells import Cell
from expfam_generator.derive.model import Derivation
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.verify.model import CellVerdict, Verdict
from expfam_generator.verify.published.estimates import judge_estimate
from expfam_generator.verify.published.formulas import judge_formulas
from expfam_generator.verify.published.points import DIGITS
from expfam_generator.verify.published.report import as_json, mismatches
from expfam_generator.verify.published.sets import judge_set

__all__ = ["as_json", "judge", "mismatches"]


def judge(derivation: Derivation) -> tuple[CellVerdict, ...]:
    """A verdict on each quoted cell. A declared erratum is carried along, and never consulted."""
    simplifier = Simplifier(derivation.card)
    with mp.workdps(DIGITS):
        return tuple(
            replace(_judge_cell(cell, derivation, simplifier), erratum=cell.erratum)
            for cell in derivation.card.published
        )


def _judge_cell(cell: Cell, derivation: Derivation, simplifier: Simplifier) -> CellVerdict:
    if cell.region is not None:
        return judge_set(cell, derivation, simplifier)
    if not cell.formulas:
        return CellVerdict(cell.source, cell.row, Verdict.BLANK, ())
    if cell.row == "mle":
        return judge_estimate(cell, derivation, simplifier)
    return judge_formulas(cell, derivation, simplifier)
