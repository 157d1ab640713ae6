"""One more start, for a cluster so rare that the search missed it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import log
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.sparse import is_sparse
from expfam_runtime.fitting.arrays import InMemory
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.em.expect import Expectation, Mixing, shares_of
from expfam_runtime.mixtures.learning.em.iterate import EM, Run
from expfam_runtime.mixtures.learning.em.steps import exact_mixing, from_shares, step
from expfam_runtime.mixtures.learning.parts import CollapseError, Problem, State
from expfam_runtime.mixtures.learning.search.candidates import Candidate, judge
from expfam_runtime.mixtures.learning.search.search import NEEDED, SHORT, sample_size
from expfam_runtime.mixtures.learning.subsample import sample_of

# The worst-fitted rows that are kept: at least so many, and this part of all. A cluster that fills
# half of them has six rows in the larger sample of the search.
_FEWEST, _PART = 256, 1 / 2000
# Chance puts a row this many scales beyond the expected worst in one fit out of twenty.
_BEYOND = 3.0


def _joined(arrays: Sequence[Any]) -> Any:
    if not is_sparse(arrays[0]):
        return np.concatenate(arrays)
    from scipy.sparse import vstack

    return vstack(arrays, format="csr")


def _lowest(size: int, *pieces: tuple[Array, ...]) -> tuple[Array, ...]:
    """Of (log densities, rows, weights), those with the lowest densities."""
    joined = [*map(_joined, zip(*pieces, strict=True))]
    kept = joined[0].argpartition(min(size, len(joined[0])) - 1)[:size]
    return tuple(array[kept] for array in joined)


def _worst(mixing: Mixing, size: int, block: Block) -> tuple[Array, ...]:
    weights = np.ones(len(block)) if block.weights is None else block.weights
    return _lowest(size, (shares_of(mixing.joint(block))[1], block.x, weights))


def _seeded(problem: Problem, state: State, seed: int, needed: float) -> State | None:
    """The state with a component moved to the rows that it cannot explain, if they matter."""
    data, count = problem.data, len(state.weights)
    size = min(sample_size(problem, count), len(data))
    sample = data.once((size, seed), lambda: sample_of(data, size, seed))
    mixing, most = (
        exact_mixing(state.unblurred()),
        max(_FEWEST, int(_PART * max(len(data), data.rows))),
    )
    logs, x, weights = data.reduce(
        partial(_worst, mixing, most), partial(_lowest, most), Expectation(data, mixing).block_rows
    )
    # Log densities have a roughly exponential lower tail, whose scale is 1 for a bell on a line.
    order, weights = logs.argsort(), weights / data.weight
    totals = np.cumsum(weights[order])
    tail = min(most / max(len(data), data.rows), totals[-1])
    middle, edge = logs[order[totals.searchsorted([tail / 2, tail])]]
    scale = max((edge - middle) / log(2), 1)
    far = logs < (limit := edge - scale * (log(most) + _BEYOND))
    if not weights[far] @ (edge - logs[far]) > needed:
        return None

    assert sample.whole.weights is not None
    usual = shares_of(mixing.joint(sample.whole))[1] >= limit
    x = _joined([sample.whole.x[usual], x[far]])
    tallies = np.r_[sample.tallies[usual], np.maximum(weights[far] * data.rows, 1).round()]
    weights = np.r_[sample.whole.weights[usual], weights[far]]
    both = Data(InMemory(x, weights), data.convert, data.width, float(weights.sum()), None)
    both.parent, both.tallies, both.complete = data, tallies, False
    joint, apart = np.fmax(mixing.joint(both.whole), -1e300), np.arange(len(both)) >= usual.sum()
    steps = []
    for moved in range(count):
        shares = np.insert(shares_of(np.delete(joint, moved, 0))[0] * ~apart, moved, apart, 0)
        with suppress(CollapseError):
            steps.append(step(both, from_shares(problem._replace(data=both), shares)))
    return max(steps, key=lambda made: made.fit).after if steps else None


def rare_cluster(
    problem: Problem, em: EM, run: Run, seed: int, most_steps: int, tol: float
) -> Candidate | None:
    """A run from the rows that `run` fits worst, if it is plainly better."""
    data, count = problem.data, len(run.state.weights)
    rows = max(len(data), data.rows)
    if count == 1 or rows <= 2 * sample_size(problem, count):
        return None
    needed = float(np.dot(NEEDED, (1, problem.component_size))) / rows

    def judged(other: Run) -> Candidate:
        if em.data is data:
            return Candidate(other, 0.0)
        return judge(problem._replace(data=em.data), other)

    def sound(state: State) -> bool:
        return len(state.broadened) <= len(run.state.broadened)  # A lone outlier is no cluster.

    with suppress(CollapseError):
        if (start := _seeded(problem, run.state, seed, needed)) and sound(start):
            trial = em.run(em.afresh(start), min(SHORT.steps, most_steps), tol)
            if trial.last.fit > run.last.fit + needed and sound(trial.state):
                rest = em.run(trial.last, most_steps - trial.steps, tol)
                found = judged(rest._replace(steps=trial.steps + rest.steps))
                if sound(rest.state) and found.score > judged(run).score + needed:
                    return found
    return None
