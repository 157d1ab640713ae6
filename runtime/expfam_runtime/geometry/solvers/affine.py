"""Newton's method for the nearest point of an affine set.

Constraints A eta = b are met at theta = theta(p) + A' lambda, where lambda minimises the convex
F(theta) - <lambda, b>. Under constraints A theta = b the nearest point minimises F(theta) -
<theta, eta(p)>. That search starts at p, and carries the minimum along as it approaches the set.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Value, trapping
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.geometry.solvers.space import Space

# With the Hessian within this logarithm of its first value, Newton's step lowers the objective,
# even if rounding hides that.
_TRUSTED = 0.1
# A slow step gains a factor of 2. A search for a set that misses the family takes all the steps
# that it is allowed, so there are fewer in the slow arithmetics.
_MOST_STEPS, _MOST_PRECISE_STEPS = 1100, 80
# Steps that hardly change the metric converge within a few, unless they are rounding noise or
# are stopped by an edge of the domain.
_CALM, _MOST_CALM_STEPS = 1e-2, 8
# The last step's length and change of metric; what it leaves is about their product.
_STEP, _CHANGE = 1e-9, 1e-7
# The bounds on rounding are worst cases, some tens of times the actual errors.
_NOISE = 1e-10
_MOST_TRIALS = 50
# A whole step stops just short, since a simple set may end on a removable singularity.
_WHOLE = 1 - 2.0**-24


@dataclass(frozen=True)
class Constraints:
    """Independent rows that all problems share, and each problem's values."""

    rows: Array
    targets: Array
    natural: bool

    def take(self, index: Any) -> "Constraints":
        """Those of some problems."""
        return replace(self, targets=self.targets[index])


@dataclass(frozen=True)
class _Search:
    """The problems at one precision. A state is theta if `natural`, and otherwise lambda."""

    space: Space
    theta_p: Value
    eta_p: Value
    constraints: Constraints

    def take(self, index: Any) -> "_Search":
        known = self.theta_p[index], self.eta_p[index], self.constraints.take(index)
        return _Search(self.space.take(index), *known)

    def rows(self) -> Value:
        rows = self.constraints.rows
        return self.space.xp.number(
            rows if self.constraints.natural else rows / self.space.doubling()
        )

    def along(self, move: Value) -> Value:
        """The change of theta for a change of state."""
        xp = self.space.xp
        return move if self.constraints.natural else xp.matvec(xp.transpose(self.rows()), move)

    def theta(self, state: Value) -> Value:
        return state if self.constraints.natural else self.theta_p + self.along(state)

    def objective(self, state: Value) -> Value:
        xp = self.space.xp
        pull = self.eta_p if self.constraints.natural else xp.number(self.constraints.targets)
        return self.space.potential(self.theta(state)) - xp.inner(state, pull)

    def moves(self, state: Value, metric: Value) -> list[Value]:
        """Newton's step, in parts that each get a step size of their own."""
        xp, rows, theta = self.space.xp, self.rows(), self.theta(state)
        eta, targets = self.space.eta(theta), xp.number(self.constraints.targets)
        if not self.constraints.natural:
            normal = xp.exact(xp.matmul(xp.matmul(rows, metric), xp.transpose(rows)))
            return [xp.matvec(xp.inv(normal), targets - xp.matvec(rows, eta))]
        inverse = xp.exact(xp.inv(metric))
        across = xp.matmul(inverse, xp.transpose(rows))
        onto = xp.exact(xp.matmul(across, xp.inv(xp.exact(xp.matmul(rows, across)))))
        free = xp.matvec(inverse, self.eta_p - eta)
        parallel = free - xp.matvec(onto, xp.matvec(rows, free))
        return [parallel, xp.matvec(onto, targets - xp.matvec(rows, theta))]


def descend(
    space: Space, theta_p: Value, eta_p: Value, constraints: Constraints, earlier: Value | None
) -> tuple[Value, Value, Mask]:
    """Theta at the nearest points, the states that give it, and which are accurate.

    `theta_p` and `eta_p` carry radii. `earlier` are states from a lower precision, to go on from.
    """
    xp = space.xp
    search = _Search(space, space.rounded(theta_p), space.rounded(eta_p), constraints)
    state = (
        search.theta_p if constraints.natural else xp.number(np.zeros(constraints.targets.shape))
    )
    if earlier is not None:
        earlier = space.rounded(earlier)
        theta = search.theta(earlier)
        usable = space.inside(theta) & (space.noise(theta).metric < 1)
        state = xp.where(usable[:, None], earlier, state)
    state, arrived = _iterate(search, state)
    bounded = space.bounded
    with trapping():
        theta = _Search(bounded, theta_p, eta_p, constraints).theta(bounded.xp.number(state))
    noise = space.noise(theta, theta, eta_p if constraints.natural else eta_p * 0)
    return (
        space.rounded(theta),
        state,
        arrived & (noise.length < _NOISE) & (noise.metric < _NOISE**0.5),
    )


def _iterate(search: _Search, states: Value) -> tuple[Value, Mask]:
    xp, count = search.space.xp, states.shape[0]
    arrived, calm = np.zeros(count, bool), np.zeros(count, int)
    rows, state, shares = np.arange(count), states, np.full((2, count), _WHOLE)
    metric = xp.exact(search.space.metric(search.theta(state)))
    for _ in range(_MOST_STEPS if xp is FLOATS else _MOST_PRECISE_STEPS):
        done, change = np.ones(len(rows), bool), np.zeros(len(rows))
        for part, move in enumerate(map(xp.exact, search.moves(state, metric))):
            # The approach to the set waits while the minimum is still being found.
            move = move * (change < 1)[:, None]
            step = search.along(move)
            gain = xp.midpoint(xp.inner(step, xp.matvec(metric, step)))
            state, metric, shares[part], own = _advance(
                search, state, metric, move, None if part else gain, shares[part]
            )
            done &= (shares[part] == _WHOLE) & (abs(gain) < _STEP**2) & (own < _CHANGE)
            change = np.maximum(change, own)
        calm = np.where(change < _CALM, calm + 1, 0)
        going = ~np.isnan(change) & ~done & (calm < _MOST_CALM_STEPS)
        if not going.all():
            states, arrived[rows] = search.space.replaced(states, rows, state), done
            if not len(kept := np.flatnonzero(going)):
                return states, arrived
            search, state, metric = search.take(kept), state[kept], metric[kept]
            rows, shares, calm = rows[kept], shares[:, kept], calm[kept]
    return search.space.replaced(states, rows, state), arrived


def _advance(
    search: _Search, state: Value, metric: Value, move: Value, gain: Array | None, last: Array
) -> tuple[Value, Value, Array, Array]:
    """Take a share of each move: the states, metrics, shares, and changes of metric or NaN.

    A move with a `gain`, which is minus its slope, must lower the objective. Any other goes either
    all the way, or at most half of the way to the edge of the domain.
    """
    xp, put = search.space.xp, search.space.replaced
    whitener = xp.exact(xp.whitener(metric))
    share, change = np.minimum(8 * last, _WHOLE), np.full(len(last), np.nan)
    rows = np.flatnonzero(np.isfinite(xp.midpoint(xp.total(move * 0))))
    for trial in range(_MOST_TRIALS):
        if not len(rows):
            break
        part, step = search.take(rows), move[rows] * share[rows, None]
        ahead = xp.exact(state[rows] + step)
        theta = xp.exact(part.theta(ahead))
        there = xp.exact(part.space.metric(theta))
        distortion = part.space.distortion(whitener[rows], there)
        if gain is None:
            good = (share[rows] == _WHOLE) | part.space.inside(xp.exact(ahead + step))
        else:
            fall = xp.midpoint(part.objective(state[rows]) - part.objective(ahead))
            good = (fall > share[rows] * gain[rows] / 10) | (distortion < _TRUSTED)
        good &= part.space.inside(theta) & np.isfinite(xp.midpoint(xp.logdet(there)))
        taken = np.flatnonzero(good)
        state, metric = (
            put(state, rows[taken], ahead[taken]),
            put(metric, rows[taken], there[taken]),
        )
        change[rows[good]], rows = distortion[good], rows[~good]
        share[rows] *= 0.5 ** (1 + trial)
    return state, metric, share, change
