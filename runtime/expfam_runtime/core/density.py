"""A log density at any points: its formula on the support, and -inf elsewhere."""

from functools import cache, partial
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.bounded import everywhere
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.counts import FEWEST_POINTS, through_table
from expfam_runtime.core.definition import Law
from expfam_runtime.core.domains import Context, Integers
from expfam_runtime.core.inputs import as_real
from expfam_runtime.errors import InputError
from expfam_runtime.precision import Accurate

_FLOAT64 = np.dtype(np.float64)


def log_density_within(law: Law, xp: Rung, x: Value, *parameters: Value) -> Value:
    """The log density as part of a formula, with the arguments of `law.log_density`."""
    formula, support, point = law.log_density, law.support, xp.midpoint(x)
    context: dict[str, Any] = dict(
        zip(formula.names[1:], map(xp.midpoint, parameters), strict=True)
    )
    context["d"] = support.dimension_of(x.shape)
    value = formula.function(xp, x, *parameters)
    with np.errstate(all="ignore"):
        inside = support.contains(point, context, closure=True)
        if everywhere(inside):
            return value
        missing = np.isnan(point).any(tuple(range(-support.rank, 0)))
    return xp.where(inside, value, xp.number(np.where(missing, np.nan, -inf)))


@cache
def accurate_log_density(law: Law) -> Accurate:
    """The log density at any points, with the arguments of `law.log_density`."""
    formula = law.log_density
    movable = [name != "x" and name not in law.fixed for name in formula.names]
    return Accurate(partial(log_density_within, law), formula.ranks, (0,), movable=movable)


class LogDensity:
    """The log density of one member, or of a batch, as a function of x."""

    def __init__(self, law: Law, context: Context, batch_shape: Shape) -> None:
        # The bound method is called sooner than the object.
        self._accurate, self._support = accurate_log_density(law).__call__, law.support
        self._parameters = [context[name] for name in law.log_density.names[1:]]
        self._batch_shape = batch_shape
        self._event_shape = law.support.shape(context["d"])
        self._is_of_counts = isinstance(law.support, Integers) and not batch_shape

    def at(self, x: Any) -> Array:
        """The log density at each point, broadcast against the batch."""
        support = self._support
        if support.rank or type(x) is not np.ndarray or x.dtype is not _FLOAT64:
            x = support.snapped(as_real(support.as_reals(x), "x"))
            if x.size < FEWEST_POINTS:  # A long array is converted block by block.
                x = x.astype(np.float64, copy=False)
        if self._event_shape or self._batch_shape:
            self._require_fitting(x.shape)
        if self._is_of_counts and x.size >= FEWEST_POINTS:
            return through_table(lambda counts: self._accurate(counts, *self._parameters)[0], x)
        return self._accurate(x, *self._parameters)[0]

    def _require_fitting(self, whole: Shape) -> None:
        event = self._event_shape
        shape = whole[: len(whole) - len(event)]
        if whole[len(shape) :] != event:
            raise InputError(f"x must end in the shape {event} of one point; its shape is {whole}")
        if self._batch_shape not in ((), shape):
            try:
                np.broadcast_shapes(shape, self._batch_shape)
            except ValueError:
                raise InputError(
                    f"x holds points in the shape {shape}, which does not broadcast with the "
                    f"member's batch shape {self._batch_shape}"
                ) from None
