"""The `rng` of a card's sampler, from a framework's five basic draws.

Each continuous draw is a smooth function of its arguments and of basic draws that have
derivatives, so it is reparameterised.
"""

import math
from typing import Any, Protocol

from expfam_runtime.arithmetic import Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.errors import ExpfamError
from expfam_runtime.interop.frameworks.domains import kept_definite, unit_gram
from expfam_runtime.interop.frameworks.quadrature import Rule

# Beyond this mean the frameworks' `poisson` may run out of digits, and a normal draw
# with the right skew is off by under 1e-6 in probability.
_NEARLY_NORMAL = 2e4


class Source(Protocol):
    """Independent draws. The arguments have the shape of the result."""

    def uniform(self, shape: Shape) -> Value:
        """Draw from [0, 1)."""

    def normal(self, shape: Shape) -> Value:
        """Draw standard normal variables."""

    def gamma(self, a: Value) -> Value:
        """Draw standard gamma variables, with their derivative in `a`."""

    def poisson(self, rate: Value) -> Value:
        """Draw counts, as floats."""

    def binomial(self, n: Value, p: Value) -> Value:
        """Draw counts of successes, as floats."""


class NoSuchDraw(ExpfamError):
    """A sampler asked for a draw that is not here, or that has no derivative where one is due."""


class Draws:
    """As `sampling.Draws`. If `smooth`, draws that jump with their arguments are refused."""

    def __init__(self, xp: Any, source: Source, shape: Shape, smooth: bool) -> None:
        self._xp, self._ops, self._source = xp, xp.ops, source
        self._shape, self._smooth = tuple(shape), smooth

    def __getattr__(self, name: str) -> Any:
        raise NoSuchDraw(name)

    def jumping(self, name: str) -> None:
        """Note a step that has no derivative."""
        if self._smooth:
            raise NoSuchDraw(name)

    def entries(self, d: int) -> "Draws":
        """Return the draws that give vectors of `d` independent entries."""
        return Draws(self._xp, self._source, (*self._shape, d), self._smooth)

    def _full(self, value: Value) -> Value:
        return self._xp.broadcast(value, self._shape)

    def random(self) -> Value:
        return self._ops.clip(self._source.uniform(self._shape), self._xp.eps / 4, None)

    def uniform(self, low: Value = 0, high: Value = 1) -> Value:
        return low + (high - low) * self.random()

    def standard_normal(self) -> Value:
        return self._source.normal(self._shape)

    def normal(self, loc: Value = 0, scale: Value = 1) -> Value:
        return loc + scale * self.standard_normal()

    def lognormal(self, mean: Value = 0, sigma: Value = 1) -> Value:
        return self._xp.exp(self.normal(mean, sigma))

    def standard_exponential(self) -> Value:
        return -self._ops.log1p(-self.random())

    def exponential(self, scale: Value = 1) -> Value:
        return scale * self.standard_exponential()

    def standard_gamma(self, shape: Value) -> Value:
        return self._ops.clip(self._source.gamma(self._full(shape)), self._xp.tiny, None)

    def gamma(self, shape: Value, scale: Value = 1) -> Value:
        return scale * self.standard_gamma(shape)

    def log_gamma(self, a: Value) -> Value:
        # G(a) has the law of G(a + 1) * U**(1/a), whose logarithm cannot underflow.
        return self._ops.log(self.standard_gamma(a + 1)) - self.standard_exponential() / a

    def chisquare(self, df: Value) -> Value:
        return self.gamma(df / 2, 2)

    def beta(self, a: Value, b: Value) -> Value:
        return self._ops.exp(-self._xp.softplus(self.log_gamma(b) - self.log_gamma(a)))

    def f(self, dfnum: Value, dfden: Value) -> Value:
        return self._xp.exp(self.log_gamma(dfnum / 2) - self.log_gamma(dfden / 2)) * dfden / dfnum

    def standard_t(self, df: Value) -> Value:
        spread = self._xp.exp((self._xp.log(df / 2) - self.log_gamma(df / 2)) / 2)
        return self.standard_normal() * spread

    def standard_cauchy(self) -> Value:
        return self._ops.tan(math.pi * (self.random() - 0.5))

    def gumbel(self, loc: Value = 0, scale: Value = 1) -> Value:
        return loc - scale * self._ops.log(self.standard_exponential())

    def laplace(self, loc: Value = 0, scale: Value = 1) -> Value:
        return loc + scale * (self.standard_exponential() - self.standard_exponential())

    def logistic(self, loc: Value = 0, scale: Value = 1) -> Value:
        return loc + scale * self._ops.log(self._ops.expm1(self.standard_exponential()))

    def pareto(self, a: Value) -> Value:
        return self._ops.expm1(self.standard_exponential() / a)

    def power(self, a: Value) -> Value:
        return self._ops.exp(-self.standard_exponential() / a)

    def rayleigh(self, scale: Value = 1) -> Value:
        return scale * self._ops.sqrt(2 * self.standard_exponential())

    def weibull(self, a: Value) -> Value:
        return self.standard_exponential() ** (1 / a)

    def wald(self, mean: Value, scale: Value) -> Value:
        self.jumping("wald")
        half = abs(self.standard_normal()) * self._xp.sqrt(mean / scale) / 2
        square = (half + self._ops.sqrt(half * half + 1)) ** 2
        return self._ops.where(self.random() * (1 + square) < 1, mean * square, mean / square)

    def poisson(self, lam: Value = 1) -> Value:
        self.jumping("poisson")
        ops, rate, z = self._ops, self._full(lam), self.standard_normal()
        large = ops.round(rate + ops.sqrt(rate) * z + (z * z - 1) / 6)
        small = self._source.poisson(ops.clip(rate, None, _NEARLY_NORMAL))
        return ops.where(rate <= _NEARLY_NORMAL, small, large)

    def binomial(self, n: Value, p: Value) -> Value:
        self.jumping("binomial")
        if isinstance(n, int) and n == 1:
            return self._xp.number(self._source.uniform(self._shape) < p)
        return self._source.binomial(self._full(n), self._full(p))

    def negative_binomial(self, n: Value, p: Value) -> Value:
        return self.poisson(self.gamma(n, (1 - p) / p))

    def geometric(self, p: Value) -> Value:
        self.jumping("geometric")
        return self._ops.floor(self.standard_exponential() / -self._xp.log1p(-p)) + 1

    def logseries(self, p: Value) -> Value:
        # Kemp (1981): a geometric count whose chance of success is (1 - p)**U.
        return self.geometric(self._ops.exp(self._xp.log1p(-p) * self.random()))

    def noise(self, d: int) -> Value:
        return self.entries(d).standard_normal()

    def matrix_noise(self, rows: int, d: int) -> Value:
        return self.entries(rows).noise(d)

    def proportions(self, alpha: Value) -> Value:
        ops, logs = self._ops, self.entries(alpha.shape[-1]).log_gamma(alpha)
        shares = ops.exp(logs - self._xp.detach(ops.amax(logs, -1, keepdims=True)))
        return shares / ops.sum(shares, -1, keepdims=True)

    def sticks(self, a: Value, b: Value) -> Value:
        xp, entries = self._xp, self.entries(a.shape[-1])
        odds = entries.log_gamma(a) - entries.log_gamma(b)
        return self._ops.exp(odds - self._ops.cumsum(xp.softplus(odds), -1))

    def counts(self, n: Value, p: Value) -> Value:
        """Share `n` between two halves of the entries, then within each half, and so on."""
        self.jumping("counts")
        xp, d = self._xp, p.shape[-1]
        if isinstance(n, int) and n == 1:
            first = self._ops.argmax(p / self.entries(d).standard_exponential(), -1)
            return xp.number(first[..., None] == xp.arange(d, whole=True))
        levels = (d - 1).bit_length()
        p, shares = xp.joined([p, xp.broadcast(0, (2**levels - d,))]), self._full(n)[..., None]
        for level in range(levels):
            halves = self._ops.sum(p.reshape(*p.shape[:-1], 2**level, 2, -1), -1)
            chance = halves[..., 0] / self._ops.clip(xp.total(halves), xp.tiny, None)
            left = self.entries(2**level).binomial(shares, chance)
            shares = xp.stack([left, shares - left], -1).reshape(*self._shape, -1)
        return shares[..., :d]

    def _angle(self, concentration: Value, d: int, axial: bool = False) -> Value:
        """Draw the angle between a direction and its mean, by inverting its distribution."""
        xp, ops, concentration = self._xp, self._ops, self._xp.number(concentration)

        def density(angle: Value) -> Value:
            ring = (d - 2) * ops.log(abs(ops.sin(angle))) if d > 2 else 0
            return ring - concentration * (
                ops.sin(angle) ** 2 if axial else 2 * ops.sin(angle / 2) ** 2
            )

        bounds = (0.0, math.pi / 2 if axial else math.pi)
        return Rule(xp, density, bounds, concentration.shape).quantile(self.random())

    def vonmises(self, mu: Value, kappa: Value) -> Value:
        angle = mu + self._angle(kappa, 2) * self._ops.sign(self.standard_normal())
        return angle - 2 * math.pi * self._ops.round(self._xp.detach(angle) / (2 * math.pi))

    def direction(self, mean: Value, concentration: Value) -> Value:
        ops, d = self._ops, mean.shape[-1]
        if d == 1:
            self.jumping("direction")
            return ops.where((self.logistic() > 2 * concentration)[..., None], -mean, mean)
        return self._about(mean, self._angle(concentration, d))

    def axis(self, mean: Value, concentration: Value) -> Value:
        d, side = mean.shape[-1], self._ops.sign(self.standard_normal())[..., None]
        return side * (mean if d == 1 else self._about(mean, self._angle(concentration, d, True)))

    def _about(self, mean: Value, angle: Value) -> Value:
        """Draw unit vectors at given angles to a direction, evenly round it."""
        xp, ops, angle, across = self._xp, self._ops, angle[..., None], self.noise(mean.shape[-1])
        # Twice, since noise that lies nearly along the mean leaves little but rounding.
        for _ in range(2):
            across = across - xp.inner(across, mean)[..., None] * mean
            across = across / ops.sqrt(xp.inner(across, across))[..., None]
        return ops.cos(angle) * mean + ops.sin(angle) * across

    def _bartlett(self, df: Value, d: int) -> Value:
        xp, rows = self._xp, self.entries(d)
        squares = rows.chisquare(xp.number(df)[..., None] - xp.arange(d))
        return self._ops.tril(rows.noise(d), -1) + xp.sqrt(squares)[..., None] * xp.identity(d)

    def gram(self, df: Value, scale: Value) -> Value:
        xp = self._xp
        factor = xp.cholesky(scale) @ self._bartlett(df, scale.shape[-1])
        return kept_definite(xp, factor @ xp.transpose(factor))

    def correlations(self, df: Value, scale: Value) -> Value:
        return unit_gram(self._xp, self._xp.cholesky(scale) @ self._bartlett(df, scale.shape[-1]))

    def inverse_gram(self, df: Value, scale: Value) -> Value:
        xp = self._xp
        factor = xp.solve_lower(
            self._bartlett(df, scale.shape[-1]), xp.transpose(xp.cholesky(scale))
        )
        return kept_definite(xp, xp.transpose(factor) @ factor)
