"""The theta whose means of t are given, where F is an integral.

On a fixed set of nodes every theta is allowed and <theta, eta> - F is concave, so Newton's method
cannot stall at an edge of the natural domain. It runs first on a window about the points where t
equals eta, then on the rule of its own result until that rule stays the same. A step or two in the
caller's arithmetic then bound the error.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from expfam_runtime.arithmetic import BALLS, DOUBLED, FLOATS, Arithmetic, Array, Rung, Value
from expfam_runtime.arithmetic.bounded import UNIT
from expfam_runtime.integration.integral import EXACT_BITS, Batch, add_up, unknown
from expfam_runtime.integration.lattice import SCAN_STEP, Lattice, Run
from expfam_runtime.integration.measure import Measure, within
from expfam_runtime.integration.newton import Matching, Point, drift
from expfam_runtime.integration.search import RULE_BITS, Failure, find_rule, scaled
from expfam_runtime.parallel.blocks import stop_if_abandoned

# For each try: how far in u the window reaches beyond those points, and its nodes. The later ones
# serve heavy tails, and a light second mode far from the data.
_WINDOWS = ((1.5, 256), (3.0, 1024), (8.0, 4096), (24.0, 4096))
# A node of an integral with this share of the mass shows that the window is too coarse.
_CROWDED = 0.2
# The nodes with this share or more hold the bulk of the mass.
_BULK = 1e-4
# A window gives only a start, so its last step may be this long.
_ROUGHLY = 0.5
# One rounding of a log term: above the first, a failure in floats is tried again in Arb. Above the
# second, the search for a rule would give up.
_NOISY, _HOPELESS = 1e-9, 3e-6
# More bits than these resolve no peak that the lattice can, and make each failure slow.
_MOST_BITS = 1280
_MOST_POLISHES, _SHARED_BITS = 24, 44
_MOST_STAGES, _MOST_RULES, _MOST_NODES = 200, 6, 1 << 14

#: A root, and the rule that serves it.
_Root = tuple[Point, list[Run]]
_Windows = tuple[tuple[float, int], ...]


def natural_from_means(xp: Arithmetic, measure: Measure, *arguments: Value) -> tuple[Value, ...]:
    """The blocks of theta; unknown, or NaN in plain floats, where none has these means.

    The arguments are the blocks of eta, and then as for `Integral`.
    """
    if own := getattr(xp, "natural_from_means", None):  # one that differentiates the root
        return tuple(own(measure, *arguments))
    rung = cast(Rung, xp)
    with within(rung):
        batch = Batch(rung, measure, arguments)
        parts = [
            (rows[i : i + 1], _solve(rung, lattice, batch.rows[row]))
            for lattice, rows in batch.lattices
            for i, row in enumerate(rows)
        ]
        theta = batch.gathered(parts, (len(batch.layout.counts),))
        return batch.layout.blocks(theta / batch.layout.counts if 2 in measure.ranks else theta)


def _solve(xp: Rung, lattice: Lattice, eta: Value) -> Value:
    stop_if_abandoned()
    with np.errstate(all="ignore"):
        rough = xp.midpoint(eta)
        if not np.isfinite(rough).all() or _is_extreme(lattice, rough):
            return unknown(xp)
        # Each precision of a fit has the same means to this many bits, and so shares the search.
        fraction, power = np.frexp(rough)
        nearby = np.ldexp(np.rint(fraction * 2**_SHARED_BITS), power - _SHARED_BITS)
        # Plain floats serve iterations such as EM, which meet many means that no member has.
        windows = _WINDOWS[:2] if xp is FLOATS else _WINDOWS
        key, search = (nearby.tobytes(), windows), partial(_in_floats, lattice, nearby, windows)
        found, noisy = lattice.remembered(key, search)
        work = xp
        if found is None and noisy and DOUBLED.bits < xp.bits <= _MOST_BITS:
            found = _on(Matching(xp, lattice, eta), *next(_windows(lattice, rough, windows)))
        elif found is not None and xp is not BALLS:  # There the one polish makes up for the bits.
            point = Matching(FLOATS, lattice, rough).solve(found[1], found[0].theta)
            found = None if point is None else (point, found[1])
            # Means that were summed in double-double gain nothing from Arb, which is far slower.
            coarse = np.any(xp.radius(eta) > DOUBLED.unit / 16 * abs(rough))
            work = DOUBLED if DOUBLED.bits < xp.bits < EXACT_BITS and coarse else xp
    if found is None:
        return unknown(xp)
    if xp is FLOATS:
        return found[0].theta
    with within(work):
        return xp.number(_polished(work, lattice, work.number(eta), *found))


def _in_floats(lattice: Lattice, eta: Array, windows: _Windows) -> tuple[_Root | None, bool]:
    """The root if floats find it, and whether their rounding may be why they do not."""
    matching, noise = Matching(FLOATS, lattice, eta), None
    for runs, eager in _windows(lattice, eta, windows):
        if (found := _on(matching, runs, eager)) is not None:
            return found, False
        noise = matching.noise if noise is None else noise
        if noise > _HOPELESS:
            break
    return None, bool(noise and noise > _NOISY)


def _on(matching: Matching, runs: list[Run], eager: bool) -> _Root | None:
    point = _on_window(matching, runs, eager) if runs else None
    return None if point is None else _on_own_rule(matching, point)


def _windows(lattice: Lattice, eta: Array, windows: _Windows) -> Iterator[tuple[list[Run], bool]]:
    """Windows to try, from the narrowest, and whether each is eager to close in."""
    if all(run.piece.listed for run in lattice.scan):
        yield lattice.scan, False
        return
    sides = [
        np.sign(lattice.table(run).rough_t.T - eta[:, None], order="C") for run in lattice.scan
    ]
    # For each coordinate and node, whether t passes its mean on the way to the next node.
    passes = [abs(side[:, 1:] - side[:, :-1]) > 0 for side in sides]
    for run, passed in zip(lattice.scan, passes, strict=True):
        # Where all do so together, the data are narrow, and the other passes are mirror images.
        if (
            run.step
            and lattice.measure.smooth
            and len(met := np.flatnonzero((passed[:, 1:] | passed[:, :-1]).all(axis=0)))
        ):
            yield [_window(lattice, run, np.array([met[0], met[-1] + 1]), *windows[0])], True
    crossings = [_crossings(*pair) for pair in zip(lattice.scan, passes, strict=True)]
    for attempt, window in enumerate(windows):
        pairs = zip(lattice.scan, crossings, strict=True)
        tried = ((run, at) for run, at in pairs if len(at) or attempt or run.size == 1)
        runs = [_window(lattice, run, at, *window) for run, at in tried]
        runs = [run for run in runs if lattice.measure.smooth or not run.step]
        yield runs, not attempt


def _is_extreme(lattice: Lattice, eta: Array) -> bool:
    """Whether a mean is the least or the greatest value of its statistic, as no member's is."""
    if not (lattice.measure.support.integer and lattice.scan):
        return False
    t = lattice.remembered("t", lambda: lattice.rule(lattice.scan, FLOATS).rough_t)
    least, most = lattice.remembered("ends", lambda: (np.nanmin(t, 0), np.nanmax(t, 0)))
    return bool(np.any((eta == least) | (eta == most)))


def _crossings(run: Run, passed: Any) -> Any:
    """The nodes where some coordinate passes; in a list from an end, where each first does so."""
    if not run.piece.fading:
        return np.flatnonzero(passed.any(axis=0))
    first = passed[passed.any(axis=1), :: run.piece.fading].argmax(axis=1)
    return np.sort(first if run.piece.fading > 0 else run.size - 2 - first)


def _window(lattice: Lattice, run: Run, crossed: Any, margin: float, nodes: int) -> Run:
    if not run.step:
        if not (len(crossed) and run.piece.fading):
            return run
        inward = crossed[-1] if run.piece.fading > 0 else run.size - crossed[0]
        length = min(int((inward + 3) * math.exp(margin)), run.size - 1)
        if run.piece.fading > 0:
            return run._replace(last=run.first + length)
        return run._replace(first=run.last - length)
    # With no such point, the window is about 1; that of a sum reaches past its listed terms.
    reach = 6 * lattice.measure.support.integer
    first, last = (run.first + crossed[[0, -1]]) * SCAN_STEP if len(crossed) else (-reach, reach)
    first, last = max(first - margin, -24), min(last + SCAN_STEP + margin, 24)
    if len(crossed):  # Beyond 24, a unit of u spans many decades.
        first = min(first, (run.first + crossed[0]) * SCAN_STEP - margin / 4)
        last = max(last, (run.first + crossed[-1] + 1) * SCAN_STEP + margin / 4)
    step = 2.0 ** math.ceil(math.log2((last - first) / nodes))
    return Run(run.piece, step, math.floor(first / step), math.ceil(last / step))


def _on_window(matching: Matching, runs: list[Run], eager: bool) -> Point | None:
    """Solve on some runs, which close in on the mass for as long as it crowds on a few nodes.

    An `eager` window also closes in when most of it is nearly empty. Newton's method would else
    spend its steps on matching high moments with specks of mass far out.
    """
    theta = None
    for _ in range(_MOST_STAGES):
        smooth = np.repeat([bool(run.step) for run in runs], [run.size for run in runs])
        eager = eager and len(runs) == 1 and bool(runs[0].step)
        crowded = partial(_is_crowded, smooth, eager) if smooth.any() else None
        point = matching.solve(runs, theta, _ROUGHLY, crowded)
        if matching.noise > _HOPELESS:
            break
        if point is None or not point.crowded:
            return point
        theta, closer, start = point.theta, [], 0
        for run in runs:
            shares = point.shares[start : (start := start + run.size)]
            held = np.flatnonzero(shares > (_BULK if eager else _BULK**2))
            if not run.step:
                closer.append(run)
            elif len(held):
                span = int(held[-1] - held[0])
                spare = max(span // 4 if eager else (run.size // 4 - span) // 2, 8)
                first, last = run.first + int(held[0]) - spare, run.first + int(held[-1]) + spare
                part = run._replace(first=max(first, run.first), last=min(last, run.last))
                closer.append(matching.lattice.as_terms(part) or scaled(part, 4))
        runs = closer
        if any(run.size > _MOST_NODES or abs(run.last) > 2**50 for run in runs if run.step):
            break
    return None


def _is_crowded(smooth: Any, eager: bool, shares: Array) -> bool:
    if (shares * smooth).max() > _CROWDED:
        return True
    held = np.flatnonzero(eager & (shares > _BULK))
    return len(held) > 0 and 5 * (held[-1] - held[0]) < len(shares)


def _on_own_rule(matching: Matching, start: Point) -> _Root | None:
    xp, lattice, theta = matching.xp, matching.lattice, start.theta
    for _ in range(_MOST_RULES):
        runs = find_rule(lattice, xp, theta[None])
        if isinstance(runs, Failure) or (point := matching.solve(runs, theta)) is None:
            break
        # Terms that moved by less than a nat leave the rule's margins nearly whole.
        if drift(xp, lattice.rule(runs, xp).t, point.theta - theta) < 1:
            return point, runs
        theta = point.theta
    return None


def _polished(xp: Rung, lattice: Lattice, eta: Value, point: Point, runs: Sequence[Run]) -> Value:
    """Take steps with the Hessian of the floats, until what remains is far below what is asked."""
    if xp.bits > FLOATS.bits:
        finer = find_rule(lattice, xp, xp.number(point.theta)[None])
        if isinstance(finer, Failure):
            return unknown(xp)
        runs = finer
    with np.errstate(all="ignore"):
        whitener: Value = np.linalg.inv(point.root)
        whitener = whitener if point.basis is None else xp.matmul(point.basis, whitener)
        deviations = np.linalg.norm(xp.midpoint(whitener), axis=1)
    theta, aim = xp.number(point.theta), 2.0 ** -min(0.4 * xp.bits + 20, RULE_BITS)
    for left in reversed(range(1 if xp.bits == FLOATS.bits else _MOST_POLISHES)):
        table, _, terms, mass = add_up(xp, lattice, runs, theta[None])
        if xp.bits > FLOATS.bits:
            whitened = xp.matmul(eta - xp.matmul(terms, table.t) / mass, whitener)
        else:  # In this order the errors of the terms are not magnified.
            whitened = xp.matmul(terms, xp.matmul(eta - table.t, whitener)) / mass
        step = xp.matmul(whitened, xp.transpose(whitener))[0]
        with np.errstate(all="ignore"):
            radius = xp.radius(step)
            # The Hessian is off by what rounding and the steps do to the terms. So the step is off
            # by that share of its length, which is measured in standard deviations.
            if point.basis is None:
                size = xp.midpoint(terms[0]) @ abs(table.rough_t) @ (abs(point.theta) + deviations)
                rate = 64 * UNIT * size / xp.midpoint(mass[0])
                rate += np.ptp(table.rough_t @ (xp.midpoint(theta + step) - point.theta))
            else:  # Its own last step was 1e-6 at most.
                rate = 1e-5 + drift(xp, table.t, theta + step - point.theta)
            error = rate * np.linalg.norm(xp.midpoint(whitened)) * deviations
            done = np.all(error <= np.maximum(aim * deviations, radius))
        if not (rate < 0.5 and np.isfinite(radius).all()):
            break
        if done and xp.bits >= EXACT_BITS:
            # Like the rule, the root now counts as exact, and what is lost in its error is 0.
            vanishes = abs(xp.midpoint(theta + step)) < 2**20 * aim * deviations
            return xp.where(vanishes, 0, xp.widen(xp.exact(theta + step), radius))
        if done or not left:
            return xp.widen(theta + step, error)
        theta = xp.exact(theta + step)
    return unknown(xp)
