"""The log evidence of many groups as a function of their prior, with its exact derivatives.

A group's evidence is F(theta + gains) - F(theta) and a constant, where F and theta are the
prior's. Its derivatives are thus changes in eta and in the Hessian of F. They are taken along axes
in which the prior's own information is the identity, so that no units or offsets matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.bayes.gains import moved, origin, point_of, updated
from expfam_runtime.coordinates import flattened, multiplicities, unflattened
from expfam_runtime.core.definition import Conjugate, Definition
from expfam_runtime.family import Family
from expfam_runtime.information.points import Point, difference, spread
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block
from expfam_runtime.precision import ENTRYWISE_VECTOR, Accurate
from expfam_runtime.precision.acceptance import judge
from expfam_runtime.precision.schedule import DOUBLE, HIGH, SINGLE, arithmetic

#: The error allowed in one group's log evidence, which only chooses among long steps.
VALUE_ERROR = 1e-9
# That in its slope, which sets the digits of the result. Its curvature may err this much more.
_SLOPE_ERROR, _LOOSER = 1e-12, 64
# Beyond this many coordinates, a loop that turns each group's matrix is slow to compile and to run.
_MOST_COMPILED = 2
_RUNGS = (SINGLE, DOUBLE, HIGH)

#: A prior's parameters, each with a first axis over some priors or with none.
Source = Sequence[Any]


@dataclass(frozen=True)
class Model:
    """The prior's class, and how a group is given: as a summary for `conjugate`, or as gains."""

    prior: type[Family]
    conjugate: Conjugate | None

    @property
    def ranks(self) -> tuple[int, ...]:
        """Those of the prior's parameters, and then of a group's arrays."""
        d = self.prior.definition
        if self.conjugate is not None:
            return self.conjugate.posterior.ranks
        return (*(domain.rank for domain in d.parameters.values()), *d.natural_to_source.ranks)

    def points(self, xp: Rung, values: Sequence[Value]) -> tuple[Point, Point]:
        """The prior and the posterior, from arguments of those ranks."""
        count = len(self.prior.definition.parameters)
        before = point_of(xp, self.prior.definition, values[:count])
        return before, self.after(before, values[count:])

    def after(self, before: Point, group: Sequence[Value]) -> Point:
        """The posterior."""
        group = [*map(before.xp.number, group)]
        return updated(self.conjugate, before, *group) if self.conjugate else moved(before, *group)


def _hessian(point: Point) -> Value:
    return point.at(point.definition.hess_F, point.theta)


def _changes(before: Point, after: Point) -> tuple[Value, Value]:
    """A group's gradient and Hessian in the free coordinates of theta."""
    gradient = flattened(before.xp, difference(after.eta, before.eta), before.ranks)
    if 2 in before.ranks:
        gradient = gradient * multiplicities(before.theta, before.ranks)
    return gradient, _hessian(after) - _hessian(before)


def _turned(before: Point, gradient: Value, hessian: Value) -> tuple[Value, Value]:
    xp = before.xp
    axes = xp.whitener(_hessian(before))
    return xp.matvec(axes, gradient), xp.matmul(xp.matmul(axes, hessian), xp.transpose(axes))


@cache
def _derivatives(model: Model) -> Accurate:
    def function(xp: Rung, *values: Value) -> tuple[Value, Value]:
        before, after = model.points(xp, values)
        gradient, hessian = _turned(before, *_changes(before, after))
        return gradient, hessian / _LOOSER

    return Accurate(function, model.ranks, (1, 2), floor=_SLOPE_ERROR)


@cache
def _value(model: Model) -> Accurate:
    def function(xp: Rung, level: Value, *values: Value) -> Value:
        before, after = model.points(xp, values)
        return after.F - before.F - level

    return Accurate(function, (0, *model.ranks), (0,), floor=VALUE_ERROR)


@cache
def _stepper(prior: Definition) -> Accurate:
    def function(xp: Rung, step: Value, *source: Value) -> tuple[Value, ...]:
        before = point_of(xp, prior, source)
        change = xp.matvec(xp.transpose(xp.whitener(_hessian(before))), step)
        return (*moved(before, *unflattened(change, before.theta, before.ranks)).source.values(),)

    ranks = [domain.rank for domain in prior.parameters.values()]
    return Accurate(function, (1, *ranks), [ENTRYWISE_VECTOR if r == 1 else r for r in ranks])


class Evidence:
    """Groups, each of which stands for `counts` of them. An array that all share has no axis."""

    def __init__(
        self, model: Model, arrays: Sequence[Any], counts: Array, dimension: int | None
    ) -> None:
        self.model, self.arrays, self.counts, self.dimension = model, arrays, counts, dimension
        self.weight = float(counts.sum())
        self._ranks = model.ranks[-len(arrays) :]
        with arithmetic(SINGLE) as xp:
            start = origin(xp, model.prior, dimension)
            self._size = len(multiplicities(start.theta, start.ranks))
        self._levels: Array | None = None

    def _of(self, at: Any) -> list[Any]:
        pairs = zip(self.arrays, self._ranks, strict=True)
        return [array[at] if np.ndim(array) > rank else array for array, rank in pairs]

    def every(self, stride: int) -> "Evidence":
        """That of some of the groups."""
        at = slice(None, None, stride)
        return Evidence(self.model, self._of(at), self.counts[at], self.dimension)

    def _run(self, accurate: Accurate, *arguments: Any) -> tuple[Array, ...]:
        return (
            accurate(*arguments)
            if self._size <= 2 * _MOST_COMPILED
            else accurate.on_arrays(arguments)
        )

    def _total(self, work: Any, size: int) -> Any:
        return np.sum(map_blocks(work, len(self.counts), rows_per_block(size)), axis=0)

    def values(self, priors: Source) -> Array:
        """The log evidence of each prior, less a constant that the first call fixes."""
        run = partial(self._run, _value(self.model))
        if self._levels is None:
            middle = [value[len(value) // 2] for value in priors]
            self._levels = np.broadcast_to(
                run(np.zeros(()), *middle, *self.arrays)[0], self.counts.shape
            )
        levels, priors = self._levels, [value[:, None] for value in priors]

        def work(at: slice) -> Any:
            return np.einsum("pg,g", run(levels[at], *priors, *self._of(at))[0], self.counts[at])

        values = self._total(work, len(priors[0]) * self._size)
        return np.where(np.isfinite(values), values, -np.inf)

    def derivatives(self, prior: Source) -> tuple[Array, Array]:
        """The mean gradient and Hessian of a group."""
        if self._size > _MOST_COMPILED:
            return self._turned_once(prior)

        def work(at: slice) -> Array:
            gradient, hessian = _derivatives(self.model)(*prior, *self._of(at))
            both = np.concatenate([gradient[..., None, :], hessian], axis=-2)
            return np.asarray(np.einsum("g,gij->ij", self.counts[at], both))

        total = self._total(work, self._size) / self.weight
        return total[0], total[1:] * _LOOSER

    def _turned_once(self, prior: Source) -> tuple[Array, Array]:
        step = rows_per_block(self._size**2)
        for bits in _RUNGS:
            with arithmetic(bits) as xp:
                before, sums = point_of(xp, self.model.prior.definition, prior), [0, 0]
                for at in (slice(i, i + step) for i in range(0, len(self.counts), step)):
                    shares = self.counts[at] / self.weight
                    for k, change in enumerate(
                        _changes(before, self.model.after(before, self._of(at)))
                    ):
                        sums[k] += xp.sum(change * spread(shares, k + 1), 0)
                turned = _turned(before, *sums)
                (gradient, hessian), errors = map(xp.midpoint, turned), map(xp.radius, turned)
                slope, bend = (float(np.max(error)) for error in errors)
            if np.isfinite(hessian).all():
                # A long way from the peak, or on a sharp one, fewer digits will do.
                least = abs(np.linalg.eigvalsh(hessian)).min()
                enough = max(_SLOPE_ERROR, 1e-11 * least, 1e-6 * abs(gradient).max())
                if slope < enough and bend < max(_LOOSER * _SLOPE_ERROR, 1e-4 * least):
                    break
        return gradient, hessian

    def stepped(self, prior: Source, steps: Array) -> Source:
        """The parameters at steps along the axes of `derivatives`, which may leave the domain."""
        accurate = _stepper(self.model.prior.definition)
        return (
            accurate(steps, *prior)
            if self._size <= _MOST_COMPILED
            else accurate.on_arrays([steps, *prior])
        )

    def valid(self, priors: Source) -> Source:
        """Those that are members."""
        domains = self.model.prior.definition.parameters
        context = {"d": self.dimension, **dict(zip(domains, priors, strict=True))}
        with np.errstate(all="ignore"):
            inside = np.all(
                [domain.contains(context[k], context) for k, domain in domains.items()], 0
            )
        return [value[inside] for value in priors]

    def imitations(self, worth: Array) -> Source:
        """The priors whose theta is the gain of so many average groups, where those are members."""
        prior, shares = self.model.prior.definition, self.counts / self.weight
        for bits in _RUNGS:
            with arithmetic(bits) as xp:
                before = origin(xp, self.model.prior, self.dimension)
                gains = difference(self.model.after(before, self.arrays).theta, before.theta)
                theta = [
                    xp.sum(gain * spread(shares, rank), 0) * spread(worth, rank)
                    for gain, rank in zip(gains, before.ranks, strict=True)
                ]
                source = before.at(prior.natural_to_source, theta)
                pairs = zip(source, prior.parameters.values(), strict=True)
                verdicts = [judge(xp, value, domain.rank, 1e-6, 1e-300) for value, domain in pairs]
            if all(np.all(np.broadcast_to(v.accepted, v.midpoint.shape)[-1]) for v in verdicts):
                break
        return self.valid([verdict.midpoint for verdict in verdicts])
