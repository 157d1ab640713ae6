"""Draws of vectors and matrices.

Each function takes the generator and the shape of the result less its event axes, then the
distribution's arguments.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from expfam_runtime.arithmetic.interface import Array, Mask, Shape
from expfam_runtime.sampling.reals import SMALL_SHAPE, log_gamma
from expfam_runtime.sampling.rejection import accepted

_FLOAT = np.finfo(np.float64)
# Its square is just short of overflow.
_LARGEST_FACTOR = 1e154


def noise(rng: Generator, shape: Shape, d: int) -> Array:
    """Draw `d` independent standard normal entries."""
    return rng.standard_normal((*shape, d))


def matrix_noise(rng: Generator, shape: Shape, rows: int, d: int) -> Array:
    """Draw a rectangular matrix of independent standard normal entries."""
    return rng.standard_normal((*shape, rows, d))


def proportions(rng: Generator, shape: Shape, alpha: Array) -> Array:
    """Draw gamma variables of shapes `alpha`, divided by their sum."""
    full = (*shape, alpha.shape[-1])
    if np.all(alpha.max(axis=-1) >= SMALL_SHAPE):  # so the sum does not underflow
        if alpha.ndim == 1:
            return rng.dirichlet(alpha, shape)
        draws = rng.standard_gamma(alpha, full)
    else:
        draws = log_gamma(rng, full, alpha)
        draws -= draws.max(axis=-1, keepdims=True)
        np.exp(draws, out=draws)
    draws /= np.einsum("...i->...", draws)[..., None]
    return draws


def sticks(rng: Generator, shape: Shape, a: Array, b: Array) -> Array:
    """Break pieces off a stick of length 1, each a beta share of what is left."""
    taken, left = (log_gamma(rng, (*shape, a.shape[-1]), shapes) for shapes in (a, b))
    logs = -np.logaddexp(0, left - taken)
    logs[..., 1:] -= np.cumsum(np.logaddexp(0, taken - left)[..., :-1], axis=-1)
    return np.asarray(np.exp(logs))


def _versine(rng: Generator, shape: Shape, d: int, concentration: Any) -> Array:
    """Draw 1 - cos(angle to the mean direction), which keeps its digits when it is tiny."""
    if d == 1:
        return np.where(rng.logistic(size=shape) > 2 * concentration, 2.0, 0.0)
    if d == 3:  # an exponential law cut off at 2; below 1e-100 it is flat to every digit
        rate = np.maximum(concentration, 1e-100)
        return np.asarray(-np.log1p(rng.random(shape) * np.expm1(-2 * rate)) / rate)
    half = (d - 1) / 2

    def propose(kappa: Array) -> tuple[Array, Mask]:
        # Wood (1994), with his W and x0 written as distances from 1.
        b = half / (kappa + np.hypot(kappa, half))
        z = rng.beta(half, half, kappa.shape)
        denominator = 1 - z + b * z
        versine = 2 * b * z / denominator
        log_ratio = kappa * (2 * b / (1 + b) - versine)
        log_ratio += (d - 1) * np.log((1 + b) / (2 * denominator))
        return versine, rng.standard_exponential(kappa.shape) >= -log_ratio

    return accepted(propose, shape, concentration)


def direction(rng: Generator, shape: Shape, mean: Array, concentration: Any) -> Array:
    """Draw unit vectors with density proportional to exp(concentration * <mean, x>)."""
    versine = _versine(rng, shape, mean.shape[-1], concentration)
    return _about(rng, mean, 1 - versine, versine * np.maximum(2 - versine, 0))


def axis(rng: Generator, shape: Shape, mean: Array, concentration: Any) -> Array:
    """Draw unit vectors with density proportional to exp(concentration * <mean, x>**2)."""
    d = mean.shape[-1]

    def propose(kappa: Array) -> tuple[Array, Mask]:
        # Kent, Ganeiber and Mardia (2018): a normal vector, shrunk along the unfavoured axes.
        cost, free = abs(kappa), np.where(kappa > 0, 1, d - 1)
        half = cost - d / 2
        root = np.hypot(half, np.sqrt(2 * cost * free))
        b = np.where(half > 0, 2 * cost * free / (root + abs(half)), root - half)
        shrunk = rng.standard_gamma((d - free) / 2) / (1 + 2 * cost / b)
        share = shrunk / (shrunk + rng.standard_gamma(free / 2))
        log_ratio = (d - b) / 2 - cost * share + d / 2 * np.log((b + 2 * cost * share) / d)
        return share, rng.standard_exponential(kappa.shape) >= -log_ratio

    sign = rng.choice([-1.0, 1.0], shape)
    if d == 1:
        return _about(rng, mean, sign, 0 * sign)
    share, polar = accepted(propose, shape, concentration), np.greater(concentration, 0)
    squared_cosine, squared_sine = (np.where(side, 1 - share, share) for side in (polar, ~polar))
    return _about(rng, mean, sign * np.sqrt(squared_cosine), squared_sine)


def _about(rng: Generator, mean: Array, cosine: Array, squared_sine: Array) -> Array:
    """Draw unit vectors at given angles to a direction, evenly round it."""
    d, shape = mean.shape[-1], cosine.shape
    mean = mean / np.linalg.norm(mean, axis=-1, keepdims=True)
    if d == 1:
        return np.asarray(cosine[..., None] * mean)
    across = rng.standard_normal((*shape, d - 1))
    across *= np.sqrt(squared_sine / np.einsum("...i,...i->...", across, across))[..., None]
    # The reflection that swaps the first axis with -sign*mean takes (0, across) to a tangent.
    first = mean[..., 0]
    along = np.einsum("...i,...i->...", across, mean[..., 1:]) / (1 + np.abs(first))
    draws: Array = (cosine - along)[..., None] * mean
    draws[..., 0] -= np.copysign(1, first) * along
    draws[..., 1:] += across
    return draws


def keep_definite(matrices: Array) -> Array:
    """Raise the diagonals, in place, by the rounding error that could make a matrix singular."""
    d = matrices.shape[-1]
    diagonals = np.einsum("...ii->...i", matrices)
    # Forming a Gram matrix, and factorising it, each move an eigenvalue of the matrix scaled to
    # a unit diagonal by at most d*(d + 1)*eps/2.
    diagonals *= 1 + d * (d + 1) * _FLOAT.eps
    np.maximum(diagonals, _FLOAT.tiny, out=diagonals)
    return matrices


def _bartlett(rng: Generator, shape: Shape, df: Any, d: int) -> Array:
    """Draw the Cholesky factor of the Gram matrix of `df` standard normal vectors."""
    triangle = np.zeros((*shape, d, d))
    rows, columns = np.tril_indices(d, -1)
    triangle[..., rows, columns] = rng.standard_normal((*shape, rows.size))
    squares = rng.chisquare(np.asarray(df)[..., None] - np.arange(d), (*shape, d))
    np.sqrt(squares, out=np.einsum("...ii->...i", triangle))
    return triangle


def gram(rng: Generator, shape: Shape, df: Any, scale: Array) -> Array:
    """Draw the Gram matrix of `df` centred normal vectors, by Bartlett's decomposition."""
    factor = np.linalg.cholesky(scale) @ _bartlett(rng, shape, df, scale.shape[-1])
    return keep_definite(factor @ factor.swapaxes(-1, -2))


def correlations(rng: Generator, shape: Shape, df: Any, scale: Array) -> Array:
    """Draw a Gram matrix as `gram` does, and scale it to a unit diagonal."""
    factor = np.linalg.cholesky(scale) @ _bartlett(rng, shape, df, scale.shape[-1])
    factor /= np.linalg.norm(factor, axis=-1, keepdims=True)
    return np.asarray(factor @ factor.swapaxes(-1, -2))


def inverse_gram(rng: Generator, shape: Shape, df: Any, scale: Array) -> Array:
    """Draw inv(gram(df, inv(scale))) from its factor, which holds any condition number."""
    d = scale.shape[-1]
    # A scale that was itself drawn may have overflowed, or been rounded to a singular matrix.
    finite = np.isfinite(keep_definite(scale := scale.copy())).all(axis=(-2, -1), keepdims=True)
    root = np.linalg.cholesky(np.where(finite, scale, _LARGEST_FACTOR**2 * np.eye(d)))
    # Only the last pivot can be tiny. It divides the last column, so it is applied in logarithms.
    triangle = _bartlett(rng, shape, df, d)
    triangle[..., -1, -1] = 1
    factor = root @ np.linalg.inv(triangle.swapaxes(-1, -2))
    log_pivot = (np.log(2) + log_gamma(rng, shape, (df - d + 1) / 2)) / 2
    largest = np.abs(factor).max(axis=-2)
    sizes = np.log(largest)
    sizes[..., -1] -= log_pivot
    factor /= largest[..., None, :]
    factor *= np.minimum(np.exp(sizes), _LARGEST_FACTOR / np.sqrt(d))[..., None, :]
    return keep_definite(factor @ factor.swapaxes(-1, -2))
