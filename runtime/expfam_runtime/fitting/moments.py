"""The weighted means of t over some rows, with error bounds, and how two sets of them merge."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Rung, Value
from expfam_runtime.core.definition import Definition
from expfam_runtime.fitting.observations import Observations, Rows
from expfam_runtime.fitting.sums import (
    DOUBLE,
    HIGH,
    HIGHEST,
    SINGLE,
    Summation,
    arithmetic,
    sum_rows,
)

__all__ = [
    "DOUBLE",
    "HIGH",
    "HIGHEST",
    "SINGLE",
    "Moments",
    "arithmetic",
    "centre_of",
    "lifted",
    "measure",
    "merge",
]

# Up to this many numbers, Arb is quicker than double-double's many calls of NumPy.
_FEW = 64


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
        few = sum(prod(mean.shape) for mean in self.means) <= _FEW
        return max(self.bits, HIGH if few else DOUBLE)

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


def centre_of(definition: Definition, row: Array, fixed: Mapping[str, Array]) -> Any:
    """The point about which to sum: the linear block at one row, or None with no centring."""
    if definition.centring is None:
        return None
    with np.errstate(all="ignore"):
        centre = definition.centring.base.within(FLOATS, {"x": row, **fixed})[0]
    return centre if np.isfinite(centre).all() else np.zeros_like(centre)


def measure(
    definition: Definition,
    data: Observations,
    fixed: Mapping[str, Array],
    centre: Any,
    bits: int,
    wide: bool = False,
) -> Moments | None:
    """One pass over the rows, summed in these `bits`; None if no row has any weight."""
    totals, rung = definition.totals, Summation(bits, wide)

    def terms(xp: Rung, rows: Rows, x: Value) -> Any:
        about = () if centre is None else (xp.number(centre),)
        return totals.function(xp, rows, x, *about, *lifted(xp, totals.names, fixed))

    sums = sum_rows(terms, data, rung, 2 in totals.returns)
    if not sums:
        return None
    with arithmetic(rung.result_bits) as xp:
        weight, means = sums[0], [total / sums[0] for total in sums[1:]]
        if (centring := definition.centring) is not None:
            means[centring.square] -= _square(xp, definition, means[centring.linear], fixed)
    return Moments(rung.result_bits, weight, means, centre)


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
