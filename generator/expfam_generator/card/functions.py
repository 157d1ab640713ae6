"""The functions and constants that a formula may use, and the nodes that they build."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from expfam_generator.algebra import hypergeometric, special, tensors
from expfam_generator.algebra.indicators import IsPositive
from expfam_generator.algebra.special import LogErfc, LogGamma, Polygamma
from expfam_generator.algebra.tails import logarithm
from expfam_generator.algebra.tensors import DIMENSION, ROWS, Shape, ShapeError, shape_of
from expfam_generator.card import complexes, limits
from expfam_generator.card.guards import check_power
from expfam_generator.errors import FormulaError

Builder = Callable[..., sp.Expr]


@dataclass(frozen=True)
class Function:
    """One function of the format. The signature of `build` is the one that a card sees."""

    build: Builder
    meaning: str


def usage(name: str, build: Builder) -> str:
    """How a function is called, as in `zeta(s, a=1)`."""
    arguments = inspect.signature(build).parameters.values()
    shown = [a.name if a.default is a.empty else f"{a.name}={a.default}" for a in arguments]
    return f"{name}({', '.join(shown)})"


def require(value: sp.Expr, *shapes: Shape) -> sp.Expr:
    """The value, if it has one of those shapes."""
    if shape_of(value) not in shapes:
        raise ShapeError(f"expected {shapes[0].value}, found {shape_of(value).value}")
    return value


def _vector(value: sp.Expr) -> sp.Expr:
    return require(value, Shape.VECTOR)


def _any_vector(value: sp.Expr) -> sp.Expr:
    return require(value, Shape.VECTOR, Shape.SHORT, Shape.COLUMN, Shape.RECTANGLE)


def _matrix(value: sp.Expr) -> sp.Expr:
    return require(value, Shape.MATRIX, Shape.ROW_MATRIX)


def _any_matrix(value: sp.Expr) -> sp.Expr:
    return require(value, *(shape for shape in Shape if shape.rank == 2))


def _whole_vector(value: sp.Expr) -> sp.Expr:
    return require(value, Shape.VECTOR, Shape.COLUMN)


def _product(kind: type[tensors.Operation], left: sp.Expr, right: sp.Expr) -> sp.Expr:
    sizes = shape_of(_any_matrix(left)).length, shape_of(right).axes[0]
    if sizes[0] != sizes[1]:
        raise ShapeError(
            f"cannot multiply {shape_of(left).value} by {shape_of(right).value}: a rectangular "
            "matrix is rows by d, and what goes with its rows is declared as "
            "`positive_definite(rows)` or `real_vector(rows)`"
        )
    return kind(left, right)


def _scalar(value: sp.Expr) -> sp.Expr:
    return require(value, Shape.SCALAR)


def _positive(value: sp.Expr) -> sp.Expr:
    """The argument of an inert function, which would not notice a constant outside its domain."""
    if not value.free_symbols and value.is_positive is False:
        raise FormulaError(f"the argument must be positive, and {value} is not")
    return value


def _exp(x: sp.Expr) -> sp.Expr:
    check_power(sp.E, x)
    return sp.exp(x)


def _sqrt(x: sp.Expr) -> sp.Expr:
    check_power(x, sp.S.Half)
    return sp.sqrt(x)


def _abs(x: sp.Expr) -> sp.Expr:
    if x.has(complexes.Complex):
        if isinstance(x, sp.exp):
            return sp.exp(complexes.split(x.args[0])[0])
        if x.has(LogGamma) and (x.is_Mul or (x.is_Pow and x.exp.is_Integer)):
            return sp.Mul(*map(_abs, x.args)) if x.is_Mul else _abs(x.base) ** x.exp
        return sp.sqrt(complexes.squared_modulus(x))
    # Where sympy cannot tell that x is real, it would split x into real and imaginary parts.
    return sp.Abs(x, evaluate=bool(x.is_real))


def _tan(x: sp.Expr) -> sp.Expr:
    # sympy turns tan(x + pi/2) into a cotangent, which the later stages do not know.
    return sp.tan(x).replace(sp.cot, lambda angle: 1 / sp.tan(angle))


def _lgamma(x: sp.Expr) -> sp.Expr:
    if _positive(x).is_number and (x - limits.GAMMA_ARGUMENT).is_positive:
        raise FormulaError(f"a constant argument is limited to {limits.GAMMA_ARGUMENT}")
    return LogGamma(x)


def _lbeta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return _lgamma(a) + _lgamma(b) - _lgamma(a + b)


def _lbinomial(n: sp.Expr, k: sp.Expr) -> sp.Expr:
    return _lgamma(n + 1) - _lgamma(k + 1) - _lgamma(n - k + 1)


def _polygamma(n: sp.Expr, x: sp.Expr) -> sp.Expr:
    if not (n.is_Integer and 0 <= n <= limits.ORDER):
        raise FormulaError(f"the order is limited to the whole numbers from 0 to {limits.ORDER}")
    return Polygamma(n, _positive(x))


def _log_ndtr(x: sp.Expr) -> sp.Expr:
    return LogErfc(-x / sp.sqrt(2)) - sp.log(2)


def _erfi(x: sp.Expr) -> sp.Expr:
    return 2 * x * sp.exp(hypergeometric.LogKummer(sp.S.Half, sp.S(3) / 2, x**2)) / sp.sqrt(sp.pi)


def _hyp0f1(b: sp.Expr, x: sp.Expr) -> sp.Expr:
    bessel = special.LogBesselI(b - 1, 2 * _sqrt(_positive(x)))
    return sp.exp(_lgamma(b) + bessel + (1 - b) * sp.log(x) / 2)


def _zeta(s: sp.Expr, a: sp.Expr = sp.S.One) -> sp.Expr:
    if s.is_Number and s <= 1:
        raise FormulaError("the series converges only for s > 1")
    return special.Zeta(s, _positive(a), 0)


def _lambertw(x: sp.Expr, branch: sp.Expr = sp.S.Zero) -> sp.Expr:
    if branch != 0:
        raise FormulaError("we lack every branch but the principal one")
    return hypergeometric.LambertW(x)


def _lower_gamma(a: sp.Expr, x: sp.Expr) -> sp.Expr:
    return hypergeometric.LogLowerGamma(_positive(a), _positive(x))


def _upper_gamma(a: sp.Expr, x: sp.Expr) -> sp.Expr:
    return hypergeometric.LogUpperGamma(a, _positive(x))


def _lower_beta(a: sp.Expr, b: sp.Expr, x: sp.Expr) -> sp.Expr:
    return hypergeometric.LogLowerBeta(_positive(a), b, _positive(x))


def _size(d: sp.Expr) -> sp.Expr:
    if _scalar(d).is_Number and not (d.is_Integer and 1 <= d <= limits.ORDER):
        raise FormulaError(f"a constant d is limited to the whole numbers from 1 to {limits.ORDER}")
    return d


def _inner(u: sp.Expr, v: sp.Expr) -> sp.Expr:
    if shape_of(u) is not shape_of(v):
        raise ShapeError(f"cannot combine {shape_of(u).value} with {shape_of(v).value}")
    if u == v and u.has(complexes.Complex):
        return sp.Add(*(tensors.inner(part, part) for part in complexes.split(u)))
    return tensors.inner(complexes.conjugate(u), v)


def _append(v: sp.Expr, s: sp.Expr) -> sp.Expr:
    return tensors.Append(require(v, Shape.SHORT), _scalar(s))


def _roll(v: sp.Expr, n: sp.Expr) -> sp.Expr:
    if not n.is_Integer:
        raise FormulaError("the number of places is a whole number")
    return tensors.Roll(_vector(v), -n)


def _identity(d: sp.Expr) -> sp.Expr:
    if d not in (DIMENSION, ROWS):
        raise FormulaError("the only size is the card's dimension: write identity(d)")
    return tensors.IDENTITIES[Shape.of(d, d)]


FUNCTIONS = {
    "exp": Function(_exp, "the exponential"),
    "log": Function(lambda x: logarithm(_positive(x)), "the natural logarithm"),
    "sqrt": Function(_sqrt, "the square root"),
    "log1p": Function(lambda x: logarithm(_positive(1 + x)), "log(1 + x)"),
    "expm1": Function(lambda x: _exp(x) - 1, "exp(x) - 1"),
    "abs": Function(_abs, "the absolute value"),
    "sign": Function(lambda x: IsPositive(x) - IsPositive(-x), "-1, 0 or 1"),
    "max": Function(lambda a, b: special.Where(a - b, a, b), "the greater of two values"),
    "min": Function(lambda a, b: special.Where(a - b, b, a), "the lesser of two values"),
    "log2": Function(lambda x: logarithm(_positive(x)) / sp.log(2), "log(x)/log(2)"),
    "log10": Function(lambda x: logarithm(_positive(x)) / sp.log(10), "log(x)/log(10)"),
    "xlogy": Function(lambda x, y: x * logarithm(_positive(y)), "x log(y)"),
    "logit": Function(lambda p: sp.log(_positive(p / (1 - p))), "log(p/(1 - p))"),
    "expit": Function(lambda x: 1 / (1 + _exp(-x)), "1/(1 + exp(-x))"),
    "softplus": Function(lambda x: sp.log(1 + _exp(x)), "log(1 + exp(x))"),
    "sin": Function(lambda x: sp.sin(x), "the sine"),
    "cos": Function(lambda x: sp.cos(x), "the cosine"),
    "tan": Function(_tan, "the tangent"),
    "sinh": Function(lambda x: sp.sinh(x), "the hyperbolic sine"),
    "cosh": Function(lambda x: sp.cosh(x), "the hyperbolic cosine"),
    "tanh": Function(lambda x: sp.tanh(x), "the hyperbolic tangent"),
    "sec": Function(lambda x: 1 / sp.cos(x), "1/cos(x)"),
    "csc": Function(lambda x: 1 / sp.sin(x), "1/sin(x)"),
    "cot": Function(lambda x: sp.cos(x) / sp.sin(x), "1/tan(x)"),
    "csch": Function(lambda x: 1 / sp.sinh(x), "1/sinh(x)"),
    "sech": Function(lambda x: 1 / sp.cosh(x), "1/cosh(x)"),
    "coth": Function(lambda x: 1 / sp.tanh(x), "1/tanh(x)"),
    "atanh": Function(lambda x: sp.log((1 + x) / (1 - x)) / 2, "the inverse hyperbolic tangent"),
    "asin": Function(lambda x: 2 * sp.atan(x / (1 + _sqrt(1 - x**2))), "the inverse sine"),
    "acos": Function(lambda x: 2 * sp.atan(_sqrt((1 - x) / (1 + x))), "the inverse cosine"),
    "atan": Function(lambda x: sp.atan(x), "the inverse tangent"),
    "asinh": Function(lambda x: sp.asinh(x), "the inverse hyperbolic sine"),
    "acosh": Function(lambda x: 2 * sp.asinh(_sqrt((x - 1) / 2)), "the inverse hyperbolic cosine"),
    "atan2": Function(lambda y, x: sp.atan2(y, x), "the angle of the point (x, y), up to pi"),
    "gamma": Function(lambda x: sp.exp(_lgamma(x)), "the gamma function, for x > 0"),
    "lgamma": Function(_lgamma, "log(gamma(x))"),
    "factorial": Function(lambda x: sp.exp(_lgamma(x + 1)), "gamma(x + 1)"),
    "lfactorial": Function(lambda x: _lgamma(x + 1), "log(factorial(x))"),
    "binomial": Function(lambda n, k: sp.exp(_lbinomial(n, k)), "the binomial coefficient"),
    "lbinomial": Function(_lbinomial, "log(binomial(n, k))"),
    "beta": Function(lambda a, b: sp.exp(_lbeta(a, b)), "the beta function"),
    "lbeta": Function(_lbeta, "log(beta(a, b))"),
    "poch": Function(
        lambda a, n: sp.exp(_lgamma(a + n) - _lgamma(a)),
        "gamma(a + n)/gamma(a)",
    ),
    "digamma": Function(lambda x: Polygamma(0, _positive(x)), "the derivative of lgamma"),
    "trigamma": Function(lambda x: Polygamma(1, _positive(x)), "the derivative of digamma"),
    "polygamma": Function(_polygamma, "derivative n of digamma"),
    "erf": Function(lambda x: sp.erf(x), "the error function"),
    "erfc": Function(lambda x: sp.exp(LogErfc(x)), "1 - erf(x)"),
    "erfcx": Function(lambda x: sp.exp(x**2 + LogErfc(x)), "exp(x**2) erfc(x)"),
    "erfi": Function(_erfi, "the imaginary error function"),
    "ndtr": Function(lambda x: sp.exp(_log_ndtr(x)), "(1 + erf(x/sqrt(2)))/2"),
    "log_ndtr": Function(_log_ndtr, "log(ndtr(x))"),
    "besseli": Function(
        lambda v, x: sp.exp(special.LogBesselI(v, x)),
        "the modified Bessel function I of order v, for x >= 0; at an even order, pass abs(x)",
    ),
    "besselk": Function(
        lambda v, x: sp.exp(special.LogBesselK(v, _positive(x))),
        "the modified Bessel function K of order v",
    ),
    "lambertw": Function(_lambertw, "the w >= -1 with w exp(w) = x"),
    "lowergamma": Function(
        lambda a, x: sp.exp(_lower_gamma(a, x)), "the integral of u^(a - 1) exp(-u) from 0 to x"
    ),
    "uppergamma": Function(
        lambda a, x: sp.exp(_upper_gamma(a, x)), "that integral from x to infinity, for any real a"
    ),
    "gammainc": Function(
        lambda a, x: sp.exp(_lower_gamma(a, x) - _lgamma(a)), "lowergamma(a, x)/gamma(a)"
    ),
    "gammaincc": Function(
        lambda a, x: sp.exp(_upper_gamma(a, x) - _lgamma(a)), "uppergamma(a, x)/gamma(a)"
    ),
    "exp1": Function(
        lambda x: sp.exp(_upper_gamma(sp.S.Zero, x)), "the exponential integral, uppergamma(0, x)"
    ),
    "lowerbeta": Function(
        lambda a, b, x: sp.exp(_lower_beta(a, b, x)),
        "the integral of u^(a - 1) (1 - u)^(b - 1) from 0 to x",
    ),
    "betainc": Function(
        lambda a, b, x: sp.exp(_lower_beta(a, b, x) - _lbeta(a, b)), "lowerbeta(a, b, x)/beta(a, b)"
    ),
    "hyp1f1": Function(
        lambda a, b, x: sp.exp(hypergeometric.LogKummer(a, _positive(b), x)),
        "Kummer's confluent hypergeometric function, where it is positive",
    ),
    "hyp0f1": Function(_hyp0f1, "the confluent limit function, for x > 0"),
    "zeta": Function(_zeta, "the Hurwitz zeta function; Riemann's for a = 1"),
    "lmvgamma": Function(
        lambda a, d: special.LogMvGamma(_positive(a), _size(d)),
        "the logarithm of the multivariate gamma function",
    ),
    "mvdigamma": Function(
        lambda a, d: special.MvPolygamma(0, _positive(a), _size(d)),
        "the derivative of lmvgamma in a",
    ),
    "where": Function(
        lambda test, u, v: special.Where(test, u, v),
        "u where a test such as `a > b` holds, and otherwise v; not in `natural` or F",
    ),
    "total": Function(
        lambda v: tensors.total(_any_vector(v)),
        "the sum of the entries of a vector or a rectangular matrix",
    ),
    "product": Function(
        lambda v: sp.exp(tensors.total(sp.log(_any_vector(v)))),
        "the product of a vector's entries, which are positive",
    ),
    "inner": Function(_inner, "the inner product of two vectors, or trace(uv) of two matrices"),
    "norm": Function(lambda v: sp.sqrt(_inner(_any_vector(v), v)), "the Euclidean length"),
    "outer": Function(
        lambda u, v: tensors.Outer(_whole_vector(u), _whole_vector(v)), "the matrix u v'"
    ),
    "matvec": Function(
        lambda M, v: _product(tensors.MatVec, M, _whole_vector(v)), "a matrix times a vector"
    ),
    "matmul": Function(
        lambda A, B: _product(tensors.MatMul, A, _any_matrix(B)), "a matrix times a matrix"
    ),
    "transpose": Function(lambda M: tensors.Transpose(_any_matrix(M)), "the transpose"),
    "row_totals": Function(
        lambda M: tensors.RowTotals(require(M, Shape.RECTANGLE)),
        "the sum of each row of a rectangular matrix",
    ),
    "across": Function(
        lambda v: tensors.Across(require(v, Shape.COLUMN)),
        "the rectangular matrix whose every column is v",
    ),
    "complex": Function(lambda a, b: complexes.Complex(a, b), "the complex number a + b i"),
    "real": Function(lambda z: complexes.split(z)[0], "the real part"),
    "imag": Function(lambda z: complexes.split(z)[1], "the imaginary part"),
    "angle": Function(
        lambda z: sp.atan2(*complexes.split(z)[::-1]), "the angle of a complex number, up to pi"
    ),
    "conj": Function(lambda z: complexes.conjugate(z), "the complex conjugate"),
    "inv": Function(lambda M: tensors.Inv(_matrix(M)), "the inverse of a definite matrix"),
    "logdet": Function(
        lambda M: tensors.LogDet(_matrix(M)), "log(det(M)), for a positive definite M"
    ),
    "det": Function(lambda M: sp.exp(tensors.LogDet(_matrix(M))), "the determinant, likewise"),
    "trace": Function(lambda M: tensors.Trace(_matrix(M)), "the sum of the diagonal"),
    "diag": Function(lambda v: tensors.Diag(_whole_vector(v)), "the diagonal matrix; for moments"),
    "diagonal": Function(lambda M: tensors.Diagonal(_matrix(M)), "the diagonal; for moments"),
    "hadamard": Function(
        lambda A, B: tensors.Hadamard(_matrix(A), _matrix(B)),
        "the product entry by entry; for moments",
    ),
    "cumsum": Function(lambda v: tensors.CumSum(_vector(v)), "the running sums of the entries"),
    "head": Function(lambda v: tensors.Head(_vector(v)), "a vector without its last entry"),
    "last": Function(lambda v: tensors.Last(_vector(v)), "the last entry of a vector"),
    "roll": Function(_roll, "the entries moved n places on, round a circle, as by `numpy.roll`"),
    "append": Function(_append, "the vector whose head is v and whose last entry is s"),
    "identity": Function(_identity, "the identity matrix"),
    "cholesky": Function(
        lambda M: tensors.Cholesky(_matrix(M)), "the lower Cholesky factor; for samplers"
    ),
}

CONSTANTS = {"pi": sp.pi, "e": sp.E, "euler_gamma": sp.EulerGamma, "inf": sp.oo}
