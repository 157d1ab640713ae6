"""A batch with atoms, as those points and a multiple of a smooth law, which `Tables` can hold.

Among whole numbers the smooth law may have mass at an atom too. The atom then adds only its
`excess`, which may be negative.
"""

from dataclasses import replace

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.core.domains import Interval, resolve
from expfam_runtime.precision import evaluate
from expfam_runtime.univariate.integrals import entropies, moments_about
from expfam_runtime.univariate.line import Indices, Line, Member
from expfam_runtime.univariate.table import Tables


def split_of(member: Member) -> "Split | None":
    """The member's atoms and the rest, which it keeps; None if it has no atoms."""
    if member.definition.smooth_log_density is None:
        return None
    if "_split" not in vars(member):
        vars(member)["_split"] = Split(member)
    split: Split = vars(member)["_split"]
    return split


class Split:
    """Answers as `Tables` does. Its arrays have an axis for the atoms, and one for the rows."""

    def __init__(self, member: Member) -> None:
        law, line = member.definition, Line.of(member)
        assert isinstance(law.support, Interval) and law.smooth_log_density is not None
        formula, rows = law.smooth_log_density, np.arange(len(line))
        smooth, count = formula.function, len(line.parameters)
        source = [
            np.broadcast_to(member.context[name], member.batch_shape).ravel()
            for name in formula.names[1:]
        ]
        places = (resolve(atom, member.context) for atom in law.support.atoms)
        points = np.array([np.broadcast_to(x, member.batch_shape).ravel() for x in places], float)
        self._points = points = np.sort(points, axis=0)
        lower, upper = line.lower, line.upper
        present = (points >= lower) & (points <= upper) & (np.diff(points, 1, 0, np.nan) != 0)
        for first, last in zip(points, points[::-1], strict=True) if line.discrete else ():
            lower, upper = lower + (first == lower), upper - (last == upper)
        covered = present & line.discrete & (points >= lower) & (points <= upper)

        def masses(xp: Rung, x: Value, present: Value, covered: Value, *values: Value) -> Value:
            spread = [value[..., None] for value in values]
            logs = line.function(xp, x, *spread[:count])
            own = xp.where_positive(present, xp.exp(logs), 0)
            shared = xp.where_positive(covered, xp.exp(smooth(xp, x, *spread[count:])), 0)
            return own, shared, logs, 1 - xp.total(own - shared)

        arguments = [points.T, present.T * 1.0, covered.T * 1.0, *line.parameters, *source]
        ranks = [1, 1, 1] + [0] * (count + len(source))
        *found, weight = evaluate(masses, arguments, ranks, (-1, -1, -1, 0), tolerance=1e-13)
        self._own, self._shared, self._logs = (array.T for array in found)
        self._excess = self._own - self._shared
        self._weight = np.where((lower <= upper) & (weight > 0), weight, 0)

        def rest(xp: Rung, x: Value, weight: Value, *values: Value) -> Value:
            return smooth(xp, x, *values) - xp.log(weight)

        whole = replace(line, function=rest, parameters=(self._weight, *source))
        # A row that is all atoms is never asked, but a table needs some law in its place.
        stand_ins = np.where(self._weight > 0, rows, self._weight.argmax() if len(rows) else 0)
        self._rest = replace(whole, lower=lower, upper=upper).take(stand_ins)
        self._tables = Tables(self._rest)

    def _tail(self, rows: Indices, x: Array, upper: bool, passed: Mask) -> Array:
        """A tail, given the atoms that count as below x."""
        rest, weight = self._rest, self._weight[rows]
        past = x >= rest.upper[rows]
        inside = (x >= rest.lower[rows] if rest.discrete else x > rest.lower[rows]) & ~past
        share = (past != upper).astype(np.float64)
        if (at := np.flatnonzero(inside & (weight > 0))).size:
            share[at] = self._tables.tail(rows[at], x[at], upper)
        atoms = (self._excess[:, rows] * (passed != upper)).sum(axis=0)
        return np.asarray(np.clip(weight * share + atoms, 0, 1))

    def tail(self, rows: Indices, x: Array, upper: bool) -> Array:
        """Return P(X <= x) or, with `upper`, P(X > x)."""
        return self._tail(rows, x, upper, self._points[:, rows] <= x)

    def _beyond(self, rows: Indices, below: Array, above: Array, before: bool) -> Mask:
        """Whether each level lies past that of each atom, or past that just `before` it."""
        asked, back = np.unique(rows, return_inverse=True)
        points, found = self._points[:, asked], []
        for point in points:
            passed = points < point if before else points <= point
            x = point - (before and self._rest.discrete)
            cdf, sf = (self._tail(asked, x, upper, passed)[back] for upper in (False, True))
            # One of the two levels was given, and the other is its rounded complement.
            equal = ((below == cdf) & (above == 1 - below)) | ((above == sf) & (below == 1 - above))
            found.append(np.where(below <= above, below > cdf, above < sf) & ~equal)
        return np.array(found)

    def quantile(self, rows: Indices, below: Array, above: Array, exact: bool = True) -> Array:
        """Return the least points with these masses on either side. Draws need not be `exact`."""
        reached, passed = (self._beyond(rows, below, above, before) for before in (True, False))
        landed, weight = reached & ~passed, self._weight[rows]
        first = np.where(landed.any(axis=0), landed.argmax(axis=0), (~passed).argmax(axis=0))
        x: Array = self._points[first, rows]
        if (at := np.flatnonzero(~landed.any(axis=0) & (weight > 0))).size:
            excess = self._excess[:, rows[at]]
            below = below[at] - (excess * passed[:, at]).sum(axis=0)
            above = above[at] - (excess * ~passed[:, at]).sum(axis=0)
            levels = (np.clip(level / weight[at], 5e-324, 1) for level in (below, above))
            x[at] = self._tables.quantile(rows[at], next(levels), next(levels), exact)
        return x

    def moments(self, rows: Indices, origin: Array, power: int) -> Array:
        """Return E[(x - origin)**k] for k from 0 to `power`."""
        powers = (self._points[:, rows] - origin) ** np.arange(power + 1)[:, None, None]
        moments: Array = (self._excess[:, rows] * powers).sum(axis=1)
        if (at := np.flatnonzero(self._weight[rows] > 0)).size:
            rest = moments_about(self._rest.take(rows[at]), origin[at], power)
            moments[:, at] += self._weight[rows[at]] * rest
        return moments

    def entropies(self) -> Array:
        """Return -E[log p] for each row."""
        from scipy.special import entr, xlog1py

        # The logarithm of a mass near 1 is not to be had from that mass as a float.
        own, weight = self._own * np.where(self._own > 0, -self._logs, 0), self._weight
        rest = np.where(weight < 0.5, entr(weight), -xlog1py(weight, -self._excess.sum(axis=0)))
        result: Array = (own - entr(self._shared)).sum(axis=0) + rest
        if (at := np.flatnonzero(self._weight > 0)).size:
            result[at] += self._weight[at] * entropies(self._rest.take(at))
        return result
