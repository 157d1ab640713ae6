"""Families in which a power of x has a gamma distribution."""

import mpmath as mp

from .base import Oracle, average, each, positive_root, spread, xlogy


def fit_gamma(ys):
    """The shape and the scale. For s = log a - digamma(a), the shape a lies in (1/2s, 1/s)."""
    spread(ys)
    gap = mp.log(average(ys)) - average(each(mp.log, ys))
    shape = positive_root(lambda a: mp.log(a) - mp.digamma(a) - gap, 1 / (4 * gap), 2 / gap)
    return shape, average(ys) / shape


class _Stacy(Oracle):
    """Stacy's generalised gamma: `stacy()` is (c, a, s), where x^c has shape a and scale s."""

    def logpdf(self, x):
        c, a, s = map(mp.mpf, self.stacy())
        if x == 0 and c < 0:
            return -mp.inf
        return mp.log(abs(c)) + xlogy(a * c - 1, x) - x**c / s - mp.loggamma(a) - a * mp.log(s)

    def kl(self, q):
        (_, a, s), (_, b, u) = map(mp.mpf, self.stacy()), map(mp.mpf, q.stacy())
        shapes = (a - b) * mp.digamma(a) - mp.loggamma(a) + mp.loggamma(b)
        return shapes + b * mp.log(u / s) + a * (s / u - 1)

    def entropy(self):
        c, a, s = map(mp.mpf, self.stacy())
        return a + mp.loggamma(a) + (1 / c - a) * mp.digamma(a) + mp.log(s) / c - mp.log(abs(c))


class Gamma(_Stacy):
    def stacy(self):
        return 1, self.shape, self.scale

    def fit(self, xs):
        shape, scale = fit_gamma(xs)
        return {"shape": shape, "scale": scale}


class InverseGamma(_Stacy):
    def stacy(self):
        return -1, self.shape, 1 / self.scale

    def fit(self, xs):
        shape, scale = fit_gamma(1 / xs)
        return {"shape": shape, "scale": 1 / scale}


class Nakagami(_Stacy):
    def stacy(self):
        return 2, self.shape, self.spread / self.shape

    def fit(self, xs):
        return {"shape": fit_gamma(xs**2)[0], "spread": average(xs**2)}


class Exponential(_Stacy):
    def stacy(self):
        return 1, 1, 1 / self.rate

    def fit(self, xs):
        return {"rate": 1 / average(xs)}


class ChiSquared(_Stacy):
    power = 1

    def stacy(self):
        return self.power, self.df / 2, 2

    def fit(self, xs):
        target = average(each(mp.log, xs**self.power / 2))
        return {"df": 2 * positive_root(lambda a: mp.digamma(a) - target)}


class Chi(ChiSquared):
    power = 2


class HalfNormal(_Stacy):
    dimension = 1

    def stacy(self):
        return 2, self.dimension / 2, 2 * self.scale**2

    def fit(self, xs):
        return {"scale": mp.sqrt(average(xs**2) / self.dimension)}


class Rayleigh(HalfNormal):
    dimension = 2


class Maxwell(HalfNormal):
    dimension = 3


class Levy(_Stacy):
    def stacy(self):
        return -1, 0.5, 2 / self.scale

    def fit(self, xs):
        return {"scale": 1 / average(1 / xs)}


class Weibull(_Stacy):
    def stacy(self):
        return self.shape, 1, self.scale**self.shape

    def fit(self, xs):
        return {"scale": average(xs**self.shape) ** (1 / self.shape)}
