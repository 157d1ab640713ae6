"""The mean, variance and entropy of a member whose card gives no closed form."""

import numpy as np

from expfam_runtime.arithmetic.interface import Array
from expfam_runtime.core.domains import Circle
from expfam_runtime.core.finite import is_finite_set
from expfam_runtime.errors import UnsupportedError
from expfam_runtime.parallel.blocks import BLOCK_ELEMENTS
from expfam_runtime.univariate.atoms import split_of
from expfam_runtime.univariate.integrals import entropies, moments_about
from expfam_runtime.univariate.line import Line, Member
from expfam_runtime.univariate.listed import listed_moments
from expfam_runtime.univariate.tails import tails_of
from expfam_runtime.univariate.vectors import vector_entropy

# Half-widths in standard deviations. The first holds a bell, and the last a geometric tail.
_REACHES = (12, 48)
# At a deviation near 0 the mass falls quickly, and this many more counts hold it.
_SPARE = 24
# The general route's sums are good to about 1e-13, and a plain sum must show that it is as good.
_MISSING_MASS, _LAST_TERM = 1e-13, 1e-18


def _line(member: Member, key: str) -> Line:
    if member.definition.support.rank:
        raise UnsupportedError(
            f"{type(member).__name__} is multivariate, and its {key} has no closed form here. A "
            f"family's card can give one, under the key `{key}`"
        )
    return Line.of(member)


def _batched(member: Member, values: Array) -> Array:
    return values.reshape(member.batch_shape)[()]


def _moments(member: Member, line: Line, origin: Array, power: int) -> Array:
    if split := split_of(member):
        return split.moments(np.arange(len(line)), origin, power)
    return moments_about(line, origin, power)


def mean(member: Member) -> Array:
    """Return E[x]: ±inf if one tail diverges, and NaN if both do. That of an angle is circular."""
    if is_finite_set(member.definition.support):
        return listed_moments(member)[0]
    if isinstance(member.definition.support, Circle):
        return _batched(member, np.array(tails_of(member).centre))
    line = _line(member, "mean")
    return _batched(member, _moments(member, line, np.zeros(len(line)), 1)[1])


def variance(member: Member) -> Array:
    """Return the variance: inf if it diverges, and NaN if the mean is undefined."""
    if is_finite_set(member.definition.support):
        return listed_moments(member)[1]
    line = _line(member, "variance")
    if isinstance(member.definition.support, Circle):
        line, centre = tails_of(member).line, np.zeros(len(line))
    else:
        centre = np.reshape(member.mean, -1)
    _, shift, square = _moments(member, line, np.where(np.isfinite(centre), centre, 0), 2)
    with np.errstate(all="ignore"):
        # The shift is what rounding took from the mean, or the lopsidedness of a turn.
        spread = np.where(square < np.inf, square - shift**2, square)
    return _batched(member, np.where(np.isfinite(centre), spread, np.abs(centre)))


@np.errstate(all="ignore")
def entropy(member: Member) -> Array:
    """Return -E[log p(x)]. Where one member's counts lie in a short window, that is a plain sum."""
    law = member.definition
    if law.support.rank:
        return _batched(member, vector_entropy(member))
    line = Line.of(member)
    short = line.discrete and not member.batch_shape and None not in (law.mean, law.variance)
    for reach in _REACHES if short else ():
        centre, half = float(member.mean), reach * np.sqrt(member.variance) + _SPARE
        if not (2 * half < BLOCK_ELEMENTS and abs(centre) < 2**52):
            break
        lower, upper = line.lower[0], line.upper[0]
        first, last = max(lower, np.floor(centre - half)), min(upper, np.ceil(centre + half))
        log_p = member.logpdf(np.arange(first, last + 1))
        mass = np.exp(log_p)
        terms = np.where(mass > 0, mass * -log_p, 0)
        cut = max(terms[0] * (first > lower), terms[-1] * (last < upper))
        if abs(mass.sum() - 1) < _MISSING_MASS and cut < _LAST_TERM * terms.sum():
            return _batched(member, terms.sum())
    split = split_of(member)
    return _batched(member, split.entropies() if split else entropies(line))
