"""Find a good state from which to run EM, on a sample of the data.

A mixture is *settled* if the data plainly need each of its components, and no split would gain as
much as the cheapest merger loses. The search ends at the first one that it meets, which for clear
clusters is where k-means leads. Otherwise it races other partitions against the best mixture so
far, with moves of a component from where it is least needed to where a split gains most (after Ueda
and others, 2000), until a race gains nothing.
"""

from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.learning.em.expect import shares_of
from expfam_runtime.mixtures.learning.em.iterate import EM
from expfam_runtime.mixtures.learning.em.steps import Step, from_shares, mixing_of, step
from expfam_runtime.mixtures.learning.parts import CollapseError, Problem, State
from expfam_runtime.mixtures.learning.search.candidates import SAME, Candidate, judge, ranked
from expfam_runtime.mixtures.learning.search.race import REACH, STEPS_PER_START, race
from expfam_runtime.mixtures.learning.search.seeding import Seeder


class Effort(NamedTuple):
    """The most steps of a run, and its tolerance per row."""

    steps: int
    tol: float


# The first sample has this many rows, below which a step costs mostly overhead. It has more for
# many or large components, so that one with a third of the average weight is still not thin.
_FEWEST_ROWS, _ROWS_PER_COMPONENT, _ROWS_PER_NEEDED_ROW = 2048, 100, 20
#: A short run is to be judged, so it stops within 0.04 of log likelihood on the first sample.
#: A finalist's must tell optima apart, so it stops well within SAME. The steps only cap the cost.
SHORT, _LONG = Effort(20, 2e-5), Effort(200, SAME / 10)
# On some of the rows, a run stops within this part of what chance gains there.
_ROUGHLY = 0.01
# The default partitions and moves in a race: of few rows, and of many.
_THOROUGH, _HURRIED = (24, 16), (4, 6)
# The most runners of a race that are finished.
_FINALISTS = 3
# The shares, or the parameters, of one race are at most this many numbers (8 MiB); and the starts
# of each kind that wait for one are at most so many races' worth.
_MOST_NUMBERS, _WAITING = 1 << 20, 3
# A spare component gains about as much log likelihood as it has parameters, and a few units more
# from being free to pick its rows. One that gains this much (base, per parameter) is needed.
NEEDED = 8.0, 1.5
# Components touch if their shares have this cosine, as two bells 4 deviations apart do.
_TOUCHING = 0.04
# A sharp cut falls short of what EM would make of it by up to this much for each of its rows.
_UNSMOOTHED = 0.25
# By default no start or move begins after this many products, which take a few seconds. A component
# with this many parameters for each number in a row, as a matrix of 13 columns has, fits whichever
# rows it is given, so that EM hardly moves them and a hundredth of that effort is enough.
_MOST_WORK, _LARGE, _MOST_WORK_ON_LARGE = 1e10, 8, 1e8


def sample_size(problem: Problem, count: int) -> int:
    """The rows of the first sample."""
    needed = _ROWS_PER_NEEDED_ROW * problem.component_size // problem.row_size
    return max(_FEWEST_ROWS, count * max(_ROWS_PER_COMPONENT, needed))


class Search:
    """The search for `count` components on the sample of distinct rows that `em` works on."""

    def __init__(self, problem: Problem, em: EM, count: int, thrifty: bool = False) -> None:
        if (rows := len(em.data)) < count:
            raise CollapseError(f"x has only {rows} distinct row{'s' * (rows > 1)}")
        self.sample, self.em, self.count = problem._replace(data=em.data), em, count
        self.failure = CollapseError("no start was found")
        self.thrifty, self.steps_left = thrifty, np.inf
        self.needed = float(np.dot(NEEDED, (1, problem.component_size)) / em.data.tallies.sum())
        self.hurried = thrifty and len(em.data.origin) > 2 * sample_size(problem, count)
        self.runners = max(_MOST_NUMBERS // (count * max(rows, problem.component_size)), 2)
        partitions, self.moves = _HURRIED if self.hurried else _THOROUGH
        self.partitions = min(partitions, _WAITING * self.runners)
        # What chance gains on some of the rows is worth nothing on the rest.
        self.trifle = 0.0 if em.data.complete else self.needed / 2
        if thrifty:
            most = _MOST_WORK_ON_LARGE if problem.work >= _LARGE * problem.row_size else _MOST_WORK
            self.steps_left = most / (rows * count * problem.work) - SHORT.steps
        #: The least loss of mean log likelihood by a merger, once a settled mixture has been met.
        self.margin = 0.0

    @lazy
    def seeder(self) -> Seeder:
        """The sample as points."""
        return Seeder(self.sample)

    def attempt(self, start: State | Step | Array, effort: Effort) -> list[Candidate]:
        """The candidate that a run from a state or from shares reaches, unless it fails."""
        try:
            start = from_shares(self.sample, start) if isinstance(start, np.ndarray) else start
            run = self.em.run(start, effort.steps, max(effort.tol, self.trifle * _ROUGHLY))
        except CollapseError as failure:
            self.failure = failure
            return []
        self.steps_left -= run.steps + 1
        return [judge(self.sample, run)]

    def finish(self, start: State | Step | Array) -> list[Candidate]:
        """The optimum to which a start leads, with no mending left over from the way there."""
        found = self.attempt(start, _LONG)
        if found and (state := found[0].run.state).blurred:
            with suppress(CollapseError):
                return self.attempt(self.em.afresh(state), _LONG) or found
        return found

    def improved(
        self, found: list[Candidate], size: int, rng: np.random.Generator
    ) -> list[Candidate]:
        """The optima from `size` more partitions, and moves until none gains; the best first."""
        while size > (most := _WAITING * self.runners):
            found, size = (
                self.contest(found, self.seeder.partitions(most, self.count, rng))[0],
                size - most,
            )
        starts = self.seeder.partitions(size, self.count, rng)
        for _ in range(self.count):
            moves = self._moves(found[0].run.last) if found else []
            # If not all can run, some of each kind do.
            starts = [own for pair in zip_longest(moves, starts) for own in pair if own is not None]
            found, gain = self.contest(found, starts)
            if gain <= (self.needed / 2 if self.hurried else SHORT.tol) or self.is_done(found[0]):
                break
            starts = self.seeder.partitions(size // 2 * self.thrifty, self.count, rng)
        if not found:
            raise self.failure
        return found

    def contest(self, found: list[Candidate], starts: list[Array]) -> tuple[list[Candidate], float]:
        """The candidates with the optima that some starts reach, and what the best one gains."""
        if self.steps_left < len(starts) * STEPS_PER_START:
            starts = starts[: max(int(self.steps_left / STEPS_PER_START), 1)]
        self.steps_left -= len(starts) * STEPS_PER_START
        gain = 0.0
        for i in range(0, len(starts), self.runners):
            own, others = self._raced(found[:1], starts[i : i + self.runners])
            found = ranked(own + found)
            if others:
                gain += max(others[0].score - found[0].score, 0) if found else np.inf
            found = ranked(found + others)
        return found, gain

    def _raced(self, best: list[Candidate], starts: list[Array]) -> tuple[list[Candidate], ...]:
        """The optimum of any `best` so far, and those of the starts that may beat it."""
        try:
            held = [self.shares(candidate.run.last) for candidate in best]
            runners = race(self.sample, np.array(held + starts), self.trifle)
        except CollapseError:
            return best, ranked([found for start in starts for found in self.finish(start)])
        reach = REACH / self.em.data.tallies.sum()
        bar = max((r.score for r in runners if not r.collapsing), default=-np.inf) - reach
        own, others, left = list[Candidate](), list[Candidate](), float(_FINALISTS - self.hurried)
        for runner in sorted(runners, key=lambda runner: -runner.score):
            if left <= 0 or runner.score < bar:
                break
            if runner.number or not best:
                others += (found := self.finish(runner.state))
            else:
                own += (found := best if best[0].run.converged else self.finish(runner.state))
            # A race flatters a component that is closing in on a few rows, so then look further.
            left -= 1 if found and not (found[0].discount or found[0].run.state.blurred) else 0.5
        return own, ranked(others)

    def shares(self, last: Step) -> Array:
        """Those of the sample's rows before a step, which may have been made on other rows."""
        return shares_of(np.fmax(last.mixing.joint(self.em.data.whole), -1e300))[0]

    def cuts(self, last: Step) -> tuple[Array, Array]:
        """For both kinds of cut: each component's shares in halves, and about what that gains."""
        rows, weights = self.em.data.whole, self.seeder.weights

        def found() -> tuple[Array, Array]:
            shares = shares_of(joint := last.mixing.joint(rows))[0]
            halves = np.array([self.seeder.halves(shares, nested) for nested in (False, True)])
            finer = from_shares(self.sample, halves.reshape(-1, len(rows)))
            pairs = mixing_of(finer, last.levels).joint(rows).reshape(halves.shape)
            rises = shares_of(np.moveaxis(pairs, 2, 0))[1] - joint
            return halves, (shares * weights * rises).sum(axis=-1, where=shares > 0)

        return last.before.members[0].once(self, found)

    def _costs(self, last: Step, shares: Array) -> Array:
        """What the mean log likelihood loses without each component, if the others stay put."""
        rest = np.log(np.maximum(1 - shares, 1e-16)) @ self.seeder.weights
        return np.asarray(np.log1p(-last.before.weights) - rest)

    def is_done(self, best: Candidate) -> bool:
        """Whether the budget is spent, or the mixture is settled, which sets `margin`."""
        if not self.thrifty or self.steps_left < 0:
            return self.thrifty
        last, needed, shares = best.run.last, self.needed, self.shares(best.run.last)
        if best.discount or (loss := self._costs(last, shares).min()) < needed:
            return False
        overlaps = (shares * self.seeder.weights) @ shares.T
        overlaps = np.triu(overlaps / np.sqrt(np.outer(*[overlaps.diagonal()] * 2)), 1)
        a, b = np.unravel_index(overlaps.argmax() or 1, overlaps.shape)
        merged = np.delete(shares, b, axis=0)
        merged[a] += shares[b]
        with suppress(CollapseError):
            fewer = step(self.em.data, from_shares(self.sample, merged))
            gap = last.fit - fewer.fit
            if gap > needed and (gap < 4 * needed or overlaps[a, b] > _TOUCHING):
                # The other components may adapt.
                fewer = self.em.run(fewer, SHORT.steps // 2, needed / 10).last
            if (loss := min(loss, last.fit - fewer.fit)) > needed:
                gains = self.cuts(last)[1] + _UNSMOOTHED * last.after.weights
                self.margin = loss if gains.max() < loss - needed / 2 else 0.0
        return bool(self.margin)

    def _moves(self, last: Step) -> list[Array]:
        """Shares with one component dissolved and another cut in two, the most promising first."""
        joint, count = np.fmax(last.mixing.joint(self.em.data.whole), -1e300), self.count
        try:
            gains = self.cuts(last)[1]
        except CollapseError:
            return []
        losses = self._costs(last, shares_of(joint)[0])[:, None] - gains[:, None]
        found, each = [], np.arange(count)
        # As many of each kind; but with two components, either move cuts all the rows.
        size = max(self.moves // 2, (gains > self.needed / 2).any(axis=0).sum())
        size = min(size, count * (count - 1), _WAITING * self.runners // 2) if count > 2 else 1
        for nested, own in enumerate(np.where(np.eye(count), np.inf, np.nan_to_num(losses))):
            dissolved, cut = np.divmod(own.argsort(axis=None)[:size], count)
            without = np.where((each[:, None] == dissolved)[..., None], -np.inf, joint[:, None])
            shares, move = shares_of(without)[0].swapaxes(0, 1), np.arange(size)
            halves = self.seeder.halves(shares[move, cut], bool(nested))
            shares[move, dissolved], shares[move, cut] = halves.swapaxes(0, 1)
            found.append(shares)
        return [shares for pair in zip(*found, strict=True) for shares in pair]
