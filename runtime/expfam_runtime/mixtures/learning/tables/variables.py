"""Where each family finds its numbers in a matrix of rows, and the pass that checks them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask, Shape
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.parameters import describe
from expfam_runtime.core.sparse import is_sparse, surely_inside
from expfam_runtime.errors import InputError
from expfam_runtime.fitting.arrays import Source
from expfam_runtime.inference.rows import checked_rows
from expfam_runtime.mixtures.learning.checks import Reading, are_counts
from expfam_runtime.mixtures.learning.data import either
from expfam_runtime.mixtures.rows import PASS_MISSING, is_censoring
from expfam_runtime.parallel.blocks import reduce_blocks

# Rows are checked a column at a time, so a block has many of them however wide it is.
_CHECKED_AT_ONCE = 1 << 15
# The mean of this many rows is a good enough centre for a part's features.
_FIRST_ROWS = 64


@dataclass(frozen=True)
class Variable:
    """The observations of one family in each row, which have some `shape`.

    The reading has a stand-in for each fixed parameter that varies by row.
    """

    reading: Reading
    #: The matrix's columns that hold them, and what messages call those.
    places: Sequence[int]
    names: Sequence[Hashable] | None
    shape: Shape
    #: The matrix's columns for each keyword that varies by row.
    own: Mapping[str, Sequence[int]] = field(default_factory=dict)
    #: The fixed parameter that is each observation's own total.
    total: str | None = None
    #: The number of categories, if each column holds the code of one in place of a vector.
    outcomes: int = 0
    smoothing: float = 0.0

    @property
    def definition(self) -> Definition:
        """That of its family."""
        return self.reading.family.definition

    @property
    def by_row(self) -> list[str]:
        """The fixed parameters that vary by row."""
        return [name for name in self.definition.fixed if name in self.own or name == self.total]

    @property
    def censored(self) -> bool:
        """Whether a row may be an interval."""
        return any(is_censoring(self.definition, name) for name in self.own)

    def x(self, matrix: Any) -> Any:
        """Its observations in some rows, which stay sparse if they are."""
        if is_sparse(matrix):
            return matrix if len(self.places) == matrix.shape[1] else matrix[:, : len(self.places)]
        return matrix[:, self.places].reshape(len(matrix), *self.shape)

    def options(self, matrix: Any, x: Any) -> dict[str, Array]:
        """What comes with the observations `x`, with an axis for any columns of scalars."""
        found, flat = {}, self.definition.support.rank or not self.shape
        for name, places in self.own.items():
            values = matrix[:, places].toarray() if is_sparse(matrix) else matrix[:, places]
            found[name] = values[:, 0] if flat else values
        return found | ({self.total: np.asarray(x.sum(axis=-1))} if self.total else {})

    def place(self, row: int, entry: int | None) -> str:
        """One entry of a row, or all of them, for a message."""
        if self.names is None or (entry is None and len(self.names) > 8):
            return f"row {row}"
        names = self.names if entry is None else [self.names[entry]]
        return f"row {row}, column{'s' * (len(names) > 1)} {', '.join(map(repr, names))}"


class Tally(NamedTuple):
    """What the rows of positive weight hold of one variable."""

    #: The weight of the rows that have any of it, and of each category among them.
    weight: float
    outcomes: Array
    #: The weighted sum of each fixed parameter that varies by row.
    sums: Array
    #: Whether a row lacks any of it; and the first row and entry that is lacking beside others.
    gaps: bool
    partly: tuple[int, int] | None
    #: A few observations, with 0 for what they lack.
    first: Array

    def __add__(self, other: Any) -> "Tally":
        sums = (a + b for a, b in zip(self[:3], other[:3], strict=True))
        first = self.first if len(self.first) else other.first
        return Tally(*sums, self.gaps or other.gaps, self.partly or other.partly, first)  # type: ignore[call-arg]


class Survey(NamedTuple):
    """The total weight of the rows, whether their weights are counts, and each variable's tally."""

    weight: float
    counted: bool
    tallies: list[Tally]


def _merged(a: Survey, b: Survey) -> Survey:
    tallies = [own + other for own, other in zip(a.tallies, b.tallies, strict=True)]
    return Survey(a.weight + b.weight, a.counted and b.counted, tallies)


def _require_inside(variable: Variable, x: Array, own: Mapping[str, Array], rows: Any) -> None:
    """For whole observations that are not censored, and the numbers of their rows."""
    definition = variable.definition
    support = definition.support
    context = {"d": x.shape[-1] if support.rank else None, **variable.reading.fixed, **own}
    inside = fine = np.asarray(support.contains(x, context))
    if not support.integer and 2 not in definition.t.returns:  # such as log(0) on a closed edge
        for block in definition.t.within(FLOATS, context | {"x": x}):
            fine = fine & np.isfinite(block).reshape(*inside.shape, -1).all(axis=-1)
        fine = fine & (abs(definition.k.within(FLOATS, context | {"x": x})) != inf)
    if not fine.all():
        at = np.unravel_index(fine.argmin(), fine.shape)
        place = variable.place(rows[at[0]], int(at[1]) if len(at) > 1 else None)
        rule = "where the density is finite and above 0" if inside[at] else support.rule
        raise InputError(
            f"for {variable.reading.family.__name__}, x must be {rule}, but {place} is "
            f"{describe(x[at])}"
        )


def _require_own(variable: Variable, own: Mapping[str, Array], rows: Any) -> None:
    for name in variable.by_row:
        domain = variable.definition.fixed[name]
        if name != variable.total and not domain.holds(own[name], variable.reading.fixed):
            inside = domain.contains(own[name], variable.reading.fixed)
            at = np.unravel_index(inside.argmin(), inside.shape)
            place, value = variable.place(rows[at[0]], None), describe(own[name][at])
            raise InputError(f"{name} must be {domain.rule}, but for {place} it is {value}")


def _sparse_tally(variable: Variable, matrix: Any, weights: Array, rows: Any) -> Tally:
    x = variable.x(matrix)
    own = variable.options(matrix, x)
    _require_own(variable, own, rows)
    if np.isnan(x.data).any():
        entry = int(np.isnan(x.data).argmax())
        place = variable.place(rows[x.indptr.searchsorted(entry, "right") - 1], x.indices[entry])
        raise InputError(f"{place} is NaN, and a sparse matrix cannot hold missing values")
    inside = surely_inside(variable.definition, x, {**variable.reading.fixed, **own})
    for i in np.flatnonzero(~inside)[:, None]:
        _require_inside(variable, x[i].toarray(), {k: v[i] for k, v in own.items()}, rows[i])
    sums = [weights @ own[name].reshape(len(rows), -1).mean(axis=1) for name in variable.by_row]
    return Tally(weights.sum(), np.zeros(0), np.array(sums), False, None, x[:1].toarray())


def _tally(variable: Variable, missing: bool, matrix: Any, weights: Array, rows: Any) -> Tally:
    if is_sparse(matrix):
        return _sparse_tally(variable, matrix, weights, rows)
    x = variable.x(matrix)
    own, absent = variable.options(matrix, x), np.isnan(x).reshape(len(x), -1)
    whole: Mask = ~absent.any(axis=1)
    seen, partly = ~absent.all(axis=1), None
    if not whole.all():
        if not missing:
            row, entry = np.argwhere(absent)[0].tolist()
            raise InputError(f"{variable.place(rows[row], entry)} is missing; {PASS_MISSING}")
        for row in np.flatnonzero(seen & ~whole)[:1]:
            partly = (int(rows[row]), int(absent[row].argmax()))
    first = np.nan_to_num(x[whole if whole.any() else seen][:_FIRST_ROWS])
    own = {name: value[whole] for name, value in own.items()}
    _require_own(variable, own, rows[whole])
    outcomes: Any = np.zeros(0)
    if variable.outcomes:
        outcomes = np.bincount(x[whole].astype(np.intp), weights[whole], variable.outcomes)
    elif variable.censored:
        _require_intervals(variable, matrix, whole, rows)
    elif partly:  # Only a normal vector may be, which takes any finite entries.
        _require_inside(variable, np.where(np.isnan(x), first[0], x)[seen], {}, rows[seen])
    elif whole.any():
        _require_inside(variable, x[whole], own, rows[whole])
    sums = np.array([weights[whole] @ own[name] for name in variable.by_row])
    return Tally(weights[seen].sum(), outcomes, sums, not whole.all(), partly, first)


def _require_intervals(variable: Variable, matrix: Array, present: Mask, rows: Any) -> None:
    """The rows go back to their places, so that an error has the right number."""
    spread, weights = np.zeros((rows[-1] - rows[0] + 1, matrix.shape[1])), rows[present] - rows[0]
    spread[rows - rows[0]] = matrix
    x = variable.x(spread)
    columns = variable.options(spread, x) | {"x": x, "weights": np.bincount(weights, None, len(x))}
    fixed = {name: columns.pop(name) for name in variable.by_row}
    try:
        checked_rows(
            variable.definition, {"d": None, **variable.reading.fixed}, columns, fixed, rows[0]
        )
    except InputError as failure:
        column = f"in column {variable.names[0]!r}, " if variable.names else ""
        raise InputError(f"{column}{failure}") from None


def _over_chunk(
    variables: Sequence[Variable], missing: bool, x: Any, given: Any, first: int
) -> Any:
    def work(span: slice) -> Survey | None:
        matrix = as_matrix(x[span])
        weights = np.ones(matrix.shape[0]) if given is None else np.asarray(given[span], np.float64)
        rows = first + span.start + np.arange(len(weights))
        if not (sound := (weights >= 0) & (weights < inf)).all():
            culprit = f"that of row {rows[sound.argmin()]} is {weights[sound.argmin()]}"
            raise InputError(f"weights must be finite and not negative, but {culprit}")
        if not (kept := weights > 0).all():
            matrix, weights, rows = matrix[kept], weights[kept], rows[kept]
        if not len(rows):
            return None
        with np.errstate(all="ignore"):
            tallies = [_tally(variable, missing, matrix, weights, rows) for variable in variables]
        return Survey(float(weights.sum()), are_counts(weights), tallies)

    merge = partial(either, _merged)
    return reduce_blocks(work, x.shape[0], _CHECKED_AT_ONCE, merge) if x.shape[0] else None


def as_matrix(x: Any) -> Any:
    """Some rows as a float64 matrix."""
    return x if is_sparse(x) else x.reshape(len(x), -1).astype(np.float64, copy=False)


def survey(variables: Sequence[Variable], source: Source, missing: bool) -> Survey:
    """Check all the rows, and count them.

    Raises:
        ValueError: naming a row and a column that is missing, or outside the support.
    """
    work = partial(_over_chunk, variables, missing)
    found: Survey | None = source.reduce(work, partial(either, _merged))
    if found is None:
        raise InputError("there is nothing to fit: no row has a weight above 0")
    for variable, tally in zip(variables, found.tallies, strict=True):
        if not tally.weight:
            what = f"column {variable.names[0]!r}" if variable.names else "x"
            raise InputError(f"there is nothing to fit: {what} is missing in every row")
    return found
