"""First partitions of a sample: k-means++ seeds, and Lloyd's iteration, under a divergence."""

from collections.abc import Callable
from math import log
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask, Shape
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.learning.parts import Problem

Labels: TypeAlias = NDArray[np.intp]

# A start needs only a rough partition.
_LLOYD_STEPS, _LLOYD_GAIN = 12, 0.003
# The first start is the best of this many clusterings, or of fewer where EM is nearly as cheap.
_MOST_TRIES = 4
# Ranking sorts each coordinate, and in many of them no single one dominates the distances anyway.
_MOST_RANKED = 32
# The turns of the kinds of start in `Seeder.partitions`.
_KINDS = 0, 1, 2, 3, 1, 2, 3, 2
# Power iterations for the direction in which to cut a cluster.
_POWER_STEPS = 6
# The part of a cluster that is its core: near a third, but no part that equal weights hit exactly.
_CORE = 0.3456


class Geometry:
    """(m, rows) points and their duals. The divergence is the inner product of the differences."""

    def __init__(self, points: Array, duals: Array) -> None:
        self.points, self.duals = points, duals
        self.lengths = np.einsum("ij,ij->j", points, duals)

    def nearness(self, points: Array, duals: Array) -> Array:
        """For (centres, m) points: each row's length less its divergence from each centre."""
        if self.duals is self.points:
            cross = 2 * points @ self.points
        else:
            cross = duals @ self.points + points @ self.duals
        cross -= (points * duals).sum(axis=1)[:, None]
        return np.asarray(cross)

    def divergences(self, rows: Labels) -> Array:
        """From each of these rows, in any shape, to every row along a new last axis."""
        nearness = self.nearness(self.points.T[rows.ravel()], self.duals.T[rows.ravel()])
        return np.asarray(np.maximum(self.lengths - nearness, 0).reshape(*rows.shape, -1))

    def seeded(self, weights: Array, shape: Shape, trials: int, rng: np.random.Generator) -> Array:
        """(starts, k, rows) shares by the nearest seed, each the best of some draws by divergence.

        With no `trials`, seeds are drawn by weight alone.
        """
        each, free = np.arange(shape[0]), np.tile(weights, (shape[0], 1))
        nearest, labels = np.full(free.shape, np.inf), np.zeros(free.shape, np.intp)
        for label in range(shape[1]):
            odds = free * (nearest + 1e-200) if label and trials else free
            draws = rng.random((shape[0], max(trials, 1) if label else 1))
            pairs = zip(odds.cumsum(axis=1), draws, strict=True)
            rows = np.array([own.searchsorted(u * own[-1], "right") for own, u in pairs])
            gaps = np.minimum(self.divergences(rows), nearest[:, None])
            best = each, (gaps @ weights).argmin(axis=1)
            np.putmask(labels, gaps[best] < nearest, label)
            nearest, labels[each, rows[best]], free[each, rows[best]] = gaps[best], label, 0
        return np.asarray(labels[:, None] == np.arange(shape[1])[:, None], np.float64)

    def clustered(
        self, weights: Array, shape: Shape, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Greedy seeds and then Lloyd's iteration: how far the rows lie, and their shares."""
        shares, losses = self.seeded(weights, shape, 2 + int(log(shape[1])), rng), np.inf
        for _ in range(_LLOYD_STEPS):
            means = (shares * weights).reshape(-1, len(weights))
            masses = means.sum(axis=1, keepdims=True)
            centres = means @ self.points.T / masses
            duals = centres if self.duals is self.points else means @ self.duals.T / masses
            nearness = self.nearness(centres, duals).reshape(shares.shape)
            top = nearness.max(axis=1, keepdims=True)
            moved, earlier, losses = nearness == top, losses, (self.lengths - top[:, 0]) @ weights
            sound = moved.any(axis=2).all(axis=1)
            shares[sound] = moved[sound]
            if not (earlier - losses > _LLOYD_GAIN * losses).any():
                break
        return np.asarray(losses), shares / shares.sum(axis=1, keepdims=True)


def _outside(distances: Array, weights: Array) -> Mask:
    """For each of some clusters, the rows beyond its core."""
    each, order = np.arange(len(weights))[:, None], distances.argsort(axis=1)
    totals = weights[each, order].cumsum(axis=1)
    last = (totals >= _CORE * totals[:, -1:]).argmax(axis=1, keepdims=True)
    return np.asarray(distances > distances[each, order[each, last]])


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

    def first(self, count: int, rng: np.random.Generator) -> Array:
        """The (k, rows) shares of k-means. This may be the only start, so it gets a few tries."""
        tries = min(1 + len(self.bregman.points) // 4, _MOST_TRIES)
        losses, shares = self.bregman.clustered(self.weights, (tries, count), rng)
        return np.asarray(shares[losses.argmin()])

    def _nested(self, size: int, count: int, rng: np.random.Generator) -> Array:
        """No partition by nearest centres has a narrow cluster inside a wide one, as these do."""
        shares = self.bregman.clustered(self.weights, (size, count - 1), rng)[1]
        rows = rng.choice(len(self.weights), size, p=self.weights)
        own = shares[np.arange(size), shares[np.arange(size), :, rows].argmax(axis=1)]
        core = (~_outside(self.bregman.divergences(rows), own * self.weights) & (own > 0))[:, None]
        return np.concatenate([shares * ~core, core], axis=1)

    def partitions(self, size: int, count: int, rng: np.random.Generator) -> list[Array]:
        """So many more starts, of several kinds in turn. k-means nearly always gives the same."""
        kinds: list[Callable[[int], Array]] = [
            lambda n: self.ranked.clustered(self.weights, (n, count), rng)[1],
            lambda n: self.bregman.seeded(self.weights, (n, count), 1, rng),
            lambda n: self.ranked.seeded(self.weights, (n, count), 0, rng),
            lambda n: self._nested(n, count, rng),
        ]
        sizes = np.bincount(np.resize(_KINDS, size * (count > 1)), minlength=len(kinds)).tolist()
        found = [own for kind, n in zip(kinds, sizes, strict=True) if n for own in kind(n)]
        return [own for own in found if own.any(axis=1).all()]

    def halves(self, shares: Array, nested: bool) -> Array:
        """Some components' shares in two, along axis 1: core and tails, or their two sides."""
        shares = shares + 1e-300
        weights, points = shares * self.weights, self.standard.points
        centres = weights @ points.T / weights.sum(axis=1, keepdims=True)
        distances = self.standard.lengths - self.standard.nearness(centres, centres)
        if nested:
            side = _outside(distances, weights)
        else:
            axes = points.T[(weights * distances).argmax(axis=1)] - centres
            for _ in range(_POWER_STEPS if len(points) > 1 else 1):
                along = axes @ points - (axes * centres).sum(axis=1, keepdims=True)
                axes = (weights * along) @ points.T
                axes /= abs(axes).max(axis=1, keepdims=True)
            side = along > 0
        part = np.where(side.mean(axis=1, keepdims=True) % 1 > 0, side, 0.5)  # if both have rows
        return np.stack([shares * part, shares * (1 - part)], axis=1)
