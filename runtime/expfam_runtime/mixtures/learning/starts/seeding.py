"""First partitions of a sample: k-means++ seeds, and Lloyd's iteration, under a divergence.

A row's own divergence B_G(t(x), eta) is infinite wherever G(t(x)) is. So each row is first moved a
little towards the mean of t, into the interior, where the symmetrised Bregman divergence
<eta - eta', theta - theta'> is finite and needs no G.
"""

from math import log
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.invert import estimate
from expfam_runtime.mixtures.learning.model import Values

Labels: TypeAlias = NDArray[np.intp]

# The part of the way to the mean that a row is moved.
_SMOOTHING = 0.05
# A start needs only a rough partition.
_LLOYD_STEPS = 12
# Ranking sorts each coordinate, and in many of them no single one dominates the distances anyway.
_MOST_RANKED = 32
# Power iterations for the direction in which to cut a cluster.
_POWER_STEPS = 6
# The part of a cluster that is its core: near a third, but no part that equal weights hit exactly.
_CORE = 0.3456


class Geometry(NamedTuple):
    """Rows in two dual coordinates. The divergence is the inner product of their differences."""

    points: Array
    duals: Array

    def divergences(self, row: int) -> Array:
        """From every row to one of them."""
        gaps = self.points - self.points[row]
        duals = gaps if self.duals is self.points else self.duals - self.duals[row]
        return np.asarray(np.maximum(np.einsum("ij,ij->i", gaps, duals), 0))

    def seeded(self, weights: Array, count: int, trials: int, rng: np.random.Generator) -> Labels:
        """The nearest of `count` seeds, each the best of some draws by weighted divergence.

        With no `trials`, seeds are drawn by weight alone.
        """
        nearest, labels = np.full(len(weights), np.inf), np.zeros(len(weights), np.intp)
        free = weights.copy()
        for label in range(count):
            odds = free * nearest if label and trials else free
            totals = np.cumsum(odds if odds.any() else free)
            draws = totals.searchsorted(rng.random(max(trials, 1)) * totals[-1], side="right")
            options = [(self.divergences(row), row) for row in draws[: None if label else 1]]
            gaps, row = min(options, key=lambda option: weights @ np.minimum(nearest, option[0]))
            labels[gaps < nearest] = labels[row] = label
            nearest, free[row] = np.minimum(nearest, gaps), 0
        return labels

    def clustered(self, weights: Array, count: int, rng: np.random.Generator) -> Labels:
        """Greedy seeds, and then Lloyd's iteration, which stops short of emptying a cluster."""
        labels = self.seeded(weights, count, 2 + int(log(count)), rng)
        for _ in range(_LLOYD_STEPS if np.bincount(labels, minlength=count).all() else 0):
            shares = one_hot(labels, count) * weights
            shares /= shares.sum(axis=1, keepdims=True)
            centres, slopes = shares @ self.points, shares @ self.duals
            scores = self.points @ slopes.T + self.duals @ centres.T
            moved = (scores - (centres * slopes).sum(axis=1)).argmax(axis=1)
            if (moved == labels).all() or not np.bincount(moved, minlength=count).all():
                break
            labels = moved
        return labels


def _outside(distances: Array, weights: Array) -> Mask:
    """The rows beyond the core of a cluster."""
    order = distances.argsort()
    totals = np.cumsum(weights[order])
    return np.asarray(distances > distances[order[totals.searchsorted(_CORE * totals[-1])]])


def one_hot(labels: Labels, count: int) -> Array:
    """The (k, rows) shares of a partition."""
    return np.asarray(labels == np.arange(count)[:, None], np.float64)


class Seeder:
    """Partitions of a sample, in turn under different geometries so that the starts differ."""

    def __init__(self, sample: Data, guesses: Values) -> None:
        self.model, self.guesses, block = sample.model, guesses, sample.whole
        assert block.weights is not None
        self.weights = block.weights
        if self.model.quadratic:
            self.statistics = block.base.T
        else:
            t = self.model.definition.t.within(FLOATS, self.model.context(guesses) | {"x": block.x})
            self.statistics = self.model.flatten(t, np.empty((len(sample), self.model.width)))[
                :, 1:
            ]

    @lazy
    def standard(self) -> Geometry:
        """Squared distance between standardised statistics: the divergence at a common spread."""
        points = np.nan_to_num(self.statistics)
        points = points - points[len(points) // 2]
        points /= np.maximum(abs(points).max(axis=0), 1e-300)  # so that no square overflows
        points -= self.weights @ points
        points /= np.sqrt(np.maximum(self.weights @ points**2, 1e-300))
        return Geometry(points, points)

    @lazy
    def bregman(self) -> Geometry:
        """The family's own divergence, if it is finite between all the smoothed rows."""
        model = self.model
        if model.definition.centring is not None:
            return self.standard
        flat = np.zeros((len(self.weights), model.width))
        mean = self.weights @ self.statistics
        flat[:, 1:] = self.statistics + _SMOOTHING * (mean - self.statistics)
        values = estimate(model, model.unflatten(flat), self.guesses)
        context = model.context(model.clipped(values, margin=True) | self.guesses)
        theta = model.definition.source_to_natural.within(FLOATS, context)
        duals = model.flatten(theta, np.empty_like(flat))[:, 1:]
        if not np.isfinite(duals).all():
            return self.standard
        return Geometry(flat[:, 1:] - mean, duals - self.weights @ duals)

    @lazy
    def ranked(self) -> Geometry:
        """Squared distance between ranks, which no outlier and no range of scales dominates."""
        if self.statistics.shape[1] > _MOST_RANKED:
            return self.bregman
        points = np.empty(self.statistics.shape)
        for ranks, column in zip(points.T, self.statistics.T, strict=True):
            places = np.unique(column, return_inverse=True)[1]
            masses = np.bincount(places, self.weights)
            ranks[:] = (np.cumsum(masses) - masses / 2)[places]
        return Geometry(points, points)

    def partition(self, count: int, turn: int, rng: np.random.Generator) -> Labels:
        """The partition for one start. Clusters are numbered in the order of their first rows."""
        geometry = self.ranked if turn % 2 else self.bregman
        if turn % 8 < 2:  # This gives the best single start, but nearly always the same one.
            labels = geometry.clustered(self.weights, count, rng)
        elif turn % 8 < 5:
            labels = geometry.seeded(self.weights, count, 1 - turn % 2, rng)
        else:  # No partition by nearest centres has a narrow cluster inside a wide one.
            labels = self.bregman.clustered(self.weights, count - 1, rng)
            row = rng.choice(len(labels), p=self.weights)
            core = ~_outside(self.bregman.divergences(row), self.weights * (labels == labels[row]))
            labels[core & (labels == labels[row])] = count - 1
        firsts, labels = np.unique(labels, return_index=True, return_inverse=True)[1:]
        return np.asarray(np.argsort(np.argsort(firsts))[labels])

    def halves(self, shares: Array, nested: bool) -> Array:
        """One component's shares in two: its core and its tails, or either side of its middle."""
        weights, points = shares * self.weights, self.standard.points
        points = points - weights @ points / weights.sum()
        distances = np.einsum("ij,ij->i", points, points)
        if nested:
            side = _outside(distances, weights)
        else:
            axis = points[(weights * distances).argmax()]
            for _ in range(_POWER_STEPS):
                axis = (weights * (points @ axis)) @ points
                axis /= abs(axis).max()
            side = points @ axis > 0
        if not (weights[side].any() and weights[~side].any()):
            return np.stack([shares / 2, shares / 2])
        return np.stack([shares * side, shares * ~side])
