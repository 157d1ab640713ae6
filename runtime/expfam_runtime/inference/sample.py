"""A few weighted rows with nearly the likelihood of many, on which a search finds its way."""

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.inference.rows import Rows
from expfam_runtime.inference.terms import Terms
from expfam_runtime.univariate.line import Indices

# This many rows at either end are too far apart to be merged.
_KEPT = 128


def thinned(terms: Terms, stride: int, group: int) -> Rows:
    """The rows, with each `group` of neighbours replaced by two of the same mean and variance.

    That is for continuous rows of one kind that are told apart by one number, and leaves the peak
    so close that one pass over all the rows settles it. Of other rows, every `stride`th is taken,
    as it is of all rows if `group` is 0.
    """
    rows, parts = terms.rows, []
    kinds = terms.kinds
    support = terms.family.definition.support
    differ = rows.own or any(map(np.ndim, rows.window or ()))
    for kind in range(4):
        at = np.flatnonzero(kinds == kind)
        if kind == 3 or support.integer or support.rank or differ or not group:
            parts.append(_every(rows, at, stride))
        elif len(at) < 2 * _KEPT + group:
            parts.append(rows[at])
        else:
            values = (rows.low if kind == 1 else rows.high)[at]
            points, weights = _merged(values, rows.weights[at], group)
            part = rows[np.full(len(points), at[0])]
            part.weights[:] = weights
            for ends in ((part.low, part.high), (part.low,), (part.high,))[kind]:
                ends[:] = points
            parts.append(part)
    return Rows.joined(parts)


def _every(rows: Rows, at: Indices, stride: int) -> Rows:
    some = rows[at[::stride]]
    if len(at):
        some.weights[:] *= rows.weights[at].sum() / some.weights.sum()
    return some


def _merged(values: Array, weights: Array, group: int) -> tuple[Array, Array]:
    if weights.min() == weights.max():  # Sorting is several times quicker than finding the order.
        values = np.sort(values)
    else:
        order = np.argsort(values)
        values, weights = values[order], weights[order]
    stop = _KEPT + (len(values) - 2 * _KEPT) // group * group
    pairs = _paired(*(column[_KEPT:stop].reshape(-1, group) for column in (values, weights)))
    points, shares = (
        np.concatenate([column[:_KEPT], middle, column[stop:]])
        for column, middle in zip((values, weights), pairs, strict=True)
    )
    return points, shares


@np.errstate(all="ignore")
def _paired(values: Array, weights: Array) -> tuple[Array, Array]:
    """Two points for each row of sorted values, and their weights."""
    total, first, last = weights.sum(axis=1), values[:, 0], values[:, -1]
    offsets = values - first[:, None]
    mean = np.einsum("ij,ij->i", weights, offsets) / total
    offsets -= mean[:, None]
    spread = np.sqrt(np.einsum("ij,ij,ij->i", weights, offsets, offsets) / total)
    points = np.fmin(np.fmax(first + mean + np.array([[-1], [1]]) * spread, first), last)
    return points.ravel(), np.tile(total / 2, 2)
