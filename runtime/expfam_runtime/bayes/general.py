"""The conjugate prior that every family has, in its natural parameter."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import FLOATS, Array, Rung, Value
from expfam_runtime.bayes.pairs import require_counts, require_family, require_summary
from expfam_runtime.compiler.kernel import compiling
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.frames import Names, by_name
from expfam_runtime.core.inputs import as_float64, peak
from expfam_runtime.core.parameters import checked_fixed
from expfam_runtime.errors import ArgumentError, InputError, NoMaximumError
from expfam_runtime.family import Family
from expfam_runtime.fitting.moments import Moments, lifted, merge
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.rows import Rows
from expfam_runtime.fitting.sources import named_weights
from expfam_runtime.fitting.summary import Summary
from expfam_runtime.fitting.sums import Precision, sum_rows
from expfam_runtime.information.arguments import require_member
from expfam_runtime.information.batches import at_points
from expfam_runtime.information.points import Point
from expfam_runtime.information.volume import log_total
from expfam_runtime.lazy import lazy
from expfam_runtime.precision.schedule import DOUBLE, HIGH, arithmetic

Member = TypeVar("Member", bound=Family)

# Summing t in float64 may put a point of the edge outside, by this much beside its own size.
_ROUNDING = 1e-12


class ConjugatePrior(Generic[Member]):
    """The conjugate prior that every family has: exp(<theta, g> - v F(theta)), over theta.

    It is the likelihood of v imagined observations whose statistics t(x) add up to g. The sums are
    held in extended precision, so data with a large offset keep their digits through any updates.

    Parameters
    ----------
    family : type
        The class of the likelihood.
    g : tuple of array_like, optional
        The imagined sum of t(x), with an array for each block of t.
    v : float
        The number of imagined observations. With no g and v = 0 the prior is flat.
    **fixed : array_like
        The family's fixed parameters, if it has any.

    Examples
    --------
    >>> prior = ef.ConjugatePrior(ef.Poisson, g=(4,), v=2)  # as if 4 events in 2 periods
    >>> prior.update([3, 5]).mode()
    Poisson(rate=3.0)
    """

    #: The columns of the frames that it has seen, by which those of another are found.
    _names: Names | None = None

    def __init__(
        self,
        family: type[Member],
        g: Sequence[ArrayLike] | None = None,
        v: float = 0.0,
        **fixed: ArrayLike,
    ) -> None:
        require_family(family)
        self.family = family
        self.fixed = checked_fixed(family.__name__, family.definition, fixed)
        self._moments: Moments | None = None
        if np.ndim(v) or not 0 <= v < np.inf:
            raise InputError(f"v counts observations, so it is one number, at least 0, not {v}")
        if g is None and v == 0:
            return
        blocks = self._checked(g)
        if v > 0:
            self._require_reachable(blocks, v)
            with arithmetic(HIGH) as xp:
                self._hold(xp, [xp.number(block) / float(v) for block in blocks], v)
        elif any(block.any() for block in blocks):
            raise InputError("g sums over v observations, so with v = 0 it must be 0")

    def _checked(self, g: Sequence[ArrayLike] | None) -> list[Array]:
        ranks = self.family.definition.t.returns
        if not isinstance(g, tuple | list) or len(g) != len(ranks):
            raise ArgumentError(
                f"g must be a tuple with an array for each of t's {len(ranks)} blocks"
            )
        blocks = [as_float64(block, "g") for block in g]
        for number, (block, rank) in enumerate(zip(blocks, ranks, strict=True), 1):
            if block.ndim < rank or not np.isfinite(block).all():
                kind = ("number", "vector", "matrix")[rank]
                raise InputError(
                    f"block {number} of g must be a finite {kind}, or an array of them"
                )
        return blocks

    def _require_reachable(self, blocks: Sequence[Array], v: float) -> None:
        """g / v must be a mean of t, or the limit of some, as it is for a single observation."""
        definition = self.family.definition
        eta = definition.expectation_to_source.arguments([b / v for b in blocks], self.fixed)
        region = definition.expectation_domain
        if region is None:
            return
        margins = region.margins.blocks(self.fixed | eta)
        slack = _ROUNDING * max(1.0, *(peak(eta[name]) for name in definition.eta))
        for margin, rank in zip(margins, region.margins.returns, strict=True):
            if np.any((np.linalg.eigvalsh(margin) if rank == 2 else margin) < -slack):
                raise InputError(f"no observations give this g: g / v must satisfy {region.rule}")

    @classmethod
    def around(cls, member: Member, v: float) -> Self:
        """The prior with a given mode and strength.

        Parameters
        ----------
        member : Family
            The mode.
        v : float
            How many observations the prior weighs as much as.

        Returns
        -------
        ConjugatePrior
            The prior with g = v * eta, for the member's expectation parameter eta.

        Examples
        --------
        >>> print(*ef.ConjugatePrior.around(ef.Poisson(rate=3), 2).g)
        6.0
        """
        if not isinstance(member, Family):
            raise ArgumentError(f"a prior lies around a member of a family, not around {member!r}")
        if np.ndim(v) or not 0 < v < np.inf:
            raise InputError(f"v counts observations, so it is one positive number, not {v}")
        prior, form = cls(type(member), None, 0.0, **member.fixed), member._batch.form
        values = {**member.context, **member.parameters}
        with arithmetic(HIGH) as xp:
            prior._hold(xp, form.point(xp, [xp.number(values[k]) for k in form.ranks]).eta, v)
        return prior

    def _hold(self, xp: Rung, eta: Sequence[Value], v: float) -> None:
        means, centring = list(eta), self.family.definition.centring
        if centring is not None:
            known = lifted(xp, centring.form.names, self.fixed)
            square = centring.form.function(xp, means[centring.linear], *known)
            means[centring.square] = means[centring.square] - square
        self._moments = Moments(HIGH, xp.number(float(v)), means)

    @property
    def v(self) -> float:
        """The number of observations, imagined and real.

        Examples
        --------
        >>> ef.ConjugatePrior(ef.Poisson, g=(4,), v=2).update([3, 5]).v
        4.0
        """
        return self._summary().weight

    @property
    def g(self) -> tuple[Array, ...]:
        """The sum of t(x) over those observations, as a tuple with an array for each block of t.

        Examples
        --------
        >>> print(*ef.ConjugatePrior(ef.Poisson, g=(4,), v=2).update([3, 5]).g)
        12.0
        """
        definition = self.family.definition
        if self._moments is None:
            return tuple(np.zeros(()) for _ in definition.eta)
        with arithmetic(max(self._moments.bits, HIGH)) as xp:
            return tuple(map(xp.midpoint, self._sums(xp, self._moments)))

    def _sums(self, xp: Rung, moments: Moments) -> list[Value]:
        eta = moments.eta(xp, self.family.definition, self.fixed)
        return [xp.exact(xp.number(moments.weight) * block) for block in eta]

    @named_weights
    def update(self, x: ArrayLike | Summary[Any], *, weights: ArrayLike | None = None) -> Self:
        """The posterior after some data.

        Parameters
        ----------
        x : array_like or Summary
            The rows, as for the family's `fit`, or a summary of them.
        weights : array_like, optional
            How many times each row counts.

        Returns
        -------
        ConjugatePrior
            A new one, with the rows' t(x) added to g and their number to v.

        Examples
        --------
        >>> ef.ConjugatePrior(ef.Poisson).update([3, 5])
        <conjugate prior for Poisson with v = 2>
        """
        x = by_name(x, self._names)
        summary = (
            x if isinstance(x, Summary) else self.family.summarize(x, weights=weights, **self.fixed)
        )
        require_summary(summary, self.family, summary is not x or weights is None, self.fixed)
        require_counts(summary.weight, weights)
        seen, old = summary.moments, self._moments
        result = type(self)(self.family, None, 0.0, **self.fixed)
        result._names = self._names or summary.names
        if seen is None or old is None:
            result._moments = seen or old
            return result
        try:
            result._moments = merge(self.family.definition, old, seen, self.fixed)
        except ValueError:
            shapes = ([block.shape for block in side.means] for side in (old, seen))
            raise InputError(
                "the blocks of g have the shapes {}, but those of t(x) have {}".format(*shapes)
            ) from None
        return result

    def mode(self) -> Member:
        """The member whose theta is most probable; of a posterior, the MAP estimate.

        Returns
        -------
        Family
            The member whose expectation parameter is g / v.

        Examples
        --------
        >>> ef.ConjugatePrior(ef.Poisson, g=(4,), v=2).mode()
        Poisson(rate=2.0)
        """
        try:
            return self._summary().fit()
        except NoMaximumError:
            raise NoMaximumError(
                f"this prior has no mode: no {self.family.__name__} has g / v as its mean of t"
            ) from None

    def _summary(self) -> Summary[Member]:
        return Summary(self.family, self.fixed, (), self._moments, names=self._names)

    def log_density(self, member: Member, *, normalised: bool = False) -> Array:
        """The log density of the prior, at a member's theta.

        Parameters
        ----------
        member : Family
            A member of the prior's family, or a batch.
        normalised : bool
            Whether to subtract `log_normaliser`, so that the density integrates to 1 over theta.

        Returns
        -------
        ndarray
            <theta, g> - v F(theta).

        Examples
        --------
        >>> print(ef.ConjugatePrior(ef.Poisson, g=(4,), v=2).log_density(ef.Poisson(rate=1)))
        -2.0
        """
        require_member(member)
        self._require_for(type(member), member.fixed)
        if self._moments is None and not normalised:
            flat: Array = np.zeros(member.batch_shape)[()]
            return flat
        extras = [(self._log_totals if normalised else np.zeros(()), 0), *self._extras()]
        with compiling(False):  # The sums are more precise than floats.
            return at_points(_exponent_less, member._batch, extras=extras)[0]

    def _extras(self) -> list[tuple[Value, int]]:
        """v and the blocks of g, each with its rank."""
        ranks = (0, *self.family.definition.t.returns)
        if self._moments is None:
            return [(np.zeros((self.family.definition.dimension or 1,) * r), r) for r in ranks]
        with arithmetic(max(self._moments.bits, HIGH)) as xp:
            sums = [xp.exact(xp.number(self._moments.weight)), *self._sums(xp, self._moments)]
        return list(zip(sums, ranks, strict=True))

    def log_normaliser(self) -> Array:
        """The log of the prior's integral over theta, which is found numerically.

        Returns
        -------
        ndarray
            The log of the integral of exp(<theta, g> - v F(theta)) over the free entries of theta.

        Raises
        ------
        ValueError
            If the prior is improper, or its integral is out of reach.

        Examples
        --------
        >>> print(ef.ConjugatePrior(ef.Poisson, g=(3,), v=1).log_normaliser().round(6))  # log 2!
        0.693147
        """
        return np.asarray(FLOATS.number(self._log_totals))[()]

    @lazy
    def _log_totals(self) -> Value:
        """`log_normaliser` in high precision, since it cancels against other large terms."""
        d, extras = self.family.definition, self._extras()
        title = f"the conjugate prior for {self.family.__name__} with this g and v = {self.v:g}"
        fixed = [(self.fixed[name], domain.rank) for name, domain in d.fixed.items()]
        events = [value.shape[len(value.shape) - rank :] for value, rank in extras + fixed]
        batch = np.broadcast_shapes(*(v.shape[: len(v.shape) - r] for v, r in extras + fixed))
        modes, totals = None, []
        with suppress(NoMaximumError):
            modes = self.mode() if self.v else None
        for index in np.ndindex(batch):
            with arithmetic(HIGH) as xp:
                own = [
                    (xp.broadcast(xp.number(value), batch + event)[index], rank)
                    for (value, rank), event in zip(extras + fixed, events, strict=True)
                ]
            known = {
                k: FLOATS.number(v) for k, (v, _) in zip(d.fixed, own[len(extras) :], strict=True)
            }
            size = max((event[-1] for event in events if event), default=d.dimension)
            mode = modes[index] if modes is not None and index else modes
            dimension = size if mode is None else mode.dimension
            space = d, known, events[1 : len(extras)], dimension
            totals.append(log_total(title, *space, _exponent, own[: len(extras)], mode, not self.v))
        with arithmetic(HIGH) as xp:
            return xp.exact(xp.stack(totals, 0)[np.arange(len(totals)).reshape(batch)])

    @named_weights
    def log_evidence(
        self, x: ArrayLike | Summary[Any], *, weights: ArrayLike | None = None
    ) -> Array:
        """The log marginal likelihood of some data. It needs `log_normaliser`, and fails with it.

        Parameters
        ----------
        x, weights
            As for `update`, except that a summary will not do.

        Returns
        -------
        ndarray
            The log of the rows' joint density, averaged over the normalised prior.

        Examples
        --------
        >>> print(ef.ConjugatePrior(ef.Poisson, g=(1,), v=1).log_evidence([0]).round(6))  # log 1/2
        -0.693147
        """
        if isinstance(x, Summary):
            raise ArgumentError("the evidence needs k(x) of the rows, which a Summary has lost")
        x = by_name(x, self._names)
        after, d = self.update(x, weights=weights), self.family.definition
        before = self._log_totals
        if after._moments is self._moments:
            return np.zeros(before.shape)[()]
        data = Observations(d, x, weights, self.fixed)
        # Large terms cancel between the carrier and the totals, so it gets 32 digits.
        carrier = sum_rows(_carrier, data, Precision(DOUBLE), self.fixed)[1]
        totals = after._log_totals
        with arithmetic(HIGH) as xp:
            return np.asarray(xp.midpoint(totals - before + xp.number(carrier)))[()]

    def _require_for(self, family: type[Family], fixed: Mapping[str, Any]) -> None:
        """Raise an error unless this is a prior for that family, with those fixed parameters."""
        if family is not self.family:
            raise ArgumentError(f"this is a prior for {self.family.__name__}, not for {family!r}")
        for name, value in fixed.items():
            if name not in self.fixed or not np.all(value == self.fixed[name]):
                raise InputError(f"this prior was made with another value of {name}")

    def __repr__(self) -> str:
        return f"<conjugate prior for {self.family.__name__} with v = {self.v:g}>"


def _exponent(point: Point, v: Value, *g: Value) -> Value:
    return point.pair(point.theta, g) - v * point.F


def _exponent_less(point: Point, total: Value, *sums: Value) -> Value:
    return _exponent(point, *sums) - total


def _carrier(definition: Definition, xp: Rung, rows: Rows, x: Value, fixed: Any) -> list[Value]:
    formula, rank = definition.k, definition.support.rank
    values = xp.number(formula.function(xp, x, *lifted(xp, formula.names, fixed)))
    return [rows.sum(xp.broadcast(values, x.shape[: len(x.shape) - rank]))]
