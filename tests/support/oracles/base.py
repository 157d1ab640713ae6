"""What the oracles share: the base class, exact inputs, a root finder and two expectations."""

import mpmath as mp
import numpy as np

ORACLES = {}


class NoEstimate(ArithmeticError):
    """The likelihood of these data has no maximum in the family."""


class Oracle:
    """One member, with its parameters as attributes.

    A subclass gives `logpdf(x)`, `kl(q)`, `entropy()` and `fit(xs)`, the last on an instance that
    holds only the fixed parameters. It is listed in ORACLES unless its name starts with "_".
    """

    def __init__(self, **parameters):
        vars(self).update(parameters)

    def __init_subclass__(cls):
        if not cls.__name__.startswith("_"):
            ORACLES[cls.__name__] = cls


def exact(value):
    """A number as an mpf, or an array as an object array of them."""
    return np.frompyfunc(mp.mpf, 1, 1)(np.asarray(value).astype(object))


def each(function, values):
    """A function of every entry."""
    return np.frompyfunc(function, 1, 1)(values)


def average(rows):
    """The mean along the first axis."""
    return sum(rows) / len(rows)


def spread(xs):
    """The variance of data about their mean, which must not be 0."""
    if np.any(np.all(xs == xs[0], axis=0)):
        raise NoEstimate
    return average((xs - average(xs)) ** 2)


def xlogy(x, y):
    """x log y, and 0 at x = 0."""
    return x * mp.log(y) if x else mp.mpf(0)


def relative_entropy(p, q):
    """p log(p/q), with its limits at 0."""
    return xlogy(p, p) - xlogy(p, q)


def root(function, low, high):
    """The root of a monotone function between two bounds, by bisection and then secants."""
    low, high = mp.mpf(low), mp.mpf(high)
    rising = function(high) > 0
    if (function(low) > 0) == rising:
        raise NoEstimate
    while high - low > 0.01:
        middle = (low + high) / 2
        low, high = (low, middle) if (function(middle) > 0) == rising else (middle, high)
    found = mp.findroot(function, (low, high), tol=1e-45, verify=False)
    assert low - 1e-30 <= found <= high + 1e-30
    return found


def positive_root(function, low=1e-40, high=1e40):
    """A root that may have any order of magnitude."""
    return mp.exp(root(lambda u: function(mp.exp(u)), mp.log(low), mp.log(high)))


def frullani(function, size, decay=1):
    """The integral of function(t)/t over t > 0.

    The function is O(size^2 t) at 0, O(exp(-decay t)) at infinity and analytic for Re t > 0. So
    the trapezoid rule in log t with step 1/7 is off by exp(-7 pi^2) = 1e-30, as are its tails.
    """
    first, last = -70 - 2 * mp.log(1 + size), mp.log(80 / min(mp.mpf(decay), 1))
    return mp.fsum(function(mp.exp(u)) for u in mp.arange(first, last, mp.mpf(1) / 7)) / 7


def mean_log_rising(a, mean, size, generating):
    """E[lgamma(a + X) - lgamma(a)] for a count X, by Malmstén's integral.

    `generating(w)` is E[(1 - w)^X], and `size` is about as large as X gets.
    """

    def integrand(t):
        decayed = mp.exp(-t)
        return mean * decayed - mp.exp(-a * t) * (1 - generating(1 - decayed)) / (1 - decayed)

    return frullani(integrand, size + a, a)
