"""Integrals and sums over one scalar, in mpmath.

The support is cut at kinks and valleys. Each piece is mapped onto the real line and stretched by
sinh around its peak, after which a power-law tail or an end-point singularity falls doubly
exponentially, and each halving of the trapezoid rule's step doubles the digits. A long sum is
added term by term near its ends, kinks and peaks, and as an integral between them.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.reference.coordinates import from_line
from expfam_generator.reference.evaluate import Number, evaluate_all
from expfam_generator.reference.functions import PRECISE
from expfam_generator.reference.integrate.integrand import Divergent, Integrand, Tails, diverges
from expfam_generator.reference.integrate.landscape import Hill, Landscape
from expfam_generator.reference.integrate.result import Integral, compare, left_out, moments

BITS = 128
# (|y|, bits). A node at depth |y| is exp(-|y|) from an end, or exp(|y|) from the origin, and
# 1 - x or sqrt(1 + x**2) - x would lose up to twice that many nats. The last depth is the limit.
_PRECISIONS = ((22, BITS), (88, 352), (220, 736), (690, 2144))
_DEEPEST, _MOST_BITS = _PRECISIONS[-1]
_PROBES = (55, 110, 220)
# Tails such as exp(-x**0.001) and x**(-1 - 1e-20) only show that they fall much further out. Only
# an end at 0 or at infinity can be approached so closely.
_FAR_PROBES = [(depth, 2 * depth, 4 * depth) for depth in (1e5, 1e30)]
_FIRST_STEP = 0.5
_HALVINGS = 7
# Terms added one by one on each side of a landmark. The joins to an integral use central
# differences of order 2 * 8, whose error on a power law is about 17! / (2 * 48)**17 < 1e-19.
_WINDOW = 56
_STENCIL = 8


class _Nodes(NamedTuple):
    fine: Number  # the weight of each node
    coarse: Number  # its weight in the rule that estimates the error
    edge: Number  # the mass that may lie beyond it
    features: Number


def _sizes(weights: Number, features: Number, tails: Tails) -> Number:
    """Roughly, log2 of each node's term in the mass and in each feature's highest moment."""
    magnitude = np.frompyfunc(lambda v: max(mp.mag(v), -(10**9)) if v else -(10**9), 1, 1)
    terms = np.minimum(magnitude(np.column_stack([weights, features])), 10**9).astype(float)
    terms[:, 1:] = terms[:, :1] + np.maximum(terms[:, 1:], 0) * tails.orders
    return terms


def _falls(heights: Number) -> bool:
    return all(map(mp.isfinite, heights)) and not diverges(heights)


class _Trapezoid:
    """The trapezoid rule in u on one hill, where y = centre + width sinh(u)."""

    def __init__(self, line: "Line", hill: Hill, tails: Tails, aim: float) -> None:
        self._line, self._hill, self._tails = line, hill, tails
        self._cutoff = np.log2(aim) - 10
        self._step = _FIRST_STEP
        self._rows: dict[float, tuple[Number, Number, Number]] = {}
        self._evaluate([0.0])
        for direction in (-1, 1):
            reach = np.arcsinh((_DEEPEST - direction * hill.centre) / hill.width)
            for count in range(1, int(reach / _FIRST_STEP) + 1):
                u = direction * count * _FIRST_STEP
                self._evaluate([u])
                if u not in self._rows or (count > 1 and u not in self._significant()):
                    break

    def _evaluate(self, places: list[float]) -> None:
        hill = self._hill
        growth = PRECISE.functions["exp"](PRECISE.convert(np.array(places)))
        shrink = 1 / growth
        y = (growth - shrink) * (hill.width / 2) + hill.centre
        logs, slopes, features = self._line.sample(hill, y)
        weights = PRECISE.functions["exp"](logs) * slopes * (growth + shrink) * (hill.width / 2)
        for u, weight, row in zip(places, weights, features, strict=True):
            if weight == 0:  # the features may have overflowed with the exponent
                row[:] = mp.zero
            if mp.isfinite(weight) and all(map(mp.isfinite, row)):
                self._rows[u] = weight, row, _sizes([weight], row[None], self._tails)[0]

    def _significant(self) -> set[float]:
        sizes = np.array([row[2] for row in self._rows.values()])
        large = (sizes > sizes.max(axis=0) + self._cutoff).any(axis=1)
        return {u for u, keep in zip(self._rows, large, strict=True) if keep}

    def halve(self) -> None:
        """Add the midpoints, wherever a neighbour is not negligible."""
        self._step /= 2
        if self._rows:
            first, last = min(self._rows), max(self._rows)
            places = {u + side * self._step for u in self._significant() for side in (-1, 1)}
            if inside := sorted(u for u in places if first < u < last):
                self._evaluate(inside)

    def nodes(self) -> Iterator[_Nodes]:
        """The rule at the present step."""
        if not self._rows:
            return
        places = np.array(list(self._rows))
        weights, features, _ = map(np.array, zip(*self._rows.values(), strict=True))
        older = places % (2 * self._step) == 0
        outermost = (places == places.min()) | (places == places.max())
        yield _Nodes(
            weights * self._step,
            np.where(older, weights * (2 * self._step), mp.zero),
            np.where(outermost, weights, mp.zero),
            features,
        )


@cache
def _join(reach: int) -> Number:
    """Weights on the terms -8..8 of a sum that hands over to an integral from 0 upwards.

    By Euler and Maclaurin, the terms past 0 add up to the integral less f(0)/2 and the odd
    derivatives B(p + 1) f^(p)(0) / (p + 1)!; central differences over `reach` terms give those.
    """
    powers = range(1, 2 * reach, 2)
    system = mp.matrix([[2 * j**p for j in range(1, reach + 1)] for p in powers])
    with mp.workprec(2 * BITS):
        odd = list(mp.lu_solve(system, [-mp.bernoulli(p + 1) / (p + 1) for p in powers]))
    odd += [mp.zero] * (_STENCIL - reach)
    return np.array([*(1 - c for c in reversed(odd)), mp.mpf(0.5), *odd])


class Line:
    """Integration over a scalar support."""

    def __init__(self, integrand: Integrand) -> None:
        self._integrand = integrand
        (part,) = integrand.card.data
        self._x: sp.Symbol = part.symbol
        self._integer = part.domain.integer
        self._landscape = Landscape(integrand)
        with mp.workprec(_MOST_BITS):
            lower, upper = evaluate_all((part.domain.lower, part.domain.upper), integrand.values)
        if self._integer:
            lower, upper = mp.ceil(lower), mp.floor(upper)
        self._cuts = [lower, *self._landscape.kinks(lower, upper, _MOST_BITS), upper]

    def sample(self, hill: Hill, y: Number) -> tuple[Number, Number, Number]:
        """The log density, dx/dy and the features, each node at the precision that it needs."""
        logs, slopes = np.empty((2, len(y)), dtype=object)
        features = np.empty((len(y), self._integrand.width), dtype=object)
        tiers = np.searchsorted([depth for depth, _ in _PRECISIONS[:-1]], abs(y.astype(float)))
        for tier in np.unique(tiers):
            rows = tiers == tier
            with mp.workprec(_PRECISIONS[tier][1]):
                x, slope = from_line(y[rows], hill.lower, hill.upper)
                if (hill.origin, hill.unit) != (0, 1):
                    x, slope = x * hill.unit + hill.origin, slope * hill.unit
                slopes[rows] = slope
                logs[rows], features[rows] = self._integrand({self._x: x}, PRECISE)
        return logs, slopes, features

    def _probe(self, piece: Hill, side: int, depths: tuple[float, ...]) -> tuple[Number, Number]:
        """Log terms of the mass, of each absolute moment and of each second moment; and signs."""
        logs, slopes, features = self.sample(piece, PRECISE.convert(side * np.array(depths)))
        heights = (logs + PRECISE.functions["log"](slopes))[None]
        sizes = PRECISE.functions["log"](abs(features.T))
        terms = np.vstack([heights, heights + sizes, heights + 2 * sizes])
        return terms, np.where(features[-1] > 0, 1, -1)

    def tails(self) -> Tails:
        """Which moments are finite, from both ends of every smooth piece."""
        found = Tails.light(self._integrand.width)
        for lower, upper in pairwise(self._cuts):
            piece = Hill(lower, upper, 0.0, 1.0)
            for side, end in ((-1, lower), (1, upper)):
                if self._integer and mp.isfinite(end):
                    continue
                terms, signs = self._probe(piece, side, _PROBES)
                infinite = np.array([diverges(tail) for tail in terms])
                certain = False
                for depths in _FAR_PROBES:
                    if infinite.any():
                        terms = self._probe(piece, side, depths)[0]
                        infinite &= [not _falls(tail) for tail in terms]
                        certain = bool(terms[0][-1] > terms[0][0] + 1)
                if infinite[0]:
                    place = mp.nstr(mp.chop(end), 6).removesuffix(".0").lstrip("+")
                    raise Divergent(f"as {self._x} tends to {place}", certain=certain)
                found.note(infinite[1:].reshape(2, -1), signs)
        return found

    def _windows(self) -> list[tuple[int, int]]:
        """The runs of terms that are added one by one."""
        lower, upper = self._cuts[0], self._cuts[-1]
        if upper - lower <= 4 * _WINDOW:
            return [(int(lower), int(upper))]
        peaks = [
            hill.peak for ends in pairwise(self._cuts) for hill in self._landscape.hills(*ends)
        ]
        windows: list[tuple[int, int]] = []
        for mark in sorted(int(mp.nint(x)) for x in self._cuts + peaks if mp.isfinite(x)):
            first, last = int(max(mark - _WINDOW, lower)), int(min(mark + _WINDOW, upper))
            if windows and first <= windows[-1][1] + _WINDOW:
                first = windows.pop()[0]
            windows.append((first, last))
        return windows

    def _sum(self, tails: Tails, aim: float) -> tuple[list[_Nodes], list[tuple[Number, Number]]]:
        """The terms near landmarks, and the intervals between them that are left to integrals."""
        windows, blocks = self._windows(), []
        for first, last in windows:
            x = np.array([mp.mpf(n) for n in range(first, last + 1)])
            logs, features = self._integrand({self._x: x}, PRECISE)
            weights = PRECISE.functions["exp"](logs)
            blocks.append(_Nodes(weights, weights.copy(), weights * 0, features))
        if not all(mp.isfinite(v) for block in blocks for v in (*block.fine, *block.features.flat)):
            return blocks, []
        sizes = [_sizes(block.fine, block.features, tails) for block in blocks]
        # No peak lies between windows, and a tail that has fallen this far is steep.
        cutoff = np.vstack(sizes).max(axis=0) + np.log2(aim) - 24
        gaps, count = [], 2 * _STENCIL + 1
        for left, right in pairwise([None, *range(len(windows)), None]):
            lower = self._cuts[0] if left is None else mp.mpf(windows[left][1] - _STENCIL)
            upper = self._cuts[-1] if right is None else mp.mpf(windows[right][0] + _STENCIL)
            at_an_end = (left is None and mp.isfinite(lower)) or (
                right is None and mp.isfinite(upper)
            )
            sides = [(i, way) for i, way in ((left, 1), (right, -1)) if i is not None]
            if at_an_end or all((sizes[i][::way][-2:] < cutoff).all() for i, way in sides):
                continue
            gaps.append((lower, upper))
            for i, way in sides:
                blocks[i].fine[::way][-count:] *= _join(_STENCIL)
                blocks[i].coarse[::way][-count:] *= _join(_STENCIL - 1)
        return blocks, gaps

    def _atoms(self) -> list[_Nodes]:
        """The points that have a mass beside the density."""
        (part,) = self._integrand.card.data
        points = evaluate_all(part.domain.atoms, self._integrand.values)
        if not (x := [point for point in points if self._cuts[0] <= point <= self._cuts[-1]]):
            return []
        logs, features = self._integrand({self._x: np.array(x)}, PRECISE)
        weights = PRECISE.functions["exp"](logs)
        return [_Nodes(weights, weights, weights * 0, features)]

    def integrate(self, aim: float) -> Integral:
        """The moments, to a relative error of `aim` if the budget of nodes allows."""
        tails = self.tails()
        terms, pieces = (
            self._sum(tails, aim) if self._integer else (self._atoms(), pairwise(self._cuts))
        )
        hills = [hill for ends in pieces for hill in self._landscape.hills(*ends)]
        rules = [_Trapezoid(self, hill, tails, aim) for hill in hills]
        result = Integral.unknown(self._integrand.width)
        for halvings_left in reversed(range(_HALVINGS if rules else 1)):
            for rule in rules:
                rule.halve()
            blocks = terms + [nodes for rule in rules for nodes in rule.nodes()]
            if not blocks:
                break
            fine, coarse, edge, features = map(np.concatenate, zip(*blocks, strict=True))
            mass, rough = fine.sum(), coarse.sum()
            if not (0 < mass < mp.inf and rough > 0):
                break
            if halvings_left and abs(mass - rough) > aim * mass + edge.sum():
                continue  # the other moments are not worth their cost yet
            best, older, last = moments(fine, features), coarse != 0, edge != 0
            rest = left_out(edge[last] / mass, features[last], best.mean)
            result = compare(best, moments(coarse[older], features[older]), rest, tails, aim)
            if result.settled:
                break
        return result
