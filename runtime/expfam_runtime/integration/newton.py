"""Newton's method for the theta whose means of t are eta, on a fixed set of nodes."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Rung, Value
from expfam_runtime.arithmetic.bounded import UNIT
from expfam_runtime.integration.lattice import Lattice, Run
from expfam_runtime.integration.search import lowered

# Each node keeps this share in the Hessian, which then gives a direction even if one has the rest.
_LEAST_SHARE = 1e-250
# A step that moves no log term by more than this is the last: Newton's method squares it. One
# below the second number that has stopped shrinking is rounding noise.
_CONVERGED, _NOISE = 1e-6, 1e-2
# A tiny mean is approached by one nat a step, so this reaches 1e-100.
_MOST_STEPS, _MOST_HALVINGS = 240, 40
# Each change of basis undoes up to 15 digits of cancellation between the coordinates of t.
_MOST_BASES = 4

#: Tells from the nodes' shares of the mass that they are too few to go on with.
Crowded = Callable[[Array], bool] | None


class Point(NamedTuple):
    """Where the method stopped. The covariance there of t, or of t @ basis, is root' root."""

    theta: Value
    shares: Array
    root: Array
    crowded: bool = False
    basis: Value | None = None


class Matching:
    """The equations for one eta, in plain floats or else in Arb."""

    def __init__(self, xp: Rung, lattice: Lattice, eta: Value) -> None:
        self.xp, self.lattice, self.eta = xp, lattice, eta
        #: The most that rounding has done to a log term in floats.
        self.noise = 0.0

    def solve(
        self,
        runs: Sequence[Run],
        theta: Value | None,
        enough: float = _CONVERGED,
        crowded: Crowded = None,
    ) -> Point | None:
        """Step from theta until no log term moves by `enough`; None if no root is in sight."""
        xp, table = self.xp, self.lattice.rule(runs, self.xp)
        gaps = table.t - self.eta
        if xp is FLOATS:
            point = _newton(gaps, table.log_weight, table.fade, theta, enough, crowded)
            if point is not None:
                self.noise = max(self.noise, UNIT * abs(point.theta) @ abs(self.eta))
            return point
        # What cancels does so here, in a change of origin and of basis. The steps are in floats.
        start, basis = np.zeros(gaps.shape[1]), xp.identity(gaps.shape[1])
        origin = xp.number(start if theta is None else theta)
        heights = lowered(xp, xp.matmul(origin[None], xp.transpose(gaps)) + table.log_weight)[0]
        rough = xp.midpoint(gaps)
        for _ in range(_MOST_BASES):
            if not (np.isfinite(rough).all() and len(rough) > rough.shape[1]):
                return None
            root = cast(Array, np.linalg.qr(rough - rough.mean(axis=0), "r"))
            sizes = np.linalg.norm(root, axis=0)
            if (abs(root.diagonal()) > 1e-3 * sizes).all():
                break
            pivots = np.maximum(abs(root.diagonal()), UNIT * sizes)
            np.fill_diagonal(root, np.copysign(pivots, root.diagonal()))
            basis = xp.exact(xp.matmul(basis, np.linalg.inv(root)))
            rough = xp.midpoint(xp.matmul(gaps, basis))
        base = xp.midpoint(heights)[0]
        point = _newton(rough, base, table.fade, None if theta is None else start, enough, crowded)
        if point is None:
            return None
        return point._replace(theta=xp.exact(origin + xp.matvec(basis, point.theta)), basis=basis)


def drift(xp: Rung, t: Value, change: Value) -> float:
    """By how much a change in theta moves the log terms against each other."""
    return float(np.ptp(xp.midpoint(xp.matmul(t - t[0], change[:, None]))))


def _root(weighted: Array) -> Array:
    """R with R'R = A'A: by Cholesky's method if that loses under ten digits, and else by QR."""
    from scipy.linalg import lapack

    gram = weighted.T @ weighted
    root, failed = lapack.dpotrf(gram)
    if failed or (root.diagonal() ** 2 < 1e-10 * gram.diagonal()).any():
        root = np.linalg.qr(weighted, "r")
    return cast(Array, root)


def _newton(
    gaps: Array, base: Array, fade: Array, theta: Array | None, enough: float, crowded: Crowded
) -> Point | None:
    """Minimise log sum exp(gaps @ theta + base), unless the shares become `crowded`."""
    from scipy.linalg import lapack

    if len(gaps) <= gaps.shape[1]:
        return None
    # Any law on the nodes whose mean of t is eta bounds the objective from below by this.
    least, last = base.min() - 1, math.inf
    if not math.isfinite(gaps.sum() + least):
        usable = np.isfinite(gaps.sum(axis=1) + base)
        gaps, base = np.where(usable[:, None], gaps, 0), np.where(usable, base, -math.inf)
        least, fade = base[usable].min(initial=math.inf) - 1, np.where(usable, fade, -math.inf)
    if theta is None:  # Start with the nodes as nearly level as can be.
        centred = gaps - gaps.mean(axis=0)
        theta = lapack.dpotrs(_root(centred), centred.T @ np.where(base > least, fade - base, 0))[0]
    heights = gaps @ theta + base
    top = heights.max()
    terms = np.exp(heights - top)
    mass = terms.sum()
    for _ in range(_MOST_STEPS):
        objective, shares = top + math.log(mass), terms / mass
        mean = shares @ gaps
        centred = gaps - mean
        root = _root(centred * np.sqrt(shares + _LEAST_SHARE)[:, None])
        step = -lapack.dpotrs(root, mean)[0]
        slope, change = mean @ step, centred @ step
        # Mass that crowds many deviations away from the data has yet to move there.
        if crowded is not None and slope > -4 * gaps.shape[1] and crowded(shares):
            return Point(theta, shares, root, crowded=True)
        size = abs(change).max()
        if not (size < math.inf and objective > least):
            return None
        if size < enough or last / 2 < size < _NOISE:
            return Point(theta + step, shares, root)
        # No term may rise far above the greatest, where the quadratic model knows nothing of it.
        last, length = size, 1.0 if size < 1 else 1 / max(1, (change / (top + 1 - heights)).max())
        for _ in range(_MOST_HALVINGS):
            trial = heights + length * (change + slope)
            top = trial.max()
            terms = np.exp(trial - top)
            mass = terms.sum()
            if length * size < 1 or top + math.log(mass) < objective + length * slope / 4:
                break
            length /= 2
        else:
            return None
        theta, heights = theta + length * step, trial
    return None
