"""Real draws that stay right at tiny shapes and extreme ratios.

Each function takes the generator and the shape of the result, then the distribution's arguments.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from expfam_runtime.numerics.arithmetic import Array, Shape

# A standard gamma draw underflows with probability about 1e-308**shape: 1e-31 at this shape.
SMALL_SHAPE = 0.1
# NumPy's root of the quadratic in `wald` has a relative error of about 1e-16*(mean/scale)**2.
_LARGEST_RATIO = 1e3


def log_gamma(rng: Generator, shape: Shape, a: Any) -> Array:
    """Draw the logarithm of a standard gamma variable, even where the variable underflows."""
    if np.all(a >= SMALL_SHAPE):
        draws = rng.standard_gamma(a, shape)
        return np.log(draws, out=draws)
    # G(a) has the law of G(a + 1) * U**(1/a).
    return np.asarray(
        np.log(rng.standard_gamma(a + 1, shape)) - rng.standard_exponential(shape) / a
    )


def gamma(rng: Generator, shape: Shape, a: Any, scale: Any = 1.0) -> Array:
    """Draw a scaled gamma variable, which may be representable where the standard one is not."""
    if np.all((a >= SMALL_SHAPE) | (scale <= 1)):
        return rng.gamma(a, scale, shape)
    return np.asarray(np.exp(log_gamma(rng, shape, a) + np.log(scale)))


def wald(rng: Generator, shape: Shape, mean: Any, scale: Any) -> Array:
    """Draw a first passage time, by the two roots of Michael, Schucany and Haas (1976)."""
    # NumPy squares the mean, so that has to be far from overflow and underflow too.
    if np.all((mean < _LARGEST_RATIO * scale) & (mean > 1e-100) & (mean < 1e100)):
        return rng.wald(mean, scale, shape)
    w = rng.standard_normal(shape) ** 2 * (mean / scale / 2)
    root = 1 + w + np.sqrt(w) * np.sqrt(2 + w)
    draws: Array = np.where(rng.random(shape) * (1 + root) < 1, mean * root, mean / root)
    return draws
