"""The start of a fit: the best from the search, or from splitting a mixture of fewer components."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.mixtures.learning.em.expect import shares_of
from expfam_runtime.mixtures.learning.em.iterate import EM, Run
from expfam_runtime.mixtures.learning.em.steps import Step, step
from expfam_runtime.mixtures.learning.parts import CollapseError, Problem, State
from expfam_runtime.mixtures.learning.search.candidates import SAME, Candidate, ranked
from expfam_runtime.mixtures.learning.search.search import (
    SHORT,
    Effort,
    Search,
    sample_size,
)
from expfam_runtime.mixtures.learning.subsample import sample_of

# The best optimum of the first sample may owe its place to chance, so the finalists are compared on
# one this many times as large. That expects two rows or more of a cluster of 1 in 10,000.
_LARGER = 12
# A component with this part of the lightest row explains none, and EM is slowly emptying it.
_VACANT = 0.01
# The cuts of each kind that get a short run.
_CUTS = 2


def _repeated(state: State, copies: Array) -> State:
    """The same mixture, with so many copies of each component."""
    index = np.repeat(np.arange(len(copies)), copies.astype(np.intp))
    weights = state.weights[index] / copies[index]
    return state.take(index)._replace(weights=weights / weights.sum())


def _occupied(em: EM, state: State) -> Array:
    """1 for each component that is not empty, and 0 for the rest."""
    lightest = 1 / len(em.data) if em.data.parent is None else np.min(em.data.whole.weights)  # type: ignore[arg-type]
    return (state.weights > _VACANT * lightest).astype(np.float64)


def _padded(em: EM, smaller: State, count: int) -> State:
    """The smaller mixture itself, at full size by copies of its heaviest free component."""
    copies, free = _occupied(em, smaller), smaller.weights.copy()
    free[list(smaller.broadened)] = 0
    copies[(free * copies).argmax()] += count - copies.sum()
    return _repeated(smaller, copies)


def refilled(em: EM, run: Run, most_steps: int, tol: float) -> Run:
    """The last run, carried on with copies for any components that it emptied, if no worse."""
    if not _occupied(em, run.state).all():
        with suppress(CollapseError):
            rest = em.run(
                _padded(em, run.state, len(run.state.weights)), most_steps - run.steps, tol
            )
            if rest.last.fit >= run.last.fit - max(tol, run.last.noise):
                return rest._replace(steps=run.steps + rest.steps)
    return run


def _split(search: Search, state: State) -> list[Candidate]:
    """Short runs with one more component, from the most promising cuts; the best first."""
    found: list[Candidate] = []
    for nested in (False, True):
        with suppress(CollapseError):
            last = step(search.em.data, state)
            shares = shares_of(last.mixing.joint(search.em.data.whole))[0]
            halves, gains = search.cuts(last, nested)
            for j in np.argsort(-gains)[:_CUTS]:
                found += search.attempt(np.r_[np.delete(shares, j, axis=0), halves[j]], SHORT)
    return ranked(found)


def _grown(search: Search, smaller: State) -> list[Candidate]:
    """The optima that split after split leads to."""
    state = _repeated(smaller, _occupied(search.em, smaller))
    while len(state.weights) < search.count and (trials := _split(search, state)):
        state = trials[0].run.state
        if len(state.weights) == search.count:
            with suppress(CollapseError):
                return search.finalists([trial.run.last for trial in trials], [])
    return []


def _no_worse_than(search: Search, found: list[Candidate], smaller: State) -> list[Candidate]:
    """The candidates with no empty component that are no worse than a smaller state; best first."""
    if not (padded := search.attempt(_padded(search.em, smaller, search.count), Effort(0, 0))):
        return found
    floor = padded[0]

    def sound(candidate: Candidate) -> bool:
        gain = candidate.run.last.fit - floor.run.last.fit + candidate.credit - floor.credit
        owed = max(candidate.discount - floor.discount, 0)
        return bool(gain > owed - SAME and _occupied(search.em, candidate.run.state).all())

    kept = list(filter(sound, found))
    # The search's own moves have already cut a single component in both ways.
    if not kept or (search.count > 2 and search.steps_left > 0):
        kept += filter(sound, _grown(search, smaller))
    return ranked(kept) or padded


def _searched(
    problem: Problem, em: EM, count: int, starts: int | None, seed: int
) -> tuple[Search, list[Candidate]]:
    """The last search, and its optima from the best."""

    def on(size: int) -> Search:
        size = min(size, len(data))
        sample = data.once((size, seed), lambda: sample_of(data, size, seed))
        return Search(problem, replace(em, data=sample), count, thrifty=starts is None)

    data, size = problem.data, sample_size(problem, count)
    try:
        search = on(size)
    except CollapseError:  # It has too few distinct rows.
        search = on(_LARGER * size)
    found = search.optima(starts, np.random.default_rng([seed, count]))
    if search.em.data.complete:
        return search, found
    if (
        search.margin or count == 1 or search.steps_left < 0
    ):  # Unless rows that the sample missed weigh as much as a merger.
        whole = step(data, found[0].run.state)
        if not search.margin or found[0].run.last.fit - whole.fit < search.margin:
            search.whole = whole
            return search, found
    search = on(_LARGER * size)
    return search, search.finalists([c.run.state for c in found], [])


def best_start(
    problem: Problem, em: EM, count: int, starts: int | None, seed: int, smaller: State | None
) -> tuple[EM, State | Step, float]:
    """The EM to go on with, its start, and the mean log likelihood for which that gets no credit.

    `smaller` is a fit with fewer components, whose splits compete with the other starts.

    Raises:
        CollapseError: if no start leads to a mixture.
    """
    search, found = _searched(problem, em, count, starts, seed)
    if not _occupied(search.em, found[0].run.state).all():
        # The search has in effect fitted fewer components, and one for that many may do better.
        with suppress(CollapseError):
            smaller = smaller or _searched(problem, em, count - 1, starts, seed)[1][0].run.state
        found = _no_worse_than(search, found, found[0].run.state)
    if smaller is not None and not search.margin:
        found = _no_worse_than(search, found, smaller)
    run = found[0].run
    if search.em.data.complete:  # It holds the same rows, with equal ones merged.
        return search.em, run.last, found[0].discount
    if run.state.blurred:
        return em, em.afresh(run.state), 0.0
    return em, search.whole if search.whole and search.whole.before is run.state else run.state, 0.0
