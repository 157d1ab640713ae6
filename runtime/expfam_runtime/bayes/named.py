"""The posterior and the evidence under the conjugate prior that a family's card names."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.bounded import everywhere
from expfam_runtime.bayes.general import ConjugatePrior
from expfam_runtime.bayes.pairs import require_broadcast, require_counts, require_pair
from expfam_runtime.core.domains import is_location
from expfam_runtime.core.parameters import checked_fixed
from expfam_runtime.errors import InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.moments import (
    DOUBLE,
    HIGH,
    HIGHEST,
    SINGLE,
    Moments,
    arithmetic,
    centre_of,
    measure,
)
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.sources import named_weights, require_paired
from expfam_runtime.precision.acceptance import NEGLIGIBLE, judge
from expfam_runtime.precision.ladder import TOLERANCE

Prior = TypeVar("Prior", bound=Family | ConjugatePrior[Any])
T = TypeVar("T")

# The precisions of the sums over the data, and of the formula that uses them.
_RUNGS = ((SINGLE, SINGLE), (SINGLE, DOUBLE), (DOUBLE, DOUBLE), (HIGH, HIGH), (HIGHEST, HIGHEST))


@named_weights
def posterior(
    prior: Prior,
    family: type[Family],
    x: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    **fixed: ArrayLike,
) -> Prior:
    """The distribution of the family's parameters after seeing `x`, in the prior's own family.

    `x`, `weights` and the fixed parameters are those of `family.fit`. The prior's batch broadcasts
    against any columns of `x`. With no rows, the posterior is the prior.

    Raises:
        TypeError: if the prior is not the one that the family's card names, or a `ConjugatePrior`.
        ValueError: if a row is NaN or outside the support.
    """
    result: Any
    if isinstance(prior, ConjugatePrior):
        prior.require_for(family, fixed)
        result = prior.update(x, weights=weights)
    else:
        result = _Inference(prior, family, x, weights, fixed).posterior()
    updated: Prior = result
    return updated


@named_weights
def log_evidence(
    prior: Family,
    family: type[Family],
    x: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    **fixed: ArrayLike,
) -> Array:
    """The log marginal likelihood: of the rows' joint density, averaged over the prior.

    The arguments are those of `posterior`. A row of weight w counts as w rows.
    """
    return _Inference(prior, family, x, weights, fixed).log_evidence()


class _Inference:
    """A prior and some data. The rows are summed again, more precisely, until a result is sure."""

    def __init__(
        self,
        prior: Family,
        family: type[Family],
        x: ArrayLike,
        weights: ArrayLike | None,
        fixed: Mapping[str, ArrayLike],
    ) -> None:
        self._prior, self._definition = prior, family.definition
        self._conjugate = require_pair(prior, family)
        self._fixed = checked_fixed(family.__name__, self._definition, fixed)
        require_paired(self._definition, x, weights, fixed)
        self._data = Observations(self._definition, x, weights, self._fixed)
        if (given := self._data.weights) is not None:
            with np.errstate(all="ignore"):
                require_counts(float(given.sum(dtype=np.float64)), given)
        dimension = self._data.x.shape[-1] if self._definition.support.rank else None
        self._batch = require_broadcast(prior, self._data.batch_shape, dimension)

    def posterior(self) -> Family:
        """The updated member of the prior's family."""
        prior, update = self._prior, self._conjugate.posterior
        domains = prior.definition.parameters

        def attempt(xp: Rung, moments: Moments) -> dict[str, Array] | None:
            values, results = {}, update.function(xp, *self._arguments(xp, moments))
            for name, result, rank in zip(domains, results, update.returns, strict=True):
                value, _, accepted = judge(xp, result, rank, TOLERANCE, NEGLIGIBLE)
                if not everywhere(accepted) and not (
                    is_location(domains[name]) and xp.bits > SINGLE and np.isfinite(value).all()
                ):
                    return None
                values[name] = value
            return values

        values = self._settle(attempt, prior.parameters)
        shapes = {name: self._batch + domains[name].shape(prior.dimension) for name in values}
        try:
            return type(prior)(**{k: np.broadcast_to(values[k], shapes[k]) for k in values})
        except ValueError as failure:
            raise InputError(
                "the posterior does not survive rounding to float64, as when the data lie very "
                f"far from what the prior expects: {failure}"
            ) from None

    def log_evidence(self) -> Array:
        """The log marginal likelihood, with the shape of the batch."""
        conjugate, carriers = self._conjugate, {}

        def attempt(xp: Rung, moments: Moments) -> Array | None:
            arguments = self._arguments(xp, moments)
            after = conjugate.posterior.function(xp, *arguments)
            result = conjugate.log_evidence.function(xp, *after, *arguments)
            if conjugate.carrier_total is not None:
                if moments.bits not in carriers:
                    carriers[moments.bits] = self._mean_carrier(moments.bits)
                result = result + xp.number(moments.weight) * xp.number(carriers[moments.bits])
            value, _, accepted = judge(xp, result, 0, TOLERANCE, NEGLIGIBLE)
            return np.asarray(value) if everywhere(accepted) else None

        evidence: Array = np.broadcast_to(self._settle(attempt, np.zeros(())), self._batch).copy()[
            ()
        ]
        return evidence

    def _mean_carrier(self, bits: int) -> Value:
        assert self._conjugate.carrier_total is not None
        of_k = replace(self._definition, totals=self._conjugate.carrier_total, centring=None)
        moments = measure(of_k, self._data, self._fixed, None, bits)
        assert moments is not None
        return moments.means[0]

    def _arguments(self, xp: Rung, moments: Moments) -> list[Value]:
        before = (self._prior.context[name] for name in self._conjugate.parameters)
        means = moments.central(xp, self._definition)
        return [*map(xp.number, (*before, moments.weight, *means, *self._fixed.values()))]

    def _settle(self, attempt: Callable[[Rung, Moments], T | None], without_data: T) -> T:
        for moments, bits in self._rungs():
            if moments is None:
                return without_data
            with arithmetic(bits) as xp:
                if (result := attempt(xp, moments)) is not None:
                    return result
        raise InputError("the data have an infinite statistic, or the result overflows float64")

    def _rungs(self) -> Iterator[tuple[Moments | None, int]]:
        data, moments = self._data, None
        if len(data) == 0:
            yield None, SINGLE
        centre = centre_of(self._definition, data.typical_row(), self._fixed)
        for summed, bits in _RUNGS:
            if moments is None or moments.bits != summed:
                moments = measure(self._definition, data, self._fixed, centre, summed)
            few = bits == DOUBLE and moments is not None and not self._prior.batch_shape
            yield moments, moments.finer() if few and moments else bits
