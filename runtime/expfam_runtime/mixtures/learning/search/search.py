"""Find a good state from which to run EM, on a sample of the data.

Short runs from several partitions pick a few finalists. The best is then improved by moving a
component from where it is least needed to where a split gains most (after Ueda and others, 2000).
Effort goes only where it can still gain: starts end once they agree, and after starts that all
agree, only a component that its neighbours could stand in for is moved.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.learning.em.expect import shares_of
from expfam_runtime.mixtures.learning.em.iterate import EM, Run
from expfam_runtime.mixtures.learning.em.steps import Step, from_shares, step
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
#: A short run only ranks starts, so it stops within 0.02 of log likelihood on the first sample.
#: A finalist's must tell optima apart, so it stops well within SAME. The steps only cap the cost.
SHORT, _LONG = Effort(20, 1e-5), Effort(200, SAME / 100)
# Budgets, to which the cost is proportional: the most starts by default, the starts that are
# finished, and the moves of each kind that are tried from one optimum.
_MOST_STARTS, FINALISTS, _MOVES = 16, 3, 3
# Starts end once there are this many for each optimum that they have found.
_STARTS_PER_OPTIMUM = 3
# By default no start or move begins after this many products of a coefficient and a feature, about
# a quarter of a second. Only large matrices get there, and EM hardly moves rows among those.
_MOST_WORK = 1e9
# A component is distinct if its rows would each lose this much without it, as with 3 deviations
# between two bells.
_DISTINCT = 4.5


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
        #: The steps that it may still begin a run with.
        self.steps_left = _MOST_WORK / (rows * count * problem.work) if thrifty else np.inf
        #: Whether all the starts led to one optimum.
        self.agreed = False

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

    def starts(self, wanted: int | None, rng: np.random.Generator) -> list[Candidate]:
        """Short runs from so many partitions, or else from as many as it takes; the best first."""
        found: list[Candidate] = []
        seen, optima = set(), 0
        partitions = islice(self.seeder.partitions(self.count, rng), wanted or _MOST_STARTS)
        for made, labels in enumerate(partitions, 1):
            if (key := labels.tobytes()) not in seen and labels.max() + 1 == self.count:
                seen.add(key)
                trial = self.attempt(one_hot(labels, self.count), SHORT)
                optima += not any(
                    abs(a.score - b.score) < 2 * SHORT.tol for a in trial for b in found
                )
                found += trial
            if (
                found
                and not wanted
                and (made >= _STARTS_PER_OPTIMUM * optima or self.steps_left < 0)
            ):
                self.agreed = optima == 1
                break
        return ranked(found)[: 1 if self.agreed else None]

    def finish(self, start: State | Step) -> list[Candidate]:
        """The optimum to which a start leads, with no mending left over from the way there."""
        found = self.attempt(start, _LONG)
        if found and (state := found[0].run.state).blurred:
            with suppress(CollapseError):
                return self.attempt(self.em.afresh(state), _LONG) or found
        return found

    def finalists(self, starts: list[State] | list[Step], improved: int) -> list[Candidate]:
        """The optima to which the first starts lead, so many of them `improved`, from the best."""
        found: list[Candidate] = []
        for turn, start in enumerate(starts):
            # A short run flatters a component that is closing in on a few rows, so look further.
            if (turn < FINALISTS and self.steps_left > 0) or all(c.discount for c in found):
                found += self.finish(start)
        if not (found := ranked(found)):
            raise self.failure
        for best in found[: improved if self.count > 1 else 0]:
            for _ in range(self.count):
                better = self._improved(best)
                if better is None or len(merged := ranked([*found, better])) == len(found):
                    break
                best, found = better, merged
        return found

    def _improved(self, best: Candidate) -> Candidate | None:
        with suppress(CollapseError):
            for shares in self._moves(best.run) if self.steps_left > 0 else ():
                for trial in self.attempt(shares, SHORT):
                    # A short run that is within one unit of log likelihood may yet pass.
                    if trial.score > best.score - 1 / len(self.em.data) and not (
                        trial.run.converged and abs(trial.score - best.score) < SHORT.tol
                    ):
                        for found in self.finish(trial.run.last):
                            if found.score > best.score + SAME:
                                return found
                if self.steps_left < 0:
                    break
        return None

    def cuts(self, last: Step, nested: bool) -> tuple[list[Array], Array]:
        """Each component's shares in two halves, and about what it gains by that cut."""
        data = self.em.data
        joint = last.mixing.joint(data.whole)
        shares, logs = shares_of(joint)
        halves = [self.seeder.halves(own + 1e-300, nested) for own in shares]
        finer = step(data, from_shares(self.sample, np.concatenate(halves)))
        pairs = finer.mixing.joint(data.whole)
        rises = np.logaddexp(pairs[::2], pairs[1::2]) - joint
        if finer.levels != last.levels:  # One of them may lack the carrier.
            rises -= shares_of(pairs)[1] - logs
        self.steps_left -= 6
        return halves, (shares * self.seeder.weights * rises).sum(axis=1, where=shares > 0)

    def _moves(self, run: Run) -> Iterator[Array]:
        """Shares with one component dissolved and another cut in two, the most promising first."""
        rows, count, weights = self.em.data.whole, self.count, run.state.weights
        joint = run.last.mixing.joint(rows)
        costs = (
            np.log1p(-weights) - np.log(np.maximum(1 - shares_of(joint)[0], 1e-16)) @ rows.weights
        )
        spare = np.flatnonzero(costs < _DISTINCT * weights) if self.agreed else range(count)
        for nested in (False, True) if len(spare) else ():
            gains = self.cuts(run.last, nested)[1]
            moves = [(a, b) for a, b in product(spare, range(count)) if a != b]
            moves.sort(key=lambda move: costs[move[0]] - gains[move[1]])
            # With two components, either move cuts all the rows.
            for dissolved, cut in moves[: _MOVES if count > 2 else 1]:
                rest = np.fmax(joint, -1e300)
                rest[dissolved] = -np.inf
                rest = shares_of(rest)[0]
                rest[[dissolved, cut]] = self.seeder.halves(rest[cut] + 1e-300, nested)
                yield rest
