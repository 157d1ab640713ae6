"""The rows of moments: the mean and variance of x, the Hessian of F and the Fisher information."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from itertools import combinations_with_replacement

import sympy as sp
from mpmath import mp

from expfam_generator.algebra.integrals import Covariance, Mean
from expfam_generator.algebra.special import Where
from expfam_generator.algebra.tensors import Outer, Shape, shape_of
from expfam_generator.derive.formulas import by_step
from expfam_generator.derive.model import SymmetricMap
from expfam_generator.derive.moments import matrix_of
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.reference.coordinates import multiplicities
from expfam_generator.reference.points import members, with_natural
from expfam_generator.typeset.cells import NATURAL, THROUGH_SOURCE, Cells
from expfam_generator.typeset.formula.entries import entry, reads_whole, with_two_indices
from expfam_generator.typeset.formula.line_element import line_element
from expfam_generator.typeset.formula.linear import is_linear
from expfam_generator.typeset.formula.lines import COLUMN, broken, is_legible
from expfam_generator.typeset.formula.measure import width
from expfam_generator.typeset.model import Lines
from expfam_generator.verify.calculus import applied, direction
from expfam_generator.verify.compare import DIGITS, agrees

INFORMATION, _HESSIAN, _MEAN = r"\mathcal{I}", r"\nabla^{2}F", r"\mathbb{E}"
# Theta is the Hessian's own variable, so a form in the source parameters must be clearly shorter.
_WORTH_CHANGING = 0.85
# In em. A longer Hessian teaches nothing, and shrinks the rest of the page.
_LONGEST = 3.5 * COLUMN


def mean(cells: Cells) -> Lines:
    """The mean of each part of the data that has one in closed form."""
    parts = zip(cells.card.data, cells.derived.mean or (), strict=False)
    moments = (_moment(cells, _MEAN, part.symbol, value) for part, value in parts)
    return cells.flow(filter(None, moments))


def variance(cells: Cells) -> Lines:
    """The variance: a covariance matrix for vector data, and entry by entry for matrix data."""
    x, value = cells.card.data[0].symbol, cells.derived.variance
    name = "Cov" if shape_of(x).rank == 1 else "Var"
    return () if value is None else _moment(cells, rf"\operatorname{{{name}}}", x, value)


def _moment(cells: Cells, name: str, x: sp.Symbol, value: sp.Expr) -> Lines:
    """`name[x] = value` and where that is finite, or nothing if it cannot be written out."""
    tests = [node.args[0] for node in sp.ordered(value.atoms(Where)) if node.args[2] is sp.oo]
    value = value.replace(
        lambda node: isinstance(node, Where) and node.args[0] in tests, lambda node: node.args[1]
    )
    if value.has(sp.oo, -sp.oo, Mean, Covariance):
        return ()
    printer, value, subjects = cells.printer, cells.polished(value), [x]
    shape = shape_of(value)
    if shape.rank == 2 and name != _MEAN and (shape_of(x).rank == 2 or not reads_whole(value)):
        if shape is Shape.RECTANGLE and not value.has(Outer):
            printer = printer.by_entry(shape)
        else:
            printer, i, j = with_two_indices(printer)
            places = [(i, j)] if shape_of(x).rank == 2 else [(i,), (j,)]
            subjects = [entry(printer, x, *place) for place in places]
            value = cells.noted(entry(printer, value, i, j))
    elif not is_linear(value):
        printer = printer.by_entry(shape)
    left = f"{name}[{', '.join(map(printer.write, subjects))}] = "
    *lines, last = broken(printer, left, value, cells.column)
    if not is_legible((*lines, last), cells.column):
        return ()
    inline = replace(cells.printer, in_script=True)
    conditions = ", ".join(inline.inequality(sp.S.Zero, test) for test in dict.fromkeys(tests))
    return (*lines, last + rf"\quad(\text{{if }}{conditions})" * bool(tests))


def hessian(cells: Cells) -> Lines:
    """The Hessian of F under its three names, and written out if that is short enough.

    It is written in theta, or in the source parameters where that saves much room. One that is too
    long is given by the two rows that it is the derivative of.
    """
    t = "t" if cells.card.data[1:] else cells.left["t"]
    names = rf"{_HESSIAN}({NATURAL}) = \operatorname{{Cov}}[{t}] = {INFORMATION}({NATURAL})"
    if cells.derived.integral is not None:
        return (names,)
    lines, formulas = cells.draft(partial(_written_out, names=names, second=cells.derived.hess_F))
    is_plain = not (lines[1:] or cells.card.theta[1:] or cells.card.has_dimension)
    if not is_plain and (other := _in_source(cells)):
        shorter = cells.draft(partial(_written_out, names=names, second=other))
        if _size(shorter[0], cells.column) < _WORTH_CHANGING * _size(lines, cells.column):
            lines, formulas = shorter
    if _size(lines, cells.column) > _LONGEST:
        return (names, rf"\text{{the Jacobian of }}{THROUGH_SOURCE}")
    cells.written += formulas
    return lines


def _size(lines: Lines, column: float) -> float:
    return sum(map(width, lines)) if is_legible(lines, column) else math.inf


@lru_cache(maxsize=1)  # A tall card is set again for each width.
def _in_source(cells: Cells) -> SymmetricMap | None:
    """The Hessian in the source parameters, once it is seen to have the verified one's values."""
    card, second = cells.card, cells.derived.hess_F
    simplifier = Simplifier(card)
    image = [block.xreplace(card.natural) for block in second.image]
    other = replace(
        second, image=tuple(by_step(block, second.steps, simplifier) for block in image)
    )
    with mp.workdps(DIGITS):
        for member in members(card, 2):
            point = with_natural(card, member)
            step = direction(len(multiplicities(card.theta, point)))
            claim, truth = (applied(linear, point, step) for linear in (other, second))
            if not agrees(claim, truth):
                return None
    return other


def _written_out(cells: Cells, names: str, second: SymmetricMap) -> Lines:
    """A matrix, one entry of it, or for tensor blocks its quadratic form."""
    theta = cells.card.theta
    if all(shape_of(block) is Shape.SCALAR for block in theta):
        lines = _matrix(cells, names, second, lambda i, j: _partials(i + 1, j + 1))
    elif (matrix := _one_matrix(second)) is None:
        step = rf"\mathrm{{d}}{NATURAL}"
        left = rf"\langle {step}, {_HESSIAN}\,{step}\rangle"
        lines = cells.formula(left, line_element(second, theta))
    elif shape_of(second.steps[0]) is Shape.VECTOR and reads_whole(cells.polished(matrix)):
        lines = cells.formula(names, matrix)
    else:
        printer, i, j = with_two_indices(cells.printer)
        value = cells.noted(entry(printer, cells.polished(matrix), i, j))
        *early, last = broken(printer, f"{_partials(i, j)} = ", value, cells.column)
        is_short = shape_of(second.steps[0]) is Shape.SHORT
        lines = (*early, last + rf"\;\;({i}, {j} < d)" * is_short)
    return lines if lines[0].startswith(names) else cells.flow([names, lines])


def _partials(i: object, j: object) -> str:
    return rf"\partial_{{{i}}}\partial_{{{j}}}F"


def _one_matrix(linear: SymmetricMap) -> sp.Expr | None:
    """The matrix of a map of one vector."""
    step, *others = linear.steps
    is_vector = not others and shape_of(step) in (Shape.VECTOR, Shape.SHORT)
    return matrix_of(linear.image[0], step) if is_vector else None


def fisher(cells: Cells) -> Lines:
    """A matrix for scalar parameters, and a line element where one is a tensor."""
    information, parameters = cells.derived.fisher, cells.parameters
    if any(shape_of(step) is not Shape.SCALAR for step in information.steps):
        length = r"\ell" if "s" in cells.notation.letters else "s"
        domains = [variable.domain for variable in cells.card.parameters]
        element = line_element(information, parameters, domains)
        return cells.formula(rf"\mathrm{{d}}{length}^{{2}}", element)

    def name(i: int, j: int) -> str:
        return f"{INFORMATION}_{{{cells.names([parameters[i], parameters[j]])}}}"

    return _matrix(cells, f"{INFORMATION}({cells.names(parameters)})", information, name)


def _matrix(
    cells: Cells, left: str, linear: SymmetricMap, name: Callable[[int, int], str]
) -> Lines:
    """A map of scalar blocks as a matrix, or as its entries under their names if it is too wide."""
    places = range(len(linear.steps))
    # Both triangles come from one, since equal entries may have been given different forms.
    values = [
        [linear.image[min(i, j)].diff(linear.steps[max(i, j)]) for j in places] for i in places
    ]
    if len(values) == 1:
        return cells.formula(left, values[0][0])
    texts = [[_matrix_entry(cells, value) for value in row] for row in values]
    body = r" \\ ".join(" & ".join(row) for row in texts)
    matrix = rf"= \begin{{pmatrix}} {body} \end{{pmatrix}}"
    for lines in (f"{left} {matrix}",), (left, rf"\qquad {{}}{matrix}"):
        if width(lines[-1]) <= cells.column:
            return lines
    return cells.flow(
        cells.formula(name(i, j), values[i][j]) for i, j in combinations_with_replacement(places, 2)
    )


def _matrix_entry(cells: Cells, value: sp.Expr) -> str:
    """With slashes, since a matrix sets fractions small, unless they would pile up."""
    slashed = cells.printer.script(cells.polished(value))
    return (
        slashed
        if ")/" not in slashed or slashed.count("/") == 1
        else cells.printer.write(cells.polished(value))
    )
