"""A card after loading: sympy expressions and domains, checked for names and shapes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import sympy as sp

from expfam_generator.algebra.conditions import Condition, Domain
from expfam_generator.algebra.integrals import LogIntegral
from expfam_generator.algebra.tensors import ROWS, Shape, shape_of
from expfam_generator.card.cells import Cell


@dataclass(frozen=True)
class Variable:
    """A parameter, or an observation or one part of it."""

    symbol: sp.Symbol
    domain: Domain
    latex: str  # always set, and safe to typeset
    typical: tuple[sp.Expr, ...] = ()  # scalar values for plots and test points

    @property
    def name(self) -> str:
        """Its name on the card and in Python."""
        return str(self.symbol.name)


@dataclass(frozen=True)
class ScipyCall:
    """The matching distribution of `scipy.stats`, with arguments in the source parameters."""

    name: str
    keywords: Mapping[str, sp.Expr]


@dataclass(frozen=True)
class Card:
    """One family, as its author wrote it."""

    path: Path
    name: str
    title: str
    notes: str
    # One variable named x or, for an observation with parts, the parts. In Python the parts are
    # one array: scalars side by side in a vector, or a vector as the row above a matrix.
    data: tuple[Variable, ...]
    parameters: tuple[Variable, ...]
    fixed: tuple[Variable, ...]
    natural: Mapping[sp.Symbol, sp.Expr]  # each block of theta, in the source parameters
    t: tuple[sp.Expr, ...]
    F: sp.Expr
    k: sp.Expr
    # The rest is optional. Moments are in the source parameters, and `variance` is a covariance
    # matrix for vector data and entry by entry for matrix data.
    mean: tuple[sp.Expr, ...] | None = None  # one per part of the data
    variance: sp.Expr | None = None
    mean_k: sp.Expr | None = None
    expectation_domain: tuple[Condition, ...] | None = None
    sampler: tuple[sp.Expr, ...] | None = None  # one per part; a later part may use earlier ones
    scipy: ScipyCall | None = None
    prior: str | None = None  # the class name of the source parameters' conjugate prior
    fisher_rao: sp.Expr | None = None  # in the source parameters tagged "p" and "q"
    fisher_rao_stable: sp.Expr | None = None  # the same, in the form to compute with
    dimension: int | None = None  # the value of d, if the card pins it
    let: Mapping[str, str] = field(default_factory=dict)  # the text of each named subexpression
    named: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)  # those to print, as values
    texts: Mapping[str, str] = field(default_factory=dict)  # of formulas that are printed as typed
    published: tuple[Cell, ...] = ()
    lines: Mapping[str, int] = field(default_factory=dict)  # dotted key -> line, for messages

    @property
    def stem(self) -> str:
        """The name of its module and of its flash card."""
        return self.path.stem

    @property
    def theta(self) -> tuple[sp.Symbol, ...]:
        """The blocks of the natural parameter."""
        return tuple(self.natural)

    @property
    def eta(self) -> tuple[sp.Symbol, ...]:
        """The blocks of the expectation parameter: eta alone, or eta1, eta2 and so on."""
        numbers = [""] if len(self.natural) == 1 else range(1, len(self.natural) + 1)
        return tuple(
            type(theta)(f"eta{number}", real=True)
            for number, theta in zip(numbers, self.theta, strict=True)
        )

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The source parameters, then the fixed ones."""
        return self.parameters + self.fixed

    @property
    def computed_distance(self) -> sp.Expr | None:
        """The form of the Fisher-Rao distance to compute with."""
        return self.fisher_rao and (self.fisher_rao_stable or self.fisher_rao)

    @property
    def lacks_F(self) -> bool:
        """Whether the card leaves F to the integral."""
        return isinstance(self.F, LogIntegral)

    @property
    def has_dimension(self) -> bool:
        """Whether anything on the card is a vector or a matrix."""
        symbols = [variable.symbol for variable in self.data + self.variables]
        return any(shape_of(item) is not Shape.SCALAR for item in symbols)

    @property
    def is_given_dimension(self) -> bool:
        """Whether a member must be told d, since neither the card nor a parameter shows it."""
        shown = self.dimension or any(v.domain.shape.rank for v in self.variables)
        return self.has_dimension and not shown

    @property
    def has_rows(self) -> bool:
        """Whether anything on the card is sized by the rows of a rectangular matrix."""
        return any(ROWS in variable.domain.shape.axes for variable in self.data + self.variables)

    @property
    def is_complex(self) -> bool:
        """Whether the parts of the observation are those of one complex value."""
        same = self.data[1:] and self.data[0].domain.shape is self.data[1].domain.shape
        return bool(same) and [part.name for part in self.data] == ["x_real", "x_imag"]
