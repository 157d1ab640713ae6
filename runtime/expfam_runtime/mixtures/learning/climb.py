"""Repeat steps of EM from one state until the likelihood stops rising."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

from expfam_runtime.mixtures.learning import squarem
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.em.steps import CollapseError, Step, step
from expfam_runtime.mixtures.learning.model import State
from expfam_runtime.mixtures.learning.subsample import draw

# The rows on which steps are measured, for each component and at least.
_PROBES_PER_COMPONENT, _FEWEST_PROBES = 16, 256
# The longest leap allowed grows by this factor when it succeeds, and shrinks by it after a failure.
_GROWTH = 4.0
# A leap costs two steps, and saves less than that below this length.
_SHORTEST_LEAP = 1.2


class Run(NamedTuple):
    """Where a climb ended."""

    last: Step
    steps: int
    converged: bool

    @property
    def state(self) -> State:
        """The state reached, to which `last.fit` belongs."""
        return self.last.before


@dataclass
class Climber:
    """EM on one data set, for one number of components."""

    data: Data
    count: int
    accelerate: bool
    #: Called with the number of steps that have just been taken.
    tick: Callable[[int], None]

    @cached_property
    def _probe(self) -> Block:
        size = max(_PROBES_PER_COMPONENT * self.count, _FEWEST_PROBES)
        return Block(self.data.model, *draw(self.data, size, seed=0)[:2])

    def climb(self, state: State, most_steps: int, tol: float) -> Run:
        """Stop once less than `tol` per unit of weight is left to gain; with 0, never early.

        Raises:
            CollapseError: if a component has no estimate even when it is kept broad.
        """
        current, steps, longest, previous = step(self.data, state), 0, _GROWTH, inf
        while steps < most_steps:
            first, current, taken = current, step(self.data, current.after), 1
            gain = abs(current.fit - first.fit)
            # Gains fall geometrically, so those to come are about this many times the last.
            horizon = 1 / (1 - gain / previous) if gain < previous else inf
            previous = gain
            if self.accelerate and steps + 3 <= most_steps:
                horizon = squarem.ideal_length(self._probe, first, current)
                length = min(horizon, longest)
                if length >= _SHORTEST_LEAP:
                    landed, taken, previous = self._leap(first, current, length), 3, inf
                    if landed is None:
                        longest = length / _GROWTH**2
                    current = landed or current
                if length >= longest:
                    longest = max(longest * _GROWTH, 1.0)
            steps += taken
            self.tick(taken)
            if tol > 0 and first.before.broad is current.after.broad:
                progress = abs(current.fit - first.fit)
                if progress <= current.noise or max(progress, gain * horizon) < tol:
                    return Run(current, steps, True)
        return Run(current, steps, False)

    def _leap(self, first: Step, second: Step, length: float) -> Step | None:
        """Leap, and settle with one step; None unless that ends above the plain steps."""
        state = squarem.leap(self.data.model, first.before, second.before, second.after, length)
        try:
            landed = step(self.data, step(self.data, state, guard=False).after, guard=False)
        except CollapseError:
            return None
        return landed if landed.fit >= second.fit else None
