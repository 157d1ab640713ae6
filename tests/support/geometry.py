"""What the tests of geometry share."""

import numpy as np

from expfam_runtime.geometry.members import broadcast, picked
from expfam_runtime.geometry.solvers.shortest import shortest_paths

TIMESTAMP = 1.7e9


def rows(p, q):
    """The parameters of both batches, one pair to a row."""
    batch = np.broadcast_shapes(p.batch_shape, q.batch_shape)
    return [picked(broadcast(member, batch), np.ones(batch, bool)) for member in (p, q)]


def numerical_distance(p, q):
    """The Fisher-Rao distance from the numerical geodesic, whatever else the card offers."""
    return shortest_paths(p, *rows(p, q))[0]


def _is_square(block):
    return np.ndim(block) == 2 and len(block) == len(block.T)


def free(blocks):
    """The free coordinates of the blocks of one member."""
    parts = [b[np.triu_indices(len(b))] if _is_square(b) else np.ravel(b) for b in blocks]
    return np.concatenate(parts)


def blocks_like(vector, blocks):
    """The inverse of `free`."""
    parts = np.split(vector, np.cumsum([len(free([block])) for block in blocks])[:-1])
    result = []
    for part, block in zip(parts, blocks, strict=True):
        if _is_square(block):
            matrix = np.zeros_like(block)
            matrix[np.triu_indices(len(block))] = part
            part = matrix + np.triu(matrix, 1).T
        result.append(part.reshape(np.shape(block)))
    return result
