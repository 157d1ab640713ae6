"""Cumulative masses of a cover, from both ends, and their inverse."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np

from expfam_runtime.numerics.arithmetic import Array, Mask
from expfam_runtime.univariate.cover import Located
from expfam_runtime.univariate.line import Indices, Line
from expfam_runtime.univariate.lobatto import rule
from expfam_runtime.univariate.moments import checked_cover
from expfam_runtime.univariate.panels import Demand

# Tails down to the smallest float. A law that still has mass beyond this zone decays at a rate r
# below 0.35, and its sums err by 3e-5 r**6: 1e-10 in a tail of 1e-100, and 1e-13 in one of 1e-30.
TAILS = Demand(depth=750.0, zone=4096, tails=True)
# Uniform draws have 53 bits, so they never reach further than the default depth.
BULK = Demand(tails=True)
# Newton's method starts from the exponential through a panel's ends, and needs about four steps.
_MOST_STEPS = 30


@dataclass(frozen=True)
class _Segments(Located):
    """Atoms and panels, in the order of x."""

    left: Array  # the offset at which the segment begins
    mass: Array
    panel: Indices  # -1 for an atom


class Table:
    """The distribution functions of a batch of densities. Queries are flat, with a row for each."""

    @np.errstate(all="ignore")
    def __init__(self, line: Line, demand: Demand) -> None:
        (atoms, panels), (last, beyond), _ = checked_cover(line, demand)
        self._line = line
        slopes = panels.slopes
        log_mass = panels.log_density + np.log(np.abs(slopes)) + np.log(np.abs(panels.half))
        height = log_mass.max(axis=1, initial=-inf)
        values = np.exp(log_mass - height[:, None])
        values = panels.smoothed(values) if line.discrete else values
        # From here on, the nodes of each panel run in the direction of x.
        rising = (slopes[:, :1] > 0) == (panels.half > 0)
        values, slopes = (np.where(rising, v, v[:, ::-1]) for v in (values, slopes))
        self._half = np.where(rising, panels.half, -panels.half)[:, 0]
        self._first_slope = slopes[:, 0]
        area = values @ rule().weights
        self._density = np.ascontiguousarray((values @ rule().series).T / area)
        self._share = np.ascontiguousarray((values @ rule().antiderivative).T / area)
        self._rate = np.nan_to_num(np.log(values[:, -1] / values[:, 0]), posinf=0, neginf=0)

        # What lies beyond the range of floats sits on the end of the support.
        kinds = [
            (atoms, atoms.offset, np.exp(atoms.log_density), False),
            (panels, panels.base + slopes[:, 0], area * np.exp(height), True),
            (last, np.where(last.part == 0, last.scale * inf, 0), beyond[0], False),
        ]
        segments = _Segments.joined(
            [
                _Segments(
                    at.row, at.part, at.anchor, left, mass, np.where(wide, np.arange(len(at)), -1)
                )
                for at, left, mass, wide in kinds
            ]
        )
        segments = segments[segments.mass > 0]
        segments = self._segments = segments[
            np.lexsort((segments.left, segments.part, segments.row))
        ]
        self._bounds = np.searchsorted(segments.row, np.arange(len(line) + 1))

        # Each row is summed on its own, so that the others do not swamp its tails.
        cell = segments.row, np.arange(len(segments)) - self._bounds[segments.row] + 1
        masses = np.zeros((len(line), cell[1].max() + 2))
        masses[cell] = segments.mass
        masses /= masses.sum(axis=1, keepdims=True)
        self._mass = masses[cell]
        self._before = np.cumsum(masses, axis=1)[cell[0], cell[1] - 1]
        self._after = np.cumsum(masses[:, ::-1], axis=1)[:, ::-1][cell[0], cell[1] + 1]

    def _last_where(self, rows: Indices, holds: Callable[[Indices], Mask]) -> Indices:
        """Bisect for each row's last segment of which `holds` is true, or else its first."""
        low, high = self._bounds[rows], self._bounds[rows + 1]
        for _ in range(int(np.diff(self._bounds).max()).bit_length()):
            middle = (low + high) // 2
            good = holds(middle)
            low, high = np.where(good, middle, low), np.where(good, high, middle)
        return low

    @np.errstate(all="ignore")
    def tails(self, rows: Indices, x: Array) -> tuple[Array, Array]:
        """Return P(X <= x) and P(X > x)."""
        segments, discrete = self._segments, self._line.discrete
        point = np.floor(x) if discrete else x

        def offset(i: Indices) -> Array:
            return np.asarray((point - segments.anchor[i]) + discrete / 2)

        found = self._last_where(rows, lambda i: segments.left[i] <= offset(i))
        along = offset(found) - segments.left[found]
        share = (along >= 0).astype(np.float64)
        inside = np.flatnonzero((segments.panel[found] >= 0) & (along >= 0))
        panel = segments.panel[found[inside]]
        growth = np.maximum(along[inside] / self._first_slope[panel], -1)
        t = np.clip(np.log1p(growth) / self._half[panel] - 1, -1, 1)
        share[inside] = np.where(t < 1, np.clip(_chebyshev(t, self._share[:, panel]), 0, 1), 1)

        below = self._before[found] + self._mass[found] * share
        above = self._after[found] + self._mass[found] * (1 - share)
        lower, upper = self._line.lower[rows], self._line.upper[rows]
        below = np.where((x == -inf) | (x < lower if discrete else x <= lower), 0, below)
        above = np.where(x >= upper, 0, above)
        smaller = np.where(np.isnan(x), np.nan, np.minimum(below, above))
        return (
            np.where(below <= above, smaller, 1 - smaller),
            np.where(below <= above, 1 - smaller, smaller),
        )

    @np.errstate(all="ignore")
    def quantile(self, rows: Indices, below: Array, above: Array) -> Array:
        """Return the point with these masses below and above it. The smaller one is used."""
        segments, early = self._segments, below <= above
        found = self._last_where(
            rows,
            lambda i: np.where(
                early, self._before[i] < below, self._after[i] + self._mass[i] > above
            ),
        )
        mass = self._mass[found]
        share = np.where(early, below - self._before[found], mass - (above - self._after[found]))
        offset = segments.left[found]
        inside = np.flatnonzero(segments.panel[found] >= 0)
        panel = segments.panel[found[inside]]
        t = self._invert(panel, np.clip(share / mass, 0, 1)[inside])
        offset[inside] += self._first_slope[panel] * np.expm1(self._half[panel] * (t + 1))
        if self._line.discrete:
            offset = np.ceil(offset - 0.5)
        return np.asarray(segments.anchor[found] + offset)

    def _invert(self, panel: Indices, share: Array) -> Array:
        rate = self._rate[panel]
        guess = np.where(np.abs(rate) > 1e-6, np.log1p(share * np.expm1(rate)) / rate, share)
        t = np.clip(2 * guess - 1, -1, 1)
        low, high = np.full(t.shape, -1.0), np.ones(t.shape)
        density, cumulative = self._density[:, panel], self._share[:, panel]
        for _ in range(_MOST_STEPS):
            residual = _chebyshev(t, cumulative) - share
            low, high = np.where(residual < 0, t, low), np.where(residual > 0, t, high)
            step = residual / _chebyshev(t, density)
            # Convergence is quadratic, so after a step this small only rounding is left.
            small = np.abs(step) < 1e-8
            t = np.where(
                small | ((low <= t - step) & (t - step <= high)), t - step, (low + high) / 2
            )
            if small.all():
                break
        return np.asarray(np.clip(t, -1, 1))


def _chebyshev(t: Array, coefficients: Array) -> Array:
    """Evaluate a different series at each point."""
    return np.asarray(np.polynomial.chebyshev.chebval(t, coefficients, tensor=False))
