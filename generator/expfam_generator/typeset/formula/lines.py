"""Break formulas into lines. The engines shrink a line that is still too wide."""

from collections import Counter
from collections.abc import Iterable, Sequence

import sympy as sp

from expfam_generator.algebra.tensors import Average, Shape, shape_of
from expfam_generator.typeset.formula import order
from expfam_generator.typeset.formula.measure import width
from expfam_generator.typeset.formula.printer import Printer
from expfam_generator.typeset.model import Lines

#: The least width of a flash card's formula column, in em.
COLUMN = 33.0
_INDENT = r"\qquad "
# A line shrunk by more than this is hard to read, so its parts are given names instead.
_SHRINK = 1.15
# Where that fails too, a line may be shrunk to about the size of a subscript.
_MOST_SHRINK = 1.5
# Shrinking by this much goes unnoticed, and saves a line that would hold one short term.
_SQUEEZE = 1.06
# Past these sizes a formula would take over the page, and only the module has it.
_MOST_NODES, _MOST_LINES, _MOST_NAMES = 500, 6, 3
_TOO_LONG = r"\text{too long to print; see the generated module}"


def broken(printer: Printer, lead: str, expression: sp.Expr, limit: float = COLUMN) -> Lines:
    """`lead`, then the expression, on as many lines as it takes."""
    if sum(1 for _ in sp.preorder_traversal(expression)) > _MOST_NODES:
        return (lead + _TOO_LONG,)
    named: dict[sp.Symbol, sp.Expr] = {}
    while True:
        lines = _wrapped(printer, lead, expression, limit)
        for index, (name, value) in enumerate(reversed(named.items())):
            opening = r"\text{and }" if index else r"\text{where }"
            lines += _wrapped(printer, f"{_INDENT}{opening}{name} = ", value, limit)
        fits = max(map(width, lines)) <= _SHRINK * limit and len(lines) <= _MOST_LINES
        part = None if fits else _best_part(printer, [expression, *named.values()], limit)
        if part is None or len(named) == _MOST_NAMES:
            return lines if is_legible(lines, limit) else (lead + _TOO_LONG,)
        name = sp.Symbol(printer.notation.free_letter("AUVWYZ", map(str, named)))
        expression = expression.xreplace({part: name})
        named = {name: part} | {key: value.xreplace({part: name}) for key, value in named.items()}


def is_legible(lines: Lines, limit: float) -> bool:
    """Whether a cell is whole, and small enough to leave the page to the others."""
    if len(lines) > _MOST_LINES or any(_TOO_LONG in line for line in lines):
        return False
    return all(width(line) <= _MOST_SHRINK * limit for line in lines)


def _best_part(printer: Printer, formulas: Sequence[sp.Expr], limit: float) -> sp.Expr | None:
    """The scalar part whose name would save the most room."""
    # A part under a sum over the sample depends on the index, which a name would hide.
    indexed = printer.notation.data if any(f.has(Average) for f in formulas) else frozenset()
    counts = Counter(
        node
        for formula in formulas
        for node in sp.preorder_traversal(formula)
        if node.args and node not in formulas and shape_of(node) is Shape.SCALAR
        if isinstance(node, Average) or not node.free_symbols & indexed
    )
    sizes = {node: width(printer.write(node)) for node in sorted(counts, key=sp.default_sort_key)}
    worthy = [node for node, size in sizes.items() if limit / 8 < size < limit or node.is_Add]
    return max(worthy, key=lambda node: counts[node] ** 2 * sizes[node], default=None)


def _wrapped(printer: Printer, lead: str, expression: sp.Expr, limit: float) -> Lines:
    whole = lead + printer.write(expression)
    if width(whole) <= _SQUEEZE * limit:
        return (whole,)
    return filled(lead, _pieces(printer, expression, limit - width(_INDENT) - 1), limit)


def filled(lead: str, parts: Sequence[str], limit: float) -> Lines:
    """`lead`, then the parts of a formula, with a new line for each that would not fit."""
    first, *pieces = parts
    lines = [lead + first]
    if width(lines[0]) > _SHRINK * limit and width(lead) > width(_INDENT) + 2:
        lines = [lead.rstrip(), _INDENT + first]
    for piece in pieces:
        if width(lines[-1] + piece) <= limit:
            lines[-1] += " " + piece
        else:
            lines.append(_INDENT + "{}" + piece)
    return tuple(lines)


def _pieces(printer: Printer, expression: sp.Expr, limit: float) -> list[str]:
    """The terms of a sum, or a product before and from its exponential."""
    if printer.entry is None and shape_of(expression).rank == 1:
        return [printer.write(expression)]
    factors = sp.Mul.make_args(expression)
    exponentials = [factor for factor in factors if isinstance(factor, sp.exp)]
    if len(exponentials) == 1 and len(factors) > 1:
        front = sp.Mul(*(factor for factor in factors if factor not in exponentials))
        if not front.is_Add and not front.is_Rational:
            return [printer.write(front), r"\times " + printer.write(exponentials[0])]
    terms = _opened(printer, expression, limit)
    return printer.terms(terms) if len(terms) > 1 else [printer.write(expression)]


def _opened(printer: Printer, expression: sp.Expr, limit: float) -> list[sp.Expr]:
    """The terms in order, with a bracket multiplied out wherever a term is wider than a line."""
    terms = []
    for term in printer.ordered(expression):
        factors = list(sp.Mul.make_args(term))
        sizes = {factor: width(printer.write(factor)) for factor in factors if factor.is_Add}
        bracket = max(sizes, key=sizes.__getitem__, default=None)
        if bracket is None or width(printer.write(term)) <= limit or sizes[bracket] < limit / 2:
            terms.append(term)
            continue
        factors.remove(bracket)
        for part in order.terms(bracket, printer.notation):
            terms += _opened(printer, sp.Mul(*factors, part), limit)
    return terms


def flow(statements: Iterable[Lines | str], limit: float = COLUMN) -> Lines:
    """Statements one after another, with short ones sharing a line."""
    lines: list[str] = []
    shareable = False
    for statement in statements:
        block = (statement,) if isinstance(statement, str) else statement
        together = rf"{lines[-1]},\quad {block[0]}" if lines else ""
        if shareable and len(block) == 1 and width(together) <= limit:
            lines[-1] = together
        else:
            lines += block
        shareable = len(block) == 1
    return tuple(lines)
