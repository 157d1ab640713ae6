"""Parallel transport along the geodesics of an alpha-connection.

In theta a parallel vector obeys H v' = -(1 - alpha) / 2 H' v. The midpoint rule on each link of a
chain is symmetric, so its error is a series in even powers of the width, like the chain's own.
"""

from functools import reduce

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.family import Family
from expfam_runtime.geometry.members import Source, picked
from expfam_runtime.geometry.solvers.chains import Chains
from expfam_runtime.geometry.solvers.mesh import halved
from expfam_runtime.geometry.solvers.relax import relax
from expfam_runtime.geometry.solvers.shortest import (
    AGREEMENT,
    MOST_HALVINGS,
    goal_for_points,
    next_row,
    started,
)
from expfam_runtime.geometry.solvers.space import at_precision, order
from expfam_runtime.precision.schedule import PRECISIONS


def transports(like: Family, first: Source, second: Source, *, alpha: float) -> Array:
    """For rows of distinct members, the matrices that carry L'v, where H = L L'; else NaN."""
    count, size = len(next(iter(first.values()))), order(like)
    matrices, rows = np.full((count, size, size), np.nan), np.arange(count)
    for bits in PRECISIONS[:-1]:
        if not len(rows):
            break
        ends = picked(first, rows), picked(second, rows)
        with at_precision(bits, like, {k: ends[0][k] for k in like.definition.fixed}) as space:
            chains, live, precise = started(space, like, ends, alpha)
            if chains is not None:
                matrices[rows[live]] = _extrapolated(chains)
        rows = rows[np.isnan(matrices[rows, 0, 0]) & ~precise]
    return matrices


def _extrapolated(chains: Chains) -> Array:
    size, rows = chains.theta.shape[1], np.arange(len(chains))
    found = np.full((len(rows), size, size), np.nan)
    table: list[Array] = []
    for level in range(MOST_HALVINGS + 1):
        chains, going = relax(halved(chains) if level else chains, goal_for_points(chains))
        older, table = table, next_row(table, _products(chains))
        if level >= 2:
            change, largest = (abs(m).max(axis=(1, 2)) for m in (table[-1] - older[-1], table[-1]))
            done = going & (change < AGREEMENT * largest)
            found[rows[done]], going = table[-1][done], going & ~done
        if not going.any():
            break
        chains, rows, table = chains.take(going), rows[going], [column[going] for column in table]
    return found


def _products(chains: Chains) -> Array:
    """The matrix of each chain, as the product of those of its links."""
    xp, i, alpha = chains.space.xp, chains.links, chains.alpha
    metric = xp.exact(chains.space.metric(chains.theta))
    factor, whitener = xp.exact(xp.cholesky(metric)), xp.exact(xp.whitener(metric))
    ahead = xp.midpoint(xp.matmul(whitener[i + 1], factor[i]))
    back = xp.midpoint(xp.matmul(whitener[i], factor[i + 1]))
    links = np.linalg.solve(
        (3 - alpha) * np.eye(ahead.shape[1]) + (1 + alpha) * ahead @ ahead.mT,
        (3 - alpha) * ahead + (1 + alpha) * back.mT,
    )
    groups = np.split(links, np.searchsorted(i, chains.starts[1:]))
    return np.stack([reduce(np.matmul, group[::-1]) for group in groups])
