"""The special functions, each with its derivative and its name in the runtime's arithmetic.

They are inert, unlike sympy's, so that no formula grows when one meets a number. Those that
overflow are held as logarithms: gamma(x) is exp(LogGamma(x)).
"""

from typing import ClassVar

import sympy as sp


class NoDerivative(ValueError):
    """A function was differentiated in an argument for which no rule exists."""


class Special(sp.Function):
    """A real function that acts entry by entry."""

    runtime: ClassVar[str]
    is_real: ClassVar[bool | None] = True

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """The partial derivative in each argument, or None where there is none."""
        return (None,) * len(arguments)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        """The partial derivative in one argument, counted from 1 as sympy does."""
        slope = self.slopes(*self.args)[argindex - 1]
        if slope is None:
            raise NoDerivative(
                f"argument {argindex} of {self.runtime.removeprefix('log_')} has no derivative, "
                "so it may hold only numbers and fixed parameters"
            )
        return slope

    def _eval_evalf(self, prec: int) -> None:
        return None


class LogGamma(Special):
    """LogGamma(x), for x > 0."""

    runtime = "lgamma"

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        """The values that make a formula shorter."""
        return {1: sp.S.Zero, 2: sp.S.Zero, sp.S.Half: sp.log(sp.pi) / 2}.get(x)

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """The digamma function."""
        return (Polygamma(0, *arguments),)


class LogAbsGamma(Special):
    """LogAbsGamma(a, b): the logarithm of |gamma(a + b i)|, for a >= 0."""

    runtime = "log_abs_gamma"

    @classmethod
    def eval(cls, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        """It is even in b."""
        return cls(a, -b) if b.could_extract_minus_sign() else None


class Polygamma(Special):
    """Polygamma(n, x): derivative n + 1 of LogGamma."""

    runtime = "polygamma"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """The next order."""
        n, x = arguments
        return None, Polygamma(n + 1, x)


class LogMvGamma(Special):
    """LogMvGamma(a, d): the logarithm of the multivariate gamma function."""

    runtime = "lmvgamma"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """The multivariate digamma function."""
        return MvPolygamma(0, *arguments), None


class MvPolygamma(Special):
    """MvPolygamma(n, a, d): derivative n + 1 of LogMvGamma in a."""

    runtime = "mvpolygamma"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """The next order."""
        n, a, d = arguments
        return None, MvPolygamma(n + 1, a, d), None


class LogErfc(Special):
    """LogErfc(x): log(1 - erf(x))."""

    runtime = "log_erfc"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """With both exponents under one exponential, where neither underflows alone."""
        (x,) = arguments
        return (-2 * sp.exp(-(x**2) - LogErfc(x)) / sp.sqrt(sp.pi),)


class LogErfGap(Special):
    """LogErfGap(a, b): log(erf(b) - erf(a)), for a < b."""

    runtime = "log_erf_gap"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """With both exponents under one exponential, as for `LogErfc`."""
        at_a, at_b = (2 * sp.exp(-(x**2) - LogErfGap(*arguments)) for x in arguments)
        return -at_a / sp.sqrt(sp.pi), at_b / sp.sqrt(sp.pi)


class LogBesselI(Special):
    """LogBesselI(v, x): the logarithm of the modified Bessel function of the first kind."""

    runtime = "log_besseli"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """From the recurrence I'(v) = I(v + 1) + v I(v) / x."""
        v, x = arguments
        return None, BesselRatio(v, x) + v / x


class BesselRatio(Special):
    """BesselRatio(v, x): I(v + 1, x) / I(v, x)."""

    runtime = "bessel_ratio"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """The ratio's Riccati equation."""
        v, x = arguments
        ratio = BesselRatio(v, x)
        return None, 1 - ratio**2 - (2 * v + 1) * ratio / x


class LogBesselK(Special):
    """LogBesselK(v, x): the logarithm of the modified Bessel function of the second kind."""

    runtime = "log_besselk"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """From the recurrence K'(v) = v K(v) / x - K(v + 1)."""
        v, x = arguments
        return None, v / x - sp.exp(LogBesselK(v + 1, x) - LogBesselK(v, x))


class Zeta(Special):
    """Zeta(s, a, n): derivative n in s of the Hurwitz zeta function."""

    runtime = "zeta"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """The next order."""
        s, a, n = arguments
        return Zeta(s, a, n + 1), None, None


class Where(Special):
    """Where(test, a, b): a where test > 0, and otherwise b. For moments that can be infinite."""

    runtime = "where_positive"
    is_real = None

    @property
    def extreme(self) -> str | None:
        """Whether it is the "max" or the "min" of its two branches, if it is either."""
        test, yes, no = self.args
        return "max" if test == yes - no else "min" if test == no - yes else None

    def _eval_is_integer(self) -> bool | None:
        return all(branch.is_integer for branch in self.args[1:]) or None


class Log1p(Special):
    """Log1p(x): log(1 + x). Like the two below, it appears only in emitted code."""

    runtime = "log1p"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """That of the logarithm."""
        return (1 / (1 + arguments[0]),)


class Expm1(Special):
    """Expm1(x): exp(x) - 1."""

    runtime = "expm1"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """That of the exponential."""
        return (sp.exp(arguments[0]),)


class Softplus(Special):
    """Softplus(x): log(1 + exp(x))."""

    runtime = "softplus"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """The logistic function."""
        return (1 / (1 + sp.exp(-arguments[0])),)


#: sympy's own functions that a formula may hold, and their names in the runtime's arithmetic.
#: That has no asinh, which `stabilise` writes as a logarithm.
ELEMENTARY = {
    function: function.__name__
    for function in (
        *(sp.exp, sp.log, sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh),
        *(sp.atan, sp.atan2, sp.asinh, sp.sign, sp.erf),
    )
}
