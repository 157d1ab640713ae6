"""Many starts as one batch of components, of which the worse half is dropped every few steps.

On a sample, a step's time goes mostly on calls, so forty starts take little longer than one. Only
the shares tie the components of a start together, so the parts need not know of the race.
"""

from copy import copy
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.expect import Expectation, Mixing, shares_of
from expfam_runtime.mixtures.learning.em.steps import from_shares, mixing_of
from expfam_runtime.mixtures.learning.parts import NO_WEIGHT, Members, Problem, State, Update
from expfam_runtime.mixtures.learning.search.candidates import discounts

# The steps after which the starts are compared; and the fewest that go on, besides the one to beat.
# Longer races found no more optima on a bank of hard mixtures.
_CUTS, _FEWEST = (7, 14, 24), 3
#: So each start takes about this many steps.
STEPS_PER_START = 14
# Two mixtures whose KL divergence over all the rows is below this are on their way to one optimum.
_ALIKE = 0.1
# A start may yet gain this many times what it gained since the last cut, and this log likelihood.
_HOPE, REACH = 3.0, 1.0


class Runner(NamedTuple):
    """The number of a start, where it got to, and its mean log likelihood less a shared term."""

    number: int
    state: State
    score: float
    #: Whether it left the race because a component had no estimate by the quickest route.
    collapsing: bool = False


def _alike(logs: Array, data: Data) -> Mask:
    """Which pairs of mixtures give the rows nearly the same log densities."""
    gaps = np.nan_to_num(logs - logs[0]).clip(-1e3, 1e3)
    products = (gaps * data.whole.weights) @ gaps.T
    squares = products.diagonal()
    return np.asarray((squares + squares[:, None] - 2 * products) * data.tallies.sum() < 2 * _ALIKE)


def _judged(sample: Problem, joint: Array) -> tuple[Array, Array]:
    """For (k, starts, rows) joint log densities: each start's score, and its log densities."""
    assert sample.data.whole.weights is not None
    shares, logs = shares_of(joint)
    scores = logs @ sample.data.whole.weights - discounts(sample, shares, logs)
    return np.where(np.isnan(scores), -np.inf, scores), logs


def _advanced(data: Data, state: State, mixing: Mixing) -> tuple[State, Mask]:
    """A step by the quickest routes, and the components for which those will not do."""
    sharing = Expectation(data, mixing)
    members, failed, (_, weights, sums) = [], np.zeros(sharing.count, bool), sharing.totals()
    for own, route, total in zip(state.members, mixing.routes, sums, strict=True):
        update = Update(own.values) if total is None else route.maximise(total, own, sharing)
        members.append(Members(own.part, update.values, own.blur))
        for mask in (update.collapsed, update.doubted):
            if mask is not None:
                failed |= mask.reshape(len(failed), -1).any(axis=1)
    return State(np.maximum(weights, NO_WEIGHT), tuple(members)), failed | np.isnan(weights)


def _ahead(mixing: Mixing, earlier: Mixing, kept: Any, momentum: float) -> Mixing:
    """Nesterov's momentum, in the coefficients of the log densities: these need be no member's."""

    def moved(now: Array, before: Array) -> Array:
        return np.asarray(now + momentum * (now - before[kept]))

    ahead = copy(mixing)
    ahead.log_weights = moved(mixing.log_weights, earlier.log_weights)
    ahead.routes = [*map(copy, mixing.routes)]
    for route, before in zip(ahead.routes, earlier.routes, strict=True):
        if route.coefficients is not None and before.coefficients is not None:
            route.coefficients = moved(route.coefficients, before.coefficients)
    return ahead


def race(sample: Problem, starts: Array, trifle: float) -> list[Runner]:
    """From (starts, k, rows) shares: the last runners, and any that began to collapse.

    Start 0 is the one to beat, by more than a `trifle`. It is never dropped.

    Raises:
        CollapseError: if the starts have no members.
    """
    data, (_, count, size) = sample.data, starts.shape
    state = from_shares(sample, starts.swapaxes(0, 1).reshape(-1, size))
    numbers, fallen, before = np.arange(len(starts)), list[Runner](), np.zeros(len(starts))
    earlier: Any = None  # The last step's mixing, and its components that are `kept`
    kept: Any = None

    def places(which: Any) -> Any:
        return np.arange(count * len(numbers)).reshape(count, -1)[:, which].ravel()

    def judged(which: Any) -> tuple[Array, Array]:
        some = mixing_of(state.take(places(which)), [0] * len(sample.parts))
        return _judged(sample, some.joint(data.whole).reshape(count, -1, size))

    for turn in range(1, _CUTS[-1] + 1):
        going = np.ones(len(numbers), bool)
        if turn in _CUTS:
            scores, logs = judged(going)
            hopes = scores + _HOPE * abs(scores - before[numbers]) + REACH / data.tallies.sum()
            hopeful = (hopes > (scores + trifle * (numbers == 0)).max()) | (numbers == 0)
            order = np.where(numbers == 0, -np.inf, -scores).argsort(kind="stable")
            order = order[hopeful[order] & ~np.tril(_alike(logs[order], data), -1).any(axis=1)]
            order = order[: max(len(numbers) // 2, _FEWEST + 1)]
            if turn == _CUTS[-1] or len(order) <= 1:
                return fallen + [
                    Runner(numbers[i], state.take(places(i)), scores[i]) for i in order
                ]
            going, before[numbers] = np.isin(numbers, numbers[order]), scores
        mixing = mixing_of(state, [0] * len(sample.parts))
        mixing.mixtures = len(numbers)
        ahead = _ahead(mixing, earlier, kept, (turn - 2) / (turn + 1)) if turn > 2 else mixing
        after, failed = _advanced(data, state, ahead)
        if len(lost := np.flatnonzero(failed.reshape(count, -1).any(axis=0) & going)):
            for i, score in zip(lost, judged(lost)[0], strict=True):
                fallen.append(Runner(numbers[i], state.take(places(i)), score, True))
            going[lost] = False
        if not going.any():
            break
        state, earlier, kept = after, mixing, slice(None)
        if not going.all():
            state, numbers = after.take(kept := places(going)), numbers[going]
    return fallen
