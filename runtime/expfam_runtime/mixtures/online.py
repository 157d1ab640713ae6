"""Online EM (Cappé and Moulines, 2009): a mixture from one pass over a stream."""

from copy import copy
from math import prod
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.sources import read_rows
from expfam_runtime.mixtures.learning import options
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.statistics import Scatter, Sums
from expfam_runtime.mixtures.learning.em.steps import e_step, m_step
from expfam_runtime.mixtures.learning.fit import fit_mixture
from expfam_runtime.mixtures.learning.model import Model, State
from expfam_runtime.mixtures.learning.survey import prepare
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.numerics import Array
from expfam_runtime.parameters import checked_fixed

# Steps shrink like t**-_DECAY. Any power in (1/2, 1] converges, and with averaging one near 1/2
# forgets the start soonest.
_DECAY = 0.6
# EM is slow where components overlap, so steps stay at full length for longer if a batch can bear
# it: by a factor of 1 for each _ROWS_PER_PARAMETER in the lightest component, up to _MOST_BOOST.
_ROWS_PER_PARAMETER, _MOST_BOOST = 5, 30
# A start on this many rows is within a few percent even along the directions in which EM crawls.
_WARMUP_ROWS, _WARMUP_NUMBERS = 50_000, 1 << 23
# However small the batches, the statistics remember this many numbers for each parameter.
_MEMORY_PER_PARAMETER = 15
# Terms of this size leave an estimate four digits, which is beyond most streams' sampling error.
_LARGEST_TERM = 1e11


_Statistics: TypeAlias = Sums | Scatter


class _Progress(NamedTuple):
    """All that is kept of the batches so far. The statistics are per unit of weight."""

    model: Model
    state: State
    #: None before the first batch.
    recent: _Statistics | None
    averaged: _Statistics | None
    #: The first batch shared equally, for a family that has limit members.
    pooled: _Statistics | None
    least_memory: int
    weight: float = 0.0
    rows: int = 0


class OnlineMixture:
    """A mixture that is fitted as rows arrive, in constant memory. It can be pickled.

    The first rows are kept until there are `warmup` of them, and `fit_mixture` makes a start from
    those, so they must show every component: shuffle rows that are sorted. After that each batch
    makes one step, however the rows are handed in.

    Args:
        family: the class of the components.
        n_components: their number, or several to choose from by BIC on the first rows.
        init: a mixture to start from, in place of that fit.
        warmup: the rows for that fit; by default 50,000, or as many as fill 64 MiB.
        batch_size: the rows in one step.
        step_size: a constant in (0, 1], which follows a changing stream by forgetting all but the
            last 1 / step_size batches or so. By default steps shrink, and are averaged.
        rng: the seed of the first fit.
        **fixed: all the family's fixed parameters.
    """

    def __init__(
        self,
        family: type[Family],
        n_components: int | range | None = None,
        *,
        init: Mixture | None = None,
        warmup: int | None = None,
        batch_size: int = 1000,
        step_size: float | None = None,
        rng: int | np.random.Generator | None = 0,
        **fixed: ArrayLike,
    ) -> None:
        if not (isinstance(family, type) and issubclass(family, Family)):
            raise ArgumentError(f"family must be a family's class, not {family!r}")
        if init is not None:
            if not isinstance(init, Mixture) or type(init.components) is not family:
                raise ArgumentError(
                    f"init must be a Mixture of members of the family, not {init!r}"
                )
            fixed |= options.inherited(init, family.definition.fixed.keys() - fixed.keys())
        if step_size is not None and not 0 < step_size <= 1:
            raise InputError(f"step_size must be above 0 and at most 1, not {step_size!r}")
        self._family, self._init, self._step_size = family, init, step_size
        self._counts = options.component_counts(n_components, init)
        self._batch_size = options.whole_number("batch_size", batch_size, 1)
        self._warmup = None if warmup is None else options.whole_number("warmup", warmup, 1)
        self._fixed: dict[str, Any] = checked_fixed(family.__name__, family.definition, fixed)
        self._seed = options.seed_from(rng)
        self._progress: _Progress | None = None
        self._shape = None if init is None else init.event_shape
        #: Rows, with their weights, that do not yet fill a batch.
        self._waiting: list[tuple[Array, Array]] = []
        self._n_waiting = 0

    @property
    def n_observations(self) -> float:
        """The total weight of the rows so far; without weights, their number."""
        done = self._progress.weight if self._progress else 0.0
        return done + sum(float(weights.sum()) for _, weights in self._waiting)

    def update(self, x: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Take in the rows along axis 0 of `x`. After an error, none of them has been taken in.

        Raises:
            ValueError: if a row is NaN or outside the support, or the first rows allow no fit.
        """
        rows, weights = read_rows(x, weights)
        given = np.broadcast_to(1.0, rows.shape[:1]) if weights is None else weights
        if rows.ndim and given.shape == rows.shape[:1] and not given.any():
            return self
        prepare(self._family, rows, weights, self._fixed)  # Errors name the row of this call.
        if self._shape not in (None, rows.shape[1:]):
            raise InputError(f"rows must have the shape {self._shape}, not {rows.shape[1:]}")
        after = copy(self)
        after._shape, after._waiting = rows.shape[1:], self._waiting.copy()
        start = 0
        while start < len(rows):
            span = slice(start, start + after._wanted())
            after._take(rows[span], given[span])
            start = span.stop
        vars(self).update(vars(after))
        return self

    def _wanted(self) -> int:
        """The rows that are missing for the next step."""
        if self._progress:
            return self._batch_size - self._n_waiting
        if self._init is not None:
            return max(self._batch_size, _least_memory(self._init)) - self._n_waiting
        fitting = max(_WARMUP_NUMBERS // prod(self._shape or ()), 1)
        return (self._warmup or min(_WARMUP_ROWS, fitting)) - self._n_waiting

    def _take(self, x: Array, weights: Array) -> None:
        kept = weights > 0
        self._waiting.append((x[kept].astype(float, copy=False), weights[kept].astype(float)))
        self._n_waiting += int(kept.sum())
        if not self._wanted():
            self._progress, self._waiting, self._n_waiting = self._stepped(), [], 0

    @property
    def mixture(self) -> Mixture:
        """The estimate from all the rows so far. Asking for it changes no later one."""
        progress = self._stepped() if self._n_waiting else self._progress
        if progress is None:
            raise InputError("there is no mixture yet: call update with some rows")
        statistics = progress.recent if self._step_size else progress.averaged
        assert statistics is not None
        model = progress.model
        mixture = model.mixture(m_step(model, statistics, progress.state))
        if not (model.quadratic or model.discrete or model.blocks == ((),)):
            _require_resolved(mixture.components)
        return mixture

    @np.errstate(all="ignore")
    def _stepped(self) -> _Progress:
        x, weights = (np.concatenate(parts) for parts in zip(*self._waiting, strict=True))
        data = prepare(self._family, x, weights, self._fixed)
        old = self._progress or self._started(data, x, weights)
        model, count = old.model, len(old.state.weights)
        fresh = recent = averaged = _statistics(data, old.state)
        total, rows = old.weight + float(weights.sum()), old.rows + len(x)
        if old.recent is not None and old.averaged is not None:
            step = self._step(old, weights)
            recent = _blend(old.recent, 1 - step, fresh, step)
            # A row counts in proportion to its place in the stream, as early shares were poorer.
            past = (old.weight / total) ** 2
            averaged = _blend(old.averaged, past, fresh, 1 - past)
        # A limit member never gets a row that it excludes, so an outcome that is merely rare would
        # be lost for good. One average row for each component prevents that.
        guarded = recent if old.pooled is None else _blend(recent, 1, old.pooled, count / rows)
        state = m_step(model, guarded, old.state)
        return old._replace(state=state, recent=recent, averaged=averaged, weight=total, rows=rows)

    def _step(self, old: _Progress, weights: Array) -> float:
        """The share of a new batch in the statistics that steer."""
        if self._step_size:
            return float(1 - (1 - self._step_size) ** (len(weights) / self._batch_size))
        shares = weights / weights.sum()
        lightest = old.state.weights.min() / (shares @ shares)
        boost = np.clip(lightest / (_ROWS_PER_PARAMETER * old.model.component_size), 1, _MOST_BOOST)
        longest = min(1, len(weights) / old.least_memory)
        return float(min(longest, boost * (1 + old.weight / weights.sum()) ** -_DECAY))

    def _started(self, data: Data, x: Array, weights: Array) -> _Progress:
        model, start, pooled = data.model, self._init, None
        if start is None:
            fit = fit_mixture(self._family, x, self._counts, weights, self._seed, **self._fixed)
            start = fit.mixture
        state = options.initial_state(start, model)
        if model.closed:
            alike = Mixture(start.components[np.zeros(start.n_components, np.intp)])
            pooled = _statistics(data, State.of(alike, model))
        return _Progress(
            model,
            state,
            recent=None,
            averaged=None,
            pooled=pooled,
            least_memory=_least_memory(start),
        )


def _least_memory(mixture: Mixture) -> int:
    """The rows that the statistics must remember, or a component could collapse onto a few."""
    components = mixture.components
    numbers = sum(components.parameters[name].size for name in components.definition.parameters)
    return _MEMORY_PER_PARAMETER * (mixture.n_components + numbers // prod(mixture.event_shape))


@np.errstate(invalid="ignore")
def _require_resolved(components: Family) -> None:
    """A spread is found from a difference of means of t, which cancel as <theta, eta> grows."""
    pairs = zip(components.natural, components.expectation, strict=True)
    if any((abs(theta * eta) > _LARGEST_TERM).any() for theta, eta in pairs):
        raise InputError(
            "a component is too narrow, for its distance from 0, to be fitted from running sums; "
            "use fit_mixture, which also takes a memory map"
        )


def _blend(a: _Statistics, a_share: float, b: _Statistics, b_share: float) -> _Statistics:
    """A weighted sum. The statistics of one model are all of one kind."""
    if isinstance(a, Sums) and isinstance(b, Sums):
        return a.scaled(a_share) + b.scaled(b_share)
    assert isinstance(a, Scatter)
    assert isinstance(b, Scatter)
    return a.scaled(a_share) + b.scaled(b_share)


def _statistics(data: Data, state: State) -> _Statistics:
    return e_step(data, state)[1].scaled(1 / data.weight)
