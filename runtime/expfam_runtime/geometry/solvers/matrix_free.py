"""The Fisher-Rao distance in many dimensions, from the gradients of F and G alone.

The chains and their extrapolation are those of `shortest`, with equal links and in float64. The
product of the metric, or of its inverse, with a vector is a difference quotient of a gradient, so
no matrix is formed. The energy is minimised by L-BFGS, with a multilevel preconditioner.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.family import Family
from expfam_runtime.geometry.members import Source
from expfam_runtime.geometry.solvers.shortest import AGREEMENT, next_row
from expfam_runtime.geometry.solvers.space import Space, at_precision
from expfam_runtime.precision.schedule import SINGLE

# A central difference over this length errs by its square, and loses five digits to rounding.
_PROBE = 1e-4
# What may be left to gain, as a share of the energy: a hundredth of the extrapolations' agreement.
_GAIN = 1e-10
# 256 links follow a change of the metric by about 1e15. More cost as much as the dense solver.
_MOST_HALVINGS = 8
# The first chains are too coarse to follow the series in their width, so the table forgets them.
_COLUMNS = 5
# Over longer links the metric changes too much for a step to be interpolated.
_COARSEST = 8
_MEMORY, _MOST_STEPS = 8, 150


def matrix_free_length(like: Family, first: Source, second: Source) -> float:
    """The distance between two distinct members; NaN if this method does not settle it."""
    d = like.definition
    ends = {name: np.stack([first[name], second[name]]) for name in d.domains}
    ends |= {name: ends[name] - first[name] for name in d.locations}
    if first.keys() != ends.keys() or second.keys() != ends.keys():
        return np.nan  # Kept coordinates are more precise than the parameters.
    with at_precision(SINGLE, like, {name: first[name] for name in d.fixed}) as space:
        theta = space.pack(d.source_to_natural.blocks(ends))
        if not np.isfinite(theta).all():
            return np.nan
        eta = space.eta(theta)
        # The ends are the same in every chain, so no comparison of chains shows their rounding.
        exact = space.pack(d.source_to_expectation.blocks(ends), dual=True)
        rounding = abs(eta - exact).sum(axis=0) + np.spacing(abs(eta)).sum(axis=0)
        if not rounding @ abs(theta[1] - theta[0]) < AGREEMENT / 10 * _energy(theta, eta):
            return np.nan
        row: list[float] = []
        for level in range(_MOST_HALVINGS):
            # A geodesic runs midway between the straight lines in theta and in eta.
            new = (theta[1:] + theta[:-1]) / 4 + space.theta((eta[1:] + eta[:-1]) / 2) / 2
            theta = np.insert(theta, np.arange(1, len(theta)), new, axis=0)
            theta, eta, energy = _relaxed(space, theta)
            older, row = row, next_row(row[:_COLUMNS], energy)
            if np.isnan(energy):
                break
            if level >= 2 and abs(row[-1] - older[-1]) < 2 * AGREEMENT * row[-1]:
                return float(np.sqrt(row[-1]))
    return np.nan


def _energy(theta: Array, eta: Array) -> float:
    return float((len(theta) - 1) * np.vdot(np.diff(theta, axis=0), np.diff(eta, axis=0)))


def _derivative(function: Callable[[Array], Array], at: Array, along: Array, size: float) -> Array:
    """Along vectors whose lengths are at most about `size`."""
    step = along * (_PROBE / size)
    return (function(at + step) - function(at - step)) * (size / (2 * _PROBE))


def _preconditioned(space: Space, eta: Array, slope: Array, size: float) -> Array:
    """The sum of the steps that each node would take alone, on this chain and on coarser ones."""
    links = len(eta) - 1
    if links > _COARSEST:
        coarse = _preconditioned(
            space, eta[::2], slope[1::2] + (slope[:-1:2] + slope[2::2]) / 2, size
        )
    step = _derivative(space.theta, eta[1:-1], slope, size) / (4 * links)
    if links > _COARSEST:
        step[1::2] += coarse
        step[:-1:2] += coarse / 2
        step[2::2] += coarse / 2
    return step


def _relaxed(space: Space, theta: Array) -> tuple[Array, Array, float]:
    """Theta, eta and the energy of the chain at its minimum; NaN for that if it is not found."""
    links, eta = len(theta) - 1, space.eta(theta)
    energy = _energy(theta, eta)

    def gradient() -> Array:
        bend = _derivative(space.eta, theta[1:-1], np.diff(theta, 2, axis=0), energy**0.5 / links)
        return np.asarray(-links * (bend + np.diff(eta, 2, axis=0)))

    history: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    slope, size = gradient(), energy
    for _ in range(_MOST_STEPS):
        rest, shares = slope, []
        for move, change, curvature in reversed(history):
            shares.append(np.vdot(move, rest) / curvature)
            rest = rest - shares[-1] * change
        step = _preconditioned(space, eta, rest, size)
        size = np.sqrt(4 * links * abs(np.vdot(step, rest)))
        for (move, change, curvature), share in zip(history, reversed(shares), strict=True):
            step = step + (share - np.vdot(change, step) / curvature) * move
        if not (gain := np.vdot(step, slope)) > _GAIN * energy:
            return theta, eta, energy if gain >= 0 else np.nan
        for share in 0.5 ** np.arange(30):
            trial = theta - share * np.pad(step, ((1, 1), (0, 0)))
            if space.inside(trial).all():
                lower = _energy(trial, there := space.eta(trial))
                if 0 < lower <= energy * (1 + _GAIN / 10) - share * gain / 10:
                    break
        else:
            break
        theta, eta, energy = trial, there, lower
        before, slope = slope, gradient()
        if (curvature := float(np.vdot(-share * step, slope - before))) > 0:
            history.append((-share * step, slope - before, curvature))
    return theta, eta, np.nan
