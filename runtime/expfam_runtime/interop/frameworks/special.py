"""The special functions that the frameworks lack, or compute to too few digits.

The series are those of `arithmetic/special`, which are plain sums and products and so run on
tensors as they are. Derivatives come from differentiating them.
"""

import math
from typing import Any

from expfam_runtime.arithmetic import Value
from expfam_runtime.arithmetic.special import bessel, gamma
from expfam_runtime.compiler.control import horner
from expfam_runtime.interop.frameworks.quadrature import log_integral, log_sum

_HALF_LOG_2_PI = math.log(2 * math.pi) / 2
# The series of `gamma` hold from here on.
_STIRLING = 4
# From here on, this many levels of its continued fraction give erfc to 1e-17.
_ERFC_TAIL, _ERFC_LEVELS = 5.0, 18
# log(sinh(u/2) / (u/2)) / u**2 is the sum of B_2k u**(2k - 2) / (2k (2k)!), where B are the
# Bernoulli numbers. At |u| < 1/2 the eight terms leave 1e-18.
_LOG_SINHC = [
    b / (n * math.factorial(n)) for b, n in zip(gamma.BERNOULLI, range(16, 0, -2), strict=True)
]
# With this many terms summed, Euler and Maclaurin's eight corrections leave 1e-17 of zeta.
_ZETA_TERMS = 12
# The rule for K errs by exp(-pi**2 / step), which this many keep below 1e-16 down to x = 1e-13.
_TRAPEZOIDS = 256
# Kummer's series has converged after this many terms for |x| up to 250.
_KUMMER_TERMS = 400


def shifted_lgamma(xp: Any, x: Value) -> Value:
    """Return log Gamma(x) for x >= 0, in two logarithms. Its derivative needs no more."""
    ops = xp.ops
    # Beyond this the rising product would overflow, and is far below one rounding of the rest.
    step, _, rising = gamma.shifted(ops.clip(x, None, xp.huge**0.24))
    value = (ops.log(x + 4) - 1) * (x + 3.5) - ops.log(ops.where(x < 0, math.nan, rising))
    value = value + (gamma.lgamma_series(step) + _HALF_LOG_2_PI - 0.5)
    return ops.where((x == 1) | (x == 2), value - xp.detach(value), value)


def lgamma_remainder(xp: Any, z: Value) -> Value:
    """Return lgamma(z) - z log(z) + z."""
    log = xp.ops.log
    return xp.piecewise(
        z < _STIRLING,
        lambda z: xp.gammaln(z) - z * (log(z) - 1),
        lambda z: gamma.lgamma_series(1 / z) + (_HALF_LOG_2_PI - log(z) / 2),
        z,
    )


def factorial_remainder(xp: Any, z: Value) -> Value:
    """Return lgamma(z + 1) - z log(z) + z."""
    positive = xp.ops.where(z == 0, 1, z)
    return xp.ops.where(z == 0, 0, lgamma_remainder(xp, positive) + xp.ops.log(positive))


def digamma_remainder(xp: Any, z: Value) -> Value:
    """Return digamma(z) - log(z)."""
    return xp.piecewise(
        z < _STIRLING,
        lambda z: xp.ops.log1p(4 / z) - gamma.digamma_deficit(z, *gamma.shifted(z)),
        lambda z: -gamma.digamma_series(1 / z) / z,
        z,
    )


def trigamma_remainder(z: Value) -> Value:
    """Return trigamma(z) - 1/z, as a sum of positive terms."""
    step = 1 / (z + gamma.TRIGAMMA_SHIFT)
    value = (horner(gamma.BERNOULLI, step * step) * step + 0.5) * step * step
    for k in reversed(range(gamma.TRIGAMMA_SHIFT)):
        pole = 1 / (z + k)
        value, step = value + pole * pole * step, pole
    return value


def log_exprel(xp: Any, u: Value) -> Value:
    """Return log(expm1(u) / u)."""
    ops = xp.ops
    return xp.piecewise(
        abs(u) < 0.5,
        lambda u: u * (0.5 + u * horner(_LOG_SINHC, u * u)),
        lambda u: ops.where(u > 0, u, 0) + ops.log(-ops.expm1(-abs(u)) / abs(u)),
        u,
    )


def log_erfc(xp: Any, x: Value) -> Value:
    """Return log(erfc(x))."""
    ops, special = xp.ops, xp.special

    def tail(x: Value) -> Value:
        fraction = x
        for k in range(_ERFC_LEVELS, 0, -1):
            fraction = x + (k / 2) / fraction
        return -x * x - ops.log(fraction * math.sqrt(math.pi))

    def body(x: Value) -> Value:
        return xp.piecewise(
            x < 0.5, lambda x: ops.log1p(-special.erf(x)), lambda x: ops.log(special.erfc(x)), x
        )

    return xp.piecewise(x < _ERFC_TAIL, body, tail, x)


def _bessel(xp: Any, small: Any, large: Any, v: Value, x: Value) -> Value:
    """Choose between a power series and Debye's, each with the terms that the dtype needs."""
    radius = 32.0 if xp.eps < 1e-10 else 12.0

    def debye(v: Value, x: Value) -> Value:
        r = x if bessel.is_zero(v) else xp.ops.hypot(xp.number(v), x)
        square = v if bessel.is_zero(v) else (v / r) ** 2
        return large(v, x, r, square, bessel.debye_terms(radius, xp.eps / 8))

    # A higher order damps the power series, so it reaches further with the same terms.
    chosen = x * x < radius * (radius + abs(v))
    return xp.piecewise(chosen, lambda v, x: small(v, x, radius), debye, v, x)


def log_besseli_remainder(xp: Any, v: Value, x: Value) -> Value:
    """Return log(I_v(x) Gamma(v + 1) / (x/2)**v) - x**2/(1 + x)."""
    ops = xp.ops

    def series(v: Value, x: Value, radius: float) -> Value:
        quarter, excess = x * x / 4, 0.0
        for k in range(bessel.series_terms(radius, xp.bits), 0, -1):
            excess = (excess + 1) * quarter / (k * (v + k))
        return ops.log1p(excess) - 4 * quarter / (1 + x)

    def debye(v: Value, x: Value, r: Value, square: Value, terms: int) -> Value:
        tail = ops.log1p(bessel.debye_sum(square, 1 / r, range(1, terms)) / r) - ops.log(r) / 2
        order = xp.lgamma(v + 1) - v * ops.log((v + r) / 2) + v * v / (r + x)
        return order + tail + x / (1 + x) - _HALF_LOG_2_PI

    if not bessel.is_zero(v):
        return _bessel(xp, series, debye, v, x)
    # The frameworks have order 0, but the derivatives of what is left of it cancel near 0.
    return xp.piecewise(
        x < 0.25,
        lambda x: series(v, x, 0.25),
        lambda x: ops.log(xp.special.i0e(x)) + x / (1 + x),
        x,
    )


def bessel_ratio_remainder(xp: Any, v: Value, x: Value) -> Value:
    """Return I_{v+1}(x) / (x I_v(x)) - 1/(1 + x)."""

    def fraction(v: Value, x: Value, radius: float) -> Value:
        square, value = x * x, 0.0
        for k in range(bessel.fraction_depth(radius, xp.bits), 0, -1):
            value = 1 / (2 * (v + k) + square * value)
        return value - 1 / (1 + x)

    def debye(v: Value, x: Value, r: Value, square: Value, terms: int) -> Value:
        above, below = (bessel.debye_sum(square, 1 / r, range(terms), d) for d in (True, False))
        return (1 - v - v * v / (r + x)) / (v + r) / (1 + x) - above / below / r / r

    return _bessel(xp, fraction, debye, v, x)


def log_besseli(xp: Any, v: Value, x: Value) -> Value:
    """Return log I_v(x)."""
    leading = xp.log(x / 2) * v - xp.lgamma(v + 1)
    return log_besseli_remainder(xp, v, x) + x * (x / (1 + x)) + leading


def bessel_ratio(xp: Any, v: Value, x: Value) -> Value:
    """Return I_{v+1}(x) / I_v(x)."""
    return x * bessel_ratio_remainder(xp, v, x) + x / (1 + x)


def log_besselk(xp: Any, v: Value, x: Value) -> Value:
    """Return log K_v(x): half the integral of exp(v t - x cosh(t)), by the trapezoid rule."""
    ops, depth = xp.ops, 9 - math.log(xp.eps)
    v = ops.where(v < 0, -v, v)
    order, point = xp.detach(v), xp.detach(x)
    r, peak = ops.hypot(order, point), ops.asinh(order / point)
    # At a distance u from its peak the exponent has fallen by over r (cosh(u) - 1) on the right,
    # and by (r - v) (cosh(u) - 1) + v (u - 1 + exp(-u)) on the left.
    right, left = (
        2 * ops.asinh(ops.sqrt(depth / 2 / c)) for c in (r, point * (point / (r + order)))
    )
    left = ops.minimum(left, ops.sqrt(2 * depth / order) + depth / order)
    step = (left + right) / _TRAPEZOIDS
    t = peak - left + step * xp.arange(_TRAPEZOIDS + 1).reshape(-1, *[1] * step.ndim)
    return log_sum(xp, v * t - 2 * x * ops.sinh(t / 2) ** 2) + ops.log(step / 2) - x


def zeta(xp: Any, s: Value, a: Value, n: int) -> Value:
    """Return the n-th derivative in s of the Hurwitz zeta function, for s > 1."""
    ops, end = xp.ops, a + _ZETA_TERMS
    logs = ops.log(a[..., None] + xp.arange(_ZETA_TERMS))
    head = ops.sum(math.prod([-logs] * n) * ops.exp(-s[..., None] * logs), -1)
    # The tail is c(s) end**-s. These lists hold the derivatives of c, and of s (s + 1) ...
    c = [end * (-1) ** i * math.factorial(i) / (s - 1) ** (i + 1) for i in range(n + 1)]
    c[0], rising = c[0] + 0.5, [1.0] + [0.0] * n
    for m in range(2 * len(gamma.BERNOULLI) - 1):
        rising = [(r * (s + m) + i * rising[i - 1]) / end for i, r in enumerate(rising)]
        if m % 2 == 0:
            weight = gamma.BERNOULLI[-1 - m // 2] / math.factorial(m + 2)
            c = [old + weight * r for old, r in zip(c, rising, strict=True)]
    log_end = ops.log(end)
    terms = (math.comb(n, i) * c[i] * math.prod([-log_end] * (n - i)) for i in range(n + 1))
    return head + sum(terms) * ops.exp(-s * log_end)


def lambertw(xp: Any, x: Value) -> Value:
    """Return the principal branch of Lambert's W, by Halley's steps from a guess within 4%."""
    ops, fixed = xp.ops, xp.detach(x)
    root, size = ops.sqrt(ops.clip(2 + 2 * math.e * fixed, 0, None)), ops.log1p(fixed)
    near_branch = root * (1 - root * (1 / 3 - root * 11 / 72)) - 1
    w = ops.where(fixed < -0.25, near_branch, size * (1 - ops.log1p(size) / (2 + size)))
    for _ in range(4):
        gap, slope = w - x * ops.exp(-w), 1 + w
        w = w - gap / (slope - gap * (slope + 1) / (2 * slope))
    return w


# In the next three, the variable of integration is x exp(-y) or x exp(y), for y > 0.


def log_lowergamma(xp: Any, a: Value, x: Value) -> Value:
    """Return the logarithm of the integral of t**(a - 1) exp(-t) from 0 to x."""
    rest = log_integral(xp, lambda y, a, x: -a * y - x * xp.ops.exp(-y), 0.0, a, x)
    return xp.log(x) * a + rest


def log_uppergamma(xp: Any, a: Value, x: Value) -> Value:
    """Return the logarithm of that integral from x on."""
    rest = log_integral(xp, lambda y, a, x: a * y - x * xp.ops.expm1(y), 0.0, a, x)
    return xp.log(x) * a - x + rest


def log_lowerbeta(xp: Any, a: Value, b: Value, x: Value) -> Value:
    """Return the logarithm of the integral of t**(a - 1) (1 - t)**(b - 1) from 0 to x."""

    def exponent(y: Value, a: Value, b: Value, x: Value) -> Value:
        return (b - 1) * xp.ops.log(1 - x - x * xp.ops.expm1(-y)) - a * y

    return xp.log(x) * a + log_integral(xp, exponent, 0.0, a, b, x)


def log_abs_gamma(xp: Any, a: Value, b: Value) -> Value:
    """Return log |gamma(a + b i)|, by the real part of Stirling's series ten steps on."""
    ops, u = xp.ops, a + 10
    log_size, angle = ops.log(u * u + b * b) / 2, xp.atan2(b, u)
    value = (u - 0.5) * log_size - b * angle - u + _HALF_LOG_2_PI
    for n, number in zip(range(16, 0, -2), gamma.BERNOULLI, strict=True):
        power = ops.exp((1 - n) * log_size) * xp.cos((n - 1) * angle)
        value = value + number / (n * (n - 1)) * power
    return value - sum(ops.log((a + j) ** 2 + b * b) for j in range(10)) / 2


def log_hyp1f1(xp: Any, a: Value, b: Value, x: Value) -> Value:
    """Return log M(a, b, x): by Euler's integral if 0 < a < b, and otherwise by the series."""
    ops = xp.ops

    def exponent(odds: Value, a: Value, b: Value, x: Value) -> Value:
        log_t = -xp.softplus(-odds)
        return a * log_t - (b - a) * xp.softplus(odds) + x * ops.exp(log_t)

    def integral(a: Value, b: Value, x: Value) -> Value:
        scale = xp.lgamma(b) - xp.lgamma(a) - xp.lgamma(b - a)
        return log_integral(xp, exponent, -math.inf, a, b, x) + scale

    def series(a: Value, b: Value, x: Value) -> Value:
        # M(a, b, x) = exp(x) M(b - a, b, -x), so the terms need not alternate for ever.
        a, shift, n = ops.where(x < 0, b - a, a), ops.where(x < 0, x, 0), xp.arange(_KUMMER_TERMS)
        ratios = (a[..., None] + n) / (b[..., None] + n) * (x - 2 * shift)[..., None] / (n + 1)
        terms = ops.cumprod(ratios, -1)
        excess = ops.sum(terms, -1)
        return ops.where(
            abs(terms[..., -1]) <= xp.eps * abs(excess), shift + ops.log1p(excess), math.nan
        )

    return xp.piecewise((a > 0) & (a < b), integral, series, a, b, x)
