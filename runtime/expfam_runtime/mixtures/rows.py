"""The components' log densities at rows that are more than an array of points.

Such rows may be sparse, lack values, be censored, or bring their own fixed parameters. `own` holds
what comes with them, by the name of its keyword, with the rows along axis 0.
"""

from collections.abc import Callable, Mapping
from math import inf, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.density import accurate_log_density
from expfam_runtime.core.domains import Circle, Simplex, Sphere
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.core.parameters import require_inside
from expfam_runtime.core.sparse import is_sparse, log_densities, row_total
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import require_same_rows
from expfam_runtime.fitting.coordinates import entries_of
from expfam_runtime.inference.rows import checked_rows
from expfam_runtime.inference.terms import Terms
from expfam_runtime.mixtures.gaps import Completion, Gaps, are_normal, moments_of

#: The keywords that mark a row as an interval, as in `estimate`.
CENSORING = ("censored", "upper")
PASS_MISSING = "pass missing=True to integrate missing values out"
# The most numbers that the work on one block of rows holds (8 MiB).
_BLOCK = 1 << 20


def is_censoring(definition: Definition, name: str) -> bool:
    """Whether a keyword marks censored rows. A card's own use of the name comes first."""
    return name in CENSORING and name not in definition.domains


def partly_missing(family: type[Family], place: str) -> InputError:
    """The error for a vector with gaps, whose other entries have no known density."""
    return InputError(
        f"{place} is missing, but the rest of that {family.__name__} observation is not. Only a "
        "normal vector can be partly missing: blank all of it, or give its columns a family each"
    )


def one_for_each_row(name: str, value: Any, x: Any, shape: tuple[int, ...], rank: int) -> Array:
    """A keyword's values, with an axis for the rows and any columns of `shape` before their own."""
    require_same_rows(x, value, name)
    values = as_float64(value, name)
    batch, event = values.shape[: values.ndim - rank], values.shape[values.ndim - rank :]
    if batch not in ((), shape[:1], (shape[0], 1), shape):
        raise InputError(
            f"{name} must have a value for each of {shape[0]} rows; its shape is {values.shape}"
        )
    values = values.reshape((*batch, 1, 1)[: len(shape)] + event)
    return np.broadcast_to(values, shape[:1] + values.shape[1:])


def terms_of(
    family: type[Family],
    x: Array,
    own: Mapping[str, Array],
    known: Mapping[str, Any],
    first: int = 0,
) -> Terms:
    """The likelihood of one column of rows that may be censored. `known` is shared by all."""
    definition = family.definition
    columns = {name: v for name, v in own.items() if is_censoring(definition, name)}
    fixed = {name: v for name, v in own.items() if name not in columns}
    known = {"d": x.shape[-1] if definition.support.rank else None, **known}
    return Terms(family, known, checked_rows(definition, known, columns | {"x": x}, fixed, first))


def _censored(members: Family, x: Array, own: Mapping[str, Array]) -> Array:
    """For members of batch shape (k,)."""
    logs, present = np.full((members.batch_shape[0], len(x)), np.nan), ~np.isnan(x)
    values = {name: v for name, v in members.parameters.items() if name not in own}
    known = {k: v[0] for k, v in values.items() if k in members.fixed and (v == v[0]).all()}
    if present.any():
        terms = terms_of(type(members), x[present], {k: v[present] for k, v in own.items()}, known)
        logs[:, present] = terms.each(
            {k: v for k, v in values.items() if k not in known}, len(logs)
        )
    return logs


def _dense(members: Family, x: Array, own: Mapping[str, Array]) -> Array:
    """By component, row and any column; NaN where a value is."""
    definition = members.definition
    if any(is_censoring(definition, name) for name in own):
        if x.ndim == 1:
            return _censored(members, x, own)
        whole = {name: np.broadcast_to(value, x.shape).T for name, value in own.items()}
        columns = [
            (members[:, c], x[:, c], {k: v[c] for k, v in whole.items()}) for c in range(x.shape[1])
        ]
        return np.stack([_censored(*column) for column in columns], axis=-1)
    if not own:
        return members[:, None].logpdf(x)
    values = {name: value[:, None] for name, value in members.parameters.items()} | dict(own)
    return accurate_log_density(definition)(x, *map(values.get, definition.log_density.names[1:]))[
        0
    ]


def _completion(members: Family, x: Array, own: Mapping[str, Array], rows: Any) -> Completion:
    if own or not are_normal(members):
        raise partly_missing(type(members), f"an entry of row {rows[0]}")
    return Completion(Gaps(x), *moments_of(members))


def _blocks(members: Family, x: Array) -> list[slice]:
    step = max(_BLOCK // (members.batch_shape[0] * prod(x.shape[1:])), 1)
    return [slice(start, start + step) for start in range(0, len(x), step)]


def checked_own(members: Family, x: Any, own: Mapping[str, Array]) -> dict[str, Array]:
    """All that varies by row, if nothing is left out and each value is in its domain."""
    definition, own, total = members.definition, dict(own), row_total(members.definition)
    for name, value in own.items():
        if is_censoring(definition, name):
            if members.event_shape or is_sparse(x):
                raise ArgumentError(f"{name} needs scalar data that are not sparse")
        elif name not in definition.fixed:
            raise ArgumentError(f"{name} is not an option, nor fixed in {type(members).__name__}")
        elif not definition.fixed[name].rank:
            unused = False if is_sparse(x) else np.isnan(x).reshape(*value.shape, -1).all(axis=-1)
            own[name] = value = np.where(unused, members.fixed[name].flat[0], value)
            if name != total:  # An empty row has no trials.
                require_inside(name, value, definition.fixed[name], members.context)
    for name in members._by_row:
        if name == total:
            own.setdefault(name, np.asarray(x.sum(axis=-1), np.float64))
        elif name not in own:
            raise ArgumentError(
                f"this mixture was fitted with {name} for each row; pass {name}=..."
            )
    return own


def component_logs(members: Family, x: Any, own: Mapping[str, Array], missing: bool) -> Array:
    """The (k, rows) log densities. A NaN is integrated out if `missing`, and else gives NaN."""
    own = checked_own(members, x, own)
    if is_sparse(x):
        if missing and np.isnan(x.data).any():
            raise InputError("a sparse matrix cannot hold missing values")
        named = members.parameters.items()
        each = [{k: v[j] for k, v in named} | own for j in range(members.batch_shape[0])]
        return log_densities(members.definition, x, each)
    logs = np.empty((members.batch_shape[0], len(x)))
    for rows in _blocks(members, x):
        part, ours = x[rows], {name: value[rows] for name, value in own.items()}
        absent = np.isnan(part)
        # A NaN is slow to evaluate, so a gap borrows its column's greatest value.
        plain = missing and not (ours or members.event_shape)
        found = _dense(
            members, np.where(absent, np.fmax.reduce(part), part) if plain else part, ours
        )
        if missing and members.event_shape:
            absent = absent.reshape(len(part), -1)
            partly, absent = absent.any(axis=1) & ~absent.all(axis=1), absent.all(axis=1)
            if len(at := np.flatnonzero(partly)):
                found[:, at] = _completion(members, part[at], ours, at + rows.start).logs
                found[:, partly & np.isinf(part).any(axis=1)] = -inf
        found = np.where(absent, 0, found) if missing else found
        logs[:, rows] = found.reshape(*found.shape[:2], -1).sum(axis=2)
    return logs


def off_limits(members: Family) -> Family:
    """The members, moved just inside any closed bound on which a parameter lies."""
    values = members.parameters
    for name, domain in members.definition.parameters.items():
        if (entries := entries_of(domain)) is not None:
            ends = zip(entries.bounds(members.context), entries.closed, (1, -1), strict=True)
            for end, closed, inward in ends:
                inside = end + inward * (abs(end) * 2.0**-52 + 1e-100) if closed else end
                values[name] = np.where(values[name] == end, inside, values[name])
    return type(members)(**values)._noting(members._names, members._by_row)


def shares_from(joint: Array, nearly: Callable[[NDArray[np.intp]], Array]) -> Array:
    """The (rows, k) responsibilities, from joint log densities; NaN where there are none.

    A row that every component rules out is judged by `nearly`, its densities under `off_limits`.
    """
    with np.errstate(all="ignore"):
        if len(lost := np.flatnonzero((joint == -inf).all(axis=0))):
            joint[:, lost] = nearly(lost)
        top = joint.max(axis=0)
        odds = np.where(top == inf, joint == inf, np.exp(joint - top))  # A pole takes the row.
        return np.asarray((odds / odds.sum(axis=0)).T)


def imputed(members: Family, x: Array, own: Mapping[str, Array], shares: Array) -> Array:
    """A copy of the rows with each NaN replaced by its mean given the rest, under these shares.

    The mean is moved to the nearest point of the support. Medians stand in for infinite means.
    """
    definition, filled = members.definition, np.array(x, np.float64)
    support, own = definition.support, checked_own(members, x, own)
    own = {k: v for k, v in own.items() if k in definition.fixed and k != row_total(definition)}
    for rows in _blocks(members, x):
        absent = np.isnan(x[rows])
        at = np.flatnonzero(absent.reshape(len(absent), -1).any(axis=1))
        if not len(at):
            continue
        absent, at = absent[at], at + rows.start
        values = {name: value[:, None] for name, value in members.parameters.items()}
        each = type(members)(**values | {name: value[at] for name, value in own.items()})
        means = each.mean
        if not (support.rank or np.isfinite(means).all()):
            means = each.ppf(0.5)
        means = np.array(np.broadcast_to(means, (members.batch_shape[0], *absent.shape)))
        if support.rank and len(partly := np.flatnonzero(~absent.reshape(len(at), -1).all(axis=1))):
            means[:, partly] += _completion(members, x[at[partly]], own, at[partly]).deviations.mT
        turned = np.exp(1j * means) if isinstance(support, Circle) else means
        found = np.einsum("rk,kr...->r...", shares[at], turned)
        if isinstance(support, Circle):
            found = np.angle(found)
        elif isinstance(support, Sphere):
            found /= np.linalg.norm(found, axis=-1, keepdims=True)
        elif support.integer and isinstance(support, Simplex):  # by largest remainders
            ranks = (np.floor(found) - found).argsort(axis=-1).argsort(axis=-1)
            found = np.floor(found) + (ranks < np.rint((found % 1).sum(axis=-1, keepdims=True)))
        elif support.integer:
            found = np.rint(found)
        filled[at] = np.where(absent, found, x[at])
    return filled
