"""Matrices of second derivatives, over the free coordinates of a tuple of blocks.

A scalar is one coordinate and a vector d of them. A symmetric matrix contributes its upper
triangle and a rectangular one all its entries, row by row; a simplex all entries but the last; and
a point of a sphere the d - 1 directions of `tangents`.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Arithmetic, Array, Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.domains import Domain, Simplex, Sphere
from expfam_runtime.core.formula import BlockFormula
from expfam_runtime.core.sizes import is_symmetric


def pairing(
    xp: Arithmetic, first: Sequence[Value], second: Sequence[Value], ranks: Sequence[int]
) -> Value:
    """The inner product of two tuples of blocks; for matrices, the trace of their product."""
    terms = [
        a * b if rank == 0 else xp.total(xp.inner(a, b)) if rank == 2 else xp.inner(a, b)
        for a, b, rank in zip(first, second, ranks, strict=True)
    ]
    return sum(terms[1:], terms[0])


def coordinate_count(shape: Shape, rank: int) -> int:
    """The number of free entries in each block of an array with this shape."""
    event = shape[len(shape) - rank :]
    return event[0] * (event[0] + 1) // 2 if is_symmetric(rank) else math.prod(event)


def free_entries(shape: Shape, rank: int) -> Any:
    """The rows and the columns of the free entries of matrices."""
    return (
        np.triu_indices(shape[-1]) if is_symmetric(rank) else np.indices(shape[-2:]).reshape(2, -1)
    )


def positions(shape: Shape, rank: int) -> Any:
    """For each entry of a block, its position among the block's free coordinates."""
    if is_symmetric(rank):
        return triangle_positions(shape[-1])
    return np.arange(coordinate_count(shape, rank)).reshape(shape[len(shape) - rank :])[()]


def occurrences(shape: Shape, rank: int) -> Array:
    """How often each free coordinate occurs in a block: twice if off a symmetric diagonal."""
    return np.bincount(np.ravel(positions(shape, rank))).astype(float)


def flattened(xp: Arithmetic, blocks: Sequence[Value], ranks: Sequence[int]) -> Value:
    """The free coordinates of blocks of theta or of eta, as one vector."""
    parts = []
    for block, rank in zip(blocks, ranks, strict=True):
        free = free_entries(block.shape, rank) if rank == 2 else ()
        parts.append(block[(..., *free)] if rank else block[..., None])
    return _joined(xp, parts, -1)


def multiplicities(blocks: Sequence[Value], ranks: Sequence[int]) -> Array:
    """How often each of those coordinates enters `pairing`."""
    pairs = zip(blocks, ranks, strict=True)
    return np.concatenate([occurrences(block.shape if rank else (), rank) for block, rank in pairs])


def triangle_positions(d: int) -> Any:
    """For each entry of a symmetric matrix, its position among the free coordinates."""
    i, j = np.triu_indices(d)
    positions = np.empty((d, d), int)
    positions[i, j] = positions[j, i] = np.arange(len(i))
    return positions


def unflattened(vector: Array, like: Sequence[Value], ranks: Sequence[int]) -> list[Array]:
    """Undo `flattened`, for blocks whose vectors and matrices have the sizes of those in `like`."""
    blocks, start = [], 0
    for block, rank in zip(like, ranks, strict=True):
        places = positions(block.shape if rank else (), rank)
        blocks.append(vector[..., start + places])
        start += places.max() + 1
    return blocks


def symmetric(xp: Arithmetic, *upper: Sequence[Value]) -> Value:
    """A symmetric matrix from the rows of its upper triangle."""
    size = range(len(upper))
    rows = [xp.stack([upper[min(i, j)][abs(i - j)] for j in size], -1) for i in size]
    return xp.stack(rows, -2)


def tangents(xp: Arithmetic, point: Value) -> Value:
    """An orthonormal basis of the directions along a sphere at a point, one per row."""
    d = point.shape[-1]
    # The reflection that swaps the point with the farther pole, which cancels nothing.
    pole = xp.number(np.eye(d)[-1])
    axis = point + xp.where_positive(-point[..., -1:], -pole, pole)
    mirror = xp.identity(d) - 2 * xp.outer(axis, axis) / xp.inner(axis, axis)[..., None, None]
    return mirror[..., :-1, :]


def dense(
    xp: Arithmetic,
    product: BlockFormula[...],
    values: Sequence[Value],
    constraints: Mapping[int, str] | None = None,
) -> Value:
    """The symmetric matrix whose product with a step is `product(xp, *values, *steps)`.

    `values` starts with the blocks, and `constraints` names by position those that lie on a
    "simplex" or a "sphere".
    """
    ranks = product.ranks[len(values) :]
    bases = [
        basis_of(xp, values[i], rank, (constraints or {}).get(i)) for i, rank in enumerate(ranks)
    ]
    # A new batch axis runs over the steps of one block.
    spread = [
        value[(..., None) + (slice(None),) * rank]
        for value, rank in zip(values, product.ranks, strict=False)
    ]
    zeros = [
        xp.number(np.zeros(b.shape[len(b.shape) - r :])) for b, r in zip(bases, ranks, strict=True)
    ]
    grid = []
    for i, basis in enumerate(bases):
        images = product.function(xp, *spread, *zeros[:i], basis, *zeros[i + 1 :])
        count = basis.shape[-ranks[i] - 1]
        grid.append([_along(xp, *block, count) for block in zip(images, bases, ranks, strict=True)])
    return _joined(xp, [_joined(xp, row, -1) for row in grid], -2)


def constraint_of(domain: Domain) -> str | None:
    """The name that `basis_of` takes for the constraint on a domain's vectors."""
    if isinstance(domain, Sphere):
        return "sphere"
    return "simplex" if isinstance(domain, Simplex) else None


def basis_of(xp: Arithmetic, block: Value, rank: int, constraint: str | None) -> Value:
    """The step that each free coordinate of a block takes, along the axis before the block's."""
    if rank == 0:
        return xp.ones(1)
    d = block.shape[-1]
    if constraint == "sphere":
        return tangents(xp, block)
    if rank == 1:
        return xp.number(np.eye(d)[:-1] - np.eye(d)[-1] if constraint else np.eye(d))
    places = positions(block.shape, rank)
    return xp.number(1.0 * (np.arange(places.max() + 1)[:, None, None] == places))


def _along(xp: Arithmetic, image: Value, basis: Value, rank: int, count: int) -> Value:
    """The inner products of `count` images of one block with each of that block's steps."""
    image = xp.number(image)
    event = image.shape[len(image.shape) - rank :]
    image = xp.broadcast(image, np.broadcast_shapes(image.shape, (count, *event)))
    if rank == 0:
        return image[..., None]
    if rank == 1:
        return xp.matmul(image, xp.transpose(basis))
    return image[..., *free_entries(event, rank)] * xp.number(occurrences(event, rank))


def _joined(xp: Arithmetic, parts: Sequence[Value], axis: int) -> Value:
    """Concatenate along one of the last two axes, broadcasting the batch."""
    after, joined = (slice(None),) * (-1 - axis), parts[0]
    for part in parts[1:]:
        # Both are stretched to the whole length, and each entry is picked from one of them.
        size = joined.shape[axis]
        index = np.arange(size + part.shape[axis])
        first = joined[(..., np.minimum(index, size - 1), *after)]
        second = part[(..., np.maximum(index - size, 0), *after)]
        before = xp.number((index < size)[(..., *(None,) * len(after))])
        joined = xp.where_positive(before, first, second)
    return joined
