"""Families of counts and of count vectors."""

import mpmath as mp
import numpy as np

from .base import (
    Oracle,
    average,
    frullani,
    mean_log_rising,
    positive_root,
    relative_entropy,
    xlogy,
)


class Multinomial(Oracle):
    def cells(self):
        return self.p

    def logpdf(self, x):
        terms = (xlogy(c, p) - mp.loggamma(c + 1) for c, p in zip(x, self.cells(), strict=True))
        return mp.loggamma(self.n + 1) + sum(terms)

    def kl(self, q):
        return self.n * sum(map(relative_entropy, self.cells(), q.cells()))

    def entropy(self):
        n, cells = self.n, self.cells()
        trials = -n * sum(xlogy(p, p) for p in cells)
        if n == 1 or trials == 0:
            return trials

        def factorial(p):
            return mean_log_rising(1, n * p, n, lambda w: (1 - p * w) ** n)

        # log n! comes from the same rule, whose error then cancels against a nearly sure cell's.
        return trials - factorial(1) + sum(map(factorial, cells))

    def fit(self, xs):
        return {"p": average(xs) / self.n}


class Categorical(Multinomial):
    n = 1


class Binomial(Multinomial):
    def cells(self):
        return np.array([self.p, 1 - self.p])

    def logpdf(self, x):
        return super().logpdf([x, self.n - x])


class Bernoulli(Binomial):
    n = 1


class HardyWeinberg(Binomial):
    n = 2


class Poisson(Oracle):
    def logpdf(self, x):
        return xlogy(x, self.rate) - self.rate - mp.loggamma(x + 1)

    def kl(self, q):
        return relative_entropy(self.rate, q.rate) - self.rate + q.rate

    def entropy(self):
        rate = self.rate
        factorial = mean_log_rising(1, rate, rate, lambda w: mp.exp(-rate * w))
        return rate - xlogy(rate, rate) + factorial

    def fit(self, xs):
        return {"rate": average(xs)}


class NegativeBinomial(Oracle):
    def logpdf(self, x):
        ways = mp.loggamma(x + self.r) - mp.loggamma(self.r) - mp.loggamma(x + 1)
        return ways + self.r * mp.log(self.p) + xlogy(x, 1 - self.p)

    def kl(self, q):
        trial = relative_entropy(self.p, q.p) + relative_entropy(1 - self.p, 1 - q.p)
        return self.r / self.p * trial

    def entropy(self):
        r, p = self.r, self.p
        trials = -r / p * (xlogy(p, p) + xlogy(1 - p, 1 - p))
        if r == 1:
            return trials
        odds = (1 - p) / p
        law = (r * odds, (r + 1) * odds, lambda w: (1 + odds * w) ** -r)
        return trials - mean_log_rising(r, *law) + mean_log_rising(1, *law)

    def fit(self, xs):
        return {"p": self.r / (self.r + average(xs))}


class Geometric(NegativeBinomial):
    r = 1


class _PowerSeries(Oracle):
    """Mass exp(coefficient(x)) z^x / series(z) on x >= 1, which is all at 1 when z = 0."""

    def logpdf(self, x):
        if self.z == 0:
            return 0 if x == 1 else -mp.inf
        return self.coefficient(x) + x * mp.log(self.z) - mp.log(self.series())

    def kl(self, q):
        if self.z == 0:
            return -q.logpdf(mp.mpf(1))
        if q.z == 0:
            return mp.inf
        return self.mean() * mp.log(self.z / q.z) - mp.log(self.series() / q.series())

    def entropy(self):
        if self.z == 0:
            return 0
        return mp.log(self.series()) - self.mean() * mp.log(self.z) - self.mean_coefficient()


class Logarithmic(_PowerSeries):
    z = property(lambda self: self.p)

    def coefficient(self, x):
        return -mp.log(x)

    def series(self):
        return -mp.log1p(-self.p)

    def mean(self):
        return self.p / (1 - self.p) / self.series()

    def mean_coefficient(self):
        p, series = self.p, self.series()
        return -frullani(lambda t: mp.exp(-t) + mp.log(1 - p * mp.exp(-t)) / series, 1 / (1 - p))

    def fit(self, xs):
        mean = average(xs)
        odds = 0 if mean == 1 else positive_root(lambda u: u / mp.log1p(u) - mean)
        return {"p": odds / (1 + odds)}


class ZeroTruncatedPoisson(_PowerSeries):
    z = property(lambda self: self.rate)

    def coefficient(self, x):
        return -mp.loggamma(x + 1)

    def series(self):
        return mp.expm1(self.rate)

    def mean(self):
        return -self.rate / mp.expm1(-self.rate)

    def mean_coefficient(self):
        rate = self.rate
        return mean_log_rising(1, rate, rate, lambda w: mp.exp(-rate * w)) / mp.expm1(-rate)

    def fit(self, xs):
        mean = average(xs)
        return {"rate": 0 if mean == 1 else positive_root(lambda z: z / mp.expm1(-z) + mean)}
