"""Find the nodes that some values of theta need: where their mass is, and how fine a step.

Each round keeps the nodes that carry mass, and those about any local peak that might. What is kept
falls into runs, and each run is refined by itself until its trapezoid rule has settled.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import BALLS, Array, Rung, Value
from expfam_runtime.arithmetic.bounded import UNIT
from expfam_runtime.integration.lattice import Lattice, Run
from expfam_runtime.integration.measure import within

#: No rule is made more accurate than this. It resolves the KL of members one float apart.
RULE_BITS = 160
# Nats kept beyond the precision, for the number of nodes and for the factors of t in a moment.
_MARGIN = 12
# Nodes kept on each side of those that matter.
_PAD = 3
# When the rules with steps h and 2h differ by this, the first is right to over 16 digits.
_SETTLED = 1e-11
# A height is a sum of terms that each carry some tens of roundings. Noise beyond the second
# number hides the shape of a peak.
_ROUNDINGS, _MOST_NOISE = 32, 1e-4
# Between nodes, a peak that falls by more nats than this to a neighbour may rise much higher.
_SHARP = 2.0
# Members that would need more than the first number together are served apart.
_SHARED_NODES, _MOST_NODES = 2048, 1 << 15
_MOST_ROUNDS, _EXTENSION = 400, 64
# Sums against these waves give the mass, and the errors of the rules with steps 2h, 4h and 8h.
_WAVES = np.exp(2j * np.pi * np.outer(np.arange(8), [0, 1 / 2, 1 / 4, 1 / 8]))

#: For some runs: the log terms by row and node, less each row's greatest, and their noise.
Heights = Callable[[Sequence[Run]], tuple[Array, float]]
#: A run and, if it has settled, the share of its nodes that would do.
_Outcome = tuple[Run, float | None]


class Failure(Enum):
    """Why there is no rule."""

    UNKNOWN = "this precision cannot find one"
    DIVERGES = "the terms still rise at the last node"


def lowered(xp: Rung, exponents: Value) -> tuple[Value, Value]:
    """The exponents less an exact number near each row's greatest, and those numbers."""
    rows, shifted = np.arange(exponents.shape[0]), exponents
    for _ in range(1 + xp.bits // 50):  # Each pass tells apart another float's worth of digits.
        heights = xp.midpoint(shifted)
        if xp.bits > 106 and np.isposinf(heights).any():
            heights = xp.midpoint(xp.sign(shifted) * xp.log1p(abs(shifted)))
        best = np.where(heights == heights, heights, -np.inf).argmax(axis=1)
        top = xp.exact(exponents[rows, best])
        shifted = exponents - top[:, None]
        if np.all(abs(xp.midpoint(top)) < 2**50) or not (xp.midpoint(shifted) > 1).any():
            break
    return shifted, top


def _log_steps(runs: Sequence[Run]) -> Any:
    logs = [math.log(run.step or 1) for run in runs]
    return logs[0] if len(runs) == 1 else np.repeat(logs, [run.size for run in runs])


def _in_floats(lattice: Lattice, theta: Array, runs: Sequence[Run]) -> tuple[Array, float]:
    tables = [lattice.table(run) for run in runs]
    t = np.concatenate([table.rough_t for table in tables])
    weight = np.concatenate([table.rough_weight for table in tables])
    heights = theta @ t.T + (weight - _log_steps(runs))
    best = np.fmax(heights, -np.inf).argmax(axis=1)
    size = (abs(theta * t[best]).sum(axis=1) + abs(weight[best])).max()
    return heights - heights[np.arange(len(theta)), best, None], _ROUNDINGS * UNIT * size


def _precisely(
    xp: Rung, lattice: Lattice, theta: Value, runs: Sequence[Run]
) -> tuple[Array, float]:
    table = lattice.rule(runs, xp)
    with within(xp):
        exponents = xp.matmul(theta, xp.transpose(table.t)) + table.log_weight - _log_steps(runs)
        shifted = lowered(xp, exponents)[0]
    heights, radius = xp.midpoint(shifted), xp.radius(shifted)
    best = np.fmax(heights, -np.inf).argmax(axis=1)
    top = np.arange(len(heights)), best
    noise = 0.0 if _is_outermost(lattice, runs, best[0]) else radius[top].max()
    return heights - heights[top][:, None], noise


def _is_outermost(lattice: Lattice, runs: Sequence[Run], node: int) -> bool:
    """Whether a node ends a scan. The scan will go further, however noisy its heights are."""
    for run in runs:
        if node < run.size:
            ends = zip((0, run.size - 1), lattice.room(run, True), strict=True)
            return any(node == end and room is not None for end, room in ends)
        node -= run.size
    return False


def find_rule(lattice: Lattice, xp: Rung, theta: Value) -> list[Run] | Failure:
    """The runs that serve every row of theta, to the precision of the arithmetic."""
    if lattice.measure.support.rank:
        return lattice.scan
    if not lattice.scan:
        return Failure.UNKNOWN
    with np.errstate(all="ignore"):
        rough = xp.midpoint(theta)
        found = _search(lattice, partial(_in_floats, lattice, rough), xp.bits, patient=False)
        if isinstance(found, Failure):
            if xp.bits == BALLS.bits or len(rough) > 1:
                return Failure.UNKNOWN
            found = _search(lattice, partial(_precisely, xp, lattice, theta), xp.bits, patient=True)
    return found


def _search(lattice: Lattice, heights_of: Heights, bits: int, patient: bool) -> list[Run] | Failure:
    depth = min(bits, RULE_BITS) * math.log(2) + _MARGIN
    runs = lattice.scan
    for _ in range(_MOST_ROUNDS):
        heights, noise = heights_of(runs)
        if not noise < _MOST_NOISE:
            return Failure.UNKNOWN
        sizes = np.concatenate([lattice.table(run).size for run in runs])
        # A node counts with its factor in the second moments, where that exceeds the peak's.
        least = sizes[np.fmax(heights, -np.inf).argmax(axis=1)].min()
        floor = -depth - 2 * np.maximum(sizes - least, 0)
        following, start = [], 0
        for run in runs:
            own = slice(start, start := start + run.size)
            for outcome in _next_runs(lattice, run, heights[:, own], floor[own], noise, patient):
                if isinstance(outcome, Failure):
                    return outcome
                following.append(outcome)
        runs = [run for run, _ in following]
        nodes = sum(run.size for run in runs if run.step)
        if nodes > (_MOST_NODES if len(heights) == 1 else _SHARED_NODES) or not runs:
            return Failure.UNKNOWN
        if all(factor for _, factor in following):
            if nodes and lattice.measure.support.integer and not lattice.measure.smooth:
                return Failure.UNKNOWN
            halvings = (bits > 53) + (bits > 106) + (noise > _SETTLED)
            return [scaled(run, factor * 2**halvings) for run, factor in following if factor]
    return Failure.UNKNOWN


def scaled(run: Run, factor: float) -> Run:
    """The same stretch with `factor` times as many nodes."""
    if not run.step:
        return run
    first, last = math.ceil(run.first * factor), math.floor(run.last * factor)
    return Run(run.piece, run.step / factor, first, last)


def _next_runs(
    lattice: Lattice, run: Run, heights: Array, floor: Array, noise: float, patient: bool
) -> Iterator[_Outcome | Failure]:
    """What a run becomes."""
    kept: Any = (heights > floor).any(axis=0)
    sharp = np.zeros(run.size, bool)
    if run.step:
        left, middle, right = heights[:, :-2], heights[:, 1:-1], heights[:, 2:]
        fall = middle - np.minimum(left, right)
        peaks = (middle > left) & (middle >= right) & (fall > _SHARP)
        sharp[1:-1] = (peaks & (middle + fall > floor[1:-1])).any(axis=0)
        if kept[0] or kept[-1]:
            wider = _extended(run, lattice.room(run, patient), kept, heights)
            if wider is not None:
                yield wider
                return
    nodes = np.flatnonzero(kept | sharp)
    if not len(nodes):
        return
    breaks = np.flatnonzero(np.diff(nodes) > 2 * _PAD + 1).tolist() if run.step else []
    for start, stop in zip([0, *(i + 1 for i in breaks)], [*breaks, -1], strict=True):
        first, last = max(int(nodes[start]) - _PAD, 0), min(int(nodes[stop]) + _PAD, run.size - 1)
        part = Run(run.piece, run.step, run.first + first, run.first + last)
        weights = np.exp(heights[:, first : last + 1])
        if math.isnan(weights.sum()) or abs(part.first) + abs(part.last) > 2**50:
            yield Failure.UNKNOWN
        elif not run.step:
            yield part, 1
        elif (terms := lattice.as_terms(part)) is not None:
            yield terms, None
        else:
            factor = _refinement(weights, floor[first : last + 1].max(), noise)
            factor = 8 if sharp[first : last + 1].any() else factor
            yield (scaled(part, factor), None) if factor > 1 else (part, factor)


def _refinement(weights: Array, floor: float, noise: float) -> float:
    """By what factor the number of a run's nodes must grow, or may shrink."""
    mass, *errors = abs(weights @ _WAVES[np.arange(weights.shape[1]) % 8]).T
    # A light run may rule a moment, so it must settle by itself, as far as its cut ends allow.
    scale = np.maximum(mass, min(1e3 * math.exp(floor) / _SETTLED, 1))
    half, quarter, eighth = (errors / scale).max(axis=1)
    enough = max(_SETTLED, 4 * noise)
    if half > enough or quarter > 1e-2:  # Symmetry alone can make the first vanish.
        return 8 if quarter > 0.3 else 4 if half > 1e-6 else 2
    return 1 if quarter > enough else 1 / 2 if eighth > enough else 1 / 4


def _extended(
    run: Run, room: Sequence[int | None], kept: Any, heights: Array
) -> _Outcome | Failure | None:
    """A scan that reaches further, where mass remains at its end."""
    more = [0, 0]
    for end, left in zip((0, -1), room, strict=True):
        if left is not None and kept[end]:
            if left <= 0:
                # The map's own slope grows by a quarter of the step, even as the terms fall.
                rise = heights[0, end] - heights[0, 1 if end == 0 else -2]
                rising = len(heights) == 1 and heights[0, end] == 0 and rise > run.step / 4 - 1e-12
                return Failure.DIVERGES if rising else Failure.UNKNOWN
            more[end] = min(left, _EXTENSION)
    wider = run._replace(first=run.first - more[0], last=run.last + more[1])
    return (wider, None) if any(more) else None
