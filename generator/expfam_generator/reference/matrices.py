"""Linear algebra on small matrices of any kind of number, batched over leading axes.

Nothing pivots: the matrices of the algebra are definite.
"""

import numpy as np

from expfam_generator.reference.functions import PRECISE, Number, Numbers


def eliminate(matrix: Number, numbers: Numbers = PRECISE) -> tuple[Number, Number]:
    """L and the diagonal of D in M = L D L', where L has a unit diagonal."""
    rest, lower = matrix.copy(), matrix.copy()
    for j in range(matrix.shape[-1]):
        scale = numbers.functions["power"](rest[..., j, j, None], numbers.convert(-1))
        lower[..., j:, j] = rest[..., j:, j] * scale
        lower[..., :j, j] = numbers.convert(0)
        rest[..., j + 1 :, j + 1 :] -= lower[..., j + 1 :, j, None] * rest[..., None, j, j + 1 :]
    return lower, np.diagonal(rest, axis1=-2, axis2=-1)


def is_positive_definite(matrix: Number) -> bool:
    """Whether one symmetric matrix of mpf is positive definite."""
    with np.errstate(all="ignore"):
        return all(pivot > 0 for pivot in eliminate(matrix)[1])


def logdet(matrix: Number, numbers: Numbers = PRECISE) -> Number:
    """The log determinant; NaN unless the matrix is positive semidefinite."""
    return numbers.functions["log"](eliminate(matrix, numbers)[1]).sum(axis=-1)


def cholesky(matrix: Number, numbers: Numbers = PRECISE) -> Number:
    """The lower triangular L with L L' = M."""
    lower, pivots = eliminate(matrix, numbers)
    return lower * numbers.functions["sqrt"](pivots)[..., None, :]


def inverse(matrix: Number, numbers: Numbers = PRECISE) -> Number:
    """The inverse, by Gauss-Jordan elimination in place."""
    work = matrix.copy()
    for j in range(matrix.shape[-1]):
        scale = numbers.functions["power"](work[..., j, j, None], numbers.convert(-1))
        column = work[..., :, j, None].copy()
        work[..., :, j] = numbers.convert(0)
        work[..., j, j] = numbers.convert(1)
        row = work[..., j, :] * scale
        work -= column * row[..., None, :]
        work[..., j, :] = row
    return work


def whitener(matrix: Number, numbers: Numbers = PRECISE) -> Number:
    """The inverse of the Cholesky factor."""
    return inverse(cholesky(matrix, numbers), numbers)
