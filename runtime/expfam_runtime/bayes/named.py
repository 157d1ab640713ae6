"""The posterior and the evidence under the conjugate prior that a family's card names."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.bounded import everywhere
from expfam_runtime.bayes.gains import Gains, moved
from expfam_runtime.bayes.general import ConjugatePrior
from expfam_runtime.bayes.groups import labels_or_fixed, tables, with_totals
from expfam_runtime.bayes.pairs import (
    require_broadcast,
    require_counts,
    require_pair,
    require_summary,
)
from expfam_runtime.core.definition import Conjugate, Definition
from expfam_runtime.core.domains import is_location
from expfam_runtime.core.frames import by_name, names_of
from expfam_runtime.core.inputs import as_real
from expfam_runtime.core.parameters import checked_fixed
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.moments import Moments, lifted, measure
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.pooled import Pooled
from expfam_runtime.fitting.rows import Rows
from expfam_runtime.fitting.sources import named_weights, require_paired
from expfam_runtime.fitting.summary import Summary
from expfam_runtime.fitting.sums import Precision, sum_rows
from expfam_runtime.fitting.varying import Varying, by_row
from expfam_runtime.information.points import Point, is_arb
from expfam_runtime.precision import Accurate
from expfam_runtime.precision.acceptance import NEGLIGIBLE, judge
from expfam_runtime.precision.ladder import TOLERANCE
from expfam_runtime.precision.schedule import DOUBLE, PASSES, SINGLE, arithmetic

Prior = TypeVar("Prior", bound=Family | ConjugatePrior[Any])
T = TypeVar("T")
#: The moments; or, of rows with their own fixed parameters, the weight and the sums of `Gains`.
_Sums: TypeAlias = Moments | list[Value]


@named_weights
def posterior(
    prior: Prior,
    family: type[Family],
    x: ArrayLike | Summary[Any],
    *,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    **fixed: ArrayLike,
) -> Prior:
    """The distribution of a family's parameters after seeing data, under a conjugate prior.

    Parameters
    ----------
    prior : Family or ConjugatePrior
        A member of the prior family that the flash card of `family` names, or a `ConjugatePrior`.
        Its batch broadcasts with the columns of `x`, or with the groups.
    family : type
        The class of the likelihood.
    x : array_like or Summary
        The rows, as for `family.fit`, or a summary of them.
    weights : array_like, optional
        How many times each row counts, or a column of such weights for each group.
    groups : array_like, optional
        A label for each row. The groups come in the sorted order of their labels.
    **fixed : array_like
        The fixed parameters of `family`, with one value or one for each row.

    Returns
    -------
    Family or ConjugatePrior
        The posterior, in the prior's own family, or a batch with one for each column or group.

    Raises
    ------
    ArgumentError
        If the prior is not conjugate to the family.
    InputError
        If a row is NaN or outside the support.

    Examples
    --------
    >>> ef.posterior(ef.Beta(alpha=1, beta=1), ef.Binomial, [3, 0], n=[10, 5])
    Beta(alpha=4.0, beta=13.0)
    """
    result: Any
    if isinstance(prior, ConjugatePrior):
        _require_general(prior, family, groups, fixed)
        result = prior.update(x, weights=weights)
    else:
        values = _by_group(_Inference.posterior, prior, family, x, weights, groups, fixed)
        try:
            result = type(prior)(**values)._noting(prior._names or names_of(x))
        except ValueError as failure:
            raise InputError(
                "the posterior does not survive rounding to float64, as when the data lie very "
                f"far from what the prior expects: {failure}"
            ) from None
    updated: Prior = result
    return updated


@named_weights
def log_evidence(
    prior: Family | ConjugatePrior[Any],
    family: type[Family],
    x: ArrayLike | Summary[Any],
    *,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    **fixed: ArrayLike,
) -> Array:
    """The log marginal likelihood of data under a conjugate prior, as in a Bayes factor.

    Parameters
    ----------
    prior, family, x, weights, groups, **fixed
        As for `posterior`. A `Summary` will do only if the family's k(x) is constant and the rows
        share their fixed parameters.

    Returns
    -------
    ndarray
        The log of the rows' joint density, averaged over the prior; one for each column or group.

    Examples
    --------
    >>> uniform = ef.Beta(alpha=1, beta=1)  # It makes 0, 1, ..., 9 successes equally likely.
    >>> print(np.exp(ef.log_evidence(uniform, ef.Binomial, [3], n=9)).round(6))
    0.1
    """
    if isinstance(prior, ConjugatePrior):
        _require_general(prior, family, groups, fixed)
        return prior.log_evidence(x, weights=weights)
    return _by_group(_Inference.log_evidence, prior, family, x, weights, groups, fixed)[""][()]


def _require_general(
    prior: ConjugatePrior[Any], family: type[Family], groups: Any, fixed: dict[str, Any]
) -> None:
    groups = labels_or_fixed(prior.family, groups, fixed)
    prior._require_for(family, fixed)
    if groups is not None:
        raise ArgumentError("a ConjugatePrior counts one set of rows, so it takes no `groups`")


def _by_group(
    ask: Callable[[_Inference], dict[str, Array]],
    prior: Family,
    family: type[Family],
    x: Any,
    weights: Any,
    groups: Any,
    fixed: dict[str, Any],
) -> dict[str, Array]:
    """The answer for the data, with any groups along the last axis of the batch."""
    require_pair(prior, family)
    x, groups = by_name(x, prior._names), labels_or_fixed(family, groups, fixed)
    fixed = with_totals(family, x, fixed)
    if isinstance(x, Summary):
        require_summary(x, family, weights is None and groups is None, fixed)
    elif (parts := tables(family, x, weights, groups, fixed)) is not None:
        count = sum(len(part.places) for part in parts)
        batch, found = require_broadcast(prior, (count,), None), {}
        if batch[-1] != count:
            raise InputError(f"the prior's batch shape {prior.batch_shape} needs as many groups")
        for places, *table in parts:
            own = prior[..., places] if prior.batch_shape[-1:] == (count,) else prior
            for name, value in ask(_inference(own, family, *table)).items():
                if name not in found:
                    found[name] = np.empty(batch + value.shape[len(batch) :])
                axis = len(batch) - 1
                found[name].swapaxes(0, axis)[places] = value.swapaxes(0, axis)
        return found
    inference = _inference(prior, family, x, weights, fixed)
    if weights is not None:
        given = as_real(weights, "weights")
        with np.errstate(all="ignore"):
            require_counts(float(given.sum(dtype=np.float64)), given)
    return ask(inference)


def _inference(prior: Family, family: type[Family], x: Any, weights: Any, fixed: Any) -> Any:
    if isinstance(x, Summary):
        return _Inference(prior, family, _Summarised(x))
    if by_row(family.definition, x, fixed):
        return _Inference(prior, family, Varying(family, x, weights, fixed))
    known = checked_fixed(family.__name__, family.definition, fixed)
    require_paired(family.definition, x, weights, fixed)
    return _Inference(prior, family, Observations(family.definition, x, weights, known))


class _Summarised:
    """A summary in place of the rows."""

    def __init__(self, summary: Summary[Any]) -> None:
        shape, rank = summary.row_shape, summary.family.definition.support.rank
        self.summary, self.batch_shape = summary, shape[: len(shape) - rank]
        self.context = {"d": summary.family.definition.support.dimension_of(shape), **summary.known}

    def moments(self, bits: int) -> Moments | None:
        """Its moments. They cannot be summed again, so at last they are taken as exact."""
        moments = self.summary.moments
        if moments is None or bits <= DOUBLE:
            return moments
        with arithmetic(max(bits, moments.bits)) as xp:
            weight, *means = (xp.exact(xp.number(v)) for v in (moments.weight, *moments.means))
            return Moments(xp.bits, weight, means, moments.centre)


class _Inference:
    """A prior and some data. The rows are summed again, more precisely, until a result is sure."""

    def __init__(
        self, prior: Family, family: type[Family], data: Observations | Varying | _Summarised
    ) -> None:
        self._prior, self._definition, self._data = prior, family.definition, data
        self._conjugate = require_pair(prior, family)
        self._fixed = {k: data.context[k] for k in family.definition.fixed if k in data.context}
        self._batch = require_broadcast(prior, data.batch_shape, data.context["d"])

    def posterior(self) -> dict[str, Array]:
        """The updated parameters, with the shape of the batch."""
        prior, update = self._prior, self._conjugate.posterior
        domains = prior.definition.parameters

        def attempt(xp: Rung, moments: _Sums) -> dict[str, Array] | None:
            if isinstance(moments, Moments):
                results = update.function(xp, *self._arguments(xp, moments))
            else:
                results = moved(self._before(xp), *map(xp.number, moments[1:])).source.values()
            values = {}
            for name, result, rank in zip(domains, results, update.returns, strict=True):
                value, _, accepted = judge(xp, result, rank, TOLERANCE, NEGLIGIBLE)
                if not everywhere(accepted) and not (
                    is_location(domains[name]) and xp.bits > SINGLE and np.isfinite(value).all()
                ):
                    return None
                values[name] = value
            return values

        values = self._settle(attempt, prior.parameters, False)
        shapes = {name: self._batch + domains[name].shape(prior.dimension) for name in values}
        return {name: np.broadcast_to(values[name], shapes[name]) for name in values}

    def log_evidence(self) -> dict[str, Array]:
        """The log marginal likelihood, with the shape of the batch, under an empty name."""
        conjugate, carriers, data = self._conjugate, {}, self._data
        if isinstance(data, _Summarised) and (
            conjugate.carrier_total or isinstance(data.summary, Pooled)
        ):
            raise ArgumentError(
                f"the evidence of {data.summary.family.__name__} needs a sum over the rows that a "
                "Summary does not keep. Pass the rows; in a stream, add up the log evidence of "
                "each piece under the posterior of those before it"
            )

        def attempt(xp: Rung, moments: _Sums) -> Array | None:
            if not isinstance(moments, Moments):
                before, (*gains, rest) = self._before(xp), map(xp.number, moments[1:])
                return _accepted(xp, moved(before, *gains).F - before.F + rest)
            carrier = xp.number(0)
            if conjugate.carrier_total is not None and isinstance(data, Observations):
                if (bits := moments.bits) not in carriers:
                    carriers[bits] = sum_rows(_carrier, data, Precision(bits), self._fixed)
                carrier = xp.number(carriers[bits][1])
            arguments = [carrier, *self._arguments(xp, moments)]
            if not is_arb(xp) and not any(conjugate.posterior.ranks):
                parts = [np.asarray(part)[()] for a in arguments for part in a.expansion()]
                if (accurate := _compiled_evidence(conjugate)).ordinary.plan(parts):
                    found = accurate.attempt(*parts)
                    return None if found is None else found[0]
            return _accepted(xp, _evidence(conjugate, xp, *arguments))

        return {"": np.broadcast_to(self._settle(attempt, np.zeros(()), True), self._batch).copy()}

    def _before(self, xp: Rung) -> Point:
        form, arrays = self._prior._batch
        return form.point(xp, [xp.number(array) for array in arrays])

    def _arguments(self, xp: Rung, moments: Moments) -> list[Value]:
        before = self._before(xp).source
        summary = moments.weight, *moments.central(xp, self._definition), *self._fixed.values()
        return [*map(xp.number, (*map(before.get, self._conjugate.parameters), *summary))]

    def _sums(self, bits: int, evidence: bool) -> _Sums | None:
        data = self._data
        if isinstance(data, Varying):
            return data.sums(Gains(type(self._prior), evidence), bits) or None
        if isinstance(data, _Summarised):
            return data.moments(bits)
        return measure(data, self._fixed, Precision(bits))

    def _settle(
        self, attempt: Callable[[Rung, _Sums], T | None], without_data: T, evidence: bool
    ) -> T:
        for summed in PASSES:
            if (sums := self._sums(summed, evidence)) is None:
                return without_data
            finer = max(summed, DOUBLE)
            if isinstance(sums, Moments) and not self._prior.batch_shape:
                finer = sums.finer()
            for bits in (SINGLE, finer) if summed == SINGLE else (finer,):
                with arithmetic(bits) as xp:
                    if (result := attempt(xp, sums)) is not None:
                        return result
        raise InputError("the data have an infinite statistic, or the result overflows float64")


def _accepted(xp: Rung, result: Value) -> Array | None:
    value, _, accepted = judge(xp, result, 0, TOLERANCE, NEGLIGIBLE)
    return np.asarray(value) if everywhere(accepted) else None


def _evidence(conjugate: Conjugate, xp: Rung, carrier: Value, *arguments: Value) -> Value:
    after = conjugate.posterior.function(xp, *arguments)
    return conjugate.log_evidence.function(xp, *after, *arguments) + carrier


@cache
def _compiled_evidence(conjugate: Conjugate) -> Accurate:
    """The evidence from scalars, each of which comes as two floats and the bound on their sum."""

    def function(xp: Rung, *parts: Value) -> Value:
        triples = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        return _evidence(conjugate, xp, *(xp.widen(a + b, error) for a, b, error in triples))

    count = 3 * (1 + len(conjugate.posterior.ranks))
    return Accurate(function, [0] * count, (0,), movable=[False] * count)


def _carrier(definition: Definition, xp: Rung, rows: Rows, x: Value, fixed: Any) -> Any:
    formula: Any = definition.conjugate and definition.conjugate.carrier_total
    return formula.function(xp, rows, x, *lifted(xp, formula.names, fixed))
