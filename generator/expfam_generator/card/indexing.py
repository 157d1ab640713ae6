"""Entries and slices of vectors and matrices, counted from 0 as in Python."""

import ast

import sympy as sp

from expfam_generator.algebra.tensors import Entry, Head, Last, Roll, Shape, shape_of
from expfam_generator.errors import FormulaError

_SLICES = "the slices are v[:-1] and v[1:]; we lack others, so write their entries out"


def indexed(value: sp.Expr, index: ast.expr, dimension: int | None) -> sp.Expr:
    """`value[index]`, on a card whose dimension may be pinned."""
    shape = shape_of(value)
    if shape not in (Shape.VECTOR, Shape.MATRIX):
        raise FormulaError(f"only a whole vector or a matrix has entries, not {shape.value}")
    if isinstance(index, ast.Slice):
        if shape is not Shape.VECTOR or ast.unparse(index) not in (":-1", "0:-1", "1:"):
            raise FormulaError(_SLICES)
        return Head(value if index.upper else Roll(value, 1))
    places = [_place(part, dimension) for part in getattr(index, "elts", [index])]
    if len(places) != shape.rank:
        raise FormulaError(
            f"an entry of {shape.value} is written {('v[0]', 'M[0, 1]')[shape.rank - 1]}"
        )
    return Last(value) if places == [-1] else Entry(value, *places)


def _place(node: ast.expr, dimension: int | None) -> int:
    text = ast.unparse(node)
    if not text.removeprefix("-").isdecimal():
        raise FormulaError("an index is a whole number; for a sum over the entries, write total(v)")
    place = int(text)
    if dimension is None and place not in (0, -1):
        raise FormulaError(
            "only entries 0 and -1 exist in every dimension; pin it with a key such as "
            "`dimension: 3`"
        )
    if dimension is not None and not -dimension <= place < dimension:
        raise FormulaError(f"entries are counted from 0, so the last one is {dimension - 1}")
    return place
