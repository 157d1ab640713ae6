"""Turn the last step into a result: an accurate log likelihood, and a standard order."""

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.mixtures.learning.data import Data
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
    if (model.estimated or not sound) and not isinstance(last.density, Careful):
        fit = Sharing(Careful(model, state), hard=hard).gather(data, _nothing)[0]
    return fit * data.weight * data.unit


def in_order(model: Model, state: State) -> State:
    """The components by their rising mean; where that is equal or unknown, by that of t."""
    context = model.context(model.clipped(state.values, margin=True))
    count, keys = len(state.weights), list[Array]()
    for formula in (model.definition.mean, model.definition.source_to_expectation):
        if formula is not None:
            first = formula.within(FLOATS, context)[0]
            if np.ndim(first) > abs(formula.returns[0]):  # A constant has no axis of components.
                keys.extend(first.reshape(count, -1).T)
    order = np.lexsort(keys[::-1])
    values = {name: value[order] for name, value in state.values.items()}
    return State(state.weights[order], values, None if state.broad is None else state.broad[order])
