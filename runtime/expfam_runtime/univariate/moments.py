"""The mean, variance and entropy of a member whose card gives no closed form."""

from functools import partial

import numpy as np

from expfam_runtime.arithmetic.interface import Array
from expfam_runtime.core.definition import Law
from expfam_runtime.core.domains import Circle
from expfam_runtime.core.finite import is_finite_set
from expfam_runtime.errors import UnsupportedError
from expfam_runtime.parallel.blocks import BLOCK_ELEMENTS, map_blocks
from expfam_runtime.univariate.atoms import split_of
from expfam_runtime.univariate.integrals import entropies, moments_about
from expfam_runtime.univariate.line import Indices, Line, Member
from expfam_runtime.univariate.listed import listed_moments
from expfam_runtime.univariate.tails import tails_of
from expfam_runtime.univariate.vectors import vector_entropy

# Half-widths in standard deviations. The first holds a bell, and the last a geometric tail.
_REACHES = (12, 48)
# At a deviation near 0 the mass falls quickly, and this many more counts hold it.
_SPARE = 24
# In a long batch the general route takes as long for each member as a sum of this many terms.
_WIDEST = 2048
_BLOCK = 2 * BLOCK_ELEMENTS
# The log densities have eleven digits, and a plain sum must show that its window loses none.
_MISSING_MASS, _LAST_TERM = 1e-12, 1e-18
# Any lower log has the mass 0, and must not make the product NaN.
_LEAST_LOG = -1e3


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
    """Return -E[log p(x)]. Where a member's counts lie in a short window, that is a plain sum."""
    law = member.definition
    if law.support.rank:
        return _batched(member, vector_entropy(member))
    if split := split_of(member):
        return _batched(member, split.entropies())
    line = Line.of(member)
    found, rest = np.full(len(line), np.nan), np.arange(len(line))
    if line.discrete and None not in (law.mean, law.variance):
        centre, deviation = np.ravel(member.mean), np.sqrt(np.ravel(member.variance))
        for reach in _REACHES if len(line) else ():
            half = reach * deviation[rest] + _SPARE
            first = np.maximum(line.lower[rest], np.floor(centre[rest] - half))
            width = np.minimum(line.upper[rest], np.ceil(centre[rest] + half)) - first + 1
            short = (width <= max(_WIDEST, BLOCK_ELEMENTS // len(rest))) & (abs(first) < 2**52)
            # Windows that are within a factor of two share their blocks.
            sizes = np.where(short, np.frexp(width)[1], 0)
            for size in (np.flatnonzero(np.bincount(sizes)[1:]) + 1).tolist():
                at = np.flatnonzero(sizes == size)
                work = partial(_summed, member._law, line, rest[at], first[at], width[at])
                found[rest[at]] = np.concatenate(map_blocks(work, len(at), _BLOCK >> size or 1))
            if not (rest := rest[np.isnan(found[rest])]).size:
                break
    if rest.size:
        found[rest] = entropies(line.take(rest))
    return _batched(member, found)


@np.errstate(all="ignore")
def _summed(law: Law, line: Line, rows: Indices, first: Array, width: Array, at: slice) -> Array:
    """The entropies of some rows as sums over windows; NaN where a window misses too much."""
    rows, first, width = rows[at], first[at], width[at]
    steps, last = np.arange(width.max())[:, None], first + width - 1
    # Where all rows have one window, the loop computes once what only x and shared values enter.
    shared = first.min() == first.max() and line.upper[rows].min() >= last.max()
    x = first[0] + steps if shared else np.minimum(first + steps, last)
    own = [value[rows] if value.strides[0] else value[0] for value in line.parameters]
    log_p = law.log_density.accurate(x, *own)[0]
    log_p = np.broadcast_to(log_p, (len(steps), len(rows)))
    mass = np.exp(log_p)
    if width.min() < len(steps):
        mass *= steps < width
    terms = mass * np.maximum(log_p, _LEAST_LOG)
    total, ends = 0 - terms.sum(axis=0), terms[width.astype(np.intp) - 1, np.arange(len(rows))]
    cut = -np.minimum(terms[0] * (first > line.lower[rows]), ends * (last < line.upper[rows]))
    whole = (abs(mass.sum(axis=0) - 1) < _MISSING_MASS) & (cut <= _LAST_TERM * total)
    return np.where(whole, total, np.nan)
