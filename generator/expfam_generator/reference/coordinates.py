"""Coordinates: blocks as flat vectors, intervals as lines, and moves that stay inside a domain."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.tensors import Shape, shape_of
from expfam_generator.card.model import Variable
from expfam_generator.reference.evaluate import Number, Values, evaluate, evaluate_all
from expfam_generator.reference.functions import PRECISE, Numbers
from expfam_generator.reference.matrices import cholesky
from expfam_generator.reference.points import Point, is_square, lengths


def entries(value: Number, shape: Shape) -> Number:
    """A value's free entries along its last axis: of a square matrix, the upper triangle."""
    if shape.is_square:
        return value[(..., *np.triu_indices(value.shape[-1]))]
    if shape.rank == 2:
        return value.reshape(*value.shape[:-2], -1)
    return np.asarray(value)[..., None] if shape is Shape.SCALAR else value


def flatten(blocks: Sequence[Number]) -> Number:
    """The free entries of blocks without batch axes, one block after another."""
    return np.concatenate(
        [entries(b, Shape.MATRIX) if is_square(b) else np.ravel(b) for b in blocks]
    )


def size(shape: Shape, values: Values) -> int:
    """The number of free entries."""
    axes = lengths(shape, values)
    return axes[0] * (axes[0] + 1) // 2 if shape.is_square else math.prod(axes)


def spans(blocks: Sequence[sp.Expr], values: Values) -> list[slice]:
    """Where the entries of each block lie in the flat vector."""
    ends = np.cumsum([size(shape_of(block), values) for block in blocks]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def _symmetric(upper: Number) -> Number:
    length = int(np.sqrt(2 * len(upper)))
    matrix = np.empty((length, length), dtype=upper.dtype)
    rows, columns = np.triu_indices(length)
    matrix[rows, columns] = matrix[columns, rows] = upper
    return matrix


def unflatten(flat: Number, symbols: Sequence[sp.Symbol], values: Values) -> Point:
    """The value of each symbol, from the flat vector."""
    return {
        symbol: _symmetric(flat[span])
        if shape_of(symbol).is_square
        else np.array(flat[span]).reshape(lengths(shape_of(symbol), values))[()]
        for symbol, span in zip(symbols, spans(symbols, values), strict=True)
    }


def multiplicities(symbols: Sequence[sp.Symbol], values: Values) -> Number:
    """How often each free entry counts in an inner product: twice off a matrix's diagonal."""
    count = spans(symbols, values)[-1].stop
    blocks = unflatten(np.ones(count, dtype=int), symbols, values).values()
    return flatten([2 - np.eye(len(b), dtype=int) if is_square(b) else b for b in blocks])


def from_line(
    y: Number, lower: Number, upper: Number, numbers: Numbers = PRECISE
) -> tuple[Number, Number]:
    """An increasing map from the real line onto an interval, and its derivative.

    Far out, |y| is the logarithm of the distance from an end, or of the size of the value.
    """
    exp = numbers.functions["exp"]
    if mp.isinf(lower) and mp.isinf(upper):
        return numbers.functions["sinh"](y), numbers.functions["cosh"](y)
    if mp.isinf(upper):
        gap = exp(y)
        return gap + lower, gap
    gap = exp(-y)
    if mp.isinf(lower):
        return -gap + upper, gap
    share = 1 / (gap + 1)
    rise = share * (upper - lower)
    return rise + lower, rise * (gap * share)


def _to_line(x: Number, lower: Number, upper: Number) -> Number:
    if mp.isinf(lower) and mp.isinf(upper):
        return mp.asinh(x)
    above = mp.log(x - lower) if mp.isfinite(lower) else 0
    return above - (mp.log(upper - x) if mp.isfinite(upper) else 0)


def freedom(variable: Variable, values: Values) -> int:
    """The dimension of a variable's domain."""
    if variable.domain.structure is Structure.CORRELATION:
        return size(Shape.MATRIX, values) - size(Shape.VECTOR, values)
    curved = variable.domain.structure in (Structure.SIMPLEX, Structure.SPHERE)
    shape = variable.domain.shape
    return size(shape, values) - curved * math.prod(lengths(shape, values)[:-1])


def _move(domain: Domain, value: Number, step: Number, before: Values, after: Values) -> Number:
    if domain.structure is Structure.CIRCLE:
        return mp.atan2(mp.sin(value + step[0]), mp.cos(value + step[0]))
    if domain.structure is Structure.SIMPLEX:
        shares = value * PRECISE.functions["exp"](np.append(step, mp.zero))
        return shares * (evaluate(domain.total, after) / shares.sum())
    if domain.structure is Structure.CORNER:
        shares = value * PRECISE.functions["exp"](step)
        rest = evaluate(domain.total, before) - value.sum()
        return shares * (evaluate(domain.total, after) / (shares.sum() + rest))
    if domain.structure is Structure.SPHERE:
        # The axes other than the nearest one span the sphere around a point.
        vector = value + np.insert(step, np.argmax(abs(value)), mp.zero)
        return vector / mp.norm(vector)
    if domain.structure is Structure.SYMMETRIC:
        return value + _symmetric(step)
    if domain.structure is Structure.POSITIVE_DEFINITE:
        change = np.tril(_symmetric(step))
        np.fill_diagonal(change, PRECISE.functions["exp"](np.diagonal(change)))
        factor = cholesky(value) @ change
        return factor @ factor.T
    bounds = (domain.lower, domain.upper)
    y = np.frompyfunc(_to_line, 3, 1)(value, *evaluate_all(bounds, before))
    y = y + step.reshape(np.shape(y) or 1)
    place = np.frompyfunc(lambda *arguments: from_line(*arguments)[0], 3, 1)
    result = place(y, *evaluate_all(bounds, after))
    return result[0] if domain.shape is Shape.SCALAR else result


def moved(variables: Sequence[Variable], values: Values, step: Number) -> Point:
    """`values` after a step with one entry per degree of freedom. No step leaves a domain."""
    point, start = dict(values), 0
    for variable in variables:
        end = start + freedom(variable, values)
        value = PRECISE.convert(values[variable.symbol])
        point[variable.symbol] = _move(variable.domain, value, step[start:end], values, point)
        start = end
    return point


def slope(function: Callable[[Number], Number]) -> Number:
    """The derivative at 0 by a central difference, right to two thirds of the ambient digits."""
    step = mp.ldexp(1, -mp.prec // 3)
    return (function(step) - function(-step)) / (2 * step)


def jacobian(
    function: Callable[[Values], Number], variables: Sequence[Variable], values: Values
) -> Number:
    """The derivative of a flat vector along each degree of freedom of `moved`, as columns."""
    count = sum(freedom(variable, values) for variable in variables)

    def along(axis: Number) -> Number:
        return slope(lambda step: function(moved(variables, values, axis * step)))

    return np.stack([along(axis) for axis in PRECISE.convert(np.eye(count))], axis=1)
