"""Fits to a sparse matrix, and to rows of counts whose totals differ."""

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Interval
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.core.parameters import checked_fixed, require_inside
from expfam_runtime.core.sparse import (
    as_csr,
    counts_trials,
    dense_blocks,
    is_sparse,
    row_total,
    statistics,
    surely_inside,
)
from expfam_runtime.errors import InputError, NoMaximumError
from expfam_runtime.fitting.arrays import Work, require_one_each
from expfam_runtime.fitting.estimate import clipped
from expfam_runtime.fitting.fit import fit
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.sources import open_rows
from expfam_runtime.fitting.summary import Member, Summary, summarize_source
from expfam_runtime.fitting.varying import by_row, can_pool

T = TypeVar("T")

_WEIGHT = Interval("finite and not negative", lower=0, closed=(True, False))


class SparseRows(NamedTuple):
    """A sparse matrix as a source whose chunks are a few dense rows."""

    x: Any
    weights: Array | None

    @staticmethod
    def of(x: Any, weights: ArrayLike | None) -> "SparseRows":
        """The rows, with checked weights."""
        rows = SparseRows(as_csr(x), None if weights is None else as_float64(weights, "weights"))
        if rows.weights is not None:
            require_one_each(rows.weights.shape, rows.shape)
            require_inside("weights", rows.weights, _WEIGHT, {})
        if 0 in rows.shape or not (rows.weights is None or rows.weights.any()):
            raise NoMaximumError("there is nothing to fit: no row has a weight above 0")
        return rows

    @property
    def shape(self) -> Shape:
        """The shape of the matrix."""
        return tuple(self.x.shape)

    def take(self, indices: ArrayLike) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """The rows with these numbers, and their weights."""
        rows = np.asarray(indices, np.intp)
        return self.x[rows].toarray(), None if self.weights is None else self.weights[rows]

    def reduce(self, work: Work[T], combine: Callable[[T, T], T]) -> T:
        """Run `work` on each chunk in turn."""
        blocks, weights = dense_blocks(self.x), self.weights
        return reduce(
            combine,
            (work(x, weights if weights is None else weights[at], at[0]) for at, x in blocks),
        )


def implied_total(definition: Definition, given: Mapping[str, Any]) -> str | None:
    """The fixed parameter that was left out because it is each row's own total, if any."""
    name = row_total(definition) if len(given) < len(definition.fixed) else None
    return name if name and name not in given and counts_trials(definition, name) else None


def typical(definition: Definition, name: str, mean: Any) -> Any:
    """The value that a member holds for a fixed parameter which had this mean over the rows."""
    return np.maximum(np.rint(mean), 1) if definition.fixed[name].integer else mean


def _require_inside(
    definition: Definition,
    rows: SparseRows,
    fixed: Mapping[str, Array],
    varying: tuple[str, ...] = (),
) -> None:
    doubted = ~surely_inside(definition, rows.x, fixed) & (rows.weights is None or rows.weights > 0)
    for row in np.flatnonzero(doubted).tolist():
        own = {k: v[row] if k in varying else v for k, v in fixed.items()}
        Observations(definition, rows.x[[row]].toarray(), None, own, row).block(slice(0, 1))


def _pooled(definition: Definition, x: Any, weights: Any, first: int) -> Array:
    """The weighted sums of the columns of some counts, and last their weight."""
    weights = np.ones(x.shape[0]) if weights is None else np.asarray(weights, np.float64)
    require_inside("weights", weights, _WEIGHT, {})
    kept = np.flatnonzero(weights)
    x, entries = x if len(kept) == len(weights) else x[kept], definition.support.entries  # type: ignore[attr-defined]
    if not entries.holds(x.data if is_sparse(x) else x, {}):
        x = as_csr(x).tocoo()
        i = entries.contains(x.data, {}).argmin()
        place = f"row {first + kept[x.row[i]]}, column {x.col[i]}"
        raise InputError(f"each count must be {entries.rule}, but {place} is {x.data[i]}")
    return np.append(weights[kept] @ x, weights.sum())


def fit_any_totals(
    family: type[Member], x: Any, weights: ArrayLike | None, given: Mapping[str, Any], name: str
) -> Member:
    """The fit to rows of counts, each of which has its own total for the fixed parameter `name`."""
    definition = family.definition
    fixed = checked_fixed(family.__name__, definition, {**given, name: 1})
    if is_sparse(x):
        sums = _pooled(definition, *SparseRows.of(x, weights), 0)
    elif len((source := open_rows(x, weights)).shape) == 2 and source.shape[1]:
        sums = source.reduce(partial(_pooled, definition), operator.add)
    else:
        raise InputError(f"x must be a list of vectors along axis 0; its shape is {source.shape}")
    counts, total = sums[:-1], sums[:-1].sum()
    if not total:
        raise NoMaximumError("there is nothing to fit: no row with a weight above 0 has a count")
    # All the rows together are one observation with all their trials.
    eta = dict(zip(definition.eta, definition.t.within(FLOATS, fixed | {"x": counts}), strict=True))
    found = definition.estimate.blocks(fixed | eta | {name: total})
    values = {  # A share that is found as 1 less the others inherits the rounding of the total.
        key: np.where((counts == 0) & (abs(v) < 1e-14), 0, v) if v.shape == counts.shape else v
        for key, v in zip(definition.parameters, found, strict=True)
    }
    fixed[name] = typical(definition, name, mean := total / sums[-1])
    values = clipped(definition, values, fixed, False)
    return family(**values, **fixed)._with_rows(values | fixed | {name: mean}, None)


def _from_means(
    family: type[Member], rows: SparseRows, fixed: Mapping[str, Array], own: Mapping[str, Array]
) -> Member:
    """The fixed parameters that are each row's `own` have their means in `fixed`."""
    definition, (count, d) = family.definition, rows.shape
    x, weights = rows.x, np.ones(count)
    if rows.weights is not None:
        x, weights = x[rows.weights > 0], rows.weights[rows.weights > 0] / rows.weights.max()
    if (t := statistics(definition, x, fixed)) is None:
        raise InputError("these statistics are not sparse")
    means = t.origin + weights @ t.excess / weights.sum()
    like = definition.t.within(FLOATS, {**fixed, "x": np.zeros(d)})
    blocks = np.split(means, np.cumsum([np.size(block) for block in like])[:-1])
    eta = {n: b.reshape(np.shape(s)) for n, b, s in zip(definition.eta, blocks, like, strict=True)}
    values = dict(
        zip(definition.parameters, definition.estimate.blocks({**fixed, **eta}), strict=True)
    )
    return family(**clipped(definition, values, fixed, False), **{**fixed, **own})


def _by_column(family: type[Member], rows: SparseRows, given: Mapping[str, Any]) -> Member:
    """Each column from its stored entries, and one 0 that has the weight of the other rows."""
    x, (count, d) = rows.x.tocsc(), rows.shape
    weights, members = np.ones(count) if rows.weights is None else rows.weights, []
    total, counted = weights.sum(), np.count_nonzero(weights)
    for column in range(d):
        span = slice(*x.indptr[column : column + 2])
        own = weights[x.indices[span]]
        rest = max(total - own.sum(), 0) if np.count_nonzero(own) < counted else 0
        fixed = {name: np.broadcast_to(value, d)[column] for name, value in given.items()}
        try:
            members.append(vars(fit(family, np.r_[x.data[span], 0], np.r_[own, rest], fixed)))
        except InputError as failure:
            raise type(failure)(f"among the stored entries of column {column}, {failure}") from None
    names = family.definition.domains
    values = {name: np.array([member[name] for member in members]) for name in names}
    return family(**values | dict(given))._with_estimated(family.definition.fixed.keys() - given)


def _fit_by_row(
    family: type[Member], rows: SparseRows, given: Mapping[str, Any], varying: tuple[str, ...]
) -> Member:
    """A member for each row, as `fit` gives where each has its own trials or exposure."""
    definition = family.definition
    if not (definition.support.integer and can_pool(definition, varying)):
        raise InputError(f"with {' and '.join(varying)} for each row, this family needs a dense x")
    fixed = checked_fixed(family.__name__, definition, given)
    own = {name: fixed[name] for name in varying}
    for name, value in own.items():
        if len(value) != rows.shape[0]:
            raise InputError(f"{name} must have a value for each of the {rows.shape[0]} rows of x")
    _require_inside(definition, rows, fixed, varying)
    means = {name: np.average(value, 0, rows.weights) for name, value in own.items()}
    return _from_means(family, rows, fixed | means, own)


def summarize_sparse(
    family: type[Member], x: Any, weights: ArrayLike | None, given: Mapping[str, Any]
) -> Summary[Member]:
    """The summary of sparse rows, a few at a time."""
    fixed = checked_fixed(family.__name__, family.definition, given)
    return summarize_source(family, SparseRows.of(x, weights), fixed)


def fit_sparse(
    family: type[Member], x: Any, weights: ArrayLike | None, given: Mapping[str, Any]
) -> Member:
    """What `fit` gives for the dense matrix."""
    definition, rows = family.definition, SparseRows.of(x, weights)
    support = definition.support
    if varying := by_row(definition, rows.x, given):
        return _fit_by_row(family, rows, given, varying)
    if not support.rank and given.keys() < definition.fixed.keys():
        with suppress(TypeError):  # The support may need what is left out.
            _require_inside(definition, rows, {k: as_float64(v, k) for k, v in given.items()})
        return _by_column(family, rows, given)
    fixed = checked_fixed(family.__name__, definition, given)
    Observations(definition, np.broadcast_to(0, rows.shape), None, fixed)  # checks the shapes
    # Means of counts, or of one block, lose nothing to cancellation.
    direct = support.integer or (support.rank and len(definition.eta) == 1)
    if direct or not support.rank:
        _require_inside(definition, rows, fixed)
    if direct:
        with suppress(ValueError):  # The slower ways say what is wrong.
            return _from_means(family, rows, fixed, {})
    if not support.rank:
        return _by_column(family, rows, fixed)
    return summarize_source(family, rows, fixed).fit()
