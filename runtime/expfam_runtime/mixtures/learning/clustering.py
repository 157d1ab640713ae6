"""Bregman hard clustering (Banerjee and others, 2005): k-means under a family's divergence.

A row goes to the centre eta with the least B_G(t(x), eta). G(t(x)), which may be infinite, is the
same for every centre, so that is the member with the greatest density at x.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.errors import UnsupportedError
from expfam_runtime.family import Family
from expfam_runtime.mixtures.learning import options
from expfam_runtime.mixtures.learning.em.iterate import EM
from expfam_runtime.mixtures.learning.em.steps import log_likelihood
from expfam_runtime.mixtures.learning.parts import CollapseError, Problem, State
from expfam_runtime.mixtures.learning.result import warn_about
from expfam_runtime.mixtures.learning.search.search import Effort, Search, sample_size
from expfam_runtime.mixtures.learning.subsample import sample_of
from expfam_runtime.mixtures.learning.tables.arrays import prepare_array
from expfam_runtime.mixtures.learning.tables.frames import apart
from expfam_runtime.mixtures.learning.tables.inputs import checked_family, options_of
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.parallel.blocks import single_threaded_blas


@dataclass(frozen=True, eq=False)
class Clustering:
    """What `bregman_clustering` returns: the maximum likelihood member of each cluster.

    Attributes
    ----------
    centres : Family
        The members, as one batch.
    weights : ndarray
        The part of the rows' weight in each cluster.
    log_likelihood : float
        The weighted sum of each row's log density under its own centre.
    converged : bool
        Whether the last step moved no row.
    n_iter : int
        The steps on all the rows.
    missing : bool
        Whether missing values are integrated out.

    Examples
    --------
    >>> found = ef.bregman_clustering(ef.Poisson, [0, 1, 2, 1, 28, 30, 32], 2)
    >>> found.weights.round(2)
    array([0.57, 0.43])
    """

    centres: Family
    weights: Array
    log_likelihood: float
    converged: bool
    n_iter: int
    missing: bool = False

    def labels(self, x: ArrayLike, **by_row: Any) -> NDArray[Any]:
        """The nearest centre to each row, whatever the clusters' weights.

        Parameters
        ----------
        x, **by_row
            As for `Mixture.logpdf`.

        Returns
        -------
        ndarray of int
            The number of a centre for each row.

        Examples
        --------
        >>> found = ef.bregman_clustering(ef.Poisson, [0, 1, 2, 1, 28, 30, 32], 2)
        >>> found.labels([3, 25])
        array([0, 1])
        """
        return Mixture(self.centres, None, self.missing).labels(x, **by_row)

    @property
    def mixture(self) -> Mixture:
        """The centres with their weights, as a `Mixture`.

        Examples
        --------
        >>> found = ef.bregman_clustering(ef.Poisson, [0, 1, 2, 1, 28, 30, 32], 2)
        >>> print(found.mixture.mean.round(2))
        13.43
        """
        return Mixture(self.centres, self.weights, self.missing)


def _best_start(problem: Problem, count: int, starts: int, most_steps: int, seed: int) -> State:
    sample = sample_of(problem.data, sample_size(problem, count), seed)
    search, found = Search(problem, EM(sample, False, lambda: None, hard=True), count), []
    rng = np.random.default_rng(seed)
    first, others = (
        search.seeder.first(count, rng),
        search.seeder.partitions(starts - 1, count, rng),
    )
    ordered = (shares[shares.argmax(axis=1).argsort()] for shares in (first, *others))
    for shares in {shares.tobytes(): shares for shares in ordered}.values():
        found += search.attempt(shares, Effort(most_steps, 0))
    if not found:
        raise search.failure
    return max(found, key=lambda candidate: candidate.score).run.state


def bregman_clustering(
    family: type[Family],
    x: ArrayLike,
    n_clusters: int,
    weights: ArrayLike | None = None,
    rng: int | np.random.Generator | None = 0,
    *,
    n_init: int = 16,
    max_iter: int = 300,
    **fixed: ArrayLike,
) -> Clustering:
    """Cluster by k-means under a family's divergence, so that each row has just one cluster.

    The errors and the warnings are those of `fit_mixture`.

    Parameters
    ----------
    family : type
        The class of the centres.
    x : array_like, frame or sparse matrix
        The observations, along axis 0.
    n_clusters : int
        The number of clusters.
    weights : array_like or str, optional
        One for each row, or the name of a frame's column.
    rng : int or numpy.random.Generator, default 0
        The same seed gives the same result.
    n_init : int, default 16
        The number of starts.
    max_iter : int, default 300
        The most steps from a start.
    **fixed
        The family's fixed parameters, and `missing` and `smoothing`, as in `fit_mixture`.

    Returns
    -------
    Clustering
        The centres. A row belongs to the one under which it has the greatest density.

    Examples
    --------
    >>> ef.bregman_clustering(ef.Poisson, [0, 1, 2, 1, 28, 30, 32], 2).centres.rate
    array([ 1., 30.])
    """
    if isinstance(family, Mapping):
        raise UnsupportedError("hard clustering takes one family; for a table, use fit_mixture")
    x, weights = apart(family, x, weights)
    count = options.whole_number("n_clusters", n_clusters, 1)
    n_init = options.whole_number("n_init", n_init, 1)
    max_iter = options.whole_number("max_iter", max_iter, 1)
    with single_threaded_blas(), np.errstate(all="ignore"):
        missing, smoothing = fixed.pop("missing", None), fixed.pop("smoothing", None)
        given = options_of(family, weights, fixed, missing, smoothing, None, None)
        problem, assemble, _ = prepare_array(checked_family(family), x, given)
        em = EM(problem.data, False, lambda: None, hard=True)
        try:
            start = _best_start(problem, count, n_init, max_iter, options.seed_from(rng))
            run = em.run(em.afresh(start) if start.blurred else start, max_iter, 0)
            run = em.concluded(run, max_iter, 0)
        except CollapseError as failure:
            raise options.explained(problem, family.__name__, count, failure) from None
        state = run.state._replace(weights=run.last.after.weights).in_order()
        mixture, fit = assemble(state), log_likelihood(em.data, run.last)
    warn_about(mixture, run.converged, run.steps, state.broadened, len(em.data))
    return Clustering(
        mixture.components, mixture.weights, fit, run.converged, run.steps, given.missing
    )
