"""Rows that fall into groups, laid out as tables in which each group is a column."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.bayes.pairs import require_counts
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.inputs import as_real
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import is_lazy, require_one_each, require_same_rows
from expfam_runtime.fitting.sources import require_paired
from expfam_runtime.fitting.sparse import implied_total
from expfam_runtime.fitting.summary import Summary
from expfam_runtime.fitting.varying import Varying, axes_of, by_row


class Table(NamedTuple):
    """The arguments of `fit` for some groups, and the numbers of those groups."""

    places: NDArray[np.intp]
    x: Any
    weights: Any
    fixed: Mapping[str, Any]


def labels_or_fixed(family: type[Family], groups: Any, fixed: dict[str, Any]) -> Any:
    """The labels, unless the card has a fixed parameter of that name, which then gets them."""
    if groups is None or "groups" not in family.definition.fixed:
        return groups
    fixed["groups"] = groups
    return None


def with_totals(family: type[Family], x: Any, fixed: dict[str, Any]) -> dict[str, Any]:
    """The fixed parameters, with each row's total if that is one of them and was left out."""
    if isinstance(x, Summary) or (name := implied_total(family.definition, fixed)) is None:
        return fixed
    if isinstance(x, list | tuple) and any(isinstance(each, Summary) for each in x[:1]):
        return fixed
    rows = x if is_lazy(x) else as_real(x, "x")
    return {**fixed, name: rows.sum(axis=max(rows.ndim - 1, 0))}


def tables(
    family: type[Family], x: Any, weights: Any, groups: Any, fixed: Mapping[str, Any]
) -> list[Table] | None:
    """The groups that labels, or columns of weights, make; None if there are neither."""
    definition = family.definition
    if groups is None and (weights is None or axes_of(weights, "weights") != 2):
        return None
    if is_lazy(x):
        from expfam_runtime.fitting.chunks import computed

        given = {"x": x, "weights": weights, "groups": groups, **fixed}
        long = {"x", "weights", "groups", *by_row(definition, x, fixed)}
        given |= computed({k: v for k, v in given.items() if k in long and is_lazy(v)})
        x, weights, fixed = given["x"], given["weights"], {name: given[name] for name in fixed}
        groups = None if groups is None else given["groups"]
    x, weights, groups = (v.compute() if is_lazy(v) else v for v in (x, weights, groups))
    fixed = {name: v.compute() if is_lazy(v) else v for name, v in fixed.items()}
    require_paired(definition, x, weights, fixed)
    require_same_rows(x, groups, "groups")
    own = by_row(definition, x, fixed)
    x, weights = as_real(x, "x"), None if weights is None else as_real(weights, "weights")
    arrays = {name: as_real(value, name) for name, value in fixed.items()}
    if groups is None:
        return _by_weights(definition, x, weights, arrays, own)
    if x.ndim != definition.support.rank + 1 or np.ndim(weights) > 1:
        raise ArgumentError("with `groups`, neither x nor the weights can have columns")
    Varying(family, x, weights, arrays).map(len)  # Errors name the rows as they were given.
    if weights is not None:
        require_counts(float(weights.sum(dtype=np.float64)), weights)
    return _by_labels(x, weights, _numbered(groups, len(x)), arrays, own)


def _numbered(groups: Any, rows: int) -> NDArray[np.intp]:
    labels = np.asarray(groups)
    if labels.shape != (rows,) or not rows:
        raise InputError(
            f"groups must have a label for each of the {rows} rows, and at least one; its shape "
            f"is {labels.shape}"
        )
    try:
        distinct, numbers = np.unique(labels, return_inverse=True)
        if (distinct == distinct).all():
            return numbers
    except TypeError:
        pass
    raise InputError("groups must be labels that can be sorted, and none may be missing")


def _by_labels(x: Any, weights: Any, numbers: Any, fixed: Any, own: tuple[str, ...]) -> list[Table]:
    """Groups of one size share a table, unless their rows have weights."""
    order, sizes = np.argsort(numbers, kind="stable"), np.bincount(numbers)
    starts, found = np.cumsum(sizes) - sizes, []
    kinds = sizes if weights is None else np.arange(len(sizes))
    ranked = np.argsort(kinds, kind="stable")
    for places in np.split(ranked, np.flatnonzero(np.diff(kinds[ranked])) + 1):
        at = order[starts[places] + np.arange(sizes[places[0]])[:, None]]
        values = {name: value[at] if name in own else value for name, value in fixed.items()}
        found.append(Table(places, x[at], None if weights is None else weights[at[:, 0]], values))
    return found


def _by_weights(
    definition: Definition, x: Any, weights: Any, fixed: Any, own: tuple[str, ...]
) -> list[Table]:
    count, columns = weights.shape[1], x.shape[1 : x.ndim - definition.support.rank]
    require_one_each(weights.shape[:1], x.shape)
    if columns not in ((), (1,), (count,)) or not count or not x.ndim:
        raise InputError(
            "the weights need a column for each group, and x either no columns or as many; their "
            f"shapes are {weights.shape} and {x.shape}"
        )
    totals = weights.sum(axis=0, dtype=np.float64)
    # One small group may add up to 1 by chance, but not all of them.
    require_counts(float(totals[abs(totals - 1).argmax()]), weights[:, 0])

    def column(value: Any, axis: int, j: int) -> Any:
        if axis and not columns:
            return value[:, None]
        before = (slice(None),) * axis
        return value[(*before, slice(j, j + 1))] if value.shape[axis] == count else value

    ranks = {name: domain.rank for name, domain in definition.fixed.items()}
    wide = [name for name in fixed if fixed[name].ndim > ranks.get(name, 2)]
    return [
        Table(
            np.array([j]),
            column(x, 1, j),
            weights[:, j],
            fixed | {name: column(fixed[name], int(name in own), j) for name in wide},
        )
        for j in range(count)
    ]
