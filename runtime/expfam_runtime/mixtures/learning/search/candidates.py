"""Compare local optima by their likelihood, less what it owes to the chance places of a few rows.

The likelihood has a local maximum at every few rows that happen to lie close together, or near a
plane. So the rows of a component too small to show its own shape count as no likelier than those
of the densest other one. A small cluster keeps what it gains by lying apart.
"""

from math import e, log, pi
from typing import NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.mixtures.learning.em.expect import shares_of
from expfam_runtime.mixtures.learning.em.iterate import Run
from expfam_runtime.mixtures.learning.em.steps import exact_mixing
from expfam_runtime.mixtures.learning.parts import Problem

#: Mean log likelihoods this close belong to one optimum: a hundred times a finalist's tolerance.
SAME = 1e-6
# A component is small if its rows hold no more numbers than this for each of its parameters.
# A spread from six numbers is still uncertain by a third.
_NUMBERS_PER_PARAMETER = 3
# A component on one value could give its cell a probability of 1. A bell's mean log density over
# the cell falls short of that by this much in each direction.
_JENSEN_GAP = log(2 * pi * e / 12) / 2
# Such a component has at least this part of its weight there; its tails take the rest.
_MOSTLY = 0.75


class Candidate(NamedTuple):
    """A run, and the part of its mean log likelihood for which it gets no credit."""

    run: Run
    discount: float
    #: What is added or taken off for mended components. It ranks starts, and does not choose k.
    credit: float = 0.0

    @property
    def score(self) -> float:
        """The figure by which optima are compared."""
        return self.run.last.fit - self.discount + self.credit


def _fewest(sample: Problem) -> float:
    """The rows below which a component is small; 0 if no density is unbounded."""
    sizes = [p.component_size / p.row_size for p in sample.parts if not p.discrete]
    return _NUMBERS_PER_PARAMETER * max(sizes) + 0.5 if sizes else 0.0


def discounts(sample: Problem, shares: Array, logs: Array) -> Array:
    """What mixtures owe to small components, from (k, mixtures, rows) shares and their logs."""
    small = shares @ sample.data.tallies < _fewest(sample)
    if not small.any():
        return np.zeros(len(logs))
    assert sample.data.whole.weights is not None
    masses = shares * sample.data.whole.weights
    means = np.einsum("kmr,mr->km", masses, logs) / masses.sum(axis=2)
    densest = np.where(small, -np.inf, means).max(axis=0)
    excess = (logs - np.where(small.all(axis=0), np.inf, densest)[:, None]).clip(0)
    return np.asarray(np.einsum("km,kmr,mr->m", 1.0 * small, masses, excess))


def judge(sample: Problem, run: Run) -> Candidate:
    """A run on a sample of distinct rows, as a candidate."""
    rows, tallies, state = sample.data.whole, sample.data.tallies, run.state
    assert rows.weights is not None
    fewest, broadened = _fewest(sample), list(state.broadened)
    lightest = run.last.after.weights.min() / (rows.weights / tallies).max()
    if not fewest or (not state.blurred and lightest >= fewest):
        return Candidate(run, 0.0)
    shares = shares_of(run.last.mixing.joint(rows))[0]
    small, masses = shares @ tallies < fewest, shares[broadened] * rows.weights
    tops, directions = masses.max(axis=1), sum(p.row_size for p in sample.parts if not p.discrete)
    credit = _JENSEN_GAP * directions * float(tops @ (tops > _MOSTLY * masses.sum(axis=1)))
    if small.all() or not small.any():
        return Candidate(run, 0.0, credit)
    shares, logs = shares_of(exact_mixing(state).joint(rows))
    # A true maximum is preferred to a few mended rows, as if these cost BIC two more parameters.
    credit -= small[broadened].sum() * log(tallies.sum()) / tallies.sum()
    return Candidate(run, float(discounts(sample, shares[:, None], logs[None])[0]), credit)


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    """The different optima, from the best. Of equals the first is kept, whatever the rounding."""
    kept: list[Candidate] = []
    for candidate in candidates:
        if all(abs(candidate.score - other.score) > SAME for other in kept):
            kept.append(candidate)
    return sorted(kept, key=lambda candidate: -candidate.score)
