"""Newton's step for the equations that an inverse leaves, in closed form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sympy as sp

from expfam_generator.algebra.gradient import gradient
from expfam_generator.algebra.tensors import Total, shape_of, total
from expfam_generator.derive.polish import polish
from expfam_generator.derive.simplifier import Simplifier

Fresh = Callable[[str, sp.Expr], sp.Symbol]


@dataclass(frozen=True)
class Step:
    """The change in each unknown, in terms of named intermediates."""

    named: dict[sp.Symbol, sp.Expr]
    changes: tuple[sp.Expr, ...]


def newton_step(
    sides: Sequence[sp.Expr],
    targets: Sequence[sp.Expr],
    unknowns: Sequence[sp.Symbol],
    simplifier: Simplifier,
    fresh: Fresh,
) -> Step:
    """The step towards sides = targets. `fresh(name, value)` makes a symbol shaped as the value."""
    named: dict[sp.Symbol, sp.Expr] = {}

    def name(label: str, value: sp.Expr) -> sp.Expr:
        for known, meaning in named.items():
            if value in (meaning, -meaning):
                return known if value == meaning else -known
        if value.is_Atom:
            return value
        named[new := fresh(label, value)] = value
        return new

    def slope(label: str, value: sp.Expr) -> sp.Expr:
        return name(label, polish(simplifier.tidy(value)))

    numbers = [""] if len(sides) == 1 else range(1, len(sides) + 1)
    gaps = [name(f"gap{i}", b - a) for i, a, b in zip(numbers, sides, targets, strict=True)]
    if shape_of(unknowns[0]).rank == 0:
        slopes = [
            [
                slope(f"slope{i}{j}", entry)
                for j, entry in zip(numbers, gradient(side, unknowns), strict=True)
            ]
            for i, side in zip(numbers, sides, strict=True)
        ]
        return Step(named, _cramer(slopes, gaps, name))

    # One vector, coupled through sums: the Jacobian is a diagonal plus one outer product per sum,
    # so Woodbury's identity solves it in linear time.
    (vector,), (gap,) = unknowns, gaps
    sums = [part for part in sp.ordered(sides[0].atoms(Total)) if part.has(vector)]
    held = {part: sp.Symbol(f"@sum{i}", real=True) for i, part in enumerate(sums)}
    side, back = sides[0].xreplace(held), {symbol: part for part, symbol in held.items()}
    diagonal = slope("diagonal", side.diff(vector).xreplace(back))
    columns = [slope("coupling", side.diff(symbol).xreplace(back)) for symbol in back]
    rows = [part.args[0].diff(vector) for part in sums]
    system = [
        [
            name("pivot", int(i == j) + total(row * column / diagonal))
            for j, column in enumerate(columns)
        ]
        for i, row in enumerate(rows)
    ]
    moves = _cramer(system, [total(row * gap / diagonal) for row in rows], name)
    shared = sp.Add(*(column * move for column, move in zip(columns, moves, strict=True)))
    return Step(named, ((gap - shared) / diagonal,))


def _cramer(
    matrix: Sequence[Sequence[sp.Expr]],
    right: Sequence[sp.Expr],
    name: Callable[[str, sp.Expr], sp.Expr],
) -> tuple[sp.Expr, ...]:
    """Solve a small linear system without pivoting, so that it is one formula for any batch."""
    determinant = name("determinant", _determinant(matrix))
    return tuple(
        _determinant([[*row[:j], b, *row[j + 1 :]] for row, b in zip(matrix, right, strict=True)])
        / determinant
        for j in range(len(right))
    )


def _determinant(matrix: Sequence[Sequence[sp.Expr]]) -> sp.Expr:
    if not matrix:
        return sp.S.One
    return sp.Add(
        *(
            (-1) ** j * entry * _determinant([[*row[:j], *row[j + 1 :]] for row in matrix[1:]])
            for j, entry in enumerate(matrix[0])
            if entry != 0
        )
    )
