"""First partitions of a sample: k-means++ seeds, and Lloyd's iteration, under a divergence."""

from collections.abc import Iterator
from itertools import count as counting
from math import log
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.learning.parts import Problem

Labels: TypeAlias = NDArray[np.intp]

# A start needs only a rough partition.
_LLOYD_STEPS, _LLOYD_GAIN = 12, 0.003
# The first start is the best of this many clusterings, or of fewer where EM is nearly as cheap.
_MOST_TRIES = 4
# Ranking sorts each coordinate, and in many of them no single one dominates the distances anyway.
_MOST_RANKED = 32
# Power iterations for the direction in which to cut a cluster.
_POWER_STEPS = 6
# The part of a cluster that is its core: near a third, but no part that equal weights hit exactly.
_CORE = 0.3456


class Geometry:
    """(m, rows) points and their duals. The divergence is the inner product of the differences."""

    def __init__(self, points: Array, duals: Array) -> None:
        self.points, self.duals = points, duals
        self.lengths = np.einsum("ij,ij->j", points, duals)

    def _nearness(self, points: Array, duals: Array) -> Array:
        """For each of some centres, each row's length less its divergence from that centre."""
        if self.duals is self.points:
            cross = 2 * points.T @ self.points
        else:
            cross = duals.T @ self.points + points.T @ self.duals
        cross -= (points * duals).sum(axis=0)[:, None]
        return np.asarray(cross)

    def divergences(self, rows: Labels) -> Array:
        """From every row to each of these."""
        nearness = self._nearness(self.points[:, rows], self.duals[:, rows])
        return np.asarray(np.maximum(self.lengths - nearness, 0))

    def seeded(self, weights: Array, count: int, trials: int, rng: np.random.Generator) -> Labels:
        """The nearest of `count` seeds, each the best of some draws by weighted divergence.

        With no `trials`, seeds are drawn by weight alone.
        """
        nearest, labels = np.full(len(weights), np.inf), np.zeros(len(weights), np.intp)
        free = weights.copy()
        for label in range(count):
            odds = free * nearest if label and trials else free
            totals = np.cumsum(odds if odds.any() else free)
            rows = totals.searchsorted(
                rng.random(max(trials, 1) if label else 1) * totals[-1], "right"
            )
            gaps = np.minimum(self.divergences(rows), nearest)
            best = (gaps @ weights).argmin()
            labels[gaps[best] < nearest] = labels[rows[best]] = label
            nearest, free[rows[best]] = gaps[best], 0
        return labels

    def clustered(
        self, weights: Array, count: int, rng: np.random.Generator
    ) -> tuple[float, Labels]:
        """Greedy seeds and then Lloyd's iteration: how near the rows lie, and their clusters."""
        labels, score = self.seeded(weights, count, 2 + int(log(count)), rng), -np.inf
        for _ in range(_LLOYD_STEPS):
            shares = one_hot(labels, count) * weights
            shares /= shares.sum(axis=1, keepdims=True)
            centres = self.points @ shares.T
            nearness = self._nearness(
                centres, centres if self.duals is self.points else self.duals @ shares.T
            )
            top = nearness.max(axis=0)
            moved, earlier, score = (
                ((nearness == top) * np.arange(count)[:, None]).max(axis=0),
                score,
                float(top @ weights),
            )
            if (moved == labels).all() or not np.bincount(moved, minlength=count).all():
                break
            labels = moved
            if score - earlier < _LLOYD_GAIN * (self.lengths @ weights - score):
                break
        return score, labels


def _outside(distances: Array, weights: Array) -> Mask:
    """The rows beyond the core of a cluster."""
    held = np.flatnonzero(weights > _CORE * weights.mean() / len(weights))  # Sorting is the cost.
    order = held[distances[held].argsort()]
    totals = np.cumsum(weights[order])
    return np.asarray(distances > distances[order[totals.searchsorted(_CORE * totals[-1])]])


def one_hot(labels: Labels, count: int) -> Array:
    """The (k, rows) shares of a partition."""
    return np.asarray(labels == np.arange(count)[:, None], np.float64)


def _standardised(points: Array, weights: Array) -> Array:
    points = np.ascontiguousarray(points if np.isfinite(points).all() else np.nan_to_num(points))
    points = points - points[:, len(weights) // 2, None]
    points /= np.maximum(
        abs(points).max(axis=1, keepdims=True), 1e-300
    )  # so that no square overflows
    points -= (points @ weights)[:, None]
    points /= np.sqrt(np.maximum(points**2 @ weights, 1e-300))[:, None]
    return points


class Seeder:
    """Partitions of a sample, in turn under different geometries so that the starts differ."""

    def __init__(self, sample: Problem) -> None:
        rows = sample.data.whole
        assert rows.weights is not None
        self.weights, self._pieces = rows.weights, []
        for part in sample.parts:
            own, present = part.own(rows)
            pair: list[Any] = [a if a is None else a.T for a in part.points(sample.data)]
            for i, points in enumerate(pair):
                if points is not None and present is not None:
                    # A row that is left out lies at the mean.
                    pair[i] = np.average(points, 1, own.weights)[:, None].repeat(len(rows), axis=1)
                    pair[i][:, present] = points
            self._pieces.append(pair)

    @lazy
    def standard(self) -> Geometry:
        """Squared distance between standardised points: the divergence at a common spread."""
        points = _standardised(np.concatenate([points for points, _ in self._pieces]), self.weights)
        return Geometry(points, points)

    @lazy
    def bregman(self) -> Geometry:
        """Each part's own divergence, where it has one."""
        if all(duals is None for _, duals in self._pieces):
            return self.standard
        pairs = [
            [_standardised(pair[0], self.weights)] * 2
            if pair[1] is None
            else [a - (a @ self.weights)[:, None] for a in pair]
            for pair in self._pieces
        ]
        return Geometry(*map(np.concatenate, zip(*pairs, strict=True)))

    @lazy
    def ranked(self) -> Geometry:
        """Squared distance between ranks, which no outlier and no range of scales dominates."""
        if len(self.standard.points) > _MOST_RANKED:
            return self.bregman
        points = np.concatenate([points for points, _ in self._pieces])
        for column in points:
            places = np.unique(column, return_inverse=True)[1]
            masses = np.bincount(places, self.weights)
            column[:] = (np.cumsum(masses) - masses / 2)[places] - 0.5
        return Geometry(points, points)

    def _partition(self, count: int, turn: int, rng: np.random.Generator) -> Labels:
        geometry = self.ranked if turn % 2 else self.bregman
        if not turn:  # This may be the only start, and k-means costs little beside EM.
            tries = (
                geometry.clustered(self.weights, count, rng)
                for _ in range(min(1 + len(geometry.points) // 4, _MOST_TRIES))
            )
            return max(tries, key=lambda found: found[0])[1]
        if turn % 8 < 2:  # This gives the best single start, but nearly always the same one.
            return geometry.clustered(self.weights, count, rng)[1]
        if turn % 8 < 5:
            return geometry.seeded(self.weights, count, 1 - turn % 2, rng)
        # No partition by nearest centres has a narrow cluster inside a wide one.
        labels = self.bregman.clustered(self.weights, count - 1, rng)[1]
        row = rng.choice(len(labels), 1, p=self.weights)
        core = ~_outside(self.bregman.divergences(row)[0], self.weights * (labels == labels[row]))
        labels[core & (labels == labels[row])] = count - 1
        return labels

    def partitions(self, count: int, rng: np.random.Generator) -> Iterator[Labels]:
        """Partitions without end, with the clusters numbered in the order of their first rows."""
        if count == 1:
            yield np.zeros(len(self.weights), np.intp)
            return
        for turn in counting():
            labels = self._partition(count, turn, rng)
            firsts = (labels == np.arange(count)[:, None]).argmax(axis=1)
            yield firsts.argsort().argsort()[labels]

    def halves(self, shares: Array, nested: bool) -> Array:
        """One component's shares in two: its core and its tails, or either side of its middle."""
        shares = shares + 1e-300
        weights, points = shares * self.weights, self.standard.points
        points = points - (points @ weights / weights.sum())[:, None]
        distances = np.einsum("ij,ij->j", points, points)
        if nested:
            side = _outside(distances, weights)
        else:
            axis = points[:, (weights * distances).argmax()]
            for _ in range(_POWER_STEPS if len(points) > 1 else 0):
                axis = points @ (weights * (axis @ points))
                axis /= abs(axis).max()
            side = axis @ points > 0
        if not (weights[side].any() and weights[~side].any()):
            return np.stack([shares / 2, shares / 2])
        return np.stack([shares * side, shares * ~side])
