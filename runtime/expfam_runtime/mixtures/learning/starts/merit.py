"""Compare local optima by their likelihood, less what they owe to spikes or to the guard.

The likelihood has a local maximum at every close pair of rows. Such a spike gets no credit for
being narrower than the other components, while a small cluster keeps what it gains by lying apart.
"""

from math import log
from typing import NamedTuple

import numpy as np

from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.climb import Run
from expfam_runtime.mixtures.learning.em.densities import Careful
from expfam_runtime.mixtures.learning.em.expect import shares_of
from expfam_runtime.numerics.arithmetic import Mask

#: Mean log likelihoods this close belong to one optimum.
SAME = 1e-6
# A component is thin if its distinct rows hold fewer numbers than this for each of its parameters.
_NUMBERS_PER_PARAMETER = 3
# A thin component is a spike if its density is also this many times that of the others.
_SPIKE = 10.0


class Candidate(NamedTuple):
    """A run, and the part of its mean log likelihood for which it gets no credit."""

    run: Run
    discount: float
    spikes: Mask | None = None

    @property
    def score(self) -> float:
        """The merit by which optima are compared."""
        return self.run.last.fit - self.discount


def judge(sample: Data, run: Run) -> Candidate:
    """A run on a sample of distinct rows, as a candidate."""
    model, rows, state = sample.model, sample.whole, run.state
    # A broad component is not at a maximum, so it pays as BIC would charge two more parameters.
    plain = Candidate(run, len(state.broadened) * log(len(rows.x)) / len(rows.x))
    if model.discrete:
        return plain
    shares = shares_of(run.last.density, rows)[0]
    needed = _NUMBERS_PER_PARAMETER * model.component_size / model.row_size
    thin = shares.sum(axis=1) < needed - 0.5
    if thin.all() or not thin.any():
        return plain
    shares *= 1.0 if rows.weights is None else rows.weights
    logs = Careful(model, state._replace(weights=np.ones(len(thin)))).joint(rows)
    own, masses = (shares * logs).sum(axis=1, where=shares > 0), shares.sum(axis=1)
    excess = own - masses * own[~thin].sum() / masses[~thin].sum()
    spikes = thin & (excess > masses * log(_SPIKE))
    if not spikes.any():
        return plain
    return Candidate(run, plain.discount + float(excess[spikes].sum()), spikes)


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    """The different optima, from the best. Of equals the first is kept, whatever the rounding."""
    kept: list[Candidate] = []
    for candidate in candidates:
        if all(abs(candidate.score - other.score) > SAME for other in kept):
            kept.append(candidate)
    return sorted(kept, key=lambda candidate: -candidate.score)
