"""Operations of generated modules that are built from those of any arithmetic."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Arithmetic, Value
from expfam_runtime.coordinates import dense, flattened, free_entries, unflattened
from expfam_runtime.core.domains import as_length
from expfam_runtime.core.formula import BlockFormula
from expfam_runtime.core.sizes import RECTANGLE


def cumsum(xp: Arithmetic, v: Value) -> Value:
    """The running sums of a vector, by doubling, so that each has a short tree of roundings."""
    v, reach = xp.number(v), 1
    index = np.arange(v.shape[-1])
    while reach < len(index):
        earlier = v[..., np.maximum(index - reach, 0)]
        v = v + xp.where_positive(xp.number(1.0 * (index >= reach)), earlier, 0)
        reach *= 2
    return v


def length_of(xp: Any, d: Value) -> int:
    """The dimension, where it reaches a formula as a fixed parameter."""
    if isinstance(d, int):
        return d
    return as_length(np.asarray(xp.midpoint(d) if hasattr(xp, "midpoint") else d, float)) or 1


def dense_step(
    xp: Arithmetic, slopes: BlockFormula[...], values: Sequence[Value], gaps: Sequence[Value]
) -> tuple[Value, ...]:
    """Newton's step that closes the gaps. `values` starts with the unknowns.

    `slopes(xp, *values, *weights)` is the product of the weights with the Jacobian J. The step is
    J'(J J')^-1 times the gaps, since only definite matrices can be inverted.
    """
    ranks = slopes.ranks[len(values) :]
    jacobian = dense(xp, slopes, [xp.number(value) for value in values])
    sizes = xp.sqrt(xp.sum(jacobian**2, -2))
    jacobian = jacobian / sizes[..., None, :]
    inverse = xp.inv(xp.matmul(jacobian, xp.transpose(jacobian)))
    weights = xp.matvec(inverse, flattened(xp, gaps, ranks))
    return tuple(unflattened(xp.matvec(xp.transpose(jacobian), weights) / sizes, gaps, ranks))


def ravel(matrix: Value) -> Value:
    """The entries of a matrix as one vector."""
    return matrix[..., *free_entries(matrix.shape, RECTANGLE)]
