"""Polynomial interpolation at the Gauss-Lobatto nodes of [-1, 1], which include both ends."""

from functools import cache
from typing import NamedTuple

import numpy as np

from expfam_runtime.numerics.arithmetic import Array

# Enough for exp(4.5 t), which varies by a factor exp(9), to be interpolated to rounding.
ORDER = 25


class Rule(NamedTuple):
    """The nodes, and matrices that multiply a row of values at them from the right."""

    nodes: Array
    weights: Array
    series: Array  # gives Chebyshev coefficients
    antiderivative: Array  # gives those of the integral from -1
    derivative: Array  # gives values at the nodes


@cache
def rule() -> Rule:
    """Return the rule of `ORDER` nodes."""
    from numpy.polynomial import chebyshev
    from scipy.special import roots_jacobi

    nodes = np.concatenate([[-1], roots_jacobi(ORDER - 2, 1, 1)[0], [1]])
    series = np.linalg.inv(chebyshev.chebvander(nodes, ORDER - 1))
    antiderivative = chebyshev.chebint(series, lbnd=-1).astype(np.float64)
    derivative = chebyshev.chebval(nodes, chebyshev.chebder(series))
    return Rule(nodes, antiderivative.sum(axis=0), series.T, antiderivative.T, derivative)
