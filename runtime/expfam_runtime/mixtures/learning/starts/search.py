"""Find a good state from which to climb, on samples of the data.

Short climbs from several partitions pick a few finalists. The best is then improved by moving a
component from where it is least needed to where a split gains most (after Ueda and others, 2000).
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.climb import Climber, Run
from expfam_runtime.mixtures.learning.em.collapse import CollapseError
from expfam_runtime.mixtures.learning.em.densities import Density
from expfam_runtime.mixtures.learning.em.expect import shares_of
from expfam_runtime.mixtures.learning.em.steps import from_shares, step
from expfam_runtime.mixtures.learning.model import Model, State
from expfam_runtime.mixtures.learning.starts.merit import SAME, Candidate, judge, ranked
from expfam_runtime.mixtures.learning.starts.seeding import Seeder, one_hot
from expfam_runtime.mixtures.learning.subsample import guesses_of


class Effort(NamedTuple):
    """The most steps of a climb, and its tolerance per row."""

    steps: int
    tol: float


# The first sample has this many rows, below which a step costs mostly overhead. It has more for
# many or large components, so that one with a third of the average weight is still not thin.
_FEWEST_ROWS, _ROWS_PER_COMPONENT, _ROWS_PER_NEEDED_ROW = 2048, 100, 20
# Its best optimum may owe its place to chance, so the finalists are compared again on a sample this
# many times as large. That expects two rows or more of a cluster of 1 in 10,000.
LARGER = 12
# A short climb only ranks starts, so it stops within 0.02 of log likelihood on the first sample.
# A finalist's must tell optima apart, so it stops well within SAME. The steps only cap the cost.
SHORT, _LONG = Effort(20, 1e-5), Effort(200, SAME / 100)
# Budgets, to which the cost is proportional: the starts that are finished, and the moves of each
# kind that are tried from one optimum.
FINALISTS, _MOVES = 3, 3
# The most M steps that bring an estimated fixed parameter near its place in a first partition.
# It is near once a step changes it by less than this part, as the climb does the rest.
_SETTLING_STEPS, _SETTLED = 30, 0.3


def sample_size(model: Model, count: int) -> int:
    """The rows of the first sample."""
    needed = _ROWS_PER_NEEDED_ROW * model.component_size // model.row_size
    return max(_FEWEST_ROWS, count * max(_ROWS_PER_COMPONENT, needed))


class Search:
    """The search on one sample of distinct rows."""

    def __init__(
        self, sample: Data, count: int, accelerate: bool, tick: Callable[[], None]
    ) -> None:
        if len(sample) < count:
            raise CollapseError(f"x has only {len(sample)} distinct row{'s' * (len(sample) > 1)}")
        self.sample, self.model, self.count = sample, sample.model, count
        self.climber = Climber(sample, count, accelerate, tick)
        self.seeder = Seeder(sample, guesses_of(sample))
        self.failure = CollapseError("no start was found")

    def start(self, shares: Array) -> State:
        """The state that fits (k, rows) shares."""
        model, batch = self.model, (len(shares), *self.model.columns)
        guesses = {name: np.broadcast_to(v, batch) for name, v in self.seeder.guesses.items()}
        for blend in (0.0, 0.1 / len(self.sample), 0.1):
            # EM never leaves a limit, so then each gets a tenth of a row; and if its own rows have
            # no estimate, a tenth of all the rows.
            blended = (shares + blend) / (1 + blend * len(shares))
            try:
                state = from_shares(self.sample, blended, guesses)
            except CollapseError:
                if blend == 0.1:
                    raise
            else:
                if blend or not model.at_limit(state.values):
                    break
        # Cutting counts apart makes them look less dispersed than any member, so one step is all.
        for _ in range(_SETTLING_STEPS if model.estimated and not model.discrete else 0):
            earlier, state = state, from_shares(self.sample, blended, state.values)
            if all(np.allclose(state.values[n], earlier.values[n], _SETTLED, 0) for n in guesses):
                break
        return state

    def partitions(self, starts: int, rng: np.random.Generator) -> Iterator[Array]:
        """The shares of each different partition among so many."""
        seen = set()
        for turn in range(starts if self.count > 1 else 1):
            labels = self.seeder.partition(self.count, turn, rng)
            if labels.max() + 1 == self.count and (key := labels.tobytes()) not in seen:
                seen.add(key)
                yield one_hot(labels, self.count)

    def attempt(self, start: State | Array, effort: Effort) -> list[Candidate]:
        """The candidate that a climb from a state or from shares reaches, unless it fails."""
        try:
            state = start if isinstance(start, State) else self.start(start)
            return [judge(self.sample, self.climber.climb(state, *effort))]
        except CollapseError as failure:
            self.failure = failure
            return []

    def finish(self, state: State) -> list[Candidate]:
        """The optimum to which a state leads, with no mending left over from the way there."""
        found = self.attempt(state, _LONG)
        if found and (state := found[0].run.state).blur is not None:
            with suppress(CollapseError):
                return self.attempt(self.climber.afresh(state), _LONG) or found
        return found

    def finalists(self, states: list[State], improved: int) -> list[Candidate]:
        """The optima to which the first states lead, so many of them `improved`, from the best."""
        found: list[Candidate] = []
        for turn, state in enumerate(states):
            # A short climb flatters a component that is closing in on a few rows, so look further.
            if turn < FINALISTS or all(candidate.discount for candidate in found):
                found += self.finish(state)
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
            for shares in chain(self._moves(best.run, False), self._moves(best.run, True)):
                for trial in self.attempt(shares, SHORT):
                    # A short climb that is within one unit of log likelihood may yet pass.
                    if trial.score > best.score - 1 / len(self.sample) and not (
                        trial.run.converged and abs(trial.score - best.score) < SHORT.tol
                    ):
                        for found in self.finish(trial.run.state):
                            if found.score > best.score + SAME:
                                return found
        return None

    def cuts(self, density: Density, nested: bool) -> tuple[list[Array], Array]:
        """Each component's shares in two halves, and about what it gains by that cut."""
        rows, weights = self.sample.whole, self.seeder.weights
        joint = density.joint(rows)
        shares, logs = shares_of(density, rows)
        halves = [self.seeder.halves(own + 1e-300, nested) for own in shares]
        finer = step(self.sample, self.start(np.concatenate(halves))).density
        pairs = finer.joint(rows)
        rises = np.logaddexp(pairs[::2], pairs[1::2]) - joint
        if finer.complete != density.complete:  # One of them lacks the carrier.
            rises -= shares_of(finer, rows)[1] - logs
        return halves, (shares * weights * rises).sum(axis=1, where=shares > 0)

    def _moves(self, run: Run, nested: bool) -> Iterator[Array]:
        """Shares with one component dissolved and another cut in two, the most promising first."""
        rows, count, weights = self.sample.whole, self.count, self.seeder.weights
        joint, shares = run.last.density.joint(rows), shares_of(run.last.density, rows)[0]
        gains = self.cuts(run.last.density, nested)[1]
        costs = np.log1p(-run.state.weights) - np.log(np.maximum(1 - shares, 1e-16)) @ weights
        moves = [(a, b) for a, b in product(range(count), repeat=2) if a != b]
        moves.sort(key=lambda move: costs[move[0]] - gains[move[1]])
        # With two components, either move cuts all the rows.
        for dissolved, cut in moves[: _MOVES if count > 2 else 1]:
            rest = joint.copy()
            rest[dissolved] = -np.inf
            rest = np.exp(np.nan_to_num(rest - rest.max(axis=0), neginf=-np.inf))
            rest[dissolved] = 0
            rest /= rest.sum(axis=0)
            rest[[dissolved, cut]] = self.seeder.halves(rest[cut] + 1e-300, nested)
            yield rest
