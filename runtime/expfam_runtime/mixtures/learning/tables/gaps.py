"""Normal vectors with gaps, whose sums EM takes in expectation (Ghahramani and Jordan, 1994)."""

import re
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.core.frames import listed
from expfam_runtime.mixtures.gaps import Completion, Gaps, moments_of
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.family.part import FamilyPart
from expfam_runtime.mixtures.learning.family.resolution import steps_of
from expfam_runtime.mixtures.learning.family.statistics import Maximum, Scatter, from_means
from expfam_runtime.mixtures.learning.parts import (
    COLLAPSED,
    NO_WEIGHT,
    CollapseError,
    Members,
    Route,
    Sharing,
    Update,
    Values,
)
from expfam_runtime.mixtures.learning.subsample import draw
from expfam_runtime.mixtures.learning.tables.variables import Variable

_ROWS_FOR_STEPS = 4096
# Gaps slow a collapse, which is plain once a variance is this part of that within one step.
_COLLAPSING = 1e-4
# In a start, each component gets this part of every row, so that it has seen every column.
_TRACE = 1e-6


class PlainPart(FamilyPart):
    """One family in some columns. A row that has none of their values is left out."""

    def __init__(self, variable: Variable, first: Array) -> None:
        super().__init__(*variable.reading, first)
        self.variable = variable

    def select(self, x: Any) -> tuple[Any, Mask | None]:
        own = self.variable.x(x)
        own = own if isinstance(own, np.ndarray) else own.toarray()  # One block of sparse rows.
        return own, np.asarray(~np.isnan(own).reshape(len(own), -1).all(axis=1))

    def why_no_fit(self, rows: Block) -> str | None:
        reason, names = super().why_no_fit(rows), self.variable.names
        if not (reason and names):
            return reason
        named = re.sub(r"column (\d+)( of x)?", lambda m: f"column {names[int(m[1])]!r}", reason)
        return named if named != reason else f"in column {listed(names)}, {reason}"


def _pivots(covariances: Array) -> Array:
    """Each entry's variance, given those before it; 0 from the first that has none."""
    pivots = np.zeros(covariances.shape[:2])
    rest = covariances.copy()
    for i in range(covariances.shape[1]):
        pivots[:, i] = np.maximum(rest[:, i, i], 0)
        slopes = np.where(pivots[:, i, None] > 0, rest[:, :, i] / pivots[:, i, None], 0)
        rest -= slopes[:, :, None] * rest[:, None, i]
    return pivots


class GapsPart(PlainPart):
    """A family of normal vectors. One that is too narrow gets the variance of a recording step."""

    def moments(self, values: Values) -> tuple[Array, Array]:
        """The members' means and covariance matrices."""
        mean, variance, context = (
            self.definition.mean,
            self.definition.variance,
            self.context(values),
        )
        if mean is None or variance is None:
            return moments_of(self.family(**values, **self.fixed))
        shape = (len(next(iter(values.values()))), *self.shape)
        means, covariances = mean.within(FLOATS, context)[0], variance.within(FLOATS, context)
        return np.broadcast_to(means, shape), np.broadcast_to(covariances, shape + self.shape)

    def fitted(self, means: Array, covariances: Array) -> Maximum:
        """The members of greatest likelihood for rows with these moments."""
        if self.quadratic:
            spreads = covariances if self.quadratic.full else covariances.diagonal(0, 1, 2)
            return Scatter(np.ones(len(means)), means, spreads).maximise(self, None)
        # t is quadratic, so its mean over points with the same moments is exact.
        sizes, axes = np.linalg.eigh(np.nan_to_num(covariances))
        steps = (axes * np.sqrt(len(sizes.T) * np.maximum(sizes, 0))[:, None]).mT
        points = means[:, None] + np.concatenate([steps, -steps], axis=1)
        t = self.definition.t.within(FLOATS, self.fixed | {"x": points})
        values = from_means(self, [block.mean(axis=1) for block in t], {})
        return values, self.failures(values)

    def cells(self, data: Data) -> Array:
        """For each column, the variance of a point within its usual recording step."""

        def found() -> Array:
            x = self.own(draw(data.origin, _ROWS_FOR_STEPS, seed=0).rows)[0].x
            columns = (column[~np.isnan(column)] for column in x.T)
            steps = (steps_of(c, np.ones(len(c)))[1] if len(c) else 0 for c in columns)
            return np.array([np.median(step) ** 2 / 12 for step in steps])

        return data.origin.once((self, "cells"), found)

    def route(self, members: Members, level: int) -> Route | None:
        return None if level else _Completing(self, members)

    def exact(self, members: Members) -> Route:
        return _Completing(self, members)

    def rounding(self, before: Members, after: Members, size: float) -> float:
        return size

    def overcharge(self, members: Members) -> float:
        return 0.0

    def start(self, sharing: Sharing) -> Members:
        """As if each gap held an independent draw from the component's other rows."""

        def moments(block: Block, shares: Array) -> tuple[Array, Array]:
            seen, shares = ~np.isnan(block.x), shares + _TRACE * block.weights  # type: ignore[operator]
            shares = shares / shares.sum(axis=1, keepdims=True)
            held = shares @ seen
            means = shares @ np.where(seen, block.x, 0) / held
            deviations = np.where(seen, block.x - means[:, None], 0)
            squares = (deviations.mT * shares[:, None]) @ deviations
            return means, squares / np.where(np.eye(len(held.T)), held[:, None], 1)

        means, covariances = sharing.gather(self, moments)  # A sample is one block.
        values, failed = self.fitted(means, covariances + np.diag(self.cells(sharing.data)))
        if failed is not None:
            raise CollapseError(COLLAPSED)
        return Members(self, values)

    def points(self, sample: Data) -> tuple[Array, Array | None]:
        """The rows, completed under one mean and covariance for them all."""
        x = self.own(sample.whole)[0].x
        centred = np.nan_to_num(x - np.nanmean(x, axis=0))
        covariance = centred.T @ centred / len(x) + np.diag(np.nanvar(x, axis=0) / 10 + 1e-300)
        found = Completion(Gaps(x), np.nanmean(x, axis=0)[None], covariance[None])
        return np.nan_to_num(found.deviations[0].T), None

    def mended(
        self, members: Members, sharing: Sharing, collapsed: Mask | None, width: float, exact: bool
    ) -> Members:
        means, covariances = self.moments(members.values)
        cells, blur = self.cells(sharing.data), members.blur or self.no_blur(len(means))
        narrow = _pivots(covariances) < cells * (100 * _COLLAPSING if exact else 1)
        if not self.quadratic:
            if collapsed is not None:
                raise CollapseError(COLLAPSED)
            return members
        if collapsed is not None:
            narrow |= (collapsed & ~narrow.any(axis=1))[:, None]
        narrow &= (blur.added.diagonal(0, 1, 2) if self.quadratic.full else blur.added) == 0
        if collapsed is None and not narrow.any():
            return members
        added = np.eye(len(cells)) * (narrow * cells * width**2)[:, None]
        values, failed = self.fitted(means, covariances + added)
        if failed is not None or not added.any():
            raise CollapseError(COLLAPSED)
        added = added if self.quadratic.full else added.diagonal(0, 1, 2)
        return Members(self, values, blur._replace(added=blur.added + added))

    def require_spread(self, data: Data) -> None:
        """With gaps, rows have no one plane to lie in."""

    def why_no_fit(self, rows: Block) -> str | None:
        for name, column in zip(self.variable.names or (), rows.x.T, strict=False):
            if len(np.unique(column[~np.isnan(column)])) < 2:
                return f"column {name!r} has fewer than two different values"
        return None


class _Completing(Route):
    def __init__(self, part: GapsPart, members: Members) -> None:
        self.part, (self.means, self.covariances) = part, part.moments(members.values)
        added = np.zeros(self.means.shape) if members.blur is None else members.blur.added
        self.added = added if added.ndim == 3 else np.eye(added.shape[1]) * added[:, None]
        self.footprint = 4.0 * self.means.size
        self._last: tuple[Block, Completion] | None = None

    def _completed(self, block: Block) -> Completion:
        """`sums` follows `logs` on the same block, unless another thread comes between."""
        last = self._last
        if last is None or last[0] is not block:
            gaps = block.once("gaps", lambda: Gaps(block.x))
            self._last = last = block, Completion(gaps, self.means, self.covariances)
        return last[1]

    def logs(self, block: Block) -> Array:
        found = self._completed(block)
        return np.asarray(found.logs - (found.precision * self.added).sum(axis=(1, 2))[:, None] / 2)

    def sums(self, block: Block, shares: Array) -> Array:
        """The weighted sums of the outer product of (deviations, 1) with itself."""
        found, d = self._completed(block), self.means.shape[1]
        self._last, total = None, np.empty((len(shares), d + 1, d + 1))
        total[:, :d, :d], total[:, d, d] = found.squares(shares), shares.sum(axis=1)
        total[:, d, :d] = total[:, :d, d] = (found.deviations @ shares[:, :, None])[..., 0]
        return total

    def maximise(self, sums: Array, members: Members, sharing: Sharing) -> Update:
        counts = sums[:, -1, -1]
        means = sums / (counts + NO_WEIGHT)[:, None, None]
        shifts = means[:, -1, :-1]
        covariances = means[:, :-1, :-1] - shifts[:, :, None] * shifts[:, None] + self.added
        values, failed = self.part.fitted(self.means + shifts, (covariances + covariances.mT) / 2)
        if self.part.quadratic:
            roots = FLOATS.cholesky(self.part.moments(values)[1]).diagonal(0, 1, 2)
            narrow = ~(roots**2 > _COLLAPSING * self.part.cells(sharing.data)).all(axis=1)
            failed = narrow | (failed is not None and failed) if narrow.any() else failed
        precision = FLOATS.whitener(self.covariances) ** 2
        size = float((precision.sum(axis=1) * self.covariances.diagonal(0, 1, 2)).sum(axis=1).max())
        size += float((abs(self.means) * np.sqrt(precision.sum(axis=1))).sum(axis=1).max())
        return members.updated(values, failed, counts, size)
