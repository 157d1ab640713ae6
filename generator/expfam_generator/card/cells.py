"""What a source prints about a family, row by row."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import sympy as sp

from expfam_generator.algebra.conditions import Condition, Domain

#: The rows of a flash card that a source can print, in the order of the page.
ROWS = (
    *("pdf", "support", "kl", "mle", "source_domain", "natural_domain", "expectation_domain"),
    *("source_to_natural", "natural_to_source", "source_to_expectation", "expectation_to_source"),
    *("F", "grad_F", "G", "grad_G", "t", "k"),
)


@dataclass(frozen=True)
class Region:
    """A set: a domain for some coordinates, and inequalities between them."""

    domains: Mapping[sp.Expr, Domain] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()


@dataclass(frozen=True)
class Typed:
    """A formula or a chain of equations as it was typed, with what its names stand for."""

    text: str
    names: Mapping[str, sp.Expr]
    is_equation: bool = False  # otherwise a comparison is worth 1 or 0


@dataclass(frozen=True)
class Cell:
    """What one source prints in one row. With no formulas and no region, it is blank."""

    source: str
    row: str
    key: str  # its dotted key on the card
    formulas: tuple[sp.Expr | sp.Eq, ...] = ()  # one formula for each block, or equations
    region: Region | None = None
    erratum: str | None = None
    left: str = ""  # the source's LaTeX before the equals sign, where it is not the card's
    single: bool = False  # an MLE that is stated for one observation
    typed: tuple[Typed, ...] = ()  # the formulas again, or a set's coordinates, for quoting
    notation: tuple[str, ...] = ()  # the names that are the source's own
    symbols: Mapping[str, str] = field(default_factory=dict)  # the source's LaTeX for some names
