"""Matrices of second derivatives, over the free coordinates of a tuple of blocks.

A scalar is one coordinate and a vector d of them. A symmetric matrix contributes its upper
triangle, row by row; a simplex all entries but the last; and a point of a sphere the d - 1
directions of `tangents`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Arithmetic, Array, Value
from expfam_runtime.core.domains import Domain, Simplex, Sphere
from expfam_runtime.core.formula import BlockFormula


def pairing(
    xp: Arithmetic, first: Sequence[Value], second: Sequence[Value], ranks: Sequence[int]
) -> Value:
    """The inner product of two tuples of blocks; for matrices, the trace of their product."""
    terms = [
        a * b if rank == 0 else xp.total(xp.inner(a, b)) if rank == 2 else xp.inner(a, b)
        for a, b, rank in zip(first, second, ranks, strict=True)
    ]
    return sum(terms[1:], terms[0])


def flattened(xp: Arithmetic, blocks: Sequence[Value], ranks: Sequence[int]) -> Value:
    """The free coordinates of blocks of theta or of eta, as one vector."""
    parts = []
    for block, rank in zip(blocks, ranks, strict=True):
        upper = np.triu_indices(block.shape[-1]) if rank == 2 else ()
        parts.append(block[(..., *upper)] if rank else block[..., None])
    return _joined(xp, parts, -1)


def multiplicities(blocks: Sequence[Value], ranks: Sequence[int]) -> Array:
    """How often each of those coordinates enters `pairing`: twice if off a matrix's diagonal."""
    parts = []
    for block, rank in zip(blocks, ranks, strict=True):
        d = block.shape[-1] if rank else 1
        parts.append((2 - np.eye(d))[np.triu_indices(d)] if rank == 2 else np.ones(d))
    return np.concatenate(parts)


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
        d = block.shape[-1] if rank else 1
        positions = triangle_positions(d) if rank == 2 else np.arange(d) if rank else np.intp(0)
        blocks.append(vector[..., start + positions])
        start += positions.max() + 1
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
    i, j = np.triu_indices(d)
    steps = np.zeros((len(i), d, d))
    steps[np.arange(len(i)), i, j] = steps[np.arange(len(i)), j, i] = 1
    return xp.number(steps)


def _along(xp: Arithmetic, image: Value, basis: Value, rank: int, count: int) -> Value:
    """The inner products of `count` images of one block with each of that block's steps."""
    image = xp.number(image)
    event = image.shape[len(image.shape) - rank :]
    image = xp.broadcast(image, np.broadcast_shapes(image.shape, (count, *event)))
    if rank == 0:
        return image[..., None]
    if rank == 1:
        return xp.matmul(image, xp.transpose(basis))
    i, j = np.triu_indices(event[0])
    return image[..., i, j] * xp.number(np.where(i == j, 1.0, 2.0))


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
