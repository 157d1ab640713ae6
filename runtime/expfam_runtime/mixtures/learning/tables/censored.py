"""Rows that are censored, or have their own value of any fixed parameter.

Their likelihood is that of `estimate`, and has no sums that an M step could invert. So the step is
one of Newton's on each component's share of it, which keeps EM's rate of convergence (Lange, 1995).
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.core.domains import point_masses
from expfam_runtime.family import Family
from expfam_runtime.fitting.coordinates import Coordinates
from expfam_runtime.inference.fit import estimate
from expfam_runtime.inference.terms import Terms
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.parts import (
    COLLAPSED,
    NO_WEIGHT,
    CollapseError,
    Members,
    Part,
    Route,
    Sharing,
    Update,
    Values,
    chosen,
)
from expfam_runtime.mixtures.learning.subsample import draw
from expfam_runtime.mixtures.learning.tables.smoothing import SmoothedSharing
from expfam_runtime.mixtures.learning.tables.variables import Variable
from expfam_runtime.mixtures.rows import is_censoring, terms_of

_ROWS_FOR_POOLED = 4096
# Differences are taken over this many standard deviations of one row's estimate: the fourth root
# of the rounding unit, which balances the errors of a second difference.
_STEP = 1e-4
# A component whose curvature is this many times that of all the rows is as narrow as `_STEP`.
_SHARPEST = 0.1 / _STEP**2
# A step that promises less than this for each row is too short to overshoot, and is not checked.
_SAFE_GAIN = 1e-4
# The longest step, in those standard deviations; and how often one that fails is cut by four.
_LONGEST, _CUTS = 4.0, 6
# A start stops when a step promises less than this for each row, or after so many.
_ROUGHLY, _STARTING_STEPS = 1e-2, 12


class _Pooled(NamedTuple):
    """The member of all the rows, the unit of each coordinate, and the least gap between rows."""

    point: Array
    units: Array
    gap: float


class NewtonPart(Part):
    """One observation in each row, with its marks of censoring and its own fixed parameters."""

    def __init__(self, variable: Variable, typical: Values) -> None:
        self.variable, (self.family, fixed, self.estimated) = variable, variable.reading
        self.known = {k: v for k, v in fixed.items() if k not in (*self.estimated, *typical)}
        self.typical, self.discrete = typical, variable.definition.support.integer
        dimension = {"d": variable.shape[-1] if variable.shape else None}
        self.chart = Coordinates(self.family, dimension | self.known | typical, {})
        self.component_size, self.row_size = len(self.chart), len(variable.places)
        axes = np.eye(len(self.chart))
        self.pairs = list(combinations(range(len(axes)), 2))
        ahead = np.array([*axes, *(axes[i] + axes[j] for i, j in self.pairs)])
        self.stencil = _STEP * np.r_[np.zeros((1, len(axes))), ahead, -ahead]

    def select(self, x: Any) -> tuple[Any, Mask | None]:
        return x, ~np.isnan(x[:, self.variable.places]).all(axis=1)

    def terms(self, block: Block) -> Terms:
        """The likelihood of a block."""

        def found() -> Terms:
            x = self.variable.x(block.x)
            return terms_of(self.family, x, self.variable.options(block.x, x), self.known)

        return block.once("terms", found)

    def logs_at(self, points: Array, block: Block) -> Array:
        """By point and row; -inf for a point that is no member."""
        values, valid = self.chart.values(points)
        logs = self.terms(block).each(values, len(points))
        return np.where(valid[:, None] & ~np.isnan(logs), logs, -np.inf)

    def totals(self, points: Array, block: Block, shares: Array) -> Array:
        """For (k, s, m) points: each one's log likelihood under its component's shares."""
        logs = self.logs_at(points.reshape(-1, points.shape[2]), block).reshape(
            *points.shape[:2], -1
        )
        return np.asarray(np.where(shares[:, None] > 0, logs * shares[:, None], 0).sum(axis=2))

    def pooled(self, data: Data) -> _Pooled:
        """What one member of a sample shows."""

        def found() -> _Pooled:
            block = self.own(draw(data.origin, _ROWS_FOR_POOLED, seed=0).rows)[0]
            x, definition = self.variable.x(block.x), self.variable.definition
            own: Any = self.variable.options(block.x, x)
            marks = {name: own.pop(name) for name in list(own) if is_censoring(definition, name)}
            fit = estimate(self.family, x, weights=block.weights, known=self.known | own, **marks)
            point = self.chart.position(fit.member.context)
            units = np.where(self.chart.bounded, 1.0, np.maximum(abs(point), 1))
            shares, count = block.weights / block.weights.sum(), len(point)  # type: ignore[union-attr]
            for _ in range(8):  # Each round mends a unit by up to a thousandfold.
                sums = self.totals((point + self.stencil * units)[None], block, shares[None])[0]
                bends = np.nan_to_num(abs(self._derivatives(sums[None])[1][0].diagonal()), nan=1e6)
                factors = np.clip(bends, 1e-6, 1e6) ** -0.5
                units = np.where(
                    self.chart.bounded, np.minimum(units * factors, 1), units * factors
                )
                if (abs(np.log(factors)) < 1).sum() == count:
                    break
            rows = self.terms(block).rows
            gaps = np.diff(np.unique(rows.high[rows.exact]))
            return _Pooled(point, units, float(gaps.min()) if len(gaps) else 0.0)

        return data.origin.once((self, "pooled"), found)

    def _derivatives(self, sums: Array) -> tuple[Array, Array]:
        """The gradients, and minus the Hessians, from values on the stencil."""
        count = self.component_size
        ahead, behind = np.split(sums[:, 1:] - sums[:, :1], 2, axis=1)
        bends = -(ahead + behind) / _STEP**2
        matrices = np.eye(count) * bends[:, None, :count]
        for bend, (i, j) in zip(bends.T[count:], self.pairs, strict=True):
            matrices[:, i, j] = matrices[:, j, i] = (bend - bends[:, i] - bends[:, j]) / 2
        return (ahead - behind)[:, :count] / (2 * _STEP), matrices

    def _sums(self, points: Array, block: Block, shares: Array) -> Array:
        """The weight, that of the exact rows, their logs, and then the `totals`."""
        logs = self.logs_at(points.reshape(-1, points.shape[2]), block).reshape(
            *points.shape[:2], -1
        )
        terms, rows = (
            np.where(shares[:, None] > 0, logs * shares[:, None], 0),
            self.terms(block).rows,
        )
        atoms = point_masses(self.variable.definition.support, self.known | self.typical)
        exact = rows.exact & ~np.isin(rows.high, atoms) if rows.high.ndim == 1 else 0 * rows.exact
        peaks = terms[:, 0].sum(axis=1, where=exact > 0)
        return np.column_stack([shares.sum(axis=1), shares @ exact, peaks, terms.sum(axis=2)])

    def improved(self, points: Array, sharing: Sharing) -> tuple[Array, Array, Mask]:
        """Points that are no less likely, the gain foreseen for each row, and which collapse."""
        _, units, gap = self.pooled(sharing.data)
        sums = sharing.gather(self, partial(self._sums, points[:, None] + self.stencil * units))
        weights = sums[:, :1] + NO_WEIGHT
        slopes, matrices = self._derivatives(sums[:, 3:] / weights)
        sound = np.asarray(np.isfinite(matrices).all(axis=(1, 2)))
        bends, axes = np.linalg.eigh(np.where(sound[:, None, None], matrices, 0))
        along = np.einsum("kij,ki->kj", axes, np.where(sound[:, None], slopes, 0))
        # Where the likelihood bends upwards or is flat, the step still goes uphill.
        lengths = along / np.maximum(abs(bends), np.maximum(abs(along) / _LONGEST, 1e-7))
        steps, gains = np.einsum("kij,kj->ki", axes, lengths) * units, (along * lengths).sum(axis=1)
        doubted = (gains > _SAFE_GAIN) | (abs(lengths).max(axis=1) > 0.1)
        for _ in range(_CUTS):
            if not doubted.any():
                break
            found = sharing.gather(self, partial(self.totals, (points + steps)[:, None]))[:, 0]
            doubted &= ~(found >= sums[:, 3])
            steps[doubted] /= 4
        steps[doubted] = 0
        # A density above one over the least gap is narrower than the rows were recorded.
        spiked = (sums[:, 2] > -np.log(gap) * sums[:, 1]) | (bends.max(axis=1) > _SHARPEST)
        return points + steps, gains, spiked & (2 * sums[:, 1] > sums[:, 0]) & (not self.discrete)

    def values_at(self, points: Array, others: Values | None = None) -> Values:
        """The parameters at some points; or the `others`, where those are no members."""
        values, valid = self.chart.values(points)
        return values if others is None else chosen(valid, values, others)

    def positions(self, members: Members) -> Array:
        """The members' (k, m) coordinates."""

        def each() -> Iterator[Array]:
            for values in zip(*members.values.values(), strict=True):
                yield self.chart.position(dict(zip(members.values, values, strict=True)))

        return members.once("positions", lambda: np.array(list(each())))

    def route(self, members: Members, level: int) -> Route | None:
        return None if level else _Newton(self, members)

    def start(self, sharing: Sharing) -> Members:
        """From the member of all the rows, of which each component gets one row's worth."""
        points = np.tile(self.pooled(sharing.data).point, (sharing.count, 1))
        blended = SmoothedSharing(sharing, 1 / float(sharing.data.tallies.sum()))
        for _ in range(_STARTING_STEPS):
            points, gains, _ = self.improved(points, blended)
            if gains.max() < _ROUGHLY:
                break
        return Members(self, self.values_at(points))

    def points(self, sample: Data) -> tuple[Array, Array | None]:
        """Each row's score at the member of them all. For a whole row that is t less its mean."""
        point, units, _ = self.pooled(sample)
        logs = self.logs_at(point + self.stencil * units, self.own(sample.whole)[0])
        scores = np.nan_to_num(self._derivatives(logs.T)[0], posinf=0, neginf=0)
        if self.variable.censored:  # The score of a spread would put both tails together.
            rows = self.terms(self.own(sample.whole)[0]).rows
            ends = np.where(np.isfinite(rows.low), rows.low, rows.high)
            scores = np.unique(ends, return_inverse=True)[1][:, None].astype(np.float64)
        return scores, None

    def coordinates(self, members: Members) -> Array:
        return self.positions(members).ravel()

    def at(self, point: Array, near: Members) -> Members:
        return Members(self, self.values_at(point.reshape(-1, len(self.chart)), near.values))

    def batch(self, members: Members) -> Family:
        values = members.values | self.known | self.typical
        return self.family(**values)._with_estimated(self.estimated)

    def mended(
        self, members: Members, sharing: Sharing, collapsed: Mask | None, width: float, exact: bool
    ) -> Members:
        """A start that collapses is given up."""
        if collapsed is not None:
            raise CollapseError(COLLAPSED)
        return members

    def sort_keys(self, members: Members) -> list[Array]:
        batch = self.batch(members)
        means = np.reshape(batch.mean, (batch.batch_shape[0], -1))
        return list(means.T) if np.isfinite(means).all() or batch.event_shape else [batch.ppf(0.5)]


class _Newton(Route):
    def __init__(self, part: NewtonPart, members: Members) -> None:
        self.part, self.values = part, members.values
        self.count = len(next(iter(members.values.values())))
        self.footprint = 2.0 * self.count * len(part.stencil) * part.row_size

    def logs(self, block: Block) -> Array:
        return self.part.terms(block).each(self.values, self.count)

    def sums(self, block: Block, shares: Array) -> Array:
        """Only the weights, since the stencil is measured by the data."""
        return np.asarray(shares.sum(axis=1))

    def maximise(self, sums: Array, members: Members, sharing: Sharing) -> Update:
        points, _, collapsed = self.part.improved(self.part.positions(members), sharing)
        values = self.part.values_at(points, members.values)
        # Masses have twelve digits or so.
        return Update(values, collapsed if collapsed.any() else None, 1e2)
