"""Weighted averages of members, in natural or in expectation coordinates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from expfam_runtime.domains import Circle, PositiveDefinite, Sphere
from expfam_runtime.family import Family
from expfam_runtime.formula import BlockFormula
from expfam_runtime.geometry.members import (
    Source,
    closed_ends,
    event_axes,
    picked,
    same,
    spread,
)
from expfam_runtime.numerics import Arithmetic, Array, Value, evaluate
from expfam_runtime.numerics.arithmetic import Mask, Shape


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

    @cached_property
    def ranks(self) -> dict[str, int]:
        """The number of axes that each parameter has beyond the batch of groups."""
        domains = self.like.definition.domains
        return {name: domain.rank + (name in self.source) for name, domain in domains.items()}

    @cached_property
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

    def heaviest(self) -> Source:
        """The member of each group that has the greatest weight."""
        index = np.broadcast_to(self.weights.argmax(axis=-1), self.batch)
        return picked(self._whole(self.source), (*np.indices(self.batch, sparse=True), index))

    def beside(self, source: Mapping[str, Array]) -> Source:
        """One member for each group, with an axis that broadcasts against the group's members."""
        domains = self.like.definition.domains
        return {name: np.expand_dims(v, -1 - domains[name].rank) for name, v in source.items()}

    def all_equal(self, source: Mapping[str, Array]) -> Mask:
        """Which groups consist of the given member alone."""
        equal = same(self.like, self.source, self.beside(source))
        return np.asarray((equal | (self.weights == 0)).all(axis=-1))

    def out_of_reach(self, centre: Mapping[str, Array], *, outwards: bool) -> Mask:
        """Which groups hold a member with infinite KL from the centre if `outwards`, else to it."""
        near, far = ("_p", "_q") if outwards else ("_q", "_p")
        values = {name + near: v for name, v in self.beside(centre).items()}
        values |= {name + far: v for name, v in self.source.items()} | self.beside(self.fixed)
        (kl,) = self.like.definition.kl.blocks(values)
        return np.asarray((np.isinf(kl) & (self.weights != 0)).any(axis=-1))


def mean_blocks(
    xp: Arithmetic,
    conversion: BlockFormula[...],
    weights: Value,
    source: Mapping[str, Value],
    fixed: Mapping[str, Value],
) -> list[Value]:
    """The weighted mean of each block of theta or of eta, over the members of each group."""
    values = dict(source)
    for name, rank in zip(conversion.names, conversion.ranks, strict=True):
        if name in fixed:
            values[name] = fixed[name][(..., None, *[slice(None)] * rank)]
    total, absent = xp.total(weights), xp.midpoint(weights) == 0
    means = []
    for block, signed in zip(conversion.within(xp, values), conversion.returns, strict=True):
        rank = abs(signed)
        if absent.any() and not np.isfinite(xp.midpoint(block)).all():
            block = xp.where(spread(absent, rank), 0.0, block)
        means.append(xp.sum(spread(weights, rank) * block, -1 - rank) / spread(total, rank))
    return means


def average(groups: Groups, *, natural: bool) -> Source:
    """The source parameters at each group's mean theta or mean eta; NaN where there are none."""
    d = groups.like.definition
    found = {name: np.array(value) for name, value in groups.heaviest().items()}
    # Equal members are common, and may be limits that no solver reaches.
    mixed = ~groups.all_equal(found)
    if mixed.any():
        whole, back = mixed.all(), d.natural_to_source if natural else d.expectation_to_source
        results = _at_means(groups if whole else groups.take(mixed), back, natural)
        for name, value in zip(d.parameters, results, strict=True):
            found[name][... if whole else mixed] = value
        _settle_poles(groups, found)
    return found


def leaves_domain(groups: Groups, *, natural: bool) -> Mask:
    """Which means lie outside the domain of theta or of eta, as negative weights can make them."""
    d = groups.like.definition
    outside = np.zeros(groups.batch, bool)
    if (region := d.natural_domain if natural else d.expectation_domain) is not None:
        margins = _at_means(groups, region.margins, natural)
        for margin, rank in zip(margins, map(abs, region.margins.returns), strict=True):
            if rank == 2:
                outside |= ~PositiveDefinite("").contains(margin, {})
            else:
                outside |= (margin < 0).any(axis=event_axes(rank))
    return outside


def _at_means(groups: Groups, back: BlockFormula[...], natural: bool) -> tuple[Array, ...]:
    """A formula of theta or of eta at the means, with no rounding in between."""
    d = groups.like.definition
    there = d.source_to_natural if natural else d.source_to_expectation
    values = groups.source | groups.fixed

    def function(xp: Arithmetic, weights: Value, *arguments: Value) -> Any:
        named = dict(zip(values, arguments, strict=True))
        fixed = {name: named.pop(name) for name in groups.fixed}
        means = mean_blocks(xp, there, weights, named, fixed)
        return back.within(xp, dict(zip(d.theta if natural else d.eta, means, strict=True)) | fixed)

    ranks = [1, *(groups.ranks[name] for name in values)]
    return evaluate(function, [groups.weights, *values.values()], ranks, back.returns)


def _settle_poles(groups: Groups, found: Source) -> None:
    """Where directions cancel exactly, the average is the limit member that has no direction."""
    d = groups.like.definition
    for name, domain in d.parameters.items():
        if not isinstance(domain, Sphere | Circle):
            continue
        lost = np.isnan(found[name]).any(axis=event_axes(domain.rank))
        if not lost.any():
            continue
        pole = groups.take(lost).heaviest()
        for other, bound, _ in closed_ends(groups.like, pole):
            pole[other] = np.full_like(pole[other], bound)
        # Only at such a pole does turning the direction round leave the member as it is.
        turned = pole | {name: -pole[name] if domain.rank else pole[name] + np.pi}
        fixed = groups.take(lost).fixed
        pair = {f"{k}_p": v for k, v in pole.items()} | {f"{k}_q": v for k, v in turned.items()}
        if not d.kl.blocks(pair | fixed)[0].any():
            for other, value in pole.items():
                found[other][lost] = value
