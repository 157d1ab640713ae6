"""Check that a prior goes with a family."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.definition import Conjugate
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.summary import Summary

# Fewer fractional weights than this, such as two halves, may add up to 1 by chance.
_NOT_BY_CHANCE = 10


def require_family(family: object) -> None:
    """Raise a TypeError unless this is a family's class."""
    if not (isinstance(family, type) and issubclass(family, Family) and family is not Family):
        raise ArgumentError(f"the likelihood must be a family's class, not {family!r}")


def require_conjugate(family: type[Family]) -> Conjugate:
    """The family's conjugate formulas, or a TypeError if it has none."""
    require_family(family)
    conjugate, name = family.definition.conjugate, family.__name__
    if conjugate is None:
        raise ArgumentError(
            f"the card of {name} names no `prior`; ConjugatePrior gives the update, the mode and "
            "the evidence of the general one"
        )
    return conjugate


def require_pair(prior: object, family: type[Family]) -> Conjugate:
    """The same, or a TypeError if they are not for this prior."""
    conjugate, name = require_conjugate(family), family.__name__
    if not isinstance(prior, Family):
        raise ArgumentError(
            f"the prior of {name} must be a member of {conjugate.name}, not {prior!r}"
        )
    named = any(cls.__name__ == conjugate.name for cls in type(prior).__mro__)
    if not named or tuple(prior.definition.parameters) != conjugate.parameters:
        raise ArgumentError(
            f"the conjugate prior of {name} is {conjugate.name}({', '.join(conjugate.parameters)})"
            f", not {type(prior).__name__}({', '.join(prior.definition.parameters)})"
        )
    return conjugate


def require_summary(
    summary: Summary[Any], family: type[Family], alone: bool, fixed: Mapping[str, Any]
) -> None:
    """Raise an error unless the summary is of this family, and what came with it agrees."""
    if summary.family is not family:
        raise ArgumentError(f"this is a summary for {summary.family.__name__}, not for {family!r}")
    if not alone:
        raise ArgumentError("a Summary has no rows left to take `weights` or `groups`")
    for name, value in fixed.items():
        if name in getattr(summary, "means", ()) or not np.all(value == summary.fixed.get(name)):
            raise InputError(f"this summary was made with another value of {name}; leave it out")


def require_broadcast(prior: Family, batch: Shape, dimension: int | None) -> Shape:
    """The batch shape of the prior and the data together, or a ValueError."""
    if None not in (dimension, prior.dimension) and dimension != prior.dimension:
        raise InputError(f"the prior has dimension {prior.dimension}, but x has {dimension}")
    try:
        return np.broadcast_shapes(prior.batch_shape, batch)
    except ValueError:
        raise InputError(
            f"the prior's batch shape {prior.batch_shape} does not broadcast with the shape "
            f"{batch} of the columns of x and the fixed parameters"
        ) from None


def require_counts(total: float, weights: ArrayLike | None) -> None:
    """Raise a ValueError if weights of this total were scaled to 1, which loses the sample size."""
    # The tolerance admits weights that were scaled in float32.
    if weights is None or not abs(total - 1) <= 1e-5:
        return
    if (rows := np.count_nonzero(np.asarray(weights))) >= _NOT_BY_CHANCE:
        raise InputError(
            f"the weights add up to 1, so these {rows} rows would count as one observation beside "
            "the prior. Multiply the weights by the sample size"
        )
