"""Families with an atom, and others that follow from a simpler one."""

import mpmath as mp
import numpy as np

from .base import NoEstimate, Oracle, average, each, relative_entropy, root, spread, xlogy
from .continuous import CenteredLaplace, LogNormal, Normal, TruncatedNormal, _Mapped
from .counts import Poisson, ZeroTruncatedPoisson
from .gamma_like import Gamma


class _Hurdle(Oracle):
    """0 with probability `p`, and otherwise a draw from `rest()`."""

    def logpdf(self, x):
        return mp.log1p(-self.p) + self.rest().logpdf(x) if x else mp.log(self.p)

    def kl(self, q):
        hurdle = relative_entropy(self.p, q.p) + relative_entropy(1 - self.p, 1 - q.p)
        return hurdle + (1 - self.p) * self.rest().kl(q.rest())

    def entropy(self):
        p = self.p
        return (1 - p) * (self.rest().entropy() - mp.log1p(-p)) - xlogy(p, p)

    def fit(self, xs):
        if not len(positive := xs[xs > 0]):
            raise NoEstimate
        return {"p": 1 - mp.mpf(len(positive)) / len(xs), **self.kind().fit(positive)}


class HurdleGamma(_Hurdle):
    kind = Gamma

    def rest(self):
        return Gamma(shape=self.shape, scale=self.scale)


class RectifiedNormal(_Hurdle):
    kind = TruncatedNormal

    def rest(self):
        return TruncatedNormal(location=self.location, squared_scale=self.squared_scale)


class ZeroInflatedPoisson(_Hurdle):
    kind = ZeroTruncatedPoisson
    p = property(lambda self: self.inflation + (1 - self.inflation) * mp.exp(-self.rate))

    def rest(self):
        return ZeroTruncatedPoisson(rate=self.rate)

    def fit(self, xs):
        p, rate = super().fit(xs).values()
        if not (p and rate):
            raise NoEstimate
        return {"rate": rate, "inflation": (mp.exp(-rate) - p) / mp.expm1(-rate)}


class Borel(Oracle):
    def logpdf(self, x):
        return xlogy(x - 1, self.offspring * x) - self.offspring * x - mp.loggamma(x + 1)

    def kl(self, q):
        return Poisson(rate=self.offspring).kl(Poisson(rate=q.offspring)) / (1 - self.offspring)

    def sum_from(self, first, factor):
        """The sum of mass * factor(log mass): 400 terms, and the rest by Euler and Maclaurin."""

        def term(x):
            return mp.exp(log_mass := self.logpdf(x)) * factor(log_mass)

        decay, start = self.offspring - 1 - mp.log(self.offspring), first + mp.mpf(399.5)
        total = mp.fsum(term(first + n) for n in range(400))
        a, b, c, d = (term(start + step) for step in (-1.5, -0.5, 0.5, 1.5))
        total += (c - b) / 24 - 17 * (d - 3 * c + 3 * b - a) / 5760
        nodes, weights = np.polynomial.legendre.leggauss(12)
        while (start - first) * decay < 60:
            half = min(start, 3 / decay) / 2
            total += half * mp.fdot(weights, [term(start + half * (1 + u)) for u in nodes])
            start += 2 * half
        return total

    def entropy(self):
        return self.sum_from(mp.mpf(1), lambda log_mass: -log_mass) if self.offspring else 0

    def fit(self, xs):
        return {"offspring": 1 - 1 / average(xs)}


class Watson(Oracle):
    def height(self, x):
        return (self.axis @ x) ** 2 / (self.axis @ self.axis)

    def normaliser(self):
        half = mp.mpf(len(self.axis)) / 2
        return mp.log(2 * mp.pi**half / mp.gamma(half) * mp.hyp1f1(0.5, half, self.concentration))

    def mean_height(self, kappa):
        half = mp.mpf(len(self.axis)) / 2
        return mp.hyp1f1(1.5, half + 1, kappa) / mp.hyp1f1(0.5, half, kappa) / (2 * half)

    def logpdf(self, x):
        return self.concentration * self.height(x) - self.normaliser()

    def cross_entropy(self, q):
        return q.normaliser() - q.concentration * self.mean_height(self.concentration)

    def kl(self, q):
        return self.cross_entropy(q) - self.entropy()

    def entropy(self):
        return self.cross_entropy(self)

    def fit(self, xs):
        height = average([self.height(x) for x in xs])
        found = root(lambda u: self.mean_height(mp.sinh(u)) - height, -70, 40)
        return {"concentration": mp.sinh(found)}


class _Same(_Mapped):
    """A member of another family, by other parameters."""

    def logpdf(self, x):
        return self.image().logpdf(x)

    def entropy(self):
        return self.image().entropy()


class PoissonWithExposure(_Same):
    def image(self):
        return Poisson(rate=self.rate * self.exposure)

    def fit(self, xs):
        return {"rate": average(xs) / self.exposure}


class Erlang(_Same):
    def image(self):
        return Gamma(shape=self.shape, scale=1 / self.rate)

    def fit(self, xs):
        return {"rate": self.shape / average(xs)}


class Laplace(CenteredLaplace):
    def logpdf(self, x):
        return super().logpdf(x - self.location)

    def fit(self, xs):
        if np.all(xs == self.location):
            raise NoEstimate
        return super().fit(xs - self.location)


class UnitVarianceNormal(Normal):
    variance = mp.mpf(1)

    def fit(self, xs):
        return {"mean": average(xs)}


class UnitVarianceLogNormal(LogNormal):
    variance_of_log = mp.mpf(1)

    def fit(self, xs):
        return {"mean_of_log": average(each(mp.log, xs))}


def unsoftened(x):
    """The y whose softplus is x."""
    return mp.log(mp.expm1(x)) if x < 1000 else x


class SoftplusNormal(_Mapped):
    def image(self):
        return Normal(mean=self.location, variance=self.squared_scale)

    def logpdf(self, x):
        return self.image().logpdf(unsoftened(x)) + x - unsoftened(x) if x else -mp.inf

    def entropy(self):
        mean, sd = self.location, mp.sqrt(self.squared_scale)
        # The integrand bends on the normal's scale, and where y is within 64 of 0.
        bends = [(y - mean) / sd for y in (-64, -16, -4, 0, 4, 16, 64)]
        cuts = sorted([-12, -4, 0, 4, 12] + [z for z in bends if abs(z) < 12])
        with mp.workdps(25):
            log_slope = mp.quad(
                lambda z: -mp.log1p(mp.exp(-mean - sd * z)) * mp.npdf(z),
                cuts,
                method="gauss-legendre",
            )
        return self.image().entropy() + log_slope

    def fit(self, xs):
        ys = each(unsoftened, xs)
        return {"location": average(ys), "squared_scale": spread(ys)}


class UnitVarianceSoftplusNormal(SoftplusNormal):
    squared_scale = mp.mpf(1)

    def fit(self, xs):
        return {"location": average(each(unsoftened, xs))}
