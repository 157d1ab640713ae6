"""Compare local optima by their likelihood, less what they owe to spikes or to the guard.

The likelihood has a local maximum at every close pair of rows. Such a spike gets no credit for
being narrower than the other components, while a small cluster keeps what it gains by lying apart.
The credit returns gradually as a component holds more rows.
"""

from math import log
from typing import NamedTuple

import numpy as np

from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.climb import Run
from expfam_runtime.mixtures.learning.em.densities import Careful
from expfam_runtime.mixtures.learning.em.expect import shares_of

#: Mean log likelihoods this close belong to one optimum: a hundred times a finalist's tolerance.
SAME = 1e-6
# A component is thin if its distinct rows hold fewer numbers than this for each of its parameters.
# A spread from six numbers is still uncertain by a third.
_THIN_PER_PARAMETER = 3
# Chance runs of close rows are at times longer than that, but seldom this many times as long.
_CLEAR = 2
# A small component is a spike if its density is also this many times that of the others. Real small
# clusters stay below: the seven slowest of the 82 galaxies of Postman and others (1986) reach five.
_SPIKE = 10.0


class Candidate(NamedTuple):
    """A run, and the part of its mean log likelihood for which it gets no credit."""

    run: Run
    #: What its spikes owe to their narrowness.
    narrowness: float
    #: The price of its broad components, which makes the search prefer a true maximum.
    charge: float
    spikes: Mask | None = None

    @property
    def discount(self) -> float:
        """All that is taken off."""
        return self.narrowness + self.charge

    @property
    def score(self) -> float:
        """The merit by which optima are compared."""
        return self.run.last.fit - self.discount


def judge(sample: Data, run: Run) -> Candidate:
    """A run on a sample of distinct rows, as a candidate."""
    model, rows, state = sample.model, sample.whole, run.state
    # A broad component is not at a maximum, so it pays as BIC would charge two more parameters.
    plain = Candidate(run, 0.0, len(state.broadened) * log(len(rows.x)) / len(rows.x))
    if model.discrete:
        return plain
    shares = shares_of(run.last.density, rows)[0]
    needed, held = _THIN_PER_PARAMETER * model.component_size / model.row_size, shares.sum(axis=1)
    thin, small = held < needed - 0.5, held < _CLEAR * needed
    if thin.all() or not small.any():
        return plain
    shares *= 1.0 if rows.weights is None else rows.weights
    logs = Careful(model, state._replace(weights=np.ones(len(held)))).joint(rows)
    own, masses = (shares * logs).sum(axis=1, where=shares > 0), shares.sum(axis=1)
    excess = own - masses * own[~thin].sum() / masses[~thin].sum()
    # Sound clusters differ in density by a factor for each number in a row.
    spikes = small & (excess > masses * log(_SPIKE) * np.where(thin, 1, model.row_size))
    if not spikes.any():
        return plain
    # Credit is withheld for the rows that a component needs, and less so the more it has.
    doubt = np.interp(held, [needed, _CLEAR * needed], [1, 0]) * needed / np.maximum(held, needed)
    return Candidate(run, float(doubt[spikes] @ excess[spikes]), plain.charge, spikes)


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    """The different optima, from the best. Of equals the first is kept, whatever the rounding."""
    kept: list[Candidate] = []
    for candidate in candidates:
        if all(abs(candidate.score - other.score) > SAME for other in kept):
            kept.append(candidate)
    return sorted(kept, key=lambda candidate: -candidate.score)
