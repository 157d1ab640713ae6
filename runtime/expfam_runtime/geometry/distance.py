"""The Fisher-Rao distance."""

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.family import Family
from expfam_runtime.geometry.failure import require_paths
from expfam_runtime.geometry.members import broadcast, picked, same
from expfam_runtime.geometry.solvers.arc import arc_lengths, has_one_parameter
from expfam_runtime.geometry.solvers.shortest import shortest_paths
from expfam_runtime.information.batches import at_points
from expfam_runtime.information.pairs import pair_of, suffixed, vanishing
from expfam_runtime.information.points import Point


@vanishing
def _closed_form(p: Point, q: Point) -> Value:
    assert p.definition.fisher_rao is not None
    return p.definition.fisher_rao.within(p.xp, suffixed(p.definition, p.source, q.source))


def fisher_rao(p: Family, q: Family) -> Array:
    """The length of the shortest path from p to q in the Fisher metric. The batches broadcast.

    It is the card's closed form if there is one, and an integral for a single scalar parameter,
    both to ten digits. Otherwise the geodesic is found numerically, to eight digits or more.

    Raises:
        ConvergenceError: a ValueError, if the search does not converge.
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
                distance[distinct] = shortest_paths(p, first, second)[0]
    require_paths(distance)
    return distance[()]
