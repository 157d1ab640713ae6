"""Repeat steps of EM from one state until the likelihood stops rising.

With acceleration, a round is a plain step, a leap by SQUAREM, and then Anderson's steps for as long
as they succeed. The first copes with ridges and saddles, and the second is superlinear near a
maximum. No guess is kept unless its likelihood is the best so far.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from math import inf
from typing import NamedTuple, TypeAlias

import numpy as np

from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.em.expect import Expectation
from expfam_runtime.mixtures.learning.em.extrapolate import History
from expfam_runtime.mixtures.learning.em.steps import Step, step
from expfam_runtime.mixtures.learning.parts import NARROW, CollapseError, State
from expfam_runtime.mixtures.learning.subsample import evenly_drawn

#: After each pass over the rows: the best step so far, and whether it has converged.
Passes: TypeAlias = Iterator[tuple[Step, bool]]
#: One step from a state.
Stepper: TypeAlias = Callable[..., Step]

# The rows on which steps are measured, for each component and at least. A poor measure costs only
# speed, and 128 rows give a mean square to about an eighth.
_PROBES_PER_COMPONENT, _FEWEST_PROBES = 8, 128
# The longest leap allowed grows by this factor when it succeeds, and shrinks by it after a failure.
# Four is the default of the SQUAREM package for R.
_GROWTH = 4.0
# While each gain is under this part of the last, extrapolating costs more than it saves.
_QUICK = 0.2
# A leap costs two steps, and saves less than that below this length.
_SHORTEST_LEAP = 1.2
# The damping of Anderson's steps: its range, and its factors after a success and after a failure.
# The least keeps six digits in the solve, and at the most the step is nearly a plain one. The
# factors are Marquardt's tenfold, with a failure undoing more than one success.
_LEAST_DAMPING, _MOST_DAMPING, _RELAX, _TIGHTEN = 1e-10, 0.1, 0.1, 30.0
#: Enough steps for several guesses to have been tried.
CRAWL = 10
# Two sums of the same rows, taken in another order, agree to this part.
_STILL = 1e-12


class Run(NamedTuple):
    """Where a run of EM ended."""

    last: Step
    steps: int
    converged: bool

    @property
    def state(self) -> State:
        """The state reached, to which `last.fit` belongs."""
        return self.last.before


def _steady(first: State, last: State) -> bool:
    """Whether nothing was mended between two states."""
    return all(a.blur is b.blur for a, b in zip(first.members, last.members, strict=True))


def _is_fixed(last: Step) -> bool:
    """Whether a step moved nothing beyond rounding, as with clusters that lie far apart."""
    before, after = last.before, last.after
    if abs(after.weights - before.weights).max() > _STILL or not _steady(before, after):
        return False
    pairs = zip(before.members, after.members, strict=True)
    return all(
        np.allclose(
            a.values[n],
            b.values[n],
            _STILL,
            _STILL * np.median(abs(b.values[n])) * (b.values[n].ndim > 2),
        )
        for a, b in pairs
        for n in a.values
    )


def _settled(first: Step, last: Step, left: float, tol: float) -> bool:
    """Whether the gain between two steps, and that thought to be `left`, are both too small."""
    gain = abs(last.fit - first.fit)
    steady = _steady(first.before, last.after)
    return tol > 0 and steady and (gain <= last.noise or max(gain, left) < tol)


def _passes(
    advance: Stepper, current: Step, tol: float, probe: Callable[[], Block] | None
) -> Passes:
    """Plain steps; given rows to measure them on, only for as long as they converge quickly."""
    previous = inf
    while True:
        first, current = current, advance(current.after)
        gain = abs(current.fit - first.fit)
        # Gains fall geometrically, so this is their sum from here on.
        left = gain / (1 - gain / previous) if gain < previous else inf
        yield current, _settled(first, current, left, tol)
        if probe and gain > _QUICK * previous:
            yield from _Accelerated(advance, probe(), current, tol).passes()
        previous = gain


def _lloyd(advance: Stepper, current: Step) -> Passes:
    while True:
        first, current = current, advance(current.after)
        # The same counts and the same fit mean that no row has changed its cluster.
        same = np.allclose(first.after.weights, current.after.weights, 1e-12, 0)
        yield current, same and abs(current.fit - first.fit) <= current.noise


class _Accelerated:
    """The passes of one accelerated run."""

    def __init__(self, advance: Stepper, probe: Block, current: Step, tol: float) -> None:
        self.advance, self.history, self.tol = advance, History(probe), tol
        self.longest, self.damping = _GROWTH, _MOST_DAMPING * _RELAX
        self._keep(current)

    def _keep(self, found: Step) -> None:
        self.current = found
        self.history.add(found)

    def _try(self, state: State) -> Step | None:
        try:
            return self.advance(state, like=self.current, width=0)
        except CollapseError:
            return None

    def passes(self) -> Passes:
        while True:
            first = self.current
            self._keep(self.advance(first.after))
            gain = abs(self.current.fit - first.fit)
            if not _steady(first.before, self.current.after):
                self.history = History(self.history.probe)  # Mending has changed the problem.
                self._keep(self.current)
                horizon = 1.0
            elif gain <= self.current.noise:
                horizon = 1.0
            else:
                horizon = self.history.horizon()
            length = min(horizon, self.longest)
            leaping = length >= _SHORTEST_LEAP and (gain > self.current.noise or not self.tol)
            if leaping:
                yield self.current, False
                yield from self._leap(length)
            if length >= self.longest:
                self.longest = max(self.longest * _GROWTH, 1.0)
            yield self.current, _settled(first, self.current, gain * horizon, self.tol)
            if leaping:
                yield from self._mix()

    def _leap(self, length: float) -> Passes:
        """A leap overshoots in the quick directions, so it is judged after one more step."""
        if (leapt := self._try(self.history.squared(length))) is not None:
            yield self.current, False
            landed = self._try(leapt.after)
            if landed is not None and landed.fit >= self.current.fit:
                self.history.add(leapt)
                self._keep(landed)
                return
        self.longest = length / _GROWTH**2

    def _mix(self) -> Passes:
        gain = inf
        while gain > max(self.tol, self.current.noise):
            found = self._try(self.history.mixed(self.damping))
            gain = -inf if found is None else found.fit - self.current.fit
            if found is not None and gain >= 0:
                self._keep(found)
            factor = _RELAX if gain >= 0 else _TIGHTEN
            self.damping = min(max(self.damping * factor, _LEAST_DAMPING), _MOST_DAMPING)
            yield self.current, False


@dataclass
class EM:
    """EM on one data set."""

    data: Data
    accelerate: bool
    #: Called after each step.
    tick: Callable[[], None]
    #: Whether each row goes wholly to its best component, as in Lloyd's iteration.
    hard: bool = False
    #: The part of a step over which a collapsing component's rows are spread; 0 makes it an error.
    width: float = 1.0
    #: A run also stops once `CRAWL` steps have together gained less than this per unit of weight.
    trifle: float = 0.0

    def _probe(self, count: int) -> Block:
        size = max(_PROBES_PER_COMPONENT * count, _FEWEST_PROBES)
        return self.data.once(size, lambda: evenly_drawn(self.data, size))

    def _mended(self, last: Step, state: State, exact: bool = False) -> State:
        sharing = Expectation(self.data, last.mixing)
        members = tuple(m.part.mended(m, sharing, None, self.width, exact) for m in state.members)
        return state if members == state.members else State(state.weights, members)

    def afresh(self, state: State) -> State:
        """The state with just the mending that it needs on these rows, whatever it had before."""
        return self._mended(step(self.data, state, self.hard), state.unblurred())

    def run(self, start: State | Step, most_steps: int, tol: float) -> Run:
        """Stop once less than `tol` per unit of weight is left to gain; with 0, never early.

        A step that was made on the same rows is carried on from.

        Raises:
            CollapseError: if a component has no estimate even when it is mended.
        """
        rest = run = self._iterate(start, most_steps, tol)
        while rest.steps and (state := self._mended(run.last, run.state)) is not run.state:
            rest = self._iterate(state, most_steps - run.steps, tol)
            run = rest._replace(steps=run.steps + rest.steps)
        return run

    def unmended(self, state: State, most_steps: int, tol: float) -> Run | None:
        """The run on the plain likelihood, unless a component collapses on it."""
        with suppress(CollapseError):
            run = replace(self, width=0)._iterate(state.unblurred(), most_steps, tol)
            if not run.steps or self._mended(run.last, run.state, exact=True) is run.state:
                return run
        return None

    def concluded(self, run: Run, most_steps: int, tol: float) -> Run:
        """After a mended run: on to a true maximum if one is near, or else with narrower cells."""
        if not run.state.blurred:
            return run
        rest = self.unmended(run.state, most_steps, tol)
        if rest is None or rest.converged < run.converged:
            for own in run.state.members:
                own.part.require_spread(self.data.origin)
            narrower = replace(self, width=NARROW)
            rest = narrower.run(narrower.afresh(run.state), most_steps, tol)
        return rest._replace(steps=min(run.steps + rest.steps, most_steps))

    def _iterate(self, start: State | Step, most_steps: int, tol: float) -> Run:
        advance = partial(step, self.data, hard=self.hard, width=self.width)
        run = Run(start if isinstance(start, Step) else advance(start), 0, False)
        if most_steps and tol and _is_fixed(run.last):
            return Run(run.last, 1, True)
        probe = partial(self._probe, len(run.state.weights)) if self.accelerate else None
        passes = _lloyd(advance, run.last) if self.hard else _passes(advance, run.last, tol, probe)
        fits = deque([-inf], CRAWL + 1)
        for steps, (best, converged) in enumerate(islice(passes, most_steps), 1):
            self.tick()
            fits.append(best.fit)
            converged = converged or abs(best.fit - fits[0]) < self.trifle
            run = Run(best, steps, converged)
            if converged:
                break
        return run
