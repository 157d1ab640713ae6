"""Comparing values of the bounded arithmetics with mpmath."""

from contextlib import contextmanager

import mpmath
import numpy as np

from expfam_runtime.arithmetic import BALLS, DOUBLED, arbitrary, trapping

BOUNDED = ("balls", "doubled", "arb")


@contextmanager
def arithmetic(name):
    """Enter one of the bounded arithmetics, with mpmath far more precise than any of them."""
    with mpmath.workprec(300):
        if name == "arb":
            with arbitrary(160) as xp:
                yield xp
        else:
            with trapping():
                yield {"balls": BALLS, "doubled": DOUBLED}[name]


def precise(array):
    """Return an object array of mpmath numbers equal to the floats."""
    with np.errstate(all="ignore"):
        return np.frompyfunc(mpmath.mpf, 1, 1)(np.asarray(array, float))


def errors(value, truth):
    """Return each entry's actual error and its claimed bound, as floats."""
    high, low, radius = value.expansion()
    with np.errstate(all="ignore"):
        actual = np.asarray(abs(precise(high) + precise(low) - truth), float)
    return actual, np.broadcast_to(radius, actual.shape)


def assert_encloses(value, truth, *, within=None, scale=None):
    """Check that the bound holds, and that it is at most `within` times the scale of the truth."""
    actual, bound = errors(value, truth)
    with np.errstate(all="ignore"):
        assert (actual <= bound).all(), f"error {np.nanmax(actual / bound):.3g} times the bound"
        if within is not None:
            size = np.asarray(abs(truth), float) if scale is None else scale
            assert (bound <= within * size + 1e-300).all(), f"bound {np.nanmax(bound / size):.3g}"


def log_uniform(rng, low, high, size):
    """Draw numbers between 10**low and 10**high."""
    return 10.0 ** rng.uniform(low, high, size)
