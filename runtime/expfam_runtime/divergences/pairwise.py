"""A divergence between every member of one batch and every member of another."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.divergences.chernoff import chernoff_of
from expfam_runtime.divergences.inner_products import factorised
from expfam_runtime.divergences.kl import (
    closed_cross_entropy,
    cross_entropy,
    jeffreys,
    jeffreys_of,
    kl,
)
from expfam_runtime.divergences.renyi import (
    bhattacharyya_of,
    checked_order,
    hellinger_of,
    renyi_of,
)
from expfam_runtime.divergences.tiles import Grid
from expfam_runtime.errors import InputError
from expfam_runtime.family import Family
from expfam_runtime.geometry.distance import fisher_rao
from expfam_runtime.information.arguments import is_member
from expfam_runtime.information.batches import Batch
from expfam_runtime.information.kl import kl_of
from expfam_runtime.information.pairs import require_alike

# The product's fixed cost is that of `kl` on about this many numbers, and its cost for a member
# that of about this many pairs; more if the parameters are scalars, which start in double-double.
_FIXED_COST, _PAIRS_PER_MEMBER, _PAIRS_PER_SCALAR_MEMBER = 16384, 4, 32
# Each of two terms is good to 1e-11, so their sum keeps ten digits down to this share of either.
_LEAST_SHARE = 0.2


def _repays(grid: Grid) -> bool:
    n, m = grid.shape
    per_member = _PAIRS_PER_MEMBER if grid.entry_size > 1 else _PAIRS_PER_SCALAR_MEMBER
    return (n * m - per_member * (n + m)) * grid.entry_size > _FIXED_COST


def _kl(grid: Grid) -> Array:
    factors = factorised(grid.ps, grid.qs) if _repays(grid) else None
    if factors is None:
        return grid.computed(kl_of)
    return grid.mended(np.empty(grid.shape), factors.fill, kl_of)


def _jeffreys(grid: Grid) -> Array:
    if not _repays(grid):
        return grid.computed(jeffreys_of)
    forward, backward = factorised(grid.ps, grid.qs), factorised(grid.qs, grid.ps)
    if forward is None or backward is None:
        return grid.computed(jeffreys_of)

    def both(rows: slice, columns: slice, out: Array) -> Mask:
        reverse = np.empty(out.shape[::-1])
        doubtful = forward.fill(rows, columns, out) | backward.fill(columns, rows, reverse).T
        with np.errstate(all="ignore"):
            out += reverse.T
        return doubtful

    return grid.mended(np.empty(grid.shape), both, jeffreys_of)


def _cross_entropy(grid: Grid, ps: Family) -> Array:
    entropy, out = np.reshape(ps.entropy(), (-1, 1)), _kl(grid)
    out += entropy
    if ps.definition.entropy is None:
        return out

    def cancelled(rows: slice, columns: slice, tile: Array) -> Mask:
        return abs(tile) < -_LEAST_SHARE * entropy[rows]

    return grid.mended(out, cancelled, closed_cross_entropy)


def _fisher_rao(family: type[Family], p: Batch, q: Batch) -> Array:
    return fisher_rao(family._of(p.named), family._of(q.named))


_TILED: dict[str, Callable[[Batch, Batch], Array]] = {
    "bhattacharyya": bhattacharyya_of,
    "hellinger": hellinger_of,
    "chernoff": chernoff_of,
}
_ACROSS = {"kl": kl, "jeffreys": jeffreys, "cross_entropy": cross_entropy}
_NAMES = (*_ACROSS, "renyi", *_TILED, "fisher_rao")


def _in_several_families(ps: Family, qs: Family) -> bool:
    if not (is_member(ps) and is_member(qs)):
        return False
    if type(ps) is not type(qs):
        return True
    for name, domain in ps.definition.fixed.items() if ps.dimension == qs.dimension else ():
        event = domain.shape(ps.dimension)
        values = np.concatenate([np.reshape(m.context[name], (-1, *event)) for m in (ps, qs)])
        if (values != values[:1]).any():
            return True
    return False


def pairwise(
    ps: Family, qs: Family | None = None, divergence: str = "kl", *, alpha: float | None = None
) -> Array:
    """The table of a divergence from each member of one batch to each member of another.

    Parameters
    ----------
    ps : Family
        The batch of first arguments.
    qs : Family, optional
        The batch of second arguments; by default `ps`. It has the same family and fixed parameters,
        unless the divergence is one of the first three below.
    divergence : str
        "kl", "jeffreys", "cross_entropy", "bhattacharyya", "hellinger", "renyi", "chernoff" or
        "fisher_rao".
    alpha : float, optional
        The order, for "renyi" only.

    Returns
    -------
    ndarray
        The table, of shape `ps.batch_shape + qs.batch_shape`. Every entry is as accurate as from
        the function of that name, and little other memory is used.

    Examples
    --------
    >>> print(ef.pairwise(ef.Normal(mean=[0, 1, 3], variance=1)).round(4))
    [[0.  0.5 4.5]
     [0.5 0.  2. ]
     [4.5 2.  0. ]]
    """
    qs = ps if qs is None else qs
    if divergence in _ACROSS and alpha is None and _in_several_families(ps, qs):
        rows = ps[(..., *[None] * len(qs.batch_shape))] if ps.batch_shape else ps
        return _ACROSS[divergence](rows, qs)
    require_alike(ps, qs)
    if divergence not in _NAMES:
        raise InputError(f"divergence must be one of {', '.join(_NAMES)}; not {divergence!r}")
    if (alpha is None) == (divergence == "renyi") or np.ndim(alpha):  # type: ignore[arg-type]
        raise InputError('alpha must be one number for "renyi", and absent for other divergences')
    shape = ps.batch_shape + qs.batch_shape
    if 0 in shape:
        return np.empty(shape)
    grid = Grid(ps, qs)
    if alpha is not None:
        out = grid.computed(partial(renyi_of, alpha=checked_order(alpha, ())))
    elif divergence == "kl":
        out = _kl(grid)
    elif divergence == "jeffreys":
        out = _jeffreys(grid)
    elif divergence == "cross_entropy":
        out = _cross_entropy(grid, ps)
    elif divergence == "fisher_rao":
        out = grid.computed(partial(_fisher_rao, type(ps)))
    else:
        out = grid.computed(_TILED[divergence])
    return out.reshape(shape)[()]
