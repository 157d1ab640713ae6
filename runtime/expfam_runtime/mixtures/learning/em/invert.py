"""From the means of t to source parameters, in plain floats and with no checked member."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask, Shape
from expfam_runtime.core.domains import Interval, PositiveDefinite, Vectors
from expfam_runtime.mixtures.learning.model import Model, Values

# The solver takes one system of scalars some twenty times quicker than its smallest array.
_FEW_SYSTEMS = 20
# A mean this near to that of a limit member leaves the solver fewer than four digits to work on.
_AT_LIMIT = 1e-12


def by_formula(model: Model, context: dict[str, Any], means: Sequence[Array]) -> Values:
    """The estimate where it has a closed form. A square block is given about the mean."""
    definition = model.definition
    context.update(zip(definition.eta, means, strict=True))
    found = definition.estimate.within(FLOATS, context)
    return model.clipped(dict(zip(definition.parameters, found, strict=True)))


def estimate(model: Model, means: Sequence[Array], fixed: Values) -> Values:
    """The members with these means of t, at some further fixed parameters; NaN where none is."""
    definition, context, central = model.definition, model.context(fixed), list(means)
    if (centring := definition.centring) is not None:
        known = map(context.get, centring.form.names[1:])
        square = centring.form.function(FLOATS, means[centring.linear], *known)
        central[centring.square] = means[centring.square] - square
    if definition.closed_dual:
        return by_formula(model, context, central)
    formula, domains = definition.estimate, definition.parameters
    batch = means[0].shape[: means[0].ndim - formula.ranks[0]]
    solvable = _interior(model, context | dict(zip(definition.eta, means, strict=True)), batch)
    values = {n: np.full(batch + d.shape(model.dimension), np.nan) for n, d in domains.items()}
    if len(domains) == 1 and model.closed:
        solvable &= ~_place_limits(model, context, means[0], values)
    context.update(zip(definition.eta, central, strict=True))
    pairs = zip(formula.names, formula.ranks, strict=True)
    arguments = [_spread(context[name], batch, rank) for name, rank in pairs]
    singly = solvable.size <= _FEW_SYSTEMS and Vectors not in map(type, domains.values())
    indices = zip(*solvable.nonzero(), strict=True) if singly or not solvable.any() else [solvable]
    for index in indices:
        found = formula.function(FLOATS, *[argument[index] for argument in arguments])
        for value, result in zip(values.values(), found, strict=True):
            value[index] = result
    return values


def _spread(value: Array, batch: Shape, rank: int) -> Array:
    shape = batch + value.shape[value.ndim - rank :]
    return value if value.shape == shape else np.broadcast_to(value, shape)


def _interior(model: Model, context: dict[str, Any], batch: Shape) -> Mask:
    """Where eta is inside its domain. Elsewhere the solver would search long, and in vain."""
    definition = model.definition
    inside: Mask = np.isfinite(context[definition.eta[0]]).reshape(*batch, -1).all(axis=-1)
    if (region := definition.expectation_domain) is not None:
        margins = region.margins.within(FLOATS, context)
        for margin, rank in zip(margins, region.margins.returns, strict=True):
            if rank == 2:
                inside &= PositiveDefinite("").contains(margin, {})
            else:
                inside &= (margin > 0).all(axis=-1) if rank else margin > 0
    return inside


def _place_limits(model: Model, context: dict[str, Any], mean: Array, values: Values) -> Mask:
    """No solver arrives at a limit member, so set those of a lone parameter, and say where."""
    ((name, value),) = values.items()
    domain, placed = model.domains[name], np.zeros(value.shape, bool)
    if isinstance(domain, Interval):
        for end, closed in zip(domain.bounds(context), domain.closed, strict=True):
            if closed:
                near = model.clipped({name: np.asarray(end, np.float64)}, margin=True)
                eta = model.definition.source_to_expectation.within(FLOATS, context | near)[0]
                there = abs(mean - eta) <= _AT_LIMIT * abs(eta)
                np.copyto(value, end, where=there)
                placed |= there
    return placed
