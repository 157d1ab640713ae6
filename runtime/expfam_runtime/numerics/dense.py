"""Batched float64 linear algebra that gives NaN for a bad entry of the batch, never an error."""

import math
from typing import Any

import numpy as np

from expfam_runtime.numerics.arithmetic import Array

# Up to this length a product with ones is much faster than NumPy's reduction, and as accurate.
_SHORT_AXIS = 16


def pairwise_sum(array: Any, axis: int) -> Any:
    """Sum along an axis. NumPy sums pairwise only along a contiguous one."""
    n = array.shape[axis]
    if axis not in (-1, array.ndim - 1):
        array = np.moveaxis(array, axis, -1)
    if n <= _SHORT_AXIS and array.size > _SHORT_AXIS * n:
        # NumPy would make one call for each matrix of a stack.
        rows = array.reshape(-1, n)
        return (rows @ np.ones(n)).reshape(array.shape[:-1])
    return np.add.reduce(np.ascontiguousarray(array), -1)


def sum_roundings(n: int) -> float:
    """Bound the roundings that one term meets in `pairwise_sum`: 16 in a lane, then a tree."""
    return n - 1 if 0 < n <= _SHORT_AXIS else min(n / 8 + 10, 19 + math.log2(n + 1))


def product_roundings(n: int) -> float:
    """Bound the error of an inner product of length n, in roundings of sum |a_i b_i|.

    The worst case is n, but rounding errors add like a random walk (Higham and Mary, 2019), and
    BLAS sums in blocks.
    """
    return min(n, 4 + 2 * math.sqrt(n))


def cholesky(matrix: Array) -> Array:
    """Return the lower Cholesky factors."""
    try:
        factor: Array = np.asarray(np.linalg.cholesky(matrix), np.float64)
    except np.linalg.LinAlgError:
        flat = matrix.reshape(-1, *matrix.shape[-2:])
        if len(flat) == 1:
            return np.full(matrix.shape, np.nan)
        halves = [cholesky(half) for half in np.array_split(flat, 2)]
        return np.concatenate(halves).reshape(matrix.shape)
    # LAPACK lets a NaN through, into some rows only.
    failed = ~np.isfinite(factor.diagonal(0, -2, -1))
    if failed.any():
        factor[failed.any(-1)] = np.nan
    return factor


def invert_lower(factor: Array) -> Array:
    """Invert lower triangular matrices."""
    d = factor.shape[-1]
    inverse = np.zeros(factor.shape)
    if math.prod(factor.shape[:-2]) < d * d:
        from scipy.linalg.lapack import dtrtri

        for index in np.ndindex(factor.shape[:-2]):
            inverse[index] = dtrtri(factor[index].T, lower=0)[0].T
        return inverse
    reciprocal = 1 / factor.diagonal(0, -2, -1)
    for i in range(d):
        known = np.einsum("...k,...kj->...j", factor[..., i, :i], inverse[..., :i, :i])
        inverse[..., i, :i] = known * -reciprocal[..., i, None]
        inverse[..., i, i] = reciprocal[..., i]
    inverse[np.isnan(reciprocal[..., 0])] = np.nan
    return inverse
