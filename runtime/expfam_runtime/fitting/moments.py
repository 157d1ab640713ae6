"""The weighted means of t over some rows, with error bounds, and how two sets of them merge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.core.definition import Definition
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.rows import Rows
from expfam_runtime.fitting.sums import Precision, sum_rows
from expfam_runtime.precision.schedule import DOUBLE, HIGH, above_float64, arithmetic


@dataclass
class Moments:
    """The means of t, in the arithmetic of `bits`.

    With a centring, the linear block is relative to `centre`, and the square block is taken
    about the mean: a variance.
    """

    bits: int
    weight: Value
    means: list[Value]
    centre: Any = None

    def finer(self) -> int:
        """The cheapest precision above float64 that holds these moments whole."""
        return max(self.bits, above_float64(sum(prod(mean.shape) for mean in self.means))[0])

    def central(self, xp: Rung, definition: Definition) -> list[Value]:
        """The means in an arithmetic, with the centre added back."""
        means = [xp.number(mean) for mean in self.means]
        if definition.centring is not None and self.centre is not None:
            means[definition.centring.linear] += xp.number(self.centre)
        return means

    def eta(self, xp: Rung, definition: Definition, fixed: Mapping[str, Array]) -> list[Value]:
        """The plain means of t."""
        means = self.central(xp, definition)
        if (centring := definition.centring) is not None:
            means[centring.square] += _square(xp, definition, means[centring.linear], fixed)
        return means


def lifted(xp: Rung, names: tuple[str, ...], fixed: Mapping[str, Array]) -> list[Value]:
    """The fixed parameters among a formula's arguments, which come last, in an arithmetic."""
    return [xp.number(fixed[name]) for name in names if name in fixed] if fixed else []


def _square(xp: Rung, definition: Definition, value: Value, fixed: Mapping[str, Array]) -> Value:
    assert definition.centring is not None
    form = definition.centring.form
    return form.function(xp, value, *lifted(xp, form.names, fixed))


def totals(
    definition: Definition, xp: Rung, rows: Rows, x: Value, fixed: Any, row: Any = None
) -> Sequence[Value]:
    """The sums of t. With a centring they are about one row, or else about 0."""
    about = [] if definition.centring is None else [_centre(xp, definition, row, fixed)]
    formula = definition.totals
    return tuple(formula.function(xp, rows, x, *about, *lifted(xp, formula.names, fixed)))


def _centre(xp: Rung, definition: Definition, row: Any, fixed: Mapping[str, Array]) -> Value:
    if row is None or definition.centring is None:
        return xp.number(0)
    base = definition.centring.base
    return base.function(xp, xp.number(row), *lifted(xp, base.names, fixed))


def averaged(
    definition: Definition, xp: Rung, sums: list[Value], fixed: Mapping[str, Array], row: Any = None
) -> Moments:
    """The moments, from the total weight and the `totals`."""
    weight, means = sums[0], [total / sums[0] for total in sums[1:]]
    if (centring := definition.centring) is None:
        return Moments(xp.bits, weight, means)
    means[centring.square] -= _square(xp, definition, means[centring.linear], fixed)
    return Moments(xp.bits, weight, means, _centre(xp, definition, row, fixed))


def measure(data: Observations, fixed: Mapping[str, Array], precision: Precision) -> Moments | None:
    """One pass over the rows; None if no row has any weight."""
    row = data.typical_row() if data.definition.centring and len(data) else None
    if not (len(data) and (sums := sum_rows(totals, data, precision, fixed, row))):
        return None
    with arithmetic(precision.result_bits) as xp:
        return averaged(data.definition, xp, sums, fixed, row)


def merge(definition: Definition, a: Moments, b: Moments, fixed: Mapping[str, Array]) -> Moments:
    """The moments of both sets of rows, by Chan's update, in a precision that loses nothing."""
    merged = _merge(definition, a, b, fixed, max(a.finer(), b.finer()))
    if merged.bits == DOUBLE:
        with arithmetic(DOUBLE) as xp:
            if not all(np.isfinite(xp.radius(mean)).all() for mean in merged.means):
                return _merge(definition, a, b, fixed, HIGH)  # it overflowed
    return merged


def _merge(
    definition: Definition, a: Moments, b: Moments, fixed: Mapping[str, Array], bits: int
) -> Moments:
    with arithmetic(bits) as xp:
        # An error in a weight only shifts weight between the two sets, which is harmless.
        weight_a, weight_b = (xp.exact(xp.number(side.weight)) for side in (a, b))
        weight = weight_a + weight_b
        first, second = a.central(xp, definition), b.central(xp, definition)
        means = [(weight_a * u + weight_b * v) / weight for u, v in zip(first, second, strict=True)]
        if (centring := definition.centring) is not None:
            gap = _square(xp, definition, second[centring.linear] - first[centring.linear], fixed)
            means[centring.square] += gap * (weight_a / weight * weight_b / weight)
    return Moments(bits, weight, means)
