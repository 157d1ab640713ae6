"""The start of a fit: the best from the search, or from splitting a mixture of fewer components."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.mixtures.learning.em.iterate import EM, Run
from expfam_runtime.mixtures.learning.em.steps import Step, from_shares, step
from expfam_runtime.mixtures.learning.parts import CollapseError, Problem, State
from expfam_runtime.mixtures.learning.search.candidates import SAME, Candidate
from expfam_runtime.mixtures.learning.search.search import (
    SHORT,
    Effort,
    Search,
    sample_size,
)
from expfam_runtime.mixtures.learning.subsample import sample_of

# The first sample cannot tell close optima apart, so races are on one up to this many times as
# large. That expects two rows or more of a cluster of 1 in 10,000.
_LARGER = 12
# But a runner's step there takes at most this many products, a third of a millisecond's worth. The
# exponential in a share counts as so many.
_MOST_PRODUCTS, _SHARE = 1.5e6, 20
# A component with this part of the lightest row explains none, and EM is slowly emptying it.
_VACANT = 0.01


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


def _splits(search: Search, smaller: State) -> list[Array]:
    """Starts in which one component is cut in two, after as many of the best cuts as it takes."""
    state = _repeated(smaller, _occupied(search.em, smaller))
    with suppress(CollapseError):
        while True:
            last = step(search.em.data, state)
            shares, (halves, gains) = search.shares(last), search.cuts(last)
            order = np.divmod((-gains).argsort(axis=None)[: search.moves], len(shares))
            starts = [
                np.r_[np.delete(shares, j, 0), halves[i, j]] for i, j in zip(*order, strict=True)
            ]
            if len(shares) + 1 >= search.count:
                return starts
            state = search.em.run(from_shares(search.sample, starts[0]), *SHORT).state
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
        kept = list(filter(sound, search.contest(kept, _splits(search, smaller))[0]))
    return kept or padded


def _searched(
    problem: Problem, em: EM, count: int, starts: int | None, seed: int
) -> tuple[Search, list[Candidate], Step | None]:
    """The last search, its optima from the best, and any step on all the rows that confirms it."""

    def on(size: int) -> Search:
        size = size if 2 * size < len(data) else len(data)  # Half of the rows would save nothing.
        sample = data.once((size, seed), lambda: sample_of(data, size, seed))
        return Search(problem, replace(em, data=sample), count, thrifty=starts is None)

    data, size, rng = (
        problem.data,
        sample_size(problem, count),
        np.random.default_rng([seed, count]),
    )
    try:
        search = on(size)
    except CollapseError:  # It has too few distinct rows.
        search = on(size := _LARGER * size)
    found = search.attempt(search.seeder.first(count, rng), SHORT)
    if found and (count == 1 or search.is_done(found[0])):
        if search.em.data.complete or not search.margin:
            return search, found, None
        whole = step(data, found[0].run.state)
        # Rows that the sample missed may weigh as much as a merger.
        if found[0].run.last.fit - whole.fit < search.margin:
            return search, found, whole
        search.margin = 0.0
    larger = min(_LARGER * size, int(_MOST_PRODUCTS / (count * (_SHARE + problem.work))))
    if not search.em.data.complete and larger >= min(2 * size, len(data)):
        search = on(larger)
        found = [new for old in found for new in search.attempt(old.run.state, Effort(0, 0))]
    return search, search.improved(found, starts - 1 if starts else search.partitions, rng), None


def best_start(
    problem: Problem, em: EM, count: int, starts: int | None, seed: int, smaller: State | None
) -> tuple[EM, State | Step, float, bool]:
    """The EM to go on with, its start, its `Candidate.discount`, and whether all rows confirm it.

    `smaller` is a fit with fewer components, whose splits compete with the other starts.

    Raises:
        CollapseError: if no start leads to a mixture.
    """
    search, found, whole = _searched(problem, em, count, starts, seed)
    if not _occupied(search.em, found[0].run.state).all():
        # The search has in effect fitted fewer components, and one for that many may do better.
        with suppress(CollapseError):
            smaller = smaller or _searched(problem, em, count - 1, starts, seed)[1][0].run.state
        found = _no_worse_than(search, found, found[0].run.state)
    if smaller is not None and not search.margin:
        found = _no_worse_than(search, found, smaller)
    run = found[0].run
    if search.em.data.complete:  # It holds the same rows, with equal ones merged.
        return search.em, run.last, found[0].discount, False
    if run.state.blurred:
        return em, em.afresh(run.state), 0.0, False
    checked = whole is not None and whole.before is run.state
    return em, whole if whole and checked else run.state, 0.0, checked
