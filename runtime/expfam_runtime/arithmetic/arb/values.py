"""Arrays of Arb entries, and their arithmetic."""

import math
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any, Self

import numpy as np
from flint import arb, arb_mat

from expfam_runtime.arithmetic.arb import entries
from expfam_runtime.arithmetic.arb.precision import holding
from expfam_runtime.arithmetic.bounded import Bounded
from expfam_runtime.arithmetic.derived import DerivedOperations
from expfam_runtime.arithmetic.interface import Array, Mask, Shape, Value
from expfam_runtime.arithmetic.special.table import Function
from expfam_runtime.parallel.blocks import stop_if_abandoned

_ndarray = np.ndarray


def _each(function: Callable[..., Any], *operands: Any, results: int = 1) -> Any:
    """Apply a function of entries to single entries or, with broadcasting, to arrays."""
    if _ndarray not in map(type, operands):
        return function(*operands)
    stop_if_abandoned()
    # Conversions inside flint leave floating-point flags behind, which NumPy would report.
    with np.errstate(all="ignore"):
        return np.frompyfunc(function, len(operands), results)(*map(_boxed, operands))


def _boxed(data: Any) -> Any:
    if type(data) is _ndarray:
        return data
    box = np.empty((), object)
    box[()] = data
    return box


def _floats(data: Any) -> Any:
    return data.astype(np.float64) if type(data) is _ndarray else np.float64(data)


def _data(a: Value) -> Any:
    """Return the entry, or the array of entries, for anything that a formula may pass."""
    kind = type(a)
    if kind is ArbValue:
        return a.data
    if kind is int:
        return arb(a)
    if isinstance(a, float):
        return entries.from_floats(float(a))
    parts = a.expansion() if isinstance(a, Bounded) else (a,)
    arrays = [np.asarray(part, np.float64) for part in parts]
    return _each(entries.from_floats, *(x if x.ndim else float(x) for x in arrays))


def _operator(function: Callable[[Any, Any], Any], reflected: bool = False) -> Any:
    def apply(self: "ArbValue", other: Value) -> "ArbValue":
        a, b = (_data(other), self.data) if reflected else (self.data, _data(other))
        if type(a) is _ndarray or type(b) is _ndarray:
            return ArbValue(_each(function, a, b))
        return ArbValue(function(a, b))

    return apply


def _pack(x: Any) -> Any:
    if type(x) is not arb:
        return x if type(x) is float else None
    if not x.is_finite():
        return None
    return tuple(tuple(map(int, part.man_exp())) for part in (x.mid(), x.rad()))


def _unpack(packed: Any) -> Any:
    if type(packed) is not tuple:
        return entries.UNKNOWN if packed is None else packed
    centre, radius = packed
    with holding(max(centre[0].bit_length(), 2)):
        return arb(centre, radius)


def _unpickle(packed: Any) -> "ArbValue":
    return ArbValue(_each(_unpack, packed))


class ArbValue(Bounded):
    """One entry, or an object array of them."""

    __slots__ = ("data", "whitener")
    whitener: tuple[int, "ArbValue"]  # Kept with its precision, for inv and logdet to share.

    def __init__(self, data: Any) -> None:
        self.data = data

    @property
    def shape(self) -> Shape:
        return self.data.shape if type(self.data) is _ndarray else ()

    def rearranged(self, move: Callable[[Any], Any]) -> Self:
        return type(self)(_unboxed(move(_boxed(self.data))))

    def expansion(self) -> tuple[Any, Any, Any]:
        # Enough for the remainder after two floats to be found almost exactly.
        with holding(160):
            high, low, radius = _each(entries.expansion, self.data, results=3)
        return _floats(high), _floats(low), _floats(radius)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (_each(_pack, self.data),)

    def mapped(self, function: Callable[[Any], Any]) -> Self:
        """Apply a function to each entry."""
        return type(self)(_each(function, self.data))

    def indeterminate(self) -> Mask:
        """Tell which entries came from a form such as inf - inf or 0/0."""
        return np.asarray(_each(lambda x: x is entries.INDETERMINATE, self.data), bool)

    def __neg__(self) -> Self:
        return self.mapped(entries.negate)

    def __abs__(self) -> Self:
        return self.mapped(entries.absolute)

    __add__ = __radd__ = _operator(entries.add)
    __mul__ = __rmul__ = _operator(entries.multiply)
    __sub__ = _operator(entries.subtract)
    __rsub__ = _operator(entries.subtract, reflected=True)
    __truediv__ = _operator(entries.divide)
    __rtruediv__ = _operator(entries.divide, reflected=True)


def _unboxed(data: Any) -> Any:
    return data[()] if type(data) is _ndarray and not data.ndim else data


def _product(a: Any, b: Any) -> Any:
    """Multiply two object matrices."""
    stop_if_abandoned()
    (m, n), p = a.shape, b.shape[1]
    left, right = a.ravel().tolist(), b.ravel().tolist()
    if {*map(type, left), *map(type, right)} <= {arb}:
        product = arb_mat(m, n, left) * arb_mat(n, p, right)
        return np.fromiter(product.entries(), object, m * p).reshape(m, p)
    terms = (_each(entries.multiply, a[:, k, None], b[k]) for k in range(n))
    return reduce(partial(_each, entries.add), terms)


class _NotPositiveError(Exception):
    """A pivot is not certainly positive. The argument is the entry that results."""


def _whiten(matrix: Any) -> Any:
    """Invert the Cholesky factor by halves, which widens balls far less than going by rows."""
    d = len(matrix)
    if d == 1:
        pivot = matrix[0, 0]
        if not pivot > 0:
            raise _NotPositiveError(math.nan if pivot <= 0 else entries.UNKNOWN)
        return _boxed(pivot.rsqrt()).reshape(1, 1)
    half = d // 2
    result = np.full((d, d), _boxed(arb(0)))
    first = result[:half, :half] = _whiten(matrix[:half, :half])
    coupling = _product(matrix[half:, :half], first.T)
    second = result[half:, half:] = _whiten(matrix[half:, half:] - _product(coupling, coupling.T))
    result[half:, :half] = -_product(second, _product(coupling, first))
    return result


def _whiten_or_fail(matrix: Any) -> Any:
    irregular = [x for x in matrix.flat if type(x) is not arb]
    if irregular:
        undefined = any(type(x) is float and math.isnan(x) for x in irregular)
        return _boxed(math.nan if undefined else entries.INDETERMINATE)
    try:
        with np.errstate(all="ignore"):
            return _whiten(matrix)
    except _NotPositiveError as failure:
        return _boxed(failure.args[0])


class ArbArithmetic(DerivedOperations):
    """Arb at a given precision. It is valid only inside the `arbitrary` context that gave it."""

    inf = ArbValue(math.inf)

    def __init__(self, bits: int) -> None:
        super().__init__()
        self.bits, self.unit = bits, 2.0**-bits
        with holding(bits):
            self.pi, self.euler_gamma = ArbValue(arb.pi()), ArbValue(arb.const_euler())

    def implement(self, function: Function) -> Callable[..., Value]:
        def apply(*arguments: Any) -> Any:
            stop_if_abandoned()  # An entry of a special function may take milliseconds.
            return entries.apply(function, *arguments)

        return lambda *arguments: ArbValue(_each(apply, *map(_data, arguments)))

    def join(self, merge: Callable[..., Any], *values: Value) -> Value:
        return ArbValue(_unboxed(merge(*(_boxed(_data(v)) for v in values))))

    def number(self, a: Value, /) -> Value:
        return a if type(a) is ArbValue else ArbValue(_data(a))

    def midpoint(self, v: Value, /) -> Array:
        mid: Array = _floats(_each(entries.midpoint, _data(v)))
        return mid

    def radius(self, v: Value, /) -> Array:
        radius: Array = _floats(_each(entries.radius, _data(v)))
        return radius

    def exact(self, v: Value, /) -> Value:
        return self.number(v).mapped(entries.centre)

    def widen(self, v: Value, error: Value, /) -> Value:
        return ArbValue(_each(entries.widen, _data(v), _data(error)))

    def where_positive(self, test: Value, a: Value, b: Value, /) -> Value:
        return ArbValue(_each(entries.choose, _data(test), _data(a), _data(b)))

    def sum(self, v: Value, axis: int) -> Value:
        with np.errstate(all="ignore"):
            total = np.frompyfunc(entries.add, 2, 1).reduce(_data(v), axis, initial=arb(0))
        return ArbValue(total)

    def matmul(self, a: Value, b: Value, /) -> Value:
        a, b = _data(a), _data(b)
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b))
        result = np.empty((*batch, a.shape[-2], b.shape[-1]), object)
        for index in np.ndindex(batch):
            result[index] = _product(a[index], b[index])
        return ArbValue(result)

    def whitener(self, matrix: Value, /) -> Value:
        matrix = self.number(matrix)
        bits, whitener = getattr(matrix, "whitener", (None, None))
        if bits != self.bits:
            whitener = ArbValue(np.empty(matrix.shape, object))
            for index in np.ndindex(matrix.shape[:-2]):
                whitener.data[index] = _whiten_or_fail(matrix.data[index])
            matrix.whitener = self.bits, whitener
        return whitener

    def cholesky(self, matrix: Value, /) -> Value:
        matrix = self.number(matrix)
        factor = self.matmul(self.symmetric(matrix), self.transpose(self.whitener(matrix)))
        return factor * np.tri(matrix.shape[-1])


at_precision = cache(ArbArithmetic)
# Its functions follow the precision in force, so any instance serves the operators.
ArbValue.xp = at_precision(53)
