"""The functions of Arb balls that take more than one method call."""

from typing import Any

# Beyond this, erfc is taken from its scaled form, whose exponent cannot outgrow the precision.
_LARGE_ERFC_ARGUMENT = 1000


def phase(x: Any) -> Any:
    """Return an angle, or a whole turn for one so large that it stands for infinity."""
    return type(x)(0, 4) if abs(x) > 2**1100 else x


def atan2(y: Any, x: Any) -> Any:
    """Return the angle of (x, y). Across the cut it stays near pi, the same direction as -pi."""
    if x < 0 and y.contains(0):
        return x.pi() + (y / x).atan()
    return type(x).atan2(y, x)


def softplus(x: Any) -> Any:
    """Return log(1 + exp(x))."""
    return x + (-x).exp().log1p() if x > 0 else x.exp().log1p()


def sqrt(x: Any) -> Any:
    """Return the square root, taking a ball that straddles 0 to hold a nonnegative number."""
    if x > 0 or x.is_zero():
        return x.sqrt()
    return type(x)(0, x.upper().sqrt().upper())


def log_erfc(x: Any) -> Any:
    """Return log erfc(x)."""
    if x > _LARGE_ERFC_ARGUMENT:
        return ((x * x).hypgeom_u(0.5, 0.5) / x.pi().sqrt()).log() - x * x
    return x.erfc().log() if x > 1 else (-x.erf()).log1p()


def log_besseli(v: Any, x: Any) -> Any:
    """Return log I_v(x)."""
    return x.bessel_i(v, scaled=True).log() + x if x > 1 else x.bessel_i(v).log()


def bessel_ratio(v: Any, x: Any) -> Any:
    """Return I_{v+1}(x) / I_v(x)."""
    return x.bessel_i(v + 1, scaled=True) / x.bessel_i(v, scaled=True)


def log_abs_gamma(a: Any, b: Any) -> Any:
    """Return log |gamma(a + b i)|."""
    import flint

    return flint.acb(a, b).lgamma().real


def zeta(n: int, s: Any, a: Any) -> Any:
    """Return the n-th derivative in s of the Hurwitz zeta function."""
    import flint

    if n == 0:
        return flint.acb(s).zeta(a).real
    # Series are cut to a global length, which the caller's lock on the precision also covers.
    previous, flint.ctx.cap = flint.ctx.cap, n + 1
    try:
        return flint.arb_series([s, 1], prec=n + 1).zeta(a)[n] * flint.arb.fac_ui(n)
    finally:
        flint.ctx.cap = previous


def polygamma(n: int, x: Any) -> Any:
    """Return the n-th derivative of digamma, for n >= 1."""
    return (-1) ** (n + 1) * x.fac_ui(n) * zeta(0, n + 1, x)


def expm1(x: Any) -> Any:
    """Return exp(x) - 1. Arb's own keeps few bits of an argument with a huge negative exponent."""
    arb = type(x)
    return x + x * x * arb(0, 1) if abs(x) < arb((1, -(2**20))) else x.expm1()
