"""Search for a point that lies in one set and not in another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.tensors import DIMENSION, Shape, shape_of
from expfam_generator.card.model import Card, Variable
from expfam_generator.reference.evaluate import Number, evaluate, evaluate_all
from expfam_generator.reference.points import Point
from expfam_generator.verify.published.points import DIGITS, numbers, round_points, setting

# Whole numbers are tried first, for a witness that reads well.
_GRIDS = (("1", "2", "0", "-1", "3", "-2"), ("1/2", "-1/2", "1/8", "7/8", "10", "1e9", "-1e9"))
_GRID_POINTS = 343  # every combination of three entries
_FAMILIES = 8
_SEGMENTS = 12
# Halving a segment of length 1e9 this often finds two edges that are 1e-15 apart.
_HALVINGS = 80


@dataclass(frozen=True)
class Set:
    """The points with positive margins, on the surfaces `zeros`, and whole in some coordinates."""

    margins: tuple[sp.Expr, ...]
    zeros: tuple[sp.Expr, ...]
    whole: frozenset[sp.Symbol]

    def holds(self, point: Point) -> bool | None:
        """Whether the point is inside; None if it is on the edge."""
        edge = mp.mpf(10) ** (-DIGITS // 2)
        if not all(mp.isint(entry) for name in self.whole for entry in np.ravel(point[name])):
            return False
        if any(abs(value) > edge for value in evaluate_all(self.zeros, point)):
            return False
        room = [entry for margin in evaluate_all(self.margins, point) for entry in _room(margin)]
        if not all(entry >= -edge for entry in room):  # NaN is outside too
            return False
        return True if all(entry > edge for entry in room) else None


def _room(margin: Number) -> list[Number]:
    """The numbers that must be positive: a matrix's eigenvalues, and otherwise the entries."""
    entries = list(np.ravel(margin))
    if np.ndim(margin) < 2 or not all(map(mp.isfinite, entries)):
        return entries
    return list(mp.eigsy(mp.matrix(margin.tolist()), eigvals_only=True))


def find_witness(
    card: Card,
    printed: Set,
    right: Set,
    variables: Sequence[Variable],
    coordinates: Mapping[sp.Symbol, sp.Expr],
) -> Point | None:
    """A point in just one of the sets. `coordinates` maps the variables onto the right one.

    Points of the right set come first, then grids, then points near the edges.
    """

    def separates(point: Point) -> bool:
        return {printed.holds(point), right.holds(point)} == {True, False}

    def true_points(family: Point) -> Iterator[Point]:
        for point in round_points(variables, family, count=12):
            values = evaluate_all(list(coordinates.values()), point, like=list(coordinates))
            yield dict(zip(coordinates, values, strict=True)) | family

    def candidates() -> Iterator[Point]:
        families = list(round_points(setting(card), {}, count=_FAMILIES))
        for family in families:
            yield from true_points(family)
        for grid, family in product(_GRIDS, families):
            yield from _grid(list(coordinates), family, grid)
        for family in families[:2]:
            inside = [point for point in true_points(family) if right.holds(point)]
            far = (p for grid in _GRIDS[::-1] for p in _grid(list(coordinates), family, grid))
            outside = [point for point in far if right.holds(point) is False]
            spaced = outside[:: max(1, len(outside) // _SEGMENTS)]
            for index, end in enumerate(spaced if inside else []):
                yield from _towards_edge(inside[index % len(inside)], end, list(coordinates), right)

    witness = next(filter(separates, candidates()), None)
    if witness is None:
        return None
    shorter = (
        witness | {name: _rounded(witness[name], digits) for name in coordinates}
        for digits in range(1, DIGITS // 2)
    )
    return next(filter(separates, shorter), witness)


def _rounded(value: Number, digits: int) -> Number:
    return np.frompyfunc(lambda entry: mp.mpf(mp.nstr(entry, digits)), 1, 1)(value)


def _grid(coordinates: Sequence[sp.Symbol], family: Point, grid: Sequence[str]) -> Iterator[Point]:
    """Points with entries from the grid, those with the earliest entries first."""
    values = numbers(*grid)
    lengths = [
        2 if shape is Shape.MATRIX else int(evaluate(shape.length, family)) if shape.rank else 1
        for shape in map(shape_of, coordinates)
    ]
    count, last = sum(lengths), len(grid) - 1
    ranked = (places for rank in range(count * last + 1) for places in _sums(rank, count, last))
    for places in islice(ranked, _GRID_POINTS):
        entries = iter(values[place] for place in places)
        blocks = (list(islice(entries, length)) for length in lengths)
        point = {
            c: _shaped(shape_of(c), b, family) for c, b in zip(coordinates, blocks, strict=True)
        }
        yield point | family


def _sums(rank: int, count: int, most: int) -> Iterator[tuple[int, ...]]:
    """The ways to write `rank` as a sum of `count` whole numbers from 0 to `most`."""
    if count == 0:
        yield ()
        return
    for first in range(max(0, rank - most * (count - 1)), min(rank, most) + 1):
        yield from ((first, *rest) for rest in _sums(rank - first, count - 1, most))


def _shaped(shape: Shape, entries: list[Number], family: Point) -> Number:
    """A matrix takes two entries. The first point of a grid is the identity."""
    if shape is Shape.MATRIX:
        diagonal, rest = entries
        return np.where(np.eye(int(family[DIMENSION]), dtype=bool), diagonal, rest - 1)
    return np.array(entries) if shape.rank else entries[0]


def _towards_edge(
    inside: Point, outside: Point, coordinates: Sequence[sp.Symbol], region: Set
) -> Iterator[Point]:
    """Bisection, which closes in on the edge of a set from both sides."""
    for _ in range(_HALVINGS):
        middle = inside | {name: (inside[name] + outside[name]) / 2 for name in coordinates}
        middle |= {name: np.frompyfunc(mp.floor, 1, 1)(middle[name]) for name in region.whole}
        yield middle
        if region.holds(middle):
            inside = middle
        else:
            outside = middle
