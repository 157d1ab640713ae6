"""Symbols with a shape, and the operations that change a shape.

`+`, `*` and the scalar functions act entry by entry on vectors, and a scalar broadcasts against a
vector. Matrices can only be added and scaled. The operations are inert: `normalise` expands them.
"""

from enum import Enum
from functools import lru_cache
from typing import ClassVar

import sympy as sp

#: The dimension of a vector or matrix family.
DIMENSION = sp.Symbol("d", integer=True, positive=True)


class Shape(Enum):
    """What a value is, for one observation or one member."""

    SCALAR = "a scalar"
    VECTOR = "a vector"
    SHORT = "a vector without its last entry"
    MATRIX = "a matrix"

    @property
    def rank(self) -> int:
        """The number of array axes."""
        return {Shape.SCALAR: 0, Shape.MATRIX: 2}.get(self, 1)

    @property
    def length(self) -> sp.Expr:
        """The length of each axis."""
        return DIMENSION - 1 if self is Shape.SHORT else DIMENSION


class ShapeError(ValueError):
    """An operation was given a value of the wrong shape."""


class Vector(sp.Symbol):
    """A vector of length d."""


class ShortVector(sp.Symbol):
    """A vector of length d - 1."""


class Matrix(sp.Symbol):
    """A symmetric d-by-d matrix."""


_SYMBOLS = {
    Shape.SCALAR: sp.Symbol,
    Shape.VECTOR: Vector,
    Shape.SHORT: ShortVector,
    Shape.MATRIX: Matrix,
}


def symbol(name: str, shape: Shape = Shape.SCALAR) -> sp.Symbol:
    """The symbol of that name and shape. Its sign is a fact about a domain, not an assumption."""
    return _SYMBOLS[shape](name, real=True)


class Operation(sp.Function):
    """An operation whose result has a fixed shape."""

    result: ClassVar[Shape]
    is_real = True

    def _sympystr(self, printer: sp.printing.str.StrPrinter) -> str:
        # sympy's printers go by class name, and would take MatMul and Trace for their own.
        return f"{type(self).__name__}({printer.stringify(self.args, ', ')})"


class Total(Operation):
    """Total(v, n): the sum of n entries. The length is kept because v may cancel to a scalar."""

    result = Shape.SCALAR


class Trace(Operation):
    """Trace(M)."""

    result = Shape.SCALAR


class LogDet(Operation):
    """LogDet(M), for a positive definite M."""

    result = Shape.SCALAR


class Last(Operation):
    """Last(v): the last entry of a vector."""

    result = Shape.SCALAR


class Entry(Operation):
    """Entry(v, i) or Entry(M, i, j), counted from 0, or from the end if negative."""

    result = Shape.SCALAR


class Roll(Operation):
    """Roll(v, n): the vector whose entry i is entry i + n of v, round a circle."""

    result = Shape.VECTOR


class CumSum(Operation):
    """CumSum(v): the vector whose entry i is the sum of v's entries up to i."""

    result = Shape.VECTOR


class Head(Operation):
    """Head(v): a vector without its last entry."""

    result = Shape.SHORT


class Append(Operation):
    """Append(v, s): the vector whose head is v and whose last entry is s."""

    result = Shape.VECTOR


class MatVec(Operation):
    """MatVec(M, v)."""

    result = Shape.VECTOR


class Outer(Operation):
    """Outer(u, v): u v'."""

    result = Shape.MATRIX


class Diag(Operation):
    """Diag(v): the diagonal matrix of a vector. For covariances; it has no derivative."""

    result = Shape.MATRIX


class Diagonal(Operation):
    """Diagonal(M): the diagonal of a matrix. For moments; it has no derivative."""

    result = Shape.VECTOR


class Hadamard(Operation):
    """Hadamard(A, B): the product entry by entry. For moments; it has no derivative."""

    result = Shape.MATRIX


class MatMul(Operation):
    """MatMul(A, B, ...): a product of two or more matrices."""

    result = Shape.MATRIX


class Inv(Operation):
    """Inv(M), for a positive or negative definite M."""

    result = Shape.MATRIX


class Cholesky(Operation):
    """Cholesky(M): the lower triangular L with L L' = M. For samplers; it has no derivative."""

    result = Shape.MATRIX


#: The d-by-d identity. Its name cannot be typed on a card, and it is among `free_symbols`.
IDENTITY = symbol("@I", Shape.MATRIX)


class Transparent(sp.Function):
    """A function of one value of any shape, whose result has that shape."""

    is_real = True


class Average(Transparent):
    """Average(u): the mean of u(x) over the observations."""


class Draw(sp.Function):
    """Draw(Str(method), Integer(index), Str(shape name), *arguments): one random draw.

    `method` is one of `expfam_runtime.sampling.Draws`, and `index` tells two draws apart.
    """

    is_real = True


@lru_cache(maxsize=65536)
def shape_of(expression: sp.Basic) -> Shape:
    """The shape of an expression; `ShapeError` if its parts do not fit entry by entry."""
    if isinstance(expression, Operation):
        return expression.result
    if isinstance(expression, Draw):
        return Shape[expression.args[2].name]
    if not expression.args:
        return next((s for s, kind in _SYMBOLS.items() if type(expression) is kind), Shape.SCALAR)
    shapes = [shape_of(argument) for argument in expression.args]
    tensors = sorted(set(shapes) - {Shape.SCALAR}, key=lambda shape: shape.name)
    if len(tensors) > 1:
        raise ShapeError(f"cannot combine {tensors[0].value} with {tensors[1].value}")
    if tensors == [Shape.MATRIX]:
        if expression.is_Add and Shape.SCALAR in shapes:
            raise ShapeError("cannot add a scalar to a matrix")
        scaled = expression.is_Mul and shapes.count(Shape.MATRIX) == 1
        if not (expression.is_Add or scaled or isinstance(expression, Transparent)):
            raise ShapeError("a matrix can only be added or scaled; use matmul, inv or logdet")
    return tensors[0] if tensors else Shape.SCALAR


def tagged(original: sp.Symbol, tag: str) -> sp.Symbol:
    """A copy of a symbol that belongs to member `p` or `q`, or is its `step`."""
    return symbol(f"{original.name}_{tag}", shape_of(original))


def total(vector: sp.Expr) -> sp.Expr:
    """The sum of a vector's entries."""
    return Total(vector, shape_of(vector).length)


def inner(left: sp.Expr, right: sp.Expr, shape: Shape | None = None) -> sp.Expr:
    """The inner product of two values of one shape: tr(AB) for symmetric matrices."""
    shape = shape or max(shape_of(left), shape_of(right), key=lambda s: s.rank)
    if shape is Shape.SCALAR or left == 0 or right == 0:
        return left * right
    if shape is Shape.MATRIX:
        return Trace(MatMul(left, right))
    return Total(left * right, shape.length)


def norm(vector: sp.Expr) -> sp.Expr:
    """The Euclidean length of a vector."""
    return sp.sqrt(inner(vector, vector))
