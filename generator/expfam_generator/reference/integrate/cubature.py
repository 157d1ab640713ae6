"""Integrals over vectors, matrices and observations with parts, in float64.

The free coordinates of `layers` are whitened at the mode and stretched by sinh. The trapezoid rule
on a lattice then converges geometrically, and the lattice grows outwards only as far as the
density reaches.
"""

import itertools

import numpy as np
from mpmath import mp
from scipy import special

from expfam_generator.reference.evaluate import Number
from expfam_generator.reference.functions import floats
from expfam_generator.reference.integrate.charts import Rule, TooManyNodes, charts
from expfam_generator.reference.integrate.integrand import Divergent, Integrand, Tails, diverges
from expfam_generator.reference.integrate.layers import Layers, parabola
from expfam_generator.reference.integrate.result import (
    Integral,
    Moments,
    compare,
    left_out,
    moments,
)

# Lattice steps in standard deviations. At the first, the rule's error on a bell curve is
# exp(-2 pi^2 / 0.9^2) = 3e-11.
_STEPS = [0.9 * 0.75**level for level in range(9)]
_STRETCH = 5.0  # the lattice is nearly even within this many deviations of the mode
_MOST_FREE = 4  # beyond it, no lattice fine enough fits in the budget
_MOST_LATTICE = 300_000
# A round costs as much as some hundreds of nodes, so a short front advances several steps at once.
_ROUND, _LONGEST_STRIDE = 256, 8
_PROBES = np.array([40.0, 80.0, 160.0])  # fourth powers of exp(160) still fit in float64


class Cubature:
    """Integration over any support, in few dimensions."""

    def __init__(self, integrand: Integrand) -> None:
        self._integrand = integrand

    def _layers(self) -> Layers:
        parts = self._integrand.card.data
        return Layers.choose(self._integrand, [charts(part, self._integrand) for part in parts])

    def tails(self) -> Tails | None:
        """Which moments are finite, along the axes and diagonals of the free coordinates."""
        try:
            return self._tails(self._layers())
        except TooManyNodes:
            return None

    def _tails(self, layers: Layers) -> Tails | None:
        found = Tails.light(self._integrand.width)
        parts = self._integrand.card.data
        matrices = [part for part in parts if part.domain.shape.is_square]
        # Far out, float64 cannot hold the small eigenvalues of a matrix beside its large ones.
        if any(charts(part, self._integrand)[0].quadratic for part in matrices):
            return None
        if not 0 < layers.free <= _MOST_FREE:
            return None if layers.free else found
        rays = np.array(
            [ray for ray in itertools.product((-1, 0, 1), repeat=layers.free) if any(ray)]
        )
        aside = np.cos(np.arange(1, layers.free + 1))  # off any ridge that lies on a diagonal
        free = (rays[:, None, :] * _PROBES[:, None] + aside).reshape(-1, layers.free)
        logs, features = layers.table(layers.rule(0), free, 3)
        if any(map(diverges, special.logsumexp(logs, axis=1).reshape(-1, 3))):
            raise Divergent("towards the edge of the support")
        for ray in np.arange(len(free)).reshape(-1, 3):
            terms = (logs[ray, :, None] + power * np.log(abs(features[ray])) for power in (1, 2))
            infinite = [[diverges(tail) for tail in special.logsumexp(t, axis=1).T] for t in terms]
            signs = np.trunc(np.sign(features[ray[-1]]).mean(axis=0))
            found.note(np.array(infinite, dtype=bool), signs)
        return found

    def integrate(self, aim: float) -> Integral:
        """The moments, to a relative error of `aim` if the budget of nodes allows."""
        result = Integral.unknown(self._integrand.width)
        try:
            layers = self._layers()
            if layers.free > _MOST_FREE:
                return result
            tails = self._tails(layers) or Tails.light(self._integrand.width)
            lattice, coarse = _Lattice(layers), None
            for level in range(len(_STEPS)):
                estimate = self._estimate(layers, lattice, level, aim)
                if estimate is None:
                    break
                if coarse is not None:
                    result = compare(estimate[0], coarse, estimate[1], tails, aim)
                    if result.settled:
                        break
                coarse = estimate[0]
        except TooManyNodes:
            pass  # the last result stands, with its error
        return result

    def _estimate(
        self, layers: Layers, lattice: "_Lattice", level: int, aim: float
    ) -> tuple[Moments, Moments] | None:
        """The moments at one level, and what lies past its nodes."""
        listed, width = layers.rule(level), self._integrand.width
        # Features may grow in the tails, so their lattice reaches further.
        depth = -np.log(aim) + (14 if width else 5)
        free, heights, cells, edge = lattice.fill(listed, _STEPS[level], depth)
        if not len(free):
            return None
        if width:
            logs, features = layers.table(listed, free, 3)
        else:
            logs, features = heights[:, None], np.zeros((len(free), 1, 0))
        logs = logs + cells[:, None]
        top = logs.max()
        weights = np.exp(logs - top)
        if not (np.isfinite(weights).all() and np.isfinite(features).all()):
            return None
        fine = moments(weights.ravel(), features.reshape(weights.size, width), mp.exp(top))
        # Terms fall by more than a tenth per step out there, unless the edge is far from small.
        beyond = 10 * weights[edge].ravel() / weights.sum()
        return fine, left_out(beyond, features[edge].reshape(len(beyond), width), floats(fine.mean))


class _Lattice:
    """Nodes for the free coordinates, around the mode of their marginal density."""

    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        self._mode, self._axes = np.zeros(layers.free), np.eye(layers.free)
        if layers.free:
            self._climb(layers.rule(0))

    def _climb(self, listed: Rule) -> None:
        """Newton's method with a line search. The mode need only be roughly right."""

        def height(free: Number) -> Number:
            heights = self._layers.marginal(listed, free)
            return np.where(np.isfinite(heights), heights, -np.inf)

        shares = np.append(0, 2.0 ** np.arange(2, -8, -1))
        for _ in range(40):
            slopes, bends = parabola(height, self._mode[None], np.arange(len(self._mode)), 1e-3)
            if not (np.isfinite(slopes).all() and np.isfinite(bends).all()):
                return
            curvatures, directions = np.linalg.eigh(bends[0])
            # However flat the density is, the features change on a scale of 1.
            self._axes = directions / np.sqrt(np.maximum(abs(curvatures), 0.5))
            whitened = slopes[0] @ self._axes
            if np.linalg.norm(whitened) < 0.02:
                return
            trials = self._mode + shares[:, None] * (self._axes @ whitened)
            self._mode = trials[np.argmax(height(trials))]

    def fill(
        self, listed: Rule, step: float, depth: float
    ) -> tuple[Number, Number, Number, Number]:
        """The nodes down to `depth` nats below the top: places, log densities, log cell volumes,
        and whether the lattice ends there."""
        count = self._layers.free
        base = 2**15  # a lattice point is one integer, with a digit in this base for each axis
        digits = base ** np.arange(count, dtype=np.int64)
        moves = np.concatenate([digits, -digits])
        front = np.array([digits.sum() * (base // 2)])
        seen, top, batches = front, -np.inf, []
        while len(front):
            if len(seen) > _MOST_LATTICE:
                raise TooManyNodes
            u = (front[:, None] // digits % base - base // 2) * (step / _STRETCH)
            free = self._mode + _STRETCH * np.sinh(u) @ self._axes.T
            cells = np.log(step * np.cosh(u)).sum(axis=1) + np.linalg.slogdet(self._axes)[1]
            heights = self._layers.marginal(listed, free)
            valid = np.isfinite(heights + cells)
            top = np.max((heights + cells)[valid], initial=top)
            grows = valid & (heights + cells > top - depth)
            batches.append((front, free, heights, cells, valid, grows))
            # `seen` is kept sorted: a long thin tail takes hundreds of rounds.
            strides = np.arange(1, np.clip(_ROUND // (1 + grows.sum()), 1, _LONGEST_STRIDE) + 1)
            nearby = np.unique(front[grows, None] + np.outer(strides, moves).ravel())
            places = np.searchsorted(seen, nearby)
            new = seen.take(places, mode="clip") != nearby
            front, seen = nearby[new], np.insert(seen, places[new], nearby[new])
        keys, free, heights, cells, valid, grows = map(np.concatenate, zip(*batches, strict=True))
        # Where float64 gives out, the last good nodes are the edge, however large they are.
        edge = ~grows | np.isin(keys, keys[~valid, None] + moves)
        return free[valid], heights[valid], cells[valid], edge[valid]
