"""Guess the fixed point of EM from its last few steps, by SQUAREM or by Anderson's method.

Both need the size of a step. Here that is the change in the joint log densities of a few rows,
weighted by their shares: the Fisher metric of the complete data, in which EM's Jacobian is
symmetric and no unit of the data matters.
"""

from collections import deque
from math import inf, sqrt

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.domains import Simplex, Sphere
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.learning.data import Block
from expfam_runtime.mixtures.learning.em.charts import Chart
from expfam_runtime.mixtures.learning.em.densities import Careful, Density, blurred, plain
from expfam_runtime.mixtures.learning.em.steps import Step, routes
from expfam_runtime.mixtures.learning.model import NO_WEIGHT, Model, State, chosen, entries_of

# The steps that Anderson's method combines. Older ones come from where the Jacobian was another.
_MEMORY = 10


def _chart(model: Model, name: str) -> Chart:
    # In a logarithm, a leap towards a closed end would go so near that EM could not return.
    linear = name in model.closed and not model.estimated
    return Chart() if linear else Chart.of(model.definition.domains[name])


class Trace:
    """A step as two vectors: where it ends, and what it changes."""

    def __init__(self, history: "History", step: Step) -> None:
        self.history, self.step = history, step
        #: The density of the step that starts where this one ends, if there has been one.
        self.next: Density | None = None

    @lazy
    def end(self) -> Array:
        """The coordinates of the state after the step."""
        return self.history.coordinates(self.step.after)

    @lazy
    def change(self) -> Array:
        """The step, in coordinates in which the metric is the plain one."""
        probe, before, after = self.history.probe, self.step.density, self.next
        model, state = probe.model, self.step.after
        if isinstance(plain(before), Careful) and not (after and isinstance(plain(after), Careful)):
            after = blurred(Careful(model, state), model, state)
        elif after is None or after.complete != before.complete:
            after = blurred(next(routes(model, state))[0], model, state)
        joint = before.joint(probe)
        shares = np.exp(joint - joint.max(axis=0))
        shares *= probe.weights / shares.sum(axis=0)
        change: Array = ((after.joint(probe) - joint) * np.sqrt(shares)).ravel()
        return change if change @ change < inf else np.where(abs(change) < 1e100, change, 0.0)


class History:
    """The last steps of one climb."""

    def __init__(self, probe: Block) -> None:
        self.probe, self.traces = probe, deque[Trace](maxlen=_MEMORY)
        self.charts = {name: _chart(probe.model, name) for name in probe.model.domains}

    def add(self, step: Step) -> None:
        """Remember a step."""
        if self.traces and self.traces[-1].step.after is step.before:
            self.traces[-1].next = step.density
        self.traces.append(Trace(self, step))

    def coordinates(self, state: State) -> Array:
        """A state as one vector."""
        places = [chart.place(state.values[name]).ravel() for name, chart in self.charts.items()]
        return np.concatenate([np.log(state.weights), *places])

    def _state(self, point: Array) -> State:
        """The state at some coordinates. What would cross a closed end goes halfway to it."""
        model, last = self.probe.model, self.traces[-1].step.after
        start, values = len(last.weights), {}
        weights = np.exp(point[:start] - point[:start].max())
        for name, chart in self.charts.items():
            old, domain = last.values[name], model.definition.domains[name]
            value = chart.value(point[start : start + old.size].reshape(old.shape))
            start += old.size
            if name in model.closed and (entries := entries_of(domain)):
                lower, upper = entries.bounds(model.context(last.values))
                value = np.where(value > lower, value, (old + lower) / 2)
                value = np.where(value < upper, value, (old + upper) / 2)
            if isinstance(domain, Simplex):
                value *= old.sum(axis=-1, keepdims=True) / value.sum(axis=-1, keepdims=True)
            elif isinstance(domain, Sphere):
                value /= np.linalg.norm(value, axis=-1, keepdims=True)
            values[name] = value
        if (failed := model.failures(values)) is not None:
            values = chosen(failed, last.values, values)
        return State(np.fmax(weights / weights.sum(), NO_WEIGHT), values, last.blur)

    def horizon(self) -> float:
        """About 1 / (1 - EM's rate of convergence), from the last two steps, which must adjoin."""
        first, second = self.traces[-2].change, self.traces[-1].change
        bend = float((second - first) @ (second - first))
        return max(sqrt(float(first @ first) / bend), 1.0) if bend > 0 else 1.0

    def squared(self, length: float) -> State:
        """SQUAREM's leap (Varadhan and Roland, 2008) along the last two steps."""
        first, second = self.traces[-2], self.traces[-1]
        start = self.coordinates(first.step.before)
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
