"""Extrapolate two steps of EM by SQUAREM (Varadhan and Roland, 2008).

The length of the leap is |r| / |v|, for the first and second differences r and v of three states.
Here they are measured by the change in the joint log densities of a few rows. That is the Fisher
metric of the complete data, in which EM's Jacobian is symmetric and no unit of the data matters.
"""

from math import inf, sqrt

import numpy as np

from expfam_runtime.domains import Simplex, Sphere
from expfam_runtime.mixtures.learning.charts import Chart
from expfam_runtime.mixtures.learning.data import Block
from expfam_runtime.mixtures.learning.em.densities import Careful
from expfam_runtime.mixtures.learning.em.steps import Step, routes
from expfam_runtime.mixtures.learning.model import NO_WEIGHT, Model, State, chosen, entries_of
from expfam_runtime.numerics import Array


def ideal_length(probe: Block, first: Step, second: Step) -> float:
    """About 1 / (1 - EM's rate of convergence); 1 if the steps cannot be compared."""
    model, complete = probe.model, second.density.complete
    if first.density.complete != complete or first.before.broad is not second.after.broad:
        return 1.0
    if isinstance(second.density, Careful):
        third = Careful(model, second.after).joint(probe)
    else:
        third = next(routes(model, second.after))[0].joint(probe)
    middle = second.density.joint(probe)
    r = middle - first.density.joint(probe)
    v = third - middle - r
    shares = np.exp(middle - middle.max(axis=0))
    shares *= probe.weights / shares.sum(axis=0)
    if not abs(v.sum()) < inf:
        known = np.isfinite(v)
        r, v, shares = r[known], v[known], shares[known]
    bend = float(np.vdot(shares * v, v))
    return max(sqrt(float(np.vdot(shares * r, r)) / bend), 1.0) if 0 < bend < inf else 1.0


def _extrapolated(chart: Chart, a: Array, b: Array, c: Array, length: float) -> Array:
    a, b, c = chart.place(a), chart.place(b), chart.place(c)
    r = b - a
    return chart.value(a + 2 * length * r + length**2 * (c - b - r))


def leap(model: Model, a: State, b: State, c: State, length: float) -> State:
    """The extrapolated state. What would leave its domain stays as it is in `c`."""
    weights = _extrapolated(Chart(0.0), a.weights, b.weights, c.weights, length)
    weights = np.where(weights < inf, weights, c.weights)
    values = {}
    for name, domain in model.domains.items():
        # In a logarithm, a leap towards a closed end would go so near that EM could not return.
        chart = Chart() if name in model.closed and not model.estimated else Chart.of(domain)
        last = c.values[name]
        value = _extrapolated(chart, a.values[name], b.values[name], last, length)
        if name in model.closed and (entries := entries_of(domain)):
            lower, upper = entries.bounds(model.context(c.values))
            value = np.where((value > lower) & (value < upper), value, last)
        if isinstance(domain, Simplex):
            value *= last.sum(axis=-1, keepdims=True) / value.sum(axis=-1, keepdims=True)
        elif isinstance(domain, Sphere):
            value /= np.linalg.norm(value, axis=-1, keepdims=True)
        values[name] = value
    if (failed := model.failures(values)) is not None:
        values = chosen(failed, c.values, values)
    return State(np.maximum(weights / weights.sum(), NO_WEIGHT), values, c.broad)
