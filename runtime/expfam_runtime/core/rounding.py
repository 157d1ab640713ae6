"""How far rounding may take a value from a sum, a length, a symmetry or definiteness."""

from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import DOUBLED, FLOATS, Array, trapping

# How far a sum, a length or a symmetry may be from exact. Narrow dtypes are `snapped` first.
SLACK = 1e-6
# A pivot that should be 0 comes out near 1e-16 of its entry, over the least pivot before it.
CLEAR_PIVOT = 1e-7


def is_narrow(value: NDArray[Any], rank: int) -> bool:
    """Whether an array holds vectors or matrices in float32 or float16."""
    return value.dtype.kind == "f" and value.itemsize < 8 and value.ndim >= rank and value.size > 0


def is_rounding(gap: Array, value: NDArray[Any]) -> Any:
    """Which gaps from a constraint exceed `SLACK`, but not what the dtype and the length explain.

    An entry takes a few roundings, or underflows. Libraries sum in float32 at least, and those
    errors add in quadrature.
    """
    kind, length = np.finfo(value.dtype), value.shape[-1]
    entries = 4 * float(kind.eps) + length * float(kind.smallest_subnormal) / 2
    return np.asarray((gap > SLACK) & (gap <= entries + 2 * sqrt(length) * 2.0**-23))


def rescaled(vectors: NDArray[Any], sizes: Array) -> NDArray[Any]:
    """Vectors divided by their sizes, where rounding explains that those are not 1."""
    rough = is_rounding(abs(sizes - 1), vectors)
    return vectors / np.where(rough, sizes, 1.0)[..., None] if rough.any() else vectors


def are_definite(matrices: Array) -> Any:
    """Rounding lets some singular matrices through, so a small pivot is tried in 106 bits."""
    roots = FLOATS.cholesky(matrices).diagonal(0, -2, -1)
    definite = np.isfinite(roots[..., 0])
    small = roots * roots <= CLEAR_PIVOT * matrices.diagonal(0, -2, -1)
    if np.count_nonzero(small):
        definite, doubtful = np.array(definite), small.any(axis=-1)
        with trapping():
            logdet = DOUBLED.logdet(DOUBLED.number(matrices[doubtful]))
            definite[doubtful] = np.isfinite(DOUBLED.midpoint(logdet)) & (
                DOUBLED.radius(logdet) < 1
            )
    return definite
