"""The arithmetic of a framework's tensors: one precision, and derivatives of every order."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

from expfam_runtime.arithmetic import Value
from expfam_runtime.arithmetic.derived import DerivedOperations
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.arithmetic.special.table import FUNCTIONS
from expfam_runtime.errors import UnsupportedError
from expfam_runtime.interop.frameworks import gaps, integral, roots, special
from expfam_runtime.interop.frameworks.backend import Backend
from expfam_runtime.interop.frameworks.deferred import Deferred, Logarithm, Scaled

_NATIVE = ("sin", "cos", "tan", "tanh", "atan", "atan2", "sign")
_GAPS = ("log_gap", "xlogx_gap", "power_gap", "lgamma_remainder_gap", "logdet_gap")
_REMAINDERS = ("lgamma_remainder", "factorial_remainder", "digamma_remainder", "log_exprel")
_OF_ORDER = ("log_besseli", "bessel_ratio", "log_besseli_remainder", "bessel_ratio_remainder")
_EULER_GAMMA = 0.5772156649015329


def _is_number(x: Value) -> bool:
    return isinstance(x, int | float)


class TensorArithmetic(Backend, DerivedOperations):
    """Values are the framework's own tensors. Constants stay Python's numbers."""

    pi, euler_gamma, inf = math.pi, _EULER_GAMMA, math.inf
    #: If set, every value of lgamma is added to it.
    gammas: list[Value] | None = None
    #: Added to a 0 under a square root, in a formula that is a smooth function of the square.
    root_floor = 0.0

    def __init__(self, dtype: Any, limits: Any) -> None:
        self.dtype = dtype
        self.eps, self.tiny, self.huge = float(limits.eps), float(limits.tiny), float(limits.max)
        self.unit, self.bits = self.eps / 2, round(1 - math.log2(self.eps))
        found: dict[str, Any] = {name: getattr(self.ops, name) for name in _NATIVE}
        found |= {name: getattr(self.special, name) for name in ("digamma", "erf", "erfc")}
        found |= {name: partial(getattr(gaps, name), self) for name in _GAPS}
        for name in (*FUNCTIONS, *_REMAINDERS):
            if name not in found and name not in vars(TensorArithmetic):
                found[name] = partial(getattr(special, name, partial(_lacking, name)), self)
        for name, function in found.items():
            setattr(self, name, partial(self._on_tensors, function))
        for name in _OF_ORDER:
            setattr(self, name, partial(self._of_order, getattr(special, name)))

    def but(self, **changes: Any) -> Self:
        """Return a copy with some attributes changed."""
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def _on_tensors(self, function: Callable[..., Value], *xs: Value) -> Value:
        return function(*map(self.number, xs))

    def _of_order(self, function: Callable[..., Value], v: Value, x: Value) -> Value:
        return function(self, float(v) if _is_number(v) else self.number(v), self.number(x))

    def number(self, a: Value, /) -> Value:
        return a.value() if isinstance(a, Deferred) else self.tensor(a)

    def midpoint(self, v: Value, /) -> Value:
        return self.detach(self.number(v))

    def finite(self, x: Value) -> Value:
        """Return x, with the greatest float in place of infinity."""
        return x if self.surely(x) else self.ops.clip(x, None, self.huge)

    def log(self, x: Value) -> Value:
        """Return the logarithm, whose product with an exact 0 is 0."""
        if _is_number(x) and x > 0:
            return math.log(x)
        if isinstance(x, Scaled):
            return x.log()
        return Logarithm.of(self, self.ops.log, self.number(x), 0)

    def log1p(self, x: Value) -> Value:
        """Likewise log(1 + x)."""
        if isinstance(x, Scaled):
            return x.log1p()
        return Logarithm.of(self, self.ops.log1p, self.number(x), -1)

    def exp(self, x: Value) -> Value:
        """Return the exponential, which overflows only if the formula's result does."""
        return Scaled.exp(self, self.number(x))

    def expm1(self, x: Value) -> Value:
        """Likewise exp(x) - 1."""
        return Scaled.exp(self, self.number(x), less_one=True)

    def cosh(self, x: Value) -> Value:
        """Likewise the hyperbolic cosine."""
        return (self.exp(x) + self.exp(-x)) / 2

    def sinh(self, x: Value) -> Value:
        """Likewise the hyperbolic sine."""
        return (self.expm1(x) - self.expm1(-x)) / 2

    def softplus(self, x: Value) -> Value:
        """Return log(1 + exp(x)). `abs` and `maximum` would give it the wrong curvature at 0."""
        ops, x = self.ops, self.number(x)
        return ops.where(x > 0, x, 0) + ops.log1p(ops.exp(ops.where(x > 0, -x, x)))

    def sqrt(self, x: Value) -> Value:
        """Return the square root."""
        if _is_number(x):
            return math.sqrt(x)
        if isinstance(x, Scaled):
            return x**0.5
        x = self.number(x)
        return self.ops.sqrt(
            self.ops.where(x == 0, x + self.root_floor, x) if self.root_floor else x
        )

    def gammaln(self, x: Value) -> Value:
        """Return log Gamma of a tensor, in the way that is quickest for the framework."""
        return self.special.gammaln(x)

    def lgamma(self, x: Value) -> Value:
        """Return log Gamma(x)."""
        if _is_number(x) and x > 0:
            return math.lgamma(x)
        value = self.gammaln(self.number(x))
        if self.gammas is not None:
            self.gammas.append(value)
        return value

    def polygamma(self, n: int, x: Value) -> Value:
        """Return the n-th derivative of digamma. PyTorch's own first one has nine digits."""
        x = self.number(x)
        if n == 1:
            return special.trigamma_remainder(x) + 1 / x
        return self.special.polygamma(n, x) if n else self.digamma(x)

    def zeta(self, s: Value, a: Value, n: int) -> Value:
        """Return the n-th derivative in s of the Hurwitz zeta function."""
        return special.zeta(self, self.number(s), self.number(a), n)

    def where(self, condition: Any, a: Value, b: Value, /) -> Value:
        return self.ops.where(condition, self.number(a), self.number(b))

    def at_zero(self, gap: Value, limit: Value, formula: Value, /) -> Value:
        """The limit has no derivative across the point, so removable points have their own rule."""
        return formula

    def where_positive(self, test: Value, a: Value, b: Value, /) -> Value:
        return self.where(self.number(test) > 0, a, b)

    def rearrange(self, v: Value, move: Callable[[Any], Any]) -> Value:
        return move(self.number(v))

    def broadcast(self, v: Value, shape: Shape, /) -> Value:
        v = self.number(v)
        return v if v.shape == shape else self.ops.broadcast_to(v, shape)

    def stack(self, values: Sequence[Value], axis: int) -> Value:
        tensors = [self.number(value) for value in values]
        shape = self.broadcast_shapes(*(tensor.shape for tensor in tensors))
        return self.ops.stack([self.broadcast(tensor, shape) for tensor in tensors], axis)

    def joined(self, vectors: Sequence[Value]) -> Value:
        """Concatenate vectors, broadcasting the batch axes."""
        batch = self.broadcast_shapes(*(v.shape[:-1] for v in vectors))
        return self.ops.concatenate([self.broadcast(v, (*batch, v.shape[-1])) for v in vectors], -1)

    def append(self, v: Value, last: Value, /) -> Value:
        return self.joined([self.number(v), self.number(last)[..., None]])

    def sum(self, v: Value, axis: int) -> Value:
        return v.sum(axis) if isinstance(v, Scaled) else self.ops.sum(self.number(v), axis)

    def inner(self, u: Value, v: Value, /) -> Value:
        return self.sum(u * v, -1)

    def identity(self, d: int, /) -> Value:
        return self.number(self.arange(d)[:, None] == self.arange(d))

    def ones(self, n: int, /) -> Value:
        return self.broadcast(1, (n,))

    def descending_halves(self, a: Value, d: int) -> Value:
        return self.number(a)[..., None] - self.arange(d) / 2

    def matmul(self, a: Value, b: Value, /) -> Value:
        return self.number(a) @ self.number(b)

    def cholesky(self, matrix: Value, /) -> Value:
        return self.factor(self.number(matrix))

    def whitener(self, matrix: Value, /) -> Value:
        return self.solve_lower(self.cholesky(matrix), self.identity(matrix.shape[-1]))

    def logdet(self, matrix: Value, /) -> Value:
        return 2 * self.total(self.ops.log(self.diagonal(self.cholesky(matrix))))

    def mahalanobis_squared(self, matrix: Value, v: Value, /) -> Value:
        matrix, v = self.number(matrix), self.number(v)
        if math.prod(matrix.shape[:-2]) < math.prod(v.shape[:-1]):
            whitened = self.matvec(self.whitener(matrix), v)
        else:
            whitened = self.solve_lower(self.cholesky(matrix), v[..., None])[..., 0]
        return self.inner(whitened, whitened)

    def solve(self, *arguments: Any, **keywords: Any) -> tuple[Value, ...]:
        return roots.solve(self, *arguments, **keywords)

    def integral(self, measure: Any, /, *arguments: Value) -> Any:
        return integral.Integral(self.but(gammas=None), measure, *arguments)

    def natural_from_means(self, measure: Any, *arguments: Value) -> tuple[Value, ...]:
        """Return the blocks of theta at which a measure's t has the given means."""
        return integral.natural_from_means(self, measure, *arguments)


def _lacking(name: str, *_: Any) -> Value:
    raise UnsupportedError(f"the function {name} has no differentiable form")
