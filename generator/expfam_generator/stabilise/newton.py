"""Newton's step for the equations that an inverse leaves, in closed form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sympy as sp

from expfam_generator.algebra.gradient import gradient
from expfam_generator.algebra.tensors import Operation, Total, shape_of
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

    # An entry of the vectors meets the rest only through sums. Eliminating the vectors, as
    # Woodbury's identity does, leaves a small system in the changes of those sums and the scalars.
    vectors = [unknown for unknown in unknowns if shape_of(unknown).rank]
    scalars = [unknown for unknown in unknowns if unknown not in vectors]
    sums = [part for part in sp.ordered(sp.Tuple(*sides).atoms(Total)) if part.has(*vectors)]
    held = {part: sp.Symbol(f"@sum{i}", real=True) for i, part in enumerate(sums)}
    back = {symbol: part for part, symbol in held.items()}
    small = [*back, *scalars]

    def partial(label: str, side: sp.Expr, by: sp.Symbol) -> sp.Expr:
        return slope(label, side.xreplace(held).diff(by).xreplace(back))

    equations = sorted(zip(sides, gaps, strict=True), key=lambda pair: -shape_of(pair[0]).rank)
    long, others = equations[: len(vectors)], equations[len(vectors) :]
    diagonal = [[partial("diagonal", side, vector) for vector in vectors] for side, _ in long]
    columns = [[partial("coupling", side, by) for side, _ in long] for by in small]

    def response(part: sp.Expr, column: Sequence[sp.Expr]) -> sp.Expr:
        """The change in a sum, when the vectors alone move to change the sides by `column`."""
        pairs = zip(vectors, _cramer(diagonal, column, name), strict=True)
        entries = sp.Add(*(part.args[0].diff(vector) * move for vector, move in pairs))
        return Total(entries, part.args[1]) if entries != 0 else entries

    system, right = [], []
    for part, own in held.items():
        direct = [int(by == own) - gradient(part, [by])[0] for by in small]
        through = [response(part, column) for column in columns]
        system.append([name("pivot", a + b) for a, b in zip(direct, through, strict=True)])
        right.append(response(part, [gap for _, gap in long]))
    for other, other_gap in others:
        system.append([partial("slope", other, by) for by in small])
        right.append(other_gap)
    moves = _cramer(system, right, name)
    rests = [
        gap - sp.Add(*(column[i] * move for column, move in zip(columns, moves, strict=True)))
        for i, (_, gap) in enumerate(long)
    ]
    changes = dict(zip(vectors + small, _cramer(diagonal, rests, name) + moves, strict=True))
    return Step(named, tuple(changes[unknown] for unknown in unknowns))


def ties_entries(sides: Sequence[sp.Expr], unknowns: Sequence[sp.Symbol]) -> bool:
    """Whether entries of unknown vectors meet otherwise than in plain sums, so that
    `newton_step` does not apply."""
    vectors = [unknown for unknown in unknowns if shape_of(unknown).rank]
    mixing = [node for node in sp.Tuple(*sides).atoms(Operation) if node.has(*vectors)]
    return any(not isinstance(node, Total) or node.args[0].has(*mixing) for node in mixing)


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
