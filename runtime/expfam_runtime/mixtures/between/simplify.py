"""Fewer components, by Bregman hard clustering of the components themselves."""

from __future__ import annotations

from math import inf, log

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.errors import ConvergenceWarning, InputError, warn
from expfam_runtime.family import Family
from expfam_runtime.geometry.centroids import centroid
from expfam_runtime.geometry.members import has_limits
from expfam_runtime.mixtures.between.groups import (
    Indices,
    Side,
    checked_size,
    loss_table,
    merged,
    require_mergeable,
)
from expfam_runtime.mixtures.components import stack
from expfam_runtime.mixtures.mixture import Mixture

# Ten times the error of the divergences, so that every move truly lowers the loss.
_GAIN = 1e-9
# Each round lowers the loss, so the rounds end; in practice after a few tens.
_MOST_ROUNDS = 1000
# The share of the whole mixture in a seed that is a limit member. Any small share ranks alike.
_BLEND = 0.01


def simplify_mixture(
    mixture: Mixture,
    n_components: int,
    side: Side = "right",
    *,
    n_init: int = 3,
    rng: int | np.random.Generator | None = 0,
) -> Mixture:
    """Merge the components of a mixture into fewer, each the centroid of a group.

    The groups are a local minimum of sum_i w_i D(p_i, c_i), where D is a KL divergence.

    Parameters
    ----------
    mixture : Mixture
        Its components must share their fixed parameters.
    n_components : int
        The number to keep.
    side : {"right", "left", "symmetrised"}
        The place of the centre c in D: "right" for KL(p || c), which keeps the mean of t(x) and
        bounds the KL divergence to the result; "left" for KL(c || p); "symmetrised" for their sum.
    n_init : int, default 3
        The number of starts.
    rng : int or numpy.random.Generator, default 0
        The same seed gives the same result.

    Returns
    -------
    Mixture
        With `n_components` components.

    Examples
    --------
    >>> large = ef.Mixture(ef.Normal(mean=[0, 1, 10, 12], variance=1))
    >>> np.sort(ef.simplify_mixture(large, 2).components.mean)
    array([ 0.5, 11. ])
    """
    require_mergeable(mixture, side)
    size = checked_size(n_components, mixture.n_components)
    if n_init < 1:
        raise InputError(f"n_init must be at least 1, not {n_init}")
    if size == mixture.n_components:
        return mixture
    kept = np.sort(np.argsort(-mixture.weights)[: max(size, np.count_nonzero(mixture.weights))])
    mixture = Mixture(mixture.components[kept], mixture.weights[kept], mixture.missing)
    if size in (1, len(kept)):
        return merged(mixture, np.arange(len(kept)) % size, side)
    generator = np.random.default_rng(rng)
    runs = [_refined(mixture, _seeded(mixture, size, side, generator), side) for _ in range(n_init)]
    return min(runs, key=lambda run: run[0])[1]


def _seeded(mixture: Mixture, size: int, side: Side, generator: np.random.Generator) -> Array:
    """The loss table of seeds from greedy k-means++: each is the best of a few drawn by loss."""
    members, weights = mixture.components, mixture.weights
    seeds = _covering(mixture) if side == "right" and has_limits(members) else members
    table, nearest = np.empty((len(weights), size)), np.full(len(weights), inf)
    for j in range(size):
        odds = weights * (np.isinf(nearest) if np.isinf(nearest).any() else nearest)
        odds = odds if odds.any() else weights
        picks = generator.choice(len(odds), 2 + int(log(size)) if j else 1, p=odds / odds.sum())
        trials = loss_table(members, seeds[picks], side)
        best = (weights @ np.minimum(trials, nearest[:, None])).argmin()
        table[:, j] = trials[:, best]
        nearest = np.minimum(nearest, table[:, j])
    return table


def _covering(mixture: Mixture) -> Family:
    """The components with a little of the whole mixed in, so that none is infinitely far."""
    members = mixture.components
    labels = np.zeros(mixture.n_components, np.intp)
    whole = merged(mixture, labels, "right").components
    return centroid(stack([members, whole[labels]]), [1 - _BLEND, _BLEND])


def _refined(mixture: Mixture, table: Array, side: Side) -> tuple[float, Mixture]:
    """Lloyd's iteration from a table of losses: the final loss, and the centroids."""
    rows, labels = np.arange(len(table)), table.argmin(axis=1)
    for _ in range(_MOST_ROUNDS):
        _fill_empty(labels, mixture.weights * table[rows, labels], table.shape[1])
        centres = merged(mixture, labels, side)
        table = loss_table(mixture.components, centres.components, side)
        losses, nearest = table[rows, labels], table.argmin(axis=1)
        loss = float(mixture.weights @ losses)
        # Measured against the whole loss, so that rounding cannot move identical members about.
        moves = table[rows, nearest] < losses * (1 - _GAIN) - _GAIN * loss
        if not moves.any():
            return loss, centres
        labels[moves] = nearest[moves]
    warn("the groups of components did not settle", ConvergenceWarning)
    return loss, centres


def _fill_empty(labels: Indices, losses: Array, size: int) -> None:
    """Give each empty group the costliest member that another group can spare."""
    for empty in np.flatnonzero(np.bincount(labels, minlength=size) == 0):
        spare = np.bincount(labels)[labels] > 1
        labels[np.where(spare, losses, -inf).argmax()] = empty
