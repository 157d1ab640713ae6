"""The value of any expression of the algebra, in mpmath or in float64.

A value may carry leading batch axes before those of its shape. `Average` takes the mean over the
first of them, so observations go in stacked along axis 0, with any weights under `WEIGHTS`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra import special, tensors
from expfam_generator.algebra.indicators import Indicator
from expfam_generator.algebra.integrals import OfIntegral
from expfam_generator.algebra.tensors import DIMENSION, IDENTITIES, Shape, shape_of
from expfam_generator.reference import matrices
from expfam_generator.reference.functions import PRECISE, Number, Numbers

__all__ = ["WEIGHTS", "Number", "Program", "Values", "evaluate", "evaluate_all"]

Values = Mapping[sp.Symbol, Number]
_Step = Callable[..., Number]

#: The weights of an `Average`, which add up to 1. Without them, all are equal.
WEIGHTS = sp.Symbol("@weights")

#: How to find the value of an `OfIntegral`, which `integrate.normalizer` enters.
RULES: list[Callable[[sp.Expr, Values], Number]] = []

_CONSTANTS = {
    sp.pi: mp.pi,
    sp.E: mp.e,
    sp.EulerGamma: mp.euler,
    sp.oo: mp.inf,
    -sp.oo: mp.ninf,
    sp.nan: mp.nan,
    sp.zoo: mp.nan,
    sp.I: mp.nan,
}
_NAMES = {**special.ELEMENTARY, sp.Abs: "abs", sp.Pow: "power"}
_FACTORISATIONS = {
    tensors.LogDet: matrices.logdet,
    tensors.Inv: matrices.inverse,
    tensors.Cholesky: matrices.cholesky,
}


def _diagonal_matrix(vector: Number) -> Number:
    zero = mp.zero if vector.dtype == object else 0.0
    return np.where(np.eye(vector.shape[-1], dtype=bool), vector[..., None, :], zero)


#: For each operation: the shape of its arguments (the last repeats), and what it does with them.
_OPERATIONS: dict[type, tuple[tuple[Shape, ...], _Step]] = {
    tensors.Trace: ((Shape.MATRIX,), lambda m: np.trace(m, axis1=-2, axis2=-1)),
    tensors.Last: ((Shape.VECTOR,), lambda v: v[..., -1][()]),
    tensors.Transpose: ((Shape.RECTANGLE,), lambda m: np.swapaxes(m, -1, -2)),
    tensors.RowTotals: ((Shape.RECTANGLE,), lambda m: m.sum(axis=-1)),
    tensors.CumSum: ((Shape.VECTOR,), lambda v: np.cumsum(v, axis=-1)),
    tensors.Head: ((Shape.VECTOR,), lambda v: v[..., :-1]),
    tensors.MatVec: ((Shape.MATRIX, Shape.VECTOR), lambda m, v: (m @ v[..., None])[..., 0]),
    tensors.Outer: ((Shape.VECTOR,), lambda u, v: u[..., :, None] * v[..., None, :]),
    tensors.Diag: ((Shape.VECTOR,), _diagonal_matrix),
    tensors.Diagonal: ((Shape.MATRIX,), lambda m: np.diagonal(m, axis1=-2, axis2=-1)),
    tensors.Hadamard: ((Shape.MATRIX,), np.multiply),
    tensors.MatMul: ((Shape.MATRIX,), lambda *factors: reduce(np.matmul, factors)),
}


def _with_axes(value: Number, count: int) -> Number:
    return np.asarray(value)[(..., *(None,) * count)] if count else value


def _broadcast(value: Number, *axes: Number) -> Number:
    """A scalar in the shape that it should have: sympy cancels `v - v` to the scalar 0."""
    return np.broadcast_to(_with_axes(value, len(axes)), (*np.shape(value), *map(int, axes)))


def _append(head: Number, last: Number) -> Number:
    batch = np.broadcast_shapes(head.shape[:-1], np.shape(last))
    head = np.broadcast_to(head, batch + head.shape[-1:])
    return np.concatenate([head, np.broadcast_to(last, batch)[..., None]], axis=-1)


def _average(terms: Number, values: Values) -> Number:
    if WEIGHTS in values:
        return np.tensordot(values[WEIGHTS], terms, axes=1)[()]
    return terms.sum(axis=0) / len(terms)


class Program:
    """Expressions compiled once into a list of steps, with shared parts computed once.

    With `shapes`, each result is broadcast to that shape.
    """

    def __init__(
        self,
        expressions: Sequence[sp.Expr],
        numbers: Numbers = PRECISE,
        shapes: Sequence[Shape] | None = None,
    ) -> None:
        self._numbers = numbers
        self._steps: list[tuple[_Step, tuple[int, ...]]] = []
        self._slots: dict[sp.Basic, int] = {}
        expressions = [sp.S(expression) for expression in expressions]
        wanted = shapes or [shape_of(expression) for expression in expressions]
        self._results = [self._shaped(*pair) for pair in zip(expressions, wanted, strict=True)]

    def __call__(self, values: Values) -> tuple[Number, ...]:
        """The value of each expression."""
        slots: list[Number] = [values]
        with np.errstate(all="ignore"):
            for step, arguments in self._steps:
                slots.append(step(*[slots[index] for index in arguments]))
        return tuple(slots[index] for index in self._results)

    def _add(self, step: _Step, *arguments: int) -> int:
        self._steps.append((step, arguments))
        return len(self._steps)

    def _slot(self, node: sp.Basic) -> int:
        if node not in self._slots:
            self._slots[node] = self._compile(node) if node.args else self._atom(node)
        return self._slots[node]

    def _shaped(self, node: sp.Basic, wanted: Shape) -> int:
        if shape_of(node).rank or not wanted.rank:
            return self._slot(node)
        return self._add(_broadcast, self._slot(node), *map(self._slot, wanted.axes))

    def _atom(self, node: sp.Basic) -> int:
        convert = self._numbers.convert
        if node in IDENTITIES.values():
            return self._add(lambda d: convert(np.eye(int(d))), self._slot(shape_of(node).length))
        if node.is_Symbol:
            return self._add(lambda values: convert(values[node]), 0)
        if node in _CONSTANTS:
            return self._add(lambda: convert(+_CONSTANTS[node]))
        ratio = sp.Rational(node)
        return self._add(lambda: convert(mp.mpf(ratio.p) / ratio.q))

    def _compile(self, node: sp.Basic) -> int:
        kind, numbers = type(node), self._numbers
        if isinstance(node, OfIntegral):
            return self._add(lambda values: numbers.convert(RULES[0](node, values)), 0)
        if kind in _FACTORISATIONS:
            matrix = self._shaped(node.args[0], Shape.MATRIX)
            return self._add(lambda m: _FACTORISATIONS[kind](m, numbers), matrix)
        if kind in _OPERATIONS:
            shapes, step = _OPERATIONS[kind]
            shapes += shapes[-1:] * (len(node.args) - len(shapes))
            return self._add(step, *map(self._shaped, node.args, shapes))
        if isinstance(node, Indicator):
            return self._slot(node.choose())
        if kind in (tensors.Entry, tensors.Roll):
            first, places = node.args[0], tuple(map(int, node.args[1:]))
            value = self._shaped(first, (Shape.VECTOR, Shape.MATRIX)[len(places) - 1])
            if kind is tensors.Roll:
                return self._add(lambda v: np.roll(v, -places[0], axis=-1), value)
            return self._add(lambda v: v[(..., *places)][()], value)
        if kind is tensors.Across:
            column = self._shaped(node.args[0], Shape.COLUMN)
            return self._add(_broadcast, column, self._slot(DIMENSION))
        if kind is tensors.Append:
            head, last = node.args
            return self._add(_append, self._shaped(head, Shape.SHORT), self._slot(last))
        if kind is tensors.Total:
            vector, length = node.args
            if shape_of(vector) is Shape.SCALAR:
                return self._slot(vector * length)
            axes = tuple(range(-shape_of(vector).rank, 0))
            return self._add(lambda v: numbers.convert(v.sum(axis=axes)), self._slot(vector))
        if kind is tensors.Average:
            rank = shape_of(node).rank
            return self._add(
                lambda u, values: _average(u, values) if np.ndim(u) > rank else u,
                self._slot(node.args[0]),
                0,
            )
        if node.is_Add and len(node.args) == 2 and not any(shape_of(a).rank for a in node.args):
            for left, right in (node.args, node.args[::-1]):
                if (-right).is_Symbol:  # Negating would round, and x - c would miss an atom at c.
                    return self._add(np.subtract, self._slot(left), self._slot(-right))
        rank = shape_of(node).rank
        missing = [rank - shape_of(argument).rank for argument in node.args]
        function = self._entrywise(node)
        slots = map(self._slot, node.args)
        if not any(missing):
            return self._add(function, *slots)
        return self._add(lambda *parts: function(*map(_with_axes, parts, missing)), *slots)

    def _entrywise(self, node: sp.Basic) -> _Step:
        functions = self._numbers.functions
        if node.is_Add or node.is_Mul:
            operation = np.add if node.is_Add else np.multiply
            return lambda *parts: reduce(operation, parts)
        if isinstance(node, special.LogMvGamma):
            constant = self._numbers.convert
            return lambda a, d: np.add(
                _halves(functions["lgamma"], a, d), d * (d - 1) / 4 * constant(mp.log(mp.pi))
            )
        if isinstance(node, special.MvPolygamma):
            return lambda n, a, d: _halves(lambda x: functions["polygamma"](n, x), a, d)
        name = node.runtime if isinstance(node, special.Special) else _NAMES.get(type(node), "")
        if name not in functions:
            raise TypeError(f"{type(node).__name__} has no reference value")
        return functions[name]


def _halves(function: _Step, a: Number, d: Number) -> Number:
    """The sum of f(a - j/2) over j < d, of which the multivariate gamma functions are made."""
    return sum(function(a - j / 2) for j in range(int(np.ravel(d)[0])))


@lru_cache(maxsize=4096)
def _program(
    expressions: tuple[sp.Expr, ...], numbers: Numbers, shapes: tuple[Shape, ...] | None
) -> Program:
    return Program(expressions, numbers, shapes)


def evaluate_all(
    expressions: Sequence[sp.Expr],
    values: Values,
    like: Sequence[sp.Expr] | None = None,
    numbers: Numbers = PRECISE,
) -> tuple[Number, ...]:
    """The values of several expressions, each broadcast to the shape of its partner in `like`."""
    shapes = None if like is None else tuple(map(shape_of, like))
    return _program(tuple(expressions), numbers, shapes)(values)


def evaluate(expression: sp.Expr, values: Values) -> Number:
    """The value of an expression at mpmath's ambient precision; NaN where it is not real."""
    return evaluate_all((expression,), values)[0]
