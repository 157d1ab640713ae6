"""The integral over R^n of the exponential of a smooth function with one peak.

About the peak, in units of its width, each axis is stretched by a sinh, which makes exponential and
algebraic tails short. The trapezoid rule then gains digits in proportion to 1 / step. Its nodes
spread from the peak until they add nothing, so they follow ridges and funnels. In more dimensions
than that rule can fill, scrambled Sobol points take over. Independent groups of coordinates are
integrated one by one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.errors import ConvergenceError

#: The function at a centre plus each row of offsets; -inf where it is undefined.
LogIntegrand: TypeAlias = Callable[[Array, Array], Array]
#: The integrand itself at offsets from its peak, times the exponentials of some logarithms. The
#: last argument is the absolute error that will do, which spares the far nodes high precision.
Masses: TypeAlias = Callable[[Array, Any, float], Array]

# The step of the differences, in widths of the peak, and the most that one of them may show.
_PROBE, _MOST_BEND = 0.25, 1.0
_MOST_STEPS, _LONGEST_STEP = 300, 4.0
# The sinh is nearly linear for this many widths.
_KNEE = 2.5
# Nodes below this share of the peak end the spreading.
_NEGLIGIBLE = 1e-11
# A mixed difference this small is the error of its four terms.
_UNLINKED = 1e-8
# The rule of twice the step must be this good. The rule itself has about twice those digits.
# On a line nodes are cheap, and three more digits are asked for.
_COARSE_ERROR = 1e-4
# When the nodes run out this will do, which leaves three digits even if the rule gains slowly.
_LAST_ERROR = 2e-3
_FEW_RULES = 3
_FIRST_STEP, _LEAST_STEP, _FARTHEST = 0.6, 0.02, 60.0
# A few seconds of work, and the most dimensions in which that many nodes can resolve a peak.
_MOST_NODES, _MOST_DIMENSIONS = 1 << 19, 4
# Sobol's points stop at this relative standard error, which the spread of the scrambles estimates.
_SAMPLED_ERROR, _SCRAMBLES, _MOST_POINTS = 1e-3, 8, 1 << 15
# Beyond this many dimensions, the weights of so many points are too uneven for that.
_MOST_SAMPLED = 12


def peak_of(function: LogIntegrand, start: Array, limits: Array) -> tuple[Array, Array] | None:
    """The peak, and rows that each span one width of it; None if it is not within the limits."""
    size = len(start)
    centre, frame, eye = start, np.eye(size) * 1e-3, np.eye(size)
    i, j = np.triu_indices(size, 1)
    half = np.concatenate([eye, eye[i] + eye[j]]) * _PROBE
    stencil = np.concatenate([np.zeros((1, size)), half, -half])
    for _ in range(_MOST_STEPS):
        if (abs(centre) + abs(frame).max(axis=0) * _PROBE > limits).any():
            return None
        values = function(centre, stencil @ frame)
        if not np.isfinite(here := values[0]):
            return None
        ahead, back = np.split(values[1:] - here, 2)
        if (wild := ~(abs(bend := -(ahead + back)) < _MOST_BEND)).any():
            frame[wild[:size] if wild[:size].any() else slice(None)] /= 8
            continue
        curvature = np.diag(bend[:size])
        curvature[i, j] = curvature[j, i] = (bend[size:] - bend[i] - bend[j]) / 2
        heights, axes = np.linalg.eigh(curvature / _PROBE**2)
        # The frame grows at most eightfold in a step.
        change = axes.T / np.sqrt(np.maximum(abs(heights), 1 / 64))[:, None]
        frame, step = change @ frame, change @ (ahead - back)[:size] / (2 * _PROBE)
        length = np.linalg.norm(step)
        if length < 0.3 and heights.min() > 0.3:
            return centre, frame
        step = step @ frame * _LONGEST_STEP / max(length, _LONGEST_STEP)
        if (abs(centre + step) > limits).any():
            return None
        for share in 4.0 ** -np.arange(8):
            if function(centre, share * step[None])[0] > here:
                centre = centre + share * step
                break
    return None


def log_integral(
    function: LogIntegrand, masses: Masses, centre: Array, frame: Array, patient: bool = True
) -> float:
    """The logarithm of the integral, given what `peak_of` found. The function is 0 at the peak.

    Unless `patient`, it is NaN if a few trapezoid rules are not enough.
    """
    total = 0.0
    for group in _independent(function, centre, frame):
        # The other coordinates stay at the peak, where their factors are 1.
        root = np.linalg.qr(frame[:, group], mode="r") if len(group) < len(frame) else frame
        rows = root @ np.eye(len(frame))[group]
        total += _over(partial(_stretched, masses, rows), len(group), patient)
        total += np.linalg.slogdet(root)[1]
    return float(total)


def _independent(function: LogIntegrand, centre: Array, frame: Array) -> list[Any]:
    """Groups of coordinates such that the function is a sum, with one term for each group."""
    if (size := len(centre)) == 1:
        return [np.arange(1)]
    i, j = np.triu_indices(size, 1)
    steps = np.diag(1 / np.linalg.norm(np.linalg.inv(frame), axis=1))
    stencil = np.concatenate([np.zeros((1, size)), steps, steps[i] + steps[j]])
    linked = np.eye(size, dtype=bool)
    # Away from the peak, where symmetry could hide a link.
    for base in np.random.default_rng(0).uniform(-1, 1, (2, size)) @ frame:
        with np.errstate(invalid="ignore"):
            (here,), single, both = np.split(function(centre, base + stencil), [1, 1 + size])
            linked[i, j] |= ~(abs(both - single[i] - single[j] + here) < _UNLINKED)
    linked = np.linalg.matrix_power(linked | linked.T, size)
    return [np.flatnonzero(row) for row in np.unique(linked, axis=0)]


def _stretched(masses: Masses, rows: Array, z: Array, logs: Any, error: float) -> Array:
    """The integrand over z, times exp(logs)."""
    slopes = np.log(np.cosh(z / _KNEE)).sum(axis=1)
    return masses(_KNEE * np.sinh(z / _KNEE) @ rows, logs + slopes, error)


def _over(stretched: Masses, size: int, patient: bool) -> float:
    step, rules = _FIRST_STEP, 0
    while size <= _MOST_DIMENSIONS:
        if (found := _trapezoid(stretched, size, step)) is None:
            break
        total, error, count = found
        if error < (_COARSE_ERROR if size > 1 else _COARSE_ERROR / 1000):
            return total
        # The digits of the coarse rule grow as 1 / step.
        ratio = float(np.clip(np.log(error / 2) / np.log(_COARSE_ERROR / 4), 0.4, 0.8))
        if count / ratio**size > _MOST_NODES or step * ratio < _LEAST_STEP:
            if error < _LAST_ERROR:
                return total
            break
        step, rules = step * ratio, rules + 1
        if rules == _FEW_RULES and not patient:
            return np.nan
    return _sampled(stretched, size)


def _trapezoid(function: Masses, size: int, step: float) -> tuple[float, float, int] | None:
    """The log of the sum, the relative error of twice the step, and the number of nodes."""
    reach = int(_FARTHEST / step)
    shape = (2 * reach + 9,) * size
    strides = shape[0] ** np.arange(size)
    moves = np.outer(np.arange(1, 4 // size + 1), np.r_[strides, -strides]).ravel()
    seen = fresh = np.array([(reach + 4) * strides.sum()])
    nodes, values = [], []
    while len(fresh):
        nodes.append(np.column_stack(np.unravel_index(fresh, shape)) - reach - 4)
        if abs(nodes[-1]).max() > reach:
            raise ConvergenceError("its tails fall too slowly to be integrated, if at all")
        if len(seen) > _MOST_NODES:
            return None
        values.append(function(np.asarray(nodes[-1] * step, float), 0.0, _NEGLIGIBLE))
        near = np.unique(fresh[values[-1] > _NEGLIGIBLE, None] + moves)
        places = np.searchsorted(seen, near)
        new = seen[places.clip(max=len(seen) - 1)] != near
        fresh, seen = near[new], np.insert(seen, places[new], near[new])
    terms = np.concatenate(values)
    # Each class of even and odd indices is a rule of twice the step.
    coarse = np.bincount(np.concatenate(nodes) % 2 @ 2 ** np.arange(size), terms, 2**size)
    error = abs(coarse / coarse.mean() - 1).max()
    return float(np.log(terms.sum()) + size * np.log(step)), float(error), len(terms)


def _sampled(function: Masses, size: int) -> float:
    """Importance sampling from a normal law, which is fitted to the weights of each round."""
    from scipy.special import ndtri
    from scipy.stats.qmc import Sobol

    mean, root, count = np.zeros(size), 1.2 * np.eye(size), 1 << 9
    rng = np.random.default_rng(0)  # so that the result depends on the call alone
    while count <= _MOST_POINTS and size <= _MOST_SAMPLED:
        shares = [Sobol(size, rng=rng).random(count) for _ in range(_SCRAMBLES)]
        draws = ndtri(np.concatenate(shares) + 2.0**-31)
        z = mean + draws @ root.T
        weights = function(z, (draws**2).sum(axis=1) / 2, _SAMPLED_ERROR / 100)
        weights = weights / (total := weights.sum())
        error = weights.reshape(_SCRAMBLES, -1).sum(axis=1).std(ddof=1) * _SCRAMBLES**0.5
        if error < _SAMPLED_ERROR:
            scale = np.log(root.diagonal()).sum() + size * np.log(2 * np.pi) / 2
            return float(np.log(total / len(z)) + scale)
        # Give up if even an error that fell as 1 / count would be too large in the end.
        if not error * count / _MOST_POINTS < 4 * _SAMPLED_ERROR:
            break
        mean = weights @ z
        # A law that is too narrow gives weights without bound, so it is widened.
        root = np.linalg.cholesky((1 + 1 / size**0.5) * ((z - mean).T * weights) @ (z - mean))
        count *= 4
    raise ConvergenceError(f"its integral over {size} dimensions did not reach three digits")
