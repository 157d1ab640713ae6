"""The posterior and the evidence under the conjugate prior that a family's card names."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.bounded import everywhere
from expfam_runtime.bayes.general import ConjugatePrior
from expfam_runtime.bayes.pairs import require_broadcast, require_counts, require_pair
from expfam_runtime.core.definition import Conjugate, Definition
from expfam_runtime.core.domains import is_location
from expfam_runtime.core.frames import by_name, names_of
from expfam_runtime.core.parameters import checked_fixed
from expfam_runtime.errors import InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.moments import Moments, lifted, measure
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.rows import Rows
from expfam_runtime.fitting.sources import named_weights, require_paired
from expfam_runtime.fitting.sums import Precision, sum_rows
from expfam_runtime.information.points import is_arb
from expfam_runtime.precision import Accurate
from expfam_runtime.precision.acceptance import NEGLIGIBLE, judge
from expfam_runtime.precision.ladder import TOLERANCE
from expfam_runtime.precision.schedule import DOUBLE, PASSES, SINGLE, arithmetic

Prior = TypeVar("Prior", bound=Family | ConjugatePrior[Any])
T = TypeVar("T")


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
        names = getattr(prior, "_names", None)
        result = _Inference(prior, family, by_name(x, names), weights, fixed).posterior()
        result = result if result is prior else result._noting(names or names_of(x))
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
    x = by_name(x, getattr(prior, "_names", None))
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
        dimension = self._definition.support.dimension_of(self._data.x.shape)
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
            carrier = xp.number(0)
            if conjugate.carrier_total is not None:
                if (bits := moments.bits) not in carriers:
                    carriers[bits] = sum_rows(_carrier, self._data, Precision(bits), self._fixed)
                carrier = xp.number(carriers[bits][1])
            arguments = [carrier, *self._arguments(xp, moments)]
            if not is_arb(xp) and not any(conjugate.posterior.ranks):
                parts = [np.asarray(part)[()] for a in arguments for part in a.expansion()]
                if (accurate := _compiled_evidence(conjugate)).ordinary.plan(parts):
                    found = accurate.attempt(*parts)
                    return None if found is None else found[0]
            result = _evidence(conjugate, xp, *arguments)
            value, _, accepted = judge(xp, result, 0, TOLERANCE, NEGLIGIBLE)
            return np.asarray(value) if everywhere(accepted) else None

        evidence: Array = np.broadcast_to(self._settle(attempt, np.zeros(())), self._batch).copy()
        return evidence[()]

    def _arguments(self, xp: Rung, moments: Moments) -> list[Value]:
        form, arrays = self._prior._batch
        before = form.point(xp, [xp.number(array) for array in arrays]).source
        summary = moments.weight, *moments.central(xp, self._definition), *self._fixed.values()
        return [*map(xp.number, (*map(before.get, self._conjugate.parameters), *summary))]

    def _settle(self, attempt: Callable[[Rung, Moments], T | None], without_data: T) -> T:
        for summed in PASSES:
            if (moments := measure(self._data, self._fixed, Precision(summed))) is None:
                return without_data
            finer = max(summed, DOUBLE) if self._prior.batch_shape else moments.finer()
            for bits in (SINGLE, finer) if summed == SINGLE else (finer,):
                with arithmetic(bits) as xp:
                    if (result := attempt(xp, moments)) is not None:
                        return result
        raise InputError("the data have an infinite statistic, or the result overflows float64")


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
