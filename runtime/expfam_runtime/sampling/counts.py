"""Integer draws, at counts where NumPy's own methods lose accuracy or refuse.

Each function takes the generator and the shape of the result, then NumPy's own arguments. Results
are int64 where they fit, and float64 beyond that.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from expfam_runtime.arithmetic.interface import Array, Shape
from expfam_runtime.sampling.rejection import accepted

# NumPy's acceptance tests subtract terms of size rate*log(rate), or n, so they err by about 2e-6
# at these limits and in proportion beyond them: at a rate of 1e16 the variance is 40% too large.
_LARGEST_RATE = 1e9
_MOST_TRIALS = 1e10
# The distribution function of `_nearly_normal` errs by less than 0.1/variance.
_NORMAL_VARIANCE = 1e5
# NumPy finds the probability left for later cells by subtraction, which misplaces n*1e-16 counts.
_MOST_SUBTRACTED = 1e6
_INT64_END = 2.0**63


def as_integers(counts: NDArray[Any]) -> NDArray[Any]:
    """Convert whole numbers to int64 if all of them fit."""
    if counts.dtype.kind == "f" and not np.all(np.abs(counts) < _INT64_END):
        return counts
    return counts.astype(np.int64, copy=False)


def _nearly_normal(rng: Generator, shape: Shape, mean: Array, variance: Array, skew: Any) -> Array:
    """Draw by the Cornish-Fisher expansion; `skew` is the third cumulant over the second."""
    z = rng.standard_normal(shape)
    return np.asarray(np.rint(mean + (np.sqrt(variance) * z + skew * (z * z - 1) / 6)))


def poisson(rng: Generator, shape: Shape, rate: Any = 1.0) -> NDArray[Any]:
    """Draw the number of events at any rate."""
    rate = np.asarray(rate, dtype=np.float64)
    large = rate > _LARGEST_RATE
    if not large.any():
        return rng.poisson(rate, shape)
    few = rng.poisson(np.where(large, 0, rate), shape)
    return as_integers(np.where(large, _nearly_normal(rng, shape, rate, rate, 1), few))


def binomial(rng: Generator, shape: Shape, n: Any, p: Any) -> NDArray[Any]:
    """Draw the number of successes in any number of trials."""
    n = np.asarray(n)
    large = n > _MOST_TRIALS
    if not large.any():
        return rng.binomial(n.astype(np.int64, copy=False), p, shape)
    few = rng.binomial(np.where(large, 0, n).astype(np.int64), p, shape)
    rare = np.minimum(p, 1 - p)
    mean = n * rare
    variance = mean * (1 - rare)
    # Below that variance rare < 1e-5, which bounds the distance to the law of rare events.
    rarer = np.where(
        variance > _NORMAL_VARIANCE,
        _nearly_normal(rng, shape, mean, variance, 1 - 2 * rare),
        poisson(rng, shape, mean),
    )
    rarer = as_integers(rarer)
    return as_integers(np.where(large, np.where(p > 0.5, as_integers(n) - rarer, rarer), few))


def negative_binomial(rng: Generator, shape: Shape, n: Any, p: Any) -> NDArray[Any]:
    """Draw the number of failures before the n-th success, as events at a random rate."""
    odds = (1 - p) / p
    # A standard gamma draw exceeds 2n + 80 with probability below exp(-40).
    if np.all((2 * n + 80) * odds < _LARGEST_RATE):
        return rng.negative_binomial(n, p, shape)
    return poisson(rng, shape, rng.standard_gamma(n, shape) * odds)


def geometric(rng: Generator, shape: Shape, p: Any) -> NDArray[Any]:
    """Draw the number of trials up to the first success, which NumPy caps at 2**63."""
    if np.all(p * _INT64_END > 50):  # the cap is then met with probability below exp(-50)
        return rng.geometric(p, shape)
    return as_integers(np.asarray(np.floor(-rng.standard_exponential(shape) / np.log1p(-p)) + 1))


def zipf(rng: Generator, shape: Shape, a: Any) -> NDArray[Any]:
    """Draw from the power law k**-a, whose tail NumPy cuts off at 2**63."""
    if np.all(a > 1.7):  # the tail then holds less than 1e-13
        return rng.zipf(a, shape)

    def propose(excess: Array) -> tuple[Array, Any]:
        # The proposal's mass at k is k**-excess - (k + 1)**-excess, and fits worst at k = 1.
        k = np.floor(np.exp(rng.standard_exponential(excess.shape) / excess))
        k = np.minimum(k, np.finfo(np.float64).max)
        ratio = np.expm1(-excess * np.log(2)) / (k * np.expm1(-excess * np.log1p(1 / k)))
        return k, rng.random(excess.shape) <= ratio

    return as_integers(accepted(propose, shape, a - 1))


def hypergeometric(rng: Generator, shape: Shape, *sizes: Any) -> NDArray[Any]:
    """Draw without replacement; NumPy wants the three sizes as integers."""
    good, bad, taken = (np.asarray(size).astype(np.int64) for size in sizes)
    return rng.hypergeometric(good, bad, taken, shape)


def counts(rng: Generator, shape: Shape, n: Any, p: Array) -> NDArray[Any]:
    """Share `n` trials among cells with probabilities `p`."""
    n = as_integers(np.asarray(n))
    if np.all(n <= _MOST_SUBTRACTED):
        return rng.multinomial(n, p / p.sum(axis=-1, keepdims=True), shape)
    from_here = np.cumsum(p[..., ::-1], axis=-1)[..., ::-1]
    left = np.broadcast_to(n, shape)
    cells = []
    for i in range(p.shape[-1] - 1):
        here, later = p[..., i], from_here[..., i + 1]
        # Drawing the rarer side keeps its probability to full relative accuracy.
        rare = np.minimum(here, later) / np.where(here > 0, from_here[..., i], 1)
        rarer = binomial(rng, shape, left, rare)
        cells.append(np.where(here > later, left - rarer, rarer))
        left = np.where(here > later, rarer, left - rarer)
    return np.stack([*cells, left], axis=-1)
