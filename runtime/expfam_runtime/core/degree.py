"""The degree of a formula as a polynomial in some of its arguments."""

from collections.abc import Callable
from functools import cache
from math import inf
from typing import Any

from expfam_runtime.core.formula import BaseFormula

_LINEAR = {"number", "broadcast", "stack", "sum", "total", "transpose", "trace", "append"}
_BILINEAR = {"inner", "outer", "matvec", "matmul"}


class _Degree:
    """A value of which only a bound on its degree is known; inf if it is no polynomial."""

    __array_ufunc__ = None
    __iter__ = None  # Otherwise indexing would make it an endless sequence.
    shape = (2, 2)  # No degree depends on the dimension.

    def __init__(self, degree: float) -> None:
        self.degree = degree

    def __add__(self, other: Any) -> "_Degree":
        return _Degree(_of([self, other]))

    def __mul__(self, other: Any) -> "_Degree":
        return _Degree(self.degree + _of(other))

    def __truediv__(self, other: Any) -> "_Degree":
        return self * _function(other)

    def __rtruediv__(self, other: Any) -> "_Degree":
        return _Degree(_function(self).degree + _of(other))

    def __pow__(self, power: Any) -> "_Degree":
        whole = isinstance(power, int) and power > 0
        return _Degree(self.degree * power) if whole else _function(self, power)

    def __rpow__(self, base: Any) -> "_Degree":
        return _function(self, base)

    def __abs__(self) -> "_Degree":
        return _function(self)

    def __neg__(self) -> "_Degree":
        return self

    def __getitem__(self, index: Any) -> "_Degree":
        return self

    __radd__ = __sub__ = __rsub__ = __add__
    __rmul__ = __mul__


def _of(value: Any) -> float:
    if isinstance(value, list | tuple):
        return max(map(_of, value), default=0)
    return value.degree if isinstance(value, _Degree) else 0


def _function(*arguments: Any) -> _Degree:
    return _Degree(inf if _of(arguments) else 0)


class _Degrees:
    """The arithmetic of such values."""

    pi = euler_gamma = inf = _Degree(0)

    def mahalanobis_squared(self, matrix: Any, v: Any) -> _Degree:
        return _Degree(_function(matrix).degree + 2 * _of(v))

    def __getattr__(self, name: str) -> Callable[..., _Degree]:
        if name in _LINEAR:
            return lambda *arguments: _Degree(_of(arguments))
        return (lambda a, b: _Degree(_of(a) + _of(b))) if name in _BILINEAR else _function


@cache
def degree(formula: BaseFormula, *names: str) -> float:
    """A bound on the total degree in these arguments: 0 if it reads none, inf if there is none."""
    if not any(name in formula.names for name in names):
        return 0
    try:
        return _of(formula.function(_Degrees(), *(_Degree(k in names) for k in formula.names)))
    except (TypeError, AttributeError):  # It solves or integrates, and takes the result apart.
        return inf
