"""The start of a fit: the best from the search, or from splitting a mixture of fewer components."""

from collections.abc import Callable
from contextlib import suppress
from math import inf

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.climb import Climber, Run
from expfam_runtime.mixtures.learning.em.collapse import CollapseError
from expfam_runtime.mixtures.learning.em.expect import shares_of
from expfam_runtime.mixtures.learning.em.steps import step
from expfam_runtime.mixtures.learning.model import State
from expfam_runtime.mixtures.learning.starts.merit import SAME, Candidate, ranked
from expfam_runtime.mixtures.learning.starts.search import (
    FINALISTS,
    LARGER,
    SHORT,
    Effort,
    Search,
    sample_size,
)
from expfam_runtime.mixtures.learning.subsample import sample_of

# A component with this part of the lightest row explains none, and EM is slowly emptying it.
_VACANT = 0.01
# The cuts of each kind that get a short climb. Four climbs add a quarter to the default starts.
_CUTS = 2


def _repeated(state: State, copies: Array) -> State:
    """The same mixture, with so many copies of each component."""
    index = np.repeat(np.arange(len(copies)), copies.astype(np.intp))
    weights = state.weights[index] / copies[index]
    return state.take(index)._replace(weights=weights / weights.sum())


def _occupied(search: Search, state: State) -> State:
    """The state without its empty components."""
    return _repeated(state, 1.0 * (state.weights > _VACANT * search.seeder.weights.min()))


def _split(search: Search, state: State) -> list[Candidate]:
    """Short climbs with one more component, from the most promising cuts; the best first."""
    found: list[Candidate] = []
    for nested in (False, True):
        with suppress(CollapseError):
            density = step(search.sample, state).density
            shares = shares_of(density, search.sample.whole)[0]
            halves, gains = search.cuts(density, nested)
            for j in np.argsort(-gains)[:_CUTS]:
                found += search.attempt(np.r_[np.delete(shares, j, axis=0), halves[j]], SHORT)
    return ranked(found)


def _has_empty(search: Search, found: Candidate) -> bool:
    return len(_occupied(search, found.run.state).weights) < search.count


def _grown(search: Search, smaller: State, rival: float) -> list[Candidate]:
    """The optima that split after split leads to, unless they fall short of a rival's score."""
    state, score = smaller, -inf
    while len(state.weights) < search.count and (trials := _split(search, state)):
        state, score = trials[0].run.state, trials[0].score
    # A short climb that is within one unit of log likelihood may yet pass.
    promising = len(state.weights) == search.count and score > rival - 1 / len(search.sample)
    return search.finish(state) if promising else []


def _padded(smaller: State, count: int) -> State:
    """The smaller mixture itself, at full size by copies of its heaviest free component."""
    copies = np.ones(len(smaller.weights))
    free = smaller.weights.copy()
    free[list(smaller.broadened)] = 0
    copies[free.argmax()] += count - len(copies)
    return _repeated(smaller, copies)


def refilled(climber: Climber, run: Run, most_steps: int, tol: float) -> Run:
    """The last climb, carried on with copies for any components that it emptied, if no worse."""
    occupied = run.state.weights > _VACANT / len(climber.data)
    if not occupied.all():
        state = _padded(_repeated(run.state, occupied.astype(np.float64)), climber.count)
        with suppress(CollapseError):
            rest = climber.climb(state, most_steps - run.steps, tol)
            if rest.last.fit >= run.last.fit - max(tol, run.last.noise):
                return rest._replace(steps=run.steps + rest.steps)
    return run


def _beyond(search: Search, found: list[Candidate], smaller: State) -> list[Candidate]:
    """The candidates with no empty component that are no worse than a smaller state; best first."""
    smaller = _occupied(search, smaller)
    if not (padded := search.attempt(_padded(smaller, search.count), Effort(steps=0, tol=0))):
        return found
    floor = padded[0]

    def sound(candidate: Candidate) -> bool:
        gain = candidate.run.last.fit - floor.run.last.fit + candidate.credit - floor.credit
        owed = max(candidate.discount - floor.discount, 0)
        return gain > owed - SAME and not _has_empty(search, candidate)

    kept = list(filter(sound, found))
    # The search's own moves have already cut a single component in both ways.
    if not kept or search.count > 2:
        kept += filter(sound, _grown(search, smaller, kept[0].score if kept else -inf))
    return ranked(kept) or padded


def _searched(
    data: Data, count: int, starts: int, seed: int, accelerate: bool, tick: Callable[[], None]
) -> tuple[Search, list[Candidate], bool]:
    """The last search, its optima from the best, and whether its sample holds all the data."""
    size = sample_size(data.model, count)
    sample = sample_of(data, size, seed)
    if len(sample.data) < count and not sample.complete:
        sample = sample_of(data, LARGER * size, seed)
    search = Search(sample.data, count, accelerate, tick)
    partitions = search.partitions(starts, np.random.default_rng([seed, count]))
    found = ranked([c for shares in partitions for c in search.attempt(shares, SHORT)])
    found = search.finalists([c.run.state for c in found], FINALISTS if sample.complete else 1)
    if not sample.complete and count > 1:
        sample = sample_of(data, LARGER * size, seed)
        search = Search(sample.data, count, accelerate, tick)
        found = search.finalists([c.run.state for c in found], 1)
    return search, found, sample.complete


def best_start(
    data: Data,
    count: int,
    starts: int,
    seed: int,
    accelerate: bool,
    tick: Callable[[], None],
    smaller: State | None = None,
) -> tuple[State, float]:
    """The state found, and the mean log likelihood for which it gets no credit.

    `smaller` is a fit with fewer components, whose splits compete with the other starts.

    Raises:
        CollapseError: if no start leads to a mixture.
    """
    search, found, complete = _searched(data, count, starts, seed, accelerate, tick)
    if smaller is None and _has_empty(search, found[0]):
        # The search has in effect fitted fewer components, and one for that many may do better.
        with suppress(CollapseError):
            smaller = _searched(data, count - 1, starts, seed, accelerate, tick)[1][0].run.state
    if _has_empty(search, found[0]):
        found = _beyond(search, found, found[0].run.state)
    if smaller is not None:
        found = _beyond(search, found, smaller)
    state = found[0].run.state
    if not complete and state.blur is not None:
        state = Climber(data, count, accelerate, tick).afresh(state)
    return state, found[0].discount if complete else 0.0
