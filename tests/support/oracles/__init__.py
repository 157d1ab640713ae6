"""Textbook formulas for every family, in mpmath, with nothing taken from the cards.

The functions here take float64 inputs as exact, work at `DIGITS` digits and return float64.
"""

import mpmath as mp
import numpy as np

from . import (  # noqa: F401  (they fill ORACLES)
    compound,
    continuous,
    counts,
    gamma_like,
    structured,
    summed,
    tensors,
)
from .base import ORACLES, NoEstimate, exact

__all__ = ["ORACLES", "NoEstimate", "entropy", "fit", "kl", "logpdf", "relative_error"]

# The worst cancellation in the sweep costs about 70 digits: a divergence of 1e-32 times a rate of
# 1e-30, out of terms of order 100.
DIGITS = 130


@np.errstate(over="ignore")
def _rounded(value):
    return np.array(value, dtype=object).astype(float)[()]


def _member(name, parameters):
    return ORACLES[name](**{key: exact(value) for key, value in parameters.items()})


def logpdf(name, parameters, x):
    """The log density at one point of the support."""
    with mp.workdps(DIGITS):
        return _rounded(_member(name, parameters).logpdf(exact(x)))


def kl(name, p, q):
    """KL(p || q), for two dictionaries of parameters."""
    if all(np.array_equal(p[key], q[key]) for key in p):
        return 0.0
    with mp.workdps(DIGITS):
        return _rounded(_member(name, p).kl(_member(name, q)))


def entropy(name, parameters):
    """The entropy in nats."""
    with mp.workdps(DIGITS):
        return _rounded(_member(name, parameters).entropy())


def fit(name, data, **fixed):
    """The maximum likelihood estimate, by parameter name; `NoEstimate` if there is none."""
    with mp.workdps(DIGITS):
        try:
            estimate = _member(name, fixed).fit(exact(data))
        except ZeroDivisionError:
            raise NoEstimate from None
        return {key: _rounded(value) for key, value in estimate.items()}


def relative_error(got, expected):
    """The largest relative error of any entry; absolute at 0, and infinite for a NaN."""
    got, expected = np.asarray(got, float), np.asarray(expected, float)
    if got.shape != expected.shape:
        return np.inf
    # A subnormal number has no relative precision to ask for.
    size = np.where(expected == 0, 1, np.maximum(np.abs(expected), np.finfo(float).tiny))
    with np.errstate(all="ignore"):
        error = np.where(got == expected, 0, np.abs(got - expected) / size)
    return float(np.where(np.isnan(error), np.inf, error).max())
