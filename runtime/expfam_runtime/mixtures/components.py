"""Check and arrange the components and the weights of a mixture."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.domains import Interval, Simplex
from expfam_runtime.core.parameters import frozen_copy, require_inside
from expfam_runtime.core.rounding import SLACK
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.information.kept import stacked

WEIGHT = Interval("finite and not negative", lower=0, closed=(True, False))


def stack(members: Iterable[Family]) -> Family:
    """One batched member, with the given members along a new first axis."""
    listed = list(members)
    if not listed:
        raise InputError("components must hold at least one member")
    first = listed[0]
    for i, member in enumerate(listed):
        if not isinstance(member, Family) or type(member) is not type(first):
            raise ArgumentError(
                f"components must be members of one family, but components[{i}] is of type "
                f"{type(member).__name__}" + (f", after a {type(first).__name__}" if i else "")
            )
        if (member.batch_shape, member.dimension) != (first.batch_shape, first.dimension):
            raise InputError(
                f"components must have one shape, but the first has {_shape(first)} and "
                f"components[{i}] has {_shape(member)}"
            )
    values = {name: np.stack([m.parameters[name] for m in listed]) for name in first.parameters}
    for name in first.definition.fixed:
        if all(np.array_equal(m.context[name], first.context[name]) for m in listed):
            values[name] = first.context[name]
    values |= stacked([member._batch for member in listed])
    batch = first._of(values)._with_estimated({k for m in listed for k in m._estimated})
    if len(names := {member._names for member in listed} - {None}) > 1:
        raise InputError("components were fitted to frames with other columns, or in another order")
    return batch._noting(next(iter(names), None), {k for m in listed for k in m._by_row})


def _shape(member: Family) -> str:
    return f"batch shape {member.batch_shape} and points of shape {member.event_shape}"


def checked_components(components: Family | Iterable[Family]) -> Family:
    """One member of batch shape (k,), or (k, columns) for a scalar family."""
    if not isinstance(components, Family):
        if not isinstance(components, Iterable):
            raise ArgumentError(
                "components must be a batched member or a list of members, not "
                f"{type(components).__name__}"
            )
        components = stack(components)
    shape = components.batch_shape
    if not 1 <= len(shape) <= (1 if components.event_shape else 2) or 0 in shape:
        raise InputError(
            "components must have the batch shape (k,), or (k, columns) for a scalar family over "
            f"independent columns, with no empty axis; this batch shape is {shape}"
        )
    return components


def checked_weights(weights: ArrayLike | None, count: int) -> Array:
    """A read-only copy of `count` weights that add up to 1; equal ones for None."""
    values: Array = frozen_copy(
        np.full(count, 1 / count) if weights is None else weights, "weights", Simplex("", WEIGHT)
    )
    if values.shape != (count,):
        raise InputError(
            f"weights must have one entry per component, so the shape {(count,)}; "
            f"their shape is {values.shape}"
        )
    require_inside("weights", values, WEIGHT, {})
    with np.errstate(over="ignore"):
        total = float(values.sum())
    if not abs(total - 1) <= SLACK:
        raise InputError(f"weights must add up to 1, but their sum is {total!r}")
    return values


def padded(shares: Array, weights: Array) -> Array:
    """(rows, k) shares, from those of the components of positive weight."""
    if shares.shape[1] == len(weights):
        return shares
    whole = np.zeros((len(shares), len(weights)))
    whole[:, weights > 0] = shares
    return whole
