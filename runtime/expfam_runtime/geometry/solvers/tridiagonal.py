"""Symmetric block-tridiagonal systems, by cyclic reduction: log2(n) steps on whole arrays."""

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask


def solve_tridiagonal(diagonal: Array, above: Array, right: Array) -> tuple[Array, Mask]:
    """Solve for blocks `diagonal[i]`, with `above[i]` at (i, i + 1), and vectors `right[i]`.

    A zero block in `above` separates independent systems. The mask tells which pivots were
    positive definite, as all those of a definite system are. The others are made so, which keeps
    the inner product of the solution with `right` positive.
    """
    if not above.any():
        whitener, definite = _whiteners(diagonal)
        return FLOATS.matvec(_flip(whitener), FLOATS.matvec(whitener, right)), definite
    solution, definite = _reduce(diagonal, above, right[..., None])
    return solution[..., 0], definite


def solve_unsymmetric(diagonal: Array, above: Array, below: Array, right: Array) -> Array:
    """The same with `below[i]` at (i + 1, i), by elimination with pivoting; NaN if singular."""
    from scipy.linalg import solve_banded

    count, size = right.shape
    width, (i, j) = 2 * size - 1, np.indices((size, size))
    bands = np.zeros((2 * width + 1, count, size))
    for blocks, shift, first in ((diagonal, 0, 0), (above, -size, 1), (below, size, 0)):
        bands[width + shift + i - j, first + np.arange(len(blocks))[:, None, None], j] = blocks
    try:
        solution = solve_banded((width, width), bands.reshape(len(bands), -1), right.ravel())
    except np.linalg.LinAlgError:
        return np.full(right.shape, np.nan)
    return np.asarray(solution).reshape(right.shape)


def _reduce(diagonal: Array, above: Array, right: Array) -> tuple[Array, Mask]:
    """Eliminate the even rows, which touch only odd ones."""
    odd, definite = len(diagonal) // 2, np.empty(len(diagonal), bool)
    whitener, definite[::2] = _whiteners(diagonal[::2])
    reduced = whitener @ right[::2]
    solution = np.empty_like(right)
    if odd:
        after = whitener[:odd] @ above[::2]
        before = whitener[1:] @ _flip(above[1::2])
        inner = len(before)
        pivots = diagonal[1::2] - _flip(after) @ after
        pivots[:inner] -= _flip(before) @ before
        rest = right[1::2] - _flip(after) @ reduced[:odd]
        rest[:inner] -= _flip(before) @ reduced[1:]
        found, definite[1::2] = _reduce(pivots, -_flip(before[: odd - 1]) @ after[1:], rest)
        solution[1::2] = found
        reduced[:odd] -= after @ found
        reduced[1:] -= before @ found[:inner]
    solution[::2] = _flip(whitener) @ reduced
    solution[~np.isfinite(solution)] = 0  # a NaN would spread to the other systems
    return solution, definite


def _whiteners(pivots: Array) -> tuple[Array, Mask]:
    whitener = FLOATS.whitener(pivots)
    definite = np.asarray(np.isfinite(whitener).all(axis=(1, 2)))
    if not definite.all():
        whitener[~definite] = _mended(pivots[~definite])
    return whitener, definite


def _mended(pivots: Array) -> Array:
    """Whiteners of the matrices that have the magnitudes of these eigenvalues."""
    finite = np.isfinite(pivots).all(axis=(1, 2), keepdims=True)
    values, vectors = np.linalg.eigh(np.where(finite, pivots, np.eye(pivots.shape[1])))
    sizes = np.maximum(abs(values), FLOATS.unit * abs(values).max(axis=1, keepdims=True))
    return np.where(
        finite & (sizes > 0)[:, :, None], _flip(vectors) / np.sqrt(sizes)[:, :, None], 0
    )


def _flip(blocks: Array) -> Array:
    return blocks.swapaxes(1, 2)
