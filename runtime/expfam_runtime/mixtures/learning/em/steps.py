"""A whole step of EM, by the quickest routes that are accurate."""

from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.expect import Assignment, Expectation, Mixing
from expfam_runtime.mixtures.learning.parts import (
    COLLAPSED,
    NO_WEIGHT,
    CollapseError,
    Members,
    Problem,
    State,
    Update,
)

# The error of a row's log density, per unit of the size of what cancels in it.
_ROUNDING = 4 * FLOATS.unit
_TEN_DIGITS = 1e-10
_TOO_FAR = "a row lies too far from every component to have a density above 0"


class Step(NamedTuple):
    """A state, its mean log likelihood, and the state to which EM moves from it."""

    before: State
    fit: float
    #: For each part, the size of what cancels in a row's log density, and the level of its route.
    sizes: list[float]
    levels: list[int]
    mixing: Mixing
    after: State

    @property
    def noise(self) -> float:
        """A change in `fit` below this may be rounding."""
        return _ROUNDING * (abs(self.fit) + sum(self.sizes))


def mixing_of(state: State, levels: list[int], hard: bool = False) -> Mixing:
    """The state on the routes of these levels."""
    routes: list[Any] = list(map(Members.route, state.members, levels))
    if None in routes:
        raise CollapseError(_TOO_FAR)
    return Mixing([own.part for own in state.members], routes, state.weights, hard)


def exact_mixing(state: State, hard: bool = False) -> Mixing:
    """The state with its whole log densities."""
    routes = [own.part.exact(own) for own in state.members]
    return Mixing([own.part for own in state.members], routes, state.weights, hard)


def step(
    data: Data, state: State, hard: bool = False, like: Step | None = None, width: float = 1.0
) -> Step:
    """One step. With `hard`, each row goes wholly to its best component, whatever the weights.

    A mere guess comes with the step that it hopes to beat, as `like`, and is worth no more careful
    routes than that had. `width` is that of `Part.mended`; with 0, nothing is mended.

    Raises:
        CollapseError: if a component has no estimate, and may not or cannot be mended.
    """
    levels = like.levels if like else [0] * len(state.members)
    while True:
        mixing = mixing_of(state, levels, hard)
        sharing = Expectation(data, mixing)
        fit, weights, sums = sharing.totals()
        updates = [
            Update(own.values) if total is None else route.maximise(total, own, sharing)
            for route, total, own in zip(mixing.routes, sums, state.members, strict=True)
            if isfinite(fit)
        ]
        doubted = [update.doubted is not None for update in updates]
        if updates and not any(doubted):
            break
        doubted = doubted or [
            own.route(level + 1) is not None
            for own, level in zip(state.members, levels, strict=True)
        ]
        if like or not any(doubted):
            raise CollapseError(_TOO_FAR)
        levels = [level + doubt for level, doubt in zip(levels, doubted, strict=True)]
    moved = []
    for own, (values, collapsed, _, _) in zip(state.members, updates, strict=True):
        new = Members(own.part, values, own.blur)
        if collapsed is not None:
            if not width:
                raise CollapseError(COLLAPSED)
            new = own.part.mended(new, sharing, collapsed, width, False)
        moved.append(new)
    after = State(np.maximum(weights, NO_WEIGHT), tuple(moved))
    return Step(state, fit, [update.size for update in updates], levels, mixing, after)


def from_shares(sample: Problem, shares: Array) -> State:
    """The state that fits (k, rows) shares of a sample."""
    sharing = Assignment(sample.data, shares)
    weights = np.maximum(sharing.shares.sum(axis=1), NO_WEIGHT)
    return State(weights, tuple(part.start(sharing) for part in sample.parts))


def log_likelihood(data: Data, last: Step) -> float:
    """That of the state before the step, to ten digits; by another pass if its own is in doubt."""
    state, total = last.before, last.fit * data.weight
    triples = zip(state.members, last.after.members, last.sizes, strict=True)
    size = 1 + sum(own.part.rounding(own, after, size) for own, after, size in triples)
    if state.blurred or not _ROUNDING * size <= _TEN_DIGITS * abs(last.fit):
        total = Expectation(
            data, exact_mixing(state.unblurred(), last.mixing.hard)
        ).log_likelihood()
    return total * data.unit
