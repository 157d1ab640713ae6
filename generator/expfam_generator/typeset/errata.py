"""A refuted cell, set beside the right formula and a counterexample."""

import re

import sympy as sp

from expfam_generator.algebra.conditions import Condition
from expfam_generator.typeset.formula import sets, textbook
from expfam_generator.typeset.formula.lines import broken, flow
from expfam_generator.typeset.formula.measure import fenced, width
from expfam_generator.typeset.model import Erratum, Lines
from expfam_generator.typeset.rows import Cells
from expfam_generator.verify.model import CellVerdict, Content, Counterexample


def erratum(cells: Cells, cell: CellVerdict, label: str) -> Erratum:
    """The entry of the errata table for one refuted cell."""
    return Erratum(
        source=cell.source,
        label=label,
        remark=cell.erratum or "",
        printed=_content(cells, cell.printed),
        right=_content(cells, cell.right),
        counterexample=_counterexample(cells, cell.counterexample) if cell.counterexample else (),
    )


def _content(cells: Cells, content: Content) -> Lines:
    return flow(_item(cells, item) for item in content)


def _item(cells: Cells, item: sp.Basic | Condition | str) -> Lines | str:
    if isinstance(item, str):
        return _words(item)
    if isinstance(item, Condition | sp.Eq):
        return sets.inline(cells.printer, item)
    return broken(cells.printer, "", textbook.spelled(item, cells.card))


def _words(text: str) -> str:
    """The verifier's rounded numbers and short phrases, as a formula."""
    return r"\text{" + re.sub(r"[^A-Za-z0-9 .,:()=+\[\]-]", " ", text) + "}"


def _counterexample(cells: Cells, example: Counterexample) -> Lines:
    point = [
        f"{cells.printer.write(key)} = {_words(value)}" for key, value in example.point.items()
    ]
    values = [
        r"\text{printed: }" + _words(example.printed),
        r"\text{right: }" + _words(example.right),
    ]
    return flow(point) + flow(values)
