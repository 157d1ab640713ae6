"""Round an estimate to float64 so that its likelihood survives.

The coefficients of a polynomial cancel on data that lie far from 0, so rounding each by itself can
give quite another member. Their errors must cancel too. The floats near the estimate are a lattice,
on which the Fisher information measures the loss, and a near point of it is found by LLL reduction.
"""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.definition import Definition
from expfam_runtime.errors import ConvergenceError
from expfam_runtime.fitting.moments import Moments, lifted
from expfam_runtime.precision.schedule import HIGH, SINGLE, arithmetic

# While the terms of <t, theta> are smaller, rounding moves a log density by 1e-7 at most, and the
# log likelihood by the square of that.
_LARGE = 1e9
# Losses of log likelihood in each row: one that is left alone, and the most that keeps ten digits.
_HARMLESS, _MOST_LOSS = 1e-18, 1e-10
# The nearest floats miss four powers by some 1e-16 (mean / spread)**1.5 standard deviations.
_NARROW = 1e-7
# Lengths are counted in whole multiples of the reciprocal of this.
_SCALE = 2**128


def held_in_floats(
    name: str, definition: Definition, moments: Moments, fixed: Mapping[str, Array], values: Any
) -> Any:
    """The rounded parameters `values`, or floats near them that lose less of the likelihood.

    Raises:
        ConvergenceError: if no floats keep it.
    """
    names = [*definition.parameters]
    # Two numbers place a member as finely as floats place the rows themselves. Nor can much have
    # cancelled if sums in float64 were enough.
    if moments.bits == SINGLE or len(names) < 3 or any(definition.estimate.returns):
        return values
    theta = definition.source_to_natural.blocks({**values, **fixed})
    with arithmetic(max(moments.bits, HIGH)) as xp, np.errstate(all="ignore"):
        eta = map(xp.midpoint, moments.eta(xp, definition, fixed))
        if not np.any(sum(abs(a * b) for a, b in zip(theta, eta, strict=True)) > _LARGE):
            return values
        formula, known = definition.estimate, {k: xp.number(v) for k, v in fixed.items()}
        means = moments.central(xp, definition)
        exact = [*map(xp.exact, formula.function(xp, *means, *lifted(xp, formula.names, fixed)))]
        fisher = definition.fisher.within(xp, dict(zip(names, exact, strict=True)) | known)
        root, point = xp.cholesky(xp.exact(fisher)), xp.stack(exact, -1)
        floats, high = np.array(xp.midpoint(point)), xp.midpoint(root)
        gaps, low = xp.midpoint(point - floats), xp.midpoint(root - high)
    # A location is placed as finely as the rows are, so its rounding counts as no loss.
    gaps = gaps * [name not in definition.locations for name in names]
    for at in np.ndindex(floats.shape[:-1]):
        if not np.isfinite(high[at]).all():  # A limit member has no finite information.
            floats[at] = [np.broadcast_to(values[k], floats.shape[:-1])[at] for k in names]
        elif np.sum((gaps[at] @ high[at]) ** 2) / 2 > _HARMLESS:
            steps = np.spacing(abs(floats[at]))
            counts, loss = _nearest(steps, gaps[at], high[at], low[at])
            if not loss <= _MOST_LOSS:
                raise too_narrow(name, f" in column {', '.join(map(str, at))}" * bool(at))
            floats[at] += counts * steps
    return {k: floats[..., i] for i, k in enumerate(names)}


def too_narrow(name: str, place: str) -> ConvergenceError:
    """The error for an estimate that floats cannot hold."""
    return ConvergenceError(
        f"float64 parameters cannot hold the {name} that fits these data{place}: the rows are too "
        "narrow beside their distance from 0. Subtract a constant, such as their mean, and fit that"
    )


def is_narrow(definition: Definition, moments: Moments) -> Any:
    """Whether the rows of each fit differ, but so little that floats hold no fit in powers of x."""
    if (centring := definition.centring) is None or any(definition.totals.returns):
        return np.False_
    with arithmetic(max(moments.bits, HIGH)) as xp:
        means = [abs(xp.midpoint(mean)) for mean in moments.central(xp, definition)]
    spread = np.sqrt(means[centring.square])
    return (spread > 0) & (spread < _NARROW * means[centring.linear])


def _nearest(steps: Array, gaps: Array, high: Array, low: Array) -> tuple[Array, float]:
    """How many steps in each parameter come near the gaps, and the loss that remains.

    The information is L L', where L is `high` + `low`.
    """
    from flint import fmpz_mat

    exactly: Any = np.frompyfunc(Fraction, 1, 1)
    root = (exactly(high) + exactly(low)) * _SCALE
    rows = [[*map(round, row), 0] for row in exactly(steps)[:, None] * root]
    # A last entry that dwarfs all others keeps the target last, and has the rest taken off it.
    target = [*map(round, exactly(gaps) @ root), _SCALE * max(map(abs, sum(rows, [1])))]
    reduced, moves = (m.tolist()[-1] for m in fmpz_mat([*rows, target]).lll(transform=True))
    counts = np.array([-int(move * moves[-1]) for move in moves[:-1]], np.float64)
    return counts, sum(int(v) ** 2 for v in reduced[:-1]) / (2 * _SCALE**2)
