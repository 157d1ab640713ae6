"""Find a good state from which to run EM, on a sample of the data.

A mixture is *settled* if the data plainly need each of its components, and no split would gain as
much as the cheapest merger loses. The search ends at the first one that it meets, which for clear
clusters is where k-means leads. Until then, it moves a component from where it is least needed to
where a split gains most (after Ueda and others, 2000), and tries more starts until these agree.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, permutations
from typing import NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.joint import log_total
from expfam_runtime.mixtures.learning.em.expect import shares_of
from expfam_runtime.mixtures.learning.em.iterate import EM, Run
from expfam_runtime.mixtures.learning.em.steps import Step, from_shares, mixing_of, step
from expfam_runtime.mixtures.learning.parts import CollapseError, Problem, State
from expfam_runtime.mixtures.learning.search.candidates import SAME, Candidate, judge, ranked
from expfam_runtime.mixtures.learning.search.seeding import Seeder, one_hot


class Effort(NamedTuple):
    """The most steps of a run, and its tolerance per row."""

    steps: int
    tol: float


# The first sample has this many rows, below which a step costs mostly overhead. It has more for
# many or large components, so that one with a third of the average weight is still not thin.
_FEWEST_ROWS, _ROWS_PER_COMPONENT, _ROWS_PER_NEEDED_ROW = 2048, 100, 20
#: A short run only ranks starts, so it stops within 0.04 of log likelihood on the first sample.
#: A finalist's must tell optima apart, so it stops well within SAME. The steps only cap the cost.
SHORT, _LONG = Effort(20, 2e-5), Effort(200, SAME / 10)
# Budgets, to which the cost is proportional: the most starts by default, and the finalists.
_MOST_STARTS, _FINALISTS = 16, 3
# Starts end once there are this many for each optimum that they have found.
_STARTS_PER_OPTIMUM = 3
# A short run that is within this much log likelihood of a finished one may yet pass it.
_IN_REACH = 1.0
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


def _costs(last: Step, shares: Array, weights: Array) -> Array:
    """What the mean log likelihood loses without each component, if the others stay as they are."""
    return np.asarray(
        np.log1p(-last.before.weights) - np.log(np.maximum(1 - shares, 1e-16)) @ weights
    )


def _paired(joint: Array) -> Array:
    """The joint log densities of each two neighbouring components together."""
    return log_total(
        None, joint.reshape(-1, 2, joint.shape[1]).swapaxes(0, 1).reshape(2, -1)
    ).reshape(-1, joint.shape[1])


class Search:
    """The search for `count` components on the sample of distinct rows that `em` works on."""

    def __init__(self, problem: Problem, em: EM, count: int, thrifty: bool = False) -> None:
        if (rows := len(em.data)) < count:
            raise CollapseError(f"x has only {rows} distinct row{'s' * (rows > 1)}")
        self.sample, self.em, self.count = problem._replace(data=em.data), em, count
        self.failure = CollapseError("no start was found")
        self.thrifty, self.steps_left = thrifty, np.inf
        self.needed = float(np.dot(NEEDED, (1, problem.component_size)) / em.data.tallies.sum())
        # What chance gains on some of the rows is worth nothing on the rest.
        self.hurried = thrifty and len(em.data.origin) > sample_size(problem, count)
        self.trifle = self.needed / 2 if self.hurried and not em.data.complete else 0.0
        if thrifty:
            most = _MOST_WORK_ON_LARGE if problem.work >= _LARGE * problem.row_size else _MOST_WORK
            self.steps_left = most / (rows * count * problem.work) - SHORT.steps
        #: The least loss of mean log likelihood by a merger, once a settled mixture has been met.
        self.margin = 0.0
        #: The step on all the rows from that mixture, if one has been made.
        self.whole: Step | None = None

    @lazy
    def seeder(self) -> Seeder:
        """The sample as points."""
        return Seeder(self.sample)

    def attempt(self, start: State | Step | Array, effort: Effort) -> list[Candidate]:
        """The candidate that a run from a state or from shares reaches, unless it fails."""
        try:
            start = from_shares(self.sample, start) if isinstance(start, np.ndarray) else start
            run = self.em.run(start, *effort)
        except CollapseError as failure:
            self.failure = failure
            return []
        self.steps_left -= run.steps + 1
        return [judge(self.sample, run)]

    def optima(self, starts: int | None, rng: np.random.Generator) -> list[Candidate]:
        """The optima from so many partitions, or else from as many as it takes; the best first."""
        trials: list[Candidate] = []
        found: list[Candidate] = []
        seen, different = set(), 0
        partitions = islice(self.seeder.partitions(self.count, rng), starts or _MOST_STARTS)
        for made, labels in enumerate(partitions, 1):
            if (key := labels.tobytes()) not in seen and labels.max() + 1 == self.count:
                seen.add(key)
                new = self.attempt(one_hot(labels, self.count), SHORT)
                if self.thrifty and new and not trials:
                    found = self.improved(new, first=True)
                    if self.margin or self.steps_left < 0:
                        return found
                different += all(
                    abs(a.score - b.score) > 2 * SHORT.tol + self.trifle
                    for a in new
                    for b in trials
                )
                trials += new
            if (
                trials
                and self.thrifty
                and (made >= _STARTS_PER_OPTIMUM * different or self.steps_left < 0)
            ):
                break
        if self.trifle and trials:
            return ranked(found + trials)
        return self.finalists([trial.run.last for trial in ranked(trials)], found)

    def finish(self, start: State | Step) -> list[Candidate]:
        """The optimum to which a start leads, with no mending left over from the way there."""
        found = self.attempt(start, _LONG)
        if found and (state := found[0].run.state).blurred:
            with suppress(CollapseError):
                return self.attempt(self.em.afresh(state), _LONG) or found
        return found

    def finalists(self, starts: Sequence[State | Step], found: list[Candidate]) -> list[Candidate]:
        """The optima `found`, and those to which the first starts lead, with the best improved."""
        known, finished = found[:1], list[Candidate]()
        for turn, start in enumerate(starts):
            # A short run flatters a component that is closing in on a few rows, so look further.
            if (turn < _FINALISTS - self.hurried and self.steps_left > 0) or all(
                c.discount for c in finished
            ):
                finished += self.finish(start)
        if not (found := ranked(found + finished)):
            raise self.failure
        for best in [c for c in found if not any(c is old for old in known)][
            : 1 if self.hurried else _FINALISTS
        ]:
            if self.margin:
                break
            found = ranked(self.improved([best]) + found)
        return found

    def improved(self, found: list[Candidate], first: bool = False) -> list[Candidate]:
        """One candidate, and the better ones to which moves lead from it; the best first."""
        with suppress(CollapseError):
            for _ in range(self.count if self.count > 1 else 0):
                if self.steps_left < 0 or (self.thrifty and self._is_settled(found[0])):
                    break
                if first and not self.hurried:
                    found, first = self.finish(found[0].run.last) or found, False
                if (better := self._better(found[0])) is None:
                    break
                found = [better, *found]
        return found

    def _better(self, best: Candidate) -> Candidate | None:
        for shares in self._moves(best.run):
            for trial in self.attempt(shares, SHORT):
                same = trial.run.converged and abs(trial.score - best.score) < SHORT.tol
                if (
                    trial.score > best.score - _IN_REACH / len(self.em.data) + self.trifle
                    and not same
                ):
                    for found in self.finish(trial.run.last):
                        if found.score > best.score + SAME:
                            return found
            if self.steps_left < 0:
                break
        return None

    def _is_settled(self, best: Candidate) -> bool:
        last, data, weights = best.run.last, self.em.data, self.seeder.weights
        needed = self.needed
        joint = last.mixing.joint(data.whole)
        shares = shares_of(joint)[0]
        if best.discount or (loss := _costs(last, shares, weights).min()) < needed:
            return False
        overlaps = (shares * weights) @ shares.T
        overlaps = np.triu(overlaps / np.sqrt(np.outer(*[overlaps.diagonal()] * 2)), 1)
        a, b = np.unravel_index(overlaps.argmax() or 1, overlaps.shape)
        merged = np.delete(shares, b, axis=0)
        merged[a] += shares[b]
        fewer = step(data, from_shares(self.sample, merged))
        if needed < last.fit - fewer.fit < 4 * needed or overlaps[a, b] > _TOUCHING:
            fewer = self.em.run(fewer, SHORT.steps // 2, needed / 10).last  # The rest may adapt.
        if (loss := min(loss, last.fit - fewer.fit)) < needed:
            return False
        halves = [self.seeder.halves(own, nested) for nested in (False, True) for own in shares]
        finer = mixing_of(from_shares(self.sample, np.concatenate(halves)), last.levels)
        rises = _paired(finer.joint(data.whole)).reshape(2, *joint.shape) - joint
        if (shares * weights * (rises + _UNSMOOTHED)).sum(
            axis=-1, where=shares > 0
        ).max() < loss - needed / 2:
            self.margin = loss
        return bool(self.margin)

    def cuts(self, last: Step, nested: bool) -> tuple[list[Array], Array]:
        """Each component's shares in two halves, and about what it gains by that cut."""
        data = self.em.data
        joint = last.mixing.joint(data.whole)
        shares, logs = shares_of(joint)
        halves = [self.seeder.halves(own, nested) for own in shares]
        finer = step(data, from_shares(self.sample, np.concatenate(halves)))
        pairs = finer.mixing.joint(data.whole)
        rises = _paired(pairs) - joint
        if finer.levels != last.levels:  # One of them may lack the carrier.
            rises -= shares_of(pairs)[1] - logs
        return halves, (shares * self.seeder.weights * rises).sum(axis=1, where=shares > 0)

    def _moves(self, run: Run) -> Iterator[Array]:
        """Shares with one component dissolved and another cut in two, the most promising first."""
        joint, count = run.last.mixing.joint(self.em.data.whole), self.count
        costs = _costs(run.last, shares_of(joint)[0], self.seeder.weights)
        for nested in (False, True):
            gains = self.cuts(run.last, nested)[1]
            moves = list(permutations(range(count), 2))
            moves.sort(key=lambda move: costs[move[0]] - gains[move[1]])
            # As many of each kind as components; but with two, either move cuts all the rows.
            for turn, (dissolved, cut) in enumerate(moves[: count if count > 2 else 1]):
                if turn and self.hurried and gains[cut] < self.needed / 2:
                    continue
                rest = np.fmax(joint, -1e300)
                rest[dissolved] = -np.inf
                rest = shares_of(rest)[0]
                rest[[dissolved, cut]] = self.seeder.halves(rest[cut], nested)
                yield rest
