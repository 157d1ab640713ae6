"""The tree in which a mixture's components merge, two at a time."""

from __future__ import annotations

from math import inf, prod
from typing import Literal, TypeAlias

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.divergences.kl import kl
from expfam_runtime.errors import InputError
from expfam_runtime.family import Family
from expfam_runtime.mixtures.between.groups import (
    Indices,
    Side,
    centroids,
    checked_size,
    kl_table,
    merged,
    require_choice,
    require_mergeable,
)
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.parallel.blocks import rows_per_block

Method: TypeAlias = Literal["ward", "average", "single", "complete"]


class Hierarchy:
    """The components of a mixture as a binary tree, which can be cut to a mixture of any size.

    Parameters
    ----------
    mixture : Mixture
        The leaves.
    side : {"right", "left", "symmetrised"}
        Which centroid stands for a branch, as in `simplify_mixture`.
    method : {"ward", "average", "single", "complete"}
        "ward" makes the merge that adds least to the loss sum_i w_i D(p_i, c_i), and a height is
        the loss so far; for "symmetrised", the left and the right losses added. The others are
        SciPy's rules on the Jeffreys divergences. They ignore the weights, and are much quicker on
        hundreds of components.

    Attributes
    ----------
    linkage : ndarray
        The merges, in the form of `scipy.cluster.hierarchy.linkage`.

    Examples
    --------
    >>> large = ef.Mixture(ef.Normal(mean=[0, 1, 10, 12], variance=1))
    >>> ef.Hierarchy(large).linkage.shape
    (3, 4)
    """

    linkage: Array

    def __init__(self, mixture: Mixture, side: Side = "right", method: Method = "ward") -> None:
        require_mergeable(mixture, side)
        require_choice("method", method, Method)
        self.mixture, self.side = mixture, side
        if method == "ward" or mixture.n_components == 1:
            self.linkage = _ward(mixture, side)
        else:
            self.linkage = _by_distances(mixture.components, method)

    def labels(self, n_components: int) -> Indices:
        """Say to which branch of a cut each leaf belongs.

        Parameters
        ----------
        n_components : int
            The number of branches.

        Returns
        -------
        ndarray of int
            For each leaf, its component in `cut(n_components)`.

        Examples
        --------
        >>> large = ef.Mixture(ef.Normal(mean=[0, 1, 10, 12], variance=1))
        >>> ef.Hierarchy(large).labels(2)
        array([0, 0, 1, 1])
        """
        count = self.mixture.n_components
        merges = self.linkage[: count - checked_size(n_components, count), :2].astype(np.intp)
        top = np.arange(count + len(merges))
        for step in reversed(range(len(merges))):
            top[merges[step]] = top[count + step]
        return np.unique(top[:count], return_inverse=True)[1]

    def cut(self, n_components: int) -> Mixture:
        """Replace each of the tree's top branches by its centroid.

        Parameters
        ----------
        n_components : int
            The number of branches.

        Returns
        -------
        Mixture
            With that many components.

        Examples
        --------
        >>> large = ef.Mixture(ef.Normal(mean=[0, 1, 10, 12], variance=1))
        >>> ef.Hierarchy(large).cut(2).components.mean
        array([ 0.5, 11. ])
        """
        return merged(self.mixture, self.labels(n_components), self.side)

    def __repr__(self) -> str:
        return f"<Hierarchy of {self.mixture.n_components} components, side={self.side!r}>"


def _by_distances(members: Family, method: Method) -> Array:
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    table = kl_table(members, members)
    distances = squareform(table + table.T, checks=False)
    if not np.isfinite(distances).all():
        raise InputError(
            f"some components are infinitely far apart, so the method {method!r} cannot join "
            "them; use 'ward'"
        )
    merges: Array = linkage(distances, method)
    return merges


class _Branches:
    """The left or the right centroid of each branch, which is all that its merges depend on."""

    def __init__(self, mixture: Mixture, side: Side) -> None:
        self._side = side
        self._members = mixture.components
        self._weights = mixture.weights.copy()

    def _centres(self, pairs: Indices) -> Family:
        return centroids(self._members, self._weights[pairs], pairs, self._side)

    def costs(self, pairs: Indices) -> Array:
        """The rise in the loss if the two branches in each column merge."""
        members, centres, weights = self._members[pairs], self._centres(pairs), self._weights[pairs]
        losses = kl(members, centres) if self._side == "right" else kl(centres, members)
        losses = losses.reshape(*pairs.shape, -1).sum(axis=-1)
        costs: Array = (weights * np.where(weights > 0, losses, 0)).sum(axis=0)
        return costs

    def merge(self, first: int, second: int) -> None:
        """Put the union of two branches in the place of the first."""
        centre = self._centres(np.array([[first], [second]]))
        values = {name: self._members.context[name] for name in centre.definition.fixed}
        for name in centre.definition.parameters:
            values[name] = self._members.parameters[name].copy()
            values[name][first] = centre.parameters[name][0]
        self._members = type(centre)(**values)
        self._weights[first] += self._weights[second]


def _ward(mixture: Mixture, side: Side) -> Array:
    count = mixture.n_components
    sides: list[Side] = [side] if side in ("left", "right") else ["left", "right"]
    trees = [_Branches(mixture, one) for one in sides]
    table = np.full((count, count), inf)
    chunk = 8 * rows_per_block(prod(mixture.event_shape) ** 2)

    def measure(pairs: Indices) -> None:
        for start in range(0, pairs.shape[1], chunk):
            i, j = part = pairs[:, start : start + chunk]
            # Capped, so that an infinite cost still comes before a branch that is gone.
            costs = np.minimum(sum(tree.costs(part) for tree in trees), np.finfo(float).max / count)
            table[i, j] = table[j, i] = costs

    measure(np.array(np.triu_indices(count, 1)))
    merges, loss = np.empty((count - 1, 4)), 0.0
    names, sizes, nearest = np.arange(count), np.ones(count, np.intp), table.argmin(axis=1)
    for step in range(count - 1):
        first = int(table[np.arange(count), nearest].argmin())
        second = int(nearest[first])
        loss += table[first, second]
        sizes[first], sizes[second] = sizes[first] + sizes[second], 0
        merges[step] = *sorted(names[[first, second]]), loss, sizes[first]
        names[first] = count + step
        for tree in trees:
            tree.merge(first, second)
        table[second] = table[:, second] = inf
        others = np.flatnonzero((sizes > 0) & (np.arange(count) != first))
        measure(np.array([np.full_like(others, first), others]))
        # Row `first` is searched afresh, so it finds any pair that the merge made the cheapest.
        stale = (sizes > 0) & np.isin(nearest, (first, second))
        nearest[stale] = table[stale].argmin(axis=1)
    return merges
