"""Goodness of fit for exact, counted, censored and truncated rows alike.

The fitted cdf, within a row's window, takes an exact value to a point of (0, 1), and a count or an
interval to a stretch of it. Each row's weight is spread evenly there. If the member is right, the
sum is uniform but for noise, and the classical statistics measure how far it is from that. For
exact continuous rows they are the textbook ones.
"""

from collections.abc import Callable
from math import inf, pi
from typing import NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.domains import Circle
from expfam_runtime.inference.resampling import is_worth_resampling, refits
from expfam_runtime.inference.rows import Rows
from expfam_runtime.inference.search import Found
from expfam_runtime.inference.terms import Terms
from expfam_runtime.solvers.stencil import Peak
from expfam_runtime.univariate.angles import circular_mean, nearest
from expfam_runtime.univariate.masses import Masses

NAMES = ("ks", "cramer_von_mises", "anderson_darling")
# A stretch shorter than this counts as a point, or its steep slope would swamp the sum of all.
_POINT = 1e-8
# The limit law is drawn at this many points, with the covariance of at most this many rows.
_GRID, _MOST_ROWS = 256, 20_000
_BLOCK = 2**15


class Curve(NamedTuple):
    """The share of the weight just before and just after rising points u, linear in between."""

    log_u: Array
    log_rest: Array  # log(1 - u)
    before: Array
    after: Array

    def at(self, u: Array) -> Array:
        """The curve at any points."""
        levels = np.column_stack([self.before, self.after]).ravel()
        return np.interp(u, np.repeat(np.exp(self.log_u), 2), levels)


def on_one_turn(found: Found, rows: Rows) -> Rows:
    """Angles with no window, moved onto the turn about the member's mean. Others as they are."""
    if not isinstance(found.member.definition.support, Circle) or rows.window is not None:
        return rows
    centre = np.mean(circular_mean(found.member))
    middle = rows.low / 2 + rows.high / 2
    shift, window = nearest(middle, centre) - middle, (centre - pi, centre + pi)
    low, high = (np.clip(end + shift, *window) for end in (rows.low, rows.high))
    return Rows(rows.exact, low, high, rows.weights, window, rows.own)


def log_masses(found: Found, rows: Rows | None, low: Array, high: Array) -> Array:
    """The member's log P(low < X <= high), with the known parameters of `rows` if they have any."""
    data, (low, high) = found.likelihood.data, np.broadcast_arrays(low, high)
    parts = [np.empty(0)]
    for start in range(0, len(low), _BLOCK):
        at = slice(start, start + _BLOCK)
        known = {**data.known, **({} if rows is None else rows[at].own)}
        masses = Masses(data.family.definition, low[at], high[at], known)
        parts.append(masses({**found.member.context, **known}, 1)[0])
    return np.concatenate(parts)


def _log_odds(found: Found, rows: Rows) -> tuple[Array, Array]:
    """log(u/(1 - u)) at the two ends of each row's stretch."""
    rows = on_one_turn(found, rows)
    start, stop = rows.window or (-inf, inf)

    def at(x: Array) -> Array:
        below = log_masses(found, rows, np.asarray(start), x)
        return below - log_masses(found, rows, x, np.asarray(stop))

    high = at(rows.high)
    return high if np.array_equal(rows.low, rows.high) else at(rows.low), high


def _log_level(odds: Array) -> Array:
    return np.asarray(-np.logaddexp(0, -odds))


@np.errstate(all="ignore")
def curve_of(found: Found, rows: Rows) -> Curve:
    """The distribution function of the rows' weight on (0, 1)."""
    low, high = _log_odds(found, rows)
    shares = rows.weights / rows.weights.sum()
    width = np.exp(_log_level(high)) - np.exp(_log_level(low))
    wide = width > _POINT
    below, above = (np.logaddexp(_log_level(s * low), _log_level(s * high)) for s in (1, -1))
    ends = [np.array([-inf, inf]), (below - above)[~wide], low[wide], high[wide]]
    odds, which = np.unique(np.concatenate(ends), return_inverse=True)
    _, points, starts, stops = np.split(which, np.cumsum([len(end) for end in ends[:-1]]))
    jumps, steep = np.bincount(points, shares[~wide], len(odds)), (shares / width)[wide]
    slopes = np.cumsum(np.bincount(starts, steep, len(odds)) - np.bincount(stops, steep, len(odds)))
    log_u = _log_level(odds)
    after = np.cumsum(jumps + np.r_[0, slopes[:-1] * np.diff(np.exp(log_u))])
    return Curve(log_u, _log_level(-odds), (after - jumps) / after[-1], after / after[-1])


def _off_the_start(curve: Curve) -> Curve:
    """The curve with any weight at u = 0 spread evenly up to half of the next point.

    A value on an end of its window, such as a claim at the deductible, was rounded to it.
    """
    if not curve.after[0] > 0:
        return curve
    half, level = curve.log_u[1] - np.log(2), (curve.after[0] + curve.before[1]) / 2
    added = half, np.log1p(-np.exp(half)), level, level
    spread = Curve(*(np.insert(old, 1, new) for old, new in zip(curve, added, strict=True)))
    spread.after[0] = 0
    return spread


def _mirrored(curve: Curve) -> Curve:
    log_u, log_rest, before, after = (column[::-1] for column in curve)
    return Curve(log_rest, log_u, 1 - after, 1 - before)


@np.errstate(all="ignore")
def _distances(curve: Curve, size: float) -> Array:
    u, rest = np.exp(curve.log_u), np.exp(curve.log_rest)
    # From the nearer end, so that the gap in a far tail keeps its digits.
    before, after = (np.where(u < 0.5, f - u, rest - (1 - f)) for f in (curve.before, curve.after))
    a, b, step = after[:-1], before[1:], np.where(u[1:] < 0.5, np.diff(u), -np.diff(rest))
    # The gap is alpha (1 - u) + beta u along each piece, which gives its weighted square exactly.
    slope = np.where(step > 0, (curve.before[1:] - curve.after[:-1]) / step, 0)
    alpha = np.where(curve.after[:-1] > 0, curve.after[:-1] - slope * u[:-1], -slope * u[:-1])
    beta = curve.before[1:] - 1 + slope * rest[1:]
    rise, fall = np.diff(curve.log_u), -np.diff(curve.log_rest)
    exact = np.where(alpha == 0, 0, alpha**2 * rise) + np.where(beta == 0, 0, beta**2 * fall)
    exact -= (alpha - beta) ** 2 * step
    # That cancels on a short piece, where Simpson's rule has ten digits.
    middle = (u[:-1] + u[1:]) * (rest[:-1] + rest[1:])
    simpson = a**2 / (u * rest)[:-1] + 4 * (a + b) ** 2 / middle + b**2 / (u * rest)[1:]
    short = (rise + fall < 0.01) & (middle > 0)
    weighted = np.where(short, simpson * step / 6, exact).sum()
    if curve.after[0] > 0 or curve.before[-1] < 1:  # There the weight 1/(u (1 - u)) is infinite.
        weighted = _distances(_off_the_start(_mirrored(_off_the_start(curve))), 1)[2]
    plain = (step * (a * a + a * b + b * b)).sum() / 3
    return np.array([max(abs(before).max(), abs(after).max()), size * plain, size * weighted])


def statistics(found: Found) -> dict[str, float]:
    """The statistics of Kolmogorov and Smirnov, Cramér and von Mises, and Anderson and Darling."""
    data = found.likelihood.data
    distances = _distances(curve_of(found, data.rows()), data.weight * data.worth)
    return dict(zip(NAMES, distances.tolist(), strict=True))


def p_values(
    found: Found, peak: Callable[[], Peak], draws: int, rng: np.random.Generator
) -> dict[str, float]:
    """The share of simulated statistics that are at least as large as those observed."""
    fits = refits(found, peak, draws, rng) if is_worth_resampling(found.likelihood.data) else ()
    simulated = np.array([[*statistics(fit).values()] for fit in fits])
    if len(simulated):
        observed = np.array([*statistics(found).values()])
    else:
        observed, simulated = _in_the_limit(found, peak(), draws, rng)
    # Counts tie, and a fit with no freedom left is exact but for rounding.
    larger = (simulated >= observed * (1 - 1e-7) - 1e-8).sum(axis=0)
    return dict(zip(NAMES, ((1 + larger) / (1 + len(simulated))).tolist(), strict=True))


def _in_the_limit(
    found: Found, peak: Peak, draws: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The observed statistics on a grid, and draws from their limit law.

    The curve's gap is a sum over the rows, less what the estimate absorbs: its regression on the
    rows' scores. So its covariance is that of the residuals, however the rows came to be censored.
    """
    data, grid = found.likelihood.data, (np.arange(_GRID) + 0.5) / _GRID
    rows, size = data.rows(), data.weight * data.worth
    gap = curve_of(found, rows).at(grid) - grid
    if len(rows) > _MOST_ROWS:
        picks = rng.choice(len(rows), _MOST_ROWS, p=rows.weights / rows.weights.sum())
        rows = rows[picks]
        rows.weights[:] = 1
    low, high = (np.exp(_log_level(odds))[:, None] for odds in _log_odds(found, rows))
    shares = np.clip((grid - low) / np.maximum(high - low, 1e-300), 0, 1)
    scores = np.empty((0, len(rows)))
    if k := len(peak.point):
        points = peak.point + np.concatenate([peak.frame.T, -peak.frame.T])
        values = found.likelihood.coordinates.values(points)[0]
        terms = Terms(data.family, data.known, rows).each(values, 2 * k)
        scores = np.nan_to_num(terms[:k] - terms[k:], posinf=0, neginf=0)
    root = np.sqrt(rows.weights / rows.weights.sum())[:, None]
    design = root * np.column_stack([np.ones(len(rows)), *scores])
    basis, lengths, _ = np.linalg.svd(design, full_matrices=False)
    basis = basis[:, lengths > 1e-13 * lengths[0]]
    residuals = root * shares - basis @ (basis.T @ (root * shares))
    # A fit shrinks the variance of a residual by its leverage, which matters with few rows.
    leverage = (basis**2).sum(axis=1, keepdims=True) / (root**2 * size)
    residuals /= np.sqrt(1 - np.minimum(leverage, 0.5))
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    # The symmetric root does not depend on the signs that LAPACK gives the axes.
    spread = (axes * np.sqrt(variances.clip(0) / size)) @ axes.T

    def distances(gaps: Array) -> Array:
        squares = size * gaps**2
        weighted = (squares / (grid * (1 - grid))).mean(axis=-1)
        return np.stack([abs(gaps).max(axis=-1), squares.mean(axis=-1), weighted], axis=-1)

    return distances(gap), distances(rng.normal(size=(draws, _GRID)) @ spread)
