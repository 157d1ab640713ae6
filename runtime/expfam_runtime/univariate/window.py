"""The entropy of counts whose mass lies in a short window, by a plain sum."""

from typing import TYPE_CHECKING

import numpy as np

from expfam_runtime.numerics.arithmetic import Array
from expfam_runtime.parallel.blocks import BLOCK_ELEMENTS
from expfam_runtime.univariate.line import ends, scalar_support

if TYPE_CHECKING:
    from expfam_runtime.distribution import Distribution

# Half-widths in standard deviations. The first holds a bell, and the last a geometric tail.
_REACHES = (12, 48)
# At a deviation near 0 the mass falls quickly, and this many more counts hold it.
_SPARE = 24
# The general route's sums are good to about 1e-13, and this one must show that it is as good.
_MISSING_MASS, _LAST_TERM = 1e-13, 1e-18


@np.errstate(all="ignore")
def window_entropy(member: "Distribution") -> Array | None:
    """Return -E[log p] for one member with closed moments; None if no window holds its mass."""
    law = member.definition
    if member.batch_shape or not law.support.integer or None in (law.mean, law.variance):
        return None
    lower, upper = ends(scalar_support(member, "entropy"), member.context)
    mean, deviation = float(member.mean), np.sqrt(member.variance)
    for reach in _REACHES:
        half = reach * deviation + _SPARE
        if not (2 * half < BLOCK_ELEMENTS and abs(mean) < 2**52):
            return None
        first, last = max(lower, np.floor(mean - half)), min(upper, np.ceil(mean + half))
        log_p = member.logpdf(np.arange(first, last + 1))
        mass = np.exp(log_p)
        terms = np.where(mass > 0, mass * -log_p, 0)
        entropy: Array = terms.sum()
        cut = max(terms[0] * (first > lower), terms[-1] * (last < upper))
        if abs(mass.sum() - 1) < _MISSING_MASS and cut < _LAST_TERM * entropy:
            return entropy
    return None
