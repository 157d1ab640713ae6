"""Sets of values: the domains that a card declares, and the conditions that are derived."""

from dataclasses import dataclass
from enum import Enum

import sympy as sp

from expfam_generator.algebra.tensors import Shape, shape_of


class Structure(Enum):
    """What a domain asks beyond bounds on each entry."""

    BOX = "box"
    CIRCLE = "circle"  # an angle: any real is accepted, and the mass lies on (-pi, pi]
    LENGTH = "length"  # the dimension d, where it is a fixed parameter of the class
    COMPLEX = "complex"  # only while a card is read: it becomes two real variables
    SIMPLEX = "simplex"  # non-negative entries that add up to `Domain.total`, in each row
    CORNER = "bounded total"  # non-negative entries whose sum is below `Domain.total`
    SPHERE = "sphere"
    SYMMETRIC = "symmetric"
    POSITIVE_DEFINITE = "positive definite"
    CORRELATION = "correlation"  # positive definite, with a unit diagonal


@dataclass(frozen=True)
class Domain:
    """Where a parameter or an observation lies.

    Bounds hold entry by entry. They may use the fixed parameters, the dimension and, in a
    parameter's domain, earlier parameters. A closed bound on a parameter admits a limit member;
    an integer domain's finite bounds are always closed. A simplex has `lower` 0, closed, and a
    circle has the bounds -pi and pi. In a corner, `upper_closed` says whether the sum may reach
    `total`.
    """

    shape: Shape = Shape.SCALAR
    lower: sp.Expr = -sp.oo
    upper: sp.Expr = sp.oo
    lower_closed: bool = False
    upper_closed: bool = False
    integer: bool = False
    structure: Structure = Structure.BOX
    total: sp.Expr = sp.S.One
    #: Points of a scalar support that t or k singles out. Each has a mass, beside any density.
    atoms: tuple[sp.Expr, ...] = ()


@dataclass(frozen=True)
class Condition:
    """`smaller < larger`: entry by entry for vectors, and in the definite order for matrices."""

    smaller: sp.Expr
    larger: sp.Expr

    @property
    def margin(self) -> sp.Expr:
        """What must be positive, or positive definite."""
        return self.larger - self.smaller

    @property
    def shape(self) -> Shape:
        """The shape of the two sides."""
        return shape_of(self.margin)
