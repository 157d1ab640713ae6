"""The mass of exp(<t(x), theta> + k(x)), and expectations under it. F is never used.

One scalar is integrated or summed in mpmath (`line`); anything else in float64 (`cubature`).
"""

from collections.abc import Sequence

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.tensors import Shape
from expfam_generator.card.model import Card
from expfam_generator.reference.evaluate import Values
from expfam_generator.reference.integrate.cubature import Cubature
from expfam_generator.reference.integrate.integrand import Divergent, Integrand, Tails
from expfam_generator.reference.integrate.line import BITS, Line
from expfam_generator.reference.integrate.result import Integral

__all__ = ["Divergent", "Integral", "Tails", "integrate", "is_scalar", "tails"]


def is_scalar(card: Card) -> bool:
    """Whether an observation is one number."""
    return len(card.data) == 1 and card.data[0].domain.shape is Shape.SCALAR


def _method(card: Card, member: Values, expressions: Sequence[sp.Expr]) -> Line | Cubature:
    return (Line if is_scalar(card) else Cubature)(Integrand(card, member, expressions))


def integrate(
    card: Card, member: Values, expressions: Sequence[sp.Expr] = (), digits: int | None = None
) -> Integral:
    """The log mass, and the means and covariances of the entries of `expressions`.

    `member` holds the source parameters, and any other symbol of the expressions but the data.
    `digits` is an aim, by default 15 for a scalar and 10 otherwise; the result says what was
    reached. Raises `Divergent` if the mass is infinite.
    """
    with mp.workprec(BITS), np.errstate(all="ignore"):
        aim = 10.0 ** -(digits or (15 if is_scalar(card) else 10))
        return _method(card, member, expressions).integrate(aim)


def tails(card: Card, member: Values, expressions: Sequence[sp.Expr] = ()) -> Tails | None:
    """Which moments are finite, without computing them; None if the support cannot be probed.

    Raises `Divergent` if the mass is infinite.
    """
    with mp.workprec(BITS), np.errstate(all="ignore"):
        return _method(card, member, expressions).tails()
