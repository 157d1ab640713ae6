"""What verification found out about one card."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import sympy as sp

from expfam_generator.algebra.conditions import Condition


class Verdict(StrEnum):
    """How a formula fared."""

    PROVED = "proved"  # symbolically
    CHECKED = "checked"  # numerically only
    UP_TO_CONSTANT = "up_to_constant"
    REFUTED = "refuted"
    BLANK = "blank"


@dataclass(frozen=True)
class Check:
    """One of our own formulas or properties, and the evidence for it.

    `row` is one of `ROWS`, `fisher`, `entropy`, or the name of a property such as `mass`.
    """

    row: str
    verdict: Verdict
    method: str


@dataclass(frozen=True)
class Counterexample:
    """A point at which a printed cell and the truth differ. All values are rounded, as text."""

    point: Mapping[sp.Symbol, str]
    printed: str
    right: str


#: A cell's content: formulas, equations, the conditions of a set, or a set's name.
Content = tuple[sp.Expr | sp.Eq | Condition | str, ...]


@dataclass(frozen=True)
class CellVerdict:
    """The verdict on one cell that a source prints."""

    source: str  # the citation, as text
    row: str
    verdict: Verdict
    printed: Content
    right: Content = ()  # set when refuted
    counterexample: Counterexample | None = None
    constant: sp.Expr | None = None  # the C of a formula printed with "+ C"
    erratum: str | None = None  # the card's own words, if it declares the cell wrong


@dataclass(frozen=True)
class Report:
    """A card's checks, and the verdicts on what is published about it."""

    checks: tuple[Check, ...]
    published: tuple[CellVerdict, ...]
