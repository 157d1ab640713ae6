"""A whole step of EM, by the quickest route that is accurate."""

from collections.abc import Iterator
from functools import partial
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.errors import ArgumentError
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.collapse import (
    COLLAPSED,
    CollapseError,
    mended,
    without_ties,
)
from expfam_runtime.mixtures.learning.em.densities import (
    Assigned,
    Careful,
    Density,
    Direct,
    Linear,
    Whitened,
    blurred,
    plain,
)
from expfam_runtime.mixtures.learning.em.expect import Collect, Sharing
from expfam_runtime.mixtures.learning.em.profile import Profile
from expfam_runtime.mixtures.learning.em.statistics import Scatter, Summaries, Sums
from expfam_runtime.mixtures.learning.model import NO_WEIGHT, Model, State, Values, chosen

# The error of a row's log density, per unit of the size of what cancels in it.
ROUNDING = 4 * FLOATS.unit
# Terms up to this size leave the shares, and the estimates from them, about nine digits.
_LARGEST_SIZE = 2e6
# Forming the products of d entries costs as much as whitening them for d/4 components; and
# beyond 32 entries, skipping negligible shares saves more than the symmetry of the products.
_ENTRIES_PER_COMPONENT, _MOST_ENTRIES = 4, 32

_TOO_FAR = "a row lies too far from every component to have a density above 0"


class Step(NamedTuple):
    """A state, its mean log likelihood, and the state to which EM moves from it."""

    before: State
    fit: float
    #: The size of what cancels in a row's log density.
    size: float
    density: Density
    after: State

    @property
    def noise(self) -> float:
        """A change in `fit` below this may be rounding."""
        return ROUNDING * (abs(self.fit) + self.size)


def _expands(model: Model, count: int) -> bool:
    """Whether a quadratic family's steps are quicker through the features."""
    assert model.quadratic is not None
    limit = min(_ENTRIES_PER_COMPONENT * count, _MOST_ENTRIES)
    return not model.quadratic.full or len(model.centre) <= limit


def routes(model: Model, state: State) -> Iterator[tuple[Density, Collect[Any] | None, bool]]:
    """Densities with their statistics, from the quickest, and whether each is the last resort."""
    if model.estimated:
        yield Direct(model, state), None, False
        yield Careful(model, state), None, True
    elif model.quadratic is None:
        yield Linear.canonical(model, state), Sums.collect, False
        yield Careful(model, state), Summaries.collect, True
    else:
        whitened = Whitened(model, state)
        if _expands(model, len(state.weights)):
            linear = whitened.expanded()
            if linear.size < _LARGEST_SIZE:
                yield linear, Sums.collect, False
        yield whitened, Scatter.collect, True


def _sizes(density: Density, statistics: object) -> Array | float:
    """The canonical form's terms are known only once the pass has found their typical features."""
    if density.size < inf or not (isinstance(density, Linear) and isinstance(statistics, Sums)):
        return density.size
    terms = abs(density.coefficients * statistics.totals).sum(axis=1)
    return np.asarray(terms / (statistics.counts + NO_WEIGHT))


class _Outcome(NamedTuple):
    fit: float
    size: float
    counts: Array
    values: Values
    failed: Mask | None


def _attempt(
    data: Data, sharing: Sharing, collect: Collect[Any] | None, state: State, last: bool
) -> _Outcome | None:
    """One route's result; None if a more careful route must be tried."""
    state = without_ties(data, sharing, state) if last else state
    if last and collect is not None and not data.model.quadratic:
        collect = partial(Summaries.collect, blur=state.blur)
    if collect is None:
        profile = Profile(data, sharing, state, careful=last)
        fit, size, counts = profile.fit, sharing.density.size, profile.counts
        if not isfinite(fit):
            return None
        values, failed, doubtful = profile.maximise()
    else:
        fit, statistics = sharing.gather(data, collect)
        sizes, counts = _sizes(plain(sharing.density), statistics), statistics.counts
        size = sizes if isinstance(sizes, float) else float(sizes.max())
        if not (isfinite(fit) and (last or size < _LARGEST_SIZE)):
            return None
        values, failed = statistics.maximise(data.model, state.blur)
        doubtful = failed
    if not last and doubtful is not None and _moving(doubtful, counts, state).any():
        return None
    return _Outcome(fit, size, counts, values, failed)


def _moving(members: Mask, counts: Array, state: State) -> Mask:
    """Those of some members that are neither empty nor held."""
    occupied: Mask = (members.T & (counts > 0)).T
    return occupied if state.blur is None else occupied & ~state.blur.held


def _by_best_route(
    data: Data, state: State, hard: bool, like: Density | None
) -> tuple[Sharing, _Outcome]:
    rule = state._replace(weights=np.ones(len(state.weights))) if hard else state
    for density, collect, last in routes(data.model, rule):
        if like is None or type(density) is type(plain(like)):
            sharing = Sharing(blurred(density, data.model, state), hard)
            if outcome := _attempt(data, sharing, collect, state, last):
                return sharing, outcome
            if like is not None:
                break
    raise CollapseError(_TOO_FAR)


def step(
    data: Data, state: State, hard: bool = False, like: Density | None = None, width: float = 1.0
) -> Step:
    """One step. With `hard`, each row goes wholly to its best component, whatever the weights.

    A mere guess comes with the density of the step that it hopes to beat, as `like`. It is worth
    no more careful route than that. `width` is that of `mended`; with 0, nothing is mended.

    Raises:
        CollapseError: if a component has no estimate, and may not or cannot be mended.
    """
    sharing, (fit, size, counts, values, failed) = _by_best_route(data, state, hard, like)
    if state.blur is not None:
        values = chosen(state.blur.held, state.values, values)
    if failed is not None:
        values = chosen(failed, state.values, values)  # an empty component stays where it is
    after = State(np.maximum(counts / data.weight, NO_WEIGHT), values, state.blur)
    if failed is not None and (collapsed := _moving(failed, counts, state)).any():
        if not width:
            raise CollapseError(COLLAPSED)
        after = mended(data, sharing, after, collapsed, width)
    return Step(state, fit, size, sharing.density, after)


def from_shares(data: Data, shares: Array, guesses: Values) -> State:
    """The M step for given (k, rows) shares. Estimated fixed parameters move from `guesses`.

    Raises:
        CollapseError: if a component has no estimate even when it is mended.
    """
    model, count = data.model, len(shares)
    assert data.whole.weights is not None
    weights = shares @ data.whole.weights / data.weight
    footprint = count + (3 * len(model.centre) if model.quadratic else model.width)
    sharing, state = Sharing(Assigned(shares, footprint)), State(weights, guesses)
    collects: list[Collect[Any] | None] = [Sums.collect, Summaries.collect]
    if model.estimated or model.quadratic:
        collects = [None, None] if model.estimated else [Scatter.collect]
    for turn, collect in enumerate(collects, 1):
        # A part of some counts often has no estimate, and a start is not worth proving that.
        if turn > 1 and model.discrete and model.definition.expectation_domain is None:
            raise CollapseError(COLLAPSED)
        if outcome := _attempt(data, sharing, collect, state, turn == len(collects)):
            state = mended(data, sharing, State(weights, outcome.values), outcome.failed)
            if outcome.failed is not None and model.failures(state.values) is not None:
                raise CollapseError(COLLAPSED)
            return state
    raise CollapseError(_TOO_FAR)


@np.errstate(all="ignore")
def e_step(data: Data, state: State) -> tuple[float, Sums | Scatter]:
    """The log likelihood, and statistics in plain floats that merge with those of other data.

    They count weight in multiples of `data.unit`, so that it adds up to `data.weight`.
    """
    model = data.model
    if model.estimated:
        raise ArgumentError(
            f"{model.family.__name__} needs a value for {', '.join(model.estimated)}"
        )
    statistics: Sums | Scatter
    if model.quadratic:
        fit, statistics = Sharing(Whitened(model, state)).gather(data, Scatter.collect)
    else:
        density = Linear.canonical(model, state)
        fit, statistics = Sharing(density).gather(data, Sums.collect)
        if not np.max(_sizes(density, statistics)) < _LARGEST_SIZE:
            fit, statistics = Sharing(Careful(model, state)).gather(data, Sums.collect)
    if not isfinite(fit):
        raise CollapseError(_TOO_FAR)
    return fit * data.weight * data.unit, statistics


@np.errstate(all="ignore")
def m_step(model: Model, statistics: Sums | Scatter, state: State) -> State:
    """The best state for these statistics. A component that has no estimate stays as it was."""
    values, failed = statistics.maximise(model)
    weights = np.maximum(statistics.counts / statistics.counts.sum(), NO_WEIGHT)
    return State(weights, values if failed is None else chosen(failed, state.values, values))
