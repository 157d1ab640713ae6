"""Check that two members can be compared."""

from typing import Any

import numpy as np

from expfam_runtime.family import Family


def paired(p: Family, q: Family) -> dict[str, Any]:
    """The parameters of both, as `name_p` and `name_q`, and the fixed ones that they share.

    Raises:
        TypeError: if they are not members of one family.
        ValueError: if their fixed parameters, dimensions or batch shapes do not fit.
    """
    if type(p) is not type(q) or not isinstance(p, Family):
        raise TypeError(
            f"expected two members of one family, but got {type(p).__name__} and {type(q).__name__}"
        )
    if p.dimension != q.dimension:
        raise ValueError(f"the members' dimensions differ: {p.dimension} and {q.dimension}")
    if p.batch_shape != q.batch_shape:
        try:
            np.broadcast_shapes(p.batch_shape, q.batch_shape)
        except ValueError:
            raise ValueError(
                f"the batch shapes {p.batch_shape} and {q.batch_shape} do not broadcast together"
            ) from None
    values = {}
    for name in p.definition.fixed:
        first, second = p.context[name], q.context[name]
        if not np.all(first == second):
            raise ValueError(f"{name} picks the family, so it must be the same in both members")
        values[name] = (
            first if first.shape == second.shape else np.broadcast_arrays(first, second)[0]
        )
    for name in p.definition.parameters:
        values[f"{name}_p"], values[f"{name}_q"] = p.context[name], q.context[name]
    return values
