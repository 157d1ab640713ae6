"""Amari's alpha-divergences, which are functions of Rényi's."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array
from expfam_runtime.divergences.renyi import renyi_of
from expfam_runtime.family import Family
from expfam_runtime.information.arguments import checked
from expfam_runtime.information.pairs import pair_of


def alpha_divergence(p: Family, q: Family, alpha: ArrayLike) -> Array:
    """Amari's alpha-divergence, which induces the alpha-connection.

    Parameters
    ----------
    p, q : Family
        Members of one family, or batches that broadcast.
    alpha : array_like
        Any finite numbers. -1 gives KL(p || q), 1 gives KL(q || p), 0 four times the squared
        Hellinger distance, and -3 half of Pearson's divergence. Changing its sign swaps p and q.

    Returns
    -------
    ndarray
        4 / (1 - alpha**2) times 1 less the integral of p**((1 - alpha)/2) q**((1 + alpha)/2). It
        may be inf where abs(alpha) >= 1.

    Examples
    --------
    >>> print(ef.alpha_divergence(ef.Poisson(rate=1), ef.Poisson(rate=4), [-1, 0, 1]).round(4))
    [1.6137 1.5739 2.5452]
    """
    first, second = pair_of(p, q)
    alpha = checked(alpha, "alpha", np.broadcast_shapes(p.batch_shape, q.batch_shape))
    order, excess, swapped = (abs(alpha) + 1) / 2, (abs(alpha) - 1) / 2, alpha > 0
    renyi = renyi_of(*((second, first) if swapped.all() else (first, second)), order)
    if swapped.any() and not swapped.all():
        renyi = np.where(swapped, renyi_of(second, first, order), renyi)
    with np.errstate(all="ignore"):
        exponent = excess * renyi
        # Below the unit roundoff expm1 is the identity, and the product might underflow.
        linear = (excess == 0) | (abs(exponent) < 2.0**-53)
        return (np.where(linear, renyi, np.expm1(exponent) / excess) / order)[()]
