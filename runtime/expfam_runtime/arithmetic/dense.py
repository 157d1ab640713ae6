"""Batched float64 linear algebra that gives NaN for a bad entry of the batch, never an error."""

import math
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.interface import Array
from expfam_runtime.compiler.control import fma
from expfam_runtime.compiler.traced import Traced

# Up to this length a product with ones is much faster than NumPy's reduction, and as accurate.
_SHORT_AXIS = 16
_ONES = np.ones(_SHORT_AXIS)
# LAPACK and BLAS cost about 100 ns a call. Up to this dimension, a batch of at least this size is
# faster in whole-array passes over one entry of every matrix at a time.
_SMALL_MATRIX, _LARGE_BATCH = 6, 256


def pairwise_sum(array: Any, axis: int) -> Any:
    """Sum along an axis. NumPy sums pairwise only along a contiguous one."""
    if type(array) is Traced:
        return array.sum(axis)
    if array.ndim == 1:
        return np.add.reduce(np.ascontiguousarray(array))
    n = array.shape[axis]
    if axis not in (-1, array.ndim - 1):
        array = array.T if array.ndim == 2 else np.moveaxis(array, axis, -1)
    if n <= _SHORT_AXIS and array.size > _SHORT_AXIS * n:
        if array.strides[-1] > array.strides[-2]:
            return np.add.reduce(array, -1)
        if array.ndim == 2:
            return array @ _ONES[:n]
        # NumPy would make one call for each matrix of a stack.
        rows = array.reshape(-1, n)
        return (rows @ _ONES[:n]).reshape(array.shape[:-1])
    return np.add.reduce(np.ascontiguousarray(array), -1)


def rough_sum(array: Any, axis: int) -> Any:
    """Sum along an axis to a few digits, which is enough for error bounds."""
    return array.rough_sum(axis) if type(array) is Traced else pairwise_sum(array, axis)


def contiguous(array: Any) -> Any:
    """Return an array in C order, or a traced value as it is."""
    return array if type(array) is Traced else np.ascontiguousarray(array)


def sum_roundings(n: int) -> float:
    """Bound the roundings that one term meets in `pairwise_sum`: 16 in a lane, then a tree."""
    return n - 1 if 0 < n <= _SHORT_AXIS else min(n / 8 + 10, 19 + math.log2(n + 1))


def product_roundings(n: int) -> float:
    """Bound the error of an inner product of length n, in roundings of sum |a_i b_i|.

    The worst case is n, but rounding errors add like a random walk (Higham and Mary, 2019), and
    BLAS sums in blocks.
    """
    return min(n, 4 + 2 * math.sqrt(n))


def _many_small(matrix: Any) -> bool:
    d = matrix.shape[-1]
    many = type(matrix) is np.ndarray and matrix.size >= _LARGE_BATCH * d * matrix.shape[-2]
    return bool(many and d <= _SMALL_MATRIX)


def arranged(matrix: Array) -> Array:
    """Lay out many small matrices with the batch innermost, an order that ufuncs then keep."""
    return np.asfortranarray(matrix) if _many_small(matrix) else matrix


def product(*matrices: Array) -> Array:
    """Multiply `arranged` matrices in turn. This may report no floating-point errors."""
    if not any(map(_many_small, matrices)):
        return reduce(np.matmul, matrices)
    return reduce(lambda a, b: np.einsum("...ik,...kj->...ij", a, b, order="F"), matrices)


def _less(total: Any, first: list[Any], second: list[Any]) -> Any:
    """Subtract an inner product."""
    return reduce(lambda rest, k: fma(-first[k], second[k], rest), range(len(second)), total)


def cholesky_rows(matrix: Any, sqrt: Callable[[Any], Any]) -> list[list[Any]]:
    """Return the rows of the lower Cholesky factor entry by entry, for any kind of number."""
    rows: list[list[Any]] = []
    for i in range(matrix.shape[-1]):
        row: list[Any] = []
        for j, above in enumerate(rows):
            row.append(_less(matrix[..., i, j], row, above[:-1]) / above[-1])
        rows.append([*row, sqrt(_less(matrix[..., i, i], row, row))])
    return rows


def inverse_rows(rows: list[list[Any]]) -> list[list[Any]]:
    """Invert a lower triangle that is given by its rows."""
    inverse: list[list[Any]] = []
    for *row, pivot in rows:
        reciprocal = 1 / pivot
        known = [_less(0.0, row[j:], [w[j] for w in inverse[j:]]) for j in range(len(row))]
        inverse.append([*(entry * reciprocal for entry in known), reciprocal])
    return inverse


def from_rows(rows: list[list[Any]], stack: Callable[..., Any]) -> Any:
    """Return the lower triangular matrices with these rows."""
    return stack([stack(row + [0.0] * (len(rows) - len(row)), -1) for row in rows], -2)


def _stacked(parts: list[Any], axis: int) -> Any:
    return np.stack(np.broadcast_arrays(*parts), axis)


def _whole_or_nan(triangle: Any) -> Any:
    """A NaN reaches only the later rows by itself."""
    diagonal = triangle.diagonal(0, -2, -1)
    sound = ((diagonal > 0) & (diagonal < np.inf)).all(-1)
    return triangle if sound.all() else np.where(sound[..., None, None], triangle, np.nan)


@cache
def _lapack() -> Any:
    """SciPy's wrappers take a fifth of the time of NumPy's, but long to import."""
    from scipy.linalg import lapack

    return lapack


def _cholesky_of_one(matrix: Array) -> Array:
    upper, failed = _lapack().dpotrf(matrix.T)
    # An entry that is not finite reaches the diagonal.
    if failed or not all(map(math.isfinite, upper.diagonal().tolist())):
        return np.full(matrix.shape, np.nan)
    factor: Array = upper.T
    return factor


def cholesky(matrix: Any) -> Any:
    """Return the lower Cholesky factors."""
    factor: Array
    if type(matrix) is not np.ndarray or _many_small(matrix):
        with np.errstate(all="ignore"):
            factor = _whole_or_nan(from_rows(cholesky_rows(matrix, np.sqrt), _stacked))
        return arranged(factor)
    if matrix.ndim == 2:
        return _cholesky_of_one(matrix)
    try:
        factor = _whole_or_nan(np.linalg.cholesky(matrix))
    except np.linalg.LinAlgError:
        flat = matrix.reshape(-1, *matrix.shape[-2:])
        if len(flat) == 1:
            return np.full(matrix.shape, np.nan)
        halves = [cholesky(half) for half in np.array_split(flat, 2)]
        return np.concatenate(halves).reshape(matrix.shape)
    return factor


def invert_lower(factor: Any) -> Any:
    """Invert lower triangular matrices."""
    d = factor.shape[-1]
    if type(factor) is not np.ndarray:
        rows = [[factor[..., i, j] for j in range(i + 1)] for i in range(d)]
        return _whole_or_nan(from_rows(inverse_rows(rows), _stacked))
    if factor.ndim == 2:
        one: Array = _lapack().dtrtri(factor.T)[0].T
        return one
    inverse = np.zeros_like(factor)
    if math.prod(factor.shape[:-2]) < d * d:
        for index in np.ndindex(factor.shape[:-2]):
            inverse[index] = invert_lower(factor[index])
        return inverse
    reciprocal = 1 / factor.diagonal(0, -2, -1)
    for i in range(d):
        known = np.einsum("...k,...kj->...j", factor[..., i, :i], inverse[..., :i, :i], order="F")
        inverse[..., i, :i] = known * -reciprocal[..., i, None]
        inverse[..., i, i] = reciprocal[..., i]
    inverse[np.isnan(reciprocal[..., :1]).any(-1)] = np.nan
    return inverse


def flagged(product: Any) -> Any:
    """Return a matrix product, and signal any overflow in it: Accelerate's BLAS raises no flags."""
    if not np.isfinite(product).all():
        np.multiply(1e308, 2.0)
    return product
