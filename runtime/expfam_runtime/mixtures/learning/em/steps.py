"""A whole step of EM, by the quickest route that is accurate, with the guard against collapse.

A component has collapsed when the rows that it holds give no estimate, or one narrower than float64
can tell from a point. It is then made broad, by fitting it half to its own rows and half to all the
data, and from there on only its weight moves. That bounds the likelihood with no absolute scale,
and adds nothing to any other component.
"""

from collections.abc import Iterator
from functools import partial
from math import inf, isfinite, prod
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.fitting.fit import fit as fit_one
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.densities import (
    Assigned,
    Careful,
    Density,
    Direct,
    Linear,
    Whitened,
)
from expfam_runtime.mixtures.learning.em.expect import Collect, Sharing, shares_of
from expfam_runtime.mixtures.learning.em.profile import Profile
from expfam_runtime.mixtures.learning.em.statistics import Scatter, Summaries, Sums
from expfam_runtime.mixtures.learning.em.ties import Ties
from expfam_runtime.mixtures.learning.model import NO_WEIGHT, Model, State, Values, chosen
from expfam_runtime.mixtures.learning.subsample import sample_of

# The error of a row's log density, per unit of the size of what cancels in it.
ROUNDING = 4 * FLOATS.unit
# Terms up to this size leave the shares, and the estimates from them, about nine digits.
_LARGEST_SIZE = 2e6
# Forming the products of d entries costs as much as whitening them for d/4 components; and
# beyond 32 entries, skipping negligible shares saves more than the symmetry of the products.
_ENTRIES_PER_COMPONENT, _MOST_ENTRIES = 4, 32
# A broad member need not be precise, so it may come from a sample of this many rows.
ROWS_TO_BROADEN = 1 << 15

_COLLAPSED = "a component collapses onto a point, onto tied values or into a plane"
_TOO_FAR = "a row lies too far from every component to have a density above 0"


class CollapseError(InputError):
    """A component has no estimate."""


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
        yield Careful(model, state), partial(Summaries.collect, held=state.broad), True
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


def _on_one_point(data: Data, sharing: Sharing, suspects: Mask) -> Mask | None:
    """The suspects, if all have plainly collapsed. That spares a solver a long search in vain."""
    model = data.model
    solved = not model.definition.closed_dual and model.component_size > prod(model.columns)
    if not (solved and suspects.any()) or model.discrete:
        return None
    return suspects if sharing.gather(data, Ties.collect)[1].alone[suspects].all() else None


def _attempt(
    data: Data, sharing: Sharing, collect: Collect[Any] | None, state: State, last: bool
) -> _Outcome | None:
    """One route's result; None if a more careful route must be tried."""
    if collect is None:
        profile = Profile(data, sharing, state.values, careful=last)
        fit, size, counts = profile.fit, sharing.density.size, profile.counts
        if not isfinite(fit):
            return None
        values, failed, doubtful = profile.maximise()
    else:
        fit, statistics = sharing.gather(data, collect)
        sizes, counts, held = _sizes(sharing.density, statistics), statistics.counts, state.broad
        size = sizes if isinstance(sizes, float) else float(sizes.max())
        if not isfinite(fit):
            return None
        if not (last or size < _LARGEST_SIZE):
            if (held := _on_one_point(data, sharing, ~np.less(sizes, _LARGEST_SIZE))) is None:
                return None
            held = held if state.broad is None else held | state.broad
        values, failed = statistics.maximise(data.model, held)
        doubtful = failed if failed is None or held is None else failed & ~held
        if not last and doubtful is not None and _on_one_point(data, sharing, doubtful) is not None:
            doubtful = None
    if doubtful is not None and not last:
        moving = counts > 0 if state.broad is None else (counts > 0) & ~state.broad
        if (doubtful & moving).any():
            return None
    return _Outcome(fit, size, counts, values, failed)


def _by_best_route(
    data: Data, state: State, extra: Array | None, hard: bool, like: Density | None = None
) -> tuple[Density, _Outcome]:
    rule = state._replace(weights=np.ones(len(state.weights))) if hard else state
    for density, collect, last in routes(data.model, rule):
        if like is None or type(density) is type(like):
            if outcome := _attempt(data, Sharing(density, extra, hard), collect, state, last):
                return density, outcome
            if like is not None:
                break
    raise CollapseError(_TOO_FAR)


def step(data: Data, state: State, hard: bool = False, like: Density | None = None) -> Step:
    """One step. With `hard`, each row goes wholly to its best component, whatever the weights.

    A mere guess comes with the density of the step that it hopes to beat, as `like`. It is worth
    no more careful route than that, and no help from the guard.

    Raises:
        CollapseError: if a guess fails, or a component cannot even be made broad.
    """
    density, (fit, size, counts, values, failed) = _by_best_route(data, state, None, hard, like)
    weights, broad = np.maximum(counts / data.weight, NO_WEIGHT), state.broad
    if broad is not None:
        values = chosen(broad, state.values, values)
    if failed is not None:
        values = chosen(failed, state.values, values)  # an empty component stays where it is
        collapsed = failed & (counts > 0) & (True if broad is None else ~broad)
        if collapsed.any():
            if like is not None:
                raise CollapseError(_COLLAPSED)
            values = chosen(
                collapsed, _broadened(data, state, np.where(collapsed, weights, 0.0), hard), values
            )
            broad = collapsed if broad is None else broad | collapsed
    return Step(state, fit, size, density, State(weights, values, broad))


def made_broad(data: Data, state: State, collapsed: Mask) -> State:
    """The state with these components broad, although they have an estimate.

    Raises:
        CollapseError: if one cannot be made broad.
    """
    values = _broadened(data, state, np.where(collapsed, state.weights, 0.0), hard=False)
    broad = collapsed if state.broad is None else state.broad | collapsed
    return State(state.weights, chosen(collapsed, values, state.values), broad)


def _broadened(data: Data, state: State, extra: Array, hard: bool) -> Values:
    """The members that fit their own rows together with an extra share of every row."""
    model = data.model
    if not model.estimated:
        outcome = _by_best_route(data, state._replace(broad=extra == 0), extra, hard)[1]
        if outcome.failed is not None and extra[outcome.failed].any():
            raise CollapseError(_COLLAPSED)
        return outcome.values
    # An estimated parameter has run far out on the way, and one step would not bring it back.
    rows = sample_of(data, ROWS_TO_BROADEN, seed=0).data
    shares = shares_of(Careful(model, state), rows.whole)[0] + extra[:, None]
    values = {name: value.copy() for name, value in state.values.items()}
    for j in np.flatnonzero(extra):
        try:
            member = fit_one(
                model.family, rows.whole.x, shares[j] * rows.whole.weights, model.fixed
            )
        except ValueError:
            raise CollapseError(_COLLAPSED) from None
        for name, value in values.items():
            value[j] = member.parameters[name]
    return values


def from_shares(data: Data, shares: Array, guesses: Values) -> State:
    """The M step for given (k, rows) shares. Estimated fixed parameters move from `guesses`.

    Raises:
        CollapseError: if a component has no estimate even when it is made broad for this step.
    """
    model, count, broad = data.model, len(shares), None
    assert data.whole.weights is not None
    weights = shares @ data.whole.weights / data.weight
    density = Assigned(shares, count + (3 * len(model.centre) if model.quadratic else model.width))
    collects: list[Collect[Any] | None] = [Sums.collect, Summaries.collect]
    if model.estimated or model.quadratic:
        collects = [None, None] if model.estimated else [Scatter.collect]
    state = State(weights, guesses)
    while True:
        sharing = Sharing(density, None if broad is None else broad * weights)
        for turn, collect in enumerate(collects, 1):
            if outcome := _attempt(data, sharing, collect, state, turn == len(collects)):
                break
        if outcome is None:
            raise CollapseError(_TOO_FAR)
        if outcome.failed is None:
            return State(weights, outcome.values)
        if broad is not None:
            raise CollapseError(_COLLAPSED)
        broad = outcome.failed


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
