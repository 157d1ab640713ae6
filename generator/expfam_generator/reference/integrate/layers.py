"""A density in the coordinates of its charts, with the quadratic ones integrated out.

Given the other coordinates, those of a matrix's factor and then those of the real parts are
centred and whitened, node by node. That straightens funnels, and a Gauss-Hermite rule of three
points is then exact for the mass and for the second moments of quadratic features.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
from scipy import special

from expfam_generator.algebra.tensors import Shape
from expfam_generator.reference.evaluate import Number
from expfam_generator.reference.functions import FLOAT
from expfam_generator.reference.integrate.charts import (
    MOST_NODES,
    Chart,
    Rule,
    TooManyNodes,
    product,
)
from expfam_generator.reference.integrate.integrand import Integrand
from expfam_generator.reference.matrices import whitener
from expfam_generator.reference.points import Point

_BLOCK = 8192  # rows per evaluation, so that temporaries stay in cache


def parabola(
    height: Callable[[Number], Number], rows: Number, columns: Number, step: Number
) -> tuple[Number, Number]:
    """The gradient and the negated Hessian in some columns, at each row, by differences.

    `step` is one length, or one for each row.
    """
    count, step = len(columns), np.reshape(step, (-1, 1, 1))
    axes = np.eye(rows.shape[1])[columns]
    first, second = np.triu_indices(count, 1)
    offsets = np.vstack([0 * axes[:1], axes, -axes, axes[first] + axes[second]])
    around = rows[:, None] + step * offsets
    values = height(around.reshape(-1, rows.shape[1])).reshape(len(rows), -1)
    rises = values[:, 1:] - values[:, :1]
    up, down, both = rises[:, :count], rises[:, count : 2 * count], rises[:, 2 * count :]
    curvature = np.empty((len(rows), count, count))
    curvature[:, range(count), range(count)] = -up - down
    curvature[:, first, second] = curvature[:, second, first] = up[:, first] + up[:, second] - both
    return (up - down) / (2 * step[:, 0]), curvature / step**2


@cache
def _hermite(order: int) -> Rule:
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    return nodes[:, None], np.log(weights) + nodes**2 / 2


class Layers:
    """One chart for each part. A row holds the listed, then free, then quadratic coordinates."""

    def __init__(self, integrand: Integrand, charts: Sequence[Chart]) -> None:
        self._integrand, self._charts = integrand, charts
        counts = [
            [c.listed for c in charts],
            [c.free for c in charts],
            [c.quadratic for c in charts],
        ]
        ends = np.cumsum(counts).reshape(3, -1)
        self._columns = [
            [slice(end - count, end) for end, count in zip(*pair, strict=True)]
            for pair in zip(ends.T, np.transpose(counts), strict=True)
        ]
        self.listed, self.free, self.quadratic = map(sum, counts)
        owners = np.repeat([p.domain.shape is Shape.MATRIX for p in integrand.card.data], counts[2])
        columns = self.listed + self.free + np.arange(self.quadratic)
        self._stages = [stage for stage in (columns[owners], columns[~owners]) if len(stage)]
        # While one stage is fitted, the later ones rest at their centres.
        self._rest = np.zeros(self.quadratic)
        if len(self._stages) > 1:
            row = np.hstack([self.rule(0)[0][0], np.zeros(self.free), self._rest])[None]
            self._rest[~owners] = self._whiten(row, self._stages[-1])[0][0]

    def rule(self, level: int) -> Rule:
        """The listed nodes of all parts."""
        return product(*(chart.rule(level) for chart in self._charts))

    def _place(self, rows: Number) -> tuple[Point, Number]:
        nodes, jacobian = {}, 0.0
        parts = zip(self._integrand.card.data, self._charts, self._columns, strict=True)
        for part, chart, columns in parts:
            value, more = chart.place(*(rows[:, span] for span in columns))
            nodes[part.symbol] = value if part.domain.shape.rank else value[:, 0]
            jacobian += more
        return nodes, jacobian

    def _blocks(self, rows: Number) -> Iterator[tuple[Point, Number]]:
        return map(self._place, np.array_split(rows, len(rows) // _BLOCK + 1))

    def _height(self, rows: Number) -> Number:
        blocks = self._blocks(rows)
        return np.concatenate([self._integrand.log_density(nodes) + j for nodes, j in blocks])

    def _whiten(self, rows: Number, stage: Number) -> tuple[Number, Number]:
        """The centre of a stage at each row, and W such that W'W is its covariance."""
        gradient, curvature = parabola(self._height, rows, stage, 1.0)
        # A unit step is lost in rounding on a very wide parabola; a huge one measures its width.
        wide = np.trace(curvature, axis1=1, axis2=2) < 1e-4
        if wide.any():
            bend = np.trace(parabola(self._height, rows[wide], stage, 1e100)[1], axis1=1, axis2=2)
            gradient[wide], curvature[wide] = parabola(self._height, rows[wide], stage, bend**-0.5)
        factor = whitener(curvature, FLOAT)
        shift = factor.swapaxes(1, 2) @ (factor @ gradient[..., None])
        return rows[:, stage] + shift[..., 0], factor

    def _expand(self, listed: Rule, free: Number, order: int) -> Rule:
        """All rows that share each row of `free`, one run after another."""
        if len(free) * len(listed[0]) * order**self.quadratic > MOST_NODES:
            raise TooManyNodes
        pairs, logs = product((free, np.zeros(len(free))), listed)
        rest = np.tile(self._rest, (len(pairs), 1))
        rows = np.hstack([pairs[:, self.free :], pairs[:, : self.free], rest])
        for stage in self._stages:
            centre, factor = self._whiten(rows, stage)
            nodes, more = product(*[_hermite(order)] * len(stage))
            scale = np.log(np.diagonal(factor, axis1=1, axis2=2)).sum(axis=1)
            rows = np.repeat(rows, len(nodes), axis=0)
            rows[:, stage] = (centre[:, None] + nodes @ factor).reshape(len(rows), -1)
            logs = np.add.outer(logs + scale, more).ravel()
        return rows, logs

    def marginal(self, listed: Rule, free: Number, order: int = 1) -> Number:
        """The log density of the free coordinates."""
        rows, logs = self._expand(listed, free, order)
        return special.logsumexp((self._height(rows) + logs).reshape(len(free), -1), axis=1)

    def table(self, listed: Rule, free: Number, order: int) -> tuple[Number, Number]:
        """Log weights and features, with one leading axis for `free` and one for the rest."""
        rows, logs = self._expand(listed, free, order)
        heights, features = [], []
        for nodes, jacobian in self._blocks(rows):
            height, block = self._integrand(nodes, FLOAT)
            heights.append(height + jacobian)
            features.append(block)
        logs = (np.concatenate(heights) + logs).reshape(len(free), -1)
        return logs, np.vstack(features).reshape(*logs.shape, self._integrand.width)

    def is_exact(self) -> bool:
        """Whether the log density is quadratic where that was hoped: then one point does it."""
        if not self._stages:
            return True
        nodes, logs = self.rule(0)
        some = slice(None, None, len(nodes) // 3 + 1)
        free = np.sin(np.arange(1, 3 * self.free + 1)).reshape(3, self.free)
        one, three = (self.marginal((nodes[some], logs[some]), free, order) for order in (1, 3))
        return bool(np.allclose(one, three, rtol=1e-12, atol=1e-10))

    @classmethod
    def choose(cls, integrand: Integrand, options: Sequence[Sequence[Chart]]) -> "Layers":
        """The first combination of charts that is exact. The last one always is."""
        return next(filter(cls.is_exact, (cls(integrand, c) for c in itertools.product(*options))))
