"""One entry of a matrix as a scalar formula, for matrices that have no plain matrix notation."""

from dataclasses import replace

import sympy as sp

from expfam_generator.algebra import tensors as ts
from expfam_generator.algebra.tensors import Shape, shape_of
from expfam_generator.typeset.formula.linear import is_linear
from expfam_generator.typeset.formula.measure import fenced
from expfam_generator.typeset.formula.notation import Glyph
from expfam_generator.typeset.formula.printer import Printer


class Kronecker(sp.Symbol):
    """An entry of the identity matrix."""


def reads_whole(value: sp.Expr) -> bool:
    """Whether a vector or a matrix can be written with no index and no product of entries."""
    vectors = (vector for node in value.atoms(ts.Diag, ts.Outer) for vector in node.args)
    return all(map(is_linear, (value, *vectors))) and not value.has(ts.Hadamard, ts.Diagonal)


def with_two_indices(printer: Printer) -> tuple[Printer, str, str]:
    """The indices of a row and a column, and a printer whose sums avoid them."""
    i, j = printer.by_entry().by_entry().indices
    return replace(printer, indices=(i, j)), i, j


def entry(printer: Printer, value: sp.Expr, *at: str) -> sp.Expr:
    """The entry at one index of a vector, or at two of a matrix."""
    if shape_of(value) is Shape.SCALAR:
        return value
    first = value.args[0] if value.args else value
    match value:
        case ts.Outer():
            return entry(printer, first, at[0]) * entry(printer, value.args[1], at[1])
        case ts.Diag():
            return entry(printer, ts.IDENTITY, *at) * entry(printer, first, at[0])
        case ts.Diagonal():
            return entry(printer, first, *at, *at)
        case ts.Hadamard():
            return sp.Mul(*(entry(printer, factor, *at) for factor in value.args))
        case ts.Head():
            return entry(printer, first, at[0])
    if value.args and not isinstance(value, ts.Operation):
        return value.func(*(entry(printer, argument, *at) for argument in value.args))
    if value in ts.IDENTITIES.values():
        if at[0] == at[1]:
            return sp.S.One
        return printer.notation.stand_in(Glyph(r"\delta", at), Kronecker)
    glyph = (printer.glyph(value) or Glyph(fenced(printer.write(value)))).indexed(*at)
    return printer.notation.stand_in(glyph, like=value)
