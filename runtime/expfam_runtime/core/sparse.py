"""Rows in a SciPy sparse matrix: their checks, statistics and log densities, from stored entries.

A formula that works entry by entry is run on the stored entries and on a single 0. Any other, and
any row whose digits are in doubt, gets a few dense rows at a time.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask, Shape
from expfam_runtime.arithmetic.special.table import FUNCTIONS
from expfam_runtime.core.definition import Definition, Law
from expfam_runtime.core.degree import degree
from expfam_runtime.core.density import accurate_log_density
from expfam_runtime.core.domains import Interval, Simplex, Sphere, Vectors, resolve
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.core.rounding import SLACK
from expfam_runtime.errors import ArgumentError, InputError

# The numbers in one block of dense rows (4 MiB).
_DENSE = 1 << 19
# A sum errs by a few units in the last place of its terms, and is to keep ten digits.
_CANCELLATION = 1e-10 / (4 * FLOATS.unit)
# Log probabilities nearer to 0 than this are judged by their absolute error.
_SMALL = 1e-2
_DENSE_ONLY = "this formula needs dense rows"
# Stand-ins for a parameter of 0. A row's log density differs between them only if it is -inf.
_NEARLY_ZERO = (1e-100, 1e-200)


def is_sparse(x: object) -> bool:
    """Whether x is a SciPy sparse matrix or array. Asking does not import SciPy."""
    module = sys.modules.get("scipy.sparse") if hasattr(x, "tocsr") else None
    return module is not None and bool(module.issparse(x))


def as_csr(x: Any) -> Any:
    """Compressed rows of float64, with each entry stored at most once. x is never changed."""
    from scipy.sparse import csr_array

    if is_sparse(x) and (x.ndim != 2 or x.dtype.kind not in "fiub"):
        raise InputError(f"a sparse x must be a matrix of real numbers, not {x.ndim}-D {x.dtype}")
    rows = csr_array(x, dtype=np.float64)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def with_entries(x: Any, data: Array) -> Any:
    """A matrix with other values in the places that x stores."""
    return type(x)((data, x.indices, x.indptr), shape=x.shape)


def row_sums(x: Any, data: Any) -> Array:
    """The sum in each row, of one value for each stored entry."""
    return np.asarray(with_entries(x, np.asarray(data, np.float64)) @ np.ones(x.shape[1]))


def at_entries(x: Any, value: Any) -> Any:
    """What a value that broadcasts with x is at each stored entry."""
    if np.size(value) == 1:
        return np.reshape(value, ())
    if np.ndim(value) == 1:
        return value[x.indices]
    return np.broadcast_to(value, x.shape)[
        np.arange(x.shape[0]).repeat(np.diff(x.indptr)), x.indices
    ]


def dense_blocks(x: Any, rows: Any = None) -> Iterator[tuple[Any, Array]]:
    """The numbers of a few rows at a time, and those rows as an array."""
    rows, step = np.arange(x.shape[0]) if rows is None else rows, max(_DENSE // x.shape[1], 1)
    for start in range(0, len(rows), step):
        yield rows[start : start + step], x[rows[start : start + step]].toarray()


@cache
def row_total(definition: Law) -> str | None:
    """The fixed parameter that each observation adds up to, if there is one."""
    support = definition.support
    if not (isinstance(support, Simplex) and support.integer and callable(support.total)):
        return None
    probes = {name: np.float64(7 + i) for i, name in enumerate(definition.fixed)}
    total = resolve(support.total, {"d": 3, **probes})
    return next((name for name, probe in probes.items() if total is probe), None)


def surely_inside(definition: Definition, x: Any, context: Mapping[str, Any]) -> Mask:
    """Rows that lie in the support. The others must be looked at as dense rows."""
    support, context = definition.support, {"d": x.shape[1], **context}
    if type(support) is Sphere:
        return np.asarray(abs(row_sums(x, x.data**2) - 1) <= 2 * SLACK)
    entries = support.entries if type(support) in (Vectors, Simplex) else support  # type: ignore[attr-defined]
    if not isinstance(entries, Interval):
        return np.zeros(x.shape[0], bool)
    stored = context if support.rank else {k: at_entries(x, v) for k, v in context.items()}
    inside = row_sums(x, ~entries.contains(x.data, stored)) == 0
    if not np.all(entries.contains(np.zeros(()), context)):
        inside &= np.diff(x.indptr) == x.shape[1]
    if isinstance(support, Simplex):
        total = resolve(support.total, context)
        inside &= abs(row_sums(x, x.data) - total) <= (0 if support.integer else SLACK * total)
    return np.asarray(inside)


class _Entries(NDArrayOperatorsMixin):
    """A vector for each row: `stored` in the places of a matrix, and `rest` elsewhere.

    What is not done entry by entry raises a TypeError.
    """

    def __init__(self, stored: Any, rest: Any) -> None:
        self.stored, self.rest = stored, rest

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored.shape)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise ArgumentError(_DENSE_ONLY)

    def __array_ufunc__(self, ufunc: Any, method: str, *values: Any, **options: Any) -> "_Entries":
        alike = (
            v.stored.nnz == self.stored.nnz if type(v) is _Entries else np.size(v) == 1
            for v in values
        )
        if method != "__call__" or options or not all(alike):
            raise ArgumentError(_DENSE_ONLY)
        pairs = [
            (v.stored.data, v.rest) if type(v) is _Entries else (np.ravel(v)[0],) * 2
            for v in values
        ]
        data, rest = (ufunc(*side) for side in zip(*pairs, strict=True))
        return _Entries(with_entries(self.stored, data), rest)

    def __getitem__(self, index: Any) -> "_Entries":
        if index != (..., slice(None, -1)):
            raise ArgumentError(_DENSE_ONLY)
        return _Entries(self.stored[:, :-1], self.rest)


class _OnEntries:
    """`FLOATS`, with sums over `_Entries`."""

    def __getattr__(self, name: str) -> Any:
        function = getattr(FLOATS, name)

        def entrywise(*values: Any) -> Any:
            entries = next((v for v in values if type(v) is _Entries), None)
            if entries is None:
                return function(*values)
            return entries.__array_ufunc__(function, "__call__", *values)

        return entrywise if name in FUNCTIONS else function

    def total(self, v: Any) -> Any:
        if type(v) is not _Entries:
            return FLOATS.total(v)
        return row_sums(v.stored, v.stored.data - v.rest) + v.shape[1] * v.rest

    def inner(self, u: Any, v: Any) -> Any:
        return self.total(u * v)


class Statistics(NamedTuple):
    """t(x) of some rows is `origin + excess`, with its blocks side by side; k(x) is `carrier`.

    For a scalar family, each block has an entry for each column.
    """

    excess: Any
    origin: Array
    carrier: Array


@np.errstate(all="ignore")
def statistics(
    definition: Definition, x: Any, fixed: Mapping[str, Any], carrier: bool = True
) -> Statistics | None:
    """The statistics of sparse rows; None unless they are sparse too, and finite at 0.

    Only for vectors, and with `carrier`, is k worked out. Else it is given as 0.
    """
    from scipy.sparse import csr_array, hstack

    count, d = x.shape
    if definition.support.rank:
        xp: Any = _OnEntries()
        values = {**fixed, "x": _Entries(x, 0.0)}
        try:
            t = definition.t.within(xp, values)
            k = definition.k.within(xp, values) if carrier else 0.0
        except (TypeError, AttributeError, InputError):
            return None
        if any(type(b) is not _Entries and np.shape(b) != (count,) for b in t):
            return None
        t = [b if type(b) is _Entries else _Entries(csr_array(b[:, None]), 0.0) for b in t]
        blocks = [with_entries(b.stored, b.stored.data - b.rest) for b in t]
        origins = [np.full(b.shape[1], b.rest) for b in t]
    else:
        zero = {**fixed, "x": np.zeros(1)}
        stored = {name: at_entries(x, value) for name, value in fixed.items()} | {"x": x.data}
        origins = [np.broadcast_to(1.0 * b, d) for b in definition.t.within(FLOATS, zero)]
        pairs = zip(definition.t.within(FLOATS, stored), origins, strict=True)
        blocks = [with_entries(x, block - origin[x.indices]) for block, origin in pairs]
        k = 0.0
    if not np.isfinite(origin := np.concatenate(origins)).all():
        return None
    excess = blocks[0] if len(blocks) == 1 else hstack(blocks, format="csr")
    return Statistics(excess, origin, np.broadcast_to(k, count))


@cache
def counts_trials(definition: Definition, name: str) -> bool:
    """Whether a fixed parameter only multiplies E[t], as a number of trials or an exposure does."""
    others = (definition.t, definition.source_to_natural)
    if definition.fixed[name].rank or any(degree(formula, name) for formula in others):
        return False
    formula = definition.grad_F
    if max(formula.ranks) > 1 or degree(definition.source_to_expectation, name) != 1:
        return False
    # It remains to see that there is no constant term. Any theta inside the domain will do.
    values = {n: np.full((3,) * r, -2.0) for n, r in zip(formula.names, formula.ranks, strict=True)}
    values |= dict.fromkeys(definition.fixed, np.array(1.0))
    with np.errstate(all="ignore"):
        one, more = (formula.within(FLOATS, values | {name: np.array(n)}) for n in (1.0, 3.7))
    return all(np.allclose(3.7 * a, b, 1e-12, 0) for a, b in zip(one, more, strict=True))


def _summed_columns(density: Callable[..., Array], x: Any, values: Any) -> tuple[Array, Array]:
    at_zero = np.atleast_1d(density(np.zeros(1), values))
    barred = at_zero == -inf
    at_zero, scale = np.where(barred, 0, at_zero), x.shape[1] / at_zero.shape[-1]
    stored = density(x.data, {name: at_entries(x, value) for name, value in values.items()})
    logs = row_sums(x, stored - at_entries(x, at_zero)) + scale * at_zero.sum(axis=-1)
    if barred.any():
        filled = row_sums(x, np.broadcast_to(at_entries(x, barred), x.nnz))
        logs[filled < scale * barred.sum(axis=-1)] = -inf
    return logs, scale * abs(at_zero).sum(axis=-1)


def _canonical(definition: Definition, t: Statistics, values: Any) -> tuple[Array, Array]:
    """<t, theta> - F + k, and the size of those terms."""
    theta = definition.source_to_natural.within(FLOATS, values)
    values = values | dict(zip(definition.theta, theta, strict=True))
    normaliser = definition.F.within(FLOATS, values)
    if not (definition.support.integer and np.isfinite(normaliser).all()):
        normaliser = definition.F.blocks(values)[0]  # Its Bessel functions may leave floats' range.
    flat = np.concatenate([np.ravel(block) for block in theta])
    sizes = abs(flat) + 1  # A logarithm near 0 has the rounding of its argument.
    size = abs(t.excess) @ sizes + abs(t.origin) @ sizes + abs(normaliser) + abs(t.carrier)
    return t.excess @ flat + (t.origin @ flat - normaliser + t.carrier), size


def _of_vectors(definition: Definition, t: Statistics, values: Any) -> tuple[Array, Array]:
    if all(np.isfinite(b).all() for b in definition.source_to_natural.within(FLOATS, values)):
        return _canonical(definition, t, values)
    names = definition.parameters
    (rough, _), (logs, size) = (
        _canonical(definition, t, values | {n: np.where(values[n], values[n], e) for n in names})
        for e in _NEARLY_ZERO
    )
    return np.where(rough > logs + 1, -inf, logs), size


@np.errstate(all="ignore")
def log_densities(definition: Definition, x: Any, members: list[dict[str, Any]]) -> Array:
    """The log densities of sparse rows, by member and row. A scalar family's columns are added up.

    Each member is its parameters by name. Those that vary by row have the rows along axis 0, and
    for a scalar family the columns along axis 1.
    """
    accurate, names = accurate_log_density(definition), definition.log_density.names[1:]
    rank, results = definition.support.rank, np.empty((len(members), x.shape[0]))

    def density(points: Array, values: Mapping[str, Any]) -> Array:
        return accurate(points, *[values[name] for name in names])[0]

    fixed: dict[str, Any] | None = None
    for logs, values in zip(results, members, strict=True):
        size: Any = np.nan
        if not rank:
            logs[:], size = _summed_columns(density, x, values)
        else:
            if fixed is None or not all(np.array_equal(v, values[n]) for n, v in fixed.items()):
                fixed = {name: values[name] for name in definition.fixed}
                t, inside = statistics(definition, x, fixed), surely_inside(definition, x, fixed)
            if t is not None:
                logs[:], size = _of_vectors(definition, t, values)
                logs[~inside] = np.nan
        doubted = ~(size <= _CANCELLATION * np.maximum(abs(logs), _SMALL))
        for rows, dense in dense_blocks(x, np.flatnonzero(doubted)):
            own = {
                name: value[rows]
                for name, value in values.items()
                if np.ndim(value) > definition.domains[name].rank + (not rank)
            }
            logs[rows] = density(dense, values | own).reshape(len(rows), -1).sum(axis=1)
    return results


def _entry_by_entry(density: Callable[..., Array], x: Any, values: Mapping[str, Any]) -> Array:
    """The result has a number for each entry, but only the stored ones are worked out."""
    result = np.array(np.broadcast_to(density(np.zeros(x.shape[1]), values), x.shape))
    stored = density(x.data, {name: at_entries(x, value) for name, value in values.items()})
    result[np.arange(x.shape[0]).repeat(np.diff(x.indptr)), x.indices] = stored
    return result


def batch_log_density(
    law: Law, context: Mapping[str, Any], batch: Shape, x: Any, total: Any
) -> Array:
    """`logpdf` for sparse rows, or for rows that each add up to their own `total`, by its name."""
    accurate, formula = accurate_log_density(law), law.log_density
    ranks = dict(zip(formula.names[1:], formula.ranks[1:], strict=True))

    def density(points: Array, values: Mapping[str, Any]) -> Array:
        return accurate(points, *map(values.__getitem__, ranks))[0]

    x = as_csr(x) if is_sparse(x) else as_float64(x, "x")
    values, event = {name: context[name] for name in ranks}, law.support.shape(context["d"])
    if len(event) > 1 or x.shape[x.ndim - len(event) :] != event:
        raise InputError(f"x must end in the shape {event} of one point; its shape is {x.shape}")
    own = {total: np.asarray(x.sum(axis=-1))} if total else {}
    if not is_sparse(x):
        return density(x, values | own)
    if not event and batch in ((), (1,), x.shape[1:], (x.shape[0], 1), x.shape):
        return _entry_by_entry(density, x, values)
    if event and isinstance(law, Definition) and batch == x.shape[:1]:
        first = {
            k: np.reshape(values[k], (-1, *np.shape(values[k])[np.ndim(values[k]) - ranks[k] :]))
            for k in law.parameters
        }
        if all((v == v[0]).all() for v in first.values()):  # Only fixed parameters vary by row.
            only = values | {k: v[0] for k, v in first.items()} | own
            return log_densities(law, x, [only]).reshape(-1)
    if not event or batch[-1:] not in ((), (1,)):
        raise InputError(
            f"a sparse x of shape {x.shape} takes one member, one for each column of a scalar "
            f"family, or a batch of shape (..., 1) of a vector family; the batch shape is {batch}"
        )
    whole = {k: np.broadcast_to(v, batch + v.shape[v.ndim - ranks[k] :]) for k, v in values.items()}
    members = [{k: v[index] for k, v in whole.items()} | own for index in np.ndindex(batch)]
    if isinstance(law, Definition) and members and law.domains.keys() == members[0].keys():
        logs = log_densities(law, x, members)
    else:
        logs = np.empty((len(members), x.shape[0]))
        for rows, dense in dense_blocks(x):
            for row, member in zip(logs, members, strict=True):
                row[rows] = density(dense, member | {k: v[rows] for k, v in own.items()})
    return logs.reshape(*batch[:-1], x.shape[0])
