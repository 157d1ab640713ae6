"""Distribution functions and draws of a member, from its log density alone.

Each function takes flat arrays: for each query, a row of the member's flattened batch.
"""

from collections.abc import Callable
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from expfam_runtime.numerics.arithmetic import Array, Shape
from expfam_runtime.univariate.line import Indices, Line
from expfam_runtime.univariate.panels import Demand
from expfam_runtime.univariate.table import BULK, TAILS, Table

if TYPE_CHECKING:
    from expfam_runtime.distribution import Distribution

# A row of a table holds up to some ten thousand numbers, and a query fifty.
_ROWS = 128
_QUERIES = 8192


@lru_cache(maxsize=8)
def _whole_table(member: "Distribution", demand: Demand) -> Table:
    return Table(Line.of(member), demand)


def _answer(
    member: "Distribution",
    demand: Demand,
    rows: Indices,
    values: Array,
    ask: Callable[[Table, Indices, Array], Array],
) -> Array:
    """Put each query to the table of its row. Only the table of a small batch is kept."""
    result = np.empty(values.shape)

    def fill(table: Table, queries: Indices, own_rows: Indices) -> None:
        for start in range(0, queries.size, _QUERIES):
            block = slice(start, start + _QUERIES)
            result[queries[block]] = ask(table, own_rows[block], values[queries[block]])

    if rows.size and prod(member.batch_shape) <= _ROWS:
        fill(_whole_table(member, demand), np.arange(rows.size), rows)
        return result
    order = np.argsort(rows, kind="stable")
    asked, rank = np.unique(rows[order], return_inverse=True)
    for block, line in Line.of(member).take(asked).blocks(_ROWS):
        queries = slice(*np.searchsorted(rank, [block.start, block.stop]))
        fill(Table(line, demand), order[queries], rank[queries] - block.start)
    return result


def rows_of(member: "Distribution") -> Indices:
    """Return the row of each entry of the batch, in the batch's shape."""
    return np.arange(prod(member.batch_shape)).reshape(member.batch_shape)


def tail(member: "Distribution", rows: Indices, x: Array, upper: bool) -> Array:
    """Return P(X <= x) or, with `upper`, P(X > x)."""
    return _answer(member, TAILS, rows, x, lambda table, rows, x: table.tails(rows, x)[upper])


def quantile(member: "Distribution", rows: Indices, q: Array, upper: bool) -> Array:
    """Invert `tail`, for 0 < q < 1."""

    def ask(table: Table, rows: Indices, q: Array) -> Array:
        x = table.quantile(rows, *((1 - q, q) if upper else (q, 1 - q)))
        if member.definition.support.integer:
            # A level that is exactly a step of `tail` belongs to that step, however it rounded.
            sign = -1 if upper else 1
            x -= sign * table.tails(rows, x - 1)[upper] >= sign * q
            x += sign * table.tails(rows, x)[upper] < sign * q
        return x

    return _answer(member, TAILS, rows, q, ask)


def draw_by_inversion(
    member: "Distribution", generator: np.random.Generator, shape: Shape
) -> Array:
    """Return draws of a shape that ends in the batch's."""
    rows = np.broadcast_to(rows_of(member), shape).reshape(-1)
    u = generator.random(rows.size)
    draws = _answer(member, BULK, rows, u, lambda table, rows, u: table.quantile(rows, u, 1 - u))
    return draws.reshape(shape)
