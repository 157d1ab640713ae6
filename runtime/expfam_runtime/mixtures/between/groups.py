"""Divergences between components, and the centroids of groups of them."""

import operator
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.divergences.kl import kl
from expfam_runtime.divergences.pairwise import pairwise
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.geometry.centroids import centroid
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.parallel.blocks import rows_per_block

#: The place of a centre c in the divergence: KL(c || p), KL(p || c), or their sum.
Side: TypeAlias = Literal["left", "right", "symmetrised", "symmetrized"]
Indices: TypeAlias = NDArray[np.intp]


def require_choice(name: str, value: str, choices: Any) -> None:
    """Raise a ValueError unless the value is one of a `Literal`'s."""
    if value not in get_args(choices):
        listed = ", ".join(map(repr, get_args(choices)))
        raise InputError(f"{name} must be one of {listed}, not {value!r}")


def require_mergeable(mixture: Mixture, side: Side) -> None:
    """Raise an error unless these components can have centroids."""
    if not isinstance(mixture, Mixture):
        raise ArgumentError(f"expected a Mixture, but got {type(mixture).__name__}")
    require_choice("side", side, Side)
    for name, value in mixture.components.fixed.items():
        if (value != value[0]).any():
            raise InputError(
                f"{name} picks the family, so components that differ in it cannot be merged"
            )


def checked_size(n_components: int, most: int) -> int:
    """A number of components from 1 to `most`."""
    size = operator.index(n_components)
    if not 1 <= size <= most:
        raise InputError(f"n_components must be from 1 to the mixture's {most}, not {size}")
    return size


def kl_table(ps: Family, qs: Family) -> Array:
    """KL(p_i || q_j) for two lists of components. It adds up over independent columns."""
    if len(ps.batch_shape) == 1:
        return pairwise(ps, qs, "kl")
    rows = 32 * rows_per_block(qs.batch_shape[0] * qs.batch_shape[1])
    starts = range(0, ps.batch_shape[0], rows)
    return np.concatenate([kl(ps[i : i + rows, None], qs).sum(axis=-1) for i in starts])


def loss_table(members: Family, centres: Family, side: Side) -> Array:
    """What is lost if each member, by row, gives way to each centre."""
    if side == "right":
        return kl_table(members, centres)
    outward = kl_table(centres, members).T
    return outward if side == "left" else outward + kl_table(members, centres)


def centroids(members: Family, weights: Array, groups: Indices, side: Side) -> Family:
    """A centroid for each column of indices, weighted by the same column of `weights`.

    A group of no weight at all counts its members equally.
    """
    weights = np.where(weights.any(axis=0), weights, 1)
    return centroid(
        members[groups], weights[..., None] if members.batch_shape[1:] else weights, side
    )


def merged(mixture: Mixture, labels: Indices, side: Side) -> Mixture:
    """The mixture of the centroids of the groups 0, 1, ..., none of which is empty."""
    sizes = np.bincount(labels)
    order = np.argsort(labels, kind="stable")
    # A short group repeats its last member, with weight 0.
    rank = np.arange(sizes.max())[:, None]
    groups = order[np.cumsum(sizes) - sizes + np.minimum(rank, sizes - 1)]
    weights = np.where(rank < sizes, mixture.weights[groups], 0)
    centres = centroids(mixture.components, weights, groups, side)
    centres._noting(mixture.columns, mixture.components._by_row)
    return Mixture(centres, np.bincount(labels, mixture.weights), mixture.missing)
