"""F as the integral or sum of exp(<t, theta> + k) over a support, in any arithmetic.

A `Measure` states t, k and the support. Its `lattice` holds nodes that do not depend on theta, the
`search` picks those that a theta needs, `integral` adds them up, and `dual` inverts the means by
`newton`.
"""

from expfam_runtime.integration.dual import natural_from_means
from expfam_runtime.integration.integral import Integral, weighted_nodes
from expfam_runtime.integration.measure import Measure

__all__ = ["Integral", "Measure", "natural_from_means", "weighted_nodes"]
