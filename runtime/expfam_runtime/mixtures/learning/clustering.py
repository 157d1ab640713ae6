"""Bregman hard clustering (Banerjee and others, 2005): k-means under a family's divergence.

A row goes to the centre eta with the least B_G(t(x), eta). G(t(x)), which may be infinite, is the
same for every centre, so that is the member with the greatest density at x.
"""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.family import Family
from expfam_runtime.mixtures.learning import options
from expfam_runtime.mixtures.learning.em.iterate import EM
from expfam_runtime.mixtures.learning.em.steps import log_likelihood
from expfam_runtime.mixtures.learning.parts import CollapseError, Problem, State
from expfam_runtime.mixtures.learning.result import warn_about
from expfam_runtime.mixtures.learning.search.search import Effort, Search, sample_size
from expfam_runtime.mixtures.learning.search.seeding import one_hot
from expfam_runtime.mixtures.learning.subsample import sample_of
from expfam_runtime.mixtures.learning.tables.arrays import prepare_array
from expfam_runtime.mixtures.learning.tables.inputs import checked_family, options_of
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
    #: Whether missing values are integrated out.
    missing: bool = False

    def labels(self, x: ArrayLike, **by_row: Any) -> NDArray[Any]:
        """The number of the nearest centre to each row. The keywords are those of `Mixture`."""
        return Mixture(self.centres, None, self.missing).labels(x, **by_row)

    @property
    def mixture(self) -> Mixture:
        """The centres with their weights."""
        return Mixture(self.centres, self.weights, self.missing)


def _best_start(problem: Problem, count: int, starts: int, most_steps: int, seed: int) -> State:
    sample = sample_of(problem.data, sample_size(problem, count), seed)
    search, found = Search(problem, EM(sample, False, lambda: None, hard=True), count), []
    partitions = search.seeder.partitions(count, np.random.default_rng(seed))
    for labels in {labels.tobytes(): labels for labels in islice(partitions, starts)}.values():
        found += search.attempt(one_hot(labels, count), Effort(most_steps, 0))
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
