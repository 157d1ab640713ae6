"""KL between members of different families, or of one family with different fixed parameters."""

from functools import cache
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.degree import degree
from expfam_runtime.core.domains import Circle, Interval, Vectors
from expfam_runtime.divergences.scalars import integrated_kl
from expfam_runtime.errors import ArgumentError, InputError, UnsupportedError
from expfam_runtime.family import Family
from expfam_runtime.information.arguments import is_member
from expfam_runtime.information.batches import Form
from expfam_runtime.information.pairs import joint_shape
from expfam_runtime.precision import Accurate

# Two ways to write one distribution cancel to this in the first rung of Arb.
_FLOOR = 1e-70


def are_apart(p: Any, q: Any) -> bool:
    """Whether these are members that no one exponential family holds."""
    if not (is_member(p) and is_member(q)):
        return False
    if type(p) is not type(q):
        return True
    if not p.definition.fixed or p.dimension != q.dimension:
        return False
    joint_shape(p, q)
    return any((p.context[name] != q.context[name]).any() for name in p.definition.fixed)


def kl_across(p: Family, q: Family) -> Array:
    """KL(p || q), by a closed form if both log densities are quadratic, or else numerically."""
    shape, names = joint_shape(p, q), f"{type(p).__name__} and {type(q).__name__}"
    first, second = p.definition.support, q.definition.support
    if first.integer != second.integer:
        raise ArgumentError(
            f"of {names}, one has a mass on whole numbers and the other a density, so they cannot "
            "be compared"
        )
    if p.event_shape != q.event_shape:
        raise InputError(
            f"the observations of {names} differ in shape: {p.event_shape} and {q.event_shape}"
        )
    if isinstance(first, Circle) != isinstance(second, Circle):
        raise ArgumentError(f"of {names}, only one is over angles, so they cannot be compared")
    if 0 in shape:
        return np.empty(shape)
    if _is_quadratic(p.definition) and _is_quadratic(q.definition):
        accurate, arrays = (
            _closed(p._batch.form, q._batch.form),
            [*p._batch.arrays, *q._batch.arrays],
        )
        (found,) = accurate.on_arrays(arrays) if first.rank else accurate(*arrays)
        return np.where(found < _FLOOR, 0.0, found)[()]
    if isinstance(first, Interval) and isinstance(second, Interval):
        return integrated_kl(p, q, shape)
    raise UnsupportedError(
        f"KL between {names} has no closed form here. For vectors and matrices it needs one family "
        "with the same fixed parameters, or two normal ones; `mixture_kl` estimates it from draws"
    )


def _is_quadratic(definition: Definition) -> bool:
    """Whether the log density is a quadratic in x over all of space, and has closed moments."""
    support = definition.support
    entries = support.entries if type(support) is Vectors else support
    return (
        type(entries) is Interval
        and (entries.lower, entries.upper, entries.atoms) == (-inf, inf, ())
        and None not in (definition.mean, definition.variance)
        and degree(definition.log_density, "x") <= 2
    )


@cache
def _closed(first: Form, second: Form) -> Accurate:
    """The mean of a quadratic follows from its values at 2 d + 1 points."""
    definition: Any = first.definition
    ranks, rank = [*first.ranks.values(), *second.ranks.values()], definition.support.rank

    def function(xp: Rung, *values: Value) -> Value:
        if rank:  # A last batch axis runs over the entries.
            values = (
                *(v[(..., None, *[slice(None)] * r)] for v, r in zip(values, ranks, strict=True)),
            )
        p, q = first.point(xp, values), second.point(xp, values[len(first.ranks) :])
        (mean,), spread = (f.within(xp, p.source) for f in (definition.mean, definition.variance))
        step = xp.transpose(xp.cholesky(spread)) if rank else xp.sqrt(spread)
        if rank and len(step.shape) > 2:
            step = step[..., 0, :, :]
        centre, up, down = (
            p.log_density(x) - q.log_density(x) for x in (xp.number(mean), mean + step, mean - step)
        )
        bend = (up + down) / 2 - centre
        return xp.total(bend + centre / bend.shape[-1]) if rank else bend + centre

    return Accurate(function, ranks, (0,), floor=_FLOOR)
