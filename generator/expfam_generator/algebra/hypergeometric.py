"""Lambert's W, the incomplete gamma and beta functions, and Kummer's function.

None has a derivative in its shapes that these functions could express.
"""

import sympy as sp

from expfam_generator.algebra.special import Special


class LambertW(Special):
    """LambertW(x): the w >= -1 with w exp(w) = x."""

    runtime = "lambertw"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """From differentiating its equation."""
        w = LambertW(*arguments)
        return (w / (arguments[0] * (1 + w)),)


class LogLowerGamma(Special):
    """LogLowerGamma(a, x): the logarithm of the integral of t**(a - 1) exp(-t) up to x."""

    runtime = "log_lowergamma"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """The integrand over the integral."""
        a, x = arguments
        return None, x ** (a - 1) * sp.exp(-x - LogLowerGamma(a, x))


class LogUpperGamma(Special):
    """LogUpperGamma(a, x): the logarithm of that integral from x on."""

    runtime = "log_uppergamma"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """The integrand over the integral."""
        a, x = arguments
        return None, -(x ** (a - 1)) * sp.exp(-x - LogUpperGamma(a, x))


class LogLowerBeta(Special):
    """LogLowerBeta(a, b, x): the logarithm of the integral of t**(a-1) (1 - t)**(b-1) up to x."""

    runtime = "log_lowerbeta"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """The integrand over the integral."""
        a, b, x = arguments
        return None, None, x ** (a - 1) * (1 - x) ** (b - 1) * sp.exp(-LogLowerBeta(a, b, x))


class LogKummer(Special):
    """LogKummer(a, b, x): the logarithm of the confluent hypergeometric function M."""

    runtime = "log_hyp1f1"

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """From M'(a, b, x) = (a/b) M(a + 1, b + 1, x)."""
        a, b, x = arguments
        return None, None, a / b * sp.exp(LogKummer(a + 1, b + 1, x) - LogKummer(a, b, x))
