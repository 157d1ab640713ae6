"""Weighted averages of members, in natural or in expectation coordinates."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.arithmetic.interface import Mask, Shape
from expfam_runtime.core.formula import BlockFormula
from expfam_runtime.family import Family
from expfam_runtime.geometry.members import (
    Source,
    closed_ends,
    event_axes,
    inward,
    kl_between,
    picked,
    same,
)
from expfam_runtime.information.batches import Batch, at_points, form_of, with_options
from expfam_runtime.information.points import Point, kept_in, spread
from expfam_runtime.lazy import lazy

# A member that is moved by this much differs by less than any weight above 1e-130 can show.
_TINY = 1e-150


@dataclass(frozen=True)
class Groups:
    """A batch of weighted groups of members of the family of `like`.

    The members of a group lie along the last batch axis of `source` and of `weights`; `fixed` has
    no such axis. Nothing is broadcast, so members that groups share are converted once.
    """

    like: Family
    source: Source
    weights: Array
    fixed: Source

    @lazy
    def ranks(self) -> dict[str, int]:
        """The number of axes that each parameter has beyond the batch of groups."""
        d = self.like.definition
        ranks = form_of(d, kept_in(d, self.source)).ranks
        return {name: rank + (name in self.source) for name, rank in ranks.items()}

    @lazy
    def batch(self) -> Shape:
        """The shape of the batch of groups."""
        values = self.source | self.fixed
        shapes = [v.shape[: v.ndim - self.ranks[name]] for name, v in values.items()]
        return np.broadcast_shapes(self.weights.shape[:-1], *shapes)

    def _whole(self, values: Mapping[str, Array]) -> Source:
        return {
            name: np.broadcast_to(v, self.batch + v.shape[v.ndim - self.ranks[name] :])
            for name, v in values.items()
        }

    def take(self, index: Any) -> "Groups":
        """The groups that a mask or an array of indices picks."""
        weights = np.broadcast_to(self.weights, self.batch + self.weights.shape[-1:])
        source = {}
        for name, whole in self._whole(self.source).items():
            own, shape = self.source[name], whole.shape[len(self.batch) :]
            source[name] = own.reshape(shape) if own.size == math.prod(shape) else whole[index]
        return Groups(self.like, source, weights[index], picked(self._whole(self.fixed), index))

    @property
    def members(self) -> Source:
        """Every parameter, the fixed ones too, with the axis that runs over a group's members."""
        return self.source | self.beside(self.fixed)

    def heaviest(self) -> Source:
        """The member of each group that has the greatest weight."""
        index = np.broadcast_to(self.weights.argmax(axis=-1), self.batch)
        return picked(self._whole(self.source), (*np.indices(self.batch, sparse=True), index))

    def beside(self, source: Mapping[str, Array]) -> Source:
        """One member for each group, with an axis that broadcasts against the group's members."""
        return {
            k: np.expand_dims(v, (k in self.source) - 1 - self.ranks[k]) for k, v in source.items()
        }

    def mean_theta(self) -> tuple[Array, ...]:
        """The weighted mean of each group's natural parameters."""
        return _at_means(self, None, natural=True)

    def all_equal(self, source: Mapping[str, Array]) -> Mask:
        """Which groups consist of the given member alone."""
        equal = same(self.like, self.beside({**source, **self.fixed}), self.source)
        return np.asarray((equal | (self.weights == 0)).all(axis=-1))

    def out_of_reach(self, centre: Mapping[str, Array], *, outwards: bool) -> Mask:
        """Which groups hold a member with infinite KL from the centre if `outwards`, else to it."""
        pair = self.beside({**centre, **self.fixed}), self.members
        kl = kl_between(self.like, *(pair if outwards else pair[::-1]))
        return np.asarray((np.isinf(kl) & (self.weights != 0)).any(axis=-1))


def mean_blocks(point: Point, weights: Value, natural: bool) -> list[Value]:
    """The weighted mean of each block of theta or of eta, from the `members` of some groups."""
    xp, means = point.xp, []
    total, absent = xp.total(weights), xp.midpoint(weights) == 0
    for block, rank in zip(point.theta if natural else point.eta, point.ranks, strict=True):
        if not np.isfinite(xp.midpoint(block)).all() and absent.any():
            block = xp.where(spread(absent, rank), 0.0, block)
        means.append(xp.sum(spread(weights, rank) * block, -1 - rank) / spread(total, rank))
    return means


def average(groups: Groups, *, natural: bool) -> Source:
    """The source parameters at each group's mean theta or mean eta; NaN where there are none."""
    d = groups.like.definition
    heaviest = groups.heaviest()
    found = {name: np.array(heaviest[name]) for name in d.parameters}
    # Equal members are common, and may be limits that no solver reaches.
    mixed = ~groups.all_equal(heaviest)
    if mixed.any():
        whole, back = mixed.all(), d.natural_to_source if natural else d.expectation_to_source
        results = _at_means(groups if whole else groups.take(mixed), back, natural)
        for name, value in zip(d.parameters, results, strict=True):
            found[name][... if whole else mixed] = value
        if (lost := _unsettled(groups.like, found)).any():
            for name, value in _at_limits(groups.take(lost), natural).items():
                found[name][lost] = value
    return found


def leaves_domain(groups: Groups, *, natural: bool) -> Mask:
    """Which means lie outside the domain of theta or of eta, as negative weights can make them."""
    d = groups.like.definition
    outside = np.zeros(groups.batch, bool)
    if (region := d.natural_domain if natural else d.expectation_domain) is not None:
        outside |= region.broken_by(_at_means(groups, region.margins, natural))
    return outside


def _of_means(
    names: Sequence[str],
    back: BlockFormula[...] | None,
    natural: bool,
    nudge: float,
    family: Point,
    weights: Value,
    *members: Value,
) -> Any:
    xp, d = family.xp, family.definition
    values = {k: v[(..., None, *[slice(None)] * d.fixed[k].rank)] for k, v in family.values.items()}
    values.update(zip(names, members, strict=True))
    if nudge:
        values = inward(xp, d, values, nudge)
    means = mean_blocks(Point(xp, d, values, kept_in(d, values)), weights, natural)
    return means if back is None else family.at(back, means)


def _at_means(
    groups: Groups, back: BlockFormula[...] | None, natural: bool, nudge: float = 0.0
) -> tuple[Array, ...]:
    """The means of theta or of eta or, with no rounding in between, a formula of them."""
    d = groups.like.definition
    there = d.source_to_natural if natural else d.source_to_expectation
    family = Batch(form_of(d, (), only_fixed=True), [groups.fixed[name] for name in d.fixed])
    function = with_options(_of_means, tuple(groups.source), back, natural, nudge)
    extras = [(groups.weights, 1), *((v, groups.ranks[k]) for k, v in groups.source.items())]
    return at_points(function, family, extras=extras, returns=(back or there).returns)


def _unsettled(like: Family, found: Source) -> Mask:
    pairs = like.definition.parameters.items()
    masks = [np.isnan(found[name]).any(axis=event_axes(domain.rank)) for name, domain in pairs]
    return np.asarray(np.logical_or.reduce(masks))


def _at_limits(groups: Groups, natural: bool) -> Source:
    """Averages that the ladder cannot take as limits, since no root solver arrives at a limit."""
    like, d = groups.like, groups.like.definition
    back = d.natural_to_source if natural else d.expectation_to_source
    found = dict(zip(d.parameters, _at_means(groups, back, natural, _TINY), strict=True))
    # The average may itself be a limit member, as where two directions cancel.
    there = d.source_to_natural if natural else d.source_to_expectation
    for name, bound, _ in closed_ends(d, groups.fixed | found):
        limit = {key: value for key, value in groups.heaviest().items() if key in found}
        limit[name] = np.broadcast_to(bound, limit[name].shape)
        hit = _unsettled(like, found)
        pairs = zip(
            there.blocks(limit | groups.fixed), _at_means(groups, None, natural), strict=True
        )
        for (own, mean), rank in zip(pairs, map(abs, there.returns), strict=True):
            hit = hit & (own == mean).all(axis=event_axes(rank))
        for other, value in limit.items():
            found[other] = np.where(spread(hit, d.parameters[other].rank), value, found[other])
    return found
