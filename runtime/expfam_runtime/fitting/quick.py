"""A first try for one short list of numbers, where calls cost more than arithmetic.

It keeps the same error bounds as `summarize`, and leaves to that whatever is out of the ordinary:
a faulty row, an overflow, or an estimate in doubt.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from expfam_runtime.definition import Definition
from expfam_runtime.domains import is_location
from expfam_runtime.fitting.estimate import is_as_good_as
from expfam_runtime.numerics import BALLS, FLOATS, Array, Value, trapping
from expfam_runtime.numerics.balls.ball import UNDERFLOW_ZONE, Ball
from expfam_runtime.numerics.bounded import UNIT
from expfam_runtime.numerics.dense import sum_roundings
from expfam_runtime.numerics.ladder import TOLERANCE
from expfam_runtime.parallel.blocks import BLOCK_ELEMENTS

_add_up = np.add.reduce
# Enough for any block, and for the division by the count.
_ROUNDING = UNIT * (sum_roundings(BLOCK_ELEMENTS) + 1)


class _Means:
    """Stands in for `Rows`, as if the rows had equal weights that add up to 1."""

    @staticmethod
    def sum(values: Ball) -> Ball:
        if type(values) is not Ball:
            raise FloatingPointError
        terms, count = values.mid, len(values.mid)
        rad = (values.rel + _ROUNDING) * _add_up(abs(terms)) / count
        if rad < UNIT * UNDERFLOW_ZONE and (rad or values.rad is not None):
            raise FloatingPointError
        if values.rad is not None:
            rad += _add_up(values.rad) / count if values.rad.ndim else values.rad
        return Ball(_add_up(terms) / count, 0.0, rad)


def quick_estimate(
    definition: Definition, x: Array, fixed: Mapping[str, Array]
) -> dict[str, Any] | None:
    """The source parameters for unweighted numbers, or None if the general way is needed."""
    totals, formula, centring = definition.totals, definition.estimate, definition.centring
    if definition.support.rank or any(totals.returns + formula.returns):
        return None
    known: dict[str, Value] = {}
    for name, value in fixed.items():
        if value.ndim:
            return None
        known[name] = Ball(value)
    if not definition.support.holds(x, fixed):
        return None
    try:
        with trapping():
            known["rows"], known["x"] = _Means, Ball(x)
            if centring is not None:
                centre = centring.base.within(FLOATS, {"x": x[len(x) // 2], **fixed})
                known["centre"] = Ball(centre)
            means = list(totals.within(BALLS, known))
            if centring is not None:
                form, linear = centring.form, means[centring.linear]
                rest = map(known.get, form.names[1:])
                means[centring.square] -= form.function(BALLS, linear, *rest)
                means[centring.linear] += known["centre"]
            rest = map(known.get, formula.names[len(means) :])
            results = formula.function(BALLS, *means, *rest)
    except FloatingPointError:
        return None
    values = {}
    for (name, domain), result in zip(definition.parameters.items(), results, strict=True):
        if type(result) is not Ball:
            return None
        size, rad = abs(float(result.mid)), float(result.rad or 0.0)
        if not rad <= (TOLERANCE - result.rel) * size and not (
            is_location(domain) and is_as_good_as(BALLS, result, means)
        ):
            return None
        values[name] = result.mid
    return values
