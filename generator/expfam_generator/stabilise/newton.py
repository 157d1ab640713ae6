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
    if not any(shape_of(unknown).rank for unknown in unknowns):
        slopes = [
            [
                slope(f"slope{i}{j}", entry)
                for j, entry in zip(numbers, gradient(side, unknowns), strict=True)
            ]
            for i, side in zip(numbers, sides, strict=True)
        ]
        return Step(named, _cramer(slopes, gaps, name))

    # One vector meets the rest only through sums of its entries. Eliminating it, as Woodbury's
    # identity does, leaves a small system in the changes of those sums and of the scalars.
    (vector,) = (unknown for unknown in unknowns if shape_of(unknown).rank)
    scalars = [unknown for unknown in unknowns if unknown != vector]
    sums = [part for part in sp.ordered(sp.Tuple(*sides).atoms(Total)) if part.has(vector)]
    held = {part: sp.Symbol(f"@sum{i}", real=True) for i, part in enumerate(sums)}
    back = {symbol: part for part, symbol in held.items()}
    small = [*back, *scalars]

    def partial(label: str, side: sp.Expr, by: sp.Symbol) -> sp.Expr:
        return slope(label, side.xreplace(held).diff(by).xreplace(back))

    equations = sorted(zip(sides, gaps, strict=True), key=lambda pair: -shape_of(pair[0]).rank)
    (side, gap), *others = equations
    diagonal = partial("diagonal", side, vector)
    columns = [partial("coupling", side, by) for by in small]
    system, right = [], []
    for part, own in held.items():
        row = part.args[0].diff(vector)
        direct = [int(by == own) - gradient(part, [by])[0] for by in small]
        through = [total(row * column / diagonal) if column != 0 else 0 for column in columns]
        system.append([name("pivot", a + b) for a, b in zip(direct, through, strict=True)])
        right.append(total(row * gap / diagonal))
    for other, other_gap in others:
        system.append([partial("slope", other, by) for by in small])
        right.append(other_gap)
    moves = _cramer(system, right, name)
    shared = sp.Add(*(column * move for column, move in zip(columns, moves, strict=True)))
    changes = {vector: (gap - shared) / diagonal, **dict(zip(small, moves, strict=True))}
    return Step(named, tuple(changes[unknown] for unknown in unknowns))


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
