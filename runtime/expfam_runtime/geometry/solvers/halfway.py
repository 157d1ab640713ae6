"""First guesses for a node between two others."""

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.geometry.solvers.space import Space

# The share of the way has the logit sinh(x). These x cover the floats, and the bisections leave a
# logit of 300 right to within 1.
_WIDEST, _BISECTIONS = 7.25, 12


def middle(first: Value, second: Value) -> Value:
    """A theta just off the middle, where symmetric ends would put any removable singularity."""
    return first + (second - first) * (0.5 + 2.0**-14)


def balanced(space: Space, thetas: tuple[Value, Value], etas: tuple[Value, Value]) -> Value:
    """The theta on each segment that has the same Jeffreys divergence to both ends.

    Where scales differ by many decades the middle is almost at one end, and Newton's method would
    take a step for each factor of 2.
    """
    xp, (first, second) = space.xp, thetas

    def at(x: Array) -> Value:
        share = 1 / (1 + np.exp(np.sinh(abs(x))))[:, None]
        # From the nearer end, whose digits would otherwise be lost.
        near, far = (xp.where(x[:, None] < 0, a, b) for a, b in (thetas, thetas[::-1]))
        return xp.exact(near + (far - near) * share)

    x = np.full(first.shape[0], 2.0**-12)
    for level in range(1, _BISECTIONS + 1):
        theta = at(x)
        eta = space.eta(theta)
        excess = xp.inner(theta - first, eta - etas[0]) - xp.inner(second - theta, etas[1] - eta)
        x = x + np.where(xp.midpoint(xp.sign(excess)) > 0, -_WIDEST, _WIDEST) / 2**level
    return at(x)
