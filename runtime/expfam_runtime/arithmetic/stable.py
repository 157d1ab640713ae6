"""Operations that are a small difference of large terms, defined here by those terms.

An arithmetic whose precision can rise may keep these definitions. One that has a better way to
compute an operation overrides it.

A gap is how far a convex function at b lies above its tangent at a. `change`, where a gap takes
it, is b - a computed without the rounding of a and b. A remainder is a function less its leading
terms.
"""

from typing import Any, Protocol


class StableOperations(Protocol):
    """The gaps and the remainders of an `Arithmetic`."""

    def log_gap(self: Any, a: Any, b: Any, change: Any = None, /) -> Any:
        """Return the gap of -log: b/a - 1 - log(b/a)."""
        ratio = self.number(b) / a
        return ratio - 1 - self.log(ratio)

    def power_gap(self: Any, a: Any, b: Any, power: Any, /) -> Any:
        """Return the gap of -log between a**power and b**power."""
        ratio = self.number(b) / a
        return ratio**power - 1 - self.log(ratio) * power

    def xlogx_gap(self: Any, a: Any, b: Any, change: Any = None, /) -> Any:
        """Return a times the gap of -log: a log(a/b) - a + b, which is b at a = 0."""
        a = self.number(a)
        return a * self.log(a / b) + (b - a)

    def logdet_gap(self: Any, a: Any, b: Any, change: Any = None, /) -> Any:
        """Return tr(a inv(b)) - d - logdet(a) + logdet(b), for positive definite matrices."""
        trace = self.total(self.inner(a, self.inv(b)))
        return trace - a.shape[-1] - self.logdet(a) + self.logdet(b)

    def lgamma_gap(self: Any, a: Any, b: Any, /) -> Any:
        """Return the gap of lgamma: lgamma(b) - lgamma(a) - (b - a) digamma(a)."""
        return self.lgamma(b) - self.lgamma(a) - (self.number(b) - a) * self.digamma(a)

    def lmvgamma_gap(self: Any, a: Any, b: Any, d: int, /) -> Any:
        """Return the gap of `lmvgamma`."""
        return self.total(self.lgamma_gap(*(self.descending_halves(z, d) for z in (a, b))))

    def lgamma_remainder(self: Any, z: Any, /) -> Any:
        """Return lgamma(z) - z log(z) + z."""
        return self.lgamma(z) - self.log(z) * z + z

    def factorial_remainder(self: Any, z: Any, /) -> Any:
        """Return lgamma(z + 1) - z log(z) + z, which is 0 at 0."""
        return self.lgamma(self.number(z) + 1) - self.log(z) * z + z

    def digamma_remainder(self: Any, z: Any, /) -> Any:
        """Return digamma(z) - log(z)."""
        return self.digamma(z) - self.log(z)

    def lgamma_remainder_gap(self: Any, a: Any, b: Any, change: Any = None, /) -> Any:
        """Return the gap of `lgamma_remainder`."""
        return self.lgamma_gap(a, b) - self.xlogx_gap(b, a)

    def lmvgamma_remainder(self: Any, a: Any, d: int, /) -> Any:
        """Return lmvgamma(a, d) - d (a log(a) - a)."""
        z, pairs = self.descending_halves(a, d), d * (d - 1) / 4
        terms = self.lgamma_remainder(z) + self.xlogx_gap(z, self.number(a)[..., None])
        return self.total(terms) + pairs * self.log(self.pi / self.number(a))

    def mvdigamma_remainder(self: Any, a: Any, d: int, /) -> Any:
        """Return the derivative of `lmvgamma_remainder`."""
        z, halves = self.descending_halves(a, d), self.descending_halves(0, d)
        return self.total(self.digamma_remainder(z) - self.log1p(-halves / z))

    def lmvgamma_remainder_gap(self: Any, a: Any, b: Any, d: int, /) -> Any:
        """Return the gap of `lmvgamma_remainder`."""
        first, second, halves = (self.descending_halves(z, d) for z in (a, b, 0))
        a, b = self.number(a), self.number(b)
        change, ratio = (b - a)[..., None], (b / a)[..., None]
        terms = self.lgamma_remainder_gap(first, second, change)
        terms = terms + self.xlogx_gap(second, first * ratio, halves * change / a[..., None])
        return self.total(terms) + d * (d - 1) / 4 * self.log_gap(a, b)

    def log_exprel(self: Any, u: Any, /) -> Any:
        """Return log(expm1(u) / u), which is 0 at 0."""
        return self.log(self.expm1(u) / u)

    def log_besseli_remainder(self: Any, v: Any, x: Any, /) -> Any:
        """Return log(I_v(x) Gamma(v + 1) / (x/2)**v) - x**2/(1 + x), which is 0 at x = 0."""
        v, x = self.number(v), self.number(x)
        return self.log_besseli(v, x) + self.lgamma(v + 1) - v * self.log(x / 2) - x * x / (1 + x)

    def bessel_ratio_remainder(self: Any, v: Any, x: Any, /) -> Any:
        """Return bessel_ratio(v, x) / x - 1/(1 + x)."""
        return self.bessel_ratio(v, x) / x - 1 / (1 + self.number(x))
