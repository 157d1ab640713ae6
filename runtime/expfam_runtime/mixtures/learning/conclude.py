"""Turn the last step into a result: an accurate log likelihood, and a standard order."""

from dataclasses import replace

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.errors import NoMaximumError
from expfam_runtime.fitting.summary import summarize_source
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.climb import Climber, Run
from expfam_runtime.mixtures.learning.em.collapse import COLLAPSED, NARROW, CollapseError
from expfam_runtime.mixtures.learning.em.densities import Careful, Whitened
from expfam_runtime.mixtures.learning.em.expect import Sharing
from expfam_runtime.mixtures.learning.em.steps import ROUNDING, Step
from expfam_runtime.mixtures.learning.model import Model, State

_TOLERANCE = 1e-10
# If EM moves a limit member by less than this, the rows that it excludes had no more of its weight.
_STILL = 1e-13


def _nothing(*_: object) -> int:
    return 0


def _stays_at_limits(model: Model, last: Step) -> bool:
    """The quick routes put a limit member just inside, where it admits rows that it should not."""
    before, after = last.before.values, last.after.values
    inside = model.clipped(before, margin=True)
    return not any(
        ((inside[name] != before[name]) & (abs(after[name] - before[name]) > _STILL)).any()
        for name in model.closed
    )


def log_likelihood(data: Data, last: Step, hard: bool = False) -> float:
    """That of the state before the step, to ten digits; by another pass if its own is in doubt."""
    model, state, fit, size = data.model, last.before, last.fit, last.size + 1
    if hard:
        state = state._replace(weights=np.ones(len(state.weights)))
    if model.quadratic:  # The linear block is rounded before the location is taken from it.
        whitened = Whitened(model, state)
        size += float((abs(whitened.locations) * np.sqrt(whitened.diagonal)).sum(axis=1).max())
    sound = ROUNDING * size <= _TOLERANCE * abs(fit) and _stays_at_limits(model, last)
    if state.blur or ((model.estimated or not sound) and not isinstance(last.density, Careful)):
        fit = Sharing(Careful(model, state), hard=hard).gather(data, _nothing)[0]
    return fit * data.weight * data.unit


def final(climber: Climber, run: Run, most_steps: int, tol: float) -> Run:
    """For a mended run: the climb to a true maximum if one is near, or else with narrower cells.

    Raises:
        CollapseError: if the data as a whole lie in a plane.
    """
    data, model = climber.data, climber.data.model
    if run.state.blur is None:
        return run
    if (rest := climber.unmended(run.state, most_steps, tol)) and rest.converged >= run.converged:
        return rest._replace(steps=min(run.steps + rest.steps, most_steps))
    if 2 in model.definition.t.returns and not model.estimated:
        try:
            summarize_source(model.family, data.source, model.fixed).fit()
        except NoMaximumError:
            raise CollapseError(COLLAPSED) from None
    narrower = replace(climber, width=NARROW)
    rest = narrower.climb(narrower.afresh(run.state), most_steps, tol)
    return rest._replace(steps=min(run.steps + rest.steps, most_steps))


def in_order(model: Model, state: State) -> State:
    """The components by their rising mean; where that is equal or unknown, by that of t."""
    context = model.context(model.clipped(state.values, margin=True))
    count, keys = len(state.weights), list[Array]()
    for formula in (model.definition.mean, model.definition.source_to_expectation):
        if formula is not None:
            first = formula.within(FLOATS, context)[0]
            if np.ndim(first) > abs(formula.returns[0]):  # A constant has no axis of components.
                keys.extend(first.reshape(count, -1).T)
    return state.take(np.lexsort(keys[::-1]))
