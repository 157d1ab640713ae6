"""Write vectors, matrices and sums over their entries."""

from dataclasses import replace
from itertools import pairwise

import sympy as sp

from expfam_generator.algebra import tensors as ts
from expfam_generator.algebra.tensors import DIMENSION, Shape, shape_of
from expfam_generator.card.published import SAMPLE_SIZE
from expfam_generator.typeset.formula import order
from expfam_generator.typeset.formula import spelling as book
from expfam_generator.typeset.formula.base import BasePrinter
from expfam_generator.typeset.formula.measure import fenced, is_word, joined


def operation(printer: BasePrinter, node: sp.Expr) -> str:
    """A node that takes vectors or matrices, or a sum over the sample."""
    whole = replace(printer, entry=None)
    first = node.args[0]
    match node:
        case book.SampleSum():
            inner, size = printer.by_observation(), printer.write(SAMPLE_SIZE)
            return _under(inner, rf"\sum_{{{inner.observation}=1}}^{{{size}}}", first)
        case ts.Total() if pair := inner_pair(node):
            return _inner(whole, *pair)
        case ts.Total() | book.Product():
            inner = printer.by_entry(shape_of(first))
            sign = r"\sum" if isinstance(node, ts.Total) else r"\prod"
            last = (
                f"<{printer.dimension}"
                if (node.args[1] - DIMENSION).is_negative and node.args[1].has(DIMENSION)
                else ""
            )
            return _under(inner, f"{sign}_{{{inner.entry}{last}}}", first)
        case book.Normalizer():
            return r"F(\boldsymbol{\Theta})"
        case ts.CumSum() if printer.entry is not None:
            inner = printer.by_entry()
            return _under(inner, rf"\sum_{{{inner.entry}\le {printer.entry}}}", first)
        case ts.Last():
            return replace(printer, entry=printer.dimension).power(first, sp.S.One)
        case ts.Entry():
            return (
                f"{fenced(whole.write(first))}_{{{','.join(map(printer.position, node.args[1:]))}}}"
            )
        case ts.Roll():
            return printer.shifted(node.args[1]).power(first, sp.S.One)
        case ts.Head():
            return printer.power(first, sp.S.One)
        case ts.RowTotals() if printer.entry is not None:
            inner = printer.along_row()
            return _under(inner, rf"\sum_{{{inner.indices[-1]}}}", first)
        case ts.Across() if printer.entry is not None:
            return replace(printer, entry=printer.entry.partition(",")[0]).power(first, sp.S.One)
        case ts.Transpose():
            return _raised(whole, first, r"\top")
        case ts.Inv():
            return _raised(whole, first, "-1")
        case ts.Outer() if printer.entry is None or shape_of(node).is_square:
            left, right = _alike(whole, *node.args)
            return _product(_factor(whole, left), _raised(whole, right, r"\top"))
        case ts.Hadamard():
            return fenced(r" \circ ".join(_factor(whole, argument) for argument in node.args))
        case ts.MatMul() | ts.MatVec() if printer.entry is None or shape_of(node).is_square:
            return _product(*(_factor(whole, argument) for argument in node.args))
    text = whole.write(node)
    return f"{text if isinstance(node, ts.Append) else fenced(text)}_{{{printer.entry}}}"


def _product(*factors: str) -> str:
    """Side by side, with a thin space that sets a word, a differential or two bars apart."""
    parts = [factors[0]]
    for before, factor in pairwise(factors):
        bars = before.startswith(r"\overline") and factor.startswith(r"\overline")
        parts += [r"\,", factor] if is_word(before) or is_word(factor) or bars else [factor]
    return joined(*parts)


def _under(printer: BasePrinter, sign: str, summand: sp.Expr) -> str:
    text = printer.write(summand)
    return sign + (fenced(text) if summand.is_Add or text.startswith("-") else text)


def _factor(printer: BasePrinter, operand: sp.Expr) -> str:
    return printer.power(operand, sp.S.One)


def _raised(printer: BasePrinter, operand: sp.Expr, mark: str) -> str:
    glyph = printer.glyph(operand)
    if glyph and not glyph.above:
        return replace(glyph, above=mark).write()
    return f"{fenced(printer.write(operand))}^{{{mark}}}"


def norm(printer: BasePrinter, vector: sp.Expr) -> str:
    """A vector's length."""
    text = replace(printer, entry=None).write(order.facing(vector, printer.notation))
    return fenced(text, r"\lVert", r"\rVert")


def _alike(printer: BasePrinter, left: sp.Expr, right: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Two sides of a quadratic form may both change sign."""
    return (order.facing(left, printer.notation),) * 2 if left == right else (left, right)


def _inner(printer: BasePrinter, left: sp.Expr, right: sp.Expr) -> str:
    if left == right:
        return norm(printer, left) + "^{2}"

    def place(vector: sp.Expr) -> tuple[object, ...]:
        data = bool(vector.free_symbols & printer.notation.data)
        places = sorted(map(printer.notation.place, vector.free_symbols))
        return (isinstance(vector, ts.MatVec), data, places, sp.default_sort_key(vector))

    left, right = sorted((left, right), key=place)
    if isinstance(right, ts.MatVec):
        left, operand = _alike(printer, left, right.args[1])
        right = ts.MatVec(right.args[0], operand)
    return _product(_raised(printer, left, r"\top"), _factor(printer, right))


def is_linear(expression: sp.Expr) -> bool:
    """Whether it can be written without an index: any scalar or matrix, or a sum of vectors."""
    shape, products = shape_of(expression), (ts.MatVec, ts.MatMul, ts.Outer, ts.Transpose)
    if shape.rank != 1 and shape is not Shape.RECTANGLE:
        return True
    if expression.is_Symbol or isinstance(expression, products):
        return True
    vectors = [argument for argument in expression.args if shape_of(argument) is shape]
    if expression.is_Add or isinstance(expression, ts.Average):
        return len(vectors) == len(expression.args) and all(map(is_linear, vectors))
    return bool(expression.is_Mul) and len(vectors) == 1 and is_linear(vectors[0])


def inner_pair(node: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """The two vectors, if the node is their inner product."""
    if not isinstance(node, ts.Total):
        return None
    summand = node.args[0]
    pair = (summand.base,) * 2 if summand.is_Pow and summand.exp == 2 else summand.args
    if not (summand.is_Mul or summand.is_Pow) or len(pair) != 2:
        return None
    vectors = all(shape_of(side).rank == 1 and is_linear(side) for side in pair)
    return (pair[0], pair[1]) if vectors else None


def squared_vector(node: sp.Expr) -> sp.Expr | None:
    """The vector, if the node is its squared length."""
    pair = inner_pair(node)
    return pair[0] if pair and pair[0] == pair[1] else None
