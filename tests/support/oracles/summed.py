"""Families whose normalizer has no closed form, as plain sums over points or over an even grid."""

from functools import cached_property
from itertools import product

import mpmath as mp
import numpy as np

from .base import NoEstimate, Oracle, average, each, exact

# Terms this many nats below the greatest are dropped, which leaves 56 digits.
_DEPTH = 130


def _grid(exponent, points):
    """An even grid over the mass, so fine that the trapezoid rule has about 50 digits."""
    heights = exponent(points)
    bend = np.abs(np.gradient(np.gradient(heights, points), points))
    held, bulk = (heights > heights.max() - depth for depth in (_DEPTH + 5, 5))
    assert not held[[0, -1]].any()
    step = min(0.4 / np.sqrt(bend[bulk].max()), 0.7 / np.sqrt(bend[held].max()))
    first, last = points[held][[0, -1]] / step
    places = np.arange(np.floor(first), last + 1)
    places = places[exponent(places * step) > heights.max() - _DEPTH]
    return exact(places) * step, mp.mpf(step)


def _newton(t, weights, theta, eta, solve, exp):
    """The step towards the theta whose mean of t is eta, and its squared length in deviations."""
    exponents = t @ theta
    shares = exp(exponents - exponents.max()) * weights
    shares = shares / shares.sum()
    mean = shares @ t
    step = solve(((t - mean).T * shares) @ (t - mean), eta - mean)
    return step, step @ (eta - mean)


def _solve(matrix, right):
    return np.array(list(mp.lu_solve(matrix.tolist(), right.tolist())))


class _Summed(Oracle):
    """A subclass gives `t(x)`, `theta`, `source(theta)`, `nodes()` and a `window(xs)` for a fit."""

    @cached_property
    def table(self):
        points, weights = self.nodes()
        return np.array([self.t(x) for x in points]), weights

    @cached_property
    def moments(self):
        t, weights = self.table
        terms = each(mp.exp, t @ np.array(self.theta)) * weights
        return mp.log(terms.sum()), terms @ t / terms.sum()

    def logpdf(self, x):
        return np.dot(self.t(x), self.theta) - self.moments[0]

    def kl(self, q):
        return q.moments[0] - self.moments[0] - np.subtract(q.theta, self.theta) @ self.moments[1]

    def entropy(self):
        return self.moments[0] - self.moments[1] @ np.array(self.theta)

    def fit(self, xs):
        """Damped steps in floats on a window about the data, then whole ones on the support."""
        eta = average(np.array([self.t(x) for x in xs]))
        points, weights = self.window(xs.astype(float))
        t = np.array([self.t(x) for x in exact(points)], dtype=float)
        theta = np.zeros(len(eta))
        with np.errstate(all="ignore"):
            for _ in range(300):
                try:
                    step, length = _newton(
                        t, weights, theta, eta.astype(float), np.linalg.solve, np.exp
                    )
                except np.linalg.LinAlgError:
                    raise NoEstimate from None
                theta += step / max(
                    1, np.abs((t - eta.astype(float)) @ step).max() / 20, np.sqrt(abs(length))
                )
                if length < 1e-14:
                    break
        if not 0 <= length < 1e-14 or np.ptp(t @ step) > 1e-3:
            raise NoEstimate
        theta = exact(theta)
        t, weights = type(self)(**self.source(theta)).table
        for _ in range(3):
            step, length = _newton(t, weights, theta, eta, _solve, lambda u: each(mp.exp, u))
            theta = theta + step
            if length > 1e-8:  # The window cut off mass that matters.
                raise NoEstimate
        return self.source(theta)


def _positive(value):
    if value <= 0:
        raise NoEstimate
    return value


class Quartic(_Summed):
    theta = property(lambda self: (self.a, self.b, self.c, -self.q))

    def t(self, x):
        return x, x**2, x**3, x**4

    def source(self, theta):
        return {"a": theta[0], "b": theta[1], "c": theta[2], "q": _positive(-theta[3])}

    def nodes(self):
        polynomial = np.polynomial.Polynomial([0, *map(float, self.theta)])
        reach = np.abs((polynomial + 2 * _DEPTH).roots()).max()
        return _grid(polynomial, np.linspace(-reach, reach, 4001))

    def window(self, xs):
        return xs.mean() + xs.std() * np.linspace(-7, 7, 281), 1


class GeneralizedInverseGaussian(_Summed):
    theta = property(lambda self: (self.p - 1, -self.a / 2, -self.b / 2))

    def t(self, x):
        return mp.log(x), x, 1 / x

    def logpdf(self, x):
        return super().logpdf(x) if x else mp.ninf

    def source(self, theta):
        return {"p": theta[0] + 1, "a": _positive(-2 * theta[1]), "b": _positive(-2 * theta[2])}

    def nodes(self):
        p, a, b = map(float, (self.p, self.a, self.b))
        logs = np.log(b / a) / 2 + np.linspace(-30, 30, 12001)
        logs, step = _grid(lambda y: p * y - (a * np.exp(y) + b * np.exp(-y)) / 2, logs)
        x = each(mp.exp, logs)
        return x, x * step

    def window(self, xs):
        x = np.exp(np.log(xs).mean() + np.log(xs).std() * np.linspace(-5, 5, 201))
        return x, x


class ConwayMaxwellPoisson(_Summed):
    theta = property(lambda self: (mp.log(self.rate), -self.dispersion))

    def t(self, x):
        return x, mp.loggamma(x + 1)

    def source(self, theta):
        return {"rate": mp.exp(theta[0]), "dispersion": _positive(-theta[1])}

    def nodes(self):
        x = np.arange(20_000)
        heights = np.cumsum(np.log(float(self.rate)) - float(self.dispersion) * np.log1p(x))
        held = np.flatnonzero(np.r_[0, heights] > max(heights.max(), 0) - _DEPTH)
        return exact(np.arange(held[0], held[-1] + 4)), 1

    def window(self, xs):
        return np.arange(max(xs.min() - 4 * np.ptp(xs), 0), xs.max() + 8 * np.ptp(xs) + 9), 1


class Ising(_Summed):
    theta = property(lambda self: (self.coupling, self.field))

    def t(self, x):
        spins = [2 * int(site) - 1 for site in x]
        bonds = sum(spins[i - 1] * spins[i] for i in range(8))
        return mp.mpf(bonds), mp.mpf(sum(spins))

    def source(self, theta):
        return {"coupling": theta[0], "field": theta[1]}

    def nodes(self):
        return self.window(None)

    def window(self, xs):
        return np.array(list(product((0, 1), repeat=8))), 1
