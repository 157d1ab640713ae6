"""Newton's method for the least energy of chains.

Only the steps of theta and eta between neighbours need the working precision. Whitened by the
metric H at each node, they give a system that is well scaled in float64, whatever the offsets.

With ' for the difference along a link over its width, minus the gradient at a node is the jump of
H theta' + eta' there. The Hessian is the covariant one, which stays definite far from the minimum.
Its third derivatives of F occur only as a derivative of H along one direction, which is one more
evaluation of H.

A geodesic of the alpha-connection has no jump in (1 + alpha) H theta' + (1 - alpha) eta'. That is
the gradient of no energy, so its steps are limited by how much they change the metric instead.
"""

from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.geometry.solvers.barrier import barrier_rise, barrier_terms
from expfam_runtime.geometry.solvers.chains import Chains
from expfam_runtime.geometry.solvers.space import Space
from expfam_runtime.geometry.solvers.tridiagonal import solve_tridiagonal, solve_unsymmetric

# Far from the minimum a step changes the metric by a factor of 2 or more, and floats span 2**2100.
_MOST_STEPS = 2000
# Steps that hardly change the metric converge within a few, unless they are rounding noise.
_CALM, _MOST_CALM_STEPS = 1e-2, 12
_MOST_HALVINGS = 60
# A change below this share of the energy may be its rounding.
_UNSEEN = 1e-9
# The difference quotient of H errs by about this share, which is then the rate of convergence.
_PROBE = 1e-4
# A probe that is far too long is shortened 1e3 times, and may be too long by 1e150.
_MOST_PROBES = 50
# With no energy to judge it, a step may change the metric by this logarithm, and a search that has
# taken this many is going round in circles.
_TRUSTED, _MOST_BLIND_STEPS = 1.0, 20


class Goal(NamedTuple):
    """A chain has arrived when its last step meets all of these."""

    gain: float = np.inf  # the fall in energy, relatively
    step: Any = np.inf  # the farthest move of a node, as a length; it may differ between chains
    drift: float = np.inf  # the relative change of the metric over the step before
    saddle: bool = False  # whether a Hessian that is not definite will do
    noise: float = 0.0  # the rounding of a node, as a length, for an energy that may be negative


class _Step(NamedTuple):
    move: Value  # for each inner node
    scales: Array  # the logarithms of the pivots of the metric there
    gain: Array  # for each chain, like the rest; NaN if there is no step
    longest: Array
    definite: Mask


def relax(
    chains: Chains, goal: Goal, barrier: float = 0.0, former: float = 0.0
) -> tuple[Chains, Mask]:
    """Move the inner nodes to the least energy, and tell which chains got there.

    `barrier` is the weight of one, as a share of the energy. If the chains were relaxed under a
    `former` weight, the first step takes its curvature from that, and so lands on the new margins.
    """
    arrived, active = np.zeros(len(chains), bool), np.ones(len(chains), bool)
    calm, part, energy = np.zeros(len(chains), int), chains, chains.energy()
    reach, scales = np.broadcast_to(goal.step, len(chains)), np.full((1, 1), np.inf)
    for _ in range((_MOST_BLIND_STEPS if chains.alpha else _MOST_STEPS) if len(chains) else 0):
        step = _newton(part, barrier * energy, (former or barrier) * energy)
        drift = part.each(np.maximum, abs(step.scales - scales).max(axis=1), part.inner)
        short = step.longest <= reach[active]
        done = (step.definite | goal.saddle) & short & (drift <= goal.drift)
        if goal.gain < np.inf:
            done &= step.gain <= goal.gain * abs(energy)
        slack = goal.noise * np.sqrt(abs(energy)) if goal.noise else _UNSEEN * energy
        part, rise, share = _search(part, step, slack, barrier * energy)
        energy, done, former = part.energy(), done & (share == 1), 0.0
        idle = (drift < _CALM) & (-rise <= slack)
        calm = np.where(idle, calm + 1, 0)
        going = (share > 0) & ~done & (calm < _MOST_CALM_STEPS)
        scales = step.scales
        if not going.all():
            chains = chains.with_chains(active, part)
            arrived[active] = done
            active[active] = going
            if not going.any():
                break
            scales = scales[going[part.owner[part.inner]]]
            part, energy, calm = part.take(going), energy[going], calm[going]
    return chains, arrived


def _newton(chains: Chains, push: Array, firmness: Array) -> _Step:
    i = chains.inner
    space, theta = chains.space.take(i), chains.theta[i]
    xp, size, alpha = space.xp, theta.shape[1], chains.alpha
    metric = xp.exact(space.metric(theta))
    factor, whitener = xp.exact(xp.cholesky(metric)), xp.exact(xp.whitener(metric))
    back, ahead = 1 / chains.width(i - 1), 1 / chains.width(i)

    def jump(v: Value) -> Value:
        here = v[i]
        return (v[i + 1] - here) * ahead[:, None] - (here - v[i - 1]) * back[:, None]

    def unwhitened(vector: Array) -> Value:
        return xp.exact(xp.matvec(xp.transpose(whitener), xp.number(vector)))

    of_theta = xp.midpoint(xp.matvec(xp.transpose(factor), jump(chains.theta)))
    of_eta = xp.midpoint(xp.matvec(whitener, jump(chains.eta)))
    wall: Any = 0.0
    if (push > 0).any():
        force, wall = barrier_terms(chains, whitener)
        of_eta = of_eta + force * push[chains.owner[i], None]
        wall = wall * firmness[chains.owner[i], None, None]
    stiffness = 2 * (back + ahead)[:, None]
    along = (of_theta - of_eta) / stiffness
    length = np.maximum(abs(along).max(axis=1, keepdims=True), 1)
    bend = _slope(space, theta, metric, whitener, unwhitened(along / length)) * length[:, :, None]
    if alpha:  # Only on long links is the bend large, and there it must not reverse the step.
        bend *= 1 - alpha**2
        bend /= np.maximum(np.linalg.norm(bend, axis=(1, 2), keepdims=True), 1)
    diagonal = stiffness[:, :, None] * (np.eye(size) - bend / 2) + wall
    above, below = np.zeros((2, len(i) - 1, size, size))
    if len(j := np.flatnonzero(np.diff(i) == 1)):
        # W (H + H') W'^T, with H = L L^T and W the inverse of L.
        forward = xp.midpoint(xp.matmul(whitener[j], factor[j + 1]))
        backward = xp.midpoint(xp.matmul(whitener[j + 1], factor[j]))
        above[j] = -ahead[j, None, None] * ((1 - alpha) * forward + (1 + alpha) * backward.mT)
        if alpha:
            below[j] = -ahead[j, None, None] * ((1 - alpha) * backward + (1 + alpha) * forward.mT)
    pivots = np.arange(size)
    scales = 2 * xp.midpoint(xp.log(factor[:, pivots, pivots]))

    right = (1 + alpha) * of_theta + (1 - alpha) * of_eta
    checksum = right.sum(axis=1) + diagonal.sum(axis=(1, 2))
    checksum[:-1] += above.sum(axis=(1, 2))
    sound = chains.each(np.logical_and, np.isfinite(checksum), i)
    void = ~sound[chains.owner[i]]
    right[void], diagonal[void], above[void[:-1]] = 0, np.eye(size), 0
    if alpha:
        below[void[:-1]] = 0
        move, definite = solve_unsymmetric(diagonal, above, below, right), ~void
    else:
        move, definite = solve_tridiagonal(diagonal, above, right)
    definite = chains.each(np.logical_and, definite, i)
    gain = np.where(sound, chains.each(np.add, (move * right).sum(axis=1), i), np.nan)
    gain = abs(gain) if alpha else gain
    longest = chains.each(np.maximum, abs(move).max(axis=1), i)
    return _Step(unwhitened(move), scales, np.asarray(gain), longest, definite & sound)


def _slope(space: Space, theta: Value, metric: Value, whitener: Value, along: Value) -> Array:
    """The whitened derivative of the metric along a direction, by a difference quotient."""
    xp = space.xp
    rows, probe = np.arange(theta.shape[0]), np.full(theta.shape[0], _PROBE)
    slope = np.full(metric.shape, np.nan)
    for _ in range(_MOST_PROBES):
        there = xp.exact(theta + along * probe[:, None])
        change = xp.matmul(whitener, xp.exact(space.metric(there) - metric))
        change = xp.midpoint(xp.matmul(change, xp.transpose(whitener)))
        size = abs(change).max(axis=(1, 2))
        good = size < 30 * _PROBE
        slope[rows[good]] = change[good] / probe[good, None, None]
        probe = probe * np.where(size < 0.1, _PROBE / size, 1e-3)
        again = np.flatnonzero(~good & np.isfinite(xp.midpoint(xp.total(along * 0))))
        if not len(again):
            break
        rows, probe, space = rows[again], probe[again], space.take(again)
        theta, metric, whitener, along = (v[again] for v in (theta, metric, whitener, along))
    return slope


def _search(chains: Chains, step: _Step, slack: Array, push: Array) -> tuple[Chains, Array, Array]:
    """Halve each step until it stays in the family and, but for `slack`, lowers the energy enough.

    Returns the chains, the rise of their energies, and the share of each step, which may be 0.
    """
    xp, pending = chains.space.xp, np.isfinite(step.gain)
    rises, shares = np.zeros((2, len(chains)))
    for halvings in range(_MOST_HALVINGS):
        if not pending.any():
            break
        share, part = 0.5**halvings, chains.take(pending)
        i = part.inner
        move = step.move[np.flatnonzero(pending[chains.owner[chains.inner]])]
        space, theta = part.space.take(i), xp.exact(part.theta[i] + move * share)
        good = part.each(np.logical_and, space.inside(theta), i)
        if not good.any():
            continue
        trial = part.with_nodes(i, theta, xp.exact(space.eta(theta)))
        rise = part.rise(trial)
        if (push > 0).any():
            rise = rise + push[pending] * barrier_rise(part, trial)
        if chains.alpha:
            change = space.distortion(xp.whitener(space.metric(part.theta[i])), space.metric(theta))
            good &= np.isfinite(rise) & (part.each(np.maximum, change, i) < _TRUSTED)
        else:
            # A tenth of the fall that the slope promises; the full Newton step gives a half.
            good &= np.isfinite(rise) & (rise <= (slack - share * step.gain / 10)[pending])
        if good.any():
            accepted = np.zeros_like(pending)
            accepted[pending] = good
            chains = chains.with_chains(accepted, trial.take(good))
            rises[accepted], shares[accepted], pending = rise[good], share, pending & ~accepted
    return chains, rises, shares
