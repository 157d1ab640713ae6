"""Taking the entries that float64 could not settle through the higher rungs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.arb.arithmetic import arbitrary, holding_branches, nudged
from expfam_runtime.arithmetic.balls.arithmetic import trapping
from expfam_runtime.arithmetic.bounded import UNIT, Bounded
from expfam_runtime.arithmetic.doubled.arithmetic import DOUBLED
from expfam_runtime.arithmetic.floats import FLOATS
from expfam_runtime.arithmetic.interface import Array, Mask, Rung, Value
from expfam_runtime.errors import InputError
from expfam_runtime.precision.acceptance import NEGLIGIBLE, Verdict, judge
from expfam_runtime.precision.layout import Group
from expfam_runtime.precision.schedule import DOUBLE, above_float64

# Arb holds about 100 bytes an element, and its lock for the whole group.
_ARB_ELEMENTS = 2048
# A limit is read off epsilon = 2**-N at N, 2N and 4N. Arb's exponents are unbounded, so the first
# triples (N, bits, drift) settle slow powers and logarithms cheaply. Only the others can hold
# 1 - epsilon, and can step to either side of a removable singularity inside a domain.
_LIMIT_SCHEDULES = ((2**64, 256, 0), (2**1100, 2560, 0), (1200, 16000, 1), (1200, 16000, -1))


@dataclass(slots=True)
class Request:
    """A function, the ranks of what it takes and returns, and the accuracy demanded of it."""

    function: Callable[..., Value]
    ranks: Sequence[int]
    returns: Sequence[int]
    tolerance: float
    floor: float
    lifted: dict[tuple[int, int], tuple[Value, Value]] = field(default_factory=dict)

    @classmethod
    def checked(
        cls,
        function: Callable[..., Value],
        ranks: Sequence[int],
        returns: Sequence[int],
        tolerance: float,
        floor: float,
    ) -> "Request":
        """Build one, if the accuracy can be asked for."""
        if not (tolerance > 0 and floor >= 0):
            raise InputError(f"need tolerance > 0 and floor >= 0, not {tolerance} and {floor}")
        return cls(function, ranks, returns, tolerance, max(floor, NEGLIGIBLE))

    def results(self, xp: Rung, values: Sequence[Value]) -> Sequence[Value]:
        """Call the function."""
        returned = self.function(xp, *values)
        results = returned if isinstance(returned, tuple | list) else (returned,)
        if len(results) != len(self.returns):
            raise InputError(f"expected {len(self.returns)} results, but got {len(results)}")
        return results

    def verdicts(self, xp: Rung, results: Sequence[Value]) -> list[Verdict]:
        """Test the results."""
        return [
            judge(xp, result, rank, self.tolerance, self.floor)
            for result, rank in zip(results, self.returns, strict=True)
        ]

    def lift(self, xp: Rung, group: Group) -> list[Value]:
        """Lift a group's arguments. A shared matrix is lifted once, to be factorised once."""
        values = []
        for i, argument in enumerate(group.arguments):
            source, value = self.lifted.get((i, xp.bits), (None, None))
            if source is not argument:
                value = xp.number(argument)
                if self.ranks[i] == 2 and not group.varies[i]:
                    self.lifted[i, xp.bits] = argument, value
            values.append(value)
        return values


def per_entry(flags: Any, rank: int) -> Any:
    """Tell for each batch entry whether any flag is set along its event axes."""
    return flags.any(tuple(range(-abs(rank), 0))) if rank else flags


def has_nan(group: Group, ranks: Sequence[int]) -> Mask:
    """Tell which entries have a NaN among their arguments, so that no precision can help."""
    found = np.zeros(group.size, bool)
    for argument, rank in zip(group.arguments, ranks, strict=True):
        found |= per_entry(np.isnan(FLOATS.number(argument)), rank)
    return found


class Escalation:
    """The results for a group of entries, which start as NaN and fill in as rungs settle them."""

    def __init__(self, request: Request, group: Group, events: Sequence[tuple[int, ...]]) -> None:
        self.request, self.group = request, group
        self.midpoints = [np.full((group.size, *event), np.nan) for event in events]
        self.radii = [np.full((group.size, *event), np.inf) for event in events]

    def run(self) -> None:
        """Escalation until every entry is settled or the rungs run out."""
        rows = np.arange(self.group.size)
        if DOUBLE in above_float64(self.group.size * self._entry_cost()):
            with trapping():
                results = self.request.results(DOUBLED, self.request.lift(DOUBLED, self.group))
            rows = self._record(rows, self.request.verdicts(DOUBLED, results))
        if not len(rows):
            return
        distinct, copies = self._distinct(rows)
        step = max(1, _ARB_ELEMENTS // self._entry_cost())
        with np.errstate(all="ignore"):
            for start in range(0, len(distinct), step):
                self._run_arb(distinct[start : start + step])
        if len(distinct) < len(rows):
            for array in (*self.midpoints, *self.radii):
                array[rows] = array[copies]

    def _entry_cost(self) -> int:
        pairs = zip(self.group.arguments, self.group.varies, strict=True)
        return max([1, *(math.prod(a.shape[varies:]) for a, varies in pairs)])

    def _distinct(self, rows: Any) -> tuple[Any, Any]:
        """Return the rows with distinct arguments, and for each row the one that it repeats."""
        if len(rows) == 1:
            return rows, rows
        group = self.group.take(rows)
        varying = [a for a, varies in zip(group.arguments, group.varies, strict=True) if varies]
        if any(isinstance(a, Bounded) for a in varying):
            return rows, rows
        columns = [np.zeros((len(rows), 1)), *(a.reshape(len(rows), -1) for a in varying)]
        table = np.ascontiguousarray(np.hstack(columns), np.float64)
        keys = table.view(np.dtype((np.void, table[0].nbytes))).ravel()
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return rows[first], rows[first][inverse]

    def _record(self, rows: Any, verdicts: Sequence[Verdict]) -> Any:
        """Store what was accepted, and return the rows that still lack something."""
        lacking = np.zeros(len(rows), bool)
        for j, (mid, radius, accepted) in enumerate(verdicts):
            with np.errstate(all="ignore"):
                radius = radius + np.where(np.isfinite(mid), UNIT * abs(mid), 0.0)
            self.midpoints[j][rows] = np.where(accepted, mid, self.midpoints[j][rows])
            radii = self.radii[j][rows] = np.where(accepted, radius, self.radii[j][rows])
            lacking |= per_entry(radii == np.inf, self.request.returns[j])
        return rows[lacking]

    def _run_arb(self, rows: Any) -> None:
        request = self.request
        for bits in above_float64(0):
            with arbitrary(bits) as xp:
                results = request.results(xp, request.lift(xp, self.group.take(rows)))
                left = self._record(rows, request.verdicts(xp, results))
                if not len(left):
                    return
                stuck = np.zeros(len(rows), bool)
                for result, rank in zip(results, request.returns, strict=True):
                    stuck |= per_entry(xp.number(result).indeterminate(), rank)
            if stuck.any():
                limits = np.intersect1d(rows[stuck], left)
                left = np.setdiff1d(left, limits)
                self._take_limits(limits)
            if not len(rows := left):
                return

    def _take_limits(self, rows: Any) -> None:
        request = self.request
        for exponent, bits, drift in _LIMIT_SCHEDULES:
            if not len(rows):
                return
            arguments, trials = self.group.take(rows).arguments, []
            for multiple in (1, 2, 4):
                with arbitrary(bits) as xp:
                    # Each argument drifts at a rate of its own, so that equal ones part.
                    moved = [
                        nudged(xp, a, multiple * exponent, drift * rate)
                        for rate, a in enumerate(arguments, 1)
                    ]
                    results = request.results(holding_branches(xp), moved)
                    trials.append(request.verdicts(xp, results))
            rows = self._record(rows, [_trend(request, *t) for t in zip(*trials, strict=True)])


def _trend(request: Request, first: Verdict, second: Verdict, third: Verdict) -> Verdict:
    """Read a limit off the values at epsilon, epsilon**2 and epsilon**4."""
    early, late = second.midpoint - first.midpoint, third.midpoint - second.midpoint
    noise = first.radius + second.radius + third.radius
    allowed = request.tolerance * abs(third.midpoint) + request.floor + noise
    settles = (second.midpoint == third.midpoint) | (abs(late) < allowed)
    # The slowest divergence recognised is log(epsilon), whose steps double.
    diverges = ~settles & (abs(early) > noise) & (late / early > 1.99)
    midpoint: Array = np.where(diverges, np.copysign(np.inf, late), third.midpoint)
    radius = np.where(np.isfinite(midpoint), abs(late) + noise, 0.0)
    return Verdict(
        midpoint, radius, (settles | diverges) & first.accepted & second.accepted & third.accepted
    )
