"""NumPy's and SciPy's ufuncs for traced values, written in the primitive operations.

Processors have no vector logarithm, exponential or sine, so those are spelt out. Each is within
the error that `special/table.py` allows it. Rarer functions call the C library entry by entry.
"""

import math
import re
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from expfam_runtime.compiler.control import call, fma, horner, piecewise
from expfam_runtime.compiler.graph import UntraceableError
from expfam_runtime.compiler.llvm import c_address, capsule_address
from expfam_runtime.compiler.traced import UFUNCS, Traced, primitive

_SMALLEST_NORMAL = 2.0**-1022
# Adding this leaves a whole number in the low bits of a float.
_WHOLE = 2.0**52
# log 2 as a float with 21 trailing zeros, so that its product with an exponent is exact, and the
# rest; and pi as three floats.
_LOG_2 = (0.6931471803691238, 1.9082149292705877e-10)
_PI = (math.pi, 1.2246467991473532e-16, -2.9947698097183397e-33)
# Up to here those three floats reduce any angle to full relative accuracy.
_LARGEST_ANGLE = 1e9

# Highest power first: Chebyshev fits to (2 atanh(s) - 2s) / s**3 in s**2, and to
# (exp(r) - 1 - r) / r**2, and Taylor's series. Each adds under a tenth of a rounding.
_ATANH = [
    0.14616585424888623,
    0.15331710618210773,
    0.18182889455674947,
    0.22222211130259878,
    0.2857142862600327,
    0.39999999999899444,
    0.666666666666667,
]
_EXP = [
    2.091479665457699e-09,
    2.5105246725855422e-08,
    2.755727335284493e-07,
    2.7557255328775363e-06,
    2.4801587325811654e-05,
    0.00019841269874876956,
    0.0013888888888883653,
    0.008333333333326119,
    0.04166666666666667,
    0.1666666666666667,
    0.5,
]
_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in range(11, 0, -1)]


def _ufunc(function: Callable[..., Any]) -> Callable[..., Any]:
    UFUNCS[function.__name__.lstrip("_")] = function
    return function


def _bits(x: float) -> int:
    return int(np.float64(x).view(np.int64))


def _on_bits(x: Any, *steps: tuple[str, int]) -> Any:
    """Apply LLVM's integer instructions, each with a constant, to the bits of a float."""
    return primitive("bits", x, detail=steps)


def _polynomial(coefficients: list[float], x: Any) -> Any:
    """The even and the odd powers apart, which halves the chain of dependent operations."""
    square, odd = x * x, len(coefficients) % 2
    return fma(horner(coefficients[odd::2], square), x, horner(coefficients[1 - odd :: 2], square))


def _split(x: Any, least: float) -> tuple[Any, Any]:
    """Return m in [least, 2 least) and e with x = m 2**e, for x > 0 and 1/2 <= least <= 1."""
    bias: Any = 1023.0
    if not (x >= _SMALLEST_NORMAL).all():
        small = x < _SMALLEST_NORMAL
        x, bias = x * np.where(small, 2.0**54, 1.0), np.where(small, bias + 54, bias)
    shifted = _on_bits(x, ("add", _bits(1.0) - _bits(least)))
    exponent = _on_bits(shifted, ("lshr", 52), ("or", _bits(_WHOLE))) - (_WHOLE + bias)
    return _on_bits(shifted, ("and", (1 << 52) - 1), ("add", _bits(least))), exponent


def _power_of_two(exponent: Any) -> Any:
    return _on_bits(exponent + (_WHOLE + 1023), ("shl", 52))


@_ufunc
def _frexp(x: Any) -> tuple[Any, Any]:
    mantissa, exponent = _split(abs(x), 0.5)
    ordinary = np.isfinite(x) & (x != 0)
    if ordinary.all():
        return mantissa * np.sign(x), exponent
    return np.where(ordinary, mantissa * np.sign(x), x), np.where(ordinary, exponent, 0)


@_ufunc
def _ldexp(x: Any, exponent: Any) -> Any:
    if (abs(exponent) < 1023).all():
        return x * _power_of_two(exponent)
    exponent = np.clip(exponent, -2044, 2044)
    half = exponent // 2
    return x * _power_of_two(half) * _power_of_two(exponent - half)


@_ufunc
def _log(x: Any) -> Any:
    # With m = 1 + f and s = f / (2 + f), log m = 2 atanh(s) = f - f**2/2 + s (f**2/2 + tail).
    mantissa, exponent = _split(x, math.sqrt(0.5))
    f = mantissa - 1
    s = f / (mantissa + 1)
    square, half = s * s, f * f / 2
    small = fma(s, fma(square, _polynomial(_ATANH, square), half), exponent * _LOG_2[1])
    value = fma(exponent, _LOG_2[0], f - (half - small))
    if (x >= _SMALLEST_NORMAL).all() and np.isfinite(x).all():
        return value
    edge = np.where(x == 0, -np.inf, np.where(x > 0, x, np.nan))
    return np.where((x > 0) & (x < np.inf), value, edge)


@_ufunc
def _log1p(x: Any) -> Any:
    rounded = x + 1
    lost = (x - (rounded - 1)) / rounded
    return np.log(rounded) + (lost if np.isfinite(x).all() else np.where(abs(lost) < 1, lost, 0))


def _exp_parts(x: Any) -> tuple[Any, Any]:
    """Return e and k with exp(x) = (1 + e) 2**k. Beyond 800 it overflows or underflows anyway."""
    x = np.clip(x, -800, 800)
    k = np.rint(x * (1 / math.log(2)))
    r = fma(k, -_LOG_2[1], fma(k, -_LOG_2[0], x))
    return fma(r * r, _polynomial(_EXP, r), r), k


@_ufunc
def _exp(x: Any) -> Any:
    excess, k = _exp_parts(x)
    return np.ldexp(excess + 1, k)


@_ufunc
def _expm1(x: Any) -> Any:
    excess, k = _exp_parts(np.maximum(x, -40))  # Below that, the result rounds to -1.
    half = np.ldexp(0.5, k)
    return 2 * fma(half, excess, half - 0.5)


def _shifted_sine(phase: float, x: Any) -> Any:
    half_turns = np.rint(fma(x, 1 / math.pi, phase))
    r = reduce(lambda rest, part: fma(half_turns - phase, -part, rest), _PI, x)
    square = r * r
    return fma(r * square, _polynomial(_SINE, square), r) * fma(half_turns % 2, -2, 1)


def _sine(name: str, phase: float) -> Callable[..., Any]:
    near, far = partial(_shifted_sine, phase), partial(_of_c, name)

    def apply(x: Any) -> Any:
        moderate = abs(x) < _LARGEST_ANGLE
        return near(x) if moderate.all() else piecewise(moderate, near, far, x)

    return apply


def _of_c(name: str, *arguments: Any) -> Any:
    return call(_native(c_address(name)), *arguments)


@cache
def _native(address: int) -> Callable[..., Any]:
    return lambda *arguments: primitive("native", *arguments, detail=address)


def _of_scipy(name: str, *arguments: Any) -> Any:
    """Call a function through SciPy's Cython interface, which has one entry for each type."""
    from scipy.special import cython_special

    signature = f"double ({'double, ' * len(arguments)}int __pyx_skip_dispatch)".encode()
    for key, capsule in cython_special.__pyx_capi__.items():
        named = re.fullmatch(rf"(__pyx_fuse_\d+)?{name}", key)
        if named and (address := capsule_address(capsule, signature)):
            return call(_native(address), *arguments)
    raise UntraceableError(f"SciPy has no C function for {name}")


def _is_constant(x: Traced) -> bool:
    return type(x.terms) is float and not x.rolled


def _extreme(beats: Any, skip_nan: bool, a: Any, b: Any) -> Any:
    if _is_constant(a):
        a, b = b, a
    if skip_nan:
        return np.where(beats(a, b) | (b != b), a, b)
    return np.where(beats(b, a) | (b != b), b, a)


@_ufunc
def _power(base: Any, exponent: Any) -> Any:
    n = exponent.terms
    if _is_constant(exponent) and n in (1, 2, 3, 4, -1, -2):
        product = reduce(np.multiply, [base] * int(abs(n)))
        return product if n > 0 else 1 / product
    return np.sqrt(base) if _is_constant(exponent) and n == 0.5 else _of_c("pow", base, exponent)


@_ufunc
def _floor_divide(x: Any, divisor: Any) -> Any:
    if not (_is_constant(divisor) and math.frexp(divisor.terms)[0] == 0.5):
        raise UntraceableError("it takes a remainder that could round")
    return np.floor(x / divisor)


@_ufunc
def _matmul(a: Any, b: Any) -> Any:
    if a.ndim == 1 or b.ndim == 1:
        return (a * b).sum(-1) if b.ndim == 1 else (a[:, None] * b).sum(-2)
    total: Any = np.zeros(())
    for k in range(a.shape[-1]):
        total = fma(a[..., :, k, None], b[..., None, k, :], total)
    return total


UFUNCS.update(
    greater=lambda a, b: b < a,
    greater_equal=lambda a, b: b <= a,
    isfinite=lambda x: abs(x) < np.inf,
    isinf=lambda x: abs(x) == np.inf,
    isnan=lambda x: x != x,
    sign=lambda x: np.where(x > 0, 1.0, np.where(x < 0, -1.0, abs(x))),
    square=lambda x: x * x,
    remainder=lambda x, divisor: x - x // divisor * divisor,
    maximum=partial(_extreme, np.greater, False),
    minimum=partial(_extreme, np.less, False),
    fmax=partial(_extreme, np.greater, True),
    fmin=partial(_extreme, np.less, True),
    sin=_sine("sin", 0.0),
    cos=_sine("cos", 0.5),
    **{name: partial(_of_c, name) for name in ("tan", "sinh", "cosh", "tanh", "hypot")},
    **{f"arc{name}": partial(_of_c, f"a{name}") for name in ("tan", "tan2", "sinh")},
    **{name: partial(_of_scipy, name) for name in ("erf", "erfc", "erfcx", "kve")},
)
