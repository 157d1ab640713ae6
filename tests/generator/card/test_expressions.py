"""Formulas: what they build, what is said of mistakes, and the limits."""

import math
import re

import mpmath as mp
import pytest
import sympy as sp
from scipy import special

from expfam_generator.algebra.tensors import DIMENSION, Shape, shape_of, symbol
from expfam_generator.card.expressions import Comparison, parse_comparisons, parse_expression
from expfam_generator.errors import FormulaError
from expfam_generator.reference.evaluate import evaluate

x, y = symbol("x"), symbol("y")
SCOPE = {"x": x, "y": y, "d": DIMENSION}
SCOPE |= {"v": symbol("v", Shape.VECTOR), "M": symbol("M", Shape.MATRIX)}
X, Y = 2.25, 0.5


def value_of(text):
    return float(evaluate(parse_expression(text, SCOPE), {x: mp.mpf(X), y: mp.mpf(Y)}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(
            (f"{name}(x)", getattr(math, name)(X))
            for name in "exp log sqrt log1p expm1 sin cos tan sinh cosh tanh atan".split()  # noqa: SIM905
        ),
        *(
            (f"{name}(x)", getattr(special, name)(X))
            for name in ("gamma", "factorial", "digamma", "erf", "erfc", "ndtr", "log_ndtr", "zeta")
        ),
        ("abs(log(y))", -math.log(Y)),
        ("lgamma(x)", math.lgamma(X)),
        ("binomial(x, y)", special.binom(X, Y)),
        ("beta(x, y)", special.beta(X, Y)),
        ("lbeta(x, y)", special.betaln(X, Y)),
        ("trigamma(x)", special.polygamma(1, X)),
        ("polygamma(3, x)", special.polygamma(3, X)),
        ("besseli(y, x)", special.iv(Y, X)),
        ("besselk(y, x)", special.kv(Y, X)),
        ("zeta(x, y)", special.zeta(X, Y)),
        ("lmvgamma(x, 3)", special.multigammaln(X, 3)),
        ("mvdigamma(x, 2)", special.digamma(X) + special.digamma(X - 0.5)),
        ("tan(x + pi/2)", math.tan(X + math.pi / 2)),
        ("-x**2 + 2**-y - x/y/3 + 2**y**2", -(X**2) + 2**-Y - X / Y / 3 + 2**Y**2),
        ("pi*e + euler_gamma", math.pi * math.e + 0.5772156649015329),
        ("where(x > y, 1, inf)", 1),
        ("where(x < y, 1, -inf)", -math.inf),
        ("where(y > 0.5, 1, 2)", 2),
        ("where(y >= 0.5, 1, 2)", 1),
        ("where(y == 0.5, 1, 2)", 1),
        ("where(y == 0.4, 1, 2)", 2),
        ("where(0 < x < 1, 1, 2)", 2),
        ("where(0 < y < 1 and x > 2, 1, 2)", 1),
        (" + ".join(["x"] * 400), 400 * X),
    ],
    ids=lambda item: str(item)[:30],
)
def test_values_agree_with_scipy(text, expected):
    assert value_of(text) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("text", "top", "bottom"),
    [("0.1", 1, 10), ("1e3", 1000, 1), ("0x10", 16, 1), ("1_000", 1000, 1), (".5E-2", 1, 200)],
)
def test_numbers_are_exact(text, top, bottom):
    assert parse_expression(f"θ*{text}", {"θ": x}) == x * sp.Rational(top, bottom)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("total(log(v)) + norm(v) + product(v) + last(v)", Shape.SCALAR),
        ("inner(M, M) + det(M) + logdet(M) + trace(matmul(M, M))", Shape.SCALAR),
        ("matvec(inv(M), v) + append(head(v), 1) + 1", Shape.VECTOR),
        ("head(v)/last(v)", Shape.SHORT),
        ("outer(v, v)/x - identity(d)", Shape.MATRIX),
    ],
)
def test_shapes(text, shape):
    assert shape_of(parse_expression(text, SCOPE)) is shape


def test_names_hide_constants_but_not_functions():
    assert parse_expression("e + exp(exp)", {"e": x, "exp": y}) == x + sp.exp(y)


def test_comparisons_and_extra_functions():
    found = parse_comparisons(
        "0 < x <= 1, twice(y) == x and x > y", SCOPE, {"twice": lambda u: 2 * u}
    )
    expected = [(0, "<", x), (x, "<=", 1), (2 * y, "==", x), (y, "<", x)]
    assert found == tuple(Comparison(*link) for link in expected)


MISTAKES = {
    "x^2": "write `**`",
    "x²": "x**2",
    "2x": "write `2*x`",
    "0.5 log(x)": "write `0.5*log`",
    "2(x)": "write `2*(`",
    "x(1 - x)": "needs `*`",
    "(x + 1)(x - 1)": "needs `*`",
    "log x": "missing between `log` and `x`",
    "(x + 1)y": "missing between `)` and `y`",
    "x!": "factorial(x)",
    "1 + |x|": "abs(x)",
    "−x": "ASCII minus",
    "2×x": "write `*`",
    r"\frac{1}{x}": "not LaTeX",
    "x\u200b": "zero width space",
    "lambda*x": "reserved word in Python; call it `lam`",
    "x if y else 1": "where(",
    "ln(x)": "write `log`",
    "np.log(x)": "`log`",
    "math.pi": "`pi`",
    "log_gamma(x)": "write `lgamma`",
    "scipy.special.gammaln(x)": "write `lgamma`",
    "Gamma(x)": "did you mean `gamma`",
    "lgama(x)": "did you mean `lgamma`",
    "sum(v)": "write `total`",
    "log": "except as the function log(x)",
    "zzz": "the names here are x, y",
    "log(x, 2)": "log(x) cannot take 2 arguments",
    "zeta()": "zeta(s, a=1) cannot take 0",
    "log(x=2)": "by position",
    "log((x)": "2 open and 1 close",
    "x +": "ends too early",
    "F = x": "only the right-hand side",
    "0,5": "decimals take a point",
    "x // 2": "the operators are",
    "[x + 1]*2": "group with parentheses",
    "where(x, 1, 2)": "expected a comparison",
    "x/0": "divides by zero",
    "1/(x - x)": "divides by zero",
    "0**-1": "divides by zero",
    "tan(pi/2)": "pole",
    "log(0)": "must be positive",
    "lgamma(-1)": "must be positive",
    "sqrt(-1)": "complex",
    "(-8)**(1/3)": "complex",
    "2j": "complex",
    "inf - inf": "inf can only stand alone",
    "total(x)": "expected a vector, found a scalar",
    "M*v": "cannot combine a matrix with a vector",
    "M + 1": "cannot add a scalar to a matrix",
    "M*M": "use matmul",
    "M/M": "use inv",
    "log(M)": "logdet",
    "v + head(v)": "cannot combine",
    "inner(v, M)": "cannot combine",
    "identity(3)": "identity(d)",
    "v[1]": "dimension: 3",
    "v[2:]": "we lack others",
    "M[0]": "M[0, 1]",
    "x[0]": "only a whole vector",
    "__import__('math')": "is not allowed",
    "x.__class__": "unknown name",
    "eval(x)": "unknown function",
}

BEYOND_LIMITS = [
    "9**9**9",
    "((x**9)**9)**9",
    "((x**9 + 1)**9 + 1)**9",
    "(x + 1)**((y + 9)**9)",
    "2**(x + 10**50)",
    "1e999999",
    "1e-999999",
    "1e" + "9" * 30,
    "9" * 61,
    "*".join(["1e50"] * 300),
    "factorial(10**9)",
    "gamma(exp(50))",
    "polygamma(10**6, x)",
    "lmvgamma(x, 10**6)",
    "exp(exp(exp(exp(9))))",
    "log(1 + exp(-1e50))",
    "exp(1e50*log(2))",
    "exp(y*(x + 1e50*log(2)))",
    "exp(1e50*x)**(log(2)/x)",
    "12**0.9999999999",
    "(4*10**50 + 4)**0.997",
    "(x + y + d + 1)**99",
    "1/cosh((log(x) + sqrt(y))**50)",
    "sqrt(log(atan(1 + lgamma(30)**(1/3))**-2))",
    "1/exp((pi - erfc(-1))**(cos(0.5) + 39))",
    "x" + " + x" * 1000,
    "-" * 1900 + "x",
    "(" * 900 + "x" + ")" * 900,
    "x" + "**x" * 600,
    "exp(" * 9 + "x" + ")" * 9,
    "beta(" * 8 + "x" + ", y + x**2 + log(y))" * 8,
]


@pytest.mark.parametrize(("text", "advice"), MISTAKES.items())
def test_mistakes_are_explained(text, advice):
    with pytest.raises(FormulaError, match=re.escape(advice)):
        parse_expression(text, SCOPE)


@pytest.mark.parametrize("text", BEYOND_LIMITS, ids=lambda text: text[:30])
def test_limits(text):
    with pytest.raises(FormulaError, match="limited to"):
        parse_expression(text, SCOPE)


@pytest.mark.parametrize(
    "text",
    [
        "exp(-x**2/2e6)",
        "x**100 + 10**-60 + x**0.371 + (2*x)**1.5",
        "log(sqrt(pi)*gamma(1/3)/gamma(5/6))",
        "log(cosh(pi*(x - y)/(2*sqrt(y))))",
        "tan(pi*(exp(-x/y) - 1/2))",
        "exp(-(log(x) - y)**2/(2*y))",
        "0.91893853320467274178032973640562",
    ],
)
def test_limits_leave_room_for_real_formulas(text):
    assert math.isfinite(value_of(text))
