"""The Fisher-Rao distance."""

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.divergences.pairs import pairs_of, suffixed
from expfam_runtime.family import Family
from expfam_runtime.geometry.failure import require_paths
from expfam_runtime.geometry.members import as_pair, broadcast, picked, same
from expfam_runtime.geometry.solvers.arc import arc_lengths, has_one_parameter
from expfam_runtime.geometry.solvers.shortest import shortest_paths


def fisher_rao(p: Family, q: Family) -> Array:
    """The length of the shortest path from p to q in the Fisher metric. The batches broadcast.

    It is the card's closed form if there is one, and an integral for a single scalar parameter,
    both to ten digits. Otherwise the geodesic is found numerically, to eight digits or more.

    Raises:
        ConvergenceError: a ValueError, if the search does not converge.
    """
    values, closed_form = suffixed(*pairs_of(p, q)), p.definition.fisher_rao
    batch = np.broadcast_shapes(p.batch_shape, q.batch_shape)
    distinct = np.broadcast_to(~same(p, p.context, q.context), batch)
    if closed_form is not None and distinct.all():
        distance = closed_form.blocks(values)[0]
        require_paths(distance)
        # A formula that has no use for a fixed parameter lacks its batch axes.
        return distance if distance.shape == batch else np.broadcast_to(distance, batch).copy()
    distance = np.zeros(batch)
    if distinct.any():
        first, second = (picked(broadcast(member, batch), distinct) for member in (p, q))
        if closed_form is not None:
            distance[distinct] = closed_form.blocks(as_pair(p, first, second))[0]
        elif has_one_parameter(p):
            distance[distinct] = arc_lengths(p, first, second)
        else:
            distance[distinct] = shortest_paths(p, first, second)[0]
        require_paths(distance)
    return distance[()]
