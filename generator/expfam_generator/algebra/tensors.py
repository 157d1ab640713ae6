"""Symbols with a shape, and the operations that change a shape.

`+`, `*` and the scalar functions act entry by entry on vectors and rectangular matrices, and a
scalar broadcasts against those. Square matrices can only be added and scaled. The operations are
inert: `normalise` expands them.
"""

from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from typing import ClassVar

import sympy as sp

#: The dimension of a vector or matrix family.
DIMENSION = sp.Symbol("d", integer=True, positive=True)
#: The number of rows of its rectangular matrices, which have d columns.
ROWS = sp.Symbol("n_rows", integer=True, positive=True)


class Shape(Enum):
    """What a value is, for one observation or one member."""

    SCALAR = "a scalar"
    VECTOR = "a vector"
    SHORT = "a vector without its last entry"
    MATRIX = "a matrix"
    COLUMN = "a vector with an entry for each row"
    RECTANGLE = "a rectangular matrix"
    FLIPPED = "a transposed rectangular matrix"
    ROW_MATRIX = "a rows-by-rows matrix"

    @property
    def axes(self) -> tuple[sp.Expr, ...]:
        """The length of each array axis."""
        return _AXES[self]

    @property
    def rank(self) -> int:
        """The number of array axes."""
        return len(_AXES[self])

    @property
    def length(self) -> sp.Expr:
        """The length of the last axis."""
        return (DIMENSION, *self.axes)[-1]

    @property
    def is_square(self) -> bool:
        """Whether it is a matrix whose symbols are symmetric."""
        return self in (Shape.MATRIX, Shape.ROW_MATRIX)

    @classmethod
    def of(cls, *axes: sp.Expr) -> "Shape":
        """The shape with these axes."""
        return next(shape for shape in cls if shape.axes == axes)

    @classmethod
    def counting(cls, entries: sp.Expr) -> "Shape":
        """The shape that has this many entries, among those that can be summed."""
        return next(shape for shape in cls if sp.Mul(*shape.axes) == entries)


_AXES = {
    Shape.SCALAR: (),
    Shape.VECTOR: (DIMENSION,),
    Shape.SHORT: (DIMENSION - 1,),
    Shape.MATRIX: (DIMENSION, DIMENSION),
    Shape.COLUMN: (ROWS,),
    Shape.RECTANGLE: (ROWS, DIMENSION),
    Shape.FLIPPED: (DIMENSION, ROWS),
    Shape.ROW_MATRIX: (ROWS, ROWS),
}


class ShapeError(ValueError):
    """An operation was given a value of the wrong shape."""


class Vector(sp.Symbol):
    """A vector of length d."""


class ShortVector(sp.Symbol):
    """A vector of length d - 1."""


class Matrix(sp.Symbol):
    """A symmetric d-by-d matrix."""


class Column(sp.Symbol):
    """A vector with an entry for each row of a rectangular matrix."""


class Rectangle(sp.Symbol):
    """A matrix of any entries, with d columns."""


class Flipped(sp.Symbol):
    """The transpose of such a matrix."""


class RowMatrix(sp.Symbol):
    """A symmetric matrix with as many rows as a rectangular one."""


_SYMBOLS = {
    Shape.COLUMN: Column,
    Shape.RECTANGLE: Rectangle,
    Shape.FLIPPED: Flipped,
    Shape.ROW_MATRIX: RowMatrix,
    Shape.SCALAR: sp.Symbol,
    Shape.VECTOR: Vector,
    Shape.SHORT: ShortVector,
    Shape.MATRIX: Matrix,
}


def symbol(name: str, shape: Shape = Shape.SCALAR) -> sp.Symbol:
    """The symbol of that name and shape. Its sign is a fact about a domain, not an assumption."""
    return _SYMBOLS[shape](name, real=True)


class Operation(sp.Function):
    """An operation whose result has a fixed shape, or that shape with the lengths of `_LENGTHS`."""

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


class Transpose(Operation):
    """Transpose(M)."""

    result = Shape.FLIPPED


class RowTotals(Operation):
    """RowTotals(M): the sum of each row of a rectangular matrix."""

    result = Shape.COLUMN


class Across(Operation):
    """Across(v): the rectangular matrix whose every column is v."""

    result = Shape.RECTANGLE


class Inv(Operation):
    """Inv(M), for a positive or negative definite M."""

    result = Shape.MATRIX


class Cholesky(Operation):
    """Cholesky(M): the lower triangular L with L L' = M. For samplers; it has no derivative."""

    result = Shape.MATRIX


#: The d-by-d identity. Its name cannot be typed on a card, and it is among `free_symbols`.
IDENTITY = symbol("@I", Shape.MATRIX)
#: The identity of each square shape.
IDENTITIES = {Shape.MATRIX: IDENTITY, Shape.ROW_MATRIX: symbol("@J", Shape.ROW_MATRIX)}

# The axes of a result, from those of the first and the last argument.
_LENGTHS: dict[type, Callable[..., tuple[sp.Expr, ...]]] = {
    MatMul: lambda first, last: (first[0], last[-1]),
    Outer: lambda first, last: (first[0], last[-1]),
    MatVec: lambda first, last: first[:1],
    Diagonal: lambda first, last: first[:1],
    Transpose: lambda first, last: first[::-1],
    **dict.fromkeys((Inv, Cholesky, Diag, Hadamard), lambda first, last: (first[0], first[-1])),
}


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
    if type(expression) in _LENGTHS:
        first, last = (shape_of(expression.args[i]).axes for i in (0, -1))
        if ROWS in first + last:
            cancelled = (DIMENSION,)
            return Shape.of(*_LENGTHS[type(expression)](first or cancelled, last or cancelled))
        if isinstance(expression, Transpose) and first:
            return Shape.MATRIX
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
    if tensors and tensors[0].rank == 2 and tensors[0] is not Shape.RECTANGLE:
        if expression.is_Add and Shape.SCALAR in shapes:
            raise ShapeError("cannot add a scalar to a matrix")
        scaled = expression.is_Mul and shapes.count(tensors[0]) == 1
        if not (expression.is_Add or scaled or isinstance(expression, Transparent)):
            raise ShapeError("a matrix can only be added or scaled; use matmul, inv or logdet")
    return tensors[0] if tensors else Shape.SCALAR


def tagged(original: sp.Symbol, tag: str) -> sp.Symbol:
    """A copy of a symbol that belongs to member `p` or `q`, or is its `step`."""
    return symbol(f"{original.name}_{tag}", shape_of(original))


def total(vector: sp.Expr) -> sp.Expr:
    """The sum of a vector's entries."""
    return Total(vector, sp.Mul(*shape_of(vector).axes or (DIMENSION,)))


def inner(left: sp.Expr, right: sp.Expr, shape: Shape | None = None) -> sp.Expr:
    """The inner product of two values of one shape: tr(AB) for symmetric matrices."""
    shape = shape or max(shape_of(left), shape_of(right), key=lambda s: s.rank)
    if shape is Shape.SCALAR or left == 0 or right == 0:
        return left * right
    if shape.is_square:
        return Trace(MatMul(left, right))
    if shape is Shape.FLIPPED:
        return Trace(MatMul(Transpose(left), right))
    return Total(left * right, sp.Mul(*shape.axes))


def norm(vector: sp.Expr) -> sp.Expr:
    """The Euclidean length of a vector."""
    return sp.sqrt(inner(vector, vector))


def spread_shape(shape: Shape) -> Shape:
    """The shape of a variance: a vector's covariance matrix, and otherwise entry by entry."""
    return Shape.of(*shape.axes * 2) if shape.rank == 1 else shape
