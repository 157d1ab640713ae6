"""The means of t for rows that lie close together, from t(x) - t(c) at one of the rows, c.

Such means agree with t of the mean row in their leading digits, and the estimate hangs on the
others. Each difference is found without cancellation, as log x - log c is by log1p((x - c)/c), so
its sum in float64 is as good as that of t in double-double, and three times as quick.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.core.definition import Definition
from expfam_runtime.fitting.moments import Moments, measure
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.rows import Rows
from expfam_runtime.fitting.sums import LONGEST_BLOCK, Precision, sum_rows
from expfam_runtime.precision.schedule import DOUBLE, SINGLE, arithmetic

# Plain sums of logarithms fall short once the rows' deviation is under 7% of their mean, and then
# this many of them lie within this share of one.
_GLANCE, _CLOSE = 16, 0.2


@dataclass
class _Offset:
    """A value at c, and what it gains from there to x. It has rules for t's usual terms."""

    base: Value
    gain: Value

    def __neg__(self) -> "_Offset":
        return _Offset(-self.base, -self.gain)

    def __rtruediv__(self, number: int) -> "_Offset":
        return _Offset(
            number / self.base, -number * self.gain / self.base / (self.base + self.gain)
        )

    def __pow__(self, power: int) -> "_Offset":
        if power != 2:
            return NotImplemented
        return _Offset(self.base**2, self.gain * (2 * self.base + self.gain))


@dataclass
class _Offsets:
    """The functions of such values."""

    xp: Rung

    def log(self, v: _Offset) -> _Offset:
        return _Offset(self.xp.log(v.base), self.xp.log1p(v.gain / v.base))

    def log1p(self, v: _Offset) -> _Offset:
        return _Offset(self.xp.log1p(v.base), self.xp.log1p(v.gain / (1 + v.base)))


def _gains(definition: Definition, xp: Rung, rows: Rows, x: Value, fixed: Any, row: Any) -> Any:
    centre = xp.number(row)
    blocks = definition.t.function(_Offsets(xp), _Offset(centre, x - centre))
    return [rows.sum(block.gain) for block in blocks]


@cache
def _has_rules(definition: Definition) -> bool:
    """Whether t is several numbers that are not centred already, and all follow those rules."""
    if definition.centring or definition.support.rank or len(definition.eta) < 2:
        return False
    try:
        with arithmetic(SINGLE) as xp:
            _gains(definition, xp, Rows(xp, 1, None), xp.number(np.full(1, 0.5)), {}, 0.5)
    except (TypeError, AttributeError):
        return False
    return True


def measure_about_a_row(data: Observations, fixed: Mapping[str, Array]) -> Moments | None:
    """The moments in double-double, if there are many rows and they look close; or else None."""
    definition = data.definition
    if len(data) <= LONGEST_BLOCK or not _has_rules(definition):
        return None
    row = data.typical_row()
    with np.errstate(all="ignore"):
        close = abs(data.x[:: len(data) // _GLANCE] - row) < _CLOSE * abs(row)
    if not (close.all() and np.all(data.support.contains(row, data.context))):
        return None
    there = measure(Observations(definition, row[None], None, fixed), fixed, Precision(DOUBLE))
    if not (there and (sums := sum_rows(_gains, data, Precision(SINGLE), fixed, row))):
        return None
    with arithmetic(SINGLE):
        gains = [total / sums[0] for total in sums[1:]]
    with arithmetic(DOUBLE) as xp:
        means = [mean + xp.number(gain) for mean, gain in zip(there.means, gains, strict=True)]
        return Moments(DOUBLE, xp.number(sums[0]), means)
