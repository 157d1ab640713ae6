"""Guess the fixed point of EM from its last few steps, by SQUAREM or by Anderson's method.

Both need the size of a step. Here that is the change in the joint log densities of a few rows,
weighted by their shares: the Fisher metric of the complete data, in which EM's Jacobian is
symmetric and no unit of the data matters.
"""

from collections import deque
from math import inf, sqrt

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.learning.data import Block
from expfam_runtime.mixtures.learning.em.expect import shares_of
from expfam_runtime.mixtures.learning.em.steps import Step, mixing_of
from expfam_runtime.mixtures.learning.parts import NO_WEIGHT, State

# The steps that Anderson's method combines. Older ones come from where the Jacobian was another.
_MEMORY = 10


def _coordinates(state: State) -> list[Array]:
    return [np.log(state.weights), *(own.part.coordinates(own) for own in state.members)]


class _Trace:
    """A step as two vectors: where it ends, and what it changes."""

    def __init__(self, probe: Block, step: Step) -> None:
        self.probe, self.step = probe, step

    @lazy
    def pieces(self) -> list[Array]:
        return _coordinates(self.step.after)

    @lazy
    def end(self) -> Array:
        return np.concatenate(self.pieces)

    def _joint(self, state: State) -> Array:
        """On the probe. Most steps start where another ended, so it is kept with the state."""
        key = (self.probe, state.weights.tobytes(), *state.members[1:], *self.step.levels)
        return state.members[0].once(
            key, lambda: mixing_of(state, self.step.levels).joint(self.probe)
        )

    @lazy
    def change(self) -> Array:
        """The step, in coordinates in which the metric is the plain one."""
        probe, step = self.probe, self.step
        before, after = (self._joint(state) for state in (step.before, step.after))
        change: Array = ((after - before) * np.sqrt(shares_of(before, probe.weights)[0])).ravel()
        return change if change @ change < inf else np.where(abs(change) < 1e100, change, 0.0)


class History:
    """The last steps of one run, measured on the rows of `probe`."""

    def __init__(self, probe: Block) -> None:
        self.probe, self.traces = probe, deque[_Trace](maxlen=_MEMORY)

    def add(self, step: Step) -> None:
        """Remember a step."""
        self.traces.append(_Trace(self.probe, step))

    def _state(self, point: Array) -> State:
        last, members = self.traces[-1], []
        start = len(last.step.after.weights)
        weights = np.exp(point[:start] - point[:start].max())
        for near, piece in zip(last.step.after.members, last.pieces[1:], strict=True):
            members.append(near.part.at(point[start : start + len(piece)], near))
            start += len(piece)
        return State(np.fmax(weights / weights.sum(), NO_WEIGHT), tuple(members))

    def horizon(self) -> float:
        """About 1 / (1 - EM's rate of convergence), from the last two steps, which must adjoin."""
        first, second = self.traces[-2].change, self.traces[-1].change
        bend = float((second - first) @ (second - first))
        return max(sqrt(float(first @ first) / bend), 1.0) if bend > 0 else 1.0

    def squared(self, length: float) -> State:
        """SQUAREM's leap (Varadhan and Roland, 2008) along the last two steps."""
        first, second = self.traces[-2], self.traces[-1]
        start = np.concatenate(_coordinates(first.step.before))
        r = first.end - start
        return self._state(start + 2 * length * r + length**2 * (second.end - first.end - r))

    def mixed(self, damping: float) -> State:
        """Anderson's (1965): the blend of the steps' ends whose blend of changes is least."""
        changes = np.array([trace.change for trace in self.traces])
        ends = np.array([trace.end for trace in self.traces])
        gaps = changes[1:] - changes[:-1]
        gram = gaps @ gaps.T
        gram.flat[:: len(gram) + 1] = gram.diagonal() * (1 + damping) + 1e-300
        blend = np.linalg.solve(gram, gaps @ changes[-1])
        return self._state(ends[-1] - blend @ (ends[1:] - ends[:-1]))
