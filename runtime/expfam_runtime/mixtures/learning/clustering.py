"""Bregman hard clustering (Banerjee and others, 2005): k-means under a family's divergence.

A row goes to the centre eta with the least B_G(t(x), eta). G(t(x)), which may be infinite, is the
same for every centre, so that is the member with the greatest density at x.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.family import Family
from expfam_runtime.mixtures.learning import options
from expfam_runtime.mixtures.learning.conclude import final, in_order, log_likelihood
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.climb import Climber
from expfam_runtime.mixtures.learning.em.collapse import CollapseError
from expfam_runtime.mixtures.learning.model import State
from expfam_runtime.mixtures.learning.result import warn_about
from expfam_runtime.mixtures.learning.starts.search import Effort, Search, sample_size
from expfam_runtime.mixtures.learning.subsample import sample_of
from expfam_runtime.mixtures.learning.survey import prepare
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.parallel.blocks import single_threaded_blas


@dataclass(frozen=True, eq=False)
class Clustering:
    """A partition of some rows, with the maximum likelihood member of each cluster."""

    #: The members, as one batch.
    centres: Family
    #: The part of the rows' weight in each cluster.
    weights: Array
    #: The weighted sum of each row's log density under its own centre.
    log_likelihood: float
    converged: bool
    n_iter: int

    def labels(self, x: ArrayLike) -> NDArray[Any]:
        """The number of the nearest centre to each row."""
        return Mixture(self.centres).labels(x)

    @property
    def mixture(self) -> Mixture:
        """The centres with their weights."""
        return Mixture(self.centres, self.weights)


def _best_start(data: Data, count: int, starts: int, most_steps: int, seed: int) -> State:
    sample = sample_of(data, sample_size(data.model, count), seed).data
    search, found = Search(sample, count, False, lambda: None), []
    search.climber.hard = True
    for shares in search.partitions(starts, np.random.default_rng(seed)):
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
    """Split the rows of `x` so that each is nearest, in the family's divergence, to its own centre.

    The arguments, the errors and the warnings are as in `fit_mixture`.
    """
    count = options.whole_number("n_clusters", n_clusters, 1)
    n_init = options.whole_number("n_init", n_init, 1)
    max_iter = options.whole_number("max_iter", max_iter, 1)
    with single_threaded_blas(), np.errstate(all="ignore"):
        data = prepare(family, x, weights, fixed)
        try:
            start = _best_start(data, count, n_init, max_iter, options.seed_from(rng))
            climber = Climber(data, count, False, lambda: None, hard=True)
            run = climber.climb(climber.afresh(start) if start.blur else start, max_iter, 0)
            run = final(climber, run, max_iter, 0)
        except CollapseError as failure:
            raise options.explained(data, count, failure) from None
        state = in_order(data.model, run.state._replace(weights=run.last.after.weights))
        mixture, fit = data.model.mixture(state), log_likelihood(data, run.last, hard=True)
    warn_about(mixture, run.converged, run.steps, state.broadened, len(data))
    return Clustering(mixture.components, mixture.weights, fit, run.converged, run.steps)
