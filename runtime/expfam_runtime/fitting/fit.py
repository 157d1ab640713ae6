"""The maximum likelihood member, with any fixed parameters that were left out estimated too."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.domains import Interval
from expfam_runtime.core.inputs import as_real
from expfam_runtime.core.parameters import checked_fixed, frozen_copies
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.fitting.arrays import Source, Work, is_lazy
from expfam_runtime.fitting.curved import curved_fit
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.pooled import pooled
from expfam_runtime.fitting.profile.condense import condensed
from expfam_runtime.fitting.profile.parameters import Coordinates, profilable
from expfam_runtime.fitting.profile.search import maximise
from expfam_runtime.fitting.short import short_fit
from expfam_runtime.fitting.sources import open_rows, read_rows, require_paired
from expfam_runtime.fitting.summary import Member, Summary, summarize, summarize_source
from expfam_runtime.fitting.varying import Varying, by_row, can_pool
from expfam_runtime.parallel.blocks import map_blocks

T = TypeVar("T")


def fit(
    family: type[Member], x: ArrayLike, weights: ArrayLike | None, fixed: Mapping[str, ArrayLike]
) -> Member:
    """What `Family.fit` returns.

    Raises:
        NoMaximumError: a ValueError, if the likelihood has no maximum.
        TypeError: if a fixed parameter that cannot be estimated is left out.
    """
    definition, domains = family.definition, family.definition.fixed
    if fixed and by_row(definition, x, fixed):
        return _fit_by_row(Varying(family, x, weights, fixed), fixed)  # type: ignore[no-any-return]
    if type(x) is not np.ndarray or weights is not None:
        require_paired(definition, x, weights, fixed)
        if not is_lazy(x):
            x, weights = read_rows(x, weights)
    elif x.dtype.kind != "f":
        x = as_real(x, "x")
    if (context := short_fit(definition, x, weights, fixed)) is not None:
        return family._unchecked(context)
    if not (domains and fixed.keys() < domains.keys()):
        return summarize(family, x, weights, fixed).fit()
    possible = profilable(definition)
    if needed := [name for name in domains if name not in fixed and name not in possible]:
        raise ArgumentError(
            f"{family.__name__}.fit needs a value for {' and '.join(needed)}: only a fixed "
            "parameter that is one continuous number and does not move the support can be estimated"
        )
    source = open_rows(x, weights)
    member = summarize_source(family, source, _with_estimates(family, source, fixed)).fit()
    return member._with_estimated(domains.keys() - fixed.keys())


def summary_of(
    family: type[Member], x: ArrayLike, weights: ArrayLike | None, fixed: Mapping[str, ArrayLike]
) -> Summary[Member]:
    """What `Family.summarize` returns."""
    if not (names := by_row(family.definition, x, fixed)):
        return summarize(family, x, weights, fixed)
    if not can_pool(family.definition, names):
        raise InputError(
            f"no summary of fixed size holds rows of {family.__name__} that differ in "
            f"{' and '.join(names)}. `fit` and `posterior` take such rows, in a memory map or a "
            "Dask array too"
        )
    return pooled(Varying(family, x, weights, fixed))


def _fit_by_row(rows: Varying, fixed: Mapping[str, Any]) -> Any:
    """A batch with a member for each row, all of which share the estimate."""
    definition = rows.family.definition
    summary = pooled(rows, sufficient := can_pool(definition, rows.names))
    start = summary.values()[0] if summary.moments is None or not sufficient else {}
    given = {k: fixed[k].compute() if is_lazy(fixed[k]) else fixed[k] for k in rows.names}
    own = frozen_copies(given, {name: definition.fixed[name] for name in given})
    for name, value in own.items():
        # A row of weight 0 may hold anything, and a member may not.
        domain, context = definition.fixed[name], {"d": rows.dimension, **rows.shared, **own}
        if not domain.holds(value, context):
            inside = domain.contains(value, context)[(..., *[None] * domain.rank)]
            own[name] = np.where(inside, value, summary.fixed[name])
    if sufficient:
        return summary.member(rows.shared | own)
    values = curved_fit(rows, own, start, summary.weight) | rows.shared
    *counted, weights = map(np.concatenate, zip(*rows.map(_own_and_weights), strict=True))
    member = rows.family(**values, **own)
    return member._with_rows(values | dict(zip(own, counted, strict=True)), weights)


def _own_and_weights(block: Observations) -> tuple[Any, ...]:
    return *block.own.values(), np.ones(len(block)) if block.weights is None else block.weights


def _with_estimates(
    family: type[Member], source: Source, fixed: Mapping[str, ArrayLike]
) -> Mapping[str, Array]:
    """The fixed parameters, with those left out at the maximum of each column's likelihood."""
    definition, shape = family.definition, source.shape
    rank = definition.support.rank
    unknown = {
        name: domain
        for name, domain in definition.fixed.items()
        if name not in fixed and isinstance(domain, Interval)
    }
    given = frozen_copies(fixed, {name: definition.fixed[name] for name in fixed})
    dimension = {"d": definition.support.dimension_of(shape)}
    anywhere = Coordinates(unknown, given | dimension).values(np.zeros(len(unknown)))
    checked_fixed(family.__name__, definition, anywhere)
    if not shape or not source.reduce(partial(_count, family, given), operator.add):
        summarize_source(family, source, anywhere).fit()  # This says what is wrong.

    batch = shape[1 : len(shape) - rank]
    found = {name: np.empty(batch) for name in unknown}
    for index in np.ndindex(batch):
        events = {name: definition.fixed[name].shape(dimension["d"]) for name in given}
        known = {k: np.broadcast_to(v, batch + events[k])[index] for k, v in given.items()}
        rows, few = condensed(family, _Column(source, index), known)
        place = f" in column {', '.join(map(str, index))}" if index else ""
        values = maximise(family, rows, few, Coordinates(unknown, known | dimension), place)
        for name in unknown:
            found[name][index] = values[name]
    return checked_fixed(family.__name__, definition, given | found)


def _count(
    family: type[Member], given: Mapping[str, Array], x: Array, weights: Array | None, first: int
) -> int:
    """Check the rows of a chunk, and count those of some weight."""
    data = Observations(family.definition, x, weights, given, first)
    return sum(map_blocks(lambda rows: len(data.block(rows)[0]), len(data), data.block_rows))


@dataclass(frozen=True)
class _Column:
    """The rows of one of the separate fits."""

    whole: Source
    index: Shape

    @property
    def shape(self) -> Shape:
        return self.whole.shape[:1] + self.whole.shape[1 + len(self.index) :]

    def take(self, indices: ArrayLike) -> tuple[NDArray[Any], NDArray[Any] | None]:
        x, weights = self.whole.take(indices)
        return _picked(x, self.index), weights

    def reduce(self, work: Work[T], combine: Callable[[T, T], T]) -> T:
        return self.whole.reduce(partial(_on_column, work, self.index), combine)


def _picked(x: Any, index: Shape) -> Any:
    return x[:, *index]


def _on_column(
    work: Work[T], index: Shape, x: NDArray[Any], weights: NDArray[Any] | None, first_row: int
) -> T:
    return work(_picked(x, index), weights, first_row)
