"""A weighted subset of rows that gives any mixture nearly the likelihood that all of them do.

Rows are grouped into cells, and sampled so that a small cell and an outlying row are favoured
(sensitivity sampling: Lucic, Faulkner, Krause and Feldman, 2018). The new weights are then
calibrated to the sums of the sufficient statistic in each cell (Deville and Särndal, 1992). Wide
rows have too many second moments for that, so they are moved a little instead. No step looks at the
order of the rows, nor at a fitted mixture.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.core.definition import Definition
from expfam_runtime.mixtures.learning.family.model import constant_bounds
from expfam_runtime.parallel.blocks import single_threaded_blas
from expfam_runtime.solvers.chart import placed, position_of

# Several for each component of a usual mixture. Each costs one pass over the rows.
_CELLS = 64
# Calibration costs the square of this for each row. It covers all second moments in 14 dimensions.
_MOST_SUMS = 128
# A cell of a few hundred rows can be calibrated to all the second moments of this many columns.
_FEW_COLUMNS = 9
# With this many rows for each sum that they must match, their weights change by a third or so.
_ROWS_PER_SUM = 8
# One pass of calibration takes at most this part of a row's weight; a few passes then settle it.
_LARGEST_CUT, _PASSES = 0.9, 4
# With this many rows for each column, a sample keeps nearly a tenth of the variance in any
# direction (Marchenko and Pastur). One that keeps under half of that is not stretched.
_ROWS_PER_COLUMN, _LEAST_KEPT = 2, 0.04
# A variance below this part of the largest has lost nearly half its digits to rounding.
_NEGLIGIBLE = 1e-9


class Coreset(NamedTuple):
    """Rows of the stream, each with the weight of those that it stands for."""

    x: Array
    weights: Array
    #: The factor by which sampling has raised each weight, and so the variance of sums.
    inflation: Array

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Coreset":
        """Some of the rows."""
        return Coreset(self.x[rows], self.weights[rows], self.inflation[rows])


def reduced(
    rows: Coreset,
    size: int,
    definition: Definition,
    fixed: Mapping[str, Array],
    rng: np.random.Generator,
) -> Coreset:
    """At most `size` of the rows. Nothing is lost if no more than that many differ."""
    with np.errstate(all="ignore"), single_threaded_blas():
        rows = _distinct(rows, rng)
        if len(rows.x) <= size:
            return rows
        points, shares = _coordinates(rows.x, definition, fixed), rows.weights / rows.weights.sum()
        cells = [(cell, _whitened(points[cell], shares[cell])) for cell in _cells(points, rng)]
        importance = shares.copy()
        for cell, z in cells:
            spread = shares[cell] * np.einsum("ij,ij->i", z, z)
            for part in (shares[cell], spread):
                importance[cell] += part / (2 * len(cells) * part.sum() or 1)
        # Rounding may give each cell one row more than its chances add up to.
        chances, weights = _chances(importance, size - len(cells)), np.zeros(len(shares))
        bounds = _movable(rows.x, definition, fixed)
        for cell, z in cells:
            weights[cell] = _sampled(z, rows.weights[cell], chances[cell], rng)
            if bounds and not weights[cell].all():
                _move(rows.x, cell, bounds, rows.weights[cell], weights[cell])
        return Coreset(rows.x, weights, rows.inflation / chances).take(weights > 0)


def _distinct(rows: Coreset, rng: np.random.Generator) -> Coreset:
    """Equal rows as one. A random projection sorts them side by side."""
    flat = rows.x.reshape(len(rows.x), -1)
    order = np.einsum("ij,j->i", flat, rng.standard_normal(flat.shape[1])).argsort(kind="stable")
    flat, weights = flat[order], rows.weights[order]
    starts = np.flatnonzero(np.r_[True, (flat[1:] != flat[:-1]).any(axis=1)])
    totals = np.add.reduceat(weights, starts)
    inflation = np.add.reduceat(weights * rows.inflation[order], starts) / totals
    return Coreset(rows.x[order[starts]], totals, inflation)


def _coordinates(x: Array, definition: Definition, fixed: Mapping[str, Array]) -> Array:
    """Points whose first and second moments hold the sums of t, with no axis dominant."""
    values = {"x": x, **fixed}
    if definition.centring:
        blocks = [definition.centring.base.within(FLOATS, values)]
    elif sum(t.size for t in definition.t.within(FLOATS, values | {"x": x[:1]})) > 4 * x[0].size:
        blocks = [x]  # Such a t, an outer product for instance, would not fit in memory.
    else:
        blocks = list(definition.t.within(FLOATS, values))
        if x.ndim == 1 and (x > 0).all():
            blocks.append(np.log(x))  # A cluster of tiny scale is far from the rest only here.
    points = np.concatenate([block.reshape(len(x), -1) for block in blocks], axis=1, dtype=float)
    return _standardised(np.nan_to_num(points, copy=False) / 2, np.ones(len(x)))


def _standardised(points: Array, weights: Array) -> Array:
    """The columns that vary, with mean 0 and variance 1."""
    shares, z = weights / weights.sum(), points - points[weights.argmax()]
    reach = np.maximum(z.max(axis=0), -z.min(axis=0))
    z /= np.where(reach > 0, reach, 1)  # so that no square overflows
    z -= shares @ z
    deviations = np.sqrt(shares @ np.square(z))
    return np.asarray(z[:, deviations > 0] / deviations[deviations > 0])


def _whitened(points: Array, weights: Array, most: int = _MOST_SUMS) -> Array:
    """Principal components of variance 1, the widest first; of very many columns, just those.

    Statistics are often nearly collinear, and an estimate then rests on their small differences.
    """
    z = _standardised(points, weights)
    if not 1 < z.shape[1] <= most:
        return z
    variances, axes = np.linalg.eigh((z.T * (weights / weights.sum())) @ z)
    kept = np.flatnonzero(variances > _NEGLIGIBLE * variances[-1])[::-1]
    return np.asarray(z @ (axes[:, kept] / np.sqrt(variances[kept])))


def _cells(points: Array, rng: np.random.Generator) -> list[NDArray[np.intp]]:
    """The rows nearest to each seed, from the nearest on.

    Seeds are in turn a random row, and the row farthest from all seeds, so that a cluster that
    stands apart gets a cell however few its rows.
    """
    squares = np.einsum("ij,ij->i", points, points)
    nearest, labels = np.full(len(points), np.inf), np.zeros(len(points), np.int16)
    for label in range(_CELLS):
        seed = nearest.argmax() if label % 2 else rng.integers(len(points))
        distances = np.dot(points, -2 * points[seed]) + squares + squares[seed]
        np.putmask(labels, distances < nearest, label)
        np.minimum(nearest, distances, out=nearest)
    if _FEW_COLUMNS < points.shape[1] <= len(points) // _CELLS:
        # In many columns nearness is mostly chance, and clusters differ along the widest axes.
        variances, axes = np.linalg.eigh(points.T @ points)
        usual = np.flatnonzero(labels % 2 == 0)
        wide = points[usual] @ (axes * (variances / variances[-1]) ** 2)
        seeds = wide[rng.integers(len(wide), size=_CELLS // 2)]
        labels[usual] = 2 * (wide @ (2 * seeds.T) - (seeds**2).sum(axis=1)).argmax(axis=1)
    order = np.lexsort((nearest, labels))
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _chances(importance: Array, size: int) -> Array:
    """Probabilities that add up to `size`, and are proportional to importance where below 1."""
    # With the i most important rows certain, the others share what is left of the size.
    levels = np.cumsum(np.sort(importance))[::-1][:size] / np.arange(size, 0, -1)
    return np.asarray(np.fmin(importance / levels.min(), 1))


def _sampled(z: Array, weights: Array, chances: Array, rng: np.random.Generator) -> Array:
    """New weights for one cell, 0 for the rows that are dropped."""
    if (chances == 1).all():
        return weights
    kept = chances == 1
    kept[~kept] = np.diff(np.floor(np.cumsum(np.r_[rng.random(), chances[~kept]]))) > 0
    shares, slack = weights / weights.sum(), 1 - chances[kept]
    features = _moments(z, min(_MOST_SUMS, int(np.count_nonzero(slack)) // _ROWS_PER_SUM))
    new, result = shares[kept] / chances[kept], np.zeros(len(weights))
    if features.size:
        new = _calibrated(features[kept] - shares @ features, new, slack)
    result[kept] = new / new.sum() * weights.sum()
    return result


def _movable(x: Array, definition: Definition, fixed: Mapping[str, Array]) -> Any:
    """The bounds of x, if t is quadratic in its `position_of` and too long to calibrate."""
    d, bounds = x[0].size, constant_bounds(definition.support)
    if not definition.centring or x.ndim != 2 or d <= _FEW_COLUMNS:
        return None
    base = definition.centring.base.within(FLOATS, {"x": x[:_CELLS], **fixed})
    places = position_of(x[:_CELLS], *bounds)
    return bounds if base.shape == places.shape and np.allclose(base, places, 1e-9, 1e-9) else None


def _move(x: Array, cell: NDArray[np.intp], bounds: Any, old: Array, new: Array) -> None:
    """Shift and stretch a cell's kept rows, as little as gives them its mean and covariance.

    A column with few values stays as it is, since its ties decide what counts as a collapse.
    """
    varied = np.count_nonzero(np.diff(np.sort(x[cell], axis=0), axis=0), axis=0) ** 2 > len(cell)
    places, kept = position_of(x[cell][:, varied], *bounds), new > 0
    if not varied.any() or kept.sum() < _ROWS_PER_COLUMN * varied.sum():
        return
    z = _whitened(places, old, places.shape[1])
    old, new = old / old.sum(), new[kept] / new.sum()
    centred = z[kept] - new @ z[kept]
    variances, axes = np.linalg.eigh((centred.T * new) @ centred)
    if variances[0] > _LEAST_KEPT:
        moves = centred @ (axes / np.sqrt(variances)) @ axes.T - z[kept]
        slopes = (z.T * old) @ (places - old @ places)
        x[np.ix_(cell[kept], varied)] = placed(places[kept] + moves @ slopes, *bounds)


def _moments(z: Array, count: int) -> Array:
    """The first `count` of: the columns, their squares, and their products."""
    d = min(z.shape[1], count)
    first, second = (np.r_[:d, index][: count - d] for index in np.triu_indices(d, 1))
    return np.hstack([z[:, :d], z[:, first] * z[:, second]])


def _calibrated(features: Array, weights: Array, slack: Array) -> Array:
    """The nearest positive weights that add up to 1 and give each feature a mean of 0.

    A weight moves in proportion to its `slack`, so a row that was certain to be kept keeps its own.
    """
    for _ in range(_PASSES):
        freedom, missing = weights * slack, 1 - weights.sum()
        centre = freedom @ features / freedom.sum()
        centred = features - centre
        gram = (centred.T * freedom) @ centred
        # The ridge gives up on a sum that these rows cannot change.
        gram[np.diag_indices_from(gram)] += _NEGLIGIBLE * (freedom.sum() + gram.trace() / len(gram))
        slopes = np.linalg.solve(gram, -(weights @ features) - missing * centre)
        change = slack * (missing / freedom.sum() + centred @ slopes)
        step = _LARGEST_CUT / max(-change.min(), _LARGEST_CUT)
        weights = weights * (1 + step * change)
        if step == 1:
            break
    return weights
