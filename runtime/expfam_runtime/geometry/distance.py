"""The Fisher-Rao distance."""

from __future__ import annotations

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.family import Family
from expfam_runtime.geometry.failure import require_paths
from expfam_runtime.geometry.members import Source, broadcast, picked, same
from expfam_runtime.geometry.solvers.arc import arc_lengths, has_one_parameter
from expfam_runtime.geometry.solvers.matrix_free import matrix_free_length
from expfam_runtime.geometry.solvers.shortest import shortest_paths
from expfam_runtime.geometry.solvers.space import order
from expfam_runtime.information.batches import at_points
from expfam_runtime.information.pairs import pair_of, suffixed, vanishing
from expfam_runtime.information.points import Point

# From this many coordinates on, factorising the metric at each node is the slower way.
_MANY = 110


def _searched(like: Family, first: Source, second: Source) -> Array:
    """The distances between rows of distinct members, along numerical geodesics."""
    lengths = np.full(len(next(iter(first.values()))), np.nan)
    for i in range(len(lengths) if order(like) >= _MANY else 0):
        lengths[i] = matrix_free_length(like, picked(first, i), picked(second, i))
    if (left := np.isnan(lengths)).any():
        lengths[left] = shortest_paths(like, picked(first, left), picked(second, left))[0]
    return lengths


@vanishing
def _closed_form(p: Point, q: Point) -> Value:
    assert p.definition.fisher_rao is not None
    return p.definition.fisher_rao.within(p.xp, suffixed(p.definition, p.source, q.source))


def fisher_rao(p: Family, q: Family) -> Array:
    """The Fisher-Rao distance: the length of the shortest path in the Fisher metric.

    Parameters
    ----------
    p, q : Family
        Members of one family, or batches that broadcast.

    Returns
    -------
    ndarray
        The distance, to ten digits if the family has a closed form for it or a single scalar
        parameter. Otherwise the path is found numerically, to eight digits or more.

    Raises
    ------
    ConvergenceError
        If no path is found.

    Examples
    --------
    >>> print(ef.fisher_rao(ef.Poisson(rate=1), ef.Poisson(rate=9)).round(6))  # 2 (3 - 1)
    4.0
    """
    pair = pair_of(p, q)
    if p.definition.fisher_rao is not None:
        (distance,) = at_points(_closed_form, *pair)
    else:
        batch = np.broadcast_shapes(p.batch_shape, q.batch_shape)
        distance = np.zeros(batch)
        if (distinct := np.broadcast_to(~same(p, p.context, q.context), batch)).any():
            first, second = (picked(broadcast(member, batch), distinct) for member in (p, q))
            if has_one_parameter(p):
                distance[distinct] = arc_lengths(p, first, second)
            else:
                distance[distinct] = _searched(p, first, second)
    require_paths(distance)
    return distance[()]
