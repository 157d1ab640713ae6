"""Continuous families of one variable, other than the powers of a gamma variable."""

import mpmath as mp
import numpy as np

from .base import NoEstimate, Oracle, average, each, root, spread
from .tensors import Dirichlet, VonMisesFisher


class Normal(Oracle):
    def logpdf(self, x):
        return -((x - self.mean) ** 2 / self.variance + mp.log(2 * mp.pi * self.variance)) / 2

    def kl(self, q):
        ratio = self.variance / q.variance
        return (ratio - 1 - mp.log(ratio) + (self.mean - q.mean) ** 2 / q.variance) / 2

    def entropy(self):
        return mp.log(2 * mp.pi * mp.e * self.variance) / 2

    def fit(self, xs):
        return {"mean": average(xs), "variance": spread(xs)}


class FixedVarianceNormal(Normal):
    def fit(self, xs):
        return {"mean": average(xs)}


class DiagonalNormal(Oracle):
    def entries(self):
        return [Normal(mean=m, variance=v) for m, v in np.broadcast(self.mean, self.variance)]

    def logpdf(self, x):
        return sum(map(Normal.logpdf, self.entries(), x))

    def kl(self, q):
        return sum(map(Normal.kl, self.entries(), q.entries()))

    def entropy(self):
        return sum(map(Normal.entropy, self.entries()))

    def fit(self, xs):
        return Normal().fit(xs)


class IsotropicNormal(DiagonalNormal):
    def fit(self, xs):
        if np.all(xs == xs[0]):
            raise NoEstimate
        return {"mean": average(xs), "variance": average(average((xs - average(xs)) ** 2))}


class UnitVarianceMultivariateNormal(DiagonalNormal):
    variance = mp.mpf(1)

    def fit(self, xs):
        return {"mean": average(xs)}


class _Mapped(Oracle):
    """A variable whose image under a smooth map follows `image()`; KL is that of the images."""

    def kl(self, q):
        return self.image().kl(q.image())


class LogNormal(_Mapped):
    def image(self):
        return Normal(mean=self.mean_of_log, variance=self.variance_of_log)

    def logpdf(self, x):
        return self.image().logpdf(mp.log(x)) - mp.log(x) if x else -mp.inf

    def entropy(self):
        return self.image().entropy() + self.mean_of_log

    def fit(self, xs):
        logs = each(mp.log, xs)
        return {"mean_of_log": average(logs), "variance_of_log": spread(logs)}


class LogitNormal(_Mapped):
    def image(self):
        return Normal(mean=self.mean_of_logit, variance=self.variance_of_logit)

    def logpdf(self, x):
        if x in (0, 1):
            return -mp.inf
        return self.image().logpdf(mp.log(x / (1 - x))) - mp.log(x * (1 - x))

    def entropy(self):
        mean, sd = self.mean_of_logit, mp.sqrt(self.variance_of_logit)
        # The integrand bends on the normal's scale, and where the logit is within 64 of 0.
        bends = [(y - mean) / sd for y in (-64, -16, -4, 0, 4, 16, 64)]
        cuts = sorted([-12, -4, 0, 4, 12] + [z for z in bends if abs(z) < 12])
        with mp.workdps(25):
            jacobian = mp.quad(
                lambda z: 2 * mp.log(2 * mp.cosh((mean + sd * z) / 2)) * mp.exp(-z * z / 2),
                cuts,
                method="gauss-legendre",
            )
        return self.image().entropy() - jacobian / mp.sqrt(2 * mp.pi)

    def fit(self, xs):
        logits = each(mp.log, xs / (1 - xs))
        return {"mean_of_logit": average(logits), "variance_of_logit": spread(logits)}


class Beta(_Mapped):
    def image(self):
        return Dirichlet(alpha=np.array([self.alpha, self.beta]))

    def logpdf(self, x):
        return self.image().logpdf([x, 1 - x])

    def entropy(self):
        return self.image().entropy()

    def fit(self, xs):
        alpha, beta = Dirichlet().fit(np.stack([xs, 1 - xs], axis=1))["alpha"]
        return {"alpha": alpha, "beta": beta}


class BetaPrime(Beta):
    def logpdf(self, x):
        return self.image().logpdf([x / (1 + x), 1 / (1 + x)]) - 2 * mp.log1p(x)

    def entropy(self):
        return super().entropy() + 2 * (mp.digamma(self.alpha + self.beta) - mp.digamma(self.beta))

    def fit(self, xs):
        alpha, beta = Dirichlet().fit(np.stack([xs / (1 + xs), 1 / (1 + xs)], axis=1))["alpha"]
        return {"alpha": alpha, "beta": beta}


class VonMises(_Mapped):
    def image(self):
        return VonMisesFisher(direction=_unit(self.direction), concentration=self.concentration)

    def logpdf(self, x):
        return self.image().logpdf(_unit(x))

    def entropy(self):
        return self.image().entropy()

    def fit(self, xs):
        estimate = VonMisesFisher().fit(np.array([_unit(x) for x in xs]))
        return {**estimate, "direction": mp.atan2(*estimate["direction"][::-1])}


class ComplexVonMises(VonMises):
    def image(self):
        phasor = mp.mpc(self.phasor_real, self.phasor_imag)
        return VonMisesFisher(direction=_unit(mp.arg(phasor)), concentration=abs(phasor))

    def fit(self, xs):
        estimate = super().fit(xs)
        real, imag = _unit(estimate["direction"]) * estimate["concentration"]
        return {"phasor_real": real, "phasor_imag": imag}


def _unit(angle):
    return np.array([mp.cos(angle), mp.sin(angle)])


class _Hazard(Oracle):
    """A variable whose `exposure(x)` is exponential, with the shape as its rate."""

    def kl(self, q):
        return q.shape / self.shape - 1 - mp.log(q.shape / self.shape)

    def fit(self, xs):
        return {"shape": 1 / average(each(self.exposure, xs))}


class Lomax(_Hazard):
    def exposure(self, x):
        return mp.log1p(x / self.scale)

    def logpdf(self, x):
        return mp.log(self.shape / self.scale) - (self.shape + 1) * self.exposure(x)

    def entropy(self):
        return mp.log(self.scale / self.shape) + 1 + 1 / self.shape


class Pareto(Lomax):
    scale = property(lambda self: self.minimum)

    def exposure(self, x):
        return mp.log(x / self.minimum)


class SkewLogistic(_Hazard):
    def exposure(self, x):
        return mp.log1p(mp.exp(-x))

    def logpdf(self, x):
        return mp.log(self.shape) - x - (self.shape + 1) * self.exposure(x)

    def entropy(self):
        return 1 - mp.log(self.shape) + mp.digamma(self.shape + 1) + mp.euler


class CenteredLaplace(Oracle):
    def logpdf(self, x):
        return -abs(x) / self.scale - mp.log(2 * self.scale)

    def kl(self, q):
        return self.scale / q.scale - 1 - mp.log(self.scale / q.scale)

    def entropy(self):
        return 1 + mp.log(2 * self.scale)

    def fit(self, xs):
        return {"scale": average(abs(xs))}


class InverseGaussian(Oracle):
    def logpdf(self, x):
        if x == 0:
            return -mp.inf
        exponent = self.shape * (x - self.mean) ** 2 / (self.mean**2 * x)
        return (mp.log(self.shape / (2 * mp.pi * x**3)) - exponent) / 2

    def kl(self, q):
        ratio = q.shape / self.shape
        means = q.shape * (self.mean - q.mean) ** 2 / (self.mean * q.mean**2)
        return (ratio - 1 - mp.log(ratio) + means) / 2

    def entropy(self):
        z = 2 * self.shape / self.mean
        mean_log = mp.log(self.mean) - mp.exp(z) * mp.e1(z)
        return (mp.log(2 * mp.pi * mp.e / self.shape) + 3 * mean_log) / 2

    def fit(self, xs):
        spread(xs)
        return {"mean": average(xs), "shape": 1 / (average(1 / xs) - 1 / average(xs))}


def _truncated_moments(z):
    """The mean and the variance of a normal of mean z and variance 1, given that it is positive."""
    hazard = mp.npdf(z) / mp.ncdf(z)
    return z + hazard, 1 - hazard * (z + hazard)


class TruncatedNormal(Oracle):
    def logpdf(self, x):
        whole = Normal(mean=self.location, variance=self.squared_scale).logpdf(x)
        return whole - mp.log(mp.ncdf(self.location / mp.sqrt(self.squared_scale)))

    def cross_entropy(self, q):
        sd = mp.sqrt(self.squared_scale)
        mean, variance = _truncated_moments(self.location / sd)
        return variance * self.squared_scale / (2 * q.squared_scale) - q.logpdf(mean * sd)

    def kl(self, q):
        return self.cross_entropy(q) - self.entropy()

    def entropy(self):
        return self.cross_entropy(self)

    def fit(self, xs):
        variation = spread(xs) / average(xs) ** 2

        def excess(u):
            mean, variance = _truncated_moments(mp.sinh(u))
            return variance / mean**2 - variation

        z = mp.sinh(root(excess, -15, 45))
        sd = average(xs) / _truncated_moments(z)[0]
        return {"location": z * sd, "squared_scale": sd**2}


class HyperbolicSecant(Oracle):
    def logpdf(self, x):
        return mp.log(mp.cos(self.tilt) / (2 * mp.cosh(mp.pi * x / 2))) + self.tilt * x

    def kl(self, q):
        return mp.log(mp.cos(self.tilt) / mp.cos(q.tilt)) + (self.tilt - q.tilt) * mp.tan(self.tilt)

    def entropy(self):
        # pi x is the logit of a beta variable with shapes a and 1 - a.
        a = self.tilt / mp.pi + 0.5
        jacobian = mp.digamma(a) + mp.digamma(1 - a) - 2 * mp.digamma(1)
        return Beta(alpha=a, beta=1 - a).entropy() - jacobian - mp.log(mp.pi)

    def fit(self, xs):
        return {"tilt": mp.atan(average(xs))}


class ContinuousBernoulli(Oracle):
    def logpdf(self, x):
        p = self.p
        constant = 2 if p == 0.5 else mp.log((1 - p) / p) / (1 - 2 * p)
        return mp.log(constant) + x * mp.log(p) + (1 - x) * mp.log(1 - p)

    def mean(self):
        p = self.p
        return p if p == 0.5 else p / (2 * p - 1) + 1 / mp.log((1 - p) / p)

    def kl(self, q):
        return self.logpdf(self.mean()) - q.logpdf(self.mean())

    def entropy(self):
        return 0 if self.p == 0.5 else -self.logpdf(self.mean())

    def fit(self, xs):
        # Outside these logits, p rounds to 0 or to 1.
        mean = average(xs)
        logit = root(lambda u: ContinuousBernoulli(p=mp.sigmoid(u)).mean() - mean, -700, 36.1)
        return {"p": mp.sigmoid(logit)}
