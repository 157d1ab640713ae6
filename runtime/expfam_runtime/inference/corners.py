"""Likelihoods with a corner at each row, as where a free fixed parameter enters by abs(x - a).

Newton's method stalls on a corner, and the curvature there says nothing of the uncertainty. So the
peak is settled by comparisons alone, and the information is the sum of the squared scores.
"""

from dataclasses import replace

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.fitting.coordinates import on_valid
from expfam_runtime.inference.likelihood import Likelihood
from expfam_runtime.inference.terms import Terms
from expfam_runtime.solvers.stencil import STEP, Objective, Peak

# So few rows have their corners well apart.
_ROWS = 64
# Each look is eight times closer, which shrinks a smooth function's eighth difference 1e7 times.
_LOOKS, _ORDER = 4, 8


def _scales(likelihood: Likelihood) -> Array:
    """A rough unit for each coordinate: 1, or the spread of the rows."""
    x = likelihood.data.sample.high
    x = x[np.isfinite(x)]
    spread = np.ptp(np.quantile(x, [0.1, 0.9])) if x.size else 0
    return np.where(likelihood.coordinates.bounded, 1, spread or 1)


@np.errstate(all="ignore")
def has_corners(likelihood: Likelihood, point: Array) -> bool:
    """Whether the log density of some exact rows has a corner near this point."""
    data, coordinates = likelihood.data, likelihood.coordinates
    fixed = data.family.definition.fixed
    axes = [place.start for name, place in coordinates.places.items() if name in fixed]
    if not (axes and data.census.exact):
        return False
    exact = np.flatnonzero(data.sample.exact)
    rows = replace(data.sample[exact[:: len(exact) // _ROWS + 1]], window=None)  # A mass is smooth.
    terms = Terms(data.family, data.known, rows)
    for axis in axes:
        centre, step = point, np.eye(len(point))[axis] * _scales(likelihood) / 32
        for _ in range(_LOOKS):
            points = centre + np.arange(-16, 17)[:, None] * step
            values = on_valid(likelihood.placed, terms.total, points, np.nan)
            high, second = abs(np.diff(values, _ORDER)), abs(np.diff(values, 2))
            # At a corner the two are of one size, and far above the rounding.
            if not high.max() > max(second.max(), 1e-9 * abs(values).max()):
                break
            centre, step = points[high.argmax() + _ORDER // 2], step / 8
        else:
            return True
    return False


def settled(objective: Objective, point: Array, axes: Array) -> Array:
    """The highest point by Nelder and Mead's method, given a standard error along each axis."""
    from scipy.optimize import minimize

    k = len(point)
    found = minimize(
        lambda u: -objective((point + axes @ u)[None])[0],
        np.zeros(k),
        method="Nelder-Mead",
        options={"initial_simplex": np.eye(k + 1, k, -1) / 2, "xatol": 1e-7, "maxfev": 400 * k},
    )
    return np.asarray(point + axes @ found.x)


def cornered_peak(likelihood: Likelihood, point: Array) -> Peak | None:
    """A point with the curvature that the scores imply; None if they leave a direction open."""
    data, k = likelihood.data, len(point)
    steps = np.diag(_scales(likelihood)) * STEP / 1000
    values = likelihood.coordinates.values(point + np.r_[steps, -steps])[0]
    logs = Terms(data.family, data.known, data.sample).each(values, 2 * k)
    scores = (logs[:k] - logs[k:]) / 2 * np.sqrt(data.sample.weights)
    sizes = np.linalg.norm(scores, axis=1)
    if not np.all((sizes > 0) & (sizes < np.inf)):
        return None
    curvature, axes = np.linalg.eigh(np.inner(scores, scores) / np.outer(sizes, sizes))
    # The scores of a direction that the rows leave open are mere rounding.
    if curvature[0] < 1e-8:
        return None
    wanted = STEP**2 * data.weight
    frame = steps / sizes @ axes * np.sqrt(wanted / curvature)
    return Peak(point, float(likelihood(point[None])[0]), frame, np.full(k, wanted), True, True)
