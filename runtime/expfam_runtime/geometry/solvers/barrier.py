"""A logarithmic barrier that keeps chains off the edge of the natural domain.

Most edges are infinitely far away. One that is not may be in the way of a geodesic, and the
shortest path then runs along it. Its length is the limit as the barrier's weight goes to 0.
"""

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.geometry.solvers.chains import Chains

# The step of a difference quotient, as a length. The arithmetic must have twice these digits.
_STEP = 2.0**-100


def _shares(chains: Chains) -> Array:
    return (chains.width(chains.inner - 1) + chains.width(chains.inner)) / 2


def barrier_rise(chains: Chains, other: Chains) -> Array:
    """How much the mean over each chain of minus the logarithms of the margins grows."""
    i = chains.inner
    space = chains.space.take(i)
    fall = space.log_margins(chains.theta[i]) - space.log_margins(other.theta[i])
    return np.asarray(chains.each(np.add, space.xp.midpoint(fall).sum(axis=1) * _shares(chains), i))


def barrier_terms(chains: Chains, whitener: Value) -> tuple[Array, Array]:
    """Minus the whitened gradient of that mean at each inner node, and its Hessian's main part."""
    space, theta = chains.space.take(chains.inner), chains.theta[chains.inner]
    here, shares = space.log_margins(theta), _shares(chains)[:, None]
    changes = [
        space.xp.midpoint(space.log_margins(theta + whitener[:, j] * _STEP) - here)
        for j in range(theta.shape[1])
    ]
    slopes = np.stack(changes, axis=1) / _STEP
    return slopes.sum(axis=2) * shares, slopes @ slopes.swapaxes(1, 2) * shares[:, :, None]
