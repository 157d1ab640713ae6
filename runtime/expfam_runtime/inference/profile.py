"""Profile-likelihood intervals: the range of a function over the members near the peak.

The maximum of the log likelihood less a penalty on the function's distance from a target lies on
the function's profile, whatever the penalty. So one ascent gives a point of the profile and its
slope, and Newton's method on the root of the deviance finds the end.
"""

from functools import partial
from math import inf, sqrt, tau
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.inference.corners import settled
from expfam_runtime.inference.likelihood import Likelihood
from expfam_runtime.solvers.stencil import Objective, Peak, maximise

# The penalty's curvature over the likelihood's. Much more would bend the ridge that is climbed.
_STIFFNESS = 100.0
# A last Newton step from this close to the wanted root leaves an error of its square.
_CLOSE = 1e-4
# A deviance that changes by less than this, as the steps grow threefold, has reached its limit.
_FLAT = 1e-7
# A change this small is enough to tell that the limit lies short of the end.
_LEVEL = 0.03
# A coordinate without units that has moved this far, a factor of 2e17, has left the floats' reach.
_FAR = 40
_MOST_STEPS = 120
# Rays along which to look for the extremes of a function with steps.
_RAYS = 512


class _Point(NamedTuple):
    """A point of the profile: the function, the root of the deviance, and the coordinates."""

    level: float
    root: float
    point: Array


def _column(function: Objective, index: int, sign: int, points: Array) -> Array:
    return sign * function(points)[:, index]


def _ratios(slopes: Array, index: int) -> Array:
    """Each column as a multiple of one of them; NaN unless they are parallel."""
    units = slopes / np.hypot.reduce(abs(slopes), axis=0)
    is_parallel = abs(units - units[:, [index]]).max(axis=0) < _CLOSE
    largest = slopes[abs(slopes[:, index]).argmax()]
    return np.where(is_parallel, largest / largest[index], np.nan)


class Profile:
    """The members whose deviance from the peak is at most `z` squared."""

    def __init__(self, likelihood: Likelihood, peak: Peak, z: float) -> None:
        self.likelihood, self._peak, self._z = likelihood, peak, z
        self._bounded = likelihood.coordinates.bounded
        self._worth = likelihood.data.worth
        reach = abs(peak.frame[self._bounded]).max(axis=0, initial=0)
        #: One standard error along each axis, or a factor of e if that is less.
        self._axes = peak.frame / np.maximum(np.sqrt(peak.curvature * self._worth), reach)

    def nearby(self, point: Array | None = None) -> Array:
        """A point, or the peak, and those a hundredth of a standard error to each side."""
        steps = self._axes.T / 100
        centre = self._peak.point if point is None else point
        return np.concatenate([[centre], centre + steps, centre - steps])

    def _slope(self, function: Objective, point: Array | None = None) -> tuple[Any, Array]:
        values = function(self.nearby(point))
        up, down = np.split(values[1:], 2)
        return values[0], 50 * (up - down)

    def _roots(self, points: Array) -> Array:
        fall = np.maximum(self._peak.value - self.likelihood(points), 0)
        return np.asarray(np.sqrt(2 * self._worth * fall))

    @np.errstate(all="ignore")
    def intervals(self, function: Objective, span: float | None = None) -> Array:
        """The least and the greatest value of each column of a function.

        A parameter has a `span`, and an end that is further from the peak is infinite.
        """
        values = function(self.nearby())
        slopes, ends = 50 * np.subtract(*np.split(values[1:], 2)), np.empty((2, values.shape[1]))
        stepped = np.all(values == np.rint(values), axis=0) | ~slopes.any(axis=0)
        if stepped.any():
            spread = function(self._spread())[:, stepped]
            ends[:, stepped] = np.nanmin(spread, axis=0), np.nanmax(spread, axis=0)
        for end, sign in zip(ends, (-1, 1), strict=True):
            pending = ~stepped
            while pending.any():
                i = int(pending.argmax())
                greatest, point = self._greatest(partial(_column, function, i, sign), span)
                end[i], pending[i] = sign * greatest, False
                # Entries that rise and fall with this one, as those of a member with a known value
                # for each row mostly do, have their ends at the same member.
                if point is not None and (pending & ((ratios := _ratios(slopes, i)) > 0)).any():
                    there, turned = self._slope(function, point)
                    last = _ratios(turned, i)
                    # A ratio that has changed much may tell of a turning point in one of the two.
                    alike = pending & (last > ratios / 2) & (last < 2 * ratios)
                    end[alike] = (there + last * (end[i] - there[i]))[alike]
                    pending &= ~alike
        return ends

    def _greatest(self, function: Objective, span: float | None) -> tuple[float, Array | None]:
        """The greatest value and, if the ascent came to rest beside it, that point."""
        likelihood, peak, z = self.likelihood, self._peak, self._z
        level, slope = self._slope(function)
        spread = widest = narrowest = float(np.linalg.norm(slope))
        inner = last = _Point(level, 0.0, peak.point)
        outer: _Point | None = None
        direction, unit = self._axes @ slope / spread**2, slope / spread
        frame = first = peak.frame - np.outer(peak.frame @ unit, unit) * (1 - _STIFFNESS**-0.5)
        target, pull, before = level + z * spread, z / spread, (inf, 0.0)
        # A log likelihood has 14 digits, which may be too few for the deviance of very many rows.
        close = _CLOSE + 1e-14 * abs(peak.value) * self._worth

        def penalised(aim: float, spread: float, points: Array) -> Array:
            penalty = _STIFFNESS / 2 * ((function(points) - aim) / spread) ** 2
            return np.fmax(likelihood(points) - penalty / self._worth, -inf)

        for _ in range(_MOST_STEPS):
            aim = target + pull * spread * spread / _STIFFNESS
            objective = partial(penalised, aim, spread)
            guesses = np.array([last.point + direction * (target - last.level), inner.point])
            start = guesses[objective(guesses).argmax()]
            found = maximise(objective, start, frame, self._bounded, likelihood.weight, 50)
            if peak.cornered:
                found = found._replace(point=settled(objective, found.point, self._axes / 10))
            frame = found.frame if found.converged else first
            reached, slope = self._slope(function, found.point)
            here = _Point(reached, float(self._roots(found.point[None])[0]), found.point)
            pull = _STIFFNESS * ((aim - reached) / spread) / spread
            newton = reached + (z - here.root) * here.root / pull if pull > 0 else inf
            # Where the floats end before the region does, its parameters have no bound to report.
            if span is not None and here.root < z + close and likelihood.is_at_edge(here.point):
                return inf, None
            if abs(here.root - z) < close:
                return newton if abs(newton - reached) < spread else reached, here.point
            if (size := float(np.linalg.norm(slope))) < inf:
                spread, widest = size, max(widest, size)
            if here.level != last.level:
                direction = (here.point - last.point) / (here.level - last.level)
            stride, change = here.level - inner.level, here.root**2 - inner.root**2
            if here.root > z:
                outer = here
            else:
                # Until the deviance has begun to rise, its flatness is that of a closed bound.
                flat = abs(change) < _FLAT and (here.root**2 > 10 * _FLAT or stride <= 0)
                flat |= here.root**2 < _FLAT and spread < widest / 1000  # The function is on one.
                # A deviance that levels off well short of the end, under a function that does not.
                slight = min(_LEVEL, here.root**2 / 30)
                slight = max(slight, before[1] / 2) if stride > 2 * before[0] else slight
                short = abs(change) < min(slight, (z * z - here.root**2) / 10)
                before = stride, change
                flat |= short and spread > widest / 2 and stride > 3 * z * narrowest
                gone = abs(here.point - peak.point)[self._bounded].max(initial=0) > _FAR
                lost = not 0 < size < inf or (
                    outer is None and (flat or (gone and change < _LEVEL / 10))
                )
                if lost or here.level - level > (span or inf):
                    best = here if here.level > inner.level else inner
                    return (best.level, best.point) if spread < widest / 1000 else (inf, None)
                inner = here if stride > 0 else inner
            last = here
            if outer is None:
                target = min(newton, inner.level + max(3 * stride, z * spread))
            elif inner.level < newton < outer.level and z / 4 < here.root < 2 * z and spread:
                target = newton
            else:
                target = inner.level / 2 + outer.level / 2
                if not (inner.level < target < outer.level and spread):
                    break
                pull, spread = 0.0, min(spread, outer.level - inner.level)
        return inf if outer is None else outer.level, None

    def _spread(self) -> Array:
        """Points on the edge of the region and inside it, along rays from the peak."""
        from scipy.optimize.elementwise import find_root

        k, centre = len(self._peak.point), self._peak.point
        if k <= 2:
            angles = np.linspace(0, tau, 2 if k == 1 else _RAYS, endpoint=False)
            rays = np.column_stack([np.cos(angles), np.sin(angles)])[:, :k]
        else:
            rays = np.random.default_rng(0).normal(size=(_RAYS * k, k))
        rays = (rays / np.linalg.norm(rays, axis=1, keepdims=True)) @ self._axes.T

        def excess(radius: Array, at: Any) -> Array:
            points = centre + radius[:, None] * rays[at.astype(np.intp)]
            return np.minimum(self._roots(points), 10 * self._z) - self._z

        radii, every = np.full(len(rays), 2 * self._z), np.arange(len(rays))
        while (short := (excess(radii, every) < 0) & (radii < _FAR * sqrt(k))).any():
            radii[short] *= 2
        found = find_root(excess, (0 * radii, radii), args=(every,), tolerances={"xrtol": 1e-7})
        edge = np.where(found.success, found.x, radii)[:, None] * rays
        shares = np.linspace(0, 1, 129)[1:] if k == 1 else np.array([0.5, 1])
        return np.concatenate([[centre], *(centre + share * edge for share in shares)])
