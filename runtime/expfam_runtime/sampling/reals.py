"""Real draws that stay right at tiny shapes and extreme ratios.

Each function takes the generator and the shape of the result, then the distribution's arguments.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from expfam_runtime.arithmetic.interface import Array, Shape

# A standard gamma draw underflows with probability about 1e-308**shape: 1e-31 at this shape.
SMALL_SHAPE = 0.1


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


def standard_t(rng: Generator, shape: Shape, df: Any) -> Array:
    """Draw Student's ratio, whose denominator underflows long before the ratio overflows."""
    if np.all(df >= 2 * SMALL_SHAPE):
        return rng.standard_t(df, shape)
    spread = np.exp((np.log(df / 2) - log_gamma(rng, shape, df / 2)) / 2)
    return np.asarray(rng.standard_normal(shape) * spread)


def wald(rng: Generator, shape: Shape, mean: Any, scale: Any) -> Array:
    """Draw a first passage time, by the two roots of Michael, Schucany and Haas (1976)."""
    # NumPy's root errs by 1e-16*(mean/scale)**2, and it multiplies the two, which may overflow.
    if np.all((mean < 1e3 * scale) & (mean > 1e-100) & (scale < 1e100)):
        return rng.wald(mean, scale, shape)
    # The roots are mean/ratio**2 and mean*ratio**2.
    half = np.abs(rng.standard_normal(shape)) * (np.sqrt(mean) / np.sqrt(scale) / 2)
    ratio = half + np.hypot(half, 1)
    greater = rng.random(shape) * (1 + ratio * ratio) < 1
    return np.asarray(np.where(greater, mean * ratio * ratio, mean / ratio / ratio))
